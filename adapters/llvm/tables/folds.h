// Prints the ways in which x86 puts an address in the place of a register, found by asking LLVM to
// fold a stack slot or a broadcast into each operand of each opcode.
//
// OPERANDS is the index of the operand, or `0,1` for a def and its input. ALIGNMENT is the least
// that LLVM asks of the slot, and OFFSET is what it adds to the address. The flags are `load`,
// `store` and `broadcast`. The memory form of each OPCODE has NEW in the place of its ending OLD.
//
// A fold is listed only if the other operands stay as they are and in their order, whatever the
// immediate. That leaves out those that LLVM reaches by commuting first, and the moves that
// become plain spills and reloads.
#pragma once
#include "swaps.h"

// An address is a base, a scale, an index, a displacement and a segment.
constexpr unsigned AddressOperands = 5;
constexpr unsigned Displacement = 3;
constexpr unsigned GreatestAlignment = 64;

// One question to LLVM.
struct FoldRequest {
  const MCInstrDesc &Desc;
  // One index, or 0 and 1.
  SmallVector<unsigned, 2> Replaced;
  unsigned Alignment = GreatestAlignment;
  // The opcode of the load to fold, if it is no stack slot.
  std::optional<unsigned> Broadcast = std::nullopt;
  int64_t Immediate = 1;
};

struct Folded {
  unsigned Opcode;
  int64_t Offset;
  bool operator==(const Folded &Other) const { return Opcode == Other.Opcode && Offset == Other.Offset; }
};

// Appends a load of a register from an address with no displacement.
inline MachineInstr &appendLoad(Probe &Asked, unsigned Opcode, Register Loaded, unsigned FirstNumber) {
  MachineInstr &Load = Asked.append(Asked.TII->get(Opcode), FirstNumber);
  Load.getOperand(0).setReg(Loaded);
  Load.getOperand(1 + Displacement).setImm(0);
  Load.addMemOperand(*Asked.MF, Asked.MF->getMachineMemOperand(MachinePointerInfo(), MachineMemOperand::MOLoad,
                                                               LocationSize::precise(8), Align(1)));
  return Load;
}

inline std::optional<Folded> fold(Probe &Asked, const FoldRequest &Request) {
  const MCInstrDesc &Desc = Request.Desc;
  unsigned First = Request.Replaced.front();
  Asked.clear();
  MachineInstr &MI = Asked.append(Desc);
  if (std::optional<unsigned> Index = Asked.lastImmediate(Desc)) MI.getOperand(*Index).setImm(Request.Immediate);
  Register Replaced = MI.getOperand(First).getReg();
  MI.getOperand(Request.Replaced.back()).setReg(Replaced);
  // LLVM makes a plain spill or reload of a move that it has no fold for, whatever the slot's
  // alignment. One more operand keeps it from taking the instruction for a mere copy.
  if (Asked.TII->isCopyInstr(MI)) MI.addOperand(MachineOperand::CreateReg(Register(), /*isDef=*/false, /*isImp=*/true));
  Operands Expected = operandsOf(MI);
  Expected.erase(Expected.begin() + First, Expected.begin() + First + Request.Replaced.size());

  MachineInstr *New;
  Operand Base;
  if (Request.Broadcast) {
    MachineInstr &Load = appendLoad(Asked, *Request.Broadcast, Replaced, Desc.getNumOperands());
    Base = operandsOf(Load)[1];
    New = Asked.fold(MI, First, Load);
  } else {
    int Slot = Asked.slot(Asked.TRI->getSpillSize(*Asked.classOf(Desc, First)), Request.Alignment);
    Base = {MachineOperand::MO_FrameIndex, Slot};
    // The spiller does not name a use that is tied to a def.
    bool IsTied = Request.Replaced.size() == 2 && MI.getOperand(1).isTied();
    New = Asked.fold(MI, ArrayRef<unsigned>(Request.Replaced).drop_back(IsTied ? 1 : 0), Slot);
  }
  if (!New) return std::nullopt;

  Operands Found = operandsOf(*New);
  if (Found.size() < First + AddressOperands || !(Found[First] == Base)) return std::nullopt;
  int64_t Offset = Found[First + Displacement].Value;
  Found.erase(Found.begin() + First, Found.begin() + First + AddressOperands);
  if (Found != Expected) return std::nullopt;
  return Folded{New->getOpcode(), Offset};
}

