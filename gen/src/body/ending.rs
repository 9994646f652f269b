//! What a block's terminator must be, and which instructions may be it.

use regproof_ir::{Feature, Features, Inst, TemplateKind, Value};

pub struct Ending {
    pub kind: TemplateKind,
    /// Whether a successor has other predecessors.
    pub leads_to_join: bool,
    /// The first value that is made for the terminator.
    pub first_new_value: Value,
    /// The features of the mix.
    pub features: Features,
}

impl Ending {
    /// The kind of terminator that has this many successors.
    pub fn kind_for(successors: usize) -> TemplateKind {
        match successors {
            0 => TemplateKind::Return,
            1 => TemplateKind::Jump,
            2 => TemplateKind::Branch,
            _ => TemplateKind::Switch,
        }
    }

    /// Whether the instruction stays within the mix by standing here.
    pub fn admits(&self, inst: &Inst) -> bool {
        if self.kind == TemplateKind::Return {
            return true;
        }
        // In SSA, a value that is made for the terminator can be kept out of the pool. It is then a
        // temp, which nothing reads.
        let may_be_read =
            |value: Value| value < self.first_new_value || self.features.has(Feature::NonSsa);
        let needed = Features::of_branch(inst, self.leads_to_join, may_be_read);
        needed.beyond(self.features) == Features::NONE
    }
}
