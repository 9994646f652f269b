//! Changes of the YAML before a function's body: its frame, its constants and its jump tables.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::Mutator;

/// The keys that describe the frame as a whole.
pub const FRAME_KEYS: [&str; 4] =
    ["frameInfo", "machineFunctionInfo", "exposesReturnsTwice", "tracksRegLiveness"];

/// A key, and a value that is a number or a word.
static FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r"([\w-]+): +(-?[\w-]+)"));
/// A constant's value, or one of its elements, after its type.
static CONSTANT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(i\d+|float|double) (-?\d[\d.e+-]*)[,>' \n]"));
static BLOCK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(%bb)\.(\d+)"));

/// The keys of a stack object that say where it is, which are changed more often than the rest.
const GEOMETRY: [&str; 6] = ["size", "alignment", "offset", "local-offset", "type", "stack-id"];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// What one of the patterns has found in the head.
#[derive(Clone)]
struct Field {
    key: String,
    value: Range<usize>,
}

/// The bytes of a head that a key at its top level takes, with its value.
fn section(head: &str, key: &str) -> Option<Range<usize>> {
    let start = head.find(&format!("\n{key}:"))? + 1;
    let mut lines = head[start..].split_inclusive('\n');
    let first = lines.next()?.len();
    let rest: usize = lines.take_while(|line| line.starts_with(' ')).map(str::len).sum();
    Some(start..start + first + rest)
}

impl Mutator<'_> {
    fn fields(&self, sections: &[&str], pattern: &Regex) -> Vec<Field> {
        let head = &self.listing.head;
        let mut fields = Vec::new();
        for section in sections.iter().filter_map(|key| section(head, key)) {
            for found in pattern.captures_iter(&head[section.clone()]) {
                let value = found.get(2).expect("each pattern has two groups").range();
                let value = section.start + value.start..section.start + value.end;
                fields.push(Field { key: found[1].into(), value });
            }
        }
        fields
    }

    /// Changes one value under one of some keys.
    pub(super) fn change_field(&mut self, sections: &[&str]) -> Option<()> {
        let mut fields = self.fields(sections, &FIELD);
        fields.retain(|field| !matches!(&*field.key, "id" | "name"));
        if sections != FRAME_KEYS && !self.random.one_in(8) {
            fields.retain(|field| GEOMETRY.contains(&&*field.key));
        }
        let Field { key, value } = self.random.pick(&fields)?.clone();
        let has_own_keys = section(&self.listing.head, "fixedStack")?.contains(&value.start);
        let new = match (&*key, &self.listing.head[value.clone()]) {
            (_, "true") => "false".into(),
            (_, "false") => "true".into(),
            // A fixed object of another type has other keys.
            ("type", _) if has_own_keys => return None,
            ("type", "default") => "spill-slot".into(),
            ("type", "spill-slot") => "default".into(),
            ("stack-id", _) => self.random.among(self.catalogue.target.stacks).into(),
            ("alignment" | "maxAlignment", _) => (1 << self.random.below(9)).to_string(),
            (_, number) => {
                let old: i64 = number.parse().ok()?;
                let new =
                    self.random.among(&[old / 2, old / 4, old * 2, old + 8, old - 8, old - 1]);
                let is_signed = key.to_ascii_lowercase().contains("offset");
                let allowed = if is_signed { -4096..4096 } else { 1..4096 };
                allowed.contains(&new).then(|| new.to_string())?
            }
        };
        self.listing.head.replace_range(value, &new);
        Some(())
    }

    /// Changes a number in the constant pool, or an entry's alignment.
    pub(super) fn change_constant(&mut self) -> Option<()> {
        if self.random.one_in(4) {
            return self.change_alignment_of_constant();
        }
        let fields = self.fields(&["constants"], &CONSTANT);
        let Field { key: of, value } = self.random.pick(&fields)?.clone();
        let old = &self.listing.head[value.clone()];
        let new = match old.strip_prefix('-') {
            _ if of.starts_with('i') => (old.parse::<i64>().ok()? ^ 1).to_string(),
            Some(positive) => positive.into(),
            None => format!("-{old}"),
        };
        self.listing.head.replace_range(value, &new);
        Some(())
    }

    fn change_alignment_of_constant(&mut self) -> Option<()> {
        let mut fields = self.fields(&["constants"], &FIELD);
        fields.retain(|field| field.key == "alignment");
        let field = self.random.pick(&fields)?.clone();
        self.listing.head.replace_range(field.value, self.random.among(&["1", "4", "64"]));
        Some(())
    }

    /// Makes an entry of a jump table go where another does.
    pub(super) fn change_jump_table(&mut self) -> Option<()> {
        let entries = self.fields(&["jumpTable"], &BLOCK);
        let changed = self.random.pick(&entries)?.value.clone();
        let other = self.listing.head[self.random.pick(&entries)?.value.clone()].to_owned();
        self.listing.head.replace_range(changed, &other);
        Some(())
    }

    /// Adds a spill slot to the frame, and gives its name.
    pub(super) fn new_slot(&mut self, bytes: u32) -> Option<String> {
        let id = self.fields(&["stack"], &FIELD).iter().filter(|field| field.key == "id").count();
        let slot = format!(
            "  - {{ id: {id}, name: '', type: spill-slot, offset: 0, size: {bytes}, \
            alignment: {}, stack-id: default }}\n",
            bytes.min(128)
        );
        let stack = section(&self.listing.head, "stack")?;
        if id == 0 {
            self.listing.head.replace_range(stack, &format!("stack:\n{slot}"));
        } else {
            self.listing.head.insert_str(stack.end, &slot);
        }
        Some(format!("%stack.{id}"))
    }
}
