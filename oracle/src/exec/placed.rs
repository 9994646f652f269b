//! An instruction with the real places of its operands, and its line of assembly.

use regproof_ir::{Form, Inst, InstId, Location};

use super::binding::Binding;
use super::isa::Isa;
use super::op::{Feed, Op};
use super::register::Place;
use super::unrunnable::Unrunnable;

/// An instruction that runs: an original, or a repeat that an edit makes.
pub struct Placed<'a> {
    pub id: InstId,
    pub inst: &'a Inst,
    form: Form,
    /// The place of each operand. A register that the test has taken has none.
    pub places: Vec<Option<Place>>,
    /// With none, it is a copy or gets a stand-in.
    pub op: Option<&'static Op>,
}

/// A place, and what it must hold while its packet runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Feeding {
    pub place: Place,
    pub feed: Feed,
}

/// The labels that the instructions of a packet may name.
pub struct Labels {
    /// The one that follows the packet, where its branches go whether they are taken or not.
    pub next: String,
    /// The function that the packet calls, if it calls one.
    pub callee: Option<String>,
}

impl Labels {
    pub fn callee(&self) -> &str {
        self.callee.as_deref().expect("only a call names a callee")
    }
}

impl<'a> Placed<'a> {
    pub fn new(
        binding: &Binding<'a>,
        id: InstId,
        form: Form,
        locations: &[Location],
    ) -> Result<Self, Unrunnable> {
        let inst = &binding.function.insts[id];
        let mut places = Vec::with_capacity(locations.len());
        for (operand, &location) in inst.operands.iter().zip(locations) {
            if operand.writes() {
                places.push(binding.destination(location)?);
            } else {
                places.push(binding.source(location));
            }
        }
        // The real instruction would read the test's own bits from a register that it has taken.
        let mut placed = Self { id, inst, form, places, op: binding.op(inst) };
        if let Some(op) = placed.op {
            let lacks_place = |position: usize| {
                placed.places[position].is_none()
                    || placed.places[placed.index_at(position)].is_none()
            };
            if (0..op.operand_count()).any(lacks_place) {
                placed.op = None;
            }
        }
        Ok(placed)
    }

    /// The operands that read what was there before the packet, by index.
    pub fn reads(&self) -> impl Iterator<Item = (usize, Place)> {
        self.placed_operands().filter(|&(index, _)| {
            let operand = &self.inst.operands[index];
            operand.reads() && !operand.new
        })
    }

    /// The operands that write, by index.
    pub fn writes(&self) -> impl Iterator<Item = (usize, Place)> {
        self.placed_operands().filter(|&(index, _)| self.inst.operands[index].writes())
    }

    fn placed_operands(&self) -> impl Iterator<Item = (usize, Place)> {
        self.places.iter().enumerate().filter_map(|(index, &place)| Some((index, place?)))
    }

    /// The operand that stands at a position of the assembly, which a commuted form changes.
    fn index_at(&self, position: usize) -> usize {
        match self.inst.commute {
            Some((a, b)) if self.form.is_commuted() && position == a => b,
            Some((a, b)) if self.form.is_commuted() && position == b => a,
            _ => position,
        }
    }

    fn place_in_assembly(&self, position: usize) -> Place {
        self.places[self.index_at(position)]
            .expect("each operand of a real instruction has a place")
    }

    /// What its real instruction needs to be fed.
    pub fn feedings(&self) -> Vec<Feeding> {
        let Some(op) = self.op else { return Vec::new() };
        let mut feedings = Vec::new();
        for &(position, feed) in op.feeds {
            feedings.push(Feeding { place: self.place_in_assembly(position), feed });
        }
        feedings
    }

    /// The text of `op` in the chosen form, with each `$` mark of [`Op::text`] filled in.
    pub fn assembly(&self, isa: &dyn Isa, op: &Op, labels: &Labels) -> String {
        let mut rest = match op.three_address_text {
            Some(text) if self.form == Form::ThreeAddress => text,
            _ => op.text,
        };
        let mut filled = String::new();
        while let Some((plain, marked)) = rest.split_once('$') {
            let (replacement, after) = self.expand_mark(isa, marked, labels);
            filled += plain;
            filled += &replacement;
            rest = after;
        }
        filled + rest
    }

    /// What the mark that starts `text` stands for, and the text that follows the mark.
    fn expand_mark<'t>(&self, isa: &dyn Isa, text: &'t str, labels: &Labels) -> (String, &'t str) {
        let immediate = self.inst.immediate.unwrap_or(0);
        match text.split_at(1) {
            ("i", rest) => (immediate.to_string(), rest),
            ("x", rest) => (format!("{immediate:#x}"), rest),
            ("l", rest) => (labels.next.clone(), rest),
            ("f", rest) => (labels.callee().to_owned(), rest),
            (first, after_first) => {
                let modifier = first.chars().find(char::is_ascii_alphabetic);
                let numbered = if modifier.is_some() { after_first } else { text };
                let (digit, after_digit) = numbered.split_at(1);
                let ends_suffix = |c: char| c != '.' && !c.is_ascii_alphanumeric();
                let suffix_end = after_digit.find(ends_suffix).unwrap_or(after_digit.len());
                let (suffix, rest) = after_digit.split_at(suffix_end);
                let place = self.place_in_assembly(digit.parse().expect("a mark names an operand"));
                (isa.operand(place, modifier, suffix), rest)
            }
        }
    }
}