inline bool holdsForEachImmediate(Probe &Asked, FoldRequest Request, const Folded &Expected) {
  if (!Asked.lastImmediate(Request.Desc)) return true;
  int Greatest = immediatesToTry(Asked, Request.Desc).second;
  // Each bit is tried on its own, which is enough to show any field that a fold depends on.
  for (int64_t Immediate = 0; Immediate <= Greatest; Immediate = Immediate ? 2 * Immediate : 1) {
    Request.Immediate = Immediate;
    if (!(fold(Asked, Request) == Expected)) return false;
  }
  return true;
}

inline std::string foldText(Probe &Asked, const FoldRequest &Request, const Folded &Result) {
  unsigned Defs = Request.Desc.getNumDefs();
  std::string Text = Request.Replaced.size() == 2 ? "0,1" : std::to_string(Request.Replaced.front());
  Text += " " + std::to_string(Request.Alignment) + " " + std::to_string(Result.Offset);
  if (Request.Replaced.back() >= Defs) Text += " load";
  if (Request.Replaced.front() < Defs) Text += " store";
  if (Request.Broadcast) Text += " broadcast";
  std::string Old = Asked.opcodeName(Request.Desc.getOpcode());
  std::string New = Asked.opcodeName(Result.Opcode);
  auto [OldEnd, NewEnd] = std::mismatch(Old.begin(), Old.end(), New.begin(), New.end());
  return Text + " " + std::string(OldEnd, Old.end()) + ">" + std::string(NewEnd, New.end());
}

// A slot that is less aligned may give another opcode, so each is listed with its least alignment.
inline void addSlotFolds(Probe &Asked, FoldRequest Request, Facts &Folds) {
  Request.Alignment = GreatestAlignment;
  std::optional<Folded> MostAligned = fold(Asked, Request);
  std::optional<Folded> Previous;
  for (Request.Alignment = 1; Request.Alignment <= GreatestAlignment; Request.Alignment *= 2) {
    std::optional<Folded> Result = fold(Asked, Request);
    if (Result && !(Result == Previous) && holdsForEachImmediate(Asked, Request, *Result))
      Folds.insert(foldText(Asked, Request, *Result));
    if (Result == MostAligned) return;
    Previous = Result;
  }
}

inline Facts findFolds(Probe &Asked, ArrayRef<unsigned> Broadcasts, unsigned Opcode) {
  Facts Folds;
  const MCInstrDesc &Desc = Asked.TII->get(Opcode);
  if (!canBeBuilt(Desc)) return Folds;
  for (unsigned Index = 0; Index < Desc.getNumOperands(); ++Index)
    if (isAddress(Desc, Index)) return Folds;

  for (unsigned Index = 0; Index < Desc.getNumOperands(); ++Index) {
    const TargetRegisterClass *RC = Asked.classOf(Desc, Index);
    if (!RC || !RC->isAllocatable()) continue;
    addSlotFolds(Asked, {Desc, {Index}}, Folds);
    if (Index < Desc.getNumDefs()) continue;
    if (Index == 1 && Desc.getNumDefs() == 1 && Asked.classOf(Desc, 0) == RC) addSlotFolds(Asked, {Desc, {0, 1}}, Folds);
    for (unsigned Load : Broadcasts) {
      FoldRequest Request = {Desc, {Index}, 1, Load};
      std::optional<Folded> Result = fold(Asked, Request);
      if (Result && holdsForEachImmediate(Asked, Request, *Result)) Folds.insert(foldText(Asked, Request, *Result));
    }
  }
  return Folds;
}

inline void printFolds(const Probes &All) {
  const Probe &First = *All.front();
  if (!First.Arch.isX86()) return;
  unsigned Count = First.TII->getNumOpcodes();
  std::vector<unsigned> Broadcasts;
  for (unsigned Opcode = 0; Opcode < Count; ++Opcode)
    if (is_contained(First.Of.Broadcasts, First.TII->getName(Opcode))) Broadcasts.push_back(Opcode);
  if (Broadcasts.size() != First.Of.Broadcasts.size())
    report_fatal_error("a broadcast that architectures.h names is no opcode of this LLVM", false);

  std::vector<Facts> Folds =
      askEach(All, Count, "folding", [&](Probe &Asked, unsigned Opcode) { return findFolds(Asked, Broadcasts, Opcode); });
  std::map<std::string, std::string> OpcodesOfFolds;
  for (unsigned Opcode = 0; Opcode < Count; ++Opcode)
    for (const std::string &Fold : Folds[Opcode]) OpcodesOfFolds[Fold] += " " + First.opcodeName(Opcode);
  for (auto &[Fold, Opcodes] : OpcodesOfFolds) outs() << "fold " << Fold << " |" << Opcodes << "\n";
}
