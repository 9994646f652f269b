//! Small random machines, on which allocators run out of registers within a few instructions.
//!
//! A machine is drawn as a [`Shape`], written out as a machine file, and read like any other. Every
//! shape gives a valid machine, all of whose classes can be spilled.

use std::cell::RefCell;
use std::sync::Arc;

use regproof_ir::{Feature, Features, Machine, Rest};
use rustc_hash::FxHashMap;

use crate::choices::{Choices, Topic};

/// How many machines a thread keeps, as reading one costs more than generating a case for it.
const CACHED_MACHINES: usize = 1024;

/// The most registers of a file. Three such files, with their halves, fit in a set of units.
pub const MAX_REGISTERS: u32 = 60;

/// The names in one register file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Names {
    /// What its registers' names start with.
    prefix: &'static str,
    class: &'static str,
}

const NAMES: [Names; 3] = [
    Names { prefix: "r", class: "int" },
    Names { prefix: "f", class: "float" },
    Names { prefix: "w", class: "vector" },
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct RegisterFile {
    /// Its place among the files, which gives it its [`NAMES`].
    index: usize,
    /// How many registers may be allocated.
    count: usize,
    bits: usize,
    /// How many of the last registers come first in allocation order.
    rotation: usize,
    /// How many of the last registers a call preserves.
    callee_saved: usize,
    /// It has one more register, which only edits may use.
    has_scratch: bool,
    /// It has two fixed stack slots.
    has_stack_slots: bool,
    /// The effect on the rest of a write to the low half, if that is a register.
    half: Option<Rest>,
    /// The distance between the first registers of its pairs, if it has pairs. At 1 they overlap.
    pair_step: Option<usize>,
    /// It spills through a register of the first file.
    spills_indirectly: bool,
}

/// All that tells one synthetic machine from another.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Shape {
    files: Vec<RegisterFile>,
    has_packets: bool,
}

/// A machine that needs no more than these features, perhaps with `regs` registers in each file.
pub fn machine(choices: &mut impl Choices, regs: Option<u32>, features: Features) -> Arc<Machine> {
    thread_local! {
        static BUILT: RefCell<FxHashMap<Shape, Arc<Machine>>> = RefCell::default();
    }
    let shape = Shape::draw(choices, regs, features);
    BUILT.with_borrow_mut(|built| {
        if built.len() == CACHED_MACHINES {
            built.clear();
        }
        built.entry(shape).or_insert_with_key(|shape| Arc::new(shape.build())).clone()
    })
}

impl Shape {
    fn draw(choices: &mut impl Choices, regs: Option<u32>, features: Features) -> Self {
        choices.turn_to(Topic::Machine);
        choices.start_field(1);
        let count = choices.one_of([1, 1, 2, NAMES.len()]);
        let mut files = Vec::with_capacity(count);
        for index in 0..count {
            files.push(RegisterFile::draw(choices, index, regs, features));
        }
        Self { files, has_packets: features.has(Feature::Packets) }
    }

    fn build(&self) -> Machine {
        let mut text = String::from("regproof 1\nmachine synthetic {\n");
        // Whole registers are declared first, so that they are the machine's banks.
        for file in &self.files {
            file.declare_registers(&mut text);
        }
        for file in &self.files {
            file.declare_halves(&mut text);
            file.declare_pairs(&mut text);
        }
        self.declare_convention(&mut text);
        if self.has_packets {
            text += "packet 3\n";
        }
        text += "}\n";
        Machine::from_text("synthetic", &text).unwrap_or_else(|error| panic!("{error}"))
    }

    /// Every register that a call does not preserve passes arguments and results.
    fn declare_convention(&self, text: &mut String) {
        let mut preserved = String::new();
        let mut volatile = String::new();
        for file in &self.files {
            let first_preserved = file.count - file.callee_saved;
            volatile += &file.list(0..first_preserved, "");
            preserved += &file.list(first_preserved..file.count, "");
        }
        *text +=
            &format!("convention c preserves{preserved} arguments{volatile} results{volatile}\n");
    }
}

impl RegisterFile {
    fn draw(
        choices: &mut impl Choices,
        index: usize,
        regs: Option<u32>,
        features: Features,
    ) -> Self {
        let is_first = index == 0;

        choices.start_field(2);
        let count = match regs {
            Some(regs) => regs.clamp(1, MAX_REGISTERS) as usize,
            None => choices.between(2, 8),
        };
        let bits = if is_first { 64 } else { choices.one_of([64, 128]) };

        choices.start_field(2);
        let rotation = if choices.percent(25) { choices.below(count) } else { 0 };

        choices.start_field(2);
        let callee_saved = choices.below(count / 2 + 1);
        let has_scratch = features.has(Feature::Scratch) && choices.percent(30);

        choices.start_field(1);
        let has_stack_slots = features.has(Feature::FixedStack) && choices.percent(35);

        choices.start_field(2);
        let mut half = None;
        if features.has(Feature::Parts) && choices.percent(40) {
            half = Some(choices.one_of([Rest::Preserving, Rest::Zeroing, Rest::Undefining]));
        }

        choices.start_field(2);
        let mut pair_step = None;
        if features.has(Feature::Tuples) && count > 2 && choices.percent(40) {
            pair_step = Some(choices.between(1, 2));
        }

        choices.start_field(1);
        let spills_indirectly =
            features.has(Feature::ClassConstraints) && !is_first && choices.percent(25);

        Self {
            index,
            count,
            bits,
            rotation,
            callee_saved,
            has_scratch,
            has_stack_slots,
            half,
            pair_step,
            spills_indirectly,
        }
    }

