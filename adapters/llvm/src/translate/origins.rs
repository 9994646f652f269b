//! Where in the MIR each part of a case comes from.

use std::sync::LazyLock;

use index_vec::IndexVec;
use regex_lite::{Captures, Regex};
use regproof_ir::{BlockId, EditId, InstId, Location, Site, Value};
use smol_str::{SmolStr, format_smolstr};

use super::step::OpId;
use crate::mir::Span;

/// An access that runs past the end of its spill slot is put this far on, outside any frame.
pub const OUTSIDE: u32 = 1 << 30;

/// A name in a message about a case: a value, a register that would look like one but for its
/// suffix, or a slot. What is quoted is matched first, so that it is left as it is.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"`[^`]*`|\bv(?<value>\d+)\b|\b(?<register>v\d+)_reg\b|slot\((?<slot>\d+), \d+\)";
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Default)]
pub struct Origins {
    pub insts: IndexVec<InstId, Origin>,
    /// The text from after the pass that each edit comes from.
    pub edits: IndexVec<EditId, Span>,
    /// The MIR's name for what each value stands for.
    pub values: IndexVec<Value, String>,
    /// What the frame holds, in order.
    pub areas: Vec<Area>,
    /// The block of the case that each of LLVM's starts with, in order.
    pub blocks: Vec<BlockId>,
    overruns: Vec<Overrun>,
}

/// Where an instruction of the case comes from.
pub struct Origin {
    pub before: Span,
    /// One that is deleted has none.
    pub after: Option<Span>,
    /// These are known only for a pair of ops.
    pub operands: Vec<Spans>,
    pub partnership: Option<Partnership>,
}

/// The text of one thing before the pass, and after it.
#[derive(Clone, Default)]
pub struct Spans {
    pub before: Span,
    pub after: Span,
}

/// How much was left to choice when two ops became one instruction.
#[derive(Clone, Copy)]
pub struct Partnership {
    /// The op from after the pass.
    pub op: OpId,
    /// The number of ops that it could have been paired with.
    pub candidates: usize,
    /// The number of ways to read it as its partner.
    pub readings: usize,
}

/// Some bytes of the frame, up to the next area.
pub struct Area {
    pub offset: u32,
    pub name: String,
}

/// An access that has been put [`OUTSIDE`].
struct Overrun {
    site: Site,
    offset: u32,
}

/// The name that one of LLVM's registers has in a case. It is LLVM's own, unless a message would
/// then not tell the register from a value.
pub fn register_name(name: &str) -> SmolStr {
    let looks_like_value = name.strip_prefix('v').is_some_and(|rest| rest.parse::<u32>().is_ok());
    if looks_like_value { format_smolstr!("{name}_reg") } else { name.into() }
}

impl Origins {
    /// Those of the instructions that are pairs of ops, in order.
    pub fn partnerships(&self) -> impl Iterator<Item = &Partnership> {
        self.insts.iter().filter_map(|origin| origin.partnership.as_ref())
    }

    /// Takes note that a site accesses a location, in case that is an overrun.
    pub fn note_access(&mut self, site: Site, location: Location) {
        if let Location::Slot(slot) = location
            && slot.offset >= OUTSIDE
        {
            self.overruns.push(Overrun { site, offset: slot.offset });
        }
    }

    /// The name of the spill slot that a site runs past the end of.
    pub fn overrun_at(&self, site: Site) -> Option<&str> {
        let overrun = self.overruns.iter().find(|overrun| overrun.site == site)?;
        self.area_name(overrun.offset)
    }

    fn area_name(&self, offset: u32) -> Option<&str> {
        let area = self.areas.iter().rfind(|area| area.offset <= offset % OUTSIDE)?;
        Some(&area.name)
    }

    /// A text with the MIR's names in place of the case's. An oracle's message is a string, so this
    /// goes by how the case's names are spelt, and not by the words around them.
    pub fn in_mir_terms(&self, text: &str) -> String {
        let rename = |found: &Captures| self.mir_name(found).unwrap_or(&found[0]).to_owned();
        NAME.replace_all(text, rename).into()
    }

    fn mir_name<'t>(&'t self, found: &Captures<'t>) -> Option<&'t str> {
        if let Some(number) = found.name("value") {
            let value = Value::from_raw(number.as_str().parse().ok()?);
            return self.values.get(value).map(String::as_str);
        }
        if let Some(offset) = found.name("slot") {
            return self.area_name(offset.as_str().parse().ok()?);
        }
        Some(found.name("register")?.as_str())
    }

    /// The text from before the pass that a site stands for.
    pub fn span_before(&self, site: Site) -> Option<Span> {
        if let Some(spans) = self.operand_spans(site) {
            return Some(spans.before.clone());
        }
        match site {
            Site::Inst(inst) | Site::Operand(inst, _) => Some(self.insts[inst].before.clone()),
            _ => None,
        }
    }

    /// The text from after the pass that a site stands for.
    pub fn span_after(&self, site: Site) -> Option<Span> {
        if let Some(spans) = self.operand_spans(site) {
            return Some(spans.after.clone());
        }
        match site {
            Site::Inst(inst) | Site::Operand(inst, _) => self.insts[inst].after.clone(),
            Site::Edit(edit) => Some(self.edits[edit].clone()),
            _ => None,
        }
    }

    fn operand_spans(&self, site: Site) -> Option<&Spans> {
        let Site::Operand(inst, index) = site else { return None };
        self.insts[inst].operands.get(index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_and_slots_are_renamed_and_registers_and_quotations_are_not() {
        let mut origins = Origins::default();
        origins.values.extend(["%7".into(), "%8".into()]);
        origins.areas.push(Area { offset: 0, name: "%stack.0".into() });
        origins.areas.push(Area { offset: 8, name: "%stack.1".into() });
        let text = format!(
            "`v0` reads v0 from {}, v1 from slot(12, 4), v2 from {} and slot({OUTSIDE}, 8)",
            register_name("v1"),
            register_name("vq1"),
        );
        assert_eq!(
            origins.in_mir_terms(&text),
            "`v0` reads %7 from v1, %8 from %stack.1, v2 from vq1 and %stack.0"
        );
    }
}
