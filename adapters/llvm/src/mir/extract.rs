//! Cuts a module down to one function, and what that refers to.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_lite::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::module::{Module, TAG_LIST};

/// The name of a global, a type, a comdat, a metadata node or a group of attributes.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"[@%$]("[^"]*"|[-\w$.]+)|[!#]\d+"#).expect("the pattern is valid")
});

/// A line of the IR, or a function's lines.
struct Entity<'a> {
    /// What it defines. One that defines nothing, such as the triple, is always kept.
    name: Option<&'a str>,
    text: Cow<'a, str>,
    /// For a function that llc generates code for, the index of its document.
    document: Option<usize>,
}

/// What a function's first line may end with that only its body, or the linker, needs.
static ATTACHMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#" comdat(\(\$("[^"]*"|[^)]*)\))?| ![\w.]+ !\d+"#).expect("the pattern is valid")
});

/// What is left of a module for one function whose MIR names none of the IR's values.
pub struct Outline {
    /// The function's name, with its `@`.
    pub name: String,
    /// Its first line, without the brace.
    pub header: String,
    pub attributes: AttributeGroup,
    /// The triple, the types and the declarations.
    before: String,
    /// The attributes and the metadata.
    after: String,
}

/// Both are empty for a function that has no attributes.
#[derive(Default)]
pub struct AttributeGroup {
    /// Such as `#0`.
    pub name: String,
    /// The line that defines it.
    pub text: String,
}

impl Outline {
    /// The IR of a module that has these lines in place of the function.
    pub fn surround(&self, functions: &str) -> String {
        [&self.before, functions, &self.after].concat()
    }
}

impl Module {
    /// The outline for function number `index`, given this MIR in place of its own.
    pub fn outline(&self, index: usize, mir: &str, keeps_module_flags: bool) -> Option<Outline> {
        let mut entities = entities(&self.ir, self.documents.len());
        entities.retain(|entity| {
            let line = entity.text.trim_start();
            entity.name.is_some_and(|name| !name.starts_with('$'))
                || line.starts_with("target triple")
                || (keeps_module_flags && line.starts_with("!llvm.module.flags"))
        });
        let mut own = None;
        for entity in &mut entities {
            let Some(name) = entity.name.filter(|name| name.starts_with('@')) else { continue };
            let line = entity.text.lines().next()?.trim();
            if entity.document == Some(index) {
                let header = ATTACHMENT.replace_all(line.strip_suffix(" {")?, "").into_owned();
                entity.text = header.clone().into();
                own = Some((name, header));
            } else if line.starts_with("define ") {
                entity.text = format!("  declare void {name}()\n").into();
            } else if !line.starts_with("declare ") {
                entity.text = format!("  {name} = external global i8\n").into();
            }
        }

        let (name, header) = own?;
        let needed = needed_names(&entities, index, mir);
        let mut outline = Outline {
            name: name.into(),
            header,
            attributes: AttributeGroup::default(),
            before: String::new(),
            after: String::new(),
        };
        for entity in &entities {
            if entity.name.is_some_and(|other| other == name || !needed.contains(other)) {
                continue;
            }
            if entity.text.trim_start().starts_with(['!', 'a']) {
                outline.after += &entity.text;
            } else {
                outline.before += &entity.text;
            }
            if let Some(group) = entity.name.filter(|name| name.starts_with('#'))
                && outline.header.split(' ').any(|word| word == group)
            {
                let text = entity.text.to_string();
                outline.attributes = AttributeGroup { name: group.into(), text };
            }
        }
        Some(outline)
    }

    /// A file with function number `index` alone. Other functions that it names have empty bodies.
    pub fn extract(&self, index: usize) -> String {
        let mut entities = entities(&self.ir, self.documents.len());
        for entity in &mut entities {
            let (Some(name), Some(document)) = (entity.name, entity.document) else { continue };
            // A block whose address is taken has to stay.
            if document != index && !self.ir.contains(&format!("blockaddress({name},")) {
                let header = entity.text.lines().next().unwrap_or_default();
                entity.text = format!("{header}\n    unreachable\n  }}\n").into();
            }
        }

        let own_text = &self.documents[index].text;
        let needed = needed_names(&entities, index, own_text);
        let mut ir = String::new();
        let mut documents = vec![own_text.clone()];
        for entity in &entities {
            if entity.name.is_some_and(|name| !needed.contains(name)) {
                continue;
            }
            ir += &entity.text;
            if let Some(other) = entity.document
                && other != index
            {
                documents.push(self.documents[other].stub());
            }
        }
        Self::join(&ir, documents)
    }
}

