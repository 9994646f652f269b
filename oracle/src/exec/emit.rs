//! An allocated function as assembly: its frame, blocks, edges and edits.

use crate::Subject;
use index_vec::IndexVec;
use regproof_ir::{BlockId, ConventionId, Edit, EditId, Form, InstId, Location, Reg, Site, Var};
use rustc_hash::FxHashMap;

use super::Unrunnable;
use super::frame::Frame;
use super::isa::{Address, File, Isa, Place, Register, Text, asm};
use super::packet::Placed;
use super::plan::{Cell, MAX_STEP, Step};

/// A function's assembly, and the steps that it takes.
pub struct Emitted<'a> {
    pub isa: &'static dyn Isa,
    pub subject: &'a Subject<'a>,
    /// Its number among the subjects, which its labels hold.
    pub index: usize,
    pub out: Text,
    /// Where in the text the lines of each instruction and edit start.
    pub marks: Vec<(usize, Site)>,
    /// The steps by the function for its entry, the first instruction for a packet, the edit for a
    /// remat, and the block for its choice of successor.
    pub steps: FxHashMap<Site, Step>,
    /// What the physical registers that the function names held on entry.
    pub entry: Vec<(Reg, Cell)>,
    /// The registers that its own convention preserves.
    pub preserved: Vec<Register>,
    pub frame_bytes: u32,
    registers: IndexVec<Reg, Register>,
    labels: u32,
}

impl<'a> Emitted<'a> {
    /// `isa` has every register of the subject's machine.
    pub fn new(
        isa: &'static dyn Isa,
        subject: &'a Subject<'a>,
        index: usize,
    ) -> Result<Self, Unrunnable> {
        let (machine, function, allocation) = subject.parts();
        let mut this = Self {
            isa,
            subject,
            index,
            out: Text::default(),
            marks: Vec::new(),
            steps: FxHashMap::default(),
            entry: Vec::new(),
            preserved: Vec::new(),
            frame_bytes: 0,
            registers: machine
                .registers()
                .iter()
                .filter_map(|own| isa.register(&own.name))
                .collect(),
            labels: 0,
        };
        if let Some(convention) = function.convention {
            this.preserved = this.convention(convention)?.1;
        }
        let saved = allocation.saves.iter().map(|&reg| this.writable(reg));
        let frame = Frame::new(isa, allocation.frame, saved.collect::<Result<_, _>>()?)?;
        this.frame_bytes = frame.bytes;
        this.out.label(format_args!("\n    .balign 4\nrp_f{index}"));
        this.out.own(|out| frame.prologue(isa, out));
        this.probe_entry()?;
        subject.blocks().iter().try_for_each(|&block| this.block(block))?;
        this.marks.push((this.out.text.len(), Site::Function));
        this.out.label(format_args!(".Lf{index}_exit"));
        this.out.own(|out| frame.epilogue(isa, out));
        Ok(this)
    }

    pub(super) fn convention(
        &self,
        id: ConventionId,
    ) -> Result<(&'static str, Vec<Register>), Unrunnable> {
        let name = &self.subject.parts().0[id].name;
        let found = self.isa.conventions().into_iter().find(|(known, _)| known == name);
        found.ok_or_else(|| Unrunnable::Convention(name.to_string()))
    }

    /// A register, unless the test has taken it.
    pub(super) fn readable(&self, reg: Reg) -> Option<Register> {
        let register = self.registers[reg];
        let taken = |own: Register| self.isa.facts().taken.contains(&own.number);
        (register.file != File::General || !register.members().any(taken)).then_some(register)
    }

    pub(super) fn writable(&self, reg: Reg) -> Result<Register, Unrunnable> {
        let is_free = |register: &Register| {
            let whole = |own: Register| self.isa.wholes().iter().any(|whole| whole.meets(own));
            register.file != File::StackPointer
                && (register.count == 1 || register.members().all(whole))
        };
        let taken = || Unrunnable::Taken(self.subject.parts().0[reg].name.to_string());
        self.readable(reg).filter(is_free).ok_or_else(taken)
    }

    pub(super) fn place(
        &self,
        location: Location,
        written: bool,
    ) -> Result<Option<Place>, Unrunnable> {
        Ok(match location {
            Location::None => None,
            Location::Reg(reg) if written => Some(Place::Register(self.writable(reg)?)),
            Location::Reg(reg) => self.readable(reg).map(Place::Register),
            Location::Slot(slot) => {
                Some(Place::Memory(Address::Stack(slot.offset), slot.bytes.into()))
            }
        })
    }

    pub(super) fn new_label(&mut self) -> String {
        self.labels += 1;
        format!(".Lf{}_{}", self.index, self.labels)
    }

    /// Writes the code of a step, behind the line that opens it.
    pub(super) fn step(
        &mut self,
        site: Site,
        mut step: Step,
        write: impl FnOnce(&mut Self, &mut Step) -> Result<(), Unrunnable>,
    ) -> Result<(), Unrunnable> {
        let earlier = std::mem::take(&mut self.out);
        write(self, &mut step)?;
        let body = std::mem::replace(&mut self.out, earlier);
        step.bytes = step.bytes.next_multiple_of(self.isa.facts().align);
        if step.bytes > MAX_STEP {
            return Err(Unrunnable::Operands);
        }
        self.marks.push((self.out.text.len(), site));
        if step.bytes > 0 {
            self.isa.open(&mut self.out, step.bytes);
        }
        self.out.text += &body.text;
        self.steps.insert(site, step);
        Ok(())
    }

