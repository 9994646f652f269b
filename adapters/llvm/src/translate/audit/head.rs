//! Compares the two heads key by key. A key that is not listed here must stay as it was, or is a
//! doubt.

use serde_norway::{Mapping, Value};

use super::{Audit, Change, Weight};
use crate::mir::{Function, Key};
use crate::translate::objections::Objections;
use crate::translate::read::meaning;
use crate::translate::step::Body;

/// The keys that are compared elsewhere. The classes of `registers` belong to their operands.
const ELSEWHERE: [&str; 4] = ["registers", "stack", "fixedStack", "constants"];

/// The keys that only a debugger's tables are made from.
const FOR_DEBUGGERS: [&str; 3] =
    ["tracksDebugUserValues", "debugValueSubstitutions", "entry_values"];

/// The keys that later passes write code by.
const BINDING: [&str; 12] = [
    "exposesReturnsTwice",
    "callsEHReturn",
    "callsUnwindInit",
    "hasEHCatchret",
    "hasEHContTarget",
    "hasEHScopes",
    "hasEHFunclets",
    "hasWinCFI",
    "calleeSavedRegisters",
    "calledGlobals",
    "jumpTable",
    "name",
];

/// The fields of `frameInfo` that the frame is laid out by. Its `maxAlignment` goes with the slots.
const FRAME_FIELDS: [&str; 21] = [
    "isFrameAddressTaken",
    "isReturnAddressTaken",
    "hasStackMap",
    "hasPatchPoint",
    "stackSize",
    "offsetAdjustment",
    "adjustsStack",
    "hasCalls",
    "framePointerPolicy",
    "stackProtector",
    "functionContext",
    "maxCallFrameSize",
    "cvBytesOfCalleeSavedRegisters",
    "hasOpaqueSPAdjustment",
    "hasVAStart",
    "hasMustTailInVarArgFunc",
    "hasTailCall",
    "isCalleeSavedInfoValid",
    "localFrameSize",
    "savePoint",
    "restorePoint",
];

pub fn audit(audit: &Audit, objections: &mut Objections) {
    let Audit { old_head, new_head, .. } = audit;
    for (index, key) in new_head.keys.iter().enumerate() {
        if new_head.keys[..index].iter().any(|earlier| earlier.name == key.name) {
            Weight::Doubt.raise(objections, Change::Duplicate(key.name.into()), None, None);
        }
    }
    let added = new_head.keys.iter().filter(|key| old_head.key(key.name).is_none());
    for name in old_head.keys.iter().chain(added).map(|key| key.name) {
        if !ELSEWHERE.contains(&name) && !FOR_DEBUGGERS.contains(&name) {
            compare(audit, name, objections);
        }
    }
    // All metadata is spelt alike in a literal. That of inline assembly is its place in the source.
    for inst in audit.after.function.insts().filter(|inst| !inst.is_inline_assembly()) {
        if inst.operands.iter().any(|operand| operand.text.starts_with('!')) {
            Weight::Doubt.raise(objections, Change::Metadata(inst.opcode.into()), None, None);
        }
    }
}

fn compare(audit: &Audit, name: &str, objections: &mut Objections) {
    let old_key = audit.old_head.key(name);
    let new_key = audit.new_head.key(name);
    // The same text means the same, unless it names something by a number.
    if let (Some(old), Some(new)) = (old_key, new_key)
        && old.text == new.text
        && !old.text.contains('%')
        && !old.text.contains("bb:")
    {
        return;
    }
    let weight = match (meant(audit.before, old_key), meant(audit.after, new_key)) {
        (Some(old), Some(new)) if old == new => return,
        (Some(old), Some(new)) => match (name, fields(&old), fields(&new)) {
            ("frameInfo" | "machineFunctionInfo", Some(old), Some(new)) => {
                return compare_fields(audit, name, &old, &new, objections);
            }
            _ => weigh(audit.after.function, name, &old, &new),
        },
        _ => Some(Weight::Doubt),
    };
    if let Some(weight) = weight {
        let [before, after] = [old_key, new_key].map(|key| key.map(Key::first_line));
        weight.raise(objections, Change::Key(name.into()), before, after);
    }
}

