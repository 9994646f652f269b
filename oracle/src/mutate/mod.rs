//! Mutants: right allocations with a fault put in, to test the oracles with.
//!
//! Whether a mutant is harmful is settled without the checker or Z3. One that breaks a rule
//! outright is harmful by the way that it is built ([`rules`]). One that only moves bits
//! differently ([`moves`], [`placement`]) is harmful if the interpreter sees it go wrong
//! ([`search`]). A rewrite ([`rewrites`]) is right by the way that it is built.

mod moves;
mod mutator;
mod placement;
mod rewrites;
mod rules;
mod search;

use regproof_ir::{Allocation, Function, Machine};
use serde::Serialize;

use crate::{Subject, Valid};
use mutator::Mutator;

/// What a kind of mutation sets out to do.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Aim {
    BreakRule,
    LoseValue,
    StayRight,
}

macro_rules! mutations {
    ($($aim:ident { $($kind:ident => $apply:path,)* })*) => {
        /// A kind of change to an allocation. `docs/proofs.md` describes each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, strum::EnumIter)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        #[non_exhaustive]
        #[allow(missing_docs, reason = "the function that makes each says it")]
        pub enum Mutation {
            $($($kind,)*)*
        }

        impl Mutation {
            fn recipe(self) -> (Aim, fn(&mut Mutator) -> Option<()>) {
                match self {
                    $($(Self::$kind => (Aim::$aim, $apply),)*)*
                }
            }
        }
    };
}

mutations! {
    LoseValue {
        MissingReload => moves::missing_reload,
        ReloadMissingOnOnePath => moves::reload_missing_on_one_path,
        MissingSpill => moves::missing_spill,
        MissingMove => moves::missing_move,
        SpillAfterBranch => moves::spill_after_branch,
        NarrowReload => moves::narrow_reload,
        NarrowSpill => moves::narrow_spill,
        SignExtendingReload => moves::sign_extending_reload,
        LostZeroing => moves::lost_zeroing,
        UpperHalfLostAcrossCall => moves::upper_half_lost_across_call,
        KeptInCallerSaved => moves::kept_in_caller_saved,
        MisorderedParallelMove => moves::misordered_parallel_move,
        LiveScratchRegister => moves::live_scratch_register,
        EditOnWrongEdge => moves::edit_on_wrong_edge,
        EditTooLate => moves::edit_too_late,
        WrongSlot => moves::wrong_slot,
        ThirdTrip => moves::third_trip,
        TupleCopyOverwritesSource => placement::tuple_copy_overwrites_source,
        RematOverLiveFlags => placement::remat_over_live_flags,
        RematFromStaleDependency => placement::remat_from_stale_dependency,
        RematOfWrongInstruction => placement::remat_of_wrong_instruction,
        OverlappingSlots => placement::overlapping_slots,
        WrongUseRegister => placement::wrong_use_register,
        WrongDefRegister => placement::wrong_def_register,
        WrongCommute => placement::wrong_commute,
        WrongFold => placement::wrong_fold,
        PredicatedDefLosesOldValue => placement::predicated_def_loses_old_value,
        DeletedLiveDef => placement::deleted_live_def,
        DeletedCopy => moves::deleted_copy,
    }
    BreakRule {
        EarlyClobberOverInput => rules::early_clobber_over_input,
        DefsShareRegister => rules::defs_share_register,
        DefInClobber => rules::def_in_clobber,
        IgnoredReuse => rules::ignored_reuse,
        IgnoredFixed => rules::ignored_fixed,
        IgnoredLimit => rules::ignored_limit,
        RematIntoWrongClass => rules::remat_into_wrong_class,
        UnsavedCalleeSaved => rules::unsaved_callee_saved,
        ForbiddenCommute => rules::forbidden_commute,
        ForbiddenFold => rules::forbidden_fold,
        DeletedSideEffect => rules::deleted_side_effect,
        EditInsidePacket => rules::edit_inside_packet,
        BrokenNewLink => rules::broken_new_link,
        MemoryToMemory => rules::memory_to_memory,
        MisalignedSlot => rules::misaligned_slot,
        SlotOutsideFrame => rules::slot_outside_frame,
    }
    StayRight {
        ShiftFrame => rewrites::shift_frame,
        SpillAndReload => rewrites::spill_and_reload,
        MoveThroughSlot => rewrites::move_through_slot,
        BorrowRegister => rewrites::borrow_register,
        RepeatEdit => rewrites::repeat_edit,
        ReorderIndependentEdits => rewrites::reorder_independent_edits,
        SpillByHalves => rewrites::spill_by_halves,
        RematAfterOriginal => rewrites::remat_after_original,
        SaveEverything => rewrites::save_everything,
    }
}

/// What is known of a mutant before any oracle is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truth {
    /// It is wrong.
    Harmful,
    /// It is right.
    Right,
    /// The interpreter ran it, through the change again and again, and saw nothing go wrong.
    NotSeenToFail,
}

/// A changed allocation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mutant {
    /// The allocation.
    pub allocation: Allocation,
    /// Whether it is wrong.
    pub truth: Truth,
}

impl Mutation {
    /// Whether it keeps an allocation right.
    pub fn is_rewrite(self) -> bool {
        self.recipe().0 == Aim::StayRight
    }

    /// Changes a right allocation of a function whose blocks can all be reached. Gives nothing if
    /// the allocation has no place for such a change.
    pub fn apply(
        self,
        machine: &Machine,
        function: &Function,
        allocation: &Allocation,
        seed: u64,
    ) -> Option<Mutant> {
        let (aim, change) = self.recipe();
        let mut mutator = Mutator::new(machine, function, allocation, seed ^ (self as u64) << 48);
        change(&mut mutator)?;
        let (mut changed, site) = (mutator.allocation, mutator.site);
        if !matches!(self, Self::UnsavedCalleeSaved | Self::SaveEverything) {
            changed.save_what_is_written(machine, function);
        }
        let truth = match aim {
            _ if changed == *allocation => return None,
            Aim::BreakRule => Truth::Harmful,
            Aim::StayRight => Truth::Right,
            // One that breaks a rule by accident is no test of what it was made for.
            Aim::LoseValue => match search::visits_before_fault(
                &Subject::new(Valid::new(machine, function).ok()?, &changed).ok()?,
                site,
            ) {
                Some(..3) if self == Self::ThirdTrip => return None,
                Some(_) => Truth::Harmful,
                None => Truth::NotSeenToFail,
            },
        };
        Some(Mutant { allocation: changed, truth })
    }
}
