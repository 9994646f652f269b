//! A function in a form from which things can be taken out.

use std::rc::Rc;

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::context::Signature;
use super::head::Head;
use super::line::{Line, LineId};
use crate::mir::{self, Document, Function, numbered};
use crate::tables::{RegisterId, Tables};

/// The number that a block had at first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reg {
    /// By its index in [`Facts::virtuals`].
    Virtual(usize),
    Physical(RegisterId),
}

/// What is known of the whole function, and holds for all that is made of it.
///
/// Liveness is followed in *cells*: LLVM's register units, then the virtual registers, and then the
/// spill slots.
pub struct Facts {
    pub tables: &'static Tables,
    pub virtuals: Vec<Virtual>,
    virtual_indices: FxHashMap<String, usize>,
    /// The physical registers that the function names, and their parts.
    pub physicals: Vec<RegisterId>,
    /// The cell of the spill slot that has each number.
    slots: FxHashMap<u32, usize>,
    pub unit_count: usize,
    /// The cells that are read though nothing has written them, as a stack pointer is. They are not
    /// followed.
    pub ambient: FixedBitSet,
    /// No virtual register has two defs, and the pass may rely on that.
    pub is_ssa: bool,
}

pub struct Virtual {
    pub class: String,
    /// The register that it would like to share, as the head names it.
    pub hint: Option<String>,
}

#[derive(Clone)]
pub struct Draft {
    pub facts: Rc<Facts>,
    pub head: Head,
    /// In their order in the text. The first is the entry.
    pub blocks: Vec<Block>,
    pub signature: Signature,
    /// Those that have yet to be done without.
    pub details: FxHashSet<Detail>,
}

/// Something that a test is plainer without, and that the fault may depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumIter)]
pub enum Detail {
    /// The list of virtual registers, with their order and their hints.
    RegisterList,
    MemoryOperands,
    /// The probabilities of edges.
    Weights,
    /// The globals of the IR. Without them, each is a bare symbol.
    Globals,
}

#[derive(Clone)]
pub struct Block {
    pub id: BlockId,
    /// For a landing pad, the registers that the unwinder sets.
    pub landing: Option<Vec<RegisterId>>,
    /// What else its label says.
    pub attributes: Vec<String>,
    pub edges: Vec<Edge>,
    pub items: Vec<Item>,
    /// Without one of its own, it gets the target's plainest way of going to its successors.
    pub ending: Option<Ending>,
}

#[derive(Clone)]
pub struct Edge {
    pub to: BlockId,
    /// With its brackets.
    pub weight: String,
}

#[derive(Clone)]
pub enum Item {
    Line(Rc<Line>),
    /// A def that a deleted line has left.
    StandIn(LineId, Reg),
}

/// The way in which a block ended at first.
#[derive(Clone)]
pub struct Ending {
    pub terminators: Vec<Rc<Line>>,
    /// The block that follows if no terminator leads elsewhere.
    pub falls_to: Option<BlockId>,
}

impl Facts {
    fn new(tables: &'static Tables, function: &Function, head: &Head) -> Self {
        let mut names: Vec<(&str, &str)> = function.classes.iter().map(|(k, v)| (*k, *v)).collect();
        names.sort_by_key(|(number, _)| numbered(number, ""));
        let mut virtuals = Vec::new();
        let mut virtual_indices = FxHashMap::default();
        // Those that have names are in no list.
        let registers = || function.insts().flat_map(mir::Inst::registers);
        let named = registers().filter_map(|it| Some((it.bare_name(), it.class?)));
        for (name, class) in names.into_iter().chain(named) {
            virtual_indices.entry(format!("%{name}")).or_insert_with(|| {
                virtuals.push(Virtual { class: class.into(), hint: head.hint(name) });
                virtuals.len() - 1
            });
        }

        let mut physicals = Vec::new();
        for register in registers().filter(|register| !register.is_virtual()) {
            physicals.extend(tables.register(register.bare_name()));
        }
        physicals.sort_unstable();
        physicals.dedup();
        for reg in physicals.clone() {
            physicals.extend(tables.registers[reg].parts.iter().map(|part| part.register));
        }

        let units = tables.registers.iter().flat_map(|register| &register.units);
        let unit_count = units.max().map_or(0, |&last| last as usize + 1);
        let spill_slots = function.frame.stack.iter().filter(|object| object.is_spill_slot());
        let slots: FxHashMap<u32, usize> =
            spill_slots.map(|slot| slot.id).zip(unit_count + virtuals.len()..).collect();
        let ambient = FixedBitSet::with_capacity(unit_count + virtuals.len() + slots.len());

        let mut defined = FxHashSet::default();
        let is_ssa =
            registers().filter(|it| it.def && it.is_virtual()).all(|it| defined.insert(it.name));
        Self { tables, virtuals, virtual_indices, physicals, slots, unit_count, ambient, is_ssa }
    }

