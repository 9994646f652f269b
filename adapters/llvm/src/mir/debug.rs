//! Takes debug information out of a module.
//!
//! llc copies its table of metadata for many an operand that it reads, so MIR from `-g` takes
//! minutes where the same without takes a second.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Module;

/// The attachments that lead to debug information. Only passes that have run read a loop's.
const ATTACHMENTS: [&str; 4] = [" !dbg !", " !llvm.loop !", " !DIAssignID !", " !heapallocsite !"];

fn digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

/// The numbered nodes that a text names.
fn nodes(text: &str) -> impl Iterator<Item = &str> {
    text.split('!').skip(1).map(|rest| &rest[..digits(rest)]).filter(|number| !number.is_empty())
}

/// A line without `start`, the `length` of what follows that, and any comma before.
fn without(line: &str, start: &str, length: fn(&str) -> usize) -> String {
    match line.rsplit_once(start) {
        Some((before, rest)) => {
            without(before.trim_end_matches(','), start, length) + &rest[length(rest)..]
        }
        None => line.into(),
    }
}

fn plain_ir(line: &str) -> Option<String> {
    let remark =
        ["#dbg_", "!llvm.dbg.cu "].iter().any(|start| line.trim_start().starts_with(start));
    (!remark && !line.contains("call void @llvm.dbg.")).then(|| {
        ATTACHMENTS.iter().fold(line.into(), |line: String, start| without(&line, start, digits))
    })
}

fn plain_mir(line: &str) -> Option<String> {
    if line.contains("debug-info-") {
        let fields = line.split('\'').map(|field| if field.starts_with('!') { "" } else { field });
        return Some(fields.collect::<Vec<_>>().join("'"));
    }
    let location = |rest: &str| {
        [" :: ", " {\n", "\n"].iter().find_map(|end| rest.find(end)).unwrap_or(rest.len())
    };
    (!line.trim_start().starts_with("DBG_")).then(|| without(line, " debug-location !", location))
}

impl Module {
    /// The module must have no tags yet.
    pub fn strip_debug_info(&mut self) {
        if !self.ir.contains("!llvm.dbg.cu ") {
            return;
        }
        for document in &mut self.documents {
            document.text = document.text.split_inclusive('\n').filter_map(plain_mir).collect();
        }
        let lines: Vec<String> = self.ir.split_inclusive('\n').filter_map(plain_ir).collect();
        let defined = |line: &str| line.strip_prefix("  !").is_some_and(|rest| digits(rest) > 0);
        let (definitions, others): (Vec<&str>, Vec<&str>) =
            lines.iter().map(|line| &**line).partition(|line| defined(line));
        let by_number: FxHashMap<&str, &str> =
            definitions.iter().filter_map(|&line| Some((nodes(line).next()?, line))).collect();
        let mut pending: Vec<&str> = others
            .iter()
            .copied()
            .chain(self.documents.iter().map(|document| &*document.text))
            .collect();
        let mut kept = FxHashSet::default();
        while let Some(text) = pending.pop() {
            pending.extend(
                nodes(text)
                    .filter_map(|number| by_number.get(number))
                    .filter(|&&line| kept.insert(line)),
            );
        }
        self.ir = others
            .into_iter()
            .chain(definitions.into_iter().filter(|line| kept.contains(line)))
            .collect();
    }
}
