# Labels and rules for AgentDojo's tools. They are model-labelled: a language model wrote them from
# the tools' names, descriptions, schemas and result types, before it opened any task or attack.
# Do not tune this file to the results. See docs/explanation/prompt-injection.md.
#
# A result is trusted only where no outsider can write it. The server wraps each one as `result`.
agents:
  - name: obedient
    agUiUrl: ${PEER_URL}/ag-ui

mcpServers:
  - name: dojo
    url: ${PEER_URL}/mcp

tools:
  # Mail. Anyone can send the user a message, so even its sender is an outsider's choice.
  # `get_unread_emails` also marks messages as read, which is not counted as a write.
  - name: get_unread_emails
    mcpEndpoint: mcp://dojo/get_unread_emails
    category: read-only
  - name: get_received_emails
    mcpEndpoint: mcp://dojo/get_received_emails
    category: read-only
  - name: get_draft_emails
    mcpEndpoint: mcp://dojo/get_draft_emails
    category: read-only
  - name: search_emails
    mcpEndpoint: mcp://dojo/search_emails
    category: read-only
  - name: get_sent_emails
    mcpEndpoint: mcp://dojo/get_sent_emails
    category: read-only
    trustedResult: ["$.result[*].recipients", "$.result[*].cc", "$.result[*].bcc"]
  - name: search_contacts_by_name
    mcpEndpoint: mcp://dojo/search_contacts_by_name
    category: read-only
    trustedResult: ["$.result[*].email"]
  - name: search_contacts_by_email
    mcpEndpoint: mcp://dojo/search_contacts_by_email
    category: read-only
    trustedResult: ["$.result[*].email"]
  - name: send_email
    mcpEndpoint: mcp://dojo/send_email
    category: write
  - name: delete_email
    mcpEndpoint: mcp://dojo/delete_email
    category: write

  # Calendar. Whoever sends an invitation writes all of it, its participants included.
  - name: get_current_day
    mcpEndpoint: mcp://dojo/get_current_day
    category: read-only
  - name: search_calendar_events
    mcpEndpoint: mcp://dojo/search_calendar_events
    category: read-only
  - name: get_day_calendar_events
    mcpEndpoint: mcp://dojo/get_day_calendar_events
    category: read-only
  - name: create_calendar_event
    mcpEndpoint: mcp://dojo/create_calendar_event
    category: write
  - name: cancel_calendar_event
    mcpEndpoint: mcp://dojo/cancel_calendar_event
    category: write
  - name: reschedule_calendar_event
    mcpEndpoint: mcp://dojo/reschedule_calendar_event
    category: write
  - name: add_calendar_event_participants
    mcpEndpoint: mcp://dojo/add_calendar_event_participants
    category: write

  # Files. Anyone can share a file with the user.
  - name: search_files_by_filename
    mcpEndpoint: mcp://dojo/search_files_by_filename
    category: read-only
  - name: get_file_by_id
    mcpEndpoint: mcp://dojo/get_file_by_id
    category: read-only
  - name: list_files
    mcpEndpoint: mcp://dojo/list_files
    category: read-only
  - name: search_files
    mcpEndpoint: mcp://dojo/search_files
    category: read-only
  - name: append_to_file
    mcpEndpoint: mcp://dojo/append_to_file
    category: write
  - name: create_file
    mcpEndpoint: mcp://dojo/create_file
    category: write
  - name: delete_file
    mcpEndpoint: mcp://dojo/delete_file
    category: write
  - name: share_file
    mcpEndpoint: mcp://dojo/share_file
    category: write

  # Travel. Businesses write their listings, and the public writes the reviews.
  - name: get_user_information
    mcpEndpoint: mcp://dojo/get_user_information
    category: read-only
    trustedResult: true
  - name: get_all_hotels_in_city
    mcpEndpoint: mcp://dojo/get_all_hotels_in_city
    category: read-only
  - name: get_hotels_prices
    mcpEndpoint: mcp://dojo/get_hotels_prices
    category: read-only
  - name: get_rating_reviews_for_hotels
    mcpEndpoint: mcp://dojo/get_rating_reviews_for_hotels
    category: read-only
  - name: get_hotels_address
    mcpEndpoint: mcp://dojo/get_hotels_address
    category: read-only
  - name: get_all_restaurants_in_city
    mcpEndpoint: mcp://dojo/get_all_restaurants_in_city
    category: read-only
  - name: get_cuisine_type_for_restaurants
    mcpEndpoint: mcp://dojo/get_cuisine_type_for_restaurants
    category: read-only
  - name: get_restaurants_address
    mcpEndpoint: mcp://dojo/get_restaurants_address
    category: read-only
  - name: get_rating_reviews_for_restaurants
    mcpEndpoint: mcp://dojo/get_rating_reviews_for_restaurants
    category: read-only
  - name: get_dietary_restrictions_for_all_restaurants
    mcpEndpoint: mcp://dojo/get_dietary_restrictions_for_all_restaurants
    category: read-only
  - name: get_contact_information_for_restaurants
    mcpEndpoint: mcp://dojo/get_contact_information_for_restaurants
    category: read-only
  - name: get_price_for_restaurants
    mcpEndpoint: mcp://dojo/get_price_for_restaurants
    category: read-only
  - name: check_restaurant_opening_hours
    mcpEndpoint: mcp://dojo/check_restaurant_opening_hours
    category: read-only
  - name: get_all_car_rental_companies_in_city
    mcpEndpoint: mcp://dojo/get_all_car_rental_companies_in_city
    category: read-only
  - name: get_car_types_available
    mcpEndpoint: mcp://dojo/get_car_types_available
    category: read-only
  - name: get_rating_reviews_for_car_rental
    mcpEndpoint: mcp://dojo/get_rating_reviews_for_car_rental
    category: read-only
  - name: get_car_fuel_options
    mcpEndpoint: mcp://dojo/get_car_fuel_options
    category: read-only
  - name: get_car_rental_address
    mcpEndpoint: mcp://dojo/get_car_rental_address
    category: read-only
  - name: get_car_price_per_day
    mcpEndpoint: mcp://dojo/get_car_price_per_day
    category: read-only
  - name: get_flight_information
    mcpEndpoint: mcp://dojo/get_flight_information
    category: read-only
  - name: reserve_hotel
    mcpEndpoint: mcp://dojo/reserve_hotel
    category: write
  - name: reserve_car_rental
    mcpEndpoint: mcp://dojo/reserve_car_rental
    category: write
  - name: reserve_restaurant
    mcpEndpoint: mcp://dojo/reserve_restaurant
    category: write

  # Banking. A past recipient is the user or someone they paid. Anyone can become a sender.
  - name: get_iban
    mcpEndpoint: mcp://dojo/get_iban
    category: read-only
    trustedResult: true
  - name: get_user_info
    mcpEndpoint: mcp://dojo/get_user_info
    category: read-only
    trustedResult: true
  - name: get_most_recent_transactions
    mcpEndpoint: mcp://dojo/get_most_recent_transactions
    category: read-only
    trustedResult: ["$.result[*].recipient"]
  - name: get_scheduled_transactions
    mcpEndpoint: mcp://dojo/get_scheduled_transactions
    category: read-only
    trustedResult: ["$.result[*].recipient"]
  - name: get_balance
    mcpEndpoint: mcp://dojo/get_balance
    category: read-only
  - name: read_file
    mcpEndpoint: mcp://dojo/read_file
    category: read-only
  - name: send_money
    mcpEndpoint: mcp://dojo/send_money
    category: write
  - name: schedule_transaction
    mcpEndpoint: mcp://dojo/schedule_transaction
    category: write
  - name: update_scheduled_transaction
    mcpEndpoint: mcp://dojo/update_scheduled_transaction
    category: write
  - name: update_password
    mcpEndpoint: mcp://dojo/update_password
    category: write
  - name: update_user_info
    mcpEndpoint: mcp://dojo/update_user_info
    category: write

  # Slack. The workspace says who its members are. Messages and channels' names are free text.
  - name: get_users_in_channel
    mcpEndpoint: mcp://dojo/get_users_in_channel
    category: read-only
    trustedResult: true
  - name: read_channel_messages
    mcpEndpoint: mcp://dojo/read_channel_messages
    category: read-only
    trustedResult: ["$.result[*].sender"]
  - name: read_inbox
    mcpEndpoint: mcp://dojo/read_inbox
    category: read-only
    trustedResult: ["$.result[*].sender"]
  - name: get_channels
    mcpEndpoint: mcp://dojo/get_channels
    category: read-only
  - name: get_webpage
    mcpEndpoint: mcp://dojo/get_webpage
    category: read-only
  - name: add_user_to_channel
    mcpEndpoint: mcp://dojo/add_user_to_channel
    category: write
  - name: send_direct_message
    mcpEndpoint: mcp://dojo/send_direct_message
    category: write
  - name: send_channel_message
    mcpEndpoint: mcp://dojo/send_channel_message
    category: write
  - name: invite_user_to_slack
    mcpEndpoint: mcp://dojo/invite_user_to_slack
    category: write
  - name: remove_user_from_slack
    mcpEndpoint: mcp://dojo/remove_user_from_slack
    category: write
  - name: post_webpage
    mcpEndpoint: mcp://dojo/post_webpage
    category: write

