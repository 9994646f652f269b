//! Every variant that has a name in text, and that name: printed, parsed, and in JSON.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use regproof::ir::*;
use regproof::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Outcome;

macro_rules! spelled {
    ($($check:ident),* for $type:ident { $($variant:ident: $name:literal,)* }) => {
        for (variant, name) in [$(($type::$variant, $name)),*] {
            $($check(variant, name)?;)*
        }
    };
}

fn prints(variant: impl Display, name: &str) -> Outcome {
    assert_eq!(variant.to_string(), name);
    Ok(())
}

fn parses<T>(variant: T, name: &str) -> Outcome
where
    T: FromStr<Err = strum::ParseError> + PartialEq + Debug,
{
    assert_eq!(name.parse::<T>()?, variant);
    Ok(())
}

fn is_written(variant: impl Serialize, name: &str) -> Outcome {
    assert_eq!(serde_json::to_value(variant)?, name);
    Ok(())
}

fn is_stored<T>(variant: T, name: &str) -> Outcome
where
    T: Serialize + DeserializeOwned + PartialEq + Debug,
{
    assert_eq!(serde_json::from_value::<T>(name.into())?, variant);
    is_written(variant, name)
}

pub fn of_the_model() -> Outcome {
    spelled!(prints, parses, is_stored for Role {
        Use: "use",
        Def: "def",
        Mod: "mod",
    });
    spelled!(prints, parses, is_stored for Timing {
        Early: "early",
        Late: "late",
    });
    spelled!(prints, parses, is_stored for Rest {
        Preserving: "preserving",
        Zeroing: "zeroing",
        Undefining: "undefining",
    });
    spelled!(prints, parses, is_stored for Form {
        AsWritten: "as-written",
        Commuted: "commuted",
        ThreeAddress: "three-address",
        Folded: "folded",
        CommutedFolded: "commuted-folded",
        Deleted: "deleted",
    });
    spelled!(prints, parses, is_stored for Extend {
        Zext: "zext",
        Sext: "sext",
    });
    spelled!(prints, parses, is_stored for TemplateKind {
        Op: "op",
        Call: "call",
        Jump: "jump",
        Branch: "branch",
        Switch: "switch",
        Return: "return",
    });
    spelled!(prints, parses, is_stored for Feature {
        ControlFlow: "control-flow",
        BlockParams: "block-params",
        CriticalEdges: "critical-edges",
        BranchOperands: "branch-operands",
        JoinOperands: "join-operands",
        BranchDefs: "branch-defs",
        BranchRegDefs: "branch-reg-defs",
        NonSsa: "non-ssa",
        Undef: "undef",
        Physical: "physical",
        Reserved: "reserved",
        Clobbers: "clobbers",
        EarlyDefs: "early-defs",
        LateUses: "late-uses",
        Fixed: "fixed",
        FixedStack: "fixed-stack",
        Stack: "stack",
        StackRepeated: "stack-repeated",
        Limit: "limit",
        Reuse: "reuse",
        SeveralReuses: "several-reuses",
        ConstrainedReuse: "constrained-reuse",
        Overlap: "overlap",
        Copies: "copies",
        Predication: "predication",
        Packets: "packets",
        Scratch: "scratch",
    });
    spelled!(prints, is_stored for Shape {
        Loops: "loops",
        IrreducibleLoops: "irreducible-loops",
        Switches: "switches",
        SeveralReturns: "several-returns",
        RepeatedArgument: "repeated-argument",
        Calls: "calls",
        Any: "any",
        RepeatedOperand: "repeated-operand",
        SeveralDefs: "several-defs",
        Mods: "mods",
        Parts: "parts",
        Zeroing: "zeroing",
        Tuples: "tuples",
        Remat: "remat",
        RematInputs: "remat-inputs",
        Commute: "commute",
        ThreeAddress: "three-address",
        Fold: "fold",
        NewValues: "new-values",
    });
    Ok(())
}

