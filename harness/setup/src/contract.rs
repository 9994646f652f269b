//! Answers the optimum's questions from the rules that judge every allocation.
//!
//! Neither crate knows the other. This is where they meet, so that the optimum ranges over just what
//! the oracles accept.

use regproof_ir::{Form, Function, InstId, Location, Machine, Move, Operand, Site, abi};
use regproof_kernel::rules::{self, Rules};
use regproof_optimum::{Contract, Fit, Placed};

pub struct KernelContract<'a> {
    machine: &'a Machine,
    function: &'a Function,
    rules: Rules<'a>,
}

impl<'a> KernelContract<'a> {
    pub fn new(machine: &'a Machine, function: &'a Function) -> Self {
        Self { machine, function, rules: Rules::new(machine, function) }
    }

    fn placed<'p>(
        &'p self,
        id: InstId,
        form: Form,
        locations: &'p [Location],
    ) -> rules::Placed<'p> {
        rules::Placed { id, inst: &self.function.insts[id], form, locations, edit: None }
    }
}

impl Contract for KernelContract<'_> {
    fn fit(&self, inst: InstId, form: Form, operand: usize, location: Location) -> Option<Fit> {
        match self.rules.fit(&self.placed(inst, form, &[]), operand, location)? {
            rules::Fit::AsWritten => Some(Fit::AsWritten),
            rules::Fit::Folded => Some(Fit::Folded),
        }
    }

    fn tied_use(&self, inst: InstId, form: Form, operand: usize) -> Option<usize> {
        self.placed(inst, form, &[]).tie(operand)
    }

    fn slot_alignment(&self, operand: &Operand) -> u32 {
        self.rules.alignment(operand)
    }

    fn can_coexist(&self, packet: &[Placed]) -> bool {
        let packet = packet.iter().map(|one| self.placed(one.id, one.form, one.locations));
        let packet = Vec::from_iter(packet);
        let block = self.function.block_of(packet[0].id);
        let exit = abi::exit_packet(self.machine, self.function, block);
        if exit.is_some_and(|exit| exit.contains(&packet[0].id))
            && self.rules.check_exit(&packet).is_err()
        {
            return false;
        }
        self.rules.overlaps(&packet).is_ok()
    }

    fn has_transfer(&self, edit: &Move) -> bool {
        // The site only labels the fault, which is thrown away.
        self.rules.transfer(edit, Site::Function).is_ok()
    }
}
