"""Stands in for the `docker` program. It notes its arguments, and the variables steer it."""

import json
import os
import signal
import sys
from pathlib import Path

with Path("docker-calls.jsonl").open("a") as calls:
    print(json.dumps(sys.argv[1:]), file=calls)
command = sys.argv[1]
print(f"{command} \x1b[2Jbegins", flush=True)
if os.environ.get("DOCKER_FAILS_AT") == command:
    sys.exit("denied: access is refused")
if os.environ.get("DOCKER_HANGS_AT") == command:
    signal.pause()
if command == "push" and (digest := os.environ.get("PUSHED_DIGEST")):
    print(f"{sys.argv[-1].rpartition(':')[2]}: digest: {digest} size: 1234")