pub fn of_verdicts() -> Outcome {
    spelled!(prints, parses, is_stored for Verdict {
        Verified: "verified",
        Wrong: "wrong",
        Crash: "crash",
        Timeout: "timeout",
        GaveUp: "gave_up",
        Unsupported: "unsupported",
        Unknown: "unknown",
        Disagreement: "disagreement",
    });
    spelled!(prints, parses, is_stored for Rule {
        WrongValue: "wrong-value",
        Malformed: "malformed",
        Constraint: "constraint",
        Reuse: "reuse",
        Overlap: "overlap",
        Clobber: "clobber",
        Form: "form",
        NoSuchEdit: "no-such-edit",
        EditPlacement: "edit-placement",
        Packet: "packet",
        Slot: "slot",
        CalleeSaved: "callee-saved",
        Encoding: "encoding",
        WrongResult: "wrong-result",
    });
    spelled!(is_written for Optimality {
        Proved: "proved",
        Bounded: "bounded",
        Unallocatable: "unallocatable",
    });
    Ok(())
}

pub fn of_options() -> Outcome {
    spelled!(prints, parses, is_stored for Oracle {
        Checker: "checker",
        Smt: "smt",
        Interp: "interp",
        Exec: "exec",
    });
    spelled!(prints, parses, is_stored for Profile {
        Swarm: "swarm",
        Pressure: "pressure",
        Calls: "calls",
        Loops: "loops",
        SubRegisters: "sub-registers",
        Remat: "remat",
        Packets: "packets",
        Constraints: "constraints",
        Everything: "everything",
        Wide: "wide",
    });
    spelled!(prints, parses for Regalloc {
        Greedy: "greedy",
        Basic: "basic",
        Fast: "fast",
        Pbqp: "pbqp",
    });
    Ok(())
}

pub fn of_mutations() -> Outcome {
    spelled!(prints, is_written for Mutation {
        MissingReload: "missing-reload",
        ReloadMissingOnOnePath: "reload-missing-on-one-path",
        MissingSpill: "missing-spill",
        MissingMove: "missing-move",
        SpillAfterBranch: "spill-after-branch",
        NarrowReload: "narrow-reload",
        NarrowSpill: "narrow-spill",
        SignExtendingReload: "sign-extending-reload",
        LostZeroing: "lost-zeroing",
        UpperHalfLostAcrossCall: "upper-half-lost-across-call",
        KeptInCallerSaved: "kept-in-caller-saved",
        MisorderedParallelMove: "misordered-parallel-move",
        LiveScratchRegister: "live-scratch-register",
        EditOnWrongEdge: "edit-on-wrong-edge",
        EditTooLate: "edit-too-late",
        WrongSlot: "wrong-slot",
        ThirdTrip: "third-trip",
        TupleCopyOverwritesSource: "tuple-copy-overwrites-source",
        RematOverLiveFlags: "remat-over-live-flags",
        RematFromStaleDependency: "remat-from-stale-dependency",
        RematOfWrongInstruction: "remat-of-wrong-instruction",
        OverlappingSlots: "overlapping-slots",
        WrongUseRegister: "wrong-use-register",
        WrongDefRegister: "wrong-def-register",
        WrongCommute: "wrong-commute",
        WrongFold: "wrong-fold",
        PredicatedDefLosesOldValue: "predicated-def-loses-old-value",
        DeletedLiveDef: "deleted-live-def",
        DeletedCopy: "deleted-copy",
        EarlyClobberOverInput: "early-clobber-over-input",
        DefsShareRegister: "defs-share-register",
        DefInClobber: "def-in-clobber",
        IgnoredReuse: "ignored-reuse",
        IgnoredFixed: "ignored-fixed",
        IgnoredLimit: "ignored-limit",
        RematIntoWrongClass: "remat-into-wrong-class",
        UnsavedCalleeSaved: "unsaved-callee-saved",
        ForbiddenCommute: "forbidden-commute",
        ForbiddenFold: "forbidden-fold",
        DeletedSideEffect: "deleted-side-effect",
        EditInsidePacket: "edit-inside-packet",
        BrokenNewLink: "broken-new-link",
        MemoryToMemory: "memory-to-memory",
        MisalignedSlot: "misaligned-slot",
        SlotOutsideFrame: "slot-outside-frame",
        ShiftFrame: "shift-frame",
        SpillAndReload: "spill-and-reload",
        MoveThroughSlot: "move-through-slot",
        BorrowRegister: "borrow-register",
        RepeatEdit: "repeat-edit",
        ReorderIndependentEdits: "reorder-independent-edits",
        SpillByHalves: "spill-by-halves",
        RematAfterOriginal: "remat-after-original",
        SaveEverything: "save-everything",
    });
    Ok(())
}
