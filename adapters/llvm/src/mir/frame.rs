//! The keys of a function's YAML that its instructions refer to.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_norway::Value;

use super::head::Head;
use super::operand::numbered;

/// The keys that a [`Frame`] is read from.
const KEYS: [&str; 5] = ["frameInfo", "stack", "fixedStack", "constants", "jumpTable"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Frame {
    #[serde(rename = "frameInfo")]
    pub info: Info,
    /// The function's own variables and its spill slots: `%stack.N`.
    pub stack: Vec<Object>,
    /// What lies at a known offset, such as an argument: `%fixed-stack.N`.
    pub fixed_stack: Vec<Object>,
    /// The constant pool: `%const.N`.
    pub constants: Vec<Constant>,
    jump_table: JumpTables,
}

/// What is said of the frame as a whole, as far as that bears on its objects.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Info {
    pub max_alignment: u64,
    #[serde(rename = "hasOpaqueSPAdjustment")]
    has_opaque_adjustment: bool,
    stack_size: u64,
    is_callee_saved_info_valid: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Object {
    pub id: u32,
    /// That of its `alloca` in the IR.
    pub name: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    pub offset: i64,
    /// Its place in the block of objects that were laid out early.
    pub local_offset: Option<i64>,
    pub size: u64,
    alignment: u64,
    stack_id: Option<String>,
    #[serde(rename = "isImmutable")]
    pub immutable: bool,
    #[serde(rename = "isAliased")]
    pub aliased: bool,
    /// The register that the prologue saves in it, with its `$`.
    pub callee_saved_register: String,
    callee_saved_restored: Option<bool>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
    /// See [`Frame::pin_spill_slots`].
    #[serde(skip)]
    pinned: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Constant {
    pub id: u32,
    /// With its type.
    pub value: String,
    /// With none, it has the one that its type prefers.
    pub alignment: Option<u64>,
    pub is_target_specific: bool,
    /// The fields that no release that we know has.
    #[serde(flatten)]
    pub unknown: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JumpTables {
    entries: Vec<JumpTable>,
}

#[derive(Deserialize)]
struct JumpTable {
    id: u32,
}

impl Object {
    /// `default`, `spill-slot` or `variable-sized`.
    pub fn kind(&self) -> &str {
        self.kind.as_deref().unwrap_or("default")
    }

    /// Whether it is a spill slot that the pass may use as it likes.
    pub fn is_spill_slot(&self) -> bool {
        self.kind() == "spill-slot" && !self.pinned
    }

    pub fn alignment(&self) -> u64 {
        self.alignment.max(1)
    }

    /// The part of the frame that it lies in.
    pub fn stack_id(&self) -> &str {
        self.stack_id.as_deref().unwrap_or("default")
    }

    /// Whether its size is multiplied by the processor's vector length.
    pub fn is_scalable(&self) -> bool {
        self.stack_id().starts_with("scalable")
    }

    /// Whether the epilogue takes its [register](Self::callee_saved_register) back from it.
    pub fn is_restored(&self) -> bool {
        self.callee_saved_restored.unwrap_or(true)
    }

    /// The fields that no release that we know has. Those for a debugger are not among them.
    pub fn unknown(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.others.iter().filter(|(name, _)| !name.starts_with("debug-info-"))
    }
}

impl Frame {
    /// `head` is what a document has before its body.
    pub fn parse(head: &str) -> Result<Self, serde_norway::Error> {
        let mut yaml = String::new();
        for key in Head::split(head).keys {
            if KEYS.contains(&key.name) && key.scalar() != "[]" {
                yaml += key.text;
            }
        }
        if yaml.is_empty() {
            return Ok(Self::default());
        }
        serde_norway::from_str(&yaml)
    }

    /// Whether the prologue and the epilogue have been written.
    pub fn is_laid_out(&self) -> bool {
        self.info.is_callee_saved_info_valid || self.info.stack_size > 0
    }

    /// Whether the stack pointer moves by amounts that are not known until the function runs.
    pub fn is_dynamic(&self) -> bool {
        self.info.has_opaque_adjustment
            || self.stack.iter().any(|object| object.kind() == "variable-sized")
    }

    /// Makes ordinary objects of the spill slots that are not the pass's to use, in the frames
    /// from before and after it. While a function has virtual registers, the slots that it has
    /// already are another pass's. Once its frame is laid out, code reaches them by their offsets.
    pub fn pin_spill_slots(before: &mut Self, after: &mut Self, has_virtual_registers: bool) {
        if !has_virtual_registers && !before.is_laid_out() {
            return;
        }
        // llc keeps the objects in their order, and puts new ones last.
        for object in after.stack.iter_mut().take(before.stack.len()).chain(&mut before.stack) {
            object.pinned = true;
        }
    }

    pub fn spill_slots(&self) -> impl Iterator<Item = &Object> {
        self.stack.iter().filter(|object| object.is_spill_slot())
    }

    /// The objects that are no spill slots, and not fixed.
    pub fn variables(&self) -> impl Iterator<Item = &Object> {
        self.stack.iter().filter(|object| !object.is_spill_slot())
    }

    /// The place among the [variables](Self::variables) of the one that an operand names.
    pub fn variable(&self, operand: &str) -> Option<usize> {
        let id = numbered(operand, "%stack.")?;
        self.variables().position(|object| object.id == id)
    }

    /// The fixed object that an operand names.
    pub fn fixed_object(&self, operand: &str) -> Option<&Object> {
        let id = numbered(operand, "%fixed-stack.")?;
        self.fixed_stack.iter().find(|object| object.id == id)
    }

    /// The entry of the constant pool that an operand names.
    pub fn pool_entry(&self, operand: &str) -> Option<&Constant> {
        let id = numbered(operand, "%const.")?;
        self.constants.iter().find(|constant| constant.id == id)
    }

    /// The type and value of that entry.
    pub fn constant(&self, operand: &str) -> Option<&str> {
        Some(&self.pool_entry(operand)?.value)
    }

    /// The place among the jump tables of the one that an operand names.
    pub fn jump_table(&self, operand: &str) -> Option<usize> {
        let id = numbered(operand, "%jump-table.")?;
        self.jump_table.entries.iter().position(|table| table.id == id)
    }
}
