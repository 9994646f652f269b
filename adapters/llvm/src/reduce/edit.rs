//! The ways to make a draft smaller.
//!
//! An edit names what it changes by an id that lasts, and does nothing once that is gone. So any
//! edits of a draft can be made together, or to what other edits have made of it.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::context::Signature;
use super::draft::{Block, BlockId, Detail, Draft, Edge, Item, Reg};
use super::head::Setting;
use super::line::{Line, LineId, Operand};
use super::numbering::Kind;

#[derive(Clone)]
pub enum Edit {
    /// Goes straight from the entry to a block.
    EnterAt(BlockId),
    /// Takes out a block, with the edges into it.
    DropBlock(BlockId),
    CutEdge {
        from: BlockId,
        to: BlockId,
    },
    /// Puts stand-ins in place of a line.
    Delete(LineId),
    /// Puts a line that clobbers every register before another.
    Press(LineId),
    /// Puts the plainest terminators in place of a block's own.
    Simplify(BlockId),
    /// Takes out a stand-in, so that its register keeps an earlier value.
    Forget(LineId, Reg),
    /// Takes out an implicit operand.
    DropOperand(LineId, usize),
    /// Takes out an empty block, or joins one to the only block that leads to it.
    Merge(BlockId),
    DropAttributes(BlockId),
    DropSetting(Rc<Setting>),
    /// Takes out an entry of a table once no instruction names it.
    Spare(Kind, u32),
    DropDetail(Detail),
    Narrow(Signature),
}

/// The edits of a draft, by kind.
#[derive(Default)]
pub struct Edits {
    pub entries: Vec<Edit>,
    pub blocks: Vec<Edit>,
    pub lines: Vec<Edit>,
    /// The kinds that take out little, or only what the others have left.
    pub lesser: Vec<Vec<Edit>>,
}

impl Draft {
    /// Within a kind, what comes last in the function comes first: a def is free to go once its
    /// uses have gone.
    pub fn edits(&self) -> Edits {
        let mut edits = Edits::default();
        let mut edges = Vec::new();
        let mut stand_ins = Vec::new();
        let mut operands = Vec::new();
        let mut merges = Vec::new();
        let mut head = Vec::new();
        let unsafe_to_forget = self.partly_defined();
        for (position, block) in self.blocks.iter().enumerate().rev() {
            if position > 0 {
                edits.blocks.push(Edit::DropBlock(block.id));
                merges.push(Edit::Merge(block.id));
            }
            if position > 0 && block.landing.is_none() {
                edits.entries.push(Edit::EnterAt(block.id));
            }
            edges.extend(block.succs().map(|to| Edit::CutEdge { from: block.id, to }));
            if block.ending.is_some() {
                edits.lines.push(Edit::Simplify(block.id));
            }
            if !block.attributes.is_empty() {
                head.push(Edit::DropAttributes(block.id));
            }
            for item in block.items.iter().rev() {
                match item {
                    Item::Line(line) => edits.lines.push(Edit::Delete(line.id)),
                    Item::StandIn(_, reg) if unsafe_to_forget.contains(reg) => {}
                    // Before allocation, a physical register is only ever live for a moment.
                    Item::StandIn(_, Reg::Physical(_)) if !self.facts.virtuals.is_empty() => {}
                    &Item::StandIn(id, reg) => stand_ins.push(Edit::Forget(id, reg)),
                }
            }
            for line in block.lines().filter(|line| line.insts.len() == 1) {
                for (index, operand) in line.insts[0].operands.iter().enumerate() {
                    if matches!(operand, Operand::Register(register) if register.is_optional) {
                        operands.push(Edit::DropOperand(line.id, index));
                    }
                }
            }
        }

        head.extend(self.head.settings.iter().cloned().map(Edit::DropSetting));
        let details = <Detail as strum::IntoEnumIterator>::iter();
        head.extend(details.filter(|it| self.details.contains(it)).map(Edit::DropDetail));
        let signatures = [Signature::Bare, Signature::Processor, Signature::Attributes];
        head.extend(signatures.into_iter().filter(|&it| it < self.signature).map(Edit::Narrow));
        let mut entries = Vec::new();
        for table in self.head.tables.iter() {
            let ids = table.entries.iter().map(|entry| entry.id);
            let kept = ids.filter(|&id| !self.head.spare.contains(&(table.kind, id)));
            entries.extend(kept.map(|id| Edit::Spare(table.kind, id)));
        }
        edits.lesser = vec![merges, stand_ins, operands, edges, entries, head];
        edits
    }

