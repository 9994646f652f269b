//! Parses a case: its header, its blocks, and the allocation that is written in among them.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;
use strum::VariantNames;

use super::inst::{inst, location};
use super::line::{Line, Lines};
use super::pattern::name_list;
use crate::syntax::{
    Allocation, Block, Case, Edge, Edit, EditAt, Function, Location, MachineRef, Place, PlacedEdit,
    Problem, Trouble, VERSION, names,
};
use crate::{BlockId, EditId, Expectation, Form, InstId, Role, Site, Verdict};

type Spans = FxHashMap<Site, Range<usize>>;

/// Parses a case, and notes in `spans` where each of its parts stands.
pub fn parse_case(text: &str, spans: &mut Spans) -> Result<Case, Problem> {
    let mut lines = Lines::new(text)?;
    let mut line = lines.require("`machine NAME`")?;
    line.expect("machine")?;
    let name = line.name("a machine's name")?;
    let regs = line.eat("regs").then(|| line.number()).transpose()?;
    let embedded = line.eat("{");
    line.end()?;
    let machine = match embedded {
        true => MachineRef::Embedded(super::machine::body(name, &mut lines)?),
        false => MachineRef::Builtin(name),
    };
    let mut case = Case {
        regproof: VERSION,
        machine,
        regs,
        expect: Vec::new(),
        function: Function::default(),
        allocation: None,
    };
    let mut line = header(&mut lines, &mut case, spans)?;
    let mut body = Body {
        function: &mut case.function,
        allocated: case.allocation.is_some(),
        allocation: case.allocation.take().unwrap_or_default(),
        spans,
        packet: None,
        waiting: 0..0,
        remats: Vec::new(),
    };
    loop {
        body.line(&mut line)?;
        line.end()?;
        match lines.next()? {
            Some(next) => line = next,
            None => break,
        }
    }
    case.allocation = body.finish()?;
    Ok(case)
}

/// Parses the lines before the first block, and returns that block's label line.
fn header<'a>(
    lines: &mut Lines<'a>,
    case: &mut Case,
    spans: &mut Spans,
) -> Result<Line<'a>, Problem> {
    loop {
        let mut line = lines.require("a block, such as `b0:`")?;
        if line.ends_with(":") {
            return Ok(line);
        } else if line.eat("expect") {
            let verdict = line
                .keyword()
                .ok_or_else(|| line.expected_one_of("a verdict", Verdict::VARIANTS))?;
            let mut word = |keyword| {
                line.eat(keyword).then(|| line.name("a name").map(String::from)).transpose()
            };
            case.expect.push(Expectation {
                verdict,
                from: word("from")?,
                because: word("because")?,
            });
        } else if line.eat("function") {
            if spans.insert(Site::Function, line.span()).is_some() {
                return Err(line.blame_line(Trouble::Repeated("`function`")));
            }
            case.function.name = line.name("the function's name")?;
            case.function.convention =
                line.eat("convention").then(|| line.name("a convention")).transpose()?;
        } else if line.eat("allocation") {
            let frame = line.eat("frame").then(|| line.number()).transpose()?.unwrap_or(0);
            let saves = if line.eat("saves") { name_list(&mut line, &[])? } else { Vec::new() };
            if case
                .allocation
                .replace(Allocation { frame, saves, ..Allocation::default() })
                .is_some()
            {
                return Err(line.blame_line(Trouble::Repeated("`allocation`")));
            }
        } else {
            let keywords = &["expect", "function", "allocation"];
            return Err(line.expected_one_of(
                "`expect`, `function`, `allocation` or a block such as `b0:`",
                keywords,
            ));
        }
        line.end()?;
    }
}

struct Body<'a> {
    function: &'a mut Function,
    allocated: bool,
    /// Its table of locations also counts the instructions so far.
    allocation: Allocation,
    spans: &'a mut Spans,
    /// The open packet: its brace, and whether it has an instruction yet.
    packet: Option<(Range<usize>, bool)>,
    /// The edits since the last instruction. They are past the terminator if no other follows.
    waiting: Range<usize>,
    /// Remats that name their instruction by its value, and which of that value's defs it is.
    remats: Vec<(usize, SmolStr, usize)>,
}

