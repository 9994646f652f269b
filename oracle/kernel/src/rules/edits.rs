//! Whether the machine has an instruction for a move, a spill or a reload.

use regproof_ir::{Extend, Fault, Location, Move, Reg, Rule, Site, Slot, Spill};

use super::context::Rules;

/// The source or the destination of a move.
#[derive(Clone, Copy)]
enum End {
    Register(Reg),
    Memory(Memory),
}

#[derive(Clone, Copy)]
enum Memory {
    Slot(Slot),
    /// A stack slot outside the frame, which the machine names as it does a register.
    Fixed(Reg),
}

/// Why no instruction does a move.
#[derive(Clone, Copy)]
enum Impossible {
    Nowhere,
    MemoryToMemory,
    NoRegisterMove,
    OtherClass,
    NoExtendingLoad,
    NoSpill,
    Width,
    WrongVia,
}

impl Impossible {
    fn in_words(self) -> &'static str {
        match self {
            Self::Nowhere => "one end is nowhere",
            Self::MemoryToMemory => "no move goes from memory to memory",
            Self::NoRegisterMove => "no move joins these registers",
            Self::OtherClass => "the fixed stack slot stores another class",
            Self::NoExtendingLoad => "it has no such extending load",
            Self::NoSpill => "no spill or reload takes that register",
            Self::Width => "the two differ in width",
            Self::WrongVia => "it does not go through the registers that its `spill` line names",
        }
    }
}

/// The memory that a move touches, and what its offset must be a multiple of.
struct MemoryAccess {
    memory: Memory,
    align: u32,
}

impl Rules<'_> {
    /// Checks a move that the allocator added: it exists, and writes only registers that it may.
    pub(super) fn check_move(&self, edit: &Move, site: Site) -> Result<(), Fault> {
        self.transfer(edit, site)?;
        match edit.to {
            Location::Reg(reg) => self.check_writable(reg, site)?,
            Location::None | Location::Slot(_) => {}
        }
        for &via in &edit.via {
            self.check_writable(via, site)?;
        }
        Ok(())
    }

    fn check_writable(&self, reg: Reg, site: Site) -> Result<(), Fault> {
        let register = &self.machine[reg];
        if self.machine.is_reserved(reg) {
            let message = format!("an edit writes {}, which is reserved", register.name);
            return Err(Fault::new(Rule::NoSuchEdit, site, message));
        }
        self.check_saved(&register.footprint, site)
    }

    /// Checks that the machine can do this move, spill or reload, and blames `site` if it can't.
    pub fn transfer(&self, edit: &Move, site: Site) -> Result<(), Fault> {
        match self.select_instruction(edit) {
            Ok(Some(MemoryAccess { memory: Memory::Slot(slot), align })) => {
                self.check_slot(slot, align, site)
            }
            Ok(Some(MemoryAccess { memory: Memory::Fixed(_), .. }) | None) => Ok(()),
            Err(impossible) => {
                let from = self.machine.location_name(edit.from);
                let to = self.machine.location_name(edit.to);
                let why = impossible.in_words();
                let message = format!("the machine can't move {from} to {to}: {why}");
                Err(Fault::new(Rule::NoSuchEdit, site, message))
            }
        }
    }

    /// Finds the instruction for a move, and gives the access to memory that it makes, if any.
    fn select_instruction(&self, edit: &Move) -> Result<Option<MemoryAccess>, Impossible> {
        let is_plain = edit.extend.is_none() && edit.via.is_empty();
        match (self.end(edit.to)?, self.end(edit.from)?) {
            (End::Register(to), End::Register(from)) => {
                if !is_plain || !self.machine.can_move(to, from) {
                    return Err(Impossible::NoRegisterMove);
                }
                Ok(None)
            }
            (End::Memory(memory), End::Memory(_)) => {
                // A move from a slot to itself stands for no code at all. regalloc2 documents that
                // it may emit such moves.
                if !is_plain || edit.to != edit.from {
                    return Err(Impossible::MemoryToMemory);
                }
                Ok(Some(MemoryAccess { memory, align: 1 }))
            }
            (End::Register(reg), End::Memory(memory)) => {
                // A machine may have a store of a reserved register, but no load of one.
                if self.machine.is_reserved(reg) {
                    return Err(Impossible::NoSpill);
                }
                self.check_stored_class(reg, memory)?;
                let align = match edit.extend {
                    Some(extend) => self.extending_load_alignment(edit, reg, extend)?,
                    None => self.spill_alignment(edit, reg)?,
                };
                Ok(Some(MemoryAccess { memory, align }))
            }
            (End::Memory(memory), End::Register(reg)) => {
                self.check_stored_class(reg, memory)?;
                if edit.extend.is_some() {
                    return Err(Impossible::NoExtendingLoad);
                }
                Ok(Some(MemoryAccess { memory, align: self.spill_alignment(edit, reg)? }))
            }
        }
    }

    fn end(&self, location: Location) -> Result<End, Impossible> {
        match location {
            Location::None => Err(Impossible::Nowhere),
            Location::Reg(reg) if self.machine[reg].memory.is_some() => {
                Ok(End::Memory(Memory::Fixed(reg)))
            }
            Location::Reg(reg) => Ok(End::Register(reg)),
            Location::Slot(slot) => Ok(End::Memory(Memory::Slot(slot))),
        }
    }

    /// A slot of the frame takes any register, and a fixed one only those of one class.
    fn check_stored_class(&self, reg: Reg, memory: Memory) -> Result<(), Impossible> {
        let stored = match memory {
            Memory::Slot(_) => None,
            Memory::Fixed(slot) => self.machine[slot].memory,
        };
        if stored.is_some_and(|class| !self.machine.is_member(class, reg)) {
            return Err(Impossible::OtherClass);
        }
        Ok(())
    }

    /// The alignment for a reload that is narrower than `reg`. A machine file gives such loads none.
    fn extending_load_alignment(
        &self,
        edit: &Move,
        reg: Reg,
        extend: Extend,
    ) -> Result<u32, Impossible> {
        let machine = self.machine;
        let bytes = machine.location_bytes(edit.from);
        let exists = machine.extending_loads().iter().any(|load| {
            load.bytes == bytes && load.extend == extend && machine.is_member(load.class, reg)
        });
        if !exists || !edit.via.is_empty() {
            return Err(Impossible::NoExtendingLoad);
        }
        Ok(1)
    }

    /// The alignment for a spill or a reload of all of `reg`.
    fn spill_alignment(&self, edit: &Move, reg: Reg) -> Result<u32, Impossible> {
        let spill = self.machine.spill_of(reg).ok_or(Impossible::NoSpill)?;
        if self.machine.location_bytes(edit.to) != self.machine.location_bytes(edit.from) {
            return Err(Impossible::Width);
        }
        if !self.goes_through(spill, reg, &edit.via) {
            return Err(Impossible::WrongVia);
        }
        Ok(spill.align)
    }

    /// Some registers, such as Hexagon's predicates, reach memory only through others. This is
    /// whether `via` has one of each class that `spill` asks for, apart from `reg` and each other.
    fn goes_through(&self, spill: &Spill, reg: Reg, via: &[Reg]) -> bool {
        let machine = self.machine;
        if via.len() != spill.via.len() {
            return false;
        }
        let mut taken = machine[reg].footprint;
        for (&class, &via) in spill.via.iter().zip(via) {
            if !machine.is_member(class, via) || machine[via].footprint.intersects(&taken) {
                return false;
            }
            taken |= machine[via].footprint;
        }
        true
    }
}
