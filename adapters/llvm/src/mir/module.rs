//! A MIR file: an IR module, and then a YAML document for each function.
//!
//! Instructions carry a tag through llc as `pcsections` metadata, which no pass acts on. A tag only
//! suggests which instruction an instruction came from, and the oracles then test that guess.

use std::borrow::Cow;
use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::Function;
use crate::tables::Tables;

/// Most instructions only need telling from their neighbours. Each tag costs llc time in every
/// function of the module, so these are used over and over.
const SHARED_TAGS: u32 = 251;
const NODE: &str = "!{!\"regproof\", i32 ";
pub(super) const ANCHOR: &str = "!regproof.tags";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tag(u32);

pub struct Module {
    /// The lines of the IR, indented as in the file.
    pub ir: String,
    pub documents: Vec<Document>,
}

/// One function.
#[derive(Clone)]
pub struct Document {
    pub name: String,
    /// Without tags.
    pub text: String,
    /// The tag of the instruction that starts at each byte.
    pub tags: FxHashMap<usize, Tag>,
}

/// llc prints a memory operand's metadata that no IR refers to by its address, and can't read that.
fn readable(line: &str) -> Cow<'_, str> {
    let cut = line
        .split_once(" <0x")
        .and_then(|(before, rest)| Some((before.rsplit_once(", !")?.0, rest.split_once('>')?.1)));
    match cut.filter(|(before, _)| before.contains(" :: ")) {
        Some((before, after)) => readable(&[before, after].concat()).into_owned().into(),
        None => line.into(),
    }
}

impl Document {
    fn read(tagged: &str, nodes: &FxHashMap<&str, Tag>) -> Option<Self> {
        let name = serde_norway::from_str(tagged.lines().next()?.strip_prefix("name:")?).ok()?;
        let (mut text, mut tags) = (String::with_capacity(tagged.len()), FxHashMap::default());
        for line in tagged.split_inclusive('\n').map(readable) {
            let found = line.rsplit_once(" pcsections ").and_then(|(before, rest)| {
                let (node, after) = rest.split_at(rest.find([',', ' ', '\n'])?);
                Some((before, *nodes.get(node)?, after))
            });
            match found {
                None => text += &line,
                Some((before, tag, after)) => {
                    tags.insert(text.len() + line.len() - line.trim_start().len(), tag);
                    match before.strip_suffix(',') {
                        Some(before) => text.extend([before, after]),
                        None => text.extend([before, after.trim_start_matches(',')]),
                    }
                }
            }
        }
        Some(Self { name, text, tags })
    }

    pub fn head_and_body(&self) -> (&str, &str) {
        let (head, rest) = self.text.split_once("\nbody:").unwrap_or((&self.text, ""));
        (
            &self.text[..(head.len() + 1).min(self.text.len())],
            rest.split_once('\n').map_or("", |(_, body)| body),
        )
    }

    /// The same function with nothing in it. One that the IR defines can't be left out.
    pub fn stub(&self) -> String {
        format!(
            "{}\ntracksRegLiveness: true\nbody: |\n  bb.0:\n",
            self.text.lines().next().unwrap_or_default()
        )
    }

    /// Tags the instructions, and gives the text with tags whose nodes are numbered from `first`.
    fn tag(&mut self, tables: &Tables, first: u32) -> String {
        let (mut text, mut done, mut tags) = (String::new(), 0, FxHashMap::default());
        let (mut shared, mut own) = ((0..SHARED_TAGS).cycle(), SHARED_TAGS..);
        // One that can't be read goes through llc as it is, and is called unsupported afterwards.
        for inst in Function::parse(self)
            .iter()
            .flat_map(Function::insts)
            .filter(|inst| inst.opcode != "COPY")
        {
            let Some(at) = inst.room_for_tag else { continue };
            // A repeat of one that has inputs may stand anywhere, and must name its original.
            let repeats = tables.form(inst.opcode).is_some_and(|form| form.remat)
                && inst.registers().any(|register| {
                    !register.def && !tables.arch.facts().constant.contains(&&register.name[1..])
                });
            let tag = if repeats { own.next() } else { shared.next() }.unwrap_or_default();
            let node = format!("pcsections !{}", first + tag);
            let attribute = match (self.text[..at].ends_with(inst.opcode), &self.text[at..]) {
                (false, _) => format!(", {node}"),
                (true, rest) if [" :: ", " {", "\n"].iter().any(|end| rest.starts_with(end)) => {
                    format!(" {node}")
                }
                (true, _) => format!(" {node},"),
            };
            text.extend([&self.text[done..at], &attribute]);
            tags.insert(inst.span.start, Tag(tag));
            done = at;
        }
        text += &self.text[done..];
        self.tags = tags;
        text
    }
}

impl Module {
    /// Gives nothing if the text is not what llc prints.
    pub fn read(text: &str) -> Option<Self> {
        let mut parts = text.split("\n...\n");
        let ir = parts.next()?.strip_prefix("--- |\n")?;
        let nodes = ir.lines().filter_map(|line| {
            let (node, content) = line.trim_start().split_once(" = ")?;
            Some((node, Tag(content.strip_prefix(NODE)?.strip_suffix('}')?.parse().ok()?)))
        });
        let nodes = nodes.collect();
        let documents = parts.filter(|part| !part.trim().is_empty());
        let documents = documents
            .map(|part| Document::read(&format!("{}\n", part.strip_prefix("---\n")?), &nodes));
        Some(Self { ir: format!("{ir}\n"), documents: documents.collect::<Option<_>>()? })
    }

    pub fn triple(&self) -> &str {
        let line =
            self.ir.lines().find_map(|line| line.trim_start().strip_prefix("target triple = "));
        line.unwrap_or_default().trim_matches('"')
    }

    /// Tags every function, and gives the IR and the functions' texts with the tags written in.
    pub fn tag(&mut self, tables: &Tables) -> (String, Vec<String>) {
        let numbers = self.ir.lines().filter_map(|line| {
            line.trim_start().strip_prefix('!')?.split_once(' ')?.0.parse::<u32>().ok()
        });
        let first = numbers.max().map_or(0, |last| last + 1);
        let texts = self.documents.iter_mut().map(|document| document.tag(tables, first)).collect();
        let count = self
            .documents
            .iter()
            .flat_map(|document| document.tags.values())
            .map(|tag| tag.0 + 1)
            .max();
        let (mut ir, mut nodes) = (self.ir.clone(), Vec::new());
        for tag in 0..count.unwrap_or(0) {
            let _ = writeln!(ir, "  !{} = {NODE}{tag}}}", first + tag);
            nodes.push(format!("!{}", first + tag));
        }
        // llc reads and prints only the nodes that the IR refers to.
        let _ = writeln!(ir, "  {ANCHOR} = !{{{}}}", nodes.join(", "));
        (ir, texts)
    }

    /// A whole file.
    pub fn join(ir: &str, documents: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        let mut text = format!("--- |\n{ir}...\n");
        documents
            .into_iter()
            .for_each(|document| text.extend(["---\n", document.as_ref(), "...\n"]));
        text
    }
}
