//! Makes an edited draft whole again, by what is live where.
//!
//! Afterwards every read of a register or of a spill slot has a def on every path, and every
//! stand-in has a read.

use std::rc::Rc;

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::draft::{Block, BlockId, Draft, Facts, Item, Reg};
use super::line::{Line, LineId, Operand};
use crate::mir::numbered;

/// What the stand-ins at the start of the function stand for. No line starts there in the text.
const BEFORE_ENTRY: LineId = LineId(0);

/// The cells that are live at either end of each block, by its position.
pub struct Liveness {
    pub at_start: Vec<FixedBitSet>,
    pub at_end: Vec<FixedBitSet>,
    /// The units that are live across a call that does not preserve them.
    clobbered: FixedBitSet,
}

impl Facts {
    /// Makes what is live after an item into what is live before it.
    pub fn step_back(&self, item: &Item, live: &mut FixedBitSet) {
        match item {
            Item::Line(line) => self.step_back_over(line, live, &mut self.no_cells()),
            Item::StandIn(_, reg) => self.kill(*reg, live),
        }
    }

    fn kill(&self, reg: Reg, live: &mut FixedBitSet) {
        for cell in self.cells(reg) {
            live.remove(cell);
        }
    }

    fn step_back_over(&self, line: &Line, live: &mut FixedBitSet, clobbered: &mut FixedBitSet) {
        for def in line.registers().filter(|operand| operand.writes) {
            self.kill(def.reg, live);
        }
        if let Some(clobbers) = &line.clobbers {
            clobbered.extend(live.intersection(clobbers));
        }
        for (slot, is_read) in self.slot_accesses(line) {
            live.set(slot, is_read && !self.ambient[slot]);
        }
        // A PHI reads at the ends of the blocks before it.
        if !line.is_phi() {
            let reads = line.registers().flat_map(|operand| &operand.reads);
            live.extend(reads.copied().filter(|&cell| !self.ambient[cell]));
        }
    }

    /// The spill slots that a line names, each with whether it may read that.
    fn slot_accesses(&self, line: &Line) -> Vec<(usize, bool)> {
        let only_stores =
            || self.tables.form(line.opcode()).is_some_and(|form| form.store && !form.load);
        line.others().filter_map(|it| Some((self.slot(it)?, !only_stores()))).collect()
    }

    pub fn is_live(&self, reg: Reg, live: &FixedBitSet) -> bool {
        self.cells(reg).into_iter().any(|cell| live[cell])
    }
}

impl Draft {
    /// Gives nothing if the draft can't be made whole.
    pub fn repair(&mut self) -> Option<Liveness> {
        self.fit_phis();
        let facts = self.facts.clone();
        let mut liveness = self.liveness();

        // A reload whose spill has gone gives way to a stand-in.
        let unwritten = |&(slot, is_read): &(usize, bool)| is_read && liveness.at_start[0][slot];
        let lines = self.blocks.iter().flat_map(Block::lines);
        let reloads = lines.filter(|line| facts.slot_accesses(line).iter().any(unwritten));
        let reloads: FxHashSet<LineId> = reloads.map(|line| line.id).collect();
        if !reloads.is_empty() {
            self.delete(reloads);
            liveness = self.liveness();
        }
        if liveness.at_start[0].contains_any_in_range(facts.slot_cells())
            || !liveness.clobbered.is_clear()
        {
            return None;
        }

        // A physical register can be live into the function, and a virtual one can't.
        let live_in = (0..facts.virtuals.len()).map(Reg::Virtual);
        let live_in = live_in.filter(|&reg| facts.is_live(reg, &liveness.at_start[0]));
        self.blocks[0].items.splice(..0, live_in.map(|reg| Item::StandIn(BEFORE_ENTRY, reg)));

        for (block, at_end) in self.blocks.iter_mut().zip(&liveness.at_end) {
            block.drop_unread_stand_ins(&facts, at_end.clone());
        }
        if facts.is_ssa && self.defines_a_register_twice() {
            return None;
        }
        Some(liveness)
    }

    /// The units and slots that the function reads though they hold nothing, by its own account.
    pub fn undefined_cells(&self) -> FixedBitSet {
        let Liveness { at_start, mut clobbered, .. } = self.liveness();
        let on_entry = at_start.first().into_iter().flat_map(FixedBitSet::ones);
        clobbered.extend(on_entry.filter(|cell| self.facts.slot_cells().contains(cell)));
        clobbered
    }

