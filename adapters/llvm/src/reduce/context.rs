//! The IR that goes with a test. Its function has no body there, and all else is only declared.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::mir::{Document, Module, Outline};

/// The attributes that say which processor a function is for.
static PROCESSOR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""target-(cpu|features)"="[^"]*""#).expect("the pattern is valid")
});

/// How much a test keeps of the function's first line in the IR. Each is less than the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signature {
    Bare,
    Processor,
    Attributes,
    /// With its convention, its parameters and its personality.
    Whole,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ModuleFlags {
    Kept,
    Dropped,
}

pub struct Context {
    outline: Outline,
    module_flags: ModuleFlags,
    /// The function's name, and the line of its MIR that gives that.
    name: String,
    name_line: String,
}

impl Context {
    /// For function number `index` of a module, whose MIR has been cut to `mir`.
    pub fn new(module: &Module, index: usize, mir: &str, flags: ModuleFlags) -> Option<Self> {
        let document = &module.documents[index];
        let name = document.text.lines().next()?.strip_prefix("name:")?.trim();
        Some(Self {
            outline: module.outline(index, mir, flags == ModuleFlags::Kept)?,
            module_flags: flags,
            name: document.name.clone(),
            name_line: format!("name: {name}\n"),
        })
    }

    /// A module with one function, under its own name. `mir` lacks the line that gives that.
    pub fn alone(&self, signature: Signature, mir: &str) -> Module {
        let ir = self.definition(&self.outline.name, signature);
        let document = Document::untagged(self.name.clone(), format!("{}{mir}", self.name_line));
        Module { ir: self.outline.surround(&ir), documents: vec![document] }
    }

    /// A module with several functions, each under a new name.
    pub fn together<'a>(&self, functions: impl Iterator<Item = (Signature, &'a str)>) -> Module {
        let mut ir = format!("  declare void {}()\n", self.outline.name);
        let mut documents = Vec::new();
        for (index, (signature, mir)) in functions.enumerate() {
            let name = format!("candidate.{index}");
            ir += &self.definition(&format!("@{name}"), signature);
            documents.push(Document::untagged(name.clone(), format!("name: {name}\n{mir}")));
        }
        Module { ir: self.outline.surround(&ir), documents }
    }

    /// The text of a test, without its RUN line.
    pub fn file(&self, signature: Signature, mir: &str) -> String {
        let module = self.alone(signature, mir);
        // Where a file has no IR, llc makes up just such a function.
        let is_bare = signature == Signature::Bare && self.module_flags == ModuleFlags::Dropped;
        if is_bare && !mir.contains('@') {
            return format!("---\n{}...\n", module.documents[0].text);
        }
        module.extract(0)
    }

    fn definition(&self, name: &str, signature: Signature) -> String {
        let Outline { header, attributes, .. } = &self.outline;
        let with_attributes = |words: &str| format!("define void {name}() {words}");
        let header = match signature {
            Signature::Whole => header.replacen(&self.outline.name, name, 1),
            Signature::Attributes => with_attributes(&attributes.name),
            Signature::Processor => {
                let found = PROCESSOR.find_iter(&attributes.text).map(|found| found.as_str());
                with_attributes(&found.collect::<Vec<_>>().join(" "))
            }
            Signature::Bare => with_attributes(""),
        };
        format!("  {} {{\n    unreachable\n  }}\n", header.trim())
    }
}
