//! What may be done with an instruction: which forms it has, and whether it may be repeated.

use regproof_ir::view::{FormView, KindView, View};
use regproof_ir::{EditId, Fault, Inst, InstId, Rule, Site};

use super::placed::Placed;

/// Why an instruction can't have a form.
enum Forbidden {
    SideEffects,
    NoThreeAddressForm,
    NothingCommutes,
    ParallelCopy,
}

/// Checks that the instruction has the form that the allocator chose.
pub(super) fn check_form(placed: &Placed) -> Result<(), Fault> {
    let Some(forbidden) = why_forbidden(placed) else { return Ok(()) };
    let why = match forbidden {
        Forbidden::SideEffects => "is deleted, but may have side effects",
        Forbidden::NoThreeAddressForm => "has no three-address form",
        Forbidden::NothingCommutes => "has no operands that commute",
        Forbidden::ParallelCopy => {
            "of several parts is no instruction of the machine: it must be deleted, and done by edits"
        }
    };
    let message = format!("`{}` {why}", placed.inst.opcode);
    Err(Fault::new(Rule::Form, Site::Inst(placed.id), message))
}

fn why_forbidden(placed: &Placed) -> Option<Forbidden> {
    use KindView::{Constant, Copy, Opaque, Pure, Remat};
    let inst = placed.inst;
    match placed.form.view() {
        // Whether a deleted instruction's results are missed depends on the path, so that is left
        // to the oracles. The validator makes every terminator opaque, so none can be deleted.
        FormView::Deleted => {
            return match inst.kind.view() {
                Opaque => Some(Forbidden::SideEffects),
                Pure | Remat | Constant | Copy => None,
            };
        }
        FormView::ThreeAddress => {
            if !inst.three_address {
                return Some(Forbidden::NoThreeAddressForm);
            }
        }
        FormView::Commuted | FormView::CommutedFolded => {
            if inst.commute.is_none() {
                return Some(Forbidden::NothingCommutes);
            }
        }
        // A folded form only permits a memory operand, so it is checked with the operands.
        FormView::AsWritten | FormView::Folded => {}
    }
    match inst.kind.view() {
        // A copy's operands are pairs of a def and a use, so this one has several pairs.
        Copy if inst.operands.len() > 2 => Some(Forbidden::ParallelCopy),
        Copy | Opaque | Pure | Remat | Constant => None,
    }
}

/// Checks that `edit` may repeat the instruction `id`.
pub(super) fn check_repeatable(inst: &Inst, id: InstId, edit: EditId) -> Result<(), Fault> {
    match inst.kind.view() {
        KindView::Remat | KindView::Constant => Ok(()),
        KindView::Opaque | KindView::Pure | KindView::Copy => {
            let message = format!("`{}` is repeated, but is not rematerializable", inst.opcode);
            let fault = Fault::new(Rule::NoSuchEdit, Site::Edit(edit), message);
            Err(fault.also(Site::Inst(id), "the original"))
        }
    }
}
