//! What each packet and edge of the original program does to lanes.
//!
//! Each constant gets a lane of its own that never changes, after all the others. To define a
//! constant is then to copy that lane, so equal constants are equal wherever they are made.

use std::ops::Range;

use index_vec::{IndexVec, index_vec};
use regproof_ir::{Edge, Inst, InstId, InstKind, Machine, Operand, Rest, Span, Var, abi};
use smol_str::SmolStr;

use crate::lanes::{Lane, LaneAt, Lanes, Layout};
use crate::spans;

/// Where a lane's next bits come from.
#[derive(Clone, Copy)]
pub enum Source {
    Undefined,
    /// A lane, as it was before the packet. It may be a constant's.
    Lane(Lane),
    /// The result with this number, which equals nothing older.
    Result(u32),
}

#[derive(Clone, Copy)]
pub struct Write {
    pub lane: Lane,
    pub source: Source,
}

/// Writes that all read the old lanes. Of two to one lane, the later wins.
pub type Effect = Vec<Write>;

#[derive(PartialEq)]
enum Constant {
    Bytes(Vec<u8>),
    /// Some bytes of what an instruction with no inputs gives, at one width.
    Symbol {
        opcode: SmolStr,
        immediate: Option<i64>,
        width: usize,
        bytes: Range<u32>,
    },
}

pub struct Effects {
    /// The effect of each packet, at its first instruction.
    pub packets: IndexVec<InstId, Effect>,
    /// For each rematerializable instruction, lanes that have what a repeat of it gives.
    pub remat_results: IndexVec<InstId, Option<Layout>>,
    constants: Vec<Constant>,
    /// The lane of the first constant.
    first_constant: usize,
    result_count: u32,
}

impl Effects {
    pub fn new(lanes: &Lanes) -> Self {
        let function = lanes.function;
        let mut effects = Self {
            packets: index_vec![Effect::new(); function.insts.len()],
            remat_results: index_vec![None; function.insts.len()],
            constants: Vec::new(),
            first_constant: lanes.count(),
            result_count: 0,
        };
        for packet in function.blocks.indices().flat_map(|block| function.packets(block)) {
            // The defs come last, as they win over all else that the packet does.
            let mut effect = Effect::new();
            for id in inst_ids(&packet) {
                effects.add_side_effects(lanes, &function.insts[id], &mut effect);
            }
            for id in inst_ids(&packet) {
                effects.add_operands(lanes, id, &mut effect);
            }
            effects.packets[packet.start] = effect;
        }
        effects
    }

    /// The number of lanes, with those of constants.
    pub fn lane_count(&self) -> usize {
        self.first_constant + self.constants.len()
    }

    pub fn is_constant(&self, lane: Lane) -> bool {
        self.constant_in(lane).is_some()
    }

    pub fn is_zero(&self, lane: Lane) -> bool {
        match self.constant_in(lane) {
            Some(Constant::Bytes(bytes)) => bytes.iter().all(|&byte| byte == 0),
            Some(Constant::Symbol { .. }) | None => false,
        }
    }

    fn constant_in(&self, lane: Lane) -> Option<&Constant> {
        self.constants.get(lane.index().checked_sub(self.first_constant)?)
    }

    fn lane_of_constant(&mut self, constant: Constant) -> Lane {
        if let Some(index) = self.constants.iter().position(|known| *known == constant) {
            return Lane::new(self.first_constant + index);
        }
        self.constants.push(constant);
        Lane::new(self.lane_count() - 1)
    }

    /// The lane with these bytes of a number that is sign-extended without end.
    fn lane_of_literal(&mut self, literal: i64, bytes: &Range<u32>) -> Lane {
        let byte = |index: u32| (literal >> (index * 8).min(63)) as u8;
        self.lane_of_constant(Constant::Bytes(bytes.clone().map(byte).collect()))
    }

    /// What an instruction does beside its defs: clobbers, and the rest of what it writes a part of.
    fn add_side_effects(&mut self, lanes: &Lanes, inst: &Inst, effect: &mut Effect) {
        self.add_rest(&lanes.layout(&destroyed_by(lanes.machine, inst)), Rest::Undefining, effect);
        for def in inst.operands.iter().filter(|operand| operand.writes()) {
            match def.var {
                Var::Physical(reg) => {
                    for &(span, rest) in &lanes.machine[reg].side_effects {
                        let rest = abi::rest_after_def(inst, def, rest);
                        self.add_rest(&lanes.layout(&[span]), rest, effect);
                    }
                }
                Var::Value(_) => self.add_rest(&lanes.holder(def.var).lanes, def.rest, effect),
            }
        }
    }