impl Body<'_> {
    fn line(&mut self, line: &mut Line) -> Result<(), Problem> {
        if line.ends_with(":") {
            self.close_block()?;
            return self.label(line);
        }
        if line.eat("+") {
            return self.edit(line);
        }
        if self.packet.is_none() && line.eat("{") {
            self.packet = Some((line.span(), false));
        }
        if !line.is_done() && !line.at("}") {
            self.instruction(line)?;
        }
        if self.packet.is_some() && line.eat("}") {
            self.packet = None;
        }
        Ok(())
    }

    fn block(&self) -> u32 {
        self.function.blocks.len() as u32 - 1
    }

    fn label(&mut self, line: &mut Line) -> Result<(), Problem> {
        self.spans.insert(Site::Block(BlockId::new(self.function.blocks.len())), line.span());
        let mut block = Block { name: line.name("a block's label")?, ..Block::default() };
        if line.at("(") {
            block.params = line.list(|line| {
                Ok((
                    line.name("a value")?,
                    line.eat(":").then(|| line.name("a class")).transpose()?,
                ))
            })?;
        }
        block.frequency = line.eat("frequency").then(|| line.number()).transpose()?;
        self.function.blocks.push(block);
        line.expect(":")
    }

    fn close_block(&mut self) -> Result<(), Problem> {
        if let Some((span, _)) = self.packet.take() {
            return Err(Problem::new(Place::Bytes(span), Trouble::OpenPacket));
        }
        for index in self.waiting.by_ref() {
            let at = &mut self.allocation.edits[index].at;
            if matches!(at, EditAt::Before(_)) {
                *at = EditAt::Past(self.function.blocks.len() as u32 - 1);
            }
        }
        Ok(())
    }

    fn instruction(&mut self, line: &mut Line) -> Result<(), Problem> {
        let (id, block, mark) =
            (InstId::new(self.allocation.locations.len()), self.block(), line.mark());
        let mut parsed = inst(line, false)?;
        self.spans.insert(Site::Inst(id), line.since(mark));
        let operand_sites = (0..).map(|index| Site::Operand(id, index));
        self.spans.extend(operand_sites.zip(parsed.operand_spans));
        parsed.inst.joined =
            self.packet.as_mut().is_some_and(|(_, begun)| std::mem::replace(begun, true));
        if line.eat("=>") {
            let form =
                line.keyword().ok_or_else(|| line.expected_one_of("a form", Form::VARIANTS))?;
            self.allocation.forms.insert(id.raw(), form);
        }
        if !self.allocated
            && (parsed.locations.iter().any(Option::is_some) || !self.allocation.forms.is_empty())
        {
            return Err(line.blame_line(Trouble::NoAllocation));
        }
        // A physical operand can be nowhere else, so its location goes without saying.
        let kept = self.allocation.forms.get(&id.raw()) != Some(&Form::Deleted);
        for (location, operand) in parsed.locations.iter_mut().zip(&parsed.inst.operands) {
            if let (None, Some(name), true) = (&location, operand.value.strip_prefix('$'), kept) {
                *location = Some(Location::Register(name.into()));
            }
        }
        self.allocation.locations.push(parsed.locations);
        self.waiting.start = self.waiting.end;
        let current = &mut self.function.blocks[block as usize];
        if !current.succs.is_empty() {
            return Err(line.blame_line(Trouble::AfterTerminator));
        }
        current.insts.push(parsed.inst);
        let mut more = line.eat("->");
        while more {
            let mark = line.mark();
            let target = line.name("a block's label")?;
            let args =
                if line.at("(") { line.list(|line| line.name("a value"))? } else { Vec::new() };
            self.spans.insert(
                Site::Edge(BlockId::from_raw(block), current.succs.len() as u32),
                line.since(mark),
            );
            current.succs.push(Edge { target, args });
            more = line.eat(",");
        }
        Ok(())
    }

    fn edit(&mut self, line: &mut Line) -> Result<(), Problem> {
        if !self.allocated {
            return Err(line.blame_line(Trouble::NoAllocation));
        }
        let index = self.allocation.edits.len();
        self.spans.insert(Site::Edit(EditId::new(index)), line.span());
        let at = match line.peek(1) == Some("(") && line.eat("edge") {
            true => EditAt::Edge(self.block(), line.parenthesized(Line::number)?),
            false => EditAt::Before(self.allocation.locations.len() as u32),
        };
        let edit = if line.eat("remat") {
            let inst = if line.at_number() {
                line.number()?
            } else {
                let value = line.name("a value")?;
                let nth = line.eat("/").then(|| line.number()).transpose()?.unwrap_or(0);
                self.remats.push((index, value, nth));
                0
            };
            let mut locations = Vec::new();
            while line.eat("@") {
                locations.push(location(line)?);
                line.eat(",");
            }
            Edit::Remat { inst, locations }
        } else {
            let to = location(line)?;
            line.expect("=")?;
            let (extend, from) = (line.keyword(), location(line)?);
            let via = if line.eat("via") { name_list(line, &[])? } else { Vec::new() };
            Edit::Move { to, from, extend, via }
        };
        self.allocation.edits.push(PlacedEdit { at, edit });
        self.waiting.end = index + 1;
        Ok(())
    }

    fn finish(mut self) -> Result<Option<Allocation>, Problem> {
        self.close_block()?;
        let defs = if self.remats.is_empty() {
            FxHashMap::default()
        } else {
            defs_by_value(self.function)
        };
        for (index, value, nth) in self.remats {
            let found = defs.get(&names::folded(&value)).and_then(|insts| insts.get(nth));
            let found = found
                .ok_or(Trouble::NoRemat(value))
                .map_err(Problem::at(Site::Edit(index.into())))?;
            if let Edit::Remat { inst, .. } = &mut self.allocation.edits[index].edit {
                *inst = *found;
            }
        }
        Ok(self.allocated.then_some(self.allocation))
    }
}

/// For each value, the instructions whose first def it is, in order.
pub fn defs_by_value(function: &Function) -> FxHashMap<SmolStr, Vec<u32>> {
    let mut defs = FxHashMap::<SmolStr, Vec<u32>>::default();
    for (id, inst) in (0..).zip(function.blocks.iter().flat_map(|block| &block.insts)) {
        if let Some(def) = inst.operands.iter().find(|operand| operand.role == Role::Def) {
            defs.entry(names::folded(&def.value)).or_default().push(id);
        }
    }
    defs
}
