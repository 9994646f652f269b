//! What the builder derives from a machine's declarations, and what it refuses.

use super::sample::MACHINE;
use crate::syntax::{self, Declaration, Shape};
use crate::{Machine, ReadError, Reg};

/// The sample machine with more declarations.
fn extended(declarations: &str) -> Result<Machine, ReadError> {
    let open = MACHINE.strip_suffix('}').unwrap();
    Machine::from_text("m", &format!("regproof 1\n{open}{declarations}\n}}"))
}

fn names(machine: &Machine, regs: impl IntoIterator<Item = Reg>) -> String {
    regs.into_iter().map(|reg| &*machine[reg].name).collect::<Vec<_>>().join(" ")
}

fn allocatable(machine: &Machine, class: &str) -> String {
    names(machine, machine[machine.class(class).unwrap()].registers.iter().copied())
}

#[test]
fn a_class_allocates_neither_reserved_nor_scratch_registers() {
    let machine = extended("reserved w0\nscratch r1").unwrap();
    assert_eq!(allocatable(&machine, "int"), "r2 r3 r4 r5");
    assert_eq!(allocatable(&machine, "pair"), "r2_r3");
    let int = machine.class("int").unwrap();
    let scratch = machine.register("r1").unwrap();
    assert!(machine.is_member(int, scratch) && !machine.allocates(int, scratch));
    assert!(!machine.is_member(int, machine.register("r0").unwrap()));
}

#[test]
fn a_limit_holds_for_every_class_of_a_register_file() {
    let machine = extended("register f{0..3} 64\nclass float = f{0..3}").unwrap().limited_to(3);
    assert_eq!(allocatable(&machine, "int"), "r0 r1 r2");
    assert_eq!(allocatable(&machine, "half"), "w0 w1 w2");
    assert_eq!(allocatable(&machine, "pair"), "r0_r1");
    assert_eq!(allocatable(&machine, "float"), "f0 f1 f2");
}

#[test]
fn a_call_spares_what_is_preserved_reserved_or_memory() {
    let machine = extended("").unwrap();
    let mask = machine.mask_units(machine.convention("c").unwrap());
    let spared = machine.registers().indices().filter(|&reg| !machine[reg].units.intersects(&mask));
    assert_eq!(names(&machine, spared), "r4 r5 w4 w5 sp home");
}

#[test]
fn banks_are_apart_and_move_and_spill_directly() {
    let machine = extended(
        "register f{0..2} 64
         class unmoved = f0
         class indirect = f1
         class float = f2
         move half
         move indirect
         move float
         spill half align 4
         spill unmoved align 8
         spill indirect align 8 via int
         spill float align 8",
    )
    .unwrap();
    assert_eq!(machine.banks(), ["int", "float"].map(|name| machine.class(name).unwrap()));
}

#[test]
fn a_machine_that_contradicts_itself_is_refused() {
    let refusals = [
        ("register R0 8", "`R0` is declared twice"),
        ("register x 12", "12 bits is not a whole number of bytes"),
        ("register x = r0[8:8]", "the range of bits is empty"),
        ("register x = w0[0:64]", "the bits lie outside `w0`"),
        ("register x = r0 w0", "the members of a tuple overlap"),
        ("register x = r0", "a tuple has 2 to 8 members"),
        ("register x{0..498} 8", "at most 512 register units"),
        ("class x =", "a class needs at least one register"),
        ("class x = r0 w1", "`w1` differs in width"),
        ("class x = r0 unallocated r0", "`r0` is declared twice"),
        ("move int from half", "a move joins classes of one width"),
        ("move imt", "no class is named `imt`; did you mean `int`?"),
        ("spill half align 3", "a spill is aligned to a power of two"),
        ("spill half align 4 via pair", "a spill is aligned to a power of two"),
        ("load half 32 zext", "an extending load is narrower"),
        ("memory int = r0", "the fixed stack slot `r0`"),
        ("packet 0", "at most 8 instructions in a packet"),
        ("op x def v1:int", "values numbered from v0"),
        ("op x def v0:int reuse(0)", "`reuse` goes on a def"),
    ];
    for (declaration, cause) in refusals {
        let error = extended(declaration).unwrap_err();
        assert!(error.cause().contains(cause), "{declaration}: {error}");
    }
    assert_eq!(extended("register x{0..497} 8").unwrap().units().len(), 512);
}

#[test]
fn the_highest_register_number_prints() {
    let name = format!("r{}", u32::MAX).into();
    let register = Declaration::Register { name, shape: Shape::Bits(8), number: Some(u32::MAX) };
    let machine = Machine::build(syntax::Machine::new("m", vec![register])).unwrap();
    assert!(machine.to_text().contains("register r4294967295 8 number 4294967295"));
}
