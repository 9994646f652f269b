//! LLVM's registers, classes and sub-register indices for those of a built-in machine.

use regproof_ir::{ClassId, Machine, Reg, SubReg};

use crate::tables::{RegisterClassId, RegisterId, Tables};
use crate::unsupported::Unsupported;

#[derive(Clone, Copy)]
pub struct Names<'c> {
    pub tables: &'static Tables,
    pub machine: &'c Machine,
}

/// A part of a class's registers.
pub struct Part {
    pub index: &'static str,
    /// The largest subclass whose registers all have it.
    pub whole: RegisterClassId,
    /// The class of the part itself.
    pub class: RegisterClassId,
    /// It is a register that [is secluded](Names::is_secluded).
    pub is_secluded: bool,
}

impl Names<'_> {
    /// Gives nothing for a register that the MIR must not name.
    pub fn register(self, reg: Reg) -> Option<RegisterId> {
        let target = self.tables.target;
        let name = self.machine[reg].name.as_str();
        if target.idioms().never_named.contains(&name) {
            return None;
        }
        self.tables.register(&target.register_name(name))
    }

    pub fn class(self, class: ClassId) -> Result<RegisterClassId, Unsupported> {
        let name = &self.machine[class].name;
        let found = self.tables.class(self.tables.target.class_name(name));
        found.ok_or_else(|| Unsupported::Class(name.to_string()))
    }

    /// LLVM's class for the first of the machine's that has a register.
    pub fn class_with(self, reg: RegisterId) -> Option<RegisterClassId> {
        let mut classes = self.machine.classes().indices().filter_map(|it| self.class(it).ok());
        classes.find(|&class| self.tables.classes[class].members.contains(&reg))
    }

    /// Whether LLVM never allocates a register, as only some of its width can be copied to it.
    pub fn is_secluded(self, reg: RegisterId) -> bool {
        self.tables.target.idioms().never_allocated.contains(&self.tables.registers[reg].name)
    }

    /// Whether the target has an instruction that copies from one class to another.
    pub fn can_move(self, to: RegisterClassId, from: RegisterClassId) -> bool {
        if self.common_subclass(from, to).is_some() {
            return true;
        }
        let example = |class: RegisterClassId| {
            let members = &self.tables.classes[class].members;
            let ours = self.machine.classes().iter().flat_map(|class| &class.members);
            ours.copied().find(|&reg| self.register(reg).is_some_and(|it| members.contains(&it)))
        };
        example(to).zip(example(from)).is_some_and(|(to, from)| self.machine.can_move(to, from))
    }

    /// The largest subclass of `a` whose registers are all in `b`.
    pub fn common_subclass(
        self,
        a: RegisterClassId,
        b: RegisterClassId,
    ) -> Option<RegisterClassId> {
        self.subclass(a, |reg| self.tables.classes[b].members.contains(&reg))
    }

    /// The largest subclass of `class` whose registers all pass a test.
    fn subclass(
        self,
        class: RegisterClassId,
        test: impl Fn(RegisterId) -> bool,
    ) -> Option<RegisterClassId> {
        let own = &self.tables.classes[class];
        if own.members.iter().all(|&reg| test(reg)) {
            return Some(class);
        }
        let mut largest = None;
        let mut largest_size = 0;
        for (id, other) in self.tables.classes.iter_enumerated() {
            if other.bytes == own.bytes
                && other.members.len() > largest_size
                && other.members.iter().all(|&reg| own.members.contains(&reg) && test(reg))
            {
                largest = Some(id);
                largest_size = other.members.len();
            }
        }
        largest
    }

    pub fn part(self, class: ClassId, part: SubReg) -> Result<Part, Unsupported> {
        for &example in &self.machine[class].members {
            if let Some(found) = self.part_like(class, part, example) {
                return Ok(found);
            }
        }
        Err(Unsupported::Part(self.machine[part].name.to_string()))
    }

    /// The part of a class, going by one of its registers. LLVM's index is the one that leads from
    /// that register to the same part as ours does.
    fn part_like(self, class: ClassId, part: SubReg, example: Reg) -> Option<Part> {
        let Self { tables, machine } = self;
        let inner = machine.part(example, part)?;
        let their_inner = self.register(inner)?;
        let their_parts = &tables.registers[self.register(example)?].parts;
        let index = their_parts.iter().find(|part| part.register == their_inner)?.index;
        let has_part = |reg| tables.part(reg, index).is_some();
        let whole = self.subclass(self.class(class).ok()?, has_part)?;
        let inner_class = machine.classes().indices().find(|&it| machine.is_member(it, inner))?;
        Some(Part {
            index,
            whole,
            class: self.class(inner_class).ok()?,
            is_secluded: self.is_secluded(their_inner),
        })
    }
}