    fn add_rest(&mut self, layout: &Layout, rest: Rest, effect: &mut Effect) {
        for LaneAt { lane, bytes } in layout {
            let source = match rest {
                Rest::Preserving => continue,
                Rest::Zeroing => Source::Lane(self.lane_of_literal(0, bytes)),
                Rest::Undefining => Source::Undefined,
            };
            effect.push(Write { lane: *lane, source });
        }
    }

    /// The writes to an instruction's defs, and to the ghosts of its operands.
    fn add_operands(&mut self, lanes: &Lanes, id: InstId, effect: &mut Effect) {
        let inst = &lanes.function.insts[id];
        for (index, operand) in inst.operands.iter().enumerate() {
            let ghost = lanes.of_ghost(id, index);
            if !operand.writes() {
                if let Some(ghost) = ghost {
                    add_copy(lanes, ghost, operand, effect);
                }
            } else if inst.kind == InstKind::Copy {
                add_copy(lanes, &lanes.of_operand(operand), &inst.operands[index + 1], effect);
            } else if inst.is_remat() && ghost.is_none() {
                self.remat_results[id] = Some(self.add_constant(lanes, inst, operand, effect));
            } else {
                self.add_results(&lanes.of_operand(operand), ghost, effect);
                self.remat_results[id] = ghost.cloned();
            }
        }
    }

    /// Defines a constant, and gives the lanes that always have it.
    fn add_constant(
        &mut self,
        lanes: &Lanes,
        inst: &Inst,
        def: &Operand,
        effect: &mut Effect,
    ) -> Layout {
        let mut constants = Layout::new();
        for LaneAt { lane, bytes } in lanes.of_operand(def) {
            let constant = match (inst.kind, inst.immediate) {
                (InstKind::Constant, Some(literal)) => self.lane_of_literal(literal, &bytes),
                _ => self.lane_of_constant(Constant::Symbol {
                    opcode: inst.opcode.clone(),
                    immediate: inst.immediate,
                    width: lanes.function.operand_bytes(lanes.machine, def).len(),
                    bytes: bytes.clone(),
                }),
            };
            effect.push(Write { lane, source: Source::Lane(constant) });
            constants.push(LaneAt { lane: constant, bytes });
        }
        constants
    }

    /// Gives each lane of a def new bits, and its ghost the same.
    fn add_results(&mut self, def: &Layout, ghost: Option<&Layout>, effect: &mut Effect) {
        for layout in [def].into_iter().chain(ghost) {
            debug_assert_eq!(layout.len(), def.len(), "linked places are cut alike");
            for (at, number) in layout.iter().zip(self.result_count..) {
                effect.push(Write { lane: at.lane, source: Source::Result(number) });
            }
        }
        self.result_count += def.len() as u32;
    }
}

fn add_copy(lanes: &Lanes, to: &Layout, input: &Operand, effect: &mut Effect) {
    let from = lanes.of_operand(input);
    debug_assert_eq!(to.len(), from.len(), "linked places are cut alike");
    for (to, from) in to.iter().zip(from) {
        let source = if input.undef { Source::Undefined } else { Source::Lane(from.lane) };
        effect.push(Write { lane: to.lane, source });
    }
}

/// An edge gives its arguments to its target's parameters.
pub fn of_edge(lanes: &Lanes, edge: &Edge) -> Effect {
    let mut effect = Effect::new();
    for (&param, &arg) in lanes.function.blocks[edge.target].params.iter().zip(&edge.args) {
        let to = &lanes.holder(Var::Value(param)).lanes;
        let from = &lanes.holder(Var::Value(arg)).lanes;
        debug_assert_eq!(to.len(), from.len(), "linked places are cut alike");
        for (to, from) in to.iter().zip(from) {
            effect.push(Write { lane: to.lane, source: Source::Lane(from.lane) });
        }
    }
    effect
}

/// The bytes of registers that hold rubbish after an instruction, unless it defines them.
pub fn destroyed_by(machine: &Machine, inst: &Inst) -> Vec<Span> {
    let mut units = machine.clobbered_by(inst);
    for &reg in machine.scratch() {
        units |= machine[reg].units;
    }
    spans::of_units(machine, units)
}

pub fn inst_ids(packet: &Range<InstId>) -> impl DoubleEndedIterator<Item = InstId> + use<> {
    (packet.start.index()..packet.end.index()).map(InstId::new)
}