/// Splits the IR of a module that has `document_count` documents.
fn entities(ir: &str, document_count: usize) -> Vec<Entity<'_>> {
    let mut entities = Vec::new();
    // llc prints a document for each function that it generates code for, in order.
    let mut documents = 0..document_count;
    let mut rest = ir;
    while let Some((line, _)) = rest.split_once('\n') {
        let line = line.trim_start();
        let is_function = line.starts_with("define ");
        let end = if is_function { "\n  }\n" } else { "\n" };
        let length = rest.find(end).map_or(rest.len(), |at| at + end.len());
        let text = &rest[..length];
        rest = &rest[length..];

        let first_word = line.split(' ').next().unwrap_or_default();
        if matches!(first_word, "" | ";" | TAG_LIST) {
            continue;
        }
        let has_code = is_function && !line.starts_with("define available_externally");
        entities.push(Entity {
            name: defined_name(line, first_word),
            text: text.into(),
            document: if has_code { documents.next() } else { None },
        });
    }
    entities
}

/// The name that a line of IR defines.
fn defined_name<'a>(line: &'a str, first_word: &str) -> Option<&'a str> {
    let mut names = NAME.find_iter(line).map(|name| name.as_str());
    match first_word {
        "define" | "declare" => names.find(|name| name.starts_with('@')),
        "attributes" => names.next(),
        _ => {
            let name = names.next()?;
            // A name in quotes may have spaces in it.
            let opens_line = name == first_word || (name.ends_with('"') && line.starts_with(name));
            if opens_line { Some(name) } else { None }
        }
    }
}

/// The names that function number `index`, whose MIR is `mir`, leads to.
fn needed_names<'a>(entities: &[Entity<'a>], index: usize, mir: &str) -> FxHashSet<&'a str> {
    let mut definitions: FxHashMap<&'a str, &str> = FxHashMap::default();
    let mut pending = vec![mir];
    for entity in entities {
        let Some(name) = entity.name else {
            pending.push(&entity.text);
            continue;
        };
        definitions.insert(name, &entity.text);
        if entity.document == Some(index) {
            pending.push(name);
        }
    }

    let mut needed = FxHashSet::default();
    while let Some(text) = pending.pop() {
        for found in NAME.find_iter(text) {
            // A bare `comdat` names the one that is spelt as its owner is.
            let comdat = found.as_str().replacen('@', "$", 1);
            for name in [found.as_str(), &comdat] {
                if let Some((&name, definition)) = definitions.get_key_value(name)
                    && needed.insert(name)
                {
                    pending.push(definition);
                }
            }
        }
    }
    needed
}

#[cfg(test)]
mod tests {
    use super::super::document::Document;
    use super::*;

    #[test]
    fn a_function_keeps_what_it_leads_to_and_nothing_else() {
        let ir = r#"  target triple = "t"
  $f = comdat any
  @"a b" = global i8 0
  @only_g = global i8 0
  define void @unrelated() {
    ret void
  }
  define void @f() #0 comdat {
    call void @g()
  }
  define void @g() {
    store i8 0, ptr @only_g
  }
  attributes #0 = { nounwind }
  attributes #1 = { cold }
"#;
        let document = |name: &str| {
            Document::untagged(name.into(), format!("name: {name}\nbody: |\n  OP @\"a b\"\n"))
        };
        let documents = ["unrelated", "f", "g"].map(document).into();
        let file = Module { ir: ir.into(), documents }.extract(1);
        for kept in ["triple", "$f =", "@\"a b\" =", "call void @g", "@g() {\n    unreach", "#0 ="]
        {
            assert!(file.contains(kept), "{kept} is not in {file}");
        }
        for dropped in ["unrelated", "only_g", "#1"] {
            assert!(!file.contains(dropped), "{dropped} is in {file}");
        }
        let read = Module::read(&file).unwrap();
        assert_eq!(read.documents[0].text, document("f").text);
        assert_eq!(read.documents[1].text, document("g").stub());
    }
}
