//! What each block and edge does to the bits of both programs.
//!
//! Every register file, value, ghost and the frame has a region of one space of bit addresses.

use std::collections::VecDeque;

use index_vec::{IndexVec, index_vec};
use regproof_ir::{
    BlockId, Edit, Extend, Form, Inst, InstId, InstKind, Location, Operand, Reg, Rest, Span,
    UnitSet, Value, Var,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::store::Bits;
use crate::Subject;

const REGION: u64 = 1 << 56;
/// The allocated program's registers.
const REGISTERS: u64 = 0;
const FRAME: u64 = REGION;
/// The result of each repeated instruction when it last ran.
const RESULTS: u64 = 2 * REGION;
/// The original program's physical registers.
const PHYSICAL: u64 = 3 * REGION;
const VALUES: u64 = 4 * REGION;
/// The inputs of each repeated instruction when it last ran.
const INPUTS: u64 = 5 * REGION;
/// Room for the widest register.
const STRIDE: u64 = 1 << 13;

index_vec::define_index_type! {
    /// The start, a block or an edge.
    pub struct NodeId = u32;
}

/// Storage that may be in several pieces, lowest first.
pub type Place = SmallVec<[Bits; 1]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// These bits, sign-extended without end.
    Literal(i64),
    /// The unknown constant of this number and width.
    Symbol(u32, u64),
}

pub enum Effect {
    /// The original's bits, where they are defined, must equal the allocated program's.
    Compare {
        original: Place,
        allocated: Place,
    },
    /// Each first place gets the second, all at once.
    Copy(SmallVec<[(Place, Place); 1]>),
    /// These places all get the same new bits.
    Fresh(SmallVec<[Place; 2]>),
    Set(Place, Constant),
    /// Bits of the allocated program become anything at all.
    Havoc(Bits),
    /// Bits of the original become undefined.
    Poison(Bits),
}

#[derive(Default)]
pub struct Node {
    pub effects: Vec<Effect>,
    pub succs: SmallVec<[NodeId; 2]>,
    pub preds: SmallVec<[NodeId; 2]>,
    /// For an edge, its index among its block's successors.
    pub choice: Option<u32>,
}

/// Node 0 is the start, before which nothing is known.
pub struct Graph {
    pub nodes: IndexVec<NodeId, Node>,
}

impl Graph {
    pub fn new(subject: &Subject) -> Self {
        let function = subject.function();
        let mut writer = Writer {
            subject,
            effects: Vec::new(),
            repeated: subject.repeated().collect(),
            symbols: FxHashMap::default(),
        };
        let mut nodes: IndexVec<NodeId, Node> =
            (0..=subject.blocks().len()).map(|_| Node::default()).collect();
        let mut node_of: IndexVec<BlockId, NodeId> =
            index_vec![NodeId::new(0); function.blocks.len()];
        (1..).zip(subject.blocks()).for_each(|(node, &block)| node_of[block] = NodeId::new(node));
        writer.start();
        nodes[0] = Node {
            effects: std::mem::take(&mut writer.effects),
            succs: smallvec![node_of[0]],
            ..Node::default()
        };
        for &block in subject.blocks() {
            function.packets(block).for_each(|packet| writer.packet(packet));
            nodes[node_of[block]].effects = std::mem::take(&mut writer.effects);
            for (index, edge) in function.blocks[block].succs.iter().enumerate() {
                writer.edge(block, index);
                let (effects, succs) =
                    (std::mem::take(&mut writer.effects), smallvec![node_of[edge.target]]);
                let node = nodes.push(Node {
                    effects,
                    succs,
                    choice: Some(index as u32),
                    ..Node::default()
                });
                nodes[node_of[block]].succs.push(node);
            }
        }
        for node in nodes.indices() {
            nodes[node].succs.clone().into_iter().for_each(|succ| nodes[succ].preds.push(node));
        }
        Self { nodes }
    }

