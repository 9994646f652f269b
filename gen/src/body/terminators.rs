//! Terminators. Every block gets one, if only an instruction with no operands.

use regproof_ir::{Edge, Feature, Features, Inst, Operand, TemplateKind};

use super::builder::Builder;
use super::ending::Ending;
use super::templates::{Binding, has_new_use};
use crate::choices::Choices;

/// How many terminators are drawn before a block makes do with one that has no operands.
const TRIES: usize = 3;

impl<C: Choices> Builder<'_, C> {
    /// Ends the block. Some arguments of its edges may become values that the terminator defines.
    pub fn terminate(&mut self, ending: &Ending, edges: &mut [Edge]) {
        self.add_terminator(ending);
        if !self.mix.has(Feature::BranchRegDefs) {
            self.withdraw_register_defs();
        }
        self.pass_defs_as_args(edges);
    }

    fn add_terminator(&mut self, ending: &Ending) {
        if self.wants_packet() && self.add_last_packet(ending) {
            return;
        }
        for _ in 0..TRIES {
            let inst = self.draw_terminator(ending);
            if ending.admits(&inst)
                && self.suits_epilogue(ending, std::slice::from_ref(&inst))
                && self.try_push(inst)
            {
                return;
            }
        }
        self.push(Inst::new(ending.kind.to_string(), Vec::new()));
    }

    fn draw_terminator(&mut self, ending: &Ending) -> Inst {
        let mut template = None;
        if !self.choices.percent(self.mix.abstract_ops) {
            template = self.find_template(|template| {
                template.kind == ending.kind
                    && ending.admits(&template.inst)
                    && !has_new_use(template)
            });
        }
        let mut inst = match template {
            Some(template) => self.instantiate(Binding::new(template)),
            None => self.abstract_terminator(ending.kind),
        };
        if ending.kind == TemplateKind::Return && !self.is_abstract_machine() {
            self.add_results(&mut inst);
        }
        inst
    }

    /// Takes out of the pool what the terminator defines in registers, so that nothing reads it.
    fn withdraw_register_defs(&mut self) {
        let terminator = self.insts.last().expect("the block has been ended");
        // Whether a successor is a join has no bearing on this feature.
        let leads_to_join = false;
        self.pool.retain(|&value| {
            let if_read = Features::of_branch(terminator, leads_to_join, |read| read == value);
            !if_read.has(Feature::BranchRegDefs)
        });
    }

    /// A value that is born on the branch and dies on the edge leaves little room for moves.
    fn pass_defs_as_args(&mut self, edges: &mut [Edge]) {
        let terminator = self.insts.last().expect("the block has been ended");
        let defs = terminator.operands.iter().filter(|operand| operand.writes());
        for def in defs.filter_map(Operand::value) {
            if !self.pool.contains(&def) {
                continue;
            }
            for arg in edges.iter_mut().flat_map(|edge| &mut edge.args) {
                if self.class_of(*arg) == self.class_of(def) && self.choices.percent(50) {
                    *arg = def;
                }
            }
        }
    }
}
