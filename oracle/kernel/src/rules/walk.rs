//! Takes every edit and every packet that can be reached through the rules, and stops at the first
//! fault.

use regproof_ir::view::{EditView, View};
use regproof_ir::{
    Allocation, BlockId, Edit, EditId, Fault, Form, InstId, Point, Remat, Rule, Site, abi,
};

use super::context::Rules;
use super::form::{check_form, check_repeatable};
use super::placed::Placed;
use crate::edit_index::EditIndex;

impl Rules<'_> {
    /// Checks an allocation that passes [`Allocation::check_shape`], in the reachable `blocks`.
    pub(crate) fn check_allocation(
        &self,
        allocation: &Allocation,
        blocks: &[BlockId],
        edits: &EditIndex,
    ) -> Result<(), Fault> {
        self.check_edit_points(allocation)?;
        let mut packet = Vec::new();
        for &block in blocks {
            for insts in self.function.packets(block) {
                for (id, edit) in edits.before(insts.start) {
                    self.check_edit(id, edit)?;
                }
                packet.clear();
                for index in insts.start.index()..insts.end.index() {
                    let id = InstId::new(index);
                    packet.push(Placed {
                        id,
                        inst: &self.function.insts[id],
                        form: allocation.forms[id],
                        locations: &allocation.locations[id],
                        edit: None,
                    });
                }
                self.check_packet(&packet)?;
            }
            // `packet` is left holding the block's last.
            if abi::exit_packet(self.machine, self.function, block).is_some() {
                self.check_exit(&packet)?;
            }
            for edge in 0..self.function.blocks[block].succs.len() {
                for (id, edit) in edits.on_edge(block, edge) {
                    self.check_edit(id, edit)?;
                }
            }
        }
        self.check_restores()
    }

    /// Deals with the edits that a walk over packets and edges would not meet.
    fn check_edit_points(&self, allocation: &Allocation) -> Result<(), Fault> {
        for (id, (point, edit)) in allocation.edits.iter_enumerated() {
            match *point {
                // A joined instruction is in one packet with the instruction before it.
                Point::Before(inst) if self.function.insts[inst].joined => {
                    let message = "an edit stands inside a packet".into();
                    return Err(Fault::new(Rule::EditPlacement, Site::Edit(id), message));
                }
                // It never runs, but it is still emitted, so it must exist.
                Point::Past(_) => self.check_edit(id, edit)?,
                Point::Before(_) | Point::Edge(..) => {}
            }
        }
        Ok(())
    }

    fn check_edit(&self, id: EditId, edit: &Edit) -> Result<(), Fault> {
        match edit.view() {
            EditView::Move(edit) => self.check_move(edit, Site::Edit(id)),
            EditView::Remat(remat) => self.check_remat(id, remat),
        }
    }

    /// A remat is its instruction over again, as written and in a packet of its own.
    fn check_remat(&self, id: EditId, remat: &Remat) -> Result<(), Fault> {
        let inst = &self.function.insts[remat.inst];
        check_repeatable(inst, remat.inst, id)?;
        self.check_packet(&[Placed {
            id: remat.inst,
            inst,
            form: Form::AsWritten,
            locations: &remat.locations,
            edit: Some(id),
        }])
    }

    fn check_packet(&self, packet: &[Placed]) -> Result<(), Fault> {
        for placed in packet {
            check_form(placed)?;
            // A deleted instruction touches nothing, so its locations mean nothing.
            if placed.is_emitted() {
                self.check_operands(placed)?;
            }
        }
        // A link joins operands of two instructions.
        if packet.len() > 1 {
            self.check_links(packet)?;
        }
        self.overlaps(packet)
    }
}
