# People and their groups come from company sign-in. Applying a new user would print their token.
approvalPolicies:
  - name: finance
    approvers: {groups: [finance]}
