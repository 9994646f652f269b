// Prints the opcodes with which LLVM spills and reloads a register of any class: those that it uses
// on `any` slot, and those that it uses only on one that is `aligned` as the class asks.
#pragma once
#include "isolate.h"

// The opcodes of a spill and a reload that name the slot. Other instructions may go with them, such
// as the one that sets the stride of a tile.
inline Facts transfers(Probe &Asked, const TargetRegisterClass *RC, int Slot) {
  Asked.clear();
  Asked.spill(Asked.registerIn(RC, 0), RC, Slot);
  Asked.reload(Asked.registerIn(RC, 0), RC, Slot);
  Facts Opcodes;
  for (const MachineInstr &MI : *Asked.Block) {
    bool NamesSlot = any_of(MI.operands(), [](const MachineOperand &MO) { return MO.isFI(); });
    if (NamesSlot && isTargetSpecificOpcode(MI.getOpcode())) Opcodes.insert(Asked.opcodeName(MI.getOpcode()));
  }
  return Opcodes;
}

inline Facts findAlignedSpills(Probe &Asked, unsigned ClassId) {
  const TargetRegisterClass *RC = Asked.classes()[ClassId];
  if (!RC->isAllocatable()) return {};
  return transfers(Asked, RC, Asked.slot(Asked.TRI->getSpillSize(*RC), Asked.TRI->getSpillAlign(*RC).value()));
}

inline Facts findUnalignedSpills(Probe &Asked, unsigned ClassId) {
  const TargetRegisterClass *RC = Asked.classes()[ClassId];
  if (!RC->isAllocatable()) return {};
  // An object at a fixed offset is one that realigning the stack does nothing for.
  return transfers(Asked, RC, Asked.MF->getFrameInfo().CreateFixedSpillStackObject(Asked.TRI->getSpillSize(*RC), 1));
}

inline Facts overAllClasses(const Probes &All, Question Ask) {
  Facts Opcodes;
  for (Facts &OfClass : askEach(All, All.front()->classes().size(), "spilling", Ask)) Opcodes.merge(OfClass);
  return Opcodes;
}

inline void printSpills(const Probes &All) {
  Facts Unaligned = overAllClasses(All, findUnalignedSpills);
  Facts Aligned = overAllClasses(All, findAlignedSpills);
  outs() << "spills any";
  for (const std::string &Opcode : Unaligned) outs() << " " << Opcode;
  outs() << "\nspills aligned";
  for (const std::string &Opcode : Aligned)
    if (!Unaligned.count(Opcode)) outs() << " " << Opcode;
  outs() << "\n";
}
