// Prints what LLVM knows of one target's registers and instructions: `dump TARGET`.
//
// What LLVM has no public table for is found by building an instruction and calling the hook that
// a pass would call. Each header prints one kind of line, and its head explains the fields.
//
//   index NAME LANES                                                               registers.h
//   register NAME BITS [at ROOT OFFSET | tuple MEMBER..] units N.. parts INDEX=REGISTER..
//   class NAME ID BITS SPILL-BYTES SPILL-ALIGNMENT allocatable|fixed REGISTER..
//   mask NAME PRESERVED..
//   map VALUE..                                                                    swaps.h
//   form FLAG.. | OPERAND.. | IMPLICIT.. | OPCODE..                                forms.h
//   fold OPERANDS ALIGNMENT OFFSET FLAG.. OLD>NEW | OPCODE..                       folds.h
//   spills any|aligned OPCODE..                                                    spills.h
//   end
#include "folds.h"
#include "forms.h"
#include "registers.h"
#include "spills.h"
#include "llvm/Support/TargetSelect.h"

// This changes whenever a line does, and `GRAMMAR` in src/tables/read.rs changes with it.
constexpr int Grammar = 2;

// The exit status for a target that this LLVM was built without.
constexpr int NotBuilt = 3;

int main(int Count, char **Arguments) {
  InitializeAllTargetInfos();
  InitializeAllTargets();
  InitializeAllTargetMCs();

  const Architecture *Chosen = Count == 2 ? architectureNamed(Arguments[1]) : nullptr;
  if (!Chosen) {
    errs() << "usage: dump TARGET\n";
    return 2;
  }
  const Target *Backend = backendFor(Triple(Chosen->TripleName));
  if (!Backend) return NotBuilt;
  Probes All;
  for (const Processor &Each : Chosen->Processors) All.push_back(std::make_unique<Probe>(*Backend, *Chosen, Each));

  outs() << "# Written by dump.cpp from LLVM " LLVM_VERSION_STRING " (Apache-2.0 WITH LLVM-exception).\n";
  outs() << "grammar " << Grammar << "\n";
  RegisterPrinter(*All.front()).print();
  printForms(All);
  printFolds(All);
  printSpills(All);
  outs() << "end\n";
}
