//! Runs llc on many functions at once, so that one that fails costs no other.
//!
//! llc stops at the first function that fails. If it names that one, it is run again without it,
//! and if not, on each half of the functions. Those that are left out of a run are given as stubs.

use std::path::Path;

use regproof_ir::backend::Crash;
use rustc_hash::FxHashMap;

use super::program::{Llc, Stopped};
use crate::failed::Failed;
use crate::flags::Flags;
use crate::mir::{Document, Module, ModuleText};
use crate::unsupported::Unsupported;

/// What llc made of a module.
pub struct Outputs {
    pub ir: String,
    /// One for each function of the input.
    pub functions: Vec<Result<Document, Failed>>,
}

impl Llc {
    /// Runs it on the functions of a module whose indices are `wanted`, in ascending order. `text`
    /// is the module's. It is an error if llc fails with no function at all.
    pub(crate) fn run_each(
        &self,
        module: &Module,
        text: &ModuleText,
        wanted: Vec<usize>,
        flags: &[String],
    ) -> Result<Outputs, Failed> {
        let input = tempfile::Builder::new().suffix(".mir").tempfile()?;
        isolate(module, wanted, |group| {
            std::fs::write(input.path(), file_with_only(module, text, group))?;
            match self.run(input.path(), flags) {
                Ok(finished) => Ok(finished.module),
                Err(stopped) if group.len() == 1 => Err(self.blamed(stopped, input.path(), flags)),
                Err(stopped) => Err(stopped),
            }
        })
    }

    /// How a run on one function ended, with no crash if llc dies on the file with no pass at all.
    fn blamed(&self, stopped: Stopped, input: &Path, flags: &[String]) -> Stopped {
        // The report of a crash in a pass names the function.
        if !matches!(stopped, Stopped { why: Failed::Crashed(_), function: None }) {
            return stopped;
        }
        let reading = Flags::parse(flags).without_range().with("run-pass", "none");
        match self.run(input, &reading.words()) {
            Err(Stopped { why: Failed::Crashed(Crash::InPass { what, .. }), .. }) => {
                Stopped { why: Failed::Unsupported(Unsupported::Unreadable(what)), function: None }
            }
            Ok(_) | Err(_) => stopped,
        }
    }
}

/// The file of a module in which all functions but those of `group` are stubs.
fn file_with_only(module: &Module, text: &ModuleText, group: &[usize]) -> String {
    debug_assert!(group.is_sorted());
    let mut functions = Vec::with_capacity(text.functions.len());
    for (index, function) in text.functions.iter().enumerate() {
        if group.binary_search(&index).is_ok() {
            functions.push(function.clone());
        } else {
            functions.push(module.documents[index].stub());
        }
    }
    Module::join(&text.ir, functions)
}

/// Calls `run` on groups of the `wanted` functions, until each has an output or its own failure.
fn isolate(
    module: &Module,
    wanted: Vec<usize>,
    run: impl Fn(&[usize]) -> Result<Module, Stopped>,
) -> Result<Outputs, Failed> {
    let mut outputs = Outputs {
        ir: module.ir.clone(),
        functions: vec![Err(Failed::LeftOut); module.documents.len()],
    };
    // Whether llc has been seen to take the IR and the flags.
    let mut is_known_to_work = false;
    let mut groups = vec![wanted];
    while let Some(mut group) = groups.pop() {
        let stopped = match run(&group) {
            Ok(output) => {
                outputs.take(module, &group, output);
                is_known_to_work = true;
                continue;
            }
            Err(stopped) => stopped,
        };

        let is_named =
            |&index: &usize| stopped.function.as_ref() == Some(&module.documents[index].name);
        let named = group.iter().position(is_named);
        if named.is_none() && !is_known_to_work {
            run(&[]).map_err(|stopped| stopped.why)?;
            is_known_to_work = true;
        }
        match (named, group.len()) {
            (Some(position), _) => outputs.functions[group.remove(position)] = Err(stopped.why),
            (None, 0) => return Err(stopped.why),
            (None, 1) => outputs.functions[group.remove(0)] = Err(stopped.why),
            (None, length) => groups.push(group.split_off(length / 2)),
        }
        if !group.is_empty() {
            groups.push(group);
        }
    }
    Ok(outputs)
}

impl Outputs {
    /// Takes from the output of a run the functions of `input` that it was a run on.
    fn take(&mut self, input: &Module, group: &[usize], output: Module) {
        let mut by_name = FxHashMap::default();
        for document in output.documents {
            by_name.insert(document.name.clone(), document);
        }
        for &index in group {
            if let Some(document) = by_name.remove(&input.documents[index].name) {
                self.functions[index] = Ok(document);
            }
        }
        self.ir = output.ir;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded::seeded;

    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Behaviour {
        Works,
        FailsByName,
        FailsSilently,
    }

    fn module(count: usize) -> Module {
        let documents = (0..count).map(|index| Document::untagged(format!("f{index}"), "".into()));
        Module { ir: String::new(), documents: documents.collect() }
    }

    #[test]
    fn each_function_gets_its_output_or_its_own_failure() {
        use Behaviour::{FailsByName, FailsSilently, Works};
        let behaviour = prop::sample::select(&[Works, Works, FailsByName, FailsSilently]);
        seeded(prop::collection::vec(behaviour, 0..12), |behaviours| {
            let count = behaviours.len();
            let run = |group: &[usize]| match group.iter().find(|&&it| behaviours[it] != Works) {
                None => Ok(module(count)),
                Some(&index) => Err(Stopped {
                    why: Failed::NotRun(index.to_string()),
                    function: (behaviours[index] == FailsByName).then(|| format!("f{index}")),
                }),
            };
            let outputs = isolate(&module(count), (0..count).collect(), run).unwrap();
            assert_eq!(outputs.functions.len(), count);
            for (index, output) in outputs.functions.into_iter().enumerate() {
                let expected = match behaviours[index] {
                    Works => Ok(format!("f{index}")),
                    FailsByName | FailsSilently => Err(Failed::NotRun(index.to_string())),
                };
                assert_eq!(output.map(|document| document.name), expected);
            }
        });
    }

    #[test]
    fn a_failure_with_no_function_at_all_is_blamed_on_none() {
        let always_fails = |_: &[usize]| Err(Stopped { why: Failed::NoOutput, function: None });
        assert_eq!(isolate(&module(2), vec![0, 1], always_fails).err(), Some(Failed::NoOutput));
    }
}
