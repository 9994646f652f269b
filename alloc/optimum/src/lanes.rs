//! The original program's storage, cut into *lanes*: runs of bytes that no instruction divides.
//!
//! All of that storage lies in one space of bytes. Physical registers are at their own addresses,
//! and each value and ghost has a stretch after them.
//!
//! Two runs of bytes that a copy or an edge joins are cut alike, and a tuple is cut between its
//! members. So a lane is what the search moves: never less, and never parts of two values.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use index_vec::IndexVec;
use regproof_ir::{Function, Inst, InstId, InstKind, Machine, Operand, Span, Var};
use rustc_hash::FxHashMap;

use crate::spans;

index_vec::define_index_type! { pub struct Lane = u32; }
index_vec::define_index_type! {
    /// Holders that can pass bits to one another with no edit, and so may want the same slot.
    pub struct Web = u32;
}
index_vec::define_index_type! { pub struct HolderId = u32; }

/// A lane, and which bytes it is of something larger.
#[derive(Clone, Debug)]
pub struct LaneAt {
    pub lane: Lane,
    pub bytes: Range<u32>,
}

/// The lanes that make something up, low bytes first.
pub type Layout = Vec<LaneAt>;

/// Something that holds bits in the original: a value, a physical register, or a *ghost*. A ghost
/// keeps what an operand of a rematerializable instruction held when that last ran, which is what a
/// repeat must read and will write.
pub struct Holder {
    spans: Vec<Span>,
    /// The variable that it is, or is a ghost of.
    pub var: Var,
    pub lanes: Layout,
    /// The runs of its bytes that a register can hold, which are whole lanes.
    pub pieces: Vec<Range<u32>>,
    pub web: Web,
}

/// Two places of one width between which the original passes bits.
type Link = [Vec<Span>; 2];

pub struct Lanes<'a> {
    pub machine: &'a Machine,
    pub function: &'a Function,
    pub holders: IndexVec<HolderId, Holder>,
    vars: FxHashMap<Var, HolderId>,
    /// The ghosts, by instruction and operand.
    ghosts: BTreeMap<(InstId, usize), HolderId>,
    /// Lane `n` lies between cuts `n` and `n + 1`.
    cuts: Vec<u32>,
    /// The size of the space.
    size: u32,
}

impl<'a> Lanes<'a> {
    pub fn new(machine: &'a Machine, function: &'a Function) -> Self {
        let mut lanes = Self {
            machine,
            function,
            holders: IndexVec::new(),
            vars: FxHashMap::default(),
            ghosts: BTreeMap::new(),
            cuts: Vec::new(),
            size: machine.register_bytes(),
        };
        let links = lanes.declare_holders();
        lanes.cut(&links);
        for id in lanes.holders.indices() {
            lanes.holders[id].lanes = lanes.layout(&lanes.holders[id].spans);
            lanes.holders[id].pieces = lanes.pieces(&lanes.holders[id]);
        }
        lanes.join_webs(&links);
        lanes
    }

    pub fn count(&self) -> usize {
        self.cuts.len() - 1
    }

    pub fn span(&self, lane: Lane) -> Span {
        let start = self.cuts[lane.index()];
        Span { start, bytes: self.cuts[lane.index() + 1] - start }
    }

    pub fn holder_id(&self, var: Var) -> HolderId {
        self.vars[&var]
    }

    pub fn holder(&self, var: Var) -> &Holder {
        &self.holders[self.holder_id(var)]
    }

    pub fn holders_in(&self, web: Web) -> impl Iterator<Item = &Holder> {
        self.holders.iter().filter(move |holder| holder.web == web)
    }

    /// The lanes that an operand touches, counted from its own first byte.
    pub fn of_operand(&self, operand: &Operand) -> Layout {
        self.layout(&self.operand_spans(operand))
    }

    /// The lanes of an operand's ghost. A constant has none, as all its repeats give the same.
    pub fn of_ghost(&self, inst: InstId, operand: usize) -> Option<&Layout> {
        let &ghost = self.ghosts.get(&(inst, operand))?;
        Some(&self.holders[ghost].lanes)
    }