    fn liveness(&self) -> Liveness {
        let facts = &*self.facts;
        let positions: FxHashMap<BlockId, usize> =
            self.blocks.iter().map(|block| block.id).zip(0..).collect();
        let mut at_start = vec![facts.no_cells(); self.blocks.len()];
        let mut at_end = at_start.clone();
        let mut clobbered = facts.no_cells();
        let mut is_first_round = true;
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (position, block) in self.blocks.iter().enumerate().rev() {
                let mut live = facts.no_cells();
                for succ in block.succs().map(|succ| positions[&succ]) {
                    live.union_with(&at_start[succ]);
                    live.extend(self.blocks[succ].reads_of_phis(block.id));
                }
                if live == at_end[position] && !is_first_round {
                    continue;
                }
                at_end[position].clone_from(&live);
                for line in block.terminators().iter().rev() {
                    facts.step_back_over(line, &mut live, &mut clobbered);
                }
                for item in block.items.iter().rev() {
                    match item {
                        Item::Line(line) => facts.step_back_over(line, &mut live, &mut clobbered),
                        Item::StandIn(_, reg) => facts.kill(*reg, &mut live),
                    }
                }
                for &reg in block.landing.iter().flatten() {
                    facts.kill(Reg::Physical(reg), &mut live);
                }
                at_start[position] = live;
                has_changed = true;
            }
            is_first_round = false;
        }
        Liveness { at_start, at_end, clobbered }
    }

    /// Takes from each PHI the inputs whose edges have gone. One that lacks an input for an edge is
    /// deleted.
    fn fit_phis(&mut self) {
        let mut preds: FxHashMap<BlockId, Vec<BlockId>> = FxHashMap::default();
        for block in &self.blocks {
            for succ in block.succs() {
                preds.entry(succ).or_default().push(block.id);
            }
        }
        let mut unfit = FxHashSet::default();
        for block in &mut self.blocks {
            let preds = preds.remove(&block.id).unwrap_or_default();
            for item in &mut block.items {
                let Item::Line(line) = item else { continue };
                if !line.is_phi() {
                    break;
                }
                for input in Rc::make_mut(line).insts[0].operands[1..].chunks_exact_mut(2) {
                    if let Operand::Other(from) = &input[1]
                        && numbered(from, "%bb.").is_some_and(|it| !preds.contains(&BlockId(it)))
                    {
                        input.fill(Operand::Removed);
                    }
                }
                if line.phi_inputs().count() != preds.len() {
                    unfit.insert(line.id);
                }
            }
        }
        if !unfit.is_empty() {
            self.delete(unfit);
        }
        // Nothing may come before a PHI.
        for block in &mut self.blocks {
            block.items.sort_by_key(|item| !matches!(item, Item::Line(line) if line.is_phi()));
        }
    }

    fn defines_a_register_twice(&self) -> bool {
        let mut defs = Vec::new();
        for block in &self.blocks {
            let operands = block.lines().flat_map(|line| line.registers());
            defs.extend(operands.filter(|operand| operand.writes).map(|def| def.reg));
            for item in &block.items {
                if let Item::StandIn(_, reg) = item {
                    defs.push(*reg);
                }
            }
        }
        let mut seen = FxHashSet::default();
        defs.into_iter().any(|reg| matches!(reg, Reg::Virtual(_)) && !seen.insert(reg))
    }
}

impl Block {
    /// The cells that its PHIs read on the way from a block.
    fn reads_of_phis(&self, pred: BlockId) -> impl Iterator<Item = usize> {
        let phis = self.lines().take_while(|line| line.is_phi());
        let inputs = phis.flat_map(|phi| phi.phi_inputs()).filter(move |(_, from)| *from == pred);
        inputs.flat_map(|(input, _)| input.reads.iter().copied())
    }

    /// `live` is what is live at its end.
    fn drop_unread_stand_ins(&mut self, facts: &Facts, mut live: FixedBitSet) {
        for line in self.terminators().iter().rev() {
            facts.step_back(&Item::Line(line.clone()), &mut live);
        }
        let mut kept = Vec::with_capacity(self.items.len());
        while let Some(item) = self.items.pop() {
            if !matches!(item, Item::StandIn(_, reg) if !facts.is_live(reg, &live)) {
                facts.step_back(&item, &mut live);
                kept.push(item);
            }
        }
        kept.reverse();
        self.items = kept;
    }
}
