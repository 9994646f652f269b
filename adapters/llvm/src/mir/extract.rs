//! Cuts a module down to one function, and what that refers to.

use std::sync::LazyLock;

use regex_lite::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Module;
use super::module::ANCHOR;

/// A global, a type, a comdat, a metadata node or a group of attributes.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"[@%$]("[^"]*"|[-\w$.]+)|[!#]\d+"#).expect("the pattern is valid")
});

/// A line of the IR, or a function's lines.
struct Entity<'a> {
    name: Option<&'a str>,
    text: &'a str,
}

fn entities(ir: &str) -> Vec<Entity<'_>> {
    let (mut found, mut rest) = (Vec::new(), ir);
    while let Some((line, _)) = rest.split_once('\n') {
        let line = line.trim_start();
        let end = if line.starts_with("define ") { "\n  }\n" } else { "\n" };
        let text;
        (text, rest) = rest.split_at(rest.find(end).map_or(rest.len(), |at| at + end.len()));
        let mut names = NAME.find_iter(line).map(|name| name.as_str());
        let name = match line.split(' ').next() {
            Some("define" | "declare") => names.find(|name| name.starts_with('@')),
            Some("attributes") => names.next(),
            Some("" | ";" | ANCHOR) => continue,
            first => names.next().filter(|&name| {
                Some(name) == first || name.ends_with('"') && line.starts_with(name)
            }),
        };
        found.push(Entity { name, text });
    }
    found
}

impl Module {
    /// A file with function number `index` alone. Other functions that it names have empty bodies.
    pub fn extract(&self, index: usize) -> String {
        let all = entities(&self.ir);
        let is_function = |entity: &&Entity| entity.text.trim_start().starts_with("define ");
        // llc prints a document for each function that it generates code for, in order.
        let generated = all
            .iter()
            .filter(is_function)
            .filter(|entity| !entity.text.contains("define available_externally"));
        let documents: FxHashMap<_, _> =
            generated.filter_map(|entity| entity.name).zip(0..self.documents.len()).collect();
        let text_of = |entity: &Entity| match entity
            .name
            .and_then(|name| Some((name, *documents.get(name)?)))
        {
            Some((name, other))
                if other != index && !self.ir.contains(&format!("blockaddress({name},")) =>
            {
                format!(
                    "{}\n    unreachable\n  }}\n",
                    entity.text.lines().next().unwrap_or_default()
                )
            }
            _ => entity.text.into(),
        };
        let by_name: FxHashMap<_, _> =
            all.iter().filter_map(|entity| Some((entity.name?, entity))).collect();
        let own = documents
            .iter()
            .filter(|&(_, &other)| other == index)
            .map(|(name, _)| name.to_string());
        let mut pending: Vec<String> =
            all.iter().filter(|entity| entity.name.is_none()).map(text_of).chain(own).collect();
        pending.push(self.documents[index].text.clone());
        let mut kept = FxHashSet::default();
        while let Some(text) = pending.pop() {
            for name in NAME.find_iter(&text).map(|name| name.as_str()) {
                // A bare `comdat` names the one that is spelt as its owner is.
                for name in [name, &name.replacen('@', "$", 1)] {
                    pending.extend(
                        by_name
                            .get_key_value(name)
                            .filter(|(name, _)| kept.insert(**name))
                            .map(|(_, entity)| text_of(entity)),
                    );
                }
            }
        }
        let all = all.iter().filter(|entity| entity.name.is_none_or(|name| kept.contains(name)));
        let stubs = all
            .clone()
            .filter_map(|entity| documents.get(entity.name?))
            .filter(|&&other| other != index);
        let stubs = stubs.map(|&other| self.documents[other].stub());
        Self::join(
            &all.map(text_of).collect::<String>(),
            [self.documents[index].text.clone()].into_iter().chain(stubs),
        )
    }
}
