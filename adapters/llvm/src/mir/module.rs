//! A MIR file: an IR module, and then a YAML document for each function.
//!
//! Reading one takes the tags out of the functions' texts, and keeps them beside those.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::document::{Document, Tag};

/// The start of the metadata node of a tag. Its number and a `}` follow.
pub const TAG_NODE: &str = "!{!\"regproof\", i32 ";

/// The named metadata that lists the nodes of all tags.
pub const TAG_LIST: &str = "!regproof.tags";

#[derive(Clone)]
pub struct Module {
    /// The lines of the IR, indented as in the file.
    pub ir: String,
    pub documents: Vec<Document>,
}

/// A module as llc is to be given it, with any tags written in.
pub struct ModuleText {
    pub ir: String,
    /// The text of each document.
    pub functions: Vec<String>,
}

impl Module {
    /// Gives nothing if the text is not what llc prints.
    pub fn read(text: &str) -> Option<Self> {
        let mut parts = text.split("\n...\n");
        let ir = parts.next()?.strip_prefix("--- |\n")?;
        let tag_nodes = ir.lines().filter_map(tag_node).collect();
        let mut documents = Vec::new();
        for part in parts.filter(|part| !part.trim().is_empty()) {
            let tagged = format!("{}\n", part.strip_prefix("---\n")?);
            documents.push(read_document(&tagged, &tag_nodes)?);
        }
        Some(Self { ir: format!("{ir}\n"), documents })
    }

    pub fn triple(&self) -> &str {
        let mut lines = self.ir.lines().map(str::trim_start);
        let quoted = lines.find_map(|line| line.strip_prefix("target triple = "));
        quoted.unwrap_or_default().trim_matches('"')
    }

    pub fn set_triple(&mut self, triple: &str) {
        if self.triple() == triple {
            return;
        }
        let lines = self.ir.split_inclusive('\n');
        let others: String = lines.filter(|line| !line.starts_with("  target triple = ")).collect();
        self.ir = format!("  target triple = \"{triple}\"\n{others}");
    }

    /// Its text with no tags.
    pub fn untagged(&self) -> ModuleText {
        let functions = self.documents.iter().map(|document| document.text.clone()).collect();
        ModuleText { ir: self.ir.clone(), functions }
    }

    /// A whole file.
    pub fn join(ir: &str, documents: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        let mut text = format!("--- |\n{ir}...\n");
        for document in documents {
            text.extend(["---\n", document.as_ref(), "...\n"]);
        }
        text
    }
}

/// For a line of the IR that defines the node of a tag, the node's name and the tag.
fn tag_node(line: &str) -> Option<(&str, Tag)> {
    let (node, content) = line.trim_start().split_once(" = ")?;
    let number = content.strip_prefix(TAG_NODE)?.strip_suffix('}')?;
    Some((node, Tag(number.parse().ok()?)))
}

fn read_document(tagged: &str, tag_nodes: &FxHashMap<&str, Tag>) -> Option<Document> {
    let name = serde_norway::from_str(tagged.lines().next()?.strip_prefix("name:")?).ok()?;
    let mut document = Document::untagged(name, String::with_capacity(tagged.len()));
    for line in tagged.split_inclusive('\n') {
        let line = without_addresses(line);
        let Some(TaggedLine { before, tag, after }) = TaggedLine::split(&line, tag_nodes) else {
            document.text += &line;
            continue;
        };
        let indentation = line.len() - line.trim_start().len();
        document.tags.insert(document.text.len() + indentation, tag);
        // One comma goes with the tag: the one before it, or else the one after it.
        match before.strip_suffix(',') {
            Some(before) => document.text.extend([before, after]),
            None => document.text.extend([before, after.trim_start_matches(',')]),
        }
    }
    Some(document)
}

/// A line that has a tag, and its text on either side of that attribute.
struct TaggedLine<'a> {
    before: &'a str,
    tag: Tag,
    after: &'a str,
}

impl<'a> TaggedLine<'a> {
    fn split(line: &'a str, tag_nodes: &FxHashMap<&str, Tag>) -> Option<Self> {
        let (before, rest) = line.rsplit_once(" pcsections ")?;
        let (node, after) = rest.split_at(rest.find([',', ' ', '\n'])?);
        Some(Self { before, tag: *tag_nodes.get(node)?, after })
    }
}

/// llc prints a memory operand's metadata that no IR refers to by its address, as in
/// `, !noalias <0x55d0c8>`, and can't read that.
fn without_addresses(line: &str) -> Cow<'_, str> {
    let mut line = Cow::Borrowed(line);
    while let Some(shorter) = without_first_address(&line) {
        line = shorter.into();
    }
    line
}

fn without_first_address(line: &str) -> Option<String> {
    let (before, rest) = line.split_once(" <0x")?;
    let (before, _kind) = before.rsplit_once(", !")?;
    let (_address, after) = rest.split_once('>')?;
    let in_memory_operand = before.contains(" :: ");
    if in_memory_operand { Some([before, after].concat()) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metadata_that_llc_can_not_read_back_is_dropped() {
        let line = "OP :: (load (s8), !alias.scope <0x1f>, !tbaa !3, !noalias <0x2e>)\n";
        assert_eq!(without_addresses(line), "OP :: (load (s8), !tbaa !3)\n");
    }

    #[test]
    fn other_text_is_no_module() {
        assert!(Module::read("\t.text\n").is_none());
        assert!(Module::read("--- |\n  \n...\n---\nnameless: f\n...\n").is_none());
    }
}
