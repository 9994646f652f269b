//! Small random machines, on which allocators run out of registers within a few instructions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Write;
use std::sync::Arc;

use regproof_ir::{Feature, Features, Machine};

use crate::choices::Choices;

/// One register file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct File {
    count: usize,
    bits: usize,
    /// How many of the last registers come first in allocation order.
    rotation: usize,
    callee_saved: usize,
    scratch: bool,
    stack_slots: usize,
    /// The effect on the rest of a write to the low half, if that is a register.
    half: Option<&'static str>,
    /// The distance between the first registers of its pairs, if it has pairs.
    pair_step: Option<usize>,
    /// It spills through a register of the first file.
    indirect: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Shape {
    files: Vec<File>,
    packets: bool,
}

const CACHED_MACHINES: usize = 1024;

pub fn machine(choices: &mut Choices, regs: Option<u32>, features: Features) -> Arc<Machine> {
    let overlap = features.has(Feature::Overlap);
    let files = [1, 1, 2, 3][choices.below(4)];
    let files = (0..files).map(|index| {
        let count = regs.map_or_else(|| choices.between(2, 8), |regs| regs.clamp(1, 60) as usize);
        File {
            count,
            bits: if index == 0 { 64 } else { [64, 128][choices.below(2)] },
            rotation: if choices.percent(25) { choices.below(count) } else { 0 },
            callee_saved: choices.below(count / 2 + 1),
            scratch: features.has(Feature::Scratch) && choices.percent(30),
            stack_slots: if features.has(Feature::FixedStack) && choices.percent(35) {
                2
            } else {
                0
            },
            half: (overlap && choices.percent(40))
                .then(|| ["preserving", "zeroing", "undefining"][choices.below(3)]),
            pair_step: (overlap && count > 2 && choices.percent(40)).then(|| choices.between(1, 2)),
            indirect: overlap && index > 0 && choices.percent(25),
        }
    });
    let shape = Shape { files: files.collect(), packets: features.has(Feature::Packets) };
    thread_local! {
        static BUILT: RefCell<HashMap<Shape, Arc<Machine>>> = RefCell::default();
    }
    BUILT.with_borrow_mut(|built| {
        if built.len() == CACHED_MACHINES {
            built.clear();
        }
        built.entry(shape).or_insert_with_key(|shape| Arc::new(shape.build())).clone()
    })
}

impl Shape {
    fn build(&self) -> Machine {
        // Whole registers are declared first, so that they are the machine's banks.
        let (mut text, mut overlapping) =
            (String::from("regproof 1\nmachine synthetic {\n"), String::new());
        let (mut preserved, mut arguments) = (String::new(), String::new());
        for (file, (prefix, class)) in
            self.files.iter().zip([("r", "int"), ("f", "float"), ("w", "vector")])
        {
            file.describe(prefix, class, &mut text, &mut overlapping)
                .expect("a string takes any text");
            let volatile = file.count - file.callee_saved;
            preserved.extend((volatile..file.count).map(|index| format!(" {prefix}{index}")));
            arguments.extend((0..volatile).map(|index| format!(" {prefix}{index}")));
        }
        text += &overlapping;
        text +=
            &format!("convention c preserves{preserved} arguments{arguments} results{arguments}\n");
        text += if self.packets { "packet 3\n}\n" } else { "}\n" };
        Machine::from_text("synthetic", &text).unwrap_or_else(|error| panic!("{error}"))
    }
}

impl File {
    fn describe(
        &self,
        prefix: &str,
        class: &str,
        text: &mut String,
        overlapping: &mut String,
    ) -> std::fmt::Result {
        let Self { count, bits, .. } = *self;
        let last = count - usize::from(!self.scratch);
        let order: Vec<usize> = (0..count)
            .map(|index| (index + count - self.rotation) % count)
            .chain(count..=last)
            .collect();
        let list = |suffix: &str| {
            order.iter().map(|index| format!(" {prefix}{index}{suffix}")).collect::<String>()
        };
        let via = if self.indirect { " via int" } else { "" };
        writeln!(text, "register {prefix}{{0..{last}}} {bits}\nclass {class} ={}", list(""))?;
        writeln!(text, "move {class}\nspill {class} align {}{via}", bits / 8)?;
        if self.scratch {
            writeln!(text, "scratch {prefix}{count}")?;
        }
        if self.stack_slots > 0 {
            let slots = format!("{prefix}s{{0..{}}}", self.stack_slots - 1);
            writeln!(text, "register {slots} {bits}\nmemory {class} = {slots}")?;
        }
        if let Some(rest) = self.half {
            writeln!(
                overlapping,
                "register {prefix}{{0..{last}}}l = {prefix}{{0..{last}}}[0:{}] {rest}",
                bits / 2
            )?;
            writeln!(
                overlapping,
                "subreg {class}_low [0:{}]\nclass {class}_half ={}",
                bits / 2,
                list("l")
            )?;
            writeln!(
                overlapping,
                "move {class}_half\nspill {class}_half align {}{via}",
                bits / 16
            )?;
        }
        if let Some(step) = self.pair_step {
            let firsts = (0..count - (step - 1)).step_by(step);
            for first in firsts.clone() {
                writeln!(
                    overlapping,
                    "register {prefix}{first}p = {prefix}{first} {prefix}{}",
                    (first + 1) % count
                )?;
            }
            writeln!(
                overlapping,
                "subreg {class}0 [0:{bits}]\nsubreg {class}1 [{bits}:{}]",
                bits * 2
            )?;
            writeln!(
                overlapping,
                "class {class}_pair ={}",
                firsts.map(|first| format!(" {prefix}{first}p")).collect::<String>()
            )?;
        }
        Ok(())
    }
}
