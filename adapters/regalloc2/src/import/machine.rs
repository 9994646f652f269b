//! Describes the machine that a dump implies.
//!
//! Every register that the dump or its output names is declared. So are all three classes, in
//! regalloc2's order, so that a class's id is its number there.

use std::cell::RefCell;
use std::sync::Arc;

use regalloc2::{OperandConstraint, Output, PReg, PRegSet};
use regproof_ir::syntax::{self, Declaration, NON_PREFERRED, Shape};
use regproof_ir::{Machine, ReadError};
use smol_str::{SmolStr, ToSmolStr};

use super::bad_dump::BadDump;
use crate::dump::Dump;
use crate::encoding::{OperandFields, Place, REGISTERS, REGISTERS_PER_CLASS, register};
use crate::output::RegisterTable;

pub(super) const SLOT_BYTES: u32 = 8;
const CLASS_NAMES: [&str; 3] = ["int", "float", "vector"];

/// What a dump uses each register for.
struct Roles {
    allocatable: PRegSet,
    scratch: PRegSet,
    fixed_stack_slots: PRegSet,
    /// Those that a value is fixed to.
    fixed: PRegSet,
    /// Those that an operand names without a value.
    non_allocatable: PRegSet,
    /// All of the above, the clobbers, and those that only the output names.
    named: PRegSet,
}

impl Roles {
    fn of(dump: &Dump, output: Option<&Output>) -> Result<Self, BadDump> {
        let env = &dump.machine_env;
        let allocatable = PRegSet::from(env);
        let scratch: PRegSet = env.scratch_by_class.iter().flatten().copied().collect();
        let fixed_stack_slots: PRegSet = env.fixed_stack_slots.iter().copied().collect();
        let mut fixed = PRegSet::empty();
        let mut non_allocatable = PRegSet::empty();
        let mut named = allocatable | scratch | fixed_stack_slots;
        for inst in &dump.insts {
            named.union_from(inst.clobbers);
            for &operand in &inst.operands {
                let fields = OperandFields::of(operand);
                let Some(OperandConstraint::FixedReg(preg)) = fields.constraint else { continue };
                named.add(preg);
                if fields.has_no_value() {
                    non_allocatable.add(preg);
                } else {
                    fixed.add(preg);
                }
            }
        }
        // A register that only the output names exists, but no operand or move may use it.
        if let Some(output) = output {
            named.union_from(registers_in(output));
        }

        if named.into_iter().any(|preg| preg.index() >= REGISTERS) {
            return Err(BadDump::FourthClass);
        }
        let contradictory = allocatable & (non_allocatable | scratch | fixed_stack_slots);
        if let Some(preg) = contradictory.into_iter().next() {
            return Err(BadDump::Allocatable(preg));
        }
        Ok(Self { allocatable, scratch, fixed_stack_slots, fixed, non_allocatable, named })
    }
}

/// The registers that an output names, less those of no class.
fn registers_in(output: &Output) -> PRegSet {
    let mut registers = PRegSet::empty();
    let mut add = |place: regalloc2::Allocation| {
        if let Place::Register(index) = Place::of(place)
            && index < REGISTERS
        {
            registers.add(PReg::from_index(index));
        }
    };
    for &place in &output.allocs {
        add(place);
    }
    for &(_, regalloc2::Edit::Move { from, to }) in &output.edits {
        add(from);
        add(to);
    }
    registers
}

/// The declarations so far. Those of registers are kept apart, to be written first.
#[derive(Default)]
struct Declarations {
    registers: Vec<Declaration>,
    others: Vec<Declaration>,
}