    /// Whether the proof is cut as this node starts. An edge is proved with its block if it does
    /// nothing that the block's other edges could see.
    pub fn is_cut(&self, id: NodeId) -> bool {
        let node = &self.nodes[id];
        node.choice.is_none()
            || (!node.effects.is_empty() && self.nodes[node.preds[0]].succs.len() > 1)
    }

    /// A shortest way from the start to `goal`, both included.
    pub fn way_to(&self, goal: NodeId) -> Vec<NodeId> {
        let mut toward: IndexVec<NodeId, Option<NodeId>> = index_vec![None; self.nodes.len()];
        let mut queue = VecDeque::from([goal]);
        while let Some(node) = queue.pop_front() {
            for &pred in &self.nodes[node].preds {
                if pred != goal && toward[pred].is_none() {
                    toward[pred] = Some(node);
                    queue.push_back(pred);
                }
            }
        }
        std::iter::successors(Some(NodeId::new(0)), |&node| toward[node]).collect()
    }
}

fn bits(region: u64, span: Span) -> Bits {
    Bits { start: region + u64::from(span.start) * 8, width: u64::from(span.bytes) * 8 }
}

struct Writer<'a> {
    subject: &'a Subject<'a>,
    effects: Vec<Effect>,
    repeated: FxHashSet<InstId>,
    symbols: FxHashMap<(&'a str, Option<i64>, u64), u32>,
}

impl<'a> Writer<'a> {
    fn register(&self, region: u64, reg: Reg) -> Place {
        self.subject.machine()[reg].spans.iter().map(|&span| bits(region, span)).collect()
    }

    fn location(&self, location: Location) -> Place {
        match location {
            Location::None => Place::new(),
            Location::Reg(reg) => self.register(REGISTERS, reg),
            Location::Slot(slot) => {
                smallvec![bits(FRAME, Span { start: slot.offset, bytes: slot.bytes.into() })]
            }
        }
    }

    fn value(&self, value: Value) -> Bits {
        let bytes = self.subject.function().var_bytes(self.subject.machine(), Var::Value(value));
        bits(VALUES + u64::from(value.raw()) * STRIDE, Span { start: 0, bytes })
    }

    fn operand(&self, operand: &Operand) -> Place {
        let part = self.subject.function().operand_bytes(self.subject.machine(), operand);
        match operand.var {
            Var::Value(value) => {
                smallvec![self.value(value).slice(u64::from(part.start) * 8, part.len() as u64 * 8)]
            }
            Var::Physical(reg) => self.register(PHYSICAL, reg),
        }
    }

    fn width(&self, operand: &Operand) -> u64 {
        self.subject.function().operand_bytes(self.subject.machine(), operand).len() as u64 * 8
    }

    fn ghost(&self, id: InstId, index: usize) -> Place {
        let operand = &self.subject.function().insts[id].operands[index];
        let region = if operand.writes() { RESULTS } else { INPUTS };
        smallvec![Bits {
            start: region + (u64::from(id.raw()) * 1024 + index as u64) * STRIDE,
            width: self.width(operand)
        }]
    }

    fn copy(&mut self, to: Place, from: Place) {
        self.effects.push(Effect::Copy(smallvec![(to, from)]));
    }

    fn start(&mut self) {
        let (machine, function, _) = self.subject.parts();
        self.effects.push(Effect::Poison(Bits { start: VALUES, width: 2 * REGION }));
        let mut named = UnitSet::default();
        for operand in function.insts.iter().flat_map(|inst| &inst.operands) {
            if let Var::Physical(reg) = operand.var {
                named |= machine[reg].units;
            }
        }
        for span in named.iter().map(|unit| machine.units()[unit]) {
            self.effects.push(Effect::Fresh(smallvec![
                smallvec![bits(PHYSICAL, span)],
                smallvec![bits(REGISTERS, span)]
            ]));
        }
    }

    /// The runs of bits in `region` that these units cover.
    fn runs(&self, region: u64, units: UnitSet) -> SmallVec<[Bits; 8]> {
        let mut runs = SmallVec::<[Bits; 8]>::new();
        for next in units.iter().map(|unit| bits(region, self.subject.machine().units()[unit])) {
            match runs.last_mut() {
                Some(last) if last.end() == next.start => last.width += next.width,
                _ => runs.push(next),
            }
        }
        runs
    }

