from agentic_sdk.cli.main import main

main()
