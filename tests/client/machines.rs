//! The methods of `Machine` and `UnitSet`.

use regproof::ir::*;

use crate::Outcome;

const TINY: &str = "regproof 1
machine tiny {
    register r{0..3} 64
    register w{0..3} = r{0..3}[0:32] zeroing
    register sp 64
    register tmp 64
    reserved sp
    scratch tmp
    subreg low [0:32]
    class int = r{0..3} unallocated tmp
    class half = w{0..3}
    move int
    move half
    spill int align 8
    spill half align 4
    load int 32 sext
    convention c preserves r3 arguments r0 r1 results r0
    op li def v0:int [constant, imm(-8, 8)]
}";

fn regs<const N: usize>(machine: &Machine, names: [&str; N]) -> [Reg; N] {
    names.map(|name| machine.register(name).unwrap())
}

pub fn built_in() -> Outcome {
    let names: [&str; 3] = Machine::BUILTIN;
    assert_eq!(names, ["x86-64", "aarch64", "hexagon"]);
    for name in names {
        let machine = Machine::builtin(name, None).unwrap();
        let text: &'static str = Machine::builtin_text(name).unwrap();
        let copy = Machine::from_text(name, text)?;
        assert!(machine.is_builtin());
        assert_eq!(machine.name(), name);
        assert_eq!(copy.to_text(), machine.to_text());
        assert_ne!(copy.id(), machine.id());
    }
    assert_eq!(Machine::builtin("hexagon", Some(6)).unwrap().register_limit(), Some(6));
    assert!(Machine::builtin("z80", None).is_none());
    Ok(())
}

pub fn tables() -> Outcome {
    let machine = Machine::from_text("tiny.machine", TINY)?;
    let [r0, r1, r3, w0, sp, tmp] = regs(&machine, ["r0", "r1", "r3", "w0", "sp", "tmp"]);
    let int = machine.class("int").unwrap();
    let low = machine.sub_register("low").unwrap();
    let c = machine.convention("c").unwrap();

    assert_eq!(machine.registers().len(), 10);
    assert_eq!(machine.registers()[r0].name, machine[r0].name);
    assert_eq!(machine.classes()[int].registers.len(), 4);
    assert_eq!(machine.sub_registers()[low].bytes, 0..4);
    assert_eq!(machine.conventions()[c].preserved, [r3]);
    assert_eq!(machine.units().iter().map(|span| span.bytes).sum::<u32>(), 48);
    assert_eq!(machine.register_bytes(), 48);
    assert_eq!(machine.templates()[0].immediates, Some((-8, 8)));
    assert_eq!(machine.extending_loads()[0].extend, Extend::Sext);
    assert_eq!(machine.scratch(), [tmp]);
    assert_eq!(machine.banks(), [int]);
    assert_eq!(machine.packet_size(), 1);
    assert_eq!(machine.limited_to(2)[int].registers.len(), 2);

    assert!(machine.is_reserved(sp) && !machine.is_reserved(r0));
    assert!(machine.allocates(int, r0) && !machine.allocates(int, tmp));
    assert!(machine.is_member(int, tmp) && !machine.is_member(int, w0));
    assert!(machine.can_move(r0, r1) && !machine.can_move(r0, w0));
    assert_eq!(machine.spill_of(w0).unwrap().align, 4);

    let slot = Location::Slot(Slot { offset: 8, bytes: 8 });
    assert!(machine.is_memory(slot) && !machine.is_memory(Location::Reg(r0)));
    assert_eq!(machine.location_bytes(Location::Reg(w0)), 4);
    assert_eq!(machine.location_name(Location::Reg(w0)), "w0");

    let mut call = Inst::new("call", Vec::new());
    call.call = Some(c);
    assert_eq!(machine.clobbered_by(&call), machine.mask_units(c));
    assert!(machine.mask_units(c).covers(&machine[r0].units));
    assert!(!machine.mask_units(c).intersects(&machine[r3].units));
    Ok(())
}

pub fn overlap() -> Outcome {
    let machine = Machine::from_text("tiny.machine", TINY)?;
    let [r0, r1, w0] = regs(&machine, ["r0", "r1", "w0"]);
    let low = machine.sub_register("low").unwrap();

    assert!(machine.alias(r0, w0) && !machine.alias(r0, r1));
    assert_eq!(machine.alias_set(r0).collect::<Vec<Reg>>(), [w0]);
    assert_eq!(machine.register_of_unit(machine[w0].units.iter().next().unwrap()), w0);
    assert_eq!(machine.part(r0, low), Some(w0));
    assert_eq!(machine.part_or_whole(r0, None), Some(r0));
    assert_eq!(machine.rest_after_write(r0, low), Some(Rest::Zeroing));

    let in_whole = RegisterRef { reg: r0, bytes: 1..3 };
    let in_half = RegisterRef { reg: w0, bytes: 1..3 };
    assert_eq!(machine.normalize_ref(&in_whole), in_half);
    assert_eq!(machine.map_ref(&in_half, r0), Some(in_whole));
    Ok(())
}

pub fn unit_sets() -> Outcome {
    let capacity: usize = UnitSet::CAPACITY;
    let first = Unit::new(0);
    let last = Unit::new(capacity - 1);
    let mut one = UnitSet::default();
    assert!(one.is_empty());
    one.insert(last);
    assert!(one.contains(last) && !one.contains(first));

    let both: UnitSet = [last, first].into_iter().collect();
    assert_eq!(both.iter().collect::<Vec<Unit>>(), [first, last]);
    assert_eq!(both & one, one);
    one |= both - one;
    assert_eq!(one, both);
    Ok(())
}