    /// The number of the last register, which is the scratch register if there is one.
    fn last(&self) -> usize {
        if self.has_scratch { self.count } else { self.count - 1 }
    }

    /// The numbers of the registers in allocation order, and then that of the scratch register.
    fn order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..=self.last()).collect();
        order[..self.count].rotate_right(self.rotation);
        order
    }

    /// The names of the registers with these numbers and this suffix, each after a space.
    fn list(&self, numbers: impl IntoIterator<Item = usize>, suffix: &str) -> String {
        let prefix = NAMES[self.index].prefix;
        numbers.into_iter().map(|number| format!(" {prefix}{number}{suffix}")).collect()
    }

    /// Declares a class of the registers with this suffix, and how they move and spill.
    fn declare_class(&self, text: &mut String, class: &str, suffix: &str, bits: usize) {
        *text += &format!("class {class} ={}\n", self.list(self.order(), suffix));
        *text += &format!("move {class}\n");
        *text += &format!("spill {class} align {}", bits / 8);
        if self.spills_indirectly {
            *text += &format!(" via {}", NAMES[0].class);
        }
        *text += "\n";
    }

    fn declare_registers(&self, text: &mut String) {
        let Names { prefix, class } = NAMES[self.index];
        let bits = self.bits;
        let last = self.last();
        *text += &format!("register {prefix}{{0..{last}}} {bits}\n");
        self.declare_class(text, class, "", bits);
        if self.has_scratch {
            *text += &format!("scratch {prefix}{last}\n");
        }
        if self.has_stack_slots {
            let slots = format!("{prefix}s{{0..1}}");
            *text += &format!("register {slots} {bits}\n");
            *text += &format!("memory {class} = {slots}\n");
        }
    }

    fn declare_halves(&self, text: &mut String) {
        let Some(rest) = self.half else { return };
        let Names { prefix, class } = NAMES[self.index];
        let bits = self.bits / 2;
        let wholes = format!("{prefix}{{0..{}}}", self.last());
        *text += &format!("register {wholes}l = {wholes}[0:{bits}] {rest}\n");
        *text += &format!("subreg {class}_low [0:{bits}]\n");
        self.declare_class(text, &format!("{class}_half"), "l", bits);
    }

    fn declare_pairs(&self, text: &mut String) {
        let Some(step) = self.pair_step else { return };
        let Names { prefix, class } = NAMES[self.index];
        let bits = self.bits;
        // Pairs that overlap wrap round from the last register to the first. Others do not.
        let firsts = (0..=self.count - step).step_by(step);
        for first in firsts.clone() {
            let members = self.list([first, (first + 1) % self.count], "");
            *text += &format!("register {prefix}{first}p ={members}\n");
        }
        *text += &format!("subreg {class}0 [0:{bits}]\n");
        *text += &format!("subreg {class}1 [{bits}:{}]\n", 2 * bits);
        *text += &format!("class {class}_pair ={}\n", self.list(firsts, "p"));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::catalog::Catalog;
    use crate::choices::Stream;
    use crate::strategies::{bytes, feature_sets, seeded};

    #[test]
    fn the_largest_shape_is_a_valid_machine() {
        let machine = machine(&mut Stream::new(&[u8::MAX; 64]), Some(u32::MAX), Features::all());
        // Each file has whole registers, halves and pairs.
        assert_eq!(machine.classes().len(), 3 * NAMES.len());
        assert_eq!(machine[machine.banks()[0]].registers.len(), MAX_REGISTERS as usize);
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn a_machine_is_valid_usable_and_within_its_features(
            input in bytes(64),
            regs in prop::option::of(1..10_u32),
            features in feature_sets(),
        ) {
            let machine = machine(&mut Stream::new(&input), regs, features);
            let text = machine.to_text();
            prop_assert_eq!(&Machine::from_text("printed", &text).unwrap().to_text(), &text);
            prop_assert!(Catalog::of(&machine).classes.iter().all(|class| class.usable));

            for class in machine.classes().indices() {
                prop_assert_eq!(Features::of_class(&machine, class).beyond(features), Features::NONE);
            }
            prop_assert!(machine.scratch().is_empty() || features.has(Feature::Scratch));
            prop_assert_eq!(machine.packet_size() > 1, features.has(Feature::Packets));
            if let Some(regs) = regs {
                prop_assert_eq!(machine[machine.banks()[0]].registers.len(), regs as usize);
            }
        }
    }
}