    /// A set of no cells.
    pub fn no_cells(&self) -> FixedBitSet {
        FixedBitSet::with_capacity(self.ambient.len())
    }

    /// The register that has a name, with its `$` or `%`.
    pub fn register(&self, name: &str) -> Option<Reg> {
        match name.strip_prefix('$') {
            Some(physical) => self.tables.register(physical).map(Reg::Physical),
            None => self.virtual_indices.get(name).copied().map(Reg::Virtual),
        }
    }

    pub fn cells(&self, reg: Reg) -> Vec<usize> {
        match reg {
            Reg::Virtual(index) => vec![self.unit_count + index],
            Reg::Physical(reg) => {
                self.tables.registers[reg].units.iter().map(|&unit| unit as usize).collect()
            }
        }
    }

    /// The cell of the spill slot that an operand names.
    pub fn slot(&self, operand: &str) -> Option<usize> {
        self.slots.get(&numbered(operand, "%stack.")?).copied()
    }

    pub fn slot_cells(&self) -> std::ops::Range<usize> {
        self.unit_count + self.virtuals.len()..self.ambient.len()
    }

    /// If an operand is a call's mask, the units that it does not preserve.
    pub fn clobbered_by(&self, operand: &str) -> Option<FixedBitSet> {
        let preserved: Vec<Reg> = match operand.strip_prefix("CustomRegMask(") {
            Some(list) => list.split([',', ')']).filter_map(|it| self.register(it)).collect(),
            None => self.tables.masks.get(operand)?.iter().copied().map(Reg::Physical).collect(),
        };
        let mut clobbered = self.no_cells();
        clobbered.insert_range(..self.unit_count);
        for unit in preserved.into_iter().flat_map(|reg| self.cells(reg)) {
            clobbered.remove(unit);
        }
        Some(clobbered)
    }
}

impl Block {
    /// Its lines, with its terminators.
    pub fn lines(&self) -> impl Iterator<Item = &Rc<Line>> {
        let body = self.items.iter().filter_map(|item| match item {
            Item::Line(line) => Some(line),
            Item::StandIn(..) => None,
        });
        body.chain(self.terminators())
    }

    pub fn terminators(&self) -> &[Rc<Line>] {
        self.ending.as_ref().map_or(&[], |ending| &ending.terminators)
    }

    pub fn succs(&self) -> impl Iterator<Item = BlockId> {
        self.edges.iter().map(|edge| edge.to)
    }
}

impl Draft {
    /// Gives nothing for a function that can't be read.
    pub fn read(tables: &'static Tables, document: &Document) -> Option<Self> {
        let function = Function::parse(tables.target, document).ok()?;
        let head = Head::read(document.head_and_body().0);
        let mut facts = Facts::new(tables, &function, &head);

        let text = &document.text;
        let label = |block: &mir::Block| numbered(&text[block.label.clone()], "bb.").map(BlockId);
        let ids: Vec<BlockId> = function.blocks.iter().map(label).collect::<Option<_>>()?;
        let mut blocks = Vec::new();
        for (position, block) in function.blocks.iter().enumerate() {
            let next = block.succs.iter().find(|&&succ| succ == position + 1);
            let next = next.filter(|&&next| !function.blocks[next].is_landing_pad());
            let mut block = read_block(&facts, text, ids[position], block)?;
            block.next = next.map(|&next| ids[next]);
            blocks.push(block);
        }
        // A pass may rely on one def each only while there are PHIs, or ties that are still open.
        facts.is_ssa &= crate::input::is_ssa(tables, document);
        pair_call_frames(&mut blocks);
        for block in &mut blocks {
            block.keep_defined_reads(&mut facts);
        }

        let blocks = blocks.into_iter().map(|block| block.finish(tables)).collect();
        let mut draft = Self {
            facts: Rc::new(facts),
            head,
            blocks,
            signature: Signature::Whole,
            details: <Detail as strum::IntoEnumIterator>::iter().collect(),
        };
        let undefined = draft.undefined_cells();
        Rc::get_mut(&mut draft.facts)?.ambient.union_with(&undefined);
        Some(draft)
    }

    pub fn position(&self, id: BlockId) -> Option<usize> {
        self.blocks.iter().position(|block| block.id == id)
    }

    pub fn landing_pads(&self) -> FxHashSet<BlockId> {
        self.blocks.iter().filter(|it| it.landing.is_some()).map(|it| it.id).collect()
    }
}