    fn destroyed_by(&self, inst: &Inst) -> UnitSet {
        let machine = self.subject.machine();
        let scratch = machine.scratch().iter().flat_map(|&reg| machine[reg].units.iter());
        let mut units = machine.clobbered_by(inst);
        scratch.for_each(|unit| units.insert(unit));
        units
    }

    fn havoc(&mut self, units: UnitSet) {
        self.effects.extend(self.runs(REGISTERS, units).into_iter().map(Effect::Havoc));
    }

    /// What writing `reg` does to the bits around it, in either program's registers.
    fn side_effects(&mut self, region: u64, reg: Option<Reg>) {
        for &(span, rest) in reg.iter().flat_map(|&reg| &self.subject.machine()[reg].side_effects) {
            self.effects.push(match rest {
                Rest::Zeroing => Effect::Set(smallvec![bits(region, span)], Constant::Literal(0)),
                _ if region == PHYSICAL => Effect::Poison(bits(region, span)),
                _ => Effect::Havoc(bits(region, span)),
            });
        }
    }

    /// What a def does, in the original, to the bits that it does not name. It may hit those that
    /// it does name too, as they are written afterwards.
    fn rest(&mut self, def: &Operand) {
        match (def.var, def.rest) {
            (Var::Physical(reg), _) => self.side_effects(PHYSICAL, Some(reg)),
            (Var::Value(value), Rest::Zeroing) => {
                self.effects.push(Effect::Set(smallvec![self.value(value)], Constant::Literal(0)))
            }
            (Var::Value(value), Rest::Undefining) => {
                self.effects.push(Effect::Poison(self.value(value)))
            }
            (Var::Value(_), Rest::Preserving) => {}
        }
    }

    fn constant(&mut self, inst: &'a Inst) -> Option<Constant> {
        if inst.kind == InstKind::Constant {
            return inst.immediate.map(Constant::Literal);
        }
        let (width, next) = (self.width(inst.operands.first()?), self.symbols.len() as u32);
        (inst.kind == InstKind::Remat && inst.operands.len() == 1).then(|| {
            Constant::Symbol(
                *self.symbols.entry((&inst.opcode, inst.immediate, width)).or_insert(next),
                width,
            )
        })
    }

    fn packet(&mut self, packet: std::ops::Range<InstId>) {
        let (_, function, allocation) = self.subject.parts();
        self.subject.edits_before(packet.start).for_each(|(_, edit)| self.edit(edit));
        let insts = (packet.start.index()..packet.end.index()).map(InstId::new).map(|id| {
            (
                id,
                &function.insts[id],
                (allocation.forms[id] != Form::Deleted).then(|| &allocation.locations[id]),
            )
        });
        for (id, inst, locations) in insts.clone() {
            for (index, operand) in inst.operands.iter().enumerate() {
                if operand.undef || operand.new || !operand.reads() {
                    continue;
                }
                if let Some(locations) = locations {
                    self.effects.push(Effect::Compare {
                        original: self.operand(operand),
                        allocated: self.location(locations[index]),
                    });
                }
                // A copy's sources wait in its ghosts too, as its defs may overwrite them.
                if inst.kind == InstKind::Copy || self.repeated.contains(&id) {
                    self.copy(self.ghost(id, index), self.operand(operand));
                }
            }
        }
        for (id, inst, locations) in insts.clone() {
            let destroyed = self.destroyed_by(inst);
            self.effects.extend(self.runs(PHYSICAL, destroyed).into_iter().map(Effect::Poison));
            if let Some(locations) = locations {
                if inst.kind == InstKind::Copy {
                    self.copy(self.ghost(id, 0), self.location(locations[1]));
                }
                self.havoc(destroyed);
            }
            inst.operands.iter().filter(|operand| operand.writes()).for_each(|def| self.rest(def));
        }
        for (id, inst, locations) in insts {
            for index in (0..inst.operands.len()).filter(|&index| inst.operands[index].writes()) {
                self.def(id, index, locations.map_or(Location::None, |locations| locations[index]));
            }
        }
    }

