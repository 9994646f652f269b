//! Parses the body of a case: its blocks, and the allocation that is written in among them.
//!
//! Two things are not known when an edit's line is read: whether an instruction follows it in its
//! block, and which instruction a remat names. Both are mended later.

use std::ops::Range;

use smol_str::SmolStr;
use strum::VariantNames;

use super::inst::{Context, ParsedInst, parse_inst, parse_location};
use super::line::Line;
use super::pattern::name_list_after;
use super::remat_names::defs_by_value;
use crate::diagnostic::{Site, Spans};
use crate::ids::{BlockId, EditId, InstId};
use crate::inst::Form;
use crate::problem::{Cause, Place, Problem};
use crate::resolve::names;
use crate::syntax::{Allocation, Block, Edge, Edit, EditAt, Function, Location, PlacedEdit};

/// The parser's state between the lines of a body.
pub struct Body<'a> {
    function: &'a mut Function,
    /// Whether the head has an `allocation` line. Without one, `allocation` is thrown away.
    has_allocation: bool,
    allocation: Allocation,
    spans: &'a mut Spans,
    next_inst: InstId,
    packet: Option<OpenPacket>,
    /// The first of the edits since the last instruction or label.
    first_trailing_edit: usize,
    named_remats: Vec<NamedRemat>,
}

struct OpenPacket {
    /// The line of its `{`.
    span: Range<usize>,
    has_inst: bool,
}

/// A remat that names its instruction as the `nth` def of `value`.
struct NamedRemat {
    edit: EditId,
    value: SmolStr,
    nth: usize,
}

impl<'a> Body<'a> {
    /// `allocation` is what the head says of it. The first line parsed must be a label.
    pub fn new(
        function: &'a mut Function,
        allocation: Option<Allocation>,
        spans: &'a mut Spans,
    ) -> Self {
        Self {
            function,
            has_allocation: allocation.is_some(),
            allocation: allocation.unwrap_or_default(),
            spans,
            next_inst: InstId::new(0),
            packet: None,
            first_trailing_edit: 0,
            named_remats: Vec::new(),
        }
    }

    pub fn parse_line(&mut self, line: &mut Line) -> Result<(), Problem> {
        if line.is_label() {
            self.close_block()?;
            return self.parse_label(line);
        }
        if line.eat("+") {
            return self.parse_edit(line);
        }
        // A packet's braces may stand alone, or on the lines of its first and last instructions.
        if self.packet.is_none() && line.eat("{") {
            self.packet = Some(OpenPacket { span: line.span(), has_inst: false });
        }
        if !line.at_end() && !line.at("}") {
            self.parse_instruction(line)?;
        }
        if self.packet.is_some() && line.eat("}") {
            self.packet = None;
        }
        Ok(())
    }

    /// Ends the last block, and gives the allocation if the case has one.
    pub fn finish(mut self) -> Result<Option<Allocation>, Problem> {
        self.close_block()?;
        if !self.named_remats.is_empty() {
            self.resolve_named_remats()?;
        }
        Ok(if self.has_allocation { Some(self.allocation) } else { None })
    }

    fn current_block(&self) -> BlockId {
        debug_assert!(!self.function.blocks.is_empty(), "a body starts with a label");
        BlockId::new(self.function.blocks.len() - 1)
    }

    /// Parses `LABEL(PARAM:CLASS, ..) frequency N:`.
    fn parse_label(&mut self, line: &mut Line) -> Result<(), Problem> {
        self.spans.insert(Site::Block(BlockId::new(self.function.blocks.len())), line.span());
        let mut block = Block { name: line.name("a block's label")?, ..Block::default() };
        if line.at("(") {
            block.params = line.list(|line| {
                let value = line.name("a value")?;
                let class = line.name_after(":", "a class")?;
                Ok((value, class))
            })?;
        }
        block.frequency = line.number_after("frequency")?;
        self.function.blocks.push(block);
        line.expect(":")
    }

    fn close_block(&mut self) -> Result<(), Problem> {
        if let Some(packet) = self.packet.take() {
            return Err(Problem::new(Place::Bytes(packet.span), Cause::OpenPacket));
        }
        // These were put before the next instruction, but the block has none.
        for index in self.first_trailing_edit..self.allocation.edits.len() {
            if let EditAt::Before(_) = self.allocation.edits[index].at {
                self.allocation.edits[index].at = EditAt::Past(self.current_block().raw());
            }
        }
        self.first_trailing_edit = self.allocation.edits.len();
        Ok(())
    }

