//! Takes debug information out of a module.
//!
//! llc copies its table of metadata for many an operand that it reads, so MIR from `-g` takes
//! minutes where the same without takes a second.

use rustc_hash::{FxHashMap, FxHashSet};

use super::document::Document;
use super::module::Module;
use super::operand::leading_digits;

/// The attachments that lead to debug information. Only passes that have run read a loop's.
const ATTACHMENTS: [&str; 4] = [" !dbg !", " !llvm.loop !", " !DIAssignID !", " !heapallocsite !"];

/// The named metadata that a module with debug information has.
const COMPILE_UNITS: &str = "!llvm.dbg.cu ";

impl Module {
    pub fn strip_debug_info(&mut self) {
        if !self.ir.contains(COMPILE_UNITS) {
            return;
        }
        for document in &mut self.documents {
            debug_assert!(document.tags.is_empty(), "tags are known by their place in the text");
            document.text = document.text.split_inclusive('\n').filter_map(plain_mir).collect();
        }
        let lines: Vec<String> = self.ir.split_inclusive('\n').filter_map(plain_ir).collect();
        self.ir = without_unused_nodes(&lines, &self.documents);
    }
}

/// A line of IR without its debug information, unless it has nothing else.
fn plain_ir(line: &str) -> Option<String> {
    let content = line.trim_start();
    if content.starts_with("#dbg_")
        || content.starts_with(COMPILE_UNITS)
        || content.contains("call void @llvm.dbg.")
    {
        return None;
    }
    let mut plain = line.to_owned();
    for attachment in ATTACHMENTS {
        plain = without_each(&plain, attachment, |rest| leading_digits(rest).len());
    }
    Some(plain)
}

/// A line of a function's document without its debug information, unless it has nothing else.
fn plain_mir(line: &str) -> Option<String> {
    // A stack object names its variable in quoted fields: `debug-info-variable: '!12'`.
    if line.contains("debug-info-") {
        let fields = line.split('\'').map(|field| if field.starts_with('!') { "" } else { field });
        return Some(fields.collect::<Vec<_>>().join("'"));
    }
    if line.trim_start().starts_with("DBG_") {
        return None;
    }
    // The location is an instruction's last attribute.
    let location_length = |rest: &str| {
        [" :: ", " {\n", "\n"].iter().find_map(|end| rest.find(end)).unwrap_or(rest.len())
    };
    Some(without_each(line, " debug-location !", location_length))
}

/// A line without each `keyword`, the value after it and any comma before it.
fn without_each(line: &str, keyword: &str, value_length: fn(&str) -> usize) -> String {
    let Some((before, rest)) = line.rsplit_once(keyword) else { return line.into() };
    without_each(before.trim_end_matches(','), keyword, value_length) + &rest[value_length(rest)..]
}

/// The lines of the IR, without the definitions of the numbered nodes that nothing leads to.
fn without_unused_nodes(lines: &[String], documents: &[Document]) -> String {
    let mut ir = String::new();
    let mut definitions = FxHashMap::default();
    let mut pending: Vec<&str> = documents.iter().map(|document| &*document.text).collect();
    for line in lines {
        if let Some(node) = defined_node(line) {
            definitions.insert(node, line);
        } else {
            ir += line;
            pending.push(line);
        }
    }

    let mut used = FxHashSet::default();
    while let Some(text) = pending.pop() {
        for node in text.split('!').skip(1).map(leading_digits) {
            if let Some(definition) = definitions.get(node)
                && used.insert(node)
            {
                pending.push(definition);
            }
        }
    }

    for line in lines {
        if defined_node(line).is_some_and(|node| used.contains(node)) {
            ir += line;
        }
    }
    ir
}

/// The number of the node that a line of IR defines.
fn defined_node(line: &str) -> Option<&str> {
    let number = leading_digits(line.strip_prefix("  !")?);
    if number.is_empty() { None } else { Some(number) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_information_goes_and_other_metadata_stays() {
        let ir = "  define void @f() !dbg !1 {
      #dbg_value(i32 0, !2)
    store i8 0, ptr null, !dbg !2, !tbaa !3
  }
  !llvm.dbg.cu = !{!0}
  !0 = !DICompileUnit()
  !1 = !DISubprogram(unit: !0)
  !2 = !DILocation(scope: !1)
  !3 = !{!4}
  !4 = !{}
";
        let mir = "  - { id: 0, debug-info-variable: '!2' }
    DBG_VALUE 0, !2
    OP 1, debug-location !2 :: (store (s8))
    OP debug-location !DILocation(line: 0, scope: !1)
";
        let documents = vec![Document::untagged("f".into(), mir.into())];
        let mut module = Module { ir: ir.into(), documents };
        module.strip_debug_info();
        assert_eq!(
            module.ir,
            "  define void @f() {\n    store i8 0, ptr null, !tbaa !3\n  }\n  !3 = !{!4}\n  !4 = !{}\n"
        );
        assert_eq!(
            module.documents[0].text,
            "  - { id: 0, debug-info-variable: '' }\n    OP 1 :: (store (s8))\n    OP\n"
        );
    }
}
