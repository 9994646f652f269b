//! An allocated function as assembly: its frame, blocks, edges and edits.
//!
//! Each reachable block, edge and edit is written just as the allocation has it. Only the choice of
//! successor is the test's: a terminator runs, and then the tape says where to go.

use std::ops::Range;

use regproof_ir::view::{EditView, View};
use regproof_ir::{BlockId, Edit, EditId, Form, InstId, Move, Reg, Site, Var, abi};
use regproof_kernel::Subject;
use rustc_hash::FxHashMap;

use super::binding::Binding;
use super::frame::{Frame, Link};
use super::isa::Isa;
use super::packet;
use super::placed::Placed;
use super::plan::{Cell, Step};
use super::probe::StepWriter;
use super::register::{Place, Register};
use super::text::{Text, asm};
use super::unrunnable::{MAX_STEP_BYTES, Unrunnable};

/// Whose step it is. A path takes a step again each time that it passes its owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StepId {
    /// The probes of the physical registers that the function reads, after its prologue.
    Entry,
    /// The packet that starts with this instruction.
    Packet(InstId),
    /// An edit that repeats an instruction.
    Remat(EditId),
    /// The choice of a block's successor.
    Choice(BlockId),
}

impl StepId {
    fn site(self) -> Site {
        match self {
            Self::Entry => Site::Function,
            Self::Packet(first) => Site::Inst(first),
            Self::Remat(edit) => Site::Edit(edit),
            Self::Choice(block) => Site::Block(block),
        }
    }
}

/// Where in the text the lines of an instruction or an edit start.
struct Mark {
    position: usize,
    site: Site,
}

/// A function's assembly, and the steps that it takes.
pub struct Emitted<'a> {
    pub isa: &'static dyn Isa,
    pub subject: &'a Subject<'a>,
    pub binding: Binding<'a>,
    /// Its number among the subjects, which keeps its labels apart from theirs.
    pub number: usize,
    pub out: Text,
    pub steps: FxHashMap<StepId, Step>,
    /// The cells of [`StepId::Entry`].
    pub entry_cells: Vec<(Reg, Cell)>,
    /// The registers that its own convention preserves on the processor.
    pub preserved: Vec<Register>,
    pub frame_bytes: u32,
    marks: Vec<Mark>,
    packets_written: u32,
}

/// The return address is kept wherever something other than the allocation may destroy it: a call,
/// or the test's own code. So it is in a function with no convention, which owes its caller nothing.
fn link_of(binding: &Binding) -> Link {
    let facts = binding.isa.facts();
    let is_taken = facts.link.is_some_and(|link| facts.taken.contains(&link.number));
    let makes_calls = binding.function.insts.iter().any(|inst| inst.call.is_some());
    if is_taken || makes_calls || binding.function.convention.is_none() {
        Link::Kept
    } else {
        Link::Exposed
    }
}

impl<'a> Emitted<'a> {
    /// `isa` must have every register of the subject's machine.
    pub fn new(
        isa: &'static dyn Isa,
        subject: &'a Subject<'a>,
        number: usize,
    ) -> Result<Self, Unrunnable> {
        let function = subject.function();
        let allocation = subject.allocation();
        let binding = Binding::new(isa, subject.machine(), function);
        let preserved = match function.convention {
            Some(convention) => binding.convention(convention)?.preserved,
            None => Vec::new(),
        };
        let mut saved = Vec::new();
        for &reg in &allocation.saves {
            saved.push(binding.writable(reg)?);
        }
        let frame = Frame::new(isa, allocation.frame, &saved, link_of(&binding))?;
        let mut emitted = Self {
            isa,
            subject,
            binding,
            number,
            out: Text::new(),
            steps: FxHashMap::default(),
            entry_cells: Vec::new(),
            preserved,
            frame_bytes: frame.bytes,
            marks: Vec::new(),
            packets_written: 0,
        };
        emitted.write_function(&frame)?;
        Ok(emitted)
    }

    /// The label that it is called at.
    pub fn entry_label(&self) -> String {
        format!("rp_f{}", self.number)
    }

    /// What the line at this position of its text was written for.
    pub fn site_at(&self, position: usize) -> Site {
        match self.marks.iter().rfind(|mark| mark.position <= position) {
            Some(mark) => mark.site,
            None => Site::Function,
        }
    }

    fn local_label(&self, name: impl std::fmt::Display) -> String {
        format!(".Lf{}_{name}", self.number)
    }

    fn mark(&mut self, site: Site) {
        self.marks.push(Mark { position: self.out.position(), site });
    }

    fn write_function(&mut self, frame: &Frame) -> Result<(), Unrunnable> {
        let isa = self.isa;
        self.out.append("\n    .balign 4\n");
        self.out.label(self.entry_label());
        self.out.own(|out| frame.prologue(isa, out));
        self.probe_physical_inputs()?;
        for &block in self.subject.blocks() {
            self.write_block(block, frame)?;
        }
        self.mark(Site::Function);
        self.out.label(self.local_label("exit"));
        self.out.own(|out| frame.restore(isa, out));
        self.out.label(self.local_label("restored"));
        self.out.own(|out| frame.leave(isa, out));
        Ok(())
    }

