//! Writes a repaired draft as MIR.

use std::fmt::Write;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;

use super::draft::{Block, BlockId, Detail, Draft, Item, Reg};
use super::line::{Inst, Line, Operand, RegisterOperand};
use super::numbering::{Kind, Numbering, references};
use super::repair::Liveness;
use crate::tables::RegisterId;
use crate::write::opaque_defs;

/// The most stand-ins that go into one instruction. Each needs a register, and a class may have few.
const STAND_INS_PER_LINE: usize = 4;

/// A function's MIR, but for the line that names it.
pub struct Printed {
    pub text: String,
    pub instructions: usize,
}

struct Printer<'a> {
    draft: &'a Draft,
    landing_pads: FxHashSet<BlockId>,
    body: String,
    instructions: usize,
}

/// Gives nothing if the draft names something that has gone.
pub fn print(draft: &Draft, liveness: &Liveness) -> Option<Printed> {
    let landing_pads = draft.landing_pads();
    let mut printer = Printer { draft, landing_pads, body: String::new(), instructions: 0 };
    for position in 0..draft.blocks.len() {
        printer.block(position, &liveness.at_start[position], liveness.at_end[position].clone())?;
    }
    let mut numbering = Numbering::default();
    for block in &draft.blocks {
        numbering.add(Kind::Block, block.id.0);
    }
    let head = head(draft, &printer.body, &mut numbering)?;
    let text = format!("{head}body: |\n{}", numbering.apply(&printer.body)?);
    Some(Printed { text, instructions: printer.instructions })
}

/// The keys before the body. It numbers what they list.
fn head(draft: &Draft, body: &str, numbering: &mut Numbering) -> Option<String> {
    let mut settings = String::new();
    let mut open_group = None;
    for setting in &draft.head.settings {
        if let Some(group) = setting.group.as_ref().filter(|&group| open_group != Some(group)) {
            writeln!(settings, "{group}:").ok()?;
            open_group = Some(group);
        }
        settings += &setting.text;
    }
    let named: Vec<(Kind, u32)> = (references(body).into_iter().chain(references(&settings)))
        .map(|reference| (reference.kind, reference.number))
        .collect();

    // llc numbers the registers in the order of their list, or else as it meets them.
    let mut registers: Vec<u32> =
        named.iter().filter(|(kind, _)| *kind == Kind::Register).map(|it| it.1).collect();
    let has_list = draft.details.contains(&Detail::RegisterList) && !registers.is_empty();
    if has_list {
        registers.sort_unstable();
        registers.dedup();
    }
    for &register in &registers {
        numbering.add(Kind::Register, register);
    }
    let mut lists = String::new();
    if has_list {
        lists += "registers:\n";
        for (id, &register) in registers.iter().enumerate() {
            let register = draft.facts.virtuals.get(register as usize)?;
            write!(lists, "  - {{ id: {id}, class: {}", register.class).ok()?;
            if let Some(hint) = register.hint.as_ref().and_then(|hint| numbering.apply(hint)) {
                write!(lists, ", preferred-register: '{hint}'").ok()?;
            }
            lists += " }\n";
        }
    }

    let named: FxHashSet<(Kind, u32)> = named.into_iter().collect();
    for table in draft.head.tables.iter() {
        let mut entries = Vec::new();
        for entry in &table.entries {
            let key = (table.kind, entry.id);
            // A jump table that no instruction uses may name blocks that have gone.
            let is_spare = draft.head.spare.contains(&key) || table.kind == Kind::JumpTable;
            if named.contains(&key) || !is_spare {
                let id = numbering.add(table.kind, entry.id);
                entries.push(format!("{}{id}{}", entry.lead, numbering.apply(&entry.rest)?));
            }
        }
        // llc counts fixed objects from the last that it has read.
        if table.kind == Kind::FixedStack {
            entries.reverse();
        }
        if !entries.is_empty() {
            lists += &table.opening;
            lists.extend(entries);
        }
    }
    let tracking = if draft.head.tracks_liveness { "tracksRegLiveness: true\n" } else { "" };
    Some(format!("{tracking}{}{lists}", numbering.apply(&settings)?))
}

