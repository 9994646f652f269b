#!/usr/bin/env python3
"""An allocator that takes pairs and other tuples of registers, in straight-line code:

    regproof conform --allocator "cmd:python3 examples/pairs.py"

It keeps every value on the stack, and knows no machine: which registers overlap,
what a tuple is made of and how it reaches memory are all in the request.
"""

import json
import sys


def transfers(registers: dict, name: str, offset: int) -> list:
    """The registers and slots by which a register goes to or from the stack."""
    if registers[name]["spill"]:
        return [(name, {"slot": offset})]
    pieces = []
    for member in registers[name]["members"]:
        pieces += transfers(registers, member, offset)
        offset += registers[member]["bytes"]
    return pieces


def choose(registers: dict, candidates: list, taken: frozenset = frozenset()):
    """A register from each list, so that no two overlap, or None."""
    if not candidates:
        return []
    for name in candidates[0]:
        footprint = registers[name]["footprint"]
        if taken.isdisjoint(footprint):
            rest = choose(registers, candidates[1:], taken.union(footprint))
            if rest is not None:
                return [name, *rest]
    return None


def allocate(machine: dict, function: dict) -> dict:
    registers, classes = machine["registers"], machine["classes"]
    # A power of two that holds any register suits the alignment of every machine here.
    slot_bytes = 1 << (max(each["bytes"] for each in registers.values()) - 1).bit_length()
    slots: dict = {}
    locations, edits = [], []
    insts = function["blocks"][0]["insts"]
    for here, inst in enumerate(insts):
        operands = inst.get("operands", [])
        places = {}
        # Every input is read before any result is written, so the two may share.
        for role in "use", "def":
            wanted = {
                operand["value"]: classes[operand["class"]]
                for operand in operands
                if operand["role"] == role and operand["constraint"] == "reg"
            }
            # The widest values have the fewest choices, so they choose first.
            values = sorted(wanted, key=lambda value: -wanted[value]["bytes"])
            chosen = choose(registers, [wanted[value]["registers"] for value in values])
            for value, name in zip(values, chosen):
                places[role, value] = name
                home = slots.setdefault(value, slot_bytes * len(slots))
                for piece, slot in transfers(registers, name, home):
                    if role == "use":
                        edits.append(move(here, to=piece, source=slot))
                    elif here + 1 < len(insts):
                        edits.append(move(here + 1, to=slot, source=piece))
        locations.append([
            {"slot": slots.setdefault(operand["value"], slot_bytes * len(slots))}
            if operand["constraint"] == "any"
            else places[operand["role"], operand["value"]]
            for operand in operands
        ])
    return {"frame": slot_bytes * len(slots), "locations": locations, "edits": edits}


def move(before: int, to: object, source: object) -> dict:
    return {"at": {"before": before}, "edit": {"move": {"to": to, "from": source}}}


def main() -> None:
    sys.stdin.readline()
    hello = {"protocol": 1, "name": "pairs", "features": ["tuples"], "machine_once": True}
    print(json.dumps(hello), flush=True)
    machines = {}
    for line in sys.stdin:
        request = json.loads(line)
        machines.pop(request.get("forget_machine"), None)
        machine = machines.setdefault(request["machine_id"], request.get("machine"))
        allocation = allocate(machine, request["function"])
        print(json.dumps({"id": request["id"], "allocation": allocation}), flush=True)


if __name__ == "__main__":
    main()
