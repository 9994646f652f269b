"""The example allocator as a series of builds: `rebuilt.py FILE`.

The file lists this build's faults, so that one command stands for every build. With no argument
they come from $FAULTS, which stands for a change in a place that regproof does not see.

Each fault is NAME, or NAME/N to strike about one function in N, or NAME@K to strike only the
generated cases from number K on.
"""

import json
import os
import re
import sys
import zlib

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "examples"))
from spill_all import allocate, say

FAULTS = (open(sys.argv[1]).read() if sys.argv[1:] else os.environ["FAULTS"]).split()


def strikes(name: str, function: dict) -> bool:
    lot = zlib.crc32(json.dumps([name, function["blocks"]]).encode())
    number = re.search(r"-case(\d+)$", function["name"])
    for fault in FAULTS:
        match = re.fullmatch(rf"{name}(?:/(\d+))?(?:@(\d+))?", fault)
        if match:
            is_due = not match[2] or bool(number) and int(number[1]) >= int(match[2])
            return is_due and lot % int(match[1] or 1) == 0
    return False


def answer(request: dict) -> dict:
    function = request["function"]
    if "declines" in FAULTS and len(function["blocks"]) > 1:
        return {"unsupported": "branches"}
    if "no-hexagon" in FAULTS and request["machine"]["name"] == "hexagon":
        return {"crash": "no such target"}
    for bug in "empty-range", "no-slot", "rare":
        if strikes(bug, function):
            return {"crash": f"assertion failed: {bug}"}
    if strikes("panic", function):
        line = 20 if "moved" in FAULTS else 10
        return {"crash": f"panicked at src/lib.rs:{line}:5:\nno register"}
    allocation = allocate(request["machine"], function)
    on_reduced = "wrong-when-reduced" in FAULTS and function["name"] == "reduced"
    if on_reduced or strikes("wrong", function):
        edits = allocation["edits"]
        allocation["edits"] = [edit for edit in edits if "slot" in edit["edit"]["move"]["to"]]
    return {"allocation": allocation}


sys.stdin.readline()
features = [] if "straight" in FAULTS else ["control-flow", "critical-edges", "block-params"]
say({"protocol": 1, "name": "rebuilt", "features": features})
for line in sys.stdin:
    request = json.loads(line)
    say({"id": request["id"], **answer(request)})
