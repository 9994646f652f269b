//! Asks llc which registers are reserved in each function of a module.
//!
//! A function's *probe* has its head, and a body that defines each register and reads none. LLVM's
//! analysis of live variables marks those defs as `dead`, but for those of reserved registers. What
//! is reserved follows from the IR and the head, and from the body only by whether it has virtual
//! registers, so a probe keeps one of those.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use super::ir::Ir;
use crate::llc::Llc;
use crate::mir::{Document, Head, Module, ModuleText};
use crate::tables::{RegisterId, Tables};

/// The keys and fields that speak of a body, which a probe does not have.
const LEFT_OUT: [&str; 13] = [
    "name",
    "isSSA",
    "noPhis",
    "hasFakeUses",
    "registers",
    "liveins",
    "callSites",
    "calledGlobals",
    "debugValueSubstitutions",
    "constants",
    "jumpTable",
    "savePoint",
    "restorePoint",
];

/// An answer is kept for other modules if all that it depends on is at most this long. So it is
/// for generated cases, whose functions are all alike but for their bodies.
const LONGEST_SHARED: usize = 4096;

/// The most answers that are kept for other modules.
const MOST_SHARED: usize = 256;

/// The answers that are kept, by all that each depends on.
static SHARED: LazyLock<Mutex<FxHashMap<String, Reserved>>> = LazyLock::new(Mutex::default);

/// The roots that are reserved, and the tuples that are though their members may not be.
pub type Reserved = Arc<FxHashSet<RegisterId>>;

/// What it takes to run the probes of one module.
pub struct Prober<'a> {
    pub llc: &'a Llc,
    pub tables: &'static Tables,
    pub flags: &'a [String],
    pub module: &'a Module,
    pub ir: &'a Ir,
}

impl Prober<'_> {
    /// An answer for each function, unless llc gives none.
    pub fn all(&self) -> Vec<Option<Reserved>> {
        let documents = &self.module.documents;
        let heads: Vec<String> = documents.iter().map(head_of_probe).collect();
        let questions: Vec<Option<String>> =
            documents.iter().zip(&heads).map(|(own, head)| self.question(own, head)).collect();

        let shared = || SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        let mut answers = Vec::with_capacity(documents.len());
        // The first function that has each question, which is probed for all that have it.
        let mut askers = FxHashMap::default();
        let mut wanted = Vec::new();
        for (index, question) in questions.iter().enumerate() {
            let known = question.as_ref().and_then(|question| shared().get(question).cloned());
            let is_first = question.as_ref().is_none_or(|question| {
                known.is_none() && *askers.entry(question).or_insert(index) == index
            });
            if is_first {
                wanted.push(index);
            }
            answers.push(known);
        }
        if wanted.is_empty() {
            return answers;
        }

        let found = self.run(&heads, wanted);
        for (index, question) in questions.iter().enumerate() {
            let asker = question.as_ref().and_then(|question| askers.get(question));
            let Some(answer) = &found[*asker.unwrap_or(&index)] else { continue };
            answers[index] = Some(answer.clone());
            let mut shared = shared();
            if let Some(question) = question
                && shared.len() < MOST_SHARED
            {
                shared.entry(question.clone()).or_insert_with(|| answer.clone());
            }
        }
        answers
    }

    /// All that llc is told of a function but its name, if that is short enough to keep.
    fn question(&self, document: &Document, head: &str) -> Option<String> {
        let Self { llc, flags, ir, .. } = self;
        let definition = ir.function(&document.name);
        if ir.context.len() + definition.len() + head.len() > LONGEST_SHARED {
            return None;
        }
        let nameless = definition.replacen(&format!("@{}(", document.name), "@(", 1);
        Some(format!("{:?} {flags:?}\n{}{nameless}\n{head}", llc.path, ir.context))
    }

    /// Probes the `wanted` functions, in one run of llc if none fails.
    fn run(&self, heads: &[String], wanted: Vec<usize>) -> Vec<Option<Reserved>> {
        let asked = asked(self.tables);
        let mut body = "body: |\n  bb.0:\n".to_owned();
        let mut written = FxHashSet::default();
        for (_, name) in &asked {
            if written.insert(name) {
                body += &format!("    ${name} = IMPLICIT_DEF\n");
            }
        }
        let mut functions = vec![String::new(); heads.len()];
        for &index in &wanted {
            let name_line = self.module.documents[index].text.lines().next().unwrap_or_default();
            functions[index] = format!("{name_line}\n{}{body}", heads[index]);
        }
        let text = ModuleText { ir: self.module.ir.clone(), functions };
        let flags = [self.flags, &["-run-pass=livevars".into()]].concat();
        let Ok(outputs) = self.llc.run_each(self.module, &text, wanted, &flags) else {
            return vec![None; heads.len()];
        };
        let outputs = outputs.functions.iter();
        outputs.map(|output| read_answer(self.tables, &asked, output.as_ref().ok()?)).collect()
    }
}

/// The head of a function's probe, without its name.
fn head_of_probe(document: &Document) -> String {
    let head = Head::split(document.head_and_body().0);
    let mut text = String::new();
    for key in head.keys.iter().filter(|key| !LEFT_OUT.contains(&key.name)) {
        let mut is_left_out = false;
        for line in key.text.split_inclusive('\n') {
            // A field's value may go on in lines that are indented further.
            if !line.starts_with("   ") {
                is_left_out = LEFT_OUT.contains(&line.split(':').next().unwrap_or_default().trim());
            }
            if !is_left_out {
                text += line;
            }
        }
    }
    if head.key("registers").is_some_and(|registers| registers.scalar() != "[]") {
        text += "registers:\n  - { id: 0, class: _ }\n";
    }
    text
}

/// Each register that llc is asked about, and the name by which it is.
fn asked(tables: &Tables) -> Vec<(RegisterId, String)> {
    let mut asked = Vec::new();
    for (reg, register) in tables.registers.iter_enumerated() {
        if (register.is_tuple() || register.root == reg)
            && let Some(name) = (tables.target.frames().probed)(register.name, register.is_tuple())
        {
            asked.push((reg, name));
        }
    }
    // A tuple goes before its members, whose own defs then stay as they are.
    asked.sort_by_key(|&(reg, _)| !tables.registers[reg].is_tuple());
    asked
}

/// Gives nothing if the probe has not come back whole, or if the answer can't be true.
fn read_answer(
    tables: &Tables,
    asked: &[(RegisterId, String)],
    probe: &Document,
) -> Option<Reserved> {
    let mut is_dead = FxHashMap::default();
    for line in probe.head_and_body().1.lines() {
        if let Some((def, _)) = line.split_once(" = IMPLICIT_DEF") {
            let (flags, name) = def.split_once('$')?;
            is_dead.insert(name, flags.contains("dead"));
        }
    }
    let mut reserved = FxHashSet::default();
    for (reg, name) in asked {
        if !*is_dead.get(name.as_str())? {
            reserved.insert(*reg);
        }
    }
    let stack_pointer = tables.register(tables.target.frames().stack_pointer)?;
    let is_plausible = reserved.contains(&stack_pointer) && reserved.len() < asked.len();
    is_plausible.then(|| Arc::new(reserved))
}
