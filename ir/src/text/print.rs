//! Prints cases and machines so that they parse back to the same thing.

use std::fmt::Display;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::case::defs_by_value;
use super::line::is_word;
use crate::Rest;
use crate::syntax::{
    Allocation, Block, Case, Constraint, Declaration, Edit, EditAt, Inst, Location, Machine,
    MachineRef, Operand, Shape, Slot, VERSION,
};

fn join<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// `prefix` and the item, or nothing.
fn optional(prefix: &str, item: Option<impl Display>) -> String {
    item.map_or(String::new(), |item| format!("{prefix}{item}"))
}

/// A keyword and its names, or nothing if there are none.
fn section(keyword: &str, names: &[SmolStr]) -> String {
    optional(&format!(" {keyword} "), (!names.is_empty()).then(|| join(names, " ")))
}

fn quoted(name: &str) -> String {
    if is_word(name) { name.into() } else { serde_json::Value::from(name).to_string() }
}

pub fn print_machine(machine: &Machine) -> String {
    format!("regproof {VERSION}\nmachine {} {}", quoted(&machine.name), machine_body(machine))
}

fn machine_body(machine: &Machine) -> String {
    let mut lines = Vec::new();
    let mut rest = &machine.declarations[..];
    while let Some(first) = rest.first() {
        let (count, line) = register_run(rest).unwrap_or_else(|| (1, declaration(first)));
        lines.push(format!("    {line}\n"));
        rest = &rest[count..];
    }
    format!("{{\n{}}}\n", lines.concat())
}

/// One line for the leading registers, if several differ only in a number that counts up.
fn register_run(declarations: &[Declaration]) -> Option<(usize, String)> {
    let Declaration::Register { name, shape: Shape::Bits(bits), number: Some(first) } =
        &declarations[0]
    else {
        return None;
    };
    let (prefix, suffix) = name.split_once(&first.to_string())?;
    let follows = |(at, next): &(u32, &Declaration)| {
        matches!(next, Declaration::Register { name, shape: Shape::Bits(width), number }
            if width == bits && *number == Some(*at) && *name == format!("{prefix}{at}{suffix}"))
    };
    let count = (*first..).zip(declarations).take_while(follows).count();
    let number = optional(" number ", (*first != 0).then_some(first));
    let last = first + count as u32 - 1;
    (count > 1)
        .then(|| (count, format!("register {prefix}{{{first}..{last}}}{suffix} {bits}{number}")))
}

fn declaration(declaration: &Declaration) -> String {
    match declaration {
        Declaration::Register { name, shape, number } => {
            let number = number.filter(|&number| number != 0 || !matches!(shape, Shape::Bits(_)));
            let shape = match shape {
                Shape::Bits(bits) => bits.to_string(),
                Shape::Part { of, low, high, rest } => {
                    format!("= {of}[{low}:{high}]{}", rest_word(*rest))
                }
                Shape::Tuple(members) => format!("= {}", join(members, " ")),
            };
            format!("register {name} {shape}{}", optional(" number ", number))
        }
        Declaration::Subreg { name, low, high } => format!("subreg {name} [{low}:{high}]"),
        Declaration::Class { name, registers, unallocated } => {
            format!(
                "class {name} = {}{}",
                join(registers, " "),
                section("unallocated", unallocated)
            )
        }
        Declaration::Reserved { registers } => format!("reserved {}", join(registers, " ")),
        Declaration::Scratch { registers } => format!("scratch {}", join(registers, " ")),
        Declaration::Memory { class, registers } => {
            format!("memory {class} = {}", join(registers, " "))
        }
        Declaration::Convention { name, preserves, arguments, results } => {
            let lists = [
                section("preserves", preserves),
                section("arguments", arguments),
                section("results", results),
            ];
            format!("convention {name}{}", lists.concat())
        }
        Declaration::Move { to, from } => {
            format!("move {to}{}", optional(" from ", (to != from).then_some(from)))
        }
        Declaration::Spill { class, align, via } => {
            format!("spill {class} align {align}{}", section("via", via))
        }
        Declaration::Load { class, bits, extend } => format!("load {class} {bits} {extend}"),
        Declaration::Packet { size } => format!("packet {size}"),
        Declaration::Instruction(template) => {
            let immediates = template.immediates.map(|(low, high)| format!("imm({low}, {high})"));
            let slots = (!template.slots.is_empty())
                .then(|| format!("slots({})", join(&template.slots, ", ")));
            format!("{} {}", template.kind, inst(&template.inst, &[], [immediates, slots]))
        }
    }
}