/// What it comes to that a key has changed, unless that is accounted for.
fn weigh(after: &Function, name: &str, old: &Value, new: &Value) -> Option<Weight> {
    // A pass may cease to claim a property, and may claim one that holds.
    let claim = |holds: bool| (new.as_bool() == Some(true) && !holds).then_some(Weight::Doubt);
    match name {
        "isSSA" => claim(false),
        "noPhis" => claim(after.insts().all(|inst| inst.opcode != "PHI")),
        "noVRegs" => claim(!after.has_virtual_registers()),
        // The virtual register of each is only a note from instruction selection.
        "liveins" => {
            let [old, new] = [old, new].map(|list| entries(list).iter().map(|entry| &entry["reg"]));
            (!old.eq(new)).then_some(Weight::Doubt)
        }
        // llc numbers them anew, and prints only those that some instruction still has.
        "machineMetadataNodes" => {
            let shape = |node: &Value| Some(node.as_str()?.replace(char::is_numeric, ""));
            let known: Vec<_> = entries(old).iter().map(shape).collect();
            entries(new).iter().any(|node| !known.contains(&shape(node))).then_some(Weight::Doubt)
        }
        "alignment" if new.as_u64() < old.as_u64() => Some(Weight::Violation),
        _ if BINDING.contains(&name) => Some(Weight::Violation),
        _ => Some(Weight::Doubt),
    }
}

fn compare_fields(
    audit: &Audit,
    key: &str,
    old: &Mapping,
    new: &Mapping,
    objections: &mut Objections,
) {
    let is_frame = key == "frameInfo";
    let binding =
        if is_frame { &FRAME_FIELDS } else { audit.before.tables.target.frames().function_info };
    for name in old.keys().chain(new.keys()) {
        let field = name.as_str().unwrap_or_default();
        if old.get(name) == new.get(name) || (is_frame && field == "maxAlignment") {
            continue;
        }
        let weight = if binding.contains(&field) { Weight::Violation } else { Weight::Doubt };
        let change = Change::Field { key: key.into(), field: field.into() };
        let before = audit.old_head.field(key, field);
        weight.raise(objections, change, before, audit.new_head.field(key, field));
    }
}

/// The fields of a mapping. A key that is not there has none.
fn fields(value: &Value) -> Option<Mapping> {
    if value.is_null() { Some(Mapping::new()) } else { value.as_mapping().cloned() }
}

fn entries(list: &Value) -> &[Value] {
    list.as_sequence().map_or(&[], Vec::as_slice)
}

/// The value of a key in words that do not change when llc numbers things anew, if it can be read.
fn meant(body: &Body, key: Option<&Key>) -> Option<Value> {
    let Some(key) = key else { return Some(Value::Null) };
    let mut value = key.value().ok()?;
    resolve(body, &mut value);
    Some(value)
}

fn resolve(body: &Body, value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Some(meaning) = meaning(body.function, text) {
                *text = meaning;
            }
        }
        Value::Sequence(items) => {
            for item in items {
                resolve(body, item);
            }
        }
        Value::Mapping(mapping) => {
            // An entry of a list is known by its place.
            mapping.remove("id");
            if let Some((block, call)) = call_site(body, mapping) {
                mapping.insert("bb".into(), format!("block {block}").into());
                mapping.insert("offset".into(), format!("call {call}").into());
            }
            for field in mapping.values_mut() {
                resolve(body, field);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::Tagged(_) => {}
    }
}

/// For an entry that names a call by a block's number and an offset, the position of the block, and
/// how many calls come before it there.
fn call_site(body: &Body, entry: &Mapping) -> Option<(usize, usize)> {
    let block = body.function.block(&format!("%bb.{}", entry.get("bb")?.as_u64()?))?;
    let offset = usize::try_from(entry.get("offset")?.as_u64()?).ok()?;
    let insts = body.function.blocks[block].insts.get(..=offset)?;
    let is_call = |opcode: &str| body.tables.form(opcode).is_some_and(|form| form.call);
    let (named, earlier) = insts.split_last()?;
    let calls = earlier.iter().filter(|inst| is_call(inst.opcode)).count();
    is_call(named.opcode).then_some((block, calls))
}

#[cfg(test)]
mod tests {
    use super::super::trial::{TARGETS, Trial, Verdict};
    use super::*;

