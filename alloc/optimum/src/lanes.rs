//! The original program's storage, cut into lanes that no instruction divides.
//!
//! Two runs of bytes that a copy or an edge joins are cut alike, and a tuple is cut between its
//! members. So a lane is what the search moves: never less, and never parts of two values.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use index_vec::IndexVec;
use regproof_ir::{Function, InstId, InstKind, Machine, Operand, Span, UnitSet, Value, Var};
use rustc_hash::FxHashMap;

index_vec::define_index_type! { pub struct Lane = u32; }
index_vec::define_index_type! {
    /// Holders that can pass bits to one another with no edit, and so may want the same slot.
    pub struct Web = u32;
}
index_vec::define_index_type! { pub struct HolderId = u32; }

/// Lanes, each with its bytes in whatever they make up.
pub type Layout = Vec<(Lane, Range<u32>)>;

/// A value, a physical register, or a ghost: what an operand of a rematerializable instruction
/// held when that last ran.
pub struct Holder {
    spans: Vec<Span>,
    /// The variable that it is, or is a ghost of.
    pub var: Var,
    pub lanes: Layout,
    /// The runs of its bytes that a register can hold, which are whole lanes.
    pub pieces: Vec<Range<u32>>,
    pub web: Web,
}

pub struct Lanes<'a> {
    pub machine: &'a Machine,
    pub function: &'a Function,
    pub holders: IndexVec<HolderId, Holder>,
    vars: FxHashMap<Var, HolderId>,
    ghosts: BTreeMap<(InstId, usize), HolderId>,
    /// Lane `n` lies between cuts `n` and `n + 1`. Physical registers are at their own addresses.
    cuts: Vec<u32>,
    size: u32,
}

pub fn end(span: Span) -> u32 {
    span.start + span.bytes
}

/// The spans that hold `bytes` of something that lies in `spans`.
pub fn slice(spans: &[Span], bytes: &Range<u32>) -> Vec<Span> {
    let mut base = 0;
    let part = |span: &Span| {
        let (from, to) = (bytes.start.max(base), bytes.end.min(base + span.bytes));
        let part = (from < to).then(|| Span { start: span.start + from - base, bytes: to - from });
        base += span.bytes;
        part
    };
    spans.iter().filter_map(part).collect()
}

