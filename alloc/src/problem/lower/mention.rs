//! The operands of a step, as the forms of its instructions arrange them.

use regproof_ir::{Constraint, Form, Inst, InstId, Operand, Timing};

use super::Lowering;

/// An operand of a step, with what the form of its instruction makes of it.
#[derive(Clone, Copy)]
pub struct Mention<'a> {
    pub id: InstId,
    pub inst: &'a Inst,
    pub operand: &'a Operand,
    pub constraint: Constraint,
    pub timing: Timing,
    pub(super) fold: bool,
    /// The other end of a tie, and the def that a `new` use reads, as indices into the step's mentions.
    pub tie: Option<usize>,
    pub producer: Option<usize>,
    /// For a use, the def in whose place it is read.
    pub(super) host: Option<usize>,
}

impl Mention<'_> {
    /// Whether it holds its place at the step's early point.
    pub fn at_early(&self) -> bool {
        (self.operand.reads() && !self.operand.new)
            || (self.operand.writes() && self.timing == Timing::Early)
    }

    pub fn at_late(&self) -> bool {
        self.operand.writes() || self.timing == Timing::Late
    }
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn gather(&self, mentions: &mut Vec<Mention<'a>>) {
        let (function, insts) = (self.problem.function, &self.problem.layout.steps[self.step]);
        mentions.clear();
        for id in (insts.start.index()..insts.end.index()).map(InstId::new) {
            let (inst, form, base) = (&function.insts[id], self.problem.forms[id], mentions.len());
            let swapped = |index: usize| match inst.commute {
                Some((a, b)) if form == Form::Commuted && (index == a || index == b) => {
                    a + b - index
                }
                _ => index,
            };
            for (index, operand) in inst.operands.iter().enumerate() {
                let Operand { constraint, timing, fold, .. } = inst.operands[swapped(index)];
                let producer = operand.new.then(|| function.producer(id, operand)).flatten();
                let producer = producer.and_then(|(inst, index)| {
                    Some(mentions.iter().position(|other| other.id == inst)? + index)
                });
                mentions.push(Mention {
                    id,
                    inst,
                    operand,
                    constraint,
                    timing,
                    fold: fold && form != Form::ThreeAddress,
                    tie: None,
                    producer,
                    host: None,
                });
            }
            for (def, operand) in
                inst.operands.iter().enumerate().filter(|_| form != Form::ThreeAddress)
            {
                if let Some(input) = operand.reused().map(swapped) {
                    (mentions[base + def].tie, mentions[base + input].tie) =
                        (Some(base + input), Some(base + def));
                }
            }
        }
        if mentions.iter().any(|mention| mention.tie.is_some()) {
            (0..mentions.len())
                .for_each(|index| mentions[index].host = Self::host(mentions, index));
        }
    }

    /// The def in whose place a use is read: its tie, or that of another use of the same bits.
    fn host(mentions: &[Mention], index: usize) -> Option<usize> {
        let mention = &mentions[index];
        if mention.operand.writes() || mention.tie.is_some() {
            return mention.tie.filter(|_| !mention.operand.writes());
        }
        let free = matches!(mention.constraint, Constraint::Reg | Constraint::Any)
            && !mention.at_late()
            && !mention.operand.new;
        let same = |other: &&Mention| {
            (other.operand.var, other.operand.part) == (mention.operand.var, mention.operand.part)
                && !other.operand.undef
                && !other.operand.writes()
        };
        mentions
            .iter()
            .filter(|other| free && other.tie.is_some())
            .filter(same)
            .find_map(|other| other.tie.filter(|&def| mentions[def].timing == Timing::Late))
    }
}