    fn def(&mut self, id: InstId, index: usize, location: Location) {
        let inst = &self.subject.function().insts[id];
        let (original, allocated) = (self.operand(&inst.operands[index]), self.location(location));
        self.side_effects(REGISTERS, location.reg());
        if inst.kind == InstKind::Copy {
            match inst.operands[index + 1].undef {
                true => self.effects.extend(original.into_iter().map(Effect::Poison)),
                false => self.copy(original, self.ghost(id, index + 1)),
            }
            if location != Location::None {
                self.copy(allocated, self.ghost(id, index));
            }
        } else if let Some(constant) = self.constant(inst) {
            self.effects
                .extend([Effect::Set(original, constant), Effect::Set(allocated, constant)]);
        } else {
            let ghost = self.repeated.contains(&id).then(|| self.ghost(id, index));
            self.effects
                .push(Effect::Fresh([original, allocated].into_iter().chain(ghost).collect()));
        }
    }

    fn edge(&mut self, block: BlockId, index: usize) {
        let function = self.subject.function();
        self.subject.edits_on(block, index).for_each(|(_, edit)| self.edit(edit));
        let edge = &function.blocks[block].succs[index];
        if edge.args.is_empty() {
            return;
        }
        let pairs = function.blocks[edge.target].params.iter().zip(&edge.args);
        self.effects.push(Effect::Copy(
            pairs
                .map(|(&param, &arg)| (smallvec![self.value(param)], smallvec![self.value(arg)]))
                .collect(),
        ));
    }

    fn edit(&mut self, edit: &Edit) {
        match edit {
            Edit::Move(edit) => {
                let to = self.location(edit.to);
                match edit.extend {
                    Some(Extend::Zext) => {
                        self.effects.push(Effect::Set(to.clone(), Constant::Literal(0)))
                    }
                    Some(Extend::Sext) => {
                        self.effects.extend(to.iter().copied().map(Effect::Havoc))
                    }
                    None => {}
                }
                self.copy(to, self.location(edit.from));
                self.side_effects(REGISTERS, edit.to.reg());
                edit.via.iter().for_each(|&via| self.havoc(self.subject.machine()[via].footprint));
            }
            Edit::Remat(remat) => {
                let inst = &self.subject.function().insts[remat.inst];
                let operands = || inst.operands.iter().zip(&remat.locations).enumerate();
                for (index, (_, &location)) in
                    operands().filter(|(_, (operand, _))| operand.reads() && !operand.undef)
                {
                    self.effects.push(Effect::Compare {
                        original: self.ghost(remat.inst, index),
                        allocated: self.location(location),
                    });
                }
                self.havoc(self.destroyed_by(inst));
                for (index, (_, &location)) in
                    operands().filter(|(_, (operand, _))| operand.writes())
                {
                    self.side_effects(REGISTERS, location.reg());
                    match self.constant(inst) {
                        Some(constant) => {
                            self.effects.push(Effect::Set(self.location(location), constant))
                        }
                        None => self.copy(self.location(location), self.ghost(remat.inst, index)),
                    }
                }
            }
            _ => unreachable!("the rules admit no other edit"),
        }
    }
}

/// The stretches of two places that line up, each in one piece on both sides, up to the shorter's end.
pub fn align<'a>(a: &'a [Bits], b: &'a [Bits]) -> impl Iterator<Item = (Bits, Bits)> + 'a {
    let (mut a, mut b) = (a.iter().copied(), b.iter().copied());
    let (mut left, mut right) = (a.next(), b.next());
    std::iter::from_fn(move || {
        let (x, y) = (left?, right?);
        let width = x.width.min(y.width);
        left = if width < x.width { Some(x.slice(width, x.width - width)) } else { a.next() };
        right = if width < y.width { Some(y.slice(width, y.width - width)) } else { b.next() };
        Some((x.slice(0, width), y.slice(0, width)))
    })
}
