//! The kinds of mutation, and the function that makes each.

use serde::Serialize;

use super::mutator::{Applied, Mutator};
use super::{boundary, moves, placement, rewrites, rules};

/// What a kind of mutation sets out to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aim {
    /// To break a rule that needs no path. It always does.
    BreakRule,
    /// To keep those rules, and have an instruction read the wrong bits. It may not succeed.
    LoseValue,
    /// To leave the allocation right. It always does.
    StayRight,
}

/// A kind of change to an allocation.
// A kind's position is part of the seed of its mutants, so a new one goes last.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, strum::EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Mutation {
    /// A reload is removed.
    MissingReload,
    /// A reload is removed from one of the ways into a block.
    ReloadMissingOnOnePath,
    /// A spill is removed.
    MissingSpill,
    /// A move between registers is removed.
    MissingMove,
    /// The spill of a branch's def stands after the branch, and not on its edge.
    SpillAfterBranch,
    /// A reload brings back only the low part of its register.
    NarrowReload,
    /// A spill saves only the low part of its register.
    NarrowSpill,
    /// A reload becomes a narrower one that extends the sign.
    SignExtendingReload,
    /// A value whose def zeroes its upper half is taken for the lower half alone.
    LostZeroing,
    /// A value is kept across a call in a register that is only partly preserved.
    UpperHalfLostAcrossCall,
    /// A value is kept across a call in a register that the call destroys.
    KeptInCallerSaved,
    /// Two edits trade places, so that a place is written before it is read.
    MisorderedParallelMove,
    /// An edit goes through a register that the next instruction reads.
    LiveScratchRegister,
    /// An edit moves to another edge of its block.
    EditOnWrongEdge,
    /// An edit moves past the next packet.
    EditTooLate,
    /// A reload reads another slot.
    WrongSlot,
    /// A reload in a loop is right on the first two trips only.
    ThirdTrip,
    /// A tuple is copied to one that overlaps it, starting at the wrong end.
    TupleCopyOverwritesSource,
    /// A constant that destroys the flags is repeated just before they are read.
    RematOverLiveFlags,
    /// A value is made again from where its inputs were when it was first made.
    RematFromStaleDependency,
    /// A remat repeats another instruction of the same shape.
    RematOfWrongInstruction,
    /// One slot moves onto the end of another.
    OverlappingSlots,
    /// A use reads another register.
    WrongUseRegister,
    /// A def writes another register.
    WrongDefRegister,
    /// Two inputs that do not commute trade places.
    WrongCommute,
    /// An input is folded to a slot of the right width, whatever that holds.
    WrongFold,
    /// A predicated def goes to a new register, as if it always wrote.
    PredicatedDefLosesOldValue,
    /// A pure instruction is deleted, whether or not its result is read.
    DeletedLiveDef,
    /// A copy is taken to be coalesced, though its two values are in different places.
    DeletedCopy,
    /// An early def takes the register of an input.
    EarlyClobberOverInput,
    /// Two defs of one instruction take one register.
    DefsShareRegister,
    /// A def takes a register that its instruction clobbers.
    DefInClobber,
    /// A def leaves the register of the input that it must reuse.
    IgnoredReuse,
    /// An operand leaves its fixed register.
    IgnoredFixed,
    /// An operand takes a register past its limit.
    IgnoredLimit,
    /// A constant is repeated into a register of another register file.
    RematIntoWrongClass,
    /// A callee-saved register that is written is not saved.
    UnsavedCalleeSaved,
    /// An instruction with no operands that commute is commuted.
    ForbiddenCommute,
    /// An input that has no memory form is read from a slot that does hold it.
    ForbiddenFold,
    /// An instruction that may have side effects is deleted.
    DeletedSideEffect,
    /// An edit moves between two instructions of a packet.
    EditInsidePacket,
    /// A `new` use leaves the register of its producer.
    BrokenNewLink,
    /// A reload goes by way of a move between two slots.
    MemoryToMemory,
    /// A register is spilled a second time, to an odd offset.
    MisalignedSlot,
    /// The frame ends before a slot does.
    SlotOutsideFrame,
    /// Every slot moves up by the same distance.
    ShiftFrame,
    /// A register is spilled and at once reloaded.
    SpillAndReload,
    /// A move between registers becomes a spill and a reload.
    MoveThroughSlot,
    /// A register is saved, overwritten and restored.
    BorrowRegister,
    /// An edit that leaves its source alone runs twice.
    RepeatEdit,
    /// Two edits that touch nothing of each other's trade places.
    ReorderIndependentEdits,
    /// A tuple is spilled member by member, and still reloaded whole.
    SpillByHalves,
    /// An instruction that spoils none of its inputs is run a second time.
    RematAfterOriginal,
    /// The prologue saves every callee-saved register.
    SaveEverything,
    /// An edit before the `arguments` line overwrites an argument.
    EditBeforeArguments,
    /// The bits above an argument or a call's result are taken to be zero.
    TrustedUpperBits,
    /// A function that makes no call writes the link register, and does not save it.
    UnsavedLinkRegister,
    /// The epilogue restores a register that a return or a tail call then reads.
    RestoredOverOperand,
    /// An input is commuted to a position whose class does not have its register.
    CommutedOutOfClass,
}

pub struct Recipe {
    pub aim: Aim,
    pub change: fn(&mut Mutator) -> Applied,
}