/// The bytes of some units, with neighbours joined.
pub fn spans_of(machine: &Machine, units: UnitSet) -> Vec<Span> {
    let mut spans = Vec::<Span>::new();
    for span in units.iter().map(|unit| machine.units()[unit]) {
        match spans.last_mut() {
            Some(last) if end(*last) == span.start => last.bytes += span.bytes,
            _ => spans.push(span),
        }
    }
    spans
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
        let links = lanes.declare();
        lanes.cut(&links);
        for id in lanes.holders.indices() {
            lanes.holders[id].lanes = lanes.layout(&lanes.holders[id].spans);
            lanes.holders[id].pieces = lanes.pieces(id);
        }
        lanes.weave(&links);
        lanes
    }

    /// Makes the holders, and gives the pairs of places that bits pass between.
    fn declare(&mut self) -> Vec<[Vec<Span>; 2]> {
        let (function, mut links) = (self.function, Vec::new());
        for (id, inst) in function.insts.iter_enumerated() {
            let places: Vec<_> = inst.operands.iter().map(|operand| self.place(operand)).collect();
            if inst.kind == InstKind::Copy {
                links.extend(places.chunks(2).map(|pair| [pair[0].clone(), pair[1].clone()]));
            } else if inst.is_remat() && places.len() > 1 {
                for (index, (operand, place)) in inst.operands.iter().zip(places).enumerate() {
                    let bytes = function.operand_bytes(self.machine, operand).len() as u32;
                    let spans = vec![self.reserve(bytes)];
                    links.push([place, spans.clone()]);
                    let ghost = self.hold(operand.var, spans);
                    self.ghosts.insert((id, index), ghost);
                }
            }
        }
        for edge in function.blocks.iter().flat_map(|block| &block.succs) {
            for (&arg, &param) in edge.args.iter().zip(&function.blocks[edge.target].params) {
                links.push([arg, param].map(|value| self.whole(Var::Value(value))));
            }
        }
        links
    }

    fn reserve(&mut self, bytes: u32) -> Span {
        self.size += bytes;
        Span { start: self.size - bytes, bytes }
    }

    fn hold(&mut self, var: Var, spans: Vec<Span>) -> HolderId {
        let web = Web::new(self.holders.len());
        self.holders.push(Holder { spans, var, lanes: Vec::new(), pieces: Vec::new(), web })
    }

    fn whole(&mut self, var: Var) -> Vec<Span> {
        if !self.vars.contains_key(&var) {
            let spans = match var {
                Var::Physical(reg) => self.machine[reg].spans.to_vec(),
                Var::Value(_) => vec![self.reserve(self.function.var_bytes(self.machine, var))],
            };
            let holder = self.hold(var, spans);
            self.vars.insert(var, holder);
        }
        self.holder(var).spans.clone()
    }

    fn place(&mut self, operand: &Operand) -> Vec<Span> {
        slice(&self.whole(operand.var), &self.function.operand_bytes(self.machine, operand))
    }

    /// The bytes of each member, if the variable is a tuple.
    fn members(&self, var: Var) -> Vec<Range<u32>> {
        let reg = match var {
            Var::Physical(reg) => Some(reg),
            Var::Value(value) => self.machine[self.function.values[value]].members.first().copied(),
        };
        let mut offset = 0;
        let member = |&member: &regproof_ir::Reg| {
            offset += self.machine[member].bytes;
            offset - self.machine[member].bytes..offset
        };
        reg.iter().flat_map(|&reg| &self.machine[reg].members).map(member).collect()
    }

    fn cut(&mut self, links: &[[Vec<Span>; 2]]) {
        let (machine, function) = (self.machine, self.function);
        let mut spans: Vec<Span> = self.holders.iter().flat_map(|h| h.spans.clone()).collect();
        for inst in &function.insts {
            spans.extend(spans_of(machine, machine.clobbered_by(inst)));
            for operand in &inst.operands {
                spans.extend(self.place(operand));
                for member in self.members(operand.var) {
                    spans.extend(slice(&self.holder(operand.var).spans, &member));
                }
                if let (Var::Physical(reg), true) = (operand.var, operand.writes()) {
                    spans.extend(machine[reg].side_effects.iter().map(|&(span, _)| span));
                }
            }
        }
        for &param in function.blocks.iter().flat_map(|block| &block.params) {
            let whole = self.whole(Var::Value(param));
            spans.extend(self.members(Var::Value(param)).iter().flat_map(|m| slice(&whole, m)));
            spans.extend(whole);
        }
        let mut cuts: BTreeSet<u32> = spans.iter().flat_map(|&s| [s.start, end(s)]).collect();
        cuts.extend([0, self.size]);
        while self.cuts.len() < cuts.len() {
            self.cuts = cuts.iter().copied().collect();
            for (from, to) in links.iter().flat_map(|[a, b]| [(a, b), (b, a)]) {
                let images = self.layout(from).into_iter().flat_map(|(_, bytes)| slice(to, &bytes));
                cuts.extend(images.map(|span| span.start));
            }
        }
    }

    /// The lanes that these spans touch.
    pub fn layout(&self, spans: &[Span]) -> Layout {
        let (mut layout, mut offset) = (Vec::new(), 0);
        for &span in spans {
            let first = self.cuts.partition_point(|&cut| cut <= span.start) - 1;
            for lane in (first..).take_while(|&lane| self.cuts[lane] < end(span)).map(Lane::new) {
                offset += self.span(lane).bytes;
                layout.push((lane, offset - self.span(lane).bytes..offset));
            }
        }
        layout
    }

    fn pieces(&self, id: HolderId) -> Vec<Range<u32>> {
        let (machine, Holder { var, lanes, spans, .. }) = (self.machine, &self.holders[id]);
        let bytes: u32 = spans.iter().map(|span| span.bytes).sum();
        let mut pieces = self.members(*var);
        if let Var::Value(value) = *var {
            let regs = &machine[self.function.values[value]].members;
            let parts = machine.sub_registers().indices();
            let named = parts.filter(|&part| regs.iter().any(|&r| machine.part(r, part).is_some()));
            pieces.extend(named.map(|part| machine[part].bytes.clone()));
        }
        pieces.push(0..bytes);
        let is_cut = |at: u32| at == bytes || lanes.iter().any(|(_, lane)| lane.start == at);
        pieces.retain(|piece| is_cut(piece.start) && is_cut(piece.end));
        pieces.sort_by_key(|piece| (piece.start, piece.end));
        pieces.dedup();
        pieces
    }

    /// Joins the holders that share a lane, a link, or a tie that can be in memory.
    fn weave(&mut self, links: &[[Vec<Span>; 2]]) {
        let mut joined: Vec<Layout> = self.holders.iter().map(|h| h.lanes.clone()).collect();
        joined.extend(links.iter().map(|link| self.layout(&link.concat())));
        for inst in &self.function.insts {
            for def in inst.operands.iter().filter(|def| def.fold) {
                let Some(input) = def.reused() else { continue };
                let pair = inst.commute.filter(|&(a, b)| a == input || b == input);
                let inputs = pair.map_or([input; 2], Into::into).map(|index| &inst.operands[index]);
                joined.push([def, inputs[0], inputs[1]].iter().flat_map(|o| self.of(o)).collect());
            }
        }
        for layout in joined {
            let touches = |h: &&Holder| h.lanes.iter().any(|a| layout.iter().any(|b| a.0 == b.0));
            let webs: Vec<Web> = self.holders.iter().filter(touches).map(|h| h.web).collect();
            for holder in self.holders.iter_mut().filter(|holder| webs.contains(&holder.web)) {
                holder.web = webs[0];
            }
        }
    }

    pub fn count(&self) -> usize {
        self.cuts.len() - 1
    }

    pub fn span(&self, lane: Lane) -> Span {
        let start = self.cuts[lane.index()];
        Span { start, bytes: self.cuts[lane.index() + 1] - start }
    }

    pub fn id(&self, var: Var) -> HolderId {
        self.vars[&var]
    }

    pub fn holder(&self, var: Var) -> &Holder {
        &self.holders[self.id(var)]
    }

    pub fn of_value(&self, value: Value) -> &Layout {
        &self.holder(Var::Value(value)).lanes
    }

    /// The lanes that an operand touches, counted from its own first byte.
    pub fn of(&self, operand: &Operand) -> Layout {
        let bytes = self.function.operand_bytes(self.machine, operand);
        self.layout(&slice(&self.holder(operand.var).spans, &bytes))
    }

    /// The ghost of an operand. A constant has none.
    pub fn ghost(&self, inst: InstId, operand: usize) -> Option<&Layout> {
        self.ghosts.get(&(inst, operand)).map(|&ghost| &self.holders[ghost].lanes)
    }
}
