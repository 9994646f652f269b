"""The example allocator with a fault: `faulty.py FAULT`.

It misbehaves only on functions with an instruction of three operands or more, so that a run has
other results too, and the reducer has something to find. It is started afresh after each
crash, so it imports little.
"""

import os
import sys
import time

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "examples"))
import spill_all

FAULT = sys.argv[1]
allocate_rightly = spill_all.allocate


def allocate(machine: dict, function: dict) -> dict:
    allocation = allocate_rightly(machine, function)
    if FAULT == "costly":
        allocation["edits"] = [edit for edit in allocation["edits"] for _ in range(2)]
    if all(len(row) < 3 for row in allocation["locations"]):
        return allocation
    if FAULT == "raise":
        raise ValueError("<script>alert('x')</script> ]]> \x1b[2J")
    elif FAULT == "abort":
        os.abort()
    elif FAULT == "exit":
        sys.exit(0)
    elif FAULT == "hang":
        os.spawnlp(os.P_WAIT, "sleep", "sleep", "1000")
    elif FAULT == "eat":
        allocation["hoard"] = b"x" * (80 << 20)
        time.sleep(1000)
    elif FAULT == "rubbish":
        os.write(1, b"\xff\xfe debugging\n")
    elif FAULT == "chatter":
        sys.stderr.write("debugging\n" * 20_000)
    elif FAULT == "short":
        allocation["locations"].pop()
    elif FAULT == "no-edits":
        allocation["edits"] = []
    return allocation


spill_all.allocate = allocate
spill_all.main()
