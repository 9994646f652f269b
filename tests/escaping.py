"""The example allocator, with a descendant that leaves its group: `escaping.py HOW THEN`.

HOW is `setsid` for a child in a session of its own, `daemon` for an orphan there that has a child
in yet another, or `self` for the allocator itself. THEN is `answer`, `hang`, or `eat` for a
descendant that takes 200 MiB. The file `escaped` appears once the escape is complete.
"""

import os
import sys
import time
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
import spill_all

HOW, THEN = sys.argv[1:]
# Longer than a test waits, but not for ever, should the test fail.
LIFETIME = 300


def escape() -> None:
    if HOW == "self":
        os.setsid()
        return
    done, tell = os.pipe()
    if os.fork():
        os.read(done, 1)
        return
    os.setsid()
    if HOW == "daemon":
        if os.fork():
            os._exit(0)
        if os.fork():
            time.sleep(LIFETIME)
            os._exit(0)
        os.setsid()
    os.closerange(0, 3)
    hoard = b"x" * (200 << 20 if THEN == "eat" else 0)
    os.write(tell, b"!")
    time.sleep(LIFETIME)
    del hoard
    os._exit(0)


def hang(machine: dict, function: dict) -> None:
    Path("hanging").touch()
    time.sleep(LIFETIME)


if THEN == "eat":
    spill_all.allocate = lambda machine, function: escape() or hang(machine, function)
else:
    escape()
    Path("escaped").touch()
if THEN == "hang":
    spill_all.allocate = hang
spill_all.main()