    /// The registers of which some def leaves a part undefined. A read that one of those does not
    /// reach now must never be reached by it.
    fn partly_defined(&self) -> FxHashSet<Reg> {
        let mut registers = FxHashSet::default();
        for line in self.blocks.iter().flat_map(Block::lines) {
            for def in line.registers().filter(|operand| operand.writes) {
                if !def.part.is_empty() || line.opcode() == "IMPLICIT_DEF" {
                    registers.insert(def.reg);
                }
            }
        }
        registers
    }

    pub fn edited(&self, edits: &[Edit]) -> Self {
        let mut draft = self.clone();
        let mut lines = FxHashSet::default();
        let mut stand_ins = FxHashSet::default();
        let mut operands: FxHashMap<LineId, Vec<usize>> = FxHashMap::default();
        let mut blocks = FxHashSet::default();
        let mut edges = FxHashSet::default();
        let mut merges = Vec::new();
        for edit in edits {
            match *edit {
                Edit::EnterAt(id) => draft.enter_at(id),
                Edit::DropBlock(id) => drop(blocks.insert(id)),
                Edit::CutEdge { from, to } => drop(edges.insert((from, to))),
                Edit::Delete(id) => drop(lines.insert(id)),
                Edit::Press(id) => draft.add_pressure(id),
                Edit::Simplify(id) => draft.change(id, Block::simplify),
                Edit::Forget(id, reg) => drop(stand_ins.insert((id, reg))),
                Edit::DropOperand(id, index) => operands.entry(id).or_default().push(index),
                Edit::Merge(id) => merges.push(id),
                Edit::DropAttributes(id) => draft.change(id, |block| block.attributes.clear()),
                Edit::DropSetting(ref setting) => draft.head.settings.retain(|it| it != setting),
                Edit::Spare(kind, id) => drop(draft.head.spare.insert((kind, id))),
                Edit::DropDetail(detail) => drop(draft.details.remove(&detail)),
                Edit::Narrow(signature) => draft.signature = draft.signature.min(signature),
            }
        }

        draft.cut(|from, to| blocks.contains(&to) || edges.contains(&(from, to)));
        draft.delete(lines);
        for block in &mut draft.blocks {
            block.items.retain(|item| match *item {
                Item::StandIn(id, reg) => !stand_ins.contains(&(id, reg)),
                Item::Line(_) => true,
            });
            block.drop_operands(&operands);
        }
        for id in merges {
            draft.merge(id);
        }
        draft
    }

    fn change(&mut self, id: BlockId, change: impl FnOnce(&mut Block)) {
        if let Some(position) = self.position(id) {
            change(&mut self.blocks[position]);
        }
    }

    fn enter_at(&mut self, id: BlockId) {
        if self.position(id).is_some() {
            let entry = &mut self.blocks[0];
            entry.items.clear();
            entry.ending = None;
            entry.edges = vec![Edge { to: id, weight: String::new() }];
        }
    }

