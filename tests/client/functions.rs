//! Functions, allocations and cases: built by hand, questioned, written and read.

use regproof::ir::*;
use regproof::{Judge, Usage};
use smallvec::smallvec;

use crate::Outcome;
use crate::allocator::{RIGHT, case};

/// `v0 = 7; jump -> b1(v0); b1(v1): ret v1`.
fn two_blocks() -> Case {
    let machine = Machine::builtin("x86-64", None).unwrap();
    let class = machine.class("gr64").unwrap();
    let mut function = Function::new("two_blocks");
    let v0 = function.values.push(class);
    let v1 = function.values.push(class);
    let mut constant = Inst::new("li", vec![Operand::new(Role::Def, v0, Constraint::Reg)]);
    constant.kind = InstKind::Constant;
    constant.immediate = Some(7);
    let edge = Edge { target: BlockId::new(1), args: vec![v0] };
    function.push_block(Vec::new(), [constant, Inst::new("jump", Vec::new())], vec![edge]);
    let ret = Inst::new(String::from("ret"), vec![Operand::new(Role::Use, v1, Constraint::Reg)]);
    function.push_block(vec![v1], vec![ret], Vec::new());
    Case::new(machine, function)
}

pub fn built_by_hand() -> Outcome {
    let Case { machine, function, .. } = two_blocks();
    function.validate(&machine)?;
    let entry = &function.blocks[BlockId::new(0)];
    assert_eq!(entry.inst_ids().len(), 2);
    assert_eq!(entry.inst_ids().clone().next_back(), Some(entry.terminator()));
    assert_eq!(function.block_name(function.block_of(InstId::new(2))), "b1");

    let constant = &function.insts[InstId::new(0)];
    let def = constant.operands[0];
    assert!(constant.is_remat() && def.writes() && !def.reads());
    assert_eq!(def.value(), Some(Value::new(0)));
    assert_eq!(def.timing, Role::Def.default_timing());
    assert_eq!(function.var_bytes(&machine, def.var), 8);
    assert_eq!(function.operand_bytes(&machine, &def), 0..8);
    assert_eq!(Operand::new(Role::Def, Value::new(0), Constraint::Reuse(1)).reused(), Some(1));

    let rax = machine.register("rax").unwrap();
    let copy = Inst::copy(vec![def, Operand::physical(Role::Use, rax)]);
    assert_eq!(copy.kind, InstKind::Copy);
    assert_eq!(copy.operands[1].var, Var::Physical(rax));
    Ok(())
}

pub fn packets() -> Outcome {
    let text = "regproof 1
        machine hexagon
        function f
        b0:
            op def v0:predregs, def v1:intregs
            {
            op def v2:intregs
            op use v2 new
            }
            op mod v1, use v0 [if(1)]
            op mod v1, use v0 [unless(1)]
            ret";
    let function = Case::from_text("packets.rp", text)?.0.function;
    let [producer, reader, then, otherwise] = [1, 2, 3, 4].map(InstId::new);
    assert_eq!(function.packets(BlockId::new(0)).nth(1), Some(producer..then));
    assert_eq!(function.producer(reader, &function.insts[reader].operands[0]), Some((producer, 0)));
    assert_eq!(function.insts[otherwise].guard, Some(Guard { operand: 1, negated: true }));
    assert!(function.insts[then].excludes(&function.insts[otherwise]));
    Ok(())
}

pub fn features() -> Outcome {
    let Case { machine, function, .. } = two_blocks();
    let found = Features::of(&machine, &function);
    let flow = Features::NONE.with([Feature::ControlFlow]);
    assert!(found.has(Feature::BlockParams));
    assert_eq!(found.intersection(flow), flow);
    assert_eq!(found.beyond(flow), found.without([Feature::ControlFlow]));
    assert_eq!(found.beyond(Features::all()), Features::NONE);
    assert_eq!(found.iter().collect::<Features>(), found);
    assert_eq!(flow.to_string(), "control-flow");

    let inst = Inst::new("op", vec![Operand::new(Role::Use, Value::new(0), Constraint::Stack)]);
    assert!(Features::of_inst(&machine, &function.values, &inst).has(Feature::Stack));
    assert!(Features::of_branch(&inst, true, |_: Value| true).has(Feature::JoinOperands));
    Ok(())
}

