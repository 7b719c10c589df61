users:
  - {id: clerk, roles: [user], groups: [staff]}
  - {id: controller, roles: [user], groups: [finance]}

approvalPolicies:
  - name: finance
    approvers: {groups: [finance]}