    /// The lanes that these spans touch.
    pub fn layout(&self, spans: &[Span]) -> Layout {
        let mut layout = Vec::new();
        let mut offset = 0;
        for &span in spans {
            let mut lane = Lane::new(self.cuts.partition_point(|&cut| cut <= span.start) - 1);
            while self.cuts[lane.index()] < spans::end(span) {
                let width = self.span(lane).bytes;
                layout.push(LaneAt { lane, bytes: offset..offset + width });
                offset += width;
                lane += 1;
            }
        }
        layout
    }

    fn operand_spans(&self, operand: &Operand) -> Vec<Span> {
        let bytes = self.function.operand_bytes(self.machine, operand);
        spans::slice(&self.holder(operand.var).spans, &bytes)
    }

    /// Makes a holder for each variable and ghost, and gives the links between them.
    fn declare_holders(&mut self) -> Vec<Link> {
        let function = self.function;
        let mut links = Vec::new();
        for (id, inst) in function.insts.iter_enumerated() {
            for operand in &inst.operands {
                self.declare(operand.var);
            }
            if inst.kind == InstKind::Copy {
                for pair in inst.operands.chunks(2) {
                    links.push([self.operand_spans(&pair[0]), self.operand_spans(&pair[1])]);
                }
            } else if inst.is_remat() && inst.operands.len() > 1 {
                for (index, operand) in inst.operands.iter().enumerate() {
                    let span =
                        self.reserve(function.operand_bytes(self.machine, operand).len() as u32);
                    let ghost = self.add_holder(operand.var, vec![span]);
                    self.ghosts.insert((id, index), ghost);
                    links.push([self.operand_spans(operand), vec![span]]);
                }
            }
        }
        for edge in function.blocks.iter().flat_map(|block| &block.succs) {
            for (&arg, &param) in edge.args.iter().zip(&function.blocks[edge.target].params) {
                let from = self.declare(Var::Value(arg));
                let to = self.declare(Var::Value(param));
                links.push([self.holders[from].spans.clone(), self.holders[to].spans.clone()]);
            }
        }
        // A block that no edge leads to may still have parameters.
        for &param in function.blocks.iter().flat_map(|block| &block.params) {
            self.declare(Var::Value(param));
        }
        links
    }

    /// The holder of a variable, which is made if there is none yet.
    fn declare(&mut self, var: Var) -> HolderId {
        if let Some(&known) = self.vars.get(&var) {
            return known;
        }
        let spans = match var {
            Var::Physical(reg) => self.machine[reg].spans.to_vec(),
            Var::Value(_) => vec![self.reserve(self.function.var_bytes(self.machine, var))],
        };
        let holder = self.add_holder(var, spans);
        self.vars.insert(var, holder);
        holder
    }

    fn reserve(&mut self, bytes: u32) -> Span {
        let start = self.size;
        self.size += bytes;
        Span { start, bytes }
    }

    /// It starts in a web of its own, and gets its lanes and pieces once all is cut.
    fn add_holder(&mut self, var: Var, spans: Vec<Span>) -> HolderId {
        let web = Web::new(self.holders.len());
        self.holders.push(Holder { spans, var, lanes: Vec::new(), pieces: Vec::new(), web })
    }

    /// The bytes of each member, if the variable is a tuple.
    fn member_bytes(&self, var: Var) -> Vec<Range<u32>> {
        let machine = self.machine;
        // All registers of a class are made up alike.
        let sample = match var {
            Var::Physical(reg) => Some(reg),
            Var::Value(value) => machine[self.function.values[value]].members.first().copied(),
        };
        let Some(sample) = sample else { return Vec::new() };
        let mut ranges = Vec::new();
        let mut offset = 0;
        for &member in &machine[sample].members {
            ranges.push(offset..offset + machine[member].bytes);
            offset += machine[member].bytes;
        }
        ranges
    }

    fn member_spans(&self, var: Var) -> Vec<Span> {
        let whole = &self.holder(var).spans;
        self.member_bytes(var).iter().flat_map(|bytes| spans::slice(whole, bytes)).collect()
    }

