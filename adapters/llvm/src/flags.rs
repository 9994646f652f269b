//! llc's flags, read as llc reads them: with one dash or two, with a value after `=` or as the next
//! word, and with the last of two that say the same thing winning.

use crate::pass::Regalloc;

/// The options that say where in its pipeline llc starts.
pub const STARTS: [&str; 3] = ["run-pass", "start-before", "start-after"];

/// Those that say where it stops.
pub const STOPS: [&str; 2] = ["stop-before", "stop-after"];

/// Those that choose the architecture.
pub const ARCHITECTURE: [&str; 2] = ["mtriple", "march"];

/// Those that choose among its processors.
pub const PROCESSOR: [&str; 2] = ["mcpu", "mattr"];

/// Those that choose the allocator and the passes around it.
pub const ALLOCATION: [&str; 2] = ["regalloc", "optimize-regalloc"];

/// Those that say where and how llc writes its result, which is ours to say.
pub const OUTPUT: [&str; 3] = ["o", "filetype", "simplify-mir"];

/// The other options whose values we read.
const OTHERS_WITH_VALUE: [&str; 6] = ["O", "regalloc", "x", "o", "filetype", "passes"];

/// The options of which every occurrence counts.
const LISTS: [&str; 2] = ["mattr", "run-pass"];

/// Some flags, in their order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flags(Vec<Flag>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flag {
    /// `-name` or `-name=value`.
    Option { name: String, value: Option<String> },
    /// A word with no dash, after an option that we do not know. llc may take it as its value.
    Word(String),
}

impl Flag {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Option { name, .. } => Some(name),
            Self::Word(_) => None,
        }
    }

    pub fn word(&self) -> String {
        match self {
            Self::Option { name, value: Some(level) } if name == "O" => format!("-O{level}"),
            Self::Option { name, value: Some(value) } => format!("-{name}={value}"),
            Self::Option { name, value: None } => format!("-{name}"),
            Self::Word(word) => word.clone(),
        }
    }
}

fn takes_value(name: &str) -> bool {
    let groups: [&[&str]; 5] = [&STARTS, &STOPS, &ARCHITECTURE, &PROCESSOR, &OTHERS_WITH_VALUE];
    groups.iter().any(|group| group.contains(&name))
}

