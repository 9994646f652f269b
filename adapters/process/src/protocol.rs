//! The messages of the `cmd:` protocol: one JSON object a line. `docs/allocators.md` describes it.
//!
//! regproof writes [`Hello`], and the allocator answers with its [`Capabilities`]. From then on each
//! [`Request`] gets one [`Reply`]. A request is complete, unless the allocator has offered to keep
//! machines. Both ends ignore fields that they do not know, so a release may add some, though not
//! inside a function or an allocation.
//!
//! The comments on these types are the descriptions in `docs/protocol.schema.json`.

use std::fmt;

use regproof_ir::syntax;
use schemars::JsonSchema;
use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::machine_tables::MachineTables;

/// The version that this release speaks.
pub const VERSION: u32 = 1;

/// The first line that regproof writes.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Hello {
    /// The newest version of the protocol that regproof speaks.
    pub protocol: u32,
}

/// The first line that the allocator writes.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Capabilities {
    /// The version of the protocol that the allocator speaks.
    pub protocol: u32,
    /// The name by which `expect` lines know it.
    pub name: String,
    /// The features that its input may contain.
    #[schemars(with = "Vec<regproof_ir::Feature>")]
    pub features: Vec<String>,
    /// It lists the callee-saved registers that it writes. Otherwise regproof fills in an empty list.
    #[serde(default)]
    pub saves: bool,
    /// It keeps the machines that it is sent, so each comes only once, with a `machine_id`.
    #[serde(default)]
    pub machine_once: bool,
    /// Any text that changes whenever the allocator does, such as a commit's hash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub build: Option<serde_json::Value>,
}

/// A function to allocate.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Request")]
pub struct Request<M> {
    /// A number for the reply to repeat.
    pub id: u64,
    /// With `machine_once`, a number that stands for one machine for as long as the process lives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine_id: Option<u64>,
    /// The machine. It is left out only if an earlier request gave it under this `machine_id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<M>,
    /// A `machine_id` that will not come again. To heed this is to hold at most 16 machines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forget_machine: Option<u64>,
    /// The function. Every operand gives its class, timing and constraint.
    pub function: syntax::Function,
}

/// The answer to a request.
#[derive(Serialize, JsonSchema)]
pub struct Reply {
    /// The request's number.
    pub id: u64,
    #[serde(flatten)]
    pub answer: Answer,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// The allocation.
    Allocation(syntax::Allocation),
    /// Why the allocator holds that there is none.
    GaveUp(String),
    /// What in the function it does not take.
    Unsupported(String),
    /// An internal error that it has survived.
    Crash(String),
    /// Why what it made is no allocation.
    Malformed(String),
}

/// Serde reads a flattened field from a buffer in which keys are only strings. An allocation's
/// `forms` has numbers for keys, so a reply is read straight from the line.
impl<'de> Deserialize<'de> for Reply {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ReplyVisitor)
    }
}

struct ReplyVisitor;

impl<'de> Visitor<'de> for ReplyVisitor {
    type Value = Reply;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with an id and an answer")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Reply, A::Error> {
        let mut id = None;
        let mut answer = None;
        while let Some(name) = fields.next_key::<String>()? {
            // Of several answers, the first counts.
            match (name.as_str(), &answer) {
                ("id", _) => id = Some(fields.next_value()?),
                ("allocation", None) => answer = Some(Answer::Allocation(fields.next_value()?)),
                ("gave_up", None) => answer = Some(Answer::GaveUp(fields.next_value()?)),
                ("unsupported", None) => answer = Some(Answer::Unsupported(fields.next_value()?)),
                ("crash", None) => answer = Some(Answer::Crash(fields.next_value()?)),
                ("malformed", None) => answer = Some(Answer::Malformed(fields.next_value()?)),
                _ => _ = fields.next_value::<IgnoredAny>()?,
            }
        }
        Ok(Reply {
            id: id.ok_or_else(|| de::Error::missing_field("id"))?,
            answer: answer.ok_or_else(|| de::Error::missing_field("allocation"))?,
        })
    }
}

/// The JSON Schema that every line of the `cmd:` protocol matches, in either direction.
pub fn protocol_schema() -> String {
    /// A line of regproof's protocol for external allocators, version 1.
    #[derive(JsonSchema)]
    #[serde(untagged)]
    #[expect(dead_code, reason = "only its schema is used")]
    enum Line<'a> {
        Capabilities(Capabilities),
        Hello(Hello),
        Request(Box<Request<MachineTables<'a>>>),
        Reply(Reply),
    }
    serde_json::to_string_pretty(&schemars::schema_for!(Line)).expect("a schema is plain data")
}
