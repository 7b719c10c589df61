#!/bin/sh
# Every step needs `orchestrator`. All but `test` need AGENTIC_PLATFORM_URL and AGENTIC_TOKEN.
set -eu
cd "$(dirname "$0")"

run_tests() { orchestrator policy test config --junit reports/policies.xml; }

case "${1:-}" in
  test) # Anywhere: it needs no server and no secret.
    run_tests
    ;;
  review) # On a pull request, with an auditor's token.
    run_tests
    orchestrator apply config --prune --dry-run
    ;;
  deploy) # After a merge, with an administrator's token and the files' secrets.
    run_tests
    orchestrator apply config --prune
    ;;
  drift) # On a schedule, with an auditor's token. It exits 2 if the server differs from the files.
    orchestrator apply config --prune --dry-run --exit-code
    ;;
  *)
    echo "Usage: $0 test | review | deploy | drift" >&2
    exit 1
    ;;
esac