/// The machine of a dump whose tables have been checked.
pub(super) fn describe_machine(
    dump: &Dump,
    output: Option<&Output>,
) -> Result<syntax::Machine, BadDump> {
    let roles = Roles::of(dump, output)?;
    let mut declarations = Declarations::default();
    for class in 0..CLASS_NAMES.len() {
        declare_class(&mut declarations, dump, &roles, class);
    }
    let Declarations { registers: mut all, others } = declarations;
    all.extend(others);
    // A register that ever holds a value can't be reserved, as reserved registers are not tracked.
    let reserved =
        without(roles.non_allocatable, roles.fixed | roles.scratch | roles.fixed_stack_slots);
    if !is_empty(reserved) {
        all.push(Declaration::Reserved { registers: names(reserved) });
    }
    if !is_empty(roles.scratch) {
        all.push(Declaration::Scratch { registers: names(roles.scratch) });
    }
    let preferred: PRegSet = dump.machine_env.preferred_regs_by_class.iter().flatten().collect();
    all.push(Declaration::Convention {
        name: NON_PREFERRED.into(),
        preserves: names(without(roles.allocatable, preferred)),
        arguments: Vec::new(),
        results: Vec::new(),
    });
    Ok(syntax::Machine::new("regalloc2", all))
}

/// Declares the class of this number: its registers, its move and its spill.
fn declare_class(declarations: &mut Declarations, dump: &Dump, roles: &Roles, class: usize) {
    let name = SmolStr::new_static(CLASS_NAMES[class]);
    let whole_class: PRegSet =
        (0..REGISTERS_PER_CLASS).map(|number| register(class, number)).collect();
    let allocatable = roles.allocatable & whole_class;
    let fixed_stack_slots = roles.fixed_stack_slots & whole_class;
    let mut named = roles.named & whole_class;
    let mut unallocated =
        without((roles.fixed | roles.scratch) & whole_class, allocatable | fixed_stack_slots);
    // A class needs a member, so one that the dump does not use gets a register that nothing names.
    if is_empty(allocatable | unallocated)
        && let Some(placeholder) = without(whole_class, named).into_iter().next()
    {
        named.add(placeholder);
        unallocated.add(placeholder);
    }

    let slots = dump.spillslot_size[class].max(1) as u32;
    for preg in named {
        declarations.registers.push(Declaration::Register {
            name: preg.to_smolstr(),
            shape: Shape::Bits(slots * SLOT_BYTES * 8),
            number: Some(preg.hw_enc() as u32),
        });
    }

    let preferred = dump.machine_env.preferred_regs_by_class[class] & whole_class;
    let mut in_order = names(preferred);
    in_order.extend(names(without(allocatable, preferred)));
    let others = &mut declarations.others;
    others.push(Declaration::Class {
        name: name.clone(),
        registers: in_order,
        unallocated: names(unallocated),
    });
    others.push(Declaration::Move { to: name.clone(), from: name.clone() });
    // An alignment must be a power of two, so this is the highest that divides the size.
    let align = SLOT_BYTES << slots.trailing_zeros();
    others.push(Declaration::Spill { class: name.clone(), align, via: Vec::new() });
    if !is_empty(fixed_stack_slots) {
        others.push(Declaration::Memory { class: name, registers: names(fixed_stack_slots) });
    }
}

fn names(set: PRegSet) -> Vec<SmolStr> {
    set.into_iter().map(|preg| preg.to_smolstr()).collect()
}

fn without(set: PRegSet, removed: PRegSet) -> PRegSet {
    set & removed.invert()
}

fn is_empty(set: PRegSet) -> bool {
    set == PRegSet::empty()
}

/// The dumps of one compiler describe the same few machines. Each is built once, and so are the
/// tables that allocators keep for it.
pub(super) fn shared_machine(description: syntax::Machine) -> Result<Arc<Machine>, ReadError> {
    const KEPT: usize = 16;
    thread_local! {
        static RECENT: RefCell<Vec<Arc<Machine>>> = const { RefCell::new(Vec::new()) };
    }
    RECENT.with_borrow_mut(|recent| {
        let machine = match recent.iter().position(|known| *known.description() == description) {
            Some(index) => recent.remove(index),
            None => Arc::new(Machine::build(description)?),
        };
        recent.insert(0, machine.clone());
        recent.truncate(KEPT);
        Ok(machine)
    })
}

/// Finds each of regalloc2's registers, by name, in a machine that was described here.
pub(super) fn register_table(machine: &Machine) -> RegisterTable {
    let mut table = Box::new([None; PReg::NUM_INDEX]);
    for (index, entry) in table[..REGISTERS].iter_mut().enumerate() {
        *entry = machine.register(&PReg::from_index(index).to_smolstr());
    }
    table
}
