//! The traits that each exported type implements.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::{AddAssign, BitAnd, BitOrAssign, Index, Sub};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::str::FromStr;

use index_vec::Idx;
use regproof::allocators::*;
use regproof::ir::*;
use regproof::*;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use strum::{IntoEnumIterator, VariantNames};

macro_rules! implement {
    ([$($bounds:tt)*] for $($type:ty),* $(,)?) => {
        const _: () = {
            const fn implements<T: $($bounds)*>() {}
            $(implements::<$type>();)*
        };
    };
}

/// Values that can be printed, sent to another thread, and used inside `catch_unwind`.
trait Data: Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static {}
impl<T: Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static> Data for T {}

implement!([Data + Copy + Ord + Hash + Serialize + DeserializeOwned] for
    Slot, Location, Verdict, Feature, Rule,
);
implement!([Data + Copy + Ord + Hash + Serialize + DeserializeOwned + Idx + Display + From<usize>] for
    Value, BlockId, InstId, EditId, Reg, Unit, ClassId, SubReg, ConventionId,
);
implement!([Data + Copy + Ord + Serialize + DeserializeOwned] for Oracle, Shape, Ingredient);
implement!([Data + Copy + Ord + Serialize] for Mutation);
implement!([Data + Copy + Eq + Hash + Serialize + DeserializeOwned] for
    Form, Extend, Point, Site, Features, InstKind, Guard, Var, Role, Timing, Rest, Constraint,
    Operand,
);
implement!([Data + Copy + Eq + Serialize + DeserializeOwned] for TemplateKind, Usage, Profile, Shard);
implement!([Data + Copy + Eq + Serialize] for Optimality);
implement!([Data + Copy + Eq + Hash] for Span, UnitSet);
implement!([Data + Copy + Eq] for ExtendingLoad, Limits, Budget, Status, Regalloc, Algorithm);
implement!([Data + Copy + Default + Allocator] for Greedy, LinearScan, Pbqp);

implement!([Data + Clone + Ord + Hash + Serialize + DeserializeOwned] for Fingerprint);
implement!([Data + Clone + Eq + Hash + Serialize + DeserializeOwned] for Edge, Inst);
implement!([Data + Clone + Eq + Serialize + DeserializeOwned] for
    Move, Remat, Edit, Allocation, AllocError, Expectation, Label, Function, Block, Path, Fault,
    Coverage, Counts,
);
implement!([Data + Clone + PartialEq + Serialize + DeserializeOwned] for Row, Summary, Finding);
implement!([Data + Clone + Eq] for Malformed, ReadError, Invalid, Defect, RegisterRef, Output, Pass);
implement!([Data + Clone + Serialize] for Score, CostChange, Replayed, Missed, Standing);
implement!([Data + Clone] for
    Case, Source, Register, Class, Spill, SubRegister, Convention, Template, Target, Cases, Judge,
    Judgement, Test, Reduction,
);
implement!([Data + Serialize] for Mutated, Optimized, Gated, Compared, Merged, Checked);
implement!([Data] for Machine, Input);

// These hold closures, which say nothing of unwinding.
implement!([Debug + Clone + Send + Sync + Unpin + 'static] for
    Contender, Setup, Campaign, Check, CheckLlvm, Compare, Gate, Mutate,
);

implement!([Default] for
    Form, Allocation, Source, Features, Function, Inst, InstKind, Rest, UnitSet, Path, Usage,
    Profile, Limits, Mutate, CostChange, Gated, Coverage, Cases, Output, Counts, Row, Summary,
    Standing, Compared, Merged, Judge, Checked,
);
implement!([Display] for Site, Features, Shape, Ingredient, Fingerprint, Mutation, Pass);
implement!([Display + FromStr<Err = strum::ParseError> + for<'a> TryFrom<&'a str>] for
    Form, Extend, Verdict, Feature, Role, Timing, Rest, TemplateKind, Rule, Profile, Oracle,
    Regalloc,
);
implement!([IntoEnumIterator] for Verdict, Feature, Rule, Mutation, Shape, Regalloc);
implement!([VariantNames] for Form, Verdict, Profile, Oracle, Regalloc);
implement!([JsonSchema] for
    Form, Extend, Verdict, Expectation, Feature, Role, Timing, Rest, TemplateKind,
);
implement!([std::error::Error + Send + Sync + 'static] for
    Error, ReadError, AllocError, Malformed, Invalid, Defect, Fault,
);
implement!([From<ReadError>] for Error);

implement!([Allocator] for Regalloc2, Box<Greedy>, Box<dyn Allocator>, Box<dyn Allocator + Send>);
implement!([FromIterator<Feature>] for Features);
implement!([AddAssign] for Usage);
implement!([BitOrAssign + BitAnd<Output = UnitSet> + Sub<Output = UnitSet> + FromIterator<Unit>] for
    UnitSet,
);
implement!([Index<Reg, Output = Register>] for Machine);
implement!([Index<ClassId, Output = Class>] for Machine);
implement!([Index<SubReg, Output = SubRegister>] for Machine);
implement!([Index<ConventionId, Output = Convention>] for Machine);
