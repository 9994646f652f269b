//! The keys of a function's YAML that its instructions refer to.

use serde::Deserialize;

use super::operand::numbered;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Frame {
    /// The function's own variables and its spill slots: `%stack.N`.
    pub stack: Vec<Object>,
    /// What lies at a known offset, such as an argument: `%fixed-stack.N`.
    fixed_stack: Vec<Object>,
    /// The constant pool: `%const.N`.
    constants: Vec<Constant>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Object {
    pub id: u32,
    #[serde(rename = "type")]
    kind: String,
    pub offset: i64,
    pub size: u64,
    #[serde(rename = "stack-id")]
    stack: String,
    #[serde(rename = "isImmutable")]
    pub immutable: bool,
}

#[derive(Deserialize)]
struct Constant {
    id: u32,
    value: String,
}

impl Object {
    pub fn is_spill_slot(&self) -> bool {
        self.kind == "spill-slot"
    }

    /// Whether its size is multiplied by the processor's vector length.
    pub fn is_scalable(&self) -> bool {
        self.stack.starts_with("scalable")
    }
}

impl Frame {
    /// `head` is what a document has before its body.
    pub fn parse(head: &str) -> Result<Self, serde_norway::Error> {
        // Most of a head is its list of registers, so only the wanted keys go to the YAML parser.
        let mut yaml = String::new();
        let mut in_wanted_key = false;
        for line in head.split_inclusive('\n') {
            if !line.starts_with(' ') {
                in_wanted_key = matches!(line, "stack:\n" | "fixedStack:\n" | "constants:\n");
            }
            if in_wanted_key {
                yaml += line;
            }
        }
        if yaml.is_empty() {
            return Ok(Self::default());
        }
        serde_norway::from_str(&yaml)
    }

    /// The place of the object that an operand names, among those that are no spill slots.
    pub fn variable(&self, operand: &str) -> Option<usize> {
        let id = numbered(operand, "%stack.")?;
        self.stack
            .iter()
            .filter(|object| !object.is_spill_slot())
            .position(|object| object.id == id)
    }

    /// The fixed object that an operand names.
    pub fn fixed_object(&self, operand: &str) -> Option<&Object> {
        let id = numbered(operand, "%fixed-stack.")?;
        self.fixed_stack.iter().find(|object| object.id == id)
    }

    /// The type and value of the entry of the constant pool that an operand names.
    pub fn constant(&self, operand: &str) -> Option<&str> {
        let id = numbered(operand, "%const.")?;
        let constant = self.constants.iter().find(|constant| constant.id == id)?;
        Some(&constant.value)
    }
}