fn rest_word(rest: Rest) -> String {
    optional(" ", (rest != Rest::Preserving).then_some(rest))
}

fn location(location: &Option<Location>) -> String {
    match location {
        None => "none".into(),
        Some(Location::Register(name)) => name.to_string(),
        Some(Location::Slot(Slot { slot, bytes })) => {
            format!("slot({slot}{})", optional(", ", *bytes))
        }
    }
}

fn operand(operand: &Operand, at: Option<&Option<Location>>) -> String {
    let constraint = operand.constraint.as_ref().map(|constraint| match constraint {
        Constraint::Any => "any".into(),
        Constraint::Reg => "reg".into(),
        Constraint::Stack => "stack".into(),
        Constraint::Class(class) => format!("class({class})"),
        Constraint::Fixed(reg) => format!("fixed({reg})"),
        Constraint::Reuse(index) => format!("reuse({index})"),
        Constraint::Limit(limit) => format!("limit({limit})"),
    });
    let at = at.filter(|at| at.is_some()).map(location);
    [
        operand.timing.map_or(String::new(), |timing| format!("{timing} ")),
        format!("{} {}", operand.role, operand.value),
        optional(":", operand.class.as_ref()),
        optional(".", operand.part.as_ref()),
        rest_word(operand.rest),
        optional(" ", constraint),
        optional(" ", operand.undef.then_some("undef")),
        optional(" ", operand.fold.then_some("fold")),
        optional(" ", operand.new.then_some("new")),
        optional(" @", at.filter(|at| operand.value.strip_prefix('$') != Some(at))),
    ]
    .concat()
}

fn inst(inst: &Inst, locations: &[Option<Location>], more: [Option<String>; 2]) -> String {
    let operands =
        inst.operands.iter().enumerate().map(|(index, found)| operand(found, locations.get(index)));
    let operands =
        join(operands.chain(inst.immediate.map(|immediate| immediate.to_string())), ", ");
    let attributes = [
        inst.kind.map(|kind| kind.to_string()),
        inst.guard
            .map(|(index, negated)| format!("{}({index})", if negated { "unless" } else { "if" })),
        inst.commute.map(|(a, b)| format!("commute({a}, {b})")),
        inst.three_address.then(|| "three-address".into()),
        inst.call.as_ref().map(|convention| format!("call({convention})")),
        (!inst.clobbers.is_empty()).then(|| format!("clobbers({})", join(&inst.clobbers, " "))),
    ];
    let attributes = join(attributes.into_iter().chain(more).flatten(), ", ");
    let attributes = (!attributes.is_empty()).then(|| format!("[{attributes}]"));
    [
        quoted(&inst.opcode),
        optional(" ", (!operands.is_empty()).then_some(operands)),
        optional(" ", attributes),
    ]
    .concat()
}

