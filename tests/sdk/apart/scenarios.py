"""Runs governed agents in `.venv-frameworks`: python scenarios.py MODULE

Each line of input names a function of the module, and is answered by one line of JSON.
"""

import asyncio
import gc
import importlib
import json
import os
import sys
import traceback

from agents import stay_on_this_machine

if __name__ == "__main__":
    sys.addaudithook(stay_on_this_machine)
    answers, sys.stdout = sys.stdout, sys.stderr
    gc.set_threshold(50_000)  # or collecting takes much of the time of these imports
    module = importlib.import_module(sys.argv[1])
    for line in sys.stdin:
        request = json.loads(line)
        os.environ.update(request["environment"])
        module.ran.clear()
        try:
            answer = {"value": asyncio.run(getattr(module, request["name"])(**request["options"]))}
        except Exception:
            answer = {"error": traceback.format_exc()}
        print(json.dumps(answer | {"ran": module.ran}), file=answers, flush=True)
