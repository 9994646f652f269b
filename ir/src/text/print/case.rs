//! Prints a case: its head, then its blocks with the allocation written in among them.

use rustc_hash::FxHashMap;

use super::inst::{print_inst, print_location};
use super::machine::print_declarations;
use super::words::{quoted, section};
use crate::syntax::{
    Allocation, Block, Case, Edge, Edit, EditAt, Function, MachineRef, PlacedEdit, VERSION,
};
use crate::text::remat_names::defs_by_value;

/// The case's edits must be in the order of the text.
pub fn print_case(case: &Case) -> String {
    let no_allocation = Allocation::default();
    let allocation = case.allocation.as_ref().unwrap_or(&no_allocation);
    let mut printer = BodyPrinter {
        text: print_machine_of(case) + &print_head(case),
        allocation,
        remaining_edits: &allocation.edits,
        remat_names: remat_names(&case.function, allocation),
        next_inst: 0,
    };
    for (id, block) in (0..).zip(&case.function.blocks) {
        printer.block(id, block);
    }
    printer.text
}

fn print_machine_of(case: &Case) -> String {
    let regs = match case.regs {
        Some(count) => format!(" regs {count}"),
        None => String::new(),
    };
    match &case.machine {
        MachineRef::Builtin(name) => format!("regproof {VERSION}\nmachine {name}{regs}\n"),
        MachineRef::Embedded(machine) => {
            let name = quoted(&machine.name);
            format!("regproof {VERSION}\nmachine {name}{regs} {}", print_declarations(machine))
        }
    }
}

/// The lines between the machine and the first block.
fn print_head(case: &Case) -> String {
    let mut text = String::new();
    for expectation in &case.expect {
        text += &format!("expect {}", expectation.verdict);
        if let Some(allocator) = &expectation.from {
            text += &format!(" from {}", quoted(allocator));
        }
        if let Some(rule) = &expectation.because {
            text += &format!(" because {}", quoted(rule));
        }
        text += "\n";
    }
    text += &format!("function {}", quoted(&case.function.name));
    if let Some(convention) = &case.function.convention {
        text += &format!(" convention {convention}");
    }
    text += "\n";
    if let Some(Allocation { frame, saves, .. }) = &case.allocation {
        text += &format!("allocation frame {frame}{}\n", section("saves", saves));
    }
    text
}

/// The name by which a remat would refer to each instruction that has a def.
fn remat_names(function: &Function, allocation: &Allocation) -> FxHashMap<u32, String> {
    let mut names = FxHashMap::default();
    if !allocation.edits.iter().any(|placed| matches!(placed.edit, Edit::Remat { .. })) {
        return names;
    }
    for (value, insts) in defs_by_value(function) {
        for (nth, inst) in insts.into_iter().enumerate() {
            let name = if nth == 0 { value.to_string() } else { format!("{value}/{nth}") };
            names.insert(inst, name);
        }
    }
    names
}

struct BodyPrinter<'a> {
    text: String,
    allocation: &'a Allocation,
    remaining_edits: &'a [PlacedEdit],
    remat_names: FxHashMap<u32, String>,
    next_inst: u32,
}

impl BodyPrinter<'_> {
    fn block(&mut self, id: u32, block: &Block) {
        self.label(block);
        for index in 0..block.insts.len() {
            let inst = self.next_inst;
            self.edits_while(|at| at == EditAt::Before(inst));
            self.inst(block, index);
            self.next_inst += 1;
        }
        self.edits_while(
            |at| matches!(at, EditAt::Past(block) | EditAt::Edge(block, _) if block == id),
        );
    }

    fn label(&mut self, block: &Block) {
        self.text += &format!("\n{}", quoted(&block.name));
        let mut params = Vec::new();
        for (value, class) in &block.params {
            params.push(match class {
                Some(class) => format!("{value}:{class}"),
                None => value.to_string(),
            });
        }
        if !params.is_empty() {
            self.text += &format!("({})", params.join(", "));
        }
        if let Some(frequency) = block.frequency {
            self.text += &format!(" frequency {frequency}");
        }
        self.text += ":\n";
    }

    /// Prints the block's instruction of this index, which is `next_inst` of the function.
    fn inst(&mut self, block: &Block, index: usize) {
        let inst = &block.insts[index];
        let next = block.insts.get(index + 1);
        let packet_goes_on = next.is_some_and(|next| next.joined);
        if inst.joined {
            self.text += "      ";
        } else if packet_goes_on {
            self.text += "    { ";
        } else {
            self.text += "    ";
        }
        let locations = match self.allocation.locations.get(self.next_inst as usize) {
            Some(locations) => &locations[..],
            None => &[],
        };
        self.text += &print_inst(inst, locations);
        if let Some(form) = self.allocation.forms.get(&self.next_inst) {
            self.text += &format!(" => {form}");
        }
        if next.is_none() && !block.succs.is_empty() {
            let edges: Vec<String> = block.succs.iter().map(print_edge).collect();
            self.text += &format!(" -> {}", edges.join(", "));
        }
        if inst.joined && !packet_goes_on {
            self.text += " }";
        }
        self.text += "\n";
    }

    /// Prints the next edits for as long as their point `is_here`.
    fn edits_while(&mut self, is_here: impl Fn(EditAt) -> bool) {
        while let [placed, later @ ..] = self.remaining_edits
            && is_here(placed.at)
        {
            self.remaining_edits = later;
            self.text += "  + ";
            if let EditAt::Edge(_, succ) = placed.at {
                self.text += &format!("edge({succ}) ");
            }
            self.text += &print_edit(&placed.edit, &self.remat_names);
            self.text += "\n";
        }
    }
}

fn print_edge(edge: &Edge) -> String {
    let target = quoted(&edge.target);
    if edge.args.is_empty() { target } else { format!("{target}({})", edge.args.join(", ")) }
}

fn print_edit(edit: &Edit, remat_names: &FxHashMap<u32, String>) -> String {
    match edit {
        Edit::Move { to, from, extend, via } => {
            let to = print_location(to);
            let from = print_location(from);
            let via = section("via", via);
            match extend {
                Some(extend) => format!("{to} = {extend} {from}{via}"),
                None => format!("{to} = {from}{via}"),
            }
        }
        Edit::Remat { inst, locations } => {
            let locations: Vec<String> =
                locations.iter().map(|location| format!("@{}", print_location(location))).collect();
            let locations = locations.join(", ");
            match remat_names.get(inst) {
                Some(name) => format!("remat {name} {locations}"),
                // A wrong allocation may repeat an instruction that defines nothing.
                None => format!("remat {inst} {locations}"),
            }
        }
    }
}
