//! Writes an instruction as empty inline assembly with the same constraints.
//!
//! After its text and one word of flags, each operand of `INLINEASM` is a flag and a register. The
//! flag's layout is that of LLVM's `InlineAsm::Flag`.

use regproof_ir::{Inst, Timing};

use super::accesses::Access;
use super::writer::{Name, Virtual, Writer};
use crate::tables::{RegisterClassId, Tables};

/// The empty text, and the flag that says that it has side effects.
const HEAD: &str = "INLINEASM &\"\", 1";

/// The low half of a flag: its kind, and a count of one register.
const USE: u32 = 9;
const DEF: u32 = 10;
const EARLY_DEF: u32 = 11;

/// The high half is the number of a class plus one or, with this bit, the index of a tied def.
const TIED: u32 = 1 << 31;
const HIGH_HALF: u32 = 16;

/// An instruction that writes these registers, and reads nothing. A virtual one comes with its class.
pub fn opaque_defs(tables: &Tables, defs: &[(String, Option<RegisterClassId>)]) -> String {
    let mut text = HEAD.to_owned();
    for (name, class) in defs {
        text += &match class {
            Some(class) => format!(", {}, def {name}", class_flag(tables, *class) | DEF),
            None => format!(", {DEF}, implicit-def {name}"),
        };
    }
    text
}

fn class_flag(tables: &Tables, class: RegisterClassId) -> u32 {
    (tables.classes[class].number + 1) << HIGH_HALF
}

impl Writer<'_> {
    pub fn assembly(&mut self, inst: &Inst, all: &mut [Access]) {
        // A tied use has no class of its own in its flag, and takes its def's.
        for index in 0..all.len() {
            if let Some(def) = all[index].tied
                && let Name::Virtual(def) = all[def].name
            {
                self.confine(&mut all[index], self.classes[def]);
            }
        }

        let mut text = HEAD.to_owned();
        for access in all {
            text += ", ";
            text += &self.assembly_operand(access);
        }
        for &clobber in &inst.clobbers {
            if let Some(reg) = self.names.register(clobber) {
                text += &format!(", {DEF}, implicit-def {}", self.def_text(Name::Physical(reg)));
            }
        }
        self.line(text);
    }

    /// Writes an instruction that reads `source`, and gives the new register that it writes.
    pub fn bridge(&mut self, source: Name, class: RegisterClassId) -> Virtual {
        let result = self.classes.push(class);
        let def = opaque_defs(self.tables, &[(self.def_text(Name::Virtual(result)), Some(class))]);
        let flag = match source {
            Name::Virtual(register) => class_flag(self.tables, self.classes[register]) | USE,
            Name::Physical(_) => USE,
        };
        self.line(format_args!("{def}, {flag}, {}", self.use_text(source)));
        result
    }

    /// The flag and the register for an access.
    fn assembly_operand(&self, access: &Access) -> String {
        let name = self.access_text(access);
        let Name::Virtual(register) = access.name else {
            if access.def {
                return format!("{DEF}, implicit-def {name}");
            }
            return format!("{USE}, {name}");
        };
        if let Some(def) = access.tied {
            let flag = TIED | (def as u32) << HIGH_HALF | USE;
            // Two operands make the head, and the def's own flag comes before it.
            let position = 3 + 2 * def;
            return format!("{flag}, {name}(tied-def {position})");
        }
        let class = class_flag(self.tables, self.classes[register]);
        if !access.def {
            format!("{}, {name}", class | USE)
        } else if access.operand.timing == Timing::Early {
            format!("{}, def early-clobber {name}", class | EARLY_DEF)
        } else {
            format!("{}, def {name}", class | DEF)
        }
    }
}