impl Printer<'_> {
    /// `live` is what is live at the block's end.
    fn block(
        &mut self,
        position: usize,
        at_start: &FixedBitSet,
        mut live: FixedBitSet,
    ) -> Option<()> {
        let facts = &*self.draft.facts;
        let block = &self.draft.blocks[position];
        self.opening(position, at_start);

        // From the back, as the flags of a line depend on what is live after it.
        let mut lines = self.added_terminators(position);
        lines.reverse();
        let terminators = block.terminators().iter().cloned().map(Item::Line);
        let mut items: Vec<Item> = block.items.iter().cloned().chain(terminators).collect();
        while let Some(item) = items.pop() {
            let text = match &item {
                Item::Line(line) => self.line(line, &live),
                Item::StandIn(_, reg) => {
                    let mut defs = vec![*reg];
                    while let Some(&Item::StandIn(_, other)) = items.last()
                        && self.may_join(other, &defs)
                    {
                        defs.insert(0, other);
                        facts.step_back(&items.pop()?, &mut live);
                    }
                    self.stand_ins(&defs)?
                }
            };
            lines.push(text);
            facts.step_back(&item, &mut live);
        }
        self.instructions += lines.len();
        for line in lines.iter().rev() {
            writeln!(self.body, "    {line}").ok()?;
        }
        Some(())
    }

    /// Writes a block's label, its successors and its live-ins.
    fn opening(&mut self, position: usize, live: &FixedBitSet) {
        let block = &self.draft.blocks[position];
        let mut attributes = block.attributes.clone();
        if block.landing.is_some() {
            attributes.push("landing-pad".into());
        }
        let attributes = match attributes.is_empty() {
            true => String::new(),
            false => format!(" ({})", attributes.join(", ")),
        };
        self.body += &format!("  bb.{position}{attributes}:\n");

        let has_weights = self.draft.details.contains(&Detail::Weights) && block.edges.len() > 1;
        let mut succs = Vec::new();
        for edge in &block.edges {
            succs.push(format!(
                " %bb.{}{}",
                edge.to.0,
                if has_weights { &edge.weight } else { "" }
            ));
        }
        // Without a list, llc takes a block that has no terminator to fall into the next.
        if !succs.is_empty() || block.ending.as_ref().is_some_and(|it| it.terminators.is_empty()) {
            self.body += &format!("    successors:{}\n", succs.join(","));
        }

        let tables = self.draft.facts.tables;
        let live_ins = block.landing.iter().flatten().copied().chain(self.registers_of(live));
        let names: Vec<_> =
            live_ins.map(|reg| format!("${}", tables.registers[reg].name)).collect();
        if !names.is_empty() {
            self.body += &format!("    liveins: {}\n", names.join(", "));
        }
    }

    /// Physical registers that cover the live units: for each unit, the widest of those in the
    /// function and their parts that is wholly live, or else the narrowest.
    fn registers_of(&self, live: &FixedBitSet) -> Vec<RegisterId> {
        let facts = &*self.draft.facts;
        let registers = &facts.tables.registers;
        let mut chosen: Vec<RegisterId> = Vec::new();
        for unit in live.ones().take_while(|&cell| cell < facts.unit_count) {
            let has_unit = |reg: &&RegisterId| registers[**reg].units.contains(&(unit as u32));
            if chosen.iter().any(|reg| has_unit(&reg)) {
                continue;
            }
            let known = || facts.physicals.iter().filter(has_unit);
            let is_live = |reg: &&RegisterId| {
                !registers[**reg].is_tuple()
                    && registers[**reg].units.iter().all(|&unit| live[unit as usize])
            };
            let widest = known().filter(is_live).max_by_key(|reg| registers[**reg].bytes);
            chosen.extend(widest.or_else(|| known().min_by_key(|reg| registers[**reg].bytes)));
        }
        chosen
    }

    /// The lines that a block needs, besides its own, to reach its successors.
    fn added_terminators(&self, position: usize) -> Vec<String> {
        let idioms = self.draft.facts.tables.target.idioms();
        let Block { ending, edges, .. } = &self.draft.blocks[position];
        let to = |idiom: &str, block: BlockId| idiom.replace("{}", &format!("%bb.{}", block.0));
        let next = self.draft.blocks.get(position + 1).map(|block| block.id);
        let mut succs: Vec<BlockId> = edges.iter().map(|edge| edge.to).collect();
        succs.retain(|succ| !self.landing_pads.contains(succ));
        succs.sort_by_key(|&succ| Some(succ) == next);

        let mut lines = Vec::new();
        let falls_to = match (ending, &succs[..]) {
            (Some(ending), _) => ending.falls_to,
            (None, []) if edges.is_empty() => return vec![idioms.returns.into()],
            (None, []) => None,
            (None, &[only]) => Some(only),
            (None, &[taken, not_taken]) => {
                lines.extend(to(idioms.branch, taken).lines().map(str::to_owned));
                Some(not_taken)
            }
            (None, _) => return vec![idioms.switch.into()],
        };
        lines.extend(falls_to.filter(|&it| Some(it) != next).map(|it| to(idioms.jump, it)));
        lines
    }

    /// Whether a stand-in can be in one instruction with some others.
    fn may_join(&self, reg: Reg, others: &[Reg]) -> bool {
        let tables = self.draft.facts.tables;
        let fits = |&other: &Reg| match (reg, other) {
            (Reg::Virtual(_), Reg::Virtual(_)) => true,
            (Reg::Physical(one), Reg::Physical(other)) => !tables.alias(one, other),
            _ => false,
        };
        others.len() < STAND_INS_PER_LINE && others.iter().all(fits)
    }

    fn stand_ins(&self, defs: &[Reg]) -> Option<String> {
        let facts = &*self.draft.facts;
        let mut operands = Vec::new();
        for &reg in defs {
            let class = match reg {
                Reg::Virtual(index) => Some(facts.tables.class(&facts.virtuals[index].class)?),
                Reg::Physical(_) => None,
            };
            operands.push((self.name(reg, "", true), class));
        }
        Some(opaque_defs(facts.tables, &operands))
    }

    fn name(&self, reg: Reg, part: &str, with_class: bool) -> String {
        let facts = &*self.draft.facts;
        match reg {
            Reg::Virtual(index) if with_class => {
                format!("%{index}{part}:{}", facts.virtuals[index].class)
            }
            Reg::Virtual(index) => format!("%{index}{part}"),
            Reg::Physical(reg) => format!("${}", facts.tables.registers[reg].name),
        }
    }

    /// `live` is what is live after it.
    fn line(&self, line: &Line, live: &FixedBitSet) -> String {
        let mut insts = line.insts.iter().map(|inst| self.inst(line, inst, live));
        let mut text = insts.next().unwrap_or_default();
        if line.insts.len() > 1 {
            text += " {";
            text.extend(insts.map(|inst| format!("\n      {inst}")));
            text += "\n    }";
        }
        text
    }

    fn inst(&self, line: &Line, inst: &Inst, live: &FixedBitSet) -> String {
        let list = |operands: &[Operand]| {
            let texts = operands.iter().filter_map(|operand| match operand {
                Operand::Register(register) => Some(self.register(line, register, live)),
                Operand::Other(text) => Some(self.other(text)),
                Operand::Removed => None,
            });
            texts.collect::<Vec<_>>().join(", ")
        };
        let (results, rest) = inst.operands.split_at(inst.results);
        let mut text = list(results);
        if !text.is_empty() {
            text += " = ";
        }
        text += format!("{}{} {}", inst.flags, inst.opcode, list(rest)).trim_end();
        if !inst.memory.is_empty() && self.draft.details.contains(&Detail::MemoryOperands) {
            text += &format!(" :: {}", inst.memory);
        }
        text
    }

    fn register(&self, line: &Line, operand: &RegisterOperand, live: &FixedBitSet) -> String {
        let RegisterOperand { reg, flags, part, tie, writes, was_last, .. } = operand;
        // A `killed` or a `dead` stays only if it is still true.
        let is_overwritten = !writes && line.registers().any(|it| it.writes && it.reg == *reg);
        let is_last = *was_last && (is_overwritten || !self.draft.facts.is_live(*reg, live));
        let last = match (is_last && !line.is_phi(), writes) {
            (false, _) => "",
            (true, true) => "dead ",
            (true, false) => "killed ",
        };
        // A register that is only read as `undef` has no def to give its class.
        let name = self.name(*reg, part, *writes || operand.reads.is_empty());
        format!("{flags}{last}{name}{tie}")
    }

    fn other(&self, text: &str) -> String {
        match text.split_once('@') {
            Some((flags, name))
                if !flags.contains('"') && !self.draft.details.contains(&Detail::Globals) =>
            {
                format!("{flags}&{name}")
            }
            _ => text.into(),
        }
    }
}
