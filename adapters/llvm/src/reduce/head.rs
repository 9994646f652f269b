//! The keys of a function that come before its body.

use std::rc::Rc;
use std::sync::LazyLock;

use regex_lite::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::numbering::Kind;
use crate::mir::numbered;

/// The fields of a stack object that refer to the IR, or that say what goes without saying.
static IDLE_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let fields = [
        r#"(name|debug-info-\w+): ('[^']*'|"[^"]*"|[^, ]*)"#,
        "(type|stack-id): default",
        r"offset: 0\b",
        "callee-saved-register: ''",
        "callee-saved-restored: true",
        r"is\w+: false",
    ];
    Regex::new(&format!(", ({})", fields.join("|"))).expect("the pattern is valid")
});

/// The keys that know instructions by their places, and that only debug information needs.
const BY_PLACE: [&str; 3] = ["callSites", "calledGlobals", "debugValueSubstitutions"];

/// The keys of which llc works out the value if they are left out.
const COMPUTED: [&str; 3] = ["noPhis", "isSSA", "noVRegs"];

/// The values that the other keys have if they are left out.
const DEFAULTS: [&str; 5] = ["false", "0", "''", "[]", "{}"];

/// Without it, LLVM's verifier does not look for reads of what is undefined.
const TRACKS_LIVENESS: &str = "tracksRegLiveness";

#[derive(Clone, Default)]
pub struct Head {
    pub tracks_liveness: bool,
    pub settings: Vec<Rc<Setting>>,
    pub tables: Rc<Vec<Table>>,
    /// The entries of the tables that go unless an instruction names them.
    pub spare: FxHashSet<(Kind, u32)>,
    hints: Rc<FxHashMap<u32, String>>,
}

/// A key with its value.
#[derive(PartialEq)]
pub struct Setting {
    /// The key that it is within, if any.
    pub group: Option<String>,
    /// Its lines.
    pub text: String,
}

/// A list of things that instructions name by number.
pub struct Table {
    pub kind: Kind,
    /// The lines before the first entry.
    pub opening: String,
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub id: u32,
    /// Its text before its id.
    pub lead: String,
    /// Its text after its id.
    pub rest: String,
}

/// Splits a text before each line that passes a test.
fn split_before(text: &str, opens: impl Fn(&str) -> bool) -> Vec<String> {
    let mut pieces: Vec<String> = Vec::new();
    for line in text.split_inclusive('\n') {
        match pieces.last_mut() {
            Some(piece) if !opens(line) => *piece += line,
            _ => pieces.push(line.into()),
        }
    }
    pieces
}

fn key_and_value(text: &str) -> (&str, &str) {
    let (key, value) = text.split_once(':').unwrap_or((text, ""));
    (key.trim(), value.trim())
}

impl Head {
    pub fn read(text: &str) -> Self {
        let mut head = Self::default();
        let mut tables = Vec::new();
        for piece in split_before(text, |line| !line.starts_with([' ', '\n'])) {
            let (key, value) = key_and_value(&piece);
            match key {
                "name" => {}
                TRACKS_LIVENESS => head.tracks_liveness = value == "true",
                "registers" => head.hints = Rc::new(hints(&piece)),
                "stack" => tables.push(Table::read(Kind::Stack, &piece)),
                "fixedStack" => tables.push(Table::read(Kind::FixedStack, &piece)),
                "constants" => tables.push(Table::read(Kind::Constant, &piece)),
                "jumpTable" => tables.push(Table::read(Kind::JumpTable, &piece)),
                "frameInfo" | "machineFunctionInfo" => {
                    let (_, members) = piece.split_once('\n').unwrap_or_default();
                    for member in split_before(members, |line| !line.starts_with("   ")) {
                        head.add(Some(key), &member);
                    }
                }
                _ if BY_PLACE.contains(&key) => {}
                _ => head.add(None, &piece),
            }
        }
        head.tables = Rc::new(tables);
        head
    }

    fn add(&mut self, group: Option<&str>, text: &str) {
        let (key, value) = key_and_value(text);
        if DEFAULTS.contains(&value) && !COMPUTED.contains(&key) {
            return;
        }
        let indentation = if group.is_some() { "  " } else { "" };
        let text = match text.lines().count() {
            1 => format!("{indentation}{key}: {value}\n"),
            _ => text.into(),
        };
        self.settings.push(Rc::new(Setting { group: group.map(Into::into), text }));
    }

    /// The hint of the virtual register that has a name.
    pub fn hint(&self, name: &str) -> Option<String> {
        self.hints.get(&name.parse().ok()?).cloned()
    }
}

fn hints(registers: &str) -> FxHashMap<u32, String> {
    let mut hints = FxHashMap::default();
    for entry in registers.split("- { ") {
        if let Some(id) = numbered(entry, "id: ")
            && let Some((_, rest)) = entry.split_once("preferred-register: '")
            && let Some((hint, _)) = rest.split_once('\'')
            && !hint.is_empty()
        {
            hints.insert(id, hint.into());
        }
    }
    hints
}

impl Table {
    fn read(kind: Kind, text: &str) -> Self {
        let mut pieces = split_before(text, |line| line.trim_start().starts_with("- ")).into_iter();
        let opening = pieces.next().unwrap_or_default();
        let mut entries = Vec::new();
        for piece in pieces {
            let Some((lead, rest)) = piece.split_once("id:") else { continue };
            let Some(id) = numbered(rest.trim_start(), "") else { continue };
            let mut rest = rest.trim_start().trim_start_matches(char::is_numeric).to_owned();
            if lead.contains('{') {
                let one_line = rest.split_whitespace().collect::<Vec<_>>().join(" ");
                rest = IDLE_FIELD.replace_all(&one_line, "").into_owned() + "\n";
            }
            entries.push(Entry { id, lead: format!("{lead}id: "), rest });
        }
        Self { kind, opening, entries }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_says_something_is_kept() {
        let head = Head::read(
            "name:   f
legalized:       false
isSSA:           false
registers:
  - { id: 3, class: a, preferred-register: '$b' }
frameInfo:
  hasCalls:        true
  stackSize:       0
stack:
  - { id: 7, name: 'x, y', type: default, offset: 0, size: 4,
      stack-id: default, debug-info-variable: '!3' }
constants:       []
",
        );
        let settings: Vec<&str> = head.settings.iter().map(|it| it.text.as_str()).collect();
        assert_eq!(settings, ["isSSA: false\n", "  hasCalls: true\n"]);
        assert_eq!(head.hint("3").as_deref(), Some("$b"));
        let object = &head.tables[0].entries[0];
        assert_eq!((object.id, object.rest.as_str()), (7, ", size: 4 }\n"));
    }
}
