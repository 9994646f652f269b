// Prints what LLVM knows of a target's registers and instructions. `update.sh` runs it.
//
//   register NAME BITS [at ROOT OFFSET | tuple MEMBER..] units N.. parts INDEX=REGISTER..
//   class NAME ID BITS REGISTER..
//   mask NAME PRESERVED..
//   form FLAG.. | OPERAND.. | IMPLICIT.. | OPCODE..
//
// An operand is `imm`, `block`, `address`, `reg` or a class, with `=` before a def, `&` before an
// early-clobber def, `@` before a register of an address, and `:N` after a use tied to def N.
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include <map>
using namespace llvm;

static const TargetRegisterInfo *TRI;
static const TargetInstrInfo *TII;
static Triple Arch;

static std::string name(unsigned Reg) { return StringRef(TRI->getName(Reg)).lower(); }
static std::string name(const TargetRegisterClass *RC) { return StringRef(TRI->getRegClassName(RC)).lower(); }
static bool matches(StringRef Pattern, StringRef Text) { return Regex(Pattern).match(Text); }

// The registers that LLVM makes up so that the rest of a register has a unit.
static bool isArtificial(unsigned Reg) {
  return matches("^(h(ax|bx|cx|dx|si|di|bp|sp|ip)|(si|di|bp|sp)h|r[0-9]+[bw]h|.*_hi|vf[0-9r]+)$", name(Reg));
}

// A tuple's members, lowest first. LLVM gives no offsets for most of them.
static std::vector<unsigned> members(unsigned Reg) {
  std::vector<unsigned> Found;
  if (name(Reg) == "p3_0" || name(Reg) == "c4")
    for (unsigned Other = 1; Other < TRI->getNumRegs(); ++Other)
      if (matches("^p[0-3]$", name(Other))) Found.push_back(Other);
  for (auto Family : {"zsub[0-3]", "qsub[0-3]", "dsub[0-3]", "psub[01]", "sub[eo]64", "sub[eo]32", "x8sub_[0-7]",
                      "sub_mask_[01]", "sub_t[01]", "wsub_(lo|hi)", "vsub_(lo|hi)", "isub_(lo|hi)"}) {
    if (!Found.empty()) break;
    std::map<std::string, unsigned> Sorted;
    Regex Pattern(std::string("^") + Family + "$");
    for (MCSubRegIndexIterator It(Reg, TRI); It.isValid(); ++It) {
      StringRef Index = TRI->getSubRegIndexName(It.getSubRegIndex());
      if (Pattern.match(Index)) Sorted[Index.ends_with("lo") ? "" : Index.str()] = It.getSubReg();
    }
    for (auto [_, Member] : Sorted) Found.push_back(Member);
  }
  return Found;
}

// An SVE register stands for any length by being twice the least. A Hexagon predicate has 8 bits.
static unsigned bits(unsigned Reg) {
  unsigned Bits = 0;
  for (unsigned Member : members(Reg)) Bits += bits(Member);
  if (Bits) return Bits;
  if (Arch.isAArch64() && matches("^z[0-9]+$", name(Reg))) return 256;
  if (Arch.getArch() == Triple::hexagon && matches("^p[0-3]$", name(Reg))) return 8;
  for (auto *RC : TRI->regclasses())
    if (RC->contains(Reg)) Bits = std::max<unsigned>(Bits, TRI->getRegSizeInBits(*RC).getKnownMinValue());
  return Bits ? Bits : 32;
}

static void printRegister(unsigned Reg) {
  outs() << "register " << name(Reg) << " " << bits(Reg);
  unsigned Root = Reg;
  for (unsigned Super : TRI->superregs(Reg))
    if (members(Super).empty() && TRI->isSuperRegister(Root, Super)) Root = Super;
  if (!members(Reg).empty()) {
    outs() << " tuple";
    for (unsigned Member : members(Reg)) outs() << " " << name(Member);
  } else if (Root != Reg) {
    StringRef Index = TRI->getSubRegIndexName(TRI->getSubRegIndex(Root, Reg));
    outs() << " at " << name(Root) << (Index == "sub_8bit_hi" ? " 8" : " 0");
  }
  outs() << " units";
  for (auto Unit : TRI->regunits(Reg)) outs() << " " << static_cast<unsigned>(Unit);
  outs() << " parts";
  for (MCSubRegIndexIterator It(Reg, TRI); It.isValid(); ++It)
    if (!isArtificial(It.getSubReg()))
      outs() << " " << StringRef(TRI->getSubRegIndexName(It.getSubRegIndex())).lower() << "=" << name(It.getSubReg());
  outs() << "\n";
}

static const TargetRegisterClass *classOf(const MCInstrDesc &Desc, unsigned Index, MachineFunction &MF) {
#if LLVM_VERSION_MAJOR < 22
  return TII->getRegClass(Desc, Index, TRI, MF);
#else
  return TII->getRegClass(Desc, Index);
#endif
}

