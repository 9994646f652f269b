"""The example allocator with a fault: `faulty.py FAULT`.

It misbehaves only on functions with an instruction of three operands or more, so that a run has
other results too, and the reducer has something to find.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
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
        subprocess.run(["sleep", "1000"])
    elif FAULT == "eat":
        allocation["hoard"] = b"x" * (200 << 20)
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
