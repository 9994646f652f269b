//! The machines that are compiled in.

use std::sync::{Arc, LazyLock, Mutex};

use rustc_hash::FxHashMap;

use super::Machine;

const FILES: [(&str, &str); 3] = [
    ("x86-64", include_str!("../../machines/x86-64.machine")),
    ("aarch64", include_str!("../../machines/aarch64.machine")),
    ("hexagon", include_str!("../../machines/hexagon.machine")),
];

type Key = (&'static str, Option<u32>);

static BUILT: LazyLock<Mutex<FxHashMap<Key, Arc<Machine>>>> = LazyLock::new(Mutex::default);

impl Machine {
    /// The names of the built-in machines.
    pub const BUILTIN: [&str; 3] = [FILES[0].0, FILES[1].0, FILES[2].0];

    /// The machine file of a built-in machine, with its comments.
    pub fn builtin_text(name: &str) -> Option<&'static str> {
        file(name).map(|(_, text)| text)
    }

    /// A built-in machine, perhaps [limited](Machine::limited_to) to a few registers.
    pub fn builtin(name: &str, register_limit: Option<u32>) -> Option<Arc<Machine>> {
        let (name, text) = file(name)?;
        let mut built = BUILT.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let machine = built.entry((name, register_limit)).or_insert_with(|| {
            let parsed = Machine::from_text(name, text).unwrap_or_else(|error| panic!("{error}"));
            let machine = Machine { builtin: true, ..parsed };
            Arc::new(match register_limit {
                Some(count) => machine.limited_to(count),
                None => machine,
            })
        });
        Some(machine.clone())
    }
}

fn file(name: &str) -> Option<(&'static str, &'static str)> {
    let name = name.to_ascii_lowercase().replace('_', "-");
    FILES.into_iter().find(|(known, _)| *known == name)
}