// The pairs of operands that may trade places, found by trying each. `swap=A,B,OPCODE` also changes
// the opcode. An instruction with an immediate gets none, as the answer may depend on that.
static std::string swaps(const MCInstrDesc &Desc, MachineFunction &MF) {
  std::string Found;
  if (!Desc.isCommutable() || Desc.isVariadic()) return Found;
  auto isRegister = [&](unsigned I) { return Desc.operands()[I].OperandType == MCOI::OPERAND_REGISTER; };
  for (unsigned I = 0; I < Desc.getNumOperands(); ++I)
    if (!isRegister(I) && Desc.operands()[I].OperandType != MCOI::OPERAND_MEMORY) return " commutable";
  for (unsigned A = Desc.getNumDefs(); A < Desc.getNumOperands(); ++A)
    for (unsigned B = A + 1; B < Desc.getNumOperands(); ++B) {
      if (!isRegister(A) || !isRegister(B)) continue;
      auto MI = BuildMI(&MF.front(), DebugLoc(), Desc);
      for (unsigned I = 0; I < Desc.getNumOperands(); ++I)
        if (auto *RC = classOf(Desc, I, MF))
          MI.addReg(MF.getRegInfo().createVirtualRegister(RC), getDefRegState(I < Desc.getNumDefs()));
        else
          MI.addImm(1);
      unsigned X = A, Y = B;
      if (TII->findCommutedOpIndices(*MI, X, Y) && TII->commuteInstruction(*MI, false, A, B)) {
        if (MI->getNumExplicitOperands() != Desc.getNumOperands()) continue;
        Found += " swap=" + std::to_string(A) + "," + std::to_string(B);
        if (MI->getOpcode() != Desc.getOpcode()) Found += "," + TII->getName(MI->getOpcode()).str();
      }
    }
  return Found;
}

static std::string form(const MCInstrDesc &Desc, MachineFunction &MF) {
  std::string Text = "form";
  std::pair<bool, const char *> Flags[] = {
      {Desc.isCall(), "call"},       {Desc.isReturn(), "return"}, {Desc.isTerminator(), "terminator"},
      {Desc.isBarrier(), "barrier"}, {Desc.mayLoad(), "load"},    {Desc.mayStore(), "store"},
      {Desc.hasUnmodeledSideEffects(), "effects"},
      {Desc.isRematerializable() || Desc.canFoldAsLoad(), "remat"}};
  for (auto [Has, Flag] : Flags)
    if (Has) Text += std::string(" ") + Flag;
  Text += swaps(Desc, MF) + " |";
  for (unsigned I = 0; I < Desc.getNumOperands(); ++I) {
    auto *RC = classOf(Desc, I, MF);
    unsigned Type = Desc.operands()[I].OperandType;
    Text += I >= Desc.getNumDefs() ? " " : Desc.getOperandConstraint(I, MCOI::EARLY_CLOBBER) >= 0 ? " &" : " =";
    if (Type == MCOI::OPERAND_MEMORY) Text += RC ? "@" + name(RC) : "address";
    else if (RC) Text += name(RC);
    else Text += Type == MCOI::OPERAND_PCREL ? "block" : I < Desc.getNumDefs() ? "reg" : "imm";
    if (int Def = Desc.getOperandConstraint(I, MCOI::TIED_TO); Def >= 0) Text += ":" + std::to_string(Def);
  }
  Text += " |";
  for (unsigned Reg : Desc.implicit_defs()) Text += " =" + name(Reg);
  for (unsigned Reg : Desc.implicit_uses()) Text += " " + name(Reg);
  return Text + " |";
}

int main(int, char **Arguments) {
  InitializeAllTargetInfos();
  InitializeAllTargets();
  InitializeAllTargetMCs();
  Arch = Triple(Arguments[1]);
  std::string Error;
#if LLVM_VERSION_MAJOR < 21
  std::string Name = Arch.str();
#else
  Triple Name = Arch;
#endif
  auto *TM = TargetRegistry::lookupTarget(Name, Error)->createTargetMachine(Name, Arguments[2], Arguments[3], {}, {});
  LLVMContext Context;
  Module M("m", Context);
  M.setDataLayout(TM->createDataLayout());
  auto *F = Function::Create(FunctionType::get(Type::getVoidTy(Context), false), Function::ExternalLinkage, "f", M);
#if LLVM_VERSION_MAJOR < 20
  MachineModuleInfo MMI(static_cast<LLVMTargetMachine *>(TM));
#else
  MachineModuleInfo MMI(TM);
#endif
  MachineFunction &MF = MMI.getOrCreateMachineFunction(*F);
  MF.push_back(MF.CreateMachineBasicBlock());
  TRI = MF.getSubtarget().getRegisterInfo();
  TII = MF.getSubtarget().getInstrInfo();

  outs() << "# Written by dump.cpp from LLVM " LLVM_VERSION_STRING " (Apache-2.0 WITH LLVM-exception).\n";
  for (unsigned Reg = 1; Reg < TRI->getNumRegs(); ++Reg)
    if (!isArtificial(Reg)) printRegister(Reg);
  for (auto *RC : TRI->regclasses()) {
    std::string Members;
    for (unsigned Reg : *RC) Members += isArtificial(Reg) ? "" : " " + name(Reg);
    // Only x86 has classes that are narrower than their registers, such as FR32.
    if (!Members.empty())
      outs() << "class " << name(RC) << " " << RC->getID() << " "
             << (Arch.isX86() ? TRI->getRegSizeInBits(*RC).getKnownMinValue() : bits(*RC->begin())) << Members << "\n";
  }
  for (auto [Mask, MaskName] : zip(TRI->getRegMasks(), TRI->getRegMaskNames())) {
    outs() << "mask " << StringRef(MaskName).lower();
    for (unsigned Reg = 1; Reg < TRI->getNumRegs(); ++Reg)
      if (!MachineOperand::clobbersPhysReg(Mask, Reg) && !isArtificial(Reg) && members(Reg).empty())
        outs() << " " << name(Reg);
    outs() << "\n";
  }
  std::map<std::string, std::string> Forms;
  for (unsigned Opcode = 0; Opcode < TII->getNumOpcodes(); ++Opcode)
    if (!TII->get(Opcode).isPreISelOpcode()) Forms[form(TII->get(Opcode), MF)] += " " + TII->getName(Opcode).str();
  for (auto &[Form, Opcodes] : Forms) outs() << Form << Opcodes << "\n";
}