pub fn recipe(mutation: Mutation) -> Recipe {
    let lose_value = |change| Recipe { aim: Aim::LoseValue, change };
    let break_rule = |change| Recipe { aim: Aim::BreakRule, change };
    let stay_right = |change| Recipe { aim: Aim::StayRight, change };
    match mutation {
        Mutation::MissingReload => lose_value(moves::missing_reload),
        Mutation::ReloadMissingOnOnePath => lose_value(moves::reload_missing_on_one_path),
        Mutation::MissingSpill => lose_value(moves::missing_spill),
        Mutation::MissingMove => lose_value(moves::missing_move),
        Mutation::SpillAfterBranch => lose_value(moves::spill_after_branch),
        Mutation::NarrowReload => lose_value(moves::narrow_reload),
        Mutation::NarrowSpill => lose_value(moves::narrow_spill),
        Mutation::SignExtendingReload => lose_value(moves::sign_extending_reload),
        Mutation::LostZeroing => lose_value(moves::lost_zeroing),
        Mutation::UpperHalfLostAcrossCall => lose_value(moves::upper_half_lost_across_call),
        Mutation::KeptInCallerSaved => lose_value(moves::kept_in_caller_saved),
        Mutation::MisorderedParallelMove => lose_value(moves::misordered_parallel_move),
        Mutation::LiveScratchRegister => lose_value(moves::live_scratch_register),
        Mutation::EditOnWrongEdge => lose_value(moves::edit_on_wrong_edge),
        Mutation::EditTooLate => lose_value(moves::edit_too_late),
        Mutation::WrongSlot => lose_value(moves::wrong_slot),
        Mutation::ThirdTrip => lose_value(moves::third_trip),
        Mutation::TupleCopyOverwritesSource => lose_value(placement::tuple_copy_overwrites_source),
        Mutation::RematOverLiveFlags => lose_value(placement::remat_over_live_flags),
        Mutation::RematFromStaleDependency => lose_value(placement::remat_from_stale_dependency),
        Mutation::RematOfWrongInstruction => lose_value(placement::remat_of_wrong_instruction),
        Mutation::OverlappingSlots => lose_value(placement::overlapping_slots),
        Mutation::WrongUseRegister => lose_value(placement::wrong_use_register),
        Mutation::WrongDefRegister => lose_value(placement::wrong_def_register),
        Mutation::WrongCommute => lose_value(placement::wrong_commute),
        Mutation::WrongFold => lose_value(placement::wrong_fold),
        Mutation::PredicatedDefLosesOldValue => {
            lose_value(placement::predicated_def_loses_old_value)
        }
        Mutation::DeletedLiveDef => lose_value(placement::deleted_live_def),
        Mutation::DeletedCopy => lose_value(moves::deleted_copy),
        Mutation::EarlyClobberOverInput => break_rule(rules::early_clobber_over_input),
        Mutation::DefsShareRegister => break_rule(rules::defs_share_register),
        Mutation::DefInClobber => break_rule(rules::def_in_clobber),
        Mutation::IgnoredReuse => break_rule(rules::ignored_reuse),
        Mutation::IgnoredFixed => break_rule(rules::ignored_fixed),
        Mutation::IgnoredLimit => break_rule(rules::ignored_limit),
        Mutation::RematIntoWrongClass => break_rule(rules::remat_into_wrong_class),
        Mutation::UnsavedCalleeSaved => break_rule(rules::unsaved_callee_saved),
        Mutation::ForbiddenCommute => break_rule(rules::forbidden_commute),
        Mutation::ForbiddenFold => break_rule(rules::forbidden_fold),
        Mutation::DeletedSideEffect => break_rule(rules::deleted_side_effect),
        Mutation::EditInsidePacket => break_rule(rules::edit_inside_packet),
        Mutation::BrokenNewLink => break_rule(rules::broken_new_link),
        Mutation::MemoryToMemory => break_rule(rules::memory_to_memory),
        Mutation::MisalignedSlot => break_rule(rules::misaligned_slot),
        Mutation::SlotOutsideFrame => break_rule(rules::slot_outside_frame),
        Mutation::ShiftFrame => stay_right(rewrites::shift_frame),
        Mutation::SpillAndReload => stay_right(rewrites::spill_and_reload),
        Mutation::MoveThroughSlot => stay_right(rewrites::move_through_slot),
        Mutation::BorrowRegister => stay_right(rewrites::borrow_register),
        Mutation::RepeatEdit => stay_right(rewrites::repeat_edit),
        Mutation::ReorderIndependentEdits => stay_right(rewrites::reorder_independent_edits),
        Mutation::SpillByHalves => stay_right(rewrites::spill_by_halves),
        Mutation::RematAfterOriginal => stay_right(rewrites::remat_after_original),
        Mutation::SaveEverything => stay_right(rewrites::save_everything),
        Mutation::EditBeforeArguments => lose_value(boundary::edit_before_arguments),
        Mutation::TrustedUpperBits => lose_value(boundary::trusted_upper_bits),
        Mutation::UnsavedLinkRegister => break_rule(boundary::unsaved_link_register),
        Mutation::RestoredOverOperand => break_rule(boundary::restored_over_operand),
        Mutation::CommutedOutOfClass => break_rule(rules::commuted_out_of_class),
    }
}