    /// Copies between a place and a cell, and changes nothing else.
    pub(super) fn carry(&mut self, step: &mut Step, place: Place, cell: Cell, to_cell: bool) {
        let (isa, out) = (self.isa, &mut self.out);
        match place {
            Place::Register(register) => {
                for (at, member) in (0..).zip(register.members()) {
                    let address = cell.address().plus(at * member.bytes);
                    if to_cell {
                        isa.store(out, member, address)
                    } else {
                        isa.load(out, member, address)
                    }
                }
            }
            Place::Memory(address, bytes) => {
                let (to, from) =
                    if to_cell { (cell.address(), address) } else { (address, cell.address()) };
                let (Address::Stack(offset) | Address::Tape(offset)) = address;
                let width = (1 << (offset | bytes).trailing_zeros().min(3)).min(isa.facts().word);
                self.borrowing(step, |out, borrowed| {
                    let part = Register { bytes: width, ..borrowed };
                    for at in (0..bytes).step_by(width as usize) {
                        isa.load(out, part, from.plus(at));
                        isa.store(out, part, to.plus(at));
                    }
                });
            }
        }
    }

    /// Lends out a general register, and then gives it back its bits.
    pub(super) fn borrowing(&mut self, step: &mut Step, write: impl FnOnce(&mut Text, Register)) {
        let borrowed = Register::new(File::General, 0, self.isa.facts().word);
        let kept = step.cell(borrowed.bytes).address();
        self.isa.store(&mut self.out, borrowed, kept);
        write(&mut self.out, borrowed);
        self.isa.load(&mut self.out, borrowed, kept);
    }

    pub(super) fn probe(&mut self, step: &mut Step, place: Place) -> Cell {
        let cell = step.cell(place.bytes());
        self.carry(step, place, cell, true);
        cell
    }

    fn probe_entry(&mut self) -> Result<(), Unrunnable> {
        let operands = self.subject.parts().1.insts.iter().flat_map(|inst| &inst.operands);
        let mut named: Vec<Reg> = operands
            .filter_map(|operand| match operand.var {
                Var::Physical(reg) if operand.reads() => Some(reg),
                _ => None,
            })
            .collect();
        named.sort_unstable();
        named.dedup();
        self.step(Site::Function, Step::default(), |this, step| {
            for reg in named {
                let cell = this.readable(reg).map(|real| this.probe(step, Place::Register(real)));
                this.entry.extend(cell.map(|cell| (reg, cell)));
            }
            Ok(())
        })
    }

    fn block(&mut self, block: BlockId) -> Result<(), Unrunnable> {
        let (subject, index) = (self.subject, self.index);
        let (_, function, allocation) = subject.parts();
        self.out.label(format_args!(".Lf{index}_{block}"));
        for packet in function.packets(block) {
            subject.edits_before(packet.start).try_for_each(|(id, edit)| self.edit(id, edit))?;
            let ids = (packet.start.index()..packet.end.index()).map(InstId::new);
            let kept = ids.filter(|&id| allocation.forms[id] != Form::Deleted);
            let members = kept
                .map(|id| Placed::new(self, id, allocation.forms[id], &allocation.locations[id]));
            self.packet(Site::Inst(packet.start), members.collect::<Result<_, _>>()?)?;
        }
        let succs = &function.blocks[block].succs;
        let edges = (0..succs.len()).map(|edge| format!(".Lf{index}_{block}_{edge}"));
        let labels: Vec<String> = edges.chain([format!(".Lf{index}_exit")]).collect();
        if !succs.is_empty() {
            self.step(Site::Block(block), Step::default(), |this, step| {
                let choice = step.cell(4);
                step.choice = Some(choice);
                this.isa.dispatch(&mut this.out, choice.offset, &labels);
                Ok(())
            })?;
        }
        for (edge, succ) in succs.iter().enumerate() {
            self.out.label(&labels[edge]);
            subject.edits_on(block, edge).try_for_each(|(id, edit)| self.edit(id, edit))?;
            self.jump(format_args!(".Lf{index}_{}", succ.target));
        }
        if succs.is_empty() {
            self.jump(format_args!("{}", labels[0]));
        }
        Ok(())
    }

    fn jump(&mut self, label: std::fmt::Arguments) {
        let jump = self.isa.facts().jump;
        self.out.own(|out| asm!(out, "{jump} {label}"));
    }

    fn edit(&mut self, id: EditId, edit: &Edit) -> Result<(), Unrunnable> {
        match edit {
            Edit::Move(edit) => {
                let via = edit
                    .via
                    .iter()
                    .map(|&reg| self.writable(reg))
                    .collect::<Result<Vec<_>, _>>()?;
                let ends = self.place(edit.to, true)?.zip(self.place(edit.from, false)?);
                self.marks.push((self.out.text.len(), Site::Edit(id)));
                // The one move between slots that the rules admit stands for no code.
                if let Some((to, from)) =
                    ends.filter(|ends| !matches!(ends, (Place::Memory(..), Place::Memory(..))))
                {
                    self.out.own(|out| self.isa.edit(out, to, from, edit.extend, &via));
                }
                Ok(())
            }
            Edit::Remat(remat) => {
                let repeat = Placed::new(self, remat.inst, Form::AsWritten, &remat.locations)?;
                self.packet(Site::Edit(id), vec![repeat])
            }
            _ => unreachable!("the rules admit no other edit"),
        }
    }
}