    /// Takes out the edges that pass a test, and then the blocks that no path reaches.
    fn cut(&mut self, goes: impl Fn(BlockId, BlockId) -> bool) {
        let landing_pads = self.landing_pads();
        for block in &mut self.blocks {
            let from = block.id;
            let gone: Vec<Edge> = block.edges.extract_if(.., |edge| goes(from, edge.to)).collect();
            if gone.iter().any(|edge| !landing_pads.contains(&edge.to)) {
                block.simplify();
            }
            if !gone.is_empty() {
                block.forget_weights();
            }
        }

        let by_id: FxHashMap<BlockId, &Block> = self.blocks.iter().map(|it| (it.id, it)).collect();
        let mut reached = FxHashSet::default();
        let mut pending = vec![self.blocks[0].id];
        while let Some(id) = pending.pop() {
            if reached.insert(id) {
                pending.extend(by_id[&id].succs());
            }
        }
        self.blocks.retain(|block| reached.contains(&block.id));
    }

    /// Puts stand-ins in place of these lines, and of their partners.
    pub fn delete(&mut self, mut lines: FxHashSet<LineId>) {
        for line in self.blocks.iter().flat_map(Block::lines) {
            if lines.contains(&line.id) {
                lines.extend(line.partner);
            }
        }
        let landing_pads = self.landing_pads();
        let tables = self.facts.tables;
        let is_call = |line: &&Rc<Line>| {
            line.insts.iter().any(|inst| tables.form(&inst.opcode).is_some_and(|form| form.call))
        };
        for block in &mut self.blocks {
            // The edge to a landing pad leaves from the last call, and means nothing without it.
            let unwinds = block.succs().any(|succ| landing_pads.contains(&succ));
            let thrower = block.lines().filter(is_call).last().filter(|_| unwinds).map(|it| it.id);
            for item in std::mem::take(&mut block.items) {
                match item {
                    Item::Line(line) if lines.contains(&line.id) && thrower != Some(line.id) => {
                        block.items.extend(stand_ins(&line));
                    }
                    kept => block.items.push(kept),
                }
            }
        }
    }

    fn merge(&mut self, id: BlockId) {
        let Some(position) = self.position(id) else { return };
        let landing_pads = self.landing_pads();
        let block = &self.blocks[position];
        if block.landing.is_some() || block.lines().any(|line| line.is_phi()) {
            return;
        }
        let leads_here = |&other: &usize| self.blocks[other].succs().any(|succ| succ == id);
        let preds: Vec<usize> = (0..self.blocks.len()).filter(leads_here).collect();

        if let [pred] = preds[..]
            && self.blocks[pred].edges.len() == 1
        {
            let Block { edges, items, ending, .. } = block.clone();
            let pred = &mut self.blocks[pred];
            pred.simplify();
            pred.items.extend(items);
            pred.edges = edges;
            pred.ending = ending;
        } else if let [Edge { to: next, .. }] = block.edges[..]
            && block.items.is_empty()
            && next != id
            && !landing_pads.contains(&next)
        {
            for pred in preds {
                let pred = &mut self.blocks[pred];
                pred.simplify();
                pred.edges.retain(|edge| edge.to != id && edge.to != next);
                pred.edges.push(Edge { to: next, weight: String::new() });
                pred.forget_weights();
            }
        } else {
            return;
        }
        self.blocks.remove(position);
    }
}

impl Block {
    fn simplify(&mut self) {
        for line in self.ending.take().into_iter().flat_map(|ending| ending.terminators) {
            self.items.extend(stand_ins(&line));
        }
    }

    fn forget_weights(&mut self) {
        for edge in &mut self.edges {
            edge.weight.clear();
        }
    }

    fn drop_operands(&mut self, operands: &FxHashMap<LineId, Vec<usize>>) {
        let body = self.items.iter_mut().filter_map(|item| match item {
            Item::Line(line) => Some(line),
            Item::StandIn(..) => None,
        });
        for line in body.chain(self.ending.iter_mut().flat_map(|it| &mut it.terminators)) {
            for &index in operands.get(&line.id).into_iter().flatten() {
                Rc::make_mut(line).insts[0].operands[index] = Operand::Removed;
            }
        }
    }
}

fn stand_ins(line: &Line) -> impl Iterator<Item = Item> {
    line.registers().filter(|it| it.writes).map(|def| Item::StandIn(line.id, def.reg))
}
