//! Tells from its instructions whether a function is still in SSA form.

use crate::mir::{Document, Function, Inst};
use crate::tables::Tables;

/// Whether a function has yet to be taken out of SSA form.
pub fn is_ssa(tables: &Tables, document: &Document) -> bool {
    let Ok(function) = Function::parse(tables.target, document) else { return false };
    function.insts().any(|inst| {
        matches!(inst.opcode, "PHI" | "REG_SEQUENCE" | "INSERT_SUBREG")
            || has_open_tie(tables, inst)
    })
}

/// Whether an instruction has a tied use that the two-address pass has yet to put in the virtual
/// register of its def.
fn has_open_tie(tables: &Tables, inst: &Inst) -> bool {
    let Some(form) = tables.form(inst.opcode) else { return false };
    let register = |index: usize| inst.operands.get(index)?.register;
    let virtual_name = |index: usize| Some(register(index).filter(|it| it.is_virtual())?.name);
    for (index, info) in form.operands.iter().enumerate() {
        if let Some(def) = info.tied
            && register(index).is_some_and(|input| !input.undef)
            && virtual_name(index) != virtual_name(def)
        {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_is_in_ssa_form_while_it_has_a_phi_or_an_open_tie() {
        for (line, expected) in [
            ("%0:gr32 = PHI %1, %bb.0", true),
            ("%0:gr32 = ADD32rr %1, %2", true),
            ("%0:gr32 = ADD32rr %0, %2", false),
            ("%0:gr32 = ADD32rr undef %1, %2", false),
            ("$eax = ADD32rr $eax, $ecx", false),
        ] {
            let text = format!("name: f\nbody: |\n  bb.0:\n    {line}\n");
            let document = Document::untagged("f".into(), text);
            assert_eq!(is_ssa(Tables::newest("x86-64"), &document), expected, "{line}");
        }
    }
}
