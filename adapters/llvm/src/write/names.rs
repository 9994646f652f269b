//! LLVM's registers, classes and sub-register indices for those of a built-in machine.

use std::cmp::Reverse;

use regproof_ir::{ClassId, Machine, Reg, SubReg};

use crate::Unsupported;
use crate::tables::{RegisterClassId, RegisterId, Tables};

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
}

impl Names<'_> {
    /// Hexagon's `c4` has none: LLVM reserves it, and still allocates the predicates inside it.
    pub fn register(self, reg: Reg) -> Option<RegisterId> {
        let name = &self.machine[reg].name;
        self.tables
            .register(&name.replace("x29", "fp").replace("x30", "lr"))
            .filter(|_| name != "c4")
    }

    pub fn class(self, class: ClassId) -> Result<RegisterClassId, Unsupported> {
        let name = &self.machine[class].name;
        let found = self.tables.class(name).or_else(|| self.tables.class(&format!("{name}class")));
        found.ok_or_else(|| Unsupported::Class(name.to_string()))
    }

    /// The largest subclass of `class` whose registers all pass a test.
    pub fn subclass(
        self,
        class: RegisterClassId,
        test: impl Fn(RegisterId) -> bool,
    ) -> Option<RegisterClassId> {
        let (classes, own) = (&self.tables.classes, &self.tables.classes[class]);
        if own.members.iter().all(|&reg| test(reg)) {
            return Some(class);
        }
        let fits = |&other: &RegisterClassId| {
            classes[other].bytes == own.bytes
                && classes[other].members.iter().all(|&reg| own.members.contains(&reg) && test(reg))
        };
        classes.indices().filter(fits).min_by_key(|&other| Reverse(classes[other].members.len()))
    }

    pub fn common(self, a: RegisterClassId, b: RegisterClassId) -> Option<RegisterClassId> {
        self.subclass(a, |reg| self.tables.classes[b].members.contains(&reg))
    }

    pub fn part(self, class: ClassId, part: SubReg) -> Result<Part, Unsupported> {
        let (tables, machine) = (self.tables, self.machine);
        let found = machine[class].members.iter().find_map(|&whole| {
            let inner = machine.part(whole, part)?;
            let (named, parts) =
                (self.register(inner)?, &tables.registers[self.register(whole)?].parts);
            let index = parts.iter().find(|&&(_, reg)| reg == named)?.0;
            let whole =
                self.subclass(self.class(class).ok()?, |reg| tables.part(reg, index).is_some())?;
            Some(Part {
                index,
                whole,
                class: self
                    .class(
                        machine
                            .classes()
                            .indices()
                            .find(|&other| machine.is_member(other, inner))?,
                    )
                    .ok()?,
            })
        });
        found.ok_or_else(|| Unsupported::Part(machine[part].name.to_string()))
    }
}
