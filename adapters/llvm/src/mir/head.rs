//! The keys that a function's document has before its body.
//!
//! Most keys are the same text before and after a pass, and most of a head is its list of
//! registers. So a head is split by its lines, and a key goes to the YAML parser only on demand.

use serde_norway::Value;

use super::document::Span;

pub struct Head<'a> {
    pub keys: Vec<Key<'a>>,
}

/// One key of the outermost mapping, with its value.
pub struct Key<'a> {
    pub name: &'a str,
    /// All its lines.
    pub text: &'a str,
    /// Where those start in the document.
    start: usize,
}

impl<'a> Head<'a> {
    /// `text` is the start of a document, up to its body.
    pub fn split(text: &'a str) -> Self {
        let mut keys: Vec<Key> = Vec::new();
        let mut start = 0;
        for line in text.split_inclusive('\n') {
            let end = start + line.len();
            match keys.last_mut() {
                Some(key) if line.starts_with([' ', '-', '#', '\n']) => {
                    key.text = &text[key.start..end];
                }
                _ => {
                    let (name, _) = line.split_once(':').unwrap_or((line, ""));
                    keys.push(Key { name: name.trim(), text: line, start });
                }
            }
            start = end;
        }
        Self { keys }
    }

    pub fn key(&self, name: &str) -> Option<&Key<'a>> {
        self.keys.iter().find(|key| key.name == name)
    }

    /// Whether the key with this name is there, and is `true`.
    pub fn says(&self, name: &str) -> bool {
        self.key(name).is_some_and(|key| key.scalar() == "true")
    }

    /// The first line of the entry with this id, in the list that a key has.
    pub fn entry(&self, key: &str, id: u32) -> Option<Span> {
        let id = id.to_string();
        self.key(key)?.line(|line| {
            let rest = line.trim_start_matches(['-', '{', ' ']).strip_prefix("id:");
            rest.is_some_and(|rest| rest.trim_start().split([',', ' ']).next() == Some(&id))
        })
    }

    /// The line of a field in the mapping that a key has, or else the key's first line.
    pub fn field(&self, key: &str, field: &str) -> Option<Span> {
        let key = self.key(key)?;
        let line = key.line(|line| line.split_once(':').is_some_and(|(name, _)| name == field));
        Some(line.unwrap_or_else(|| key.first_line()))
    }
}

impl<'a> Key<'a> {
    /// What follows its colon.
    pub fn scalar(&self) -> &'a str {
        self.text.split_once(':').unwrap_or_default().1.trim()
    }

    pub fn value(&self) -> Result<Value, serde_norway::Error> {
        let mapping: serde_norway::Mapping = serde_norway::from_str(self.text)?;
        Ok(mapping.into_values().next().unwrap_or_default())
    }

    pub fn first_line(&self) -> Span {
        self.start..self.start + self.text.lines().next().unwrap_or_default().trim_end().len()
    }

    /// The first of its lines that passes a test, without the spaces around it.
    fn line(&self, test: impl Fn(&str) -> bool) -> Option<Span> {
        let line = self.text.lines().map(str::trim).find(|line| test(line))?;
        let within = super::document::span_in(self.text, line);
        Some(self.start + within.start..self.start + within.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_fields_and_entries_are_found_in_the_text() {
        let text = "name: f\nodd:   true\ninfo:\n  a: 1\n  ab: 2\nlist:\n  - { id: 10, \n      x: 1 }\n  - id:   1\n";
        let head = Head::split(text);
        let names: Vec<&str> = head.keys.iter().map(|key| key.name).collect();
        assert_eq!(names, ["name", "odd", "info", "list"]);
        assert!(head.says("odd") && !head.says("name") && !head.says("absent"));
        assert_eq!(head.key("info").unwrap().value().unwrap()["ab"], 2);
        assert_eq!(&text[head.field("info", "ab").unwrap()], "ab: 2");
        assert_eq!(&text[head.field("info", "c").unwrap()], "info:");
        assert_eq!(&text[head.entry("list", 10).unwrap()], "- { id: 10,");
        assert_eq!(&text[head.entry("list", 1).unwrap()], "- id:   1");
    }
}
