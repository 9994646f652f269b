//! What each packet and edge of the original program does to lanes.

use std::ops::Range;

use index_vec::IndexVec;
use regproof_ir::{Edge, Inst, InstId, InstKind, Operand, Rest, Span, Var};
use smol_str::SmolStr;

use super::lanes::{Lane, Lanes, Layout, spans_of};

/// Where a lane's next bits come from.
#[derive(Clone, Copy)]
pub enum Source {
    Undefined,
    /// A lane, as it was before the packet. It may be a constant's.
    Lane(Lane),
    /// The result with this number, which equals nothing older.
    Result(u32),
}

/// Assignments that take effect in order.
pub type Effect = Vec<(Lane, Source)>;

#[derive(PartialEq)]
enum Constant {
    Bytes(Vec<u8>),
    /// These bytes of what an instruction with no inputs gives, at this width.
    Symbol(SmolStr, Option<i64>, usize, Range<u32>),
}

pub struct Effects {
    /// The effect of each packet, at its first instruction.
    pub packets: IndexVec<InstId, Effect>,
    /// For each rematerializable instruction, lanes that have what a repeat of it gives.
    pub repeats: IndexVec<InstId, Option<Layout>>,
    /// Each constant has a lane that never changes, after all the others.
    constants: Vec<Constant>,
    first_constant: usize,
    results: u32,
}

impl Effects {
    pub fn new(lanes: &Lanes) -> Self {
        let function = lanes.function;
        let mut effects = Self {
            packets: function.insts.iter().map(|_| Vec::new()).collect(),
            repeats: function.insts.iter().map(|_| None).collect(),
            constants: Vec::new(),
            first_constant: lanes.count(),
            results: 0,
        };
        for packet in function.blocks.indices().flat_map(|block| function.packets(block)) {
            let mut effect = Vec::new();
            for inst in &function.insts[packet.clone()] {
                effects.surroundings(lanes, inst, &mut effect);
            }
            ids(&packet).for_each(|id| effects.defs(lanes, id, &mut effect));
            effects.packets[packet.start] = effect;
        }
        effects
    }

    /// The number of lanes, with those of constants.
    pub fn lanes(&self) -> usize {
        self.first_constant + self.constants.len()
    }

    pub fn is_constant(&self, lane: Lane) -> bool {
        (self.first_constant..self.lanes()).contains(&lane.index())
    }

    pub fn is_zero(&self, lane: Lane) -> bool {
        let constant = lane.index().checked_sub(self.first_constant);
        matches!(constant.and_then(|index| self.constants.get(index)),
            Some(Constant::Bytes(bytes)) if bytes.iter().all(|&byte| byte == 0))
    }

    fn constant(&mut self, constant: Constant) -> Lane {
        let index =
            self.constants.iter().position(|known| *known == constant).unwrap_or_else(|| {
                self.constants.push(constant);
                self.constants.len() - 1
            });
        Lane::new(self.first_constant + index)
    }

    fn literal(&mut self, literal: i64, bytes: &Range<u32>) -> Lane {
        let byte = |index: u32| (literal >> (index * 8).min(63)) as u8;
        self.constant(Constant::Bytes(bytes.clone().map(byte).collect()))
    }

    /// What an instruction does beside its defs: clobbers, and the rest of what it writes a part of.
    fn surroundings(&mut self, lanes: &Lanes, inst: &Inst, effect: &mut Effect) {
        let mut rests: Vec<(Layout, Rest)> =
            vec![(lanes.layout(&destroyed(lanes, inst)), Rest::Undefining)];
        for operand in inst.operands.iter().filter(|operand| operand.writes()) {
            if let Var::Physical(reg) = operand.var {
                let around = lanes.machine[reg].side_effects.iter();
                rests.extend(around.map(|&(span, rest)| (lanes.layout(&[span]), rest)));
            } else if operand.rest != Rest::Preserving {
                rests.push((lanes.holder(operand.var).lanes.clone(), operand.rest));
            }
        }
        for (layout, rest) in rests {
            effect.extend(layout.iter().map(|(lane, bytes)| match rest {
                Rest::Zeroing => (*lane, Source::Lane(self.literal(0, bytes))),
                _ => (*lane, Source::Undefined),
            }));
        }
    }

    fn defs(&mut self, lanes: &Lanes, id: InstId, effect: &mut Effect) {
        let inst = &lanes.function.insts[id];
        for (index, operand) in inst.operands.iter().enumerate() {
            let (own, ghost) = (lanes.of(operand), lanes.ghost(id, index));
            if !operand.writes() {
                effect.extend(ghost.into_iter().flat_map(|ghost| assign(ghost, lanes, operand)));
            } else if inst.kind == InstKind::Copy {
                effect.extend(assign(&own, lanes, &inst.operands[index + 1]));
            } else if inst.is_remat() && ghost.is_none() {
                let width = lanes.function.operand_bytes(lanes.machine, operand).len();
                let mut constants = Layout::new();
                for (lane, bytes) in own {
                    let constant = match inst.immediate.filter(|_| inst.kind == InstKind::Constant)
                    {
                        Some(literal) => self.literal(literal, &bytes),
                        None => {
                            let (opcode, bytes) = (inst.opcode.clone(), bytes.clone());
                            self.constant(Constant::Symbol(opcode, inst.immediate, width, bytes))
                        }
                    };
                    effect.push((lane, Source::Lane(constant)));
                    constants.push((constant, bytes));
                }
                self.repeats[id] = Some(constants);
            } else {
                for layout in [&own].into_iter().chain(ghost) {
                    let results = (self.results..).map(Source::Result);
                    effect.extend(layout.iter().map(|&(lane, _)| lane).zip(results));
                }
                self.results += own.len() as u32;
                self.repeats[id] = ghost.cloned();
            }
        }
    }
}

fn assign(to: &Layout, lanes: &Lanes, from: &Operand) -> Effect {
    let source = |lane| if from.undef { Source::Undefined } else { Source::Lane(lane) };
    to.iter().zip(lanes.of(from)).map(|(to, from)| (to.0, source(from.0))).collect()
}

/// An edge gives its arguments to its target's parameters.
pub fn of_edge(lanes: &Lanes, edge: &Edge) -> Effect {
    let pairs = lanes.function.blocks[edge.target].params.iter().zip(&edge.args);
    let pairs =
        pairs.flat_map(|(&param, &arg)| lanes.of_value(param).iter().zip(lanes.of_value(arg)));
    pairs.map(|(to, from)| (to.0, Source::Lane(from.0))).collect()
}

/// The bytes that hold rubbish after an instruction, unless it defines them.
pub fn destroyed(lanes: &Lanes, inst: &Inst) -> Vec<Span> {
    let mut units = lanes.machine.clobbered_by(inst);
    lanes.machine.scratch().iter().for_each(|&reg| units |= lanes.machine[reg].units);
    spans_of(lanes.machine, units)
}

pub fn ids(packet: &Range<InstId>) -> impl DoubleEndedIterator<Item = InstId> + Clone + use<> {
    (packet.start.index()..packet.end.index()).map(InstId::new)
}