    /// Appends the code of a step, behind the lines that open it, whose size is known only now.
    fn append_step(&mut self, id: StepId, written: StepWriter) -> Result<(), Unrunnable> {
        let StepWriter { mut step, out: code, .. } = written;
        step.pad(self.isa);
        if step.bytes > MAX_STEP_BYTES {
            return Err(Unrunnable::OperandsTooLarge);
        }
        self.mark(id.site());
        if step.bytes > 0 {
            self.isa.open_step(&mut self.out, step.bytes);
        }
        self.out.append(code.as_str());
        let earlier = self.steps.insert(id, step);
        debug_assert!(earlier.is_none(), "{id:?} is written twice");
        Ok(())
    }

    /// Records the physical registers that the original reads, since the interpreter must start
    /// with the same bits in them.
    fn probe_physical_inputs(&mut self) -> Result<(), Unrunnable> {
        let mut regs = Vec::new();
        for operand in self.binding.function.insts.iter().flat_map(|inst| &inst.operands) {
            if let Var::Physical(reg) = operand.var
                && operand.reads()
            {
                regs.push(reg);
            }
        }
        regs.sort_unstable();
        regs.dedup();

        let mut code = StepWriter::new(self.isa, Step::default());
        for reg in regs {
            if let Some(register) = self.binding.readable(reg) {
                self.entry_cells.push((reg, code.probe(Place::Register(register))));
            }
        }
        self.append_step(StepId::Entry, code)
    }

    fn write_block(&mut self, block: BlockId, frame: &Frame) -> Result<(), Unrunnable> {
        let subject = self.subject;
        let function = self.binding.function;
        let isa = self.isa;
        let exit = abi::exit_packet(subject.machine(), function, block);
        self.out.label(self.local_label(block));
        for packet in function.packets(block) {
            for (id, edit) in subject.edits_before(packet.start) {
                self.write_edit(id, edit)?;
            }
            if exit.as_ref() == Some(&packet) {
                self.out.own(|out| frame.restore(isa, out));
            }
            let kept = self.kept_instructions(&packet)?;
            self.write_packet(StepId::Packet(packet.start), kept)?;
        }

        let succs = &function.blocks[block].succs;
        if succs.is_empty() {
            self.write_jump(&self.local_label(if exit.is_some() { "restored" } else { "exit" }));
            return Ok(());
        }
        let mut labels = Vec::new();
        for index in 0..succs.len() {
            labels.push(self.local_label(format_args!("{block}_{index}")));
        }
        // One more choice leaves the function, so that a path can end inside a loop.
        labels.push(self.local_label("exit"));
        self.write_choice(block, &labels)?;
        for (index, edge) in succs.iter().enumerate() {
            self.out.label(&labels[index]);
            for (id, edit) in subject.edits_on(block, index) {
                self.write_edit(id, edit)?;
            }
            self.write_jump(&self.local_label(edge.target));
        }
        Ok(())
    }

    fn kept_instructions(&self, packet: &Range<InstId>) -> Result<Vec<Placed<'a>>, Unrunnable> {
        let allocation = self.subject.allocation();
        let mut kept = Vec::new();
        for id in (packet.start.index()..packet.end.index()).map(InstId::new) {
            let form = allocation.forms[id];
            if form != Form::Deleted {
                kept.push(Placed::new(&self.binding, id, form, &allocation.locations[id])?);
            }
        }
        Ok(kept)
    }

    fn write_packet(&mut self, id: StepId, packet: Vec<Placed>) -> Result<(), Unrunnable> {
        self.packets_written += 1;
        let code = packet::write(&self.binding, packet, self.local_label(self.packets_written))?;
        self.append_step(id, code)
    }

    /// Goes to the one of `labels` that the tape chooses.
    fn write_choice(&mut self, block: BlockId, labels: &[String]) -> Result<(), Unrunnable> {
        let mut code = StepWriter::new(self.isa, Step::default());
        let choice = code.step.new_cell(u32::BITS / 8);
        code.step.choice = Some(choice);
        self.isa.dispatch(&mut code.out, choice.offset, labels);
        self.append_step(StepId::Choice(block), code)
    }

    fn write_jump(&mut self, label: &str) {
        let jump = self.isa.facts().jump;
        self.out.own(|out| asm!(out, "{jump} {label}"));
    }

    fn write_edit(&mut self, id: EditId, edit: &Edit) -> Result<(), Unrunnable> {
        match edit.view() {
            EditView::Move(edit) => self.write_move(id, edit),
            EditView::Remat(remat) => {
                let repeat =
                    Placed::new(&self.binding, remat.inst, Form::AsWritten, &remat.locations)?;
                self.write_packet(StepId::Remat(id), vec![repeat])
            }
        }
    }

    /// A move has no step of its own: what it carries is checked where that is read.
    fn write_move(&mut self, id: EditId, edit: &Move) -> Result<(), Unrunnable> {
        let mut via = Vec::new();
        for &reg in &edit.via {
            via.push(self.binding.writable(reg)?);
        }
        let to = self.binding.destination(edit.to)?;
        let from = self.binding.source(edit.from);
        if from.is_none() {
            let register = self.binding.machine.location_name(edit.from).into();
            return Err(Unrunnable::ReadsTakenRegister { register });
        }
        self.mark(Site::Edit(id));
        // The one move between slots that the rules admit stands for no code.
        if let (Some(to), Some(from)) = (to, from)
            && !(to.is_memory() && from.is_memory())
        {
            self.out.own(|out| self.isa.edit(out, to, from, edit.extend, &via));
        }
        Ok(())
    }
}
