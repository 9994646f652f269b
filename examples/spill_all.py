#!/usr/bin/env python3
"""An allocator in another language, speaking regproof's JSON lines:

    regproof run --allocator "cmd:python3 examples/spill_all.py" --cases 300

It keeps every value on the stack. Before an instruction it reloads the inputs,
and afterwards it spills the results.
"""

import json
import sys

SLOT_BYTES = 128


def allocate(machine: dict, function: dict) -> dict:
    slots: dict = {}
    locations: list = []
    edits: list = []

    def slot(name: object) -> dict:
        return {"slot": slots.setdefault(name, SLOT_BYTES * len(slots))}

    def registers(class_name: str) -> list:
        return machine["classes"][class_name]["registers"]

    def move(at: dict, to: object, source: object) -> None:
        edits.append({"at": at, "edit": {"move": {"to": to, "from": source}}})

    blocks = {block["name"]: block for block in function["blocks"]}
    for number, block in enumerate(function["blocks"]):
        for inst in block["insts"]:
            here = len(locations)
            held: dict = {}
            row = []
            for operand in inst.get("operands", []):
                # Every input is read before any result is written, so the two may share.
                role, home = operand["role"], slot(operand["value"])
                if operand["constraint"] == "any":
                    row.append(home)
                    continue
                register = next(
                    candidate
                    for candidate in registers(operand["class"])
                    if held.setdefault((role, candidate), home) == home
                )
                row.append(register)
                if role == "use":
                    move({"before": here}, register, home)
                elif inst is not block["insts"][-1]:
                    move({"before": here + 1}, home, register)
            locations.append(row)

        for index, edge in enumerate(block.get("succs", [])):
            # All arguments are put aside first, as one of them may be another's parameter.
            params = blocks[edge["target"]].get("params", [])
            aside = [("aside", value) for value, _ in params]
            for sources, targets in (edge.get("args", []), aside), (aside, [v for v, _ in params]):
                for source, target, (_, class_name) in zip(sources, targets, params):
                    move({"edge": [number, index]}, registers(class_name)[0], slot(source))
                    move({"edge": [number, index]}, slot(target), registers(class_name)[0])

    return {"frame": SLOT_BYTES * len(slots), "locations": locations, "edits": edits}


def say(message: dict) -> None:
    print(json.dumps(message), flush=True)


def main() -> None:
    sys.stdin.readline()
    features = ["control-flow", "critical-edges", "block-params"]
    say({"protocol": 1, "name": "spill-all", "features": features, "machine_once": True})
    machines = {}
    for line in sys.stdin:
        request = json.loads(line)
        machines.pop(request.get("forget_machine"), None)
        machine = machines.setdefault(request["machine_id"], request.get("machine"))
        say({"id": request["id"], "allocation": allocate(machine, request["function"])})


if __name__ == "__main__":
    main()