    /// Every run of bytes that the function treats as one thing.
    fn named_spans(&self) -> Vec<Span> {
        let machine = self.machine;
        let mut named = Vec::new();
        for holder in &self.holders {
            named.extend(&holder.spans);
        }
        for inst in &self.function.insts {
            named.extend(spans::of_units(machine, machine.clobbered_by(inst)));
            for operand in &inst.operands {
                named.extend(self.operand_spans(operand));
                named.extend(self.member_spans(operand.var));
                if let Var::Physical(reg) = operand.var
                    && operand.writes()
                {
                    named.extend(machine[reg].side_effects.iter().map(|&(span, _)| span));
                }
            }
        }
        for &param in self.function.blocks.iter().flat_map(|block| &block.params) {
            named.extend(self.member_spans(Var::Value(param)));
        }
        named
    }

    /// Cuts at both ends of each named span, and carries the cuts across links until none is new.
    fn cut(&mut self, links: &[Link]) {
        let mut cuts = BTreeSet::from([0, self.size]);
        for span in self.named_spans() {
            cuts.extend([span.start, spans::end(span)]);
        }
        while self.cuts.len() < cuts.len() {
            self.cuts = cuts.iter().copied().collect();
            for [a, b] in links {
                for (from, to) in [(a, b), (b, a)] {
                    for LaneAt { bytes, .. } in self.layout(from) {
                        cuts.extend(spans::slice(to, &bytes).iter().map(|image| image.start));
                    }
                }
            }
        }
    }

    /// The whole, its members and its named parts, as far as they start and end at cuts.
    fn pieces(&self, holder: &Holder) -> Vec<Range<u32>> {
        let machine = self.machine;
        let width: u32 = holder.spans.iter().map(|span| span.bytes).sum();
        let mut pieces = self.member_bytes(holder.var);
        if let Var::Value(value) = holder.var {
            let regs = &machine[self.function.values[value]].members;
            for (part, sub_register) in machine.sub_registers().iter_enumerated() {
                if regs.iter().any(|&reg| machine.part(reg, part).is_some()) {
                    pieces.push(sub_register.bytes.clone());
                }
            }
        }
        pieces.push(0..width);

        let is_cut =
            |offset| offset == width || holder.lanes.iter().any(|at| at.bytes.start == offset);
        pieces.retain(|piece| is_cut(piece.start) && is_cut(piece.end));
        pieces.sort_by_key(|piece| (piece.start, piece.end));
        pieces.dedup();
        pieces
    }

    /// Joins the holders that share a lane, a link, or a tie that can be in memory.
    fn join_webs(&mut self, links: &[Link]) {
        for id in self.holders.indices() {
            self.join_holders_of(&self.holders[id].lanes.clone());
        }
        for link in links {
            self.join_holders_of(&self.layout(&link.concat()));
        }
        for inst in &self.function.insts {
            for def in inst.operands.iter().filter(|def| def.fold) {
                let Some(input) = def.reused() else { continue };
                let mut tied = self.of_operand(def);
                for index in with_commuted(inst, input) {
                    tied.extend(self.of_operand(&inst.operands[index]));
                }
                self.join_holders_of(&tied);
            }
        }
    }

    /// Merges the webs of all holders that have any of these lanes.
    fn join_holders_of(&mut self, layout: &Layout) {
        let mut webs = Vec::new();
        for holder in &self.holders {
            if holder.lanes.iter().any(|own| layout.iter().any(|at| at.lane == own.lane)) {
                webs.push(holder.web);
            }
        }
        for holder in &mut self.holders {
            if webs.contains(&holder.web) {
                holder.web = webs[0];
            }
        }
    }
}

/// An operand's index, and that of the operand that it may trade constraints with, if any.
pub fn with_commuted(inst: &Inst, index: usize) -> Vec<usize> {
    match inst.commute {
        Some((a, b)) if a == index || b == index => vec![a, b],
        _ => vec![index],
    }
}