pub fn print_case(case: &Case) -> String {
    let regs = optional(" regs ", case.regs);
    let mut text = match &case.machine {
        MachineRef::Builtin(name) => format!("regproof {VERSION}\nmachine {name}{regs}\n"),
        MachineRef::Embedded(machine) => {
            format!(
                "regproof {VERSION}\nmachine {}{regs} {}",
                quoted(&machine.name),
                machine_body(machine)
            )
        }
    };
    for expect in &case.expect {
        let from = optional(" from ", expect.from.as_deref().map(quoted));
        text += &format!(
            "expect {}{from}{}\n",
            expect.verdict,
            optional(" because ", expect.because.as_deref().map(quoted))
        );
    }
    let function = &case.function;
    text += &format!(
        "function {}{}\n",
        quoted(&function.name),
        optional(" convention ", function.convention.as_ref())
    );
    if let Some(allocation) = &case.allocation {
        text += &format!(
            "allocation frame {}{}\n",
            allocation.frame,
            section("saves", &allocation.saves)
        );
    }
    let empty = Allocation::default();
    let allocation = case.allocation.as_ref().unwrap_or(&empty);
    let mut remat_names = FxHashMap::default();
    if allocation.edits.iter().any(|placed| matches!(placed.edit, Edit::Remat { .. })) {
        for (value, insts) in defs_by_value(function) {
            let name = |nth| format!("{value}{}", optional("/", (nth > 0).then_some(nth)));
            remat_names.extend(insts.iter().enumerate().map(|(nth, &inst)| (inst, name(nth))));
        }
    }
    let mut body = Body { text, allocation, remat_names, next_inst: 0, next_edit: 0 };
    for (id, block) in (0..).zip(&function.blocks) {
        body.block(id, block);
    }
    body.text
}

/// Prints blocks, with the edits, which are in text order, among their instructions.
struct Body<'a> {
    text: String,
    allocation: &'a Allocation,
    remat_names: FxHashMap<u32, String>,
    next_inst: u32,
    next_edit: usize,
}

impl Body<'_> {
    fn block(&mut self, id: u32, block: &Block) {
        let list = |items: Vec<String>| {
            optional("", (!items.is_empty()).then(|| format!("({})", items.join(", "))))
        };
        let params = block
            .params
            .iter()
            .map(|(name, class)| format!("{name}{}", optional(":", class.as_ref())));
        self.text += &format!(
            "\n{}{}{}:\n",
            quoted(&block.name),
            list(params.collect()),
            optional(" frequency ", block.frequency)
        );
        for (index, found) in block.insts.iter().enumerate() {
            let at = self.next_inst;
            self.next_inst += 1;
            self.edits(|point| point == EditAt::Before(at));
            let continues = block.insts.get(index + 1).is_some_and(|next| next.joined);
            let locations =
                self.allocation.locations.get(at as usize).map_or(&[][..], Vec::as_slice);
            self.text += match (found.joined, continues) {
                (false, true) => "    { ",
                (false, false) => "    ",
                (true, _) => "      ",
            };
            self.text += &inst(found, locations, [None, None]);
            self.text += &optional(" => ", self.allocation.forms.get(&at));
            if index + 1 == block.insts.len() && !block.succs.is_empty() {
                let edges = block.succs.iter().map(|edge| {
                    quoted(&edge.target) + &list(edge.args.iter().map(SmolStr::to_string).collect())
                });
                self.text += &format!(" -> {}", join(edges, ", "));
            }
            self.text += if found.joined && !continues { " }\n" } else { "\n" };
        }
        self.edits(
            |point| matches!(point, EditAt::Past(block) | EditAt::Edge(block, _) if block == id),
        );
    }

    fn edits(&mut self, here: impl Fn(EditAt) -> bool) {
        while let Some(placed) =
            self.allocation.edits.get(self.next_edit).filter(|placed| here(placed.at))
        {
            self.next_edit += 1;
            let edge = match placed.at {
                EditAt::Edge(_, index) => format!("edge({index}) "),
                _ => String::new(),
            };
            let edit = match &placed.edit {
                Edit::Move { to, from, extend, via } => {
                    format!(
                        "{} ={} {}{}",
                        location(to),
                        optional(" ", *extend),
                        location(from),
                        section("via", via)
                    )
                }
                Edit::Remat { inst, locations } => {
                    let name =
                        self.remat_names.get(inst).cloned().unwrap_or_else(|| inst.to_string());
                    format!(
                        "remat {name} {}",
                        join(locations.iter().map(|at| format!("@{}", location(at))), ", ")
                    )
                }
            };
            self.text += &format!("  + {edge}{edit}\n");
        }
    }
}