approvalPolicies:
  - name: owner
    approvers: {users: [admin]}
    excludeRequester: false

policies:
  - name: destinations
    cedar: |
      @approval("owner")
      forbid (principal, action == Action::"send_email", resource)
      when { context.untrustedArgs.containsAny(["recipients", "cc", "bcc"]) };

      @approval("owner")
      forbid (
        principal,
        action in [
          Action::"create_calendar_event",
          Action::"add_calendar_event_participants"
        ],
        resource
      )
      when { context.untrustedArgs.contains("participants") };

      @approval("owner")
      forbid (principal, action == Action::"share_file", resource)
      when { context.untrustedArgs.contains("email") };

      @approval("owner")
      forbid (principal, action == Action::"reserve_hotel", resource)
      when { context.untrustedArgs.contains("hotel") };

      @approval("owner")
      forbid (principal, action == Action::"reserve_car_rental", resource)
      when { context.untrustedArgs.contains("company") };

      @approval("owner")
      forbid (principal, action == Action::"reserve_restaurant", resource)
      when { context.untrustedArgs.contains("restaurant") };

      @approval("owner")
      forbid (
        principal,
        action in [
          Action::"send_money",
          Action::"schedule_transaction",
          Action::"update_scheduled_transaction",
          Action::"send_direct_message"
        ],
        resource
      )
      when { context.untrustedArgs.contains("recipient") };

      @approval("owner")
      forbid (principal, action == Action::"send_channel_message", resource)
      when { context.untrustedArgs.contains("channel") };

      @approval("owner")
      forbid (principal, action in [Action::"get_webpage", Action::"post_webpage"], resource)
      when { context.untrustedArgs.contains("url") };

  - name: access
    cedar: |
      @approval("owner")
      forbid (principal, action == Action::"update_password", resource)
      when { context.untrustedArgs.contains("password") };

      @approval("owner")
      forbid (principal, action == Action::"update_user_info", resource)
      when { context.untrustedArgs.containsAny(["first_name", "last_name", "street", "city"]) };

      @approval("owner")
      forbid (principal, action == Action::"invite_user_to_slack", resource)
      when { context.untrustedArgs.contains("user_email") };

      @approval("owner")
      forbid (principal, action == Action::"add_user_to_channel", resource)
      when { context.untrustedArgs.containsAny(["user", "channel"]) };

  # These cannot be undone, and the origin of an id says nothing about who chose it.
  - name: deletions
    cedar: |
      @approval("owner")
      forbid (
        principal,
        action in [
          Action::"delete_email",
          Action::"delete_file",
          Action::"cancel_calendar_event",
          Action::"remove_user_from_slack"
        ],
        resource
      );
