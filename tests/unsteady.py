"""The example allocator, which forgets its edits at times: `unsteady.py WHEN`.

No function makes it fail by itself, every time.
"""

import random
import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
import spill_all

WHEN = sys.argv[1]
allocate_rightly = spill_all.allocate
# The number of blocks of each function so far.
requests = []
is_unlucky_process = random.random() < 0.5


def forgets() -> bool:
    if WHEN == "after-branches":
        return any(blocks > 1 for blocks in requests)
    if WHEN == "tenth":
        return len(requests) % 10 == 9
    if WHEN == "request-chance":
        return random.random() < 0.4
    if WHEN == "process-chance":
        return is_unlucky_process
    raise ValueError(WHEN)


def allocate(machine: dict, function: dict) -> dict:
    allocation = allocate_rightly(machine, function)
    if forgets():
        allocation["edits"] = []
    requests.append(len(function["blocks"]))
    return allocation


spill_all.allocate = allocate
spill_all.main()