    const HEAD: &str = "\
alignment: 16
exposesReturnsTwice: true
tracksRegLiveness: true
noVRegs: false
isSSA: false
tracksDebugUserValues: false
liveins:
  - { reg: '$a', virtual-reg: '%0' }
frameInfo:
  hasCalls: true
  stackProtector: '%stack.4.guard'
  later: 1
stack:
  - { id: 4, name: guard, size: 8 }
  - { id: 5, size: 8 }
machineFunctionInfo: {}
jumpTable:
  kind: block-address
  entries:
    - id: 0
      blocks: [ '%bb.0', '%bb.7' ]
";

    #[test]
    fn a_changed_key_is_accounted_for_or_is_an_objection() {
        let key = |name: &str| Change::Key(name.into());
        let field = |key: &str, field: &str| Change::Field { key: key.into(), field: field.into() };
        let wrong = Verdict::Wrong;
        let doubt = Verdict::Doubt;
        for (edits, expected) in [
            (&[("noVRegs: false", "noVRegs: true"), ("'%0'", "''")][..], Verdict::Clear),
            (&[("Values: false", "Values: true")], Verdict::Clear),
            (&[("id: 4", "id: 0"), ("stack.4", "stack.0"), ("bb.7", "bb.1")], Verdict::Clear),
            (&[("Twice: true", "Twice: false")], wrong(key("exposesReturnsTwice"))),
            (&[("exposesReturnsTwice: true\n", "")], wrong(key("exposesReturnsTwice"))),
            (&[("alignment: 16", "alignment: 1")], wrong(key("alignment"))),
            (&[("'%bb.0', '%bb.7'", "'%bb.7', '%bb.0'")], wrong(key("jumpTable"))),
            (&[("block-address", "inline")], wrong(key("jumpTable"))),
            (&[("hasCalls: true", "hasCalls: false")], wrong(field("frameInfo", "hasCalls"))),
            (&[("stack.4.guard", "stack.5")], wrong(field("frameInfo", "stackProtector"))),
            (&[("isSSA:", "calleeSavedRegisters: []\nisSSA:")], wrong(key("calleeSavedRegisters"))),
            (&[("later: 1", "later: 2")], doubt(field("frameInfo", "later"))),
            (&[("{}", "{ later: 1 }")], doubt(field("machineFunctionInfo", "later"))),
            (&[("isSSA: false", "isSSA: true")], doubt(key("isSSA"))),
            (&[("isSSA:", "later: 1\nisSSA:")], doubt(key("later"))),
            (&[("Liveness: true", "Liveness: false")], doubt(key("tracksRegLiveness"))),
            (&[("$a", "$b")], doubt(key("liveins"))),
            (&[("isSSA:", "alignment: 1\nisSSA:")], doubt(Change::Duplicate("alignment".into()))),
        ] {
            for target in TARGETS {
                assert_eq!(Trial::new(target, HEAD, "bb.7:").edited(edits), expected, "{edits:?}");
            }
        }
    }

    #[test]
    fn a_targets_own_fields_bind() {
        for (target, field) in
            TARGETS.into_iter().zip(["amxProgModel", "hasRedZone", "stackAlignBaseReg"])
        {
            let head = format!("machineFunctionInfo:\n  {field}: old\n");
            let change = Change::Field { key: "machineFunctionInfo".into(), field: field.into() };
            let verdict = Trial::new(target, &head, "").edited(&[("old", "new")]);
            assert_eq!(verdict, Verdict::Wrong(change));
        }
    }

    #[test]
    fn a_call_site_follows_its_call() {
        let head = "callSites:\n  - { bb: 0, offset: 0, fwdArgRegs: [] }\n";
        let trial = Trial::new("aarch64", head, "BL @a\nBL @b");
        let copy = ("BL @a", "$x0 = COPY $x1\n    BL @a");
        assert_eq!(trial.edited(&[copy, ("offset: 0", "offset: 1")]), Verdict::Clear);
        let moved = Verdict::Doubt(Change::Key("callSites".into()));
        assert_eq!(trial.edited(&[copy]), moved);
        assert_eq!(trial.edited(&[("offset: 0", "offset: 1")]), moved);
    }
}