impl Flags {
    pub fn parse(words: &[impl AsRef<str>]) -> Self {
        let mut flags = Vec::new();
        let mut words = words.iter().map(AsRef::as_ref);
        while let Some(word) = words.next() {
            let option = word.strip_prefix("--").or_else(|| word.strip_prefix('-'));
            let Some(option) = option.filter(|option| !option.is_empty()) else {
                flags.push(Flag::Word(word.into()));
                continue;
            };
            let (name, value) = match option.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None if takes_value(option) => (option, words.next()),
                None if option.len() == 2 && option.starts_with('O') => ("O", Some(&option[1..])),
                None => (option, None),
            };
            flags.push(Flag::Option { name: name.into(), value: value.map(Into::into) });
        }
        Self(flags)
    }

    /// As llc is to be given them.
    pub fn words(&self) -> Vec<String> {
        self.0.iter().map(Flag::word).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Flag> {
        self.0.iter()
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        self.iter().filter_map(Flag::name).any(|name| names.contains(&name))
    }

    /// The value of each occurrence of an option. One that has none has an empty one.
    pub fn values(&self, wanted: &str) -> Vec<&str> {
        let mut values = Vec::new();
        for flag in &self.0 {
            if let Flag::Option { name, value } = flag
                && name == wanted
            {
                values.push(value.as_deref().unwrap_or_default());
            }
        }
        values
    }

    /// The value that counts.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.values(name).pop()
    }

    /// Those whose names pass a test. A word goes with the option before it.
    pub fn filtered(&self, keeps: impl Fn(&str) -> bool) -> Self {
        let mut kept = Vec::new();
        let mut is_kept = true;
        for flag in &self.0 {
            if let Some(name) = flag.name() {
                is_kept = keeps(name);
            }
            if is_kept {
                kept.push(flag.clone());
            }
        }
        Self(kept)
    }

    pub fn without(&self, names: &[&str]) -> Self {
        self.filtered(|name| !names.contains(&name))
    }

    /// Without those that say which part of the pipeline runs.
    pub fn without_range(&self) -> Self {
        self.without(&STARTS).without(&STOPS)
    }

    /// The same with this value for an option, in place of any other.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut flags = self.without(&[name]);
        flags.0.push(Flag::Option { name: name.into(), value: Some(value.into()) });
        flags
    }

    /// These and then `later`, without those that the later ones would overrule.
    pub fn followed_by(&self, later: &Self) -> Self {
        let mut flags = self.filtered(|name| LISTS.contains(&name) || !later.has_any(&[name]));
        flags.0.extend_from_slice(&later.0);
        flags
    }

    /// The allocator that `-regalloc` names. llc itself refuses a name that it does not know.
    pub fn named_allocator(&self) -> Option<Regalloc> {
        self.value("regalloc")?.parse().ok()
    }

    /// What `-optimize-regalloc` says, if it is given.
    pub fn stated_optimization(&self) -> Option<bool> {
        let value = self.value("optimize-regalloc")?;
        Some(!matches!(value, "0" | "false" | "False" | "FALSE"))
    }

    /// Whether llc takes the path that has the coalescer and the scheduler in it.
    pub fn optimizes_allocation(&self) -> bool {
        self.stated_optimization().unwrap_or(self.value("O") != Some("0"))
    }

    /// The allocator that llc runs.
    pub fn allocator(&self) -> Regalloc {
        match self.named_allocator() {
            Some(named) => named,
            None if self.optimizes_allocation() => Regalloc::Greedy,
            None => Regalloc::Fast,
        }
    }

    /// The passes that `-run-pass` names, in their order.
    pub fn passes_to_run(&self) -> Vec<&str> {
        let names = self.values("run-pass").into_iter().flat_map(|list| list.split(','));
        names.filter(|&name| name != "none").collect()
    }

    /// The triple that llc generates code for, if it would be `triple` but for `-march`.
    pub fn with_architecture(&self, triple: &str) -> String {
        let Some(architecture) = self.value("march").filter(|name| !name.is_empty()) else {
            return triple.into();
        };
        // A dash would end the first part of a triple, so those spell it with an underscore.
        let architecture = architecture.replace('-', "_");
        match triple.split_once('-') {
            Some((_, rest)) => format!("{architecture}-{rest}"),
            None => architecture,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(text: &str) -> Flags {
        Flags::parse(&text.split_whitespace().collect::<Vec<_>>())
    }

    #[test]
    fn every_spelling_chooses_the_allocator_that_llc_runs() {
        use Regalloc::{Basic, Fast, Greedy, Pbqp};
        for (text, allocator) in [
            ("", Greedy),
            ("-O0", Fast),
            ("--O0", Fast),
            ("-O 0", Fast),
            ("-O=0", Fast),
            ("-O0 -O2", Greedy),
            ("-O0 -optimize-regalloc", Greedy),
            ("--optimize-regalloc=false", Fast),
            ("-regalloc=fast --regalloc pbqp", Pbqp),
            ("-regalloc basic", Basic),
            ("-regalloc=default -O0", Fast),
            ("-regalloc-csr-first-time-cost=1", Greedy),
        ] {
            assert_eq!(flags(text).allocator(), allocator, "{text}");
        }
    }

    #[test]
    fn later_flags_overrule_earlier_ones_but_add_to_a_list() {
        let both = flags("-O 0 -a 1 -mattr +x -b").followed_by(&flags("--a=2 -O3 -mattr=-y"));
        assert_eq!(both.words(), ["-mattr=+x", "-b", "-a=2", "-O3", "-mattr=-y"]);
    }

    #[test]
    fn march_takes_the_place_of_the_first_part_of_a_triple() {
        assert_eq!(flags("-march a-64").with_architecture("b-c-d"), "a_64-c-d");
        assert_eq!(flags("").with_architecture("b-c-d"), "b-c-d");
    }
}
