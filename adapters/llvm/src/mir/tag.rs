//! Gives instructions their [`Tag`]s.
//!
//! A tag goes through llc as `pcsections` metadata, which no pass acts on.

use super::document::{Document, Tag};
use super::function::Function;
use super::inst::Inst;
use super::module::{Module, ModuleText, TAG_LIST, TAG_NODE};
use super::operand::numbered;
use crate::tables::Tables;

/// Most instructions only need telling from their neighbours. Each tag costs llc time in every
/// function of the module, so this many are used over and over.
const SHARED_TAGS: u32 = 251;

impl Module {
    /// Tags every function, and gives the text with the tags written in.
    pub fn tag(&mut self, tables: &Tables) -> ModuleText {
        let first_node = first_free_node(&self.ir);
        let mut functions = Vec::with_capacity(self.documents.len());
        let mut tag_count = 0;
        for document in &mut self.documents {
            functions.push(tag_document(document, tables, first_node));
            for tag in document.tags.values() {
                tag_count = tag_count.max(tag.0 + 1);
            }
        }

        let mut ir = self.ir.clone();
        let mut nodes = Vec::new();
        for tag in 0..tag_count {
            let node = format!("!{}", first_node + tag);
            ir += &format!("  {node} = {TAG_NODE}{tag}}}\n");
            nodes.push(node);
        }
        // llc reads and prints only the nodes that the IR refers to.
        ir += &format!("  {TAG_LIST} = !{{{}}}\n", nodes.join(", "));
        ModuleText { ir, functions }
    }
}

/// The number after that of the IR's last metadata node.
fn first_free_node(ir: &str) -> u32 {
    let numbers = ir.lines().filter_map(|line| numbered(line.trim_start(), "!"));
    numbers.max().map_or(0, |last| last + 1)
}

/// Tags the instructions, and gives the text with tags whose nodes are numbered from `first_node`.
fn tag_document(document: &mut Document, tables: &Tables, first_node: u32) -> String {
    // One that can't be read goes through llc as it is, and is called unsupported afterwards.
    let Ok(function) = Function::parse(tables.target, document) else {
        return document.text.clone();
    };
    let text = &document.text;
    let mut tagged = String::new();
    let mut copied = 0;
    let mut tags = Vec::new();
    let mut shared_count = 0;
    let mut unique_count = 0;
    // A copy is never paired, so it needs no tag.
    for inst in function.insts().filter(|inst| inst.opcode != "COPY") {
        let Some(room) = inst.room_for_tag else { continue };
        let number;
        if needs_unique_tag(inst, tables) {
            number = SHARED_TAGS + unique_count;
            unique_count += 1;
        } else {
            number = shared_count % SHARED_TAGS;
            shared_count += 1;
        }
        tags.push((inst.span.start, Tag(number)));

        tagged += &text[copied..room];
        copied = room;
        let is_first_item = text[..room].ends_with(inst.opcode);
        let is_last_item = [" :: ", " {", "\n"].iter().any(|end| text[room..].starts_with(end));
        if !is_first_item {
            tagged.push(',');
        }
        tagged += &format!(" pcsections !{}", first_node + number);
        if is_first_item && !is_last_item {
            tagged.push(',');
        }
    }
    tagged += &text[copied..];
    document.tags = tags.into_iter().collect();
    tagged
}

/// A rematerialization of an instruction that has inputs may stand anywhere in the function, and
/// must still name its original.
fn needs_unique_tag(inst: &Inst, tables: &Tables) -> bool {
    let constant = tables.target.registers().constant;
    tables.form(inst.opcode).is_some_and(|form| form.remat)
        && inst.registers().any(|input| !input.def && !constant.contains(&input.bare_name()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded::seeded;

    /// A line of each shape that a tag has to fit into.
    const LINES: &[&str] = &[
        "NOOP",
        "NOOP debug-location !0",
        "MFENCE :: (load (s8))",
        "%0:gr32 = COPY $eax",
        "%1:gr32 = MOV32ri 7, debug-location !0",
        "%2:gr32 = MOV32rm %3, 1, $noreg, 0, $noreg :: (load (s32))",
        "CALL64pcrel32 @g, post-instr-symbol <mcsymbol a>, cfi-type 1",
        "NOOP {\n      NOOP\n    }",
    ];

    fn module(lines: &[&str]) -> Module {
        let text = format!("name: f\nbody: |\n  bb.0:\n    {}\n", lines.join("\n    "));
        Module { ir: "  !0 = !{}\n".into(), documents: vec![Document::untagged("f".into(), text)] }
    }

    #[test]
    fn reading_a_tagged_module_gives_back_its_text_and_its_tags() {
        seeded(prop::collection::vec(prop::sample::select(LINES), 1..12), |lines| {
            let mut module = module(&lines);
            let tagged = module.tag(Tables::newest("x86-64"));
            let read = Module::read(&Module::join(&tagged.ir, &tagged.functions)).unwrap();
            assert_eq!(read.documents[0].text, module.documents[0].text);
            assert_eq!(read.documents[0].tags, module.documents[0].tags);
            assert_eq!(
                read.documents[0].tags.is_empty(),
                lines.iter().all(|&line| line == LINES[3])
            );
        });
    }

    #[test]
    fn only_what_may_be_rematerialized_with_inputs_has_a_tag_to_itself() {
        let distinct_tags = |line: &str| {
            let mut module = module(&[line; 300]);
            module.tag(Tables::newest("x86-64"));
            module.documents[0].tags.values().collect::<rustc_hash::FxHashSet<_>>().len()
        };
        assert_eq!(distinct_tags(LINES[4]), SHARED_TAGS as usize);
        assert_eq!(distinct_tags(LINES[5]), 300);
    }
}