pub fn ids() -> Outcome {
    macro_rules! check {
        ($($id:ident($raw:ty) prints $text:literal,)*) => {$(
            let id = $id::from_raw(3 as $raw);
            let raw: $raw = id.raw();
            assert_eq!(raw, 3);
            assert_eq!(id, $id::new(2) + 1);
            assert_eq!(id, $id::from_usize(usize::from(id)));
            assert_eq!(id.index(), 3);
            assert!(id < $id::MAX_INDEX);
            assert_eq!(id.to_string(), $text);
        )*};
    }
    check! {
        Value(u32) prints "v3",
        BlockId(u32) prints "b3",
        InstId(u32) prints "i3",
        EditId(u32) prints "edit 3",
        Reg(u16) prints "register 3",
        Unit(u16) prints "unit 3",
        ClassId(u16) prints "class 3",
        SubReg(u16) prints "sub-register 3",
        ConventionId(u16) prints "convention 3",
    }
    Ok(())
}

pub fn invalid() -> Outcome {
    let Case { machine, function, .. } = two_blocks();
    let invalid = Function::new("empty").validate(&machine).unwrap_err();
    assert_eq!(invalid, Invalid { site: Site::Function, defect: Defect::NoBlocks });
    assert!(invalid.to_string().contains(&invalid.defect.to_string()));

    let malformed = Allocation::default().check_shape(&machine, &function).unwrap_err();
    assert_eq!(malformed, Malformed::InstCount { expected: 3, found: 0 });

    let unread = Case::from_text("bad.rp", &RIGHT.replace("x86-64", "z80")).unwrap_err();
    assert!(unread.to_string().contains("bad.rp") && unread.cause().contains("z80"));
    assert_eq!(ReadError::new("a.rp", 42).cause(), "42");
    Ok(())
}

pub fn allocations() -> Outcome {
    let case = two_blocks();
    let rax = Location::Reg(case.machine.register("rax").unwrap());
    let rcx = Location::Reg(case.machine.register("rcx").unwrap());
    let constant = InstId::new(0);
    let mut allocation = Allocation::new(&case.function);
    allocation.locations[constant][0] = rax;
    allocation.locations[InstId::new(2)][0] = rcx;
    let repeat = Edit::Remat(Remat { inst: constant, locations: smallvec![rax] });
    allocation.edits.push((Point::Before(InstId::new(1)), repeat));
    allocation.edits.push((Point::Edge(BlockId::new(0), 0), Edit::Move(Move::new(rcx, rax))));
    allocation.check_shape(&case.machine, &case.function)?;
    assert_eq!(Judge::default().verify(&case, &allocation).verdict, Verdict::Verified);

    let mut usage = Usage::of(&case.machine, &case.function, &allocation);
    usage += usage;
    assert_eq!((usage.moves, usage.remats, usage.spills), (2, 2, 0));

    assert_eq!(rax.reg(), case.machine.register("rax"));
    assert_eq!(Slot { offset: 8, bytes: 4 }.end(), 12_u64);
    assert!(Form::CommutedFolded.is_commuted() && Form::CommutedFolded.is_folded());
    assert!(!Form::default().is_commuted() && !Form::default().is_folded());
    Ok(())
}

pub fn text_and_json() -> Outcome {
    let original = case(RIGHT);
    let expected = Expectation { verdict: Verdict::Verified, from: None, because: None };
    assert_eq!(original.expect, [expected]);
    let mut copy = Case::from_json("case.json", &original.to_json())?;
    copy.allocation.as_mut().unwrap().edits.raw.reverse();
    copy.sort_edits();
    assert_eq!(copy.allocation, original.allocation);
    assert_eq!(case(&copy.to_text()).function, original.function);

    let stored = serde_json::to_string(&(&original.function, &original.allocation))?;
    let (function, allocation): (Function, Option<Allocation>) = serde_json::from_str(&stored)?;
    assert_eq!(function, original.function);
    assert_eq!(allocation, original.allocation);

    let source = original.to_source("case.rp");
    let site = Site::Operand(InstId::new(2), 0);
    assert!(source.text()[source.span(site).unwrap()].contains("v0"));
    let drawn = source.render("look", &[Label { site, text: "here".into() }], &["a note".into()]);
    for part in ["case.rp", "look", "here", "a note"] {
        assert!(drawn.contains(part), "{drawn}");
    }
    Ok(())
}
