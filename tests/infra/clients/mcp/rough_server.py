"""A stdio server with the habits of real ones that the official library does not have."""

import json
import os
import signal
import sys
import time
from pathlib import Path


def say(message):
    print(json.dumps(message), flush=True)


def run(tool, arguments):
    match tool:
        case "environment":
            return dict(os.environ)
        case "big":
            return {"id": 1, "text": "x" * arguments["bytes"]}
        case "ask":
            say({"jsonrpc": "2.0", "id": "q", "method": arguments["method"]})
            return json.loads(input())
        case "crash":
            sys.exit(f"bad key {os.environ['KEY']}")
    return {"pid": os.getpid()}


if __name__ == "__main__":
    for gate in sys.argv[1:]:
        with Path(f"{gate}.starts").open("a") as starts:
            starts.write("started\n")
        while not Path(gate).exists():
            time.sleep(0.01)
    print("Listening on stdio", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        match request:
            case {"method": "server/discover"}:
                sys.exit("expected initialize")
            case {"method": "initialize"}:
                info = {"name": "rough", "version": "1"}
                result = {"protocolVersion": "2024-11-05", "capabilities": {}, "serverInfo": info}
            case {"method": "tools/call", "params": {"name": "garble"}}:
                print(f'{{"jsonrpc": "2.0", "id": {request["id"]}, "result": {{oops', flush=True)
                continue
            case {"method": "tools/call", "params": {"name": tool, "arguments": arguments}}:
                result = {"content": [], "structuredContent": run(tool, arguments)}
            case _:
                continue
        say({"result": result, "jsonrpc": "2.0", "id": request["id"]})
        if request["params"].get("name") == "stop_reading":
            signal.pause()