/// A block as it is being read.
struct RawBlock {
    id: BlockId,
    is_landing_pad: bool,
    attributes: Vec<String>,
    edges: Vec<Edge>,
    live_ins: Vec<RegisterId>,
    lines: Vec<Line>,
    /// The block after it, if it may fall into that.
    next: Option<BlockId>,
}

fn read_block(facts: &Facts, text: &str, id: BlockId, block: &mir::Block) -> Option<RawBlock> {
    let mut raw = RawBlock {
        id,
        is_landing_pad: block.is_landing_pad(),
        attributes: attributes(block.attributes),
        edges: Vec::new(),
        live_ins: block.live_ins.iter().filter_map(|it| facts.tables.register(it.name)).collect(),
        lines: Vec::new(),
        next: None,
    };
    let second_line = text[block.label.end..].lines().nth(1).unwrap_or_default();
    let list = second_line.trim().strip_prefix("successors:").unwrap_or_default();
    let (list, _comment) = list.split_once(';').unwrap_or((list, ""));
    for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        let weight = item.find('(').map_or("", |bracket| &item[bracket..]).into();
        raw.edges.push(Edge { to: BlockId(numbered(item, "%bb.")?), weight });
    }

    let insts: Vec<&mir::Inst> =
        block.insts.iter().filter(|inst| !inst.opcode.starts_with("DBG_")).collect();
    for bundle in insts.chunk_by(|_, next| next.bundled) {
        raw.lines.push(Line::read(facts, LineId(bundle[0].span.start), text, bundle)?);
    }
    Some(raw)
}

/// Those of a label's attributes that a pass may act on, in a form that needs no IR.
fn attributes(list: &str) -> Vec<String> {
    let mut kept = Vec::new();
    for attribute in list.split(", ").filter(|attribute| !attribute.is_empty()) {
        let attribute = match attribute.split([' ', '.']).next() {
            Some("%ir-block" | "landing-pad" | "align") => continue,
            Some("ir-block-address-taken") => "machine-block-address-taken",
            _ => attribute,
        };
        kept.push(attribute.to_owned());
    }
    kept.dedup();
    kept
}

/// LLVM's verifier takes neither of the two lines around a call without the other.
fn pair_call_frames(blocks: &mut [RawBlock]) {
    let lines = blocks.iter_mut().flat_map(|block| &mut block.lines);
    let mut lines: Vec<&mut Line> = lines.filter(|line| line.adjusts_call_frame()).collect();
    for pair in lines.chunks_exact_mut(2) {
        pair[0].partner = Some(pair[1].id);
        pair[1].partner = Some(pair[0].id);
    }
}

impl RawBlock {
    /// Has each operand read only those units of a physical register that hold something. If none
    /// does, LLVM's verifier has let it pass, and so the register is reserved.
    fn keep_defined_reads(&mut self, facts: &mut Facts) {
        let mut defined = facts.no_cells();
        defined.extend(self.live_ins.iter().flat_map(|&reg| facts.cells(Reg::Physical(reg))));
        for line in &mut self.lines {
            for operand in line.registers_mut().filter(|it| matches!(it.reg, Reg::Physical(_))) {
                if !operand.reads.iter().any(|&unit| defined[unit]) {
                    facts.ambient.extend(operand.reads.iter().copied());
                }
                operand.reads.retain(|&unit| defined[unit]);
            }
            if let Some(clobbers) = &line.clobbers {
                defined.difference_with(clobbers);
            }
            for operand in line.registers().filter(|operand| operand.writes) {
                defined.extend(facts.cells(operand.reg));
            }
        }
    }

    fn finish(mut self, tables: &Tables) -> Block {
        let forms = |line: &Line| -> Vec<_> {
            line.insts.iter().filter_map(|inst| tables.form(&inst.opcode)).collect()
        };
        let ends_block = |line: &Line| forms(line).iter().any(|form| form.terminator);
        let body_length = self.lines.iter().position(ends_block).unwrap_or(self.lines.len());
        let terminators = self.lines.split_off(body_length);
        let goes_on = !terminators.iter().flat_map(forms).any(|form| form.barrier);
        Block {
            id: self.id,
            landing: self.is_landing_pad.then_some(self.live_ins),
            attributes: self.attributes,
            edges: self.edges,
            items: self.lines.into_iter().map(|line| Item::Line(Rc::new(line))).collect(),
            ending: Some(Ending {
                terminators: terminators.into_iter().map(Rc::new).collect(),
                falls_to: self.next.filter(|_| goes_on),
            }),
        }
    }
}