    /// Parses `INSTRUCTION => FORM -> EDGE, ..`.
    fn parse_instruction(&mut self, line: &mut Line) -> Result<(), Problem> {
        let id = self.next_inst;
        self.next_inst += 1;
        self.first_trailing_edit = self.allocation.edits.len();

        let start = line.position();
        let mut parsed = parse_inst(line, Context::Case)?;
        self.spans.insert(Site::Inst(id), line.span_since(start));
        for (index, span) in parsed.operand_spans.iter().enumerate() {
            self.spans.insert(Site::Operand(id, index), span.clone());
        }
        if let Some(packet) = &mut self.packet {
            parsed.inst.joined = packet.has_inst;
            packet.has_inst = true;
        }

        let form = parse_form(line)?;
        let is_allocated = form.is_some() || parsed.locations.iter().any(Option::is_some);
        if is_allocated && !self.has_allocation {
            return Err(line.blame(Cause::NoAllocation));
        }
        if let Some(form) = form {
            self.allocation.forms.insert(id.raw(), form);
        }
        if form != Some(Form::Deleted) {
            place_physical_operands(&mut parsed);
        }
        self.allocation.locations.push(parsed.locations);

        let block = self.current_block().index();
        if !self.function.blocks[block].succs.is_empty() {
            return Err(line.blame(Cause::AfterTerminator));
        }
        self.function.blocks[block].insts.push(parsed.inst);
        if line.eat("->") {
            self.parse_edge(line)?;
            while line.eat(",") {
                self.parse_edge(line)?;
            }
        }
        Ok(())
    }

    /// Parses `LABEL(ARGUMENT, ..)`.
    fn parse_edge(&mut self, line: &mut Line) -> Result<(), Problem> {
        let start = line.position();
        let target = line.name("a block's label")?;
        let args = if line.at("(") { line.list(|line| line.name("a value"))? } else { Vec::new() };
        let block = self.current_block();
        let succs = &mut self.function.blocks[block.index()].succs;
        self.spans.insert(Site::Edge(block, succs.len() as u32), line.span_since(start));
        succs.push(Edge { target, args });
        Ok(())
    }

    /// Parses what follows a `+`.
    fn parse_edit(&mut self, line: &mut Line) -> Result<(), Problem> {
        if !self.has_allocation {
            return Err(line.blame(Cause::NoAllocation));
        }
        let id = EditId::new(self.allocation.edits.len());
        self.spans.insert(Site::Edit(id), line.span());
        // Without the parenthesis, `edge` is the name of a register.
        let at = if line.peek(1) == Some("(") && line.eat("edge") {
            EditAt::Edge(self.current_block().raw(), line.parenthesized(Line::number)?)
        } else {
            EditAt::Before(self.next_inst.raw())
        };
        let edit = if line.eat("remat") { self.parse_remat(line, id)? } else { parse_move(line)? };
        self.allocation.edits.push(PlacedEdit { at, edit });
        Ok(())
    }

    /// Parses `VALUE/N @LOCATION, ..`, or the same with an instruction's number.
    fn parse_remat(&mut self, line: &mut Line, edit: EditId) -> Result<Edit, Problem> {
        let inst = if line.at_number() {
            line.number()?
        } else {
            let value = line.name("a value")?;
            let nth = line.number_after("/")?.unwrap_or(0);
            self.named_remats.push(NamedRemat { edit, value, nth });
            // The def may stand further down, so `resolve_named_remats` fills this in.
            0
        };
        let mut locations = Vec::new();
        while line.eat("@") {
            locations.push(parse_location(line)?);
            line.eat(",");
        }
        Ok(Edit::Remat { inst, locations })
    }

    fn resolve_named_remats(&mut self) -> Result<(), Problem> {
        let defs = defs_by_value(self.function);
        for NamedRemat { edit, value, nth } in &self.named_remats {
            let Some(&def) = defs.get(&names::folded(value)).and_then(|insts| insts.get(*nth))
            else {
                return Err(Cause::NoRemat(value.clone()).at(Site::Edit(*edit)));
            };
            if let Edit::Remat { inst, .. } = &mut self.allocation.edits[edit.index()].edit {
                *inst = def;
            }
        }
        Ok(())
    }
}

/// Parses `=> FORM`, if it comes next.
fn parse_form(line: &mut Line) -> Result<Option<Form>, Problem> {
    if !line.eat("=>") {
        return Ok(None);
    }
    match line.eat_keyword() {
        Some(form) => Ok(Some(form)),
        None => Err(line.expected_one_of("a form", Form::VARIANTS)),
    }
}

/// Parses `TO = EXTENSION FROM via REGISTER ..`.
fn parse_move(line: &mut Line) -> Result<Edit, Problem> {
    let to = parse_location(line)?;
    line.expect("=")?;
    let extend = line.eat_keyword();
    let from = parse_location(line)?;
    let via = name_list_after(line, "via", &[])?;
    Ok(Edit::Move { to, from, extend, via })
}

/// A physical operand can be nowhere but in its register, so its location goes without saying.
fn place_physical_operands(parsed: &mut ParsedInst) {
    for (location, operand) in parsed.locations.iter_mut().zip(&parsed.inst.operands) {
        if location.is_none()
            && let Some(name) = operand.physical_name()
        {
            *location = Some(Location::Register(name.into()));
        }
    }
}
