//! Binds the names in a machine file to the registers, conventions and instructions of a processor.
//!
//! Only names and widths cross over. A function that would write a register that the test works in
//! is refused here, so the probes can rely on theirs.

use index_vec::IndexVec;
use regproof_ir::{ConventionId, Function, Inst, Location, Machine, Reg};

use super::isa::{Convention, Isa};
use super::op::Op;
use super::register::{Address, File, Place, Register};
use super::unrunnable::Unrunnable;

pub struct Binding<'a> {
    pub isa: &'static dyn Isa,
    pub machine: &'a Machine,
    pub function: &'a Function,
    registers: IndexVec<Reg, Register>,
    whole_registers: Vec<Register>,
}

impl<'a> Binding<'a> {
    /// `isa` must have every register of the machine.
    pub fn new(isa: &'static dyn Isa, machine: &'a Machine, function: &'a Function) -> Self {
        let mut registers = IndexVec::new();
        for register in machine.registers() {
            registers.push(isa.register(&register.name).expect("the processor has each register"));
        }
        Self { isa, machine, function, registers, whole_registers: isa.whole_registers() }
    }

    pub fn convention(&self, id: ConventionId) -> Result<Convention, Unrunnable> {
        let name = &self.machine[id].name;
        let found = self.isa.conventions().into_iter().find(|known| known.name == name);
        found.ok_or_else(|| Unrunnable::UnknownConvention { name: name.clone() })
    }

    /// The real instruction that `inst` is, if any. A call is always one.
    pub fn op(&self, inst: &Inst) -> Option<&'static Op> {
        let found = self.isa.ops().iter().find(|op| op.matches(self.machine, self.function, inst));
        if found.is_none() && inst.call.is_some() { Some(self.isa.direct_call()) } else { found }
    }

    /// The whole register that `register` lies in, if a function may write it.
    pub fn whole_register(&self, register: Register) -> Option<Register> {
        self.whole_registers.iter().copied().find(|whole| whole.meets(register))
    }

    /// A register that the function reads, unless the test has taken it.
    pub fn readable(&self, reg: Reg) -> Option<Register> {
        let register = self.registers[reg];
        let taken = self.isa.facts().taken;
        let is_taken = register.file == File::General
            && register.members().any(|member| taken.contains(&member.number));
        if is_taken { None } else { Some(register) }
    }

    /// A register that the function writes.
    pub fn writable(&self, reg: Reg) -> Result<Register, Unrunnable> {
        match self.readable(reg) {
            Some(register) if !self.holds_stack_pointer(register) => Ok(register),
            _ => Err(Unrunnable::WritesTakenRegister { register: self.machine[reg].name.clone() }),
        }
    }

    fn holds_stack_pointer(&self, register: Register) -> bool {
        if register.count == 1 {
            return register.file == File::StackPointer;
        }
        // As a member of a tuple, it is a general register that is missing from the whole ones.
        register.members().any(|member| self.whole_register(member).is_none())
    }

    /// The place of a location that is only read. A register that the test has taken has none.
    pub fn source(&self, location: Location) -> Option<Place> {
        match location {
            Location::None => None,
            Location::Reg(reg) => self.readable(reg).map(Place::Register),
            Location::Slot(slot) => {
                let address = Address::Stack(slot.offset);
                Some(Place::Memory { address, bytes: slot.bytes.into() })
            }
        }
    }

    /// The place of a location that is written.
    pub fn destination(&self, location: Location) -> Result<Option<Place>, Unrunnable> {
        match location {
            Location::Reg(reg) => Ok(Some(Place::Register(self.writable(reg)?))),
            Location::None | Location::Slot(_) => Ok(self.source(location)),
        }
    }
}
