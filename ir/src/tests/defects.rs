//! Each defect of the validator, and beside some the nearest thing that is valid.

use super::sample::{EVERYTHING, read, read_insts};
use crate::{
    BlockId, ClassId, Constraint, ConventionId, Defect, Function, InstId, Reg, Site, SubReg, Value,
    Var,
};

#[track_caller]
fn refused(defect: Defect, texts: &[&str]) {
    for insts in texts {
        let Err(error) = read_insts(insts) else { panic!("accepted: {insts}") };
        assert_eq!(error.cause(), defect.to_string(), "{insts}");
    }
}

#[track_caller]
fn accepted(texts: &[&str]) {
    for insts in texts {
        read_insts(insts).unwrap_or_else(|error| panic!("{error}"));
    }
}

/// Checks what the validator says once `damage` has changed a valid function.
#[track_caller]
fn damaged(defect: Defect, site: Site, damage: impl FnOnce(&mut Function)) {
    let mut case = read(EVERYTHING).unwrap();
    damage(&mut case.function);
    let invalid = case.function.validate(&case.machine).unwrap_err();
    assert_eq!((invalid.defect, invalid.site), (defect, site));
}

#[test]
fn blocks_must_tile_the_instructions() {
    let block = |index| Site::Block(BlockId::new(index));
    damaged(Defect::NoBlocks, Site::Function, |f| f.blocks.clear());
    damaged(Defect::EmptyBlock, block(0), |f| f.blocks[0].insts.end = InstId::new(0));
    damaged(Defect::EmptyBlock, block(1), |f| f.blocks[1].insts.end = InstId::new(1));
    damaged(Defect::BlockOrder, block(1), |f| f.blocks[1].insts.start += 1);
    damaged(Defect::BlockOrder, block(2), |f| f.blocks[2].insts.end = InstId::from_raw(u32::MAX));
    damaged(Defect::BlockOrder, Site::Function, |f| f.insts.extend([f.insts[0].clone()]));
}

#[test]
fn every_kind_of_id_must_exist() {
    let dangling = |site, damage: fn(&mut Function)| damaged(Defect::DanglingId, site, damage);
    dangling(Site::Function, |f| f.values[0] = ClassId::new(3));
    dangling(Site::Function, |f| f.convention = Some(ConventionId::new(1)));
    dangling(Site::Block(BlockId::new(1)), |f| f.blocks[1].params[0] = Value::new(8));
    let edge = Site::Edge(BlockId::new(0), 0);
    dangling(edge, |f| f.blocks[0].succs[0].target = BlockId::new(3));
    dangling(edge, |f| f.blocks[0].succs[0].args[0] = Value::new(8));
    let inst = Site::Inst(InstId::new(0));
    dangling(inst, |f| f.insts[0].clobbers.push(Reg::new(16)));
    dangling(inst, |f| f.insts[0].call = Some(ConventionId::new(1)));
    let operand = Site::Operand(InstId::new(0), 0);
    dangling(operand, |f| f.insts[0].operands[0].var = Var::Value(Value::new(8)));
    dangling(operand, |f| f.insts[0].operands[0].var = Var::Physical(Reg::new(16)));
    dangling(operand, |f| f.insts[0].operands[0].part = Some(SubReg::new(3)));
    dangling(operand, |f| f.insts[0].operands[0].constraint = Constraint::Fixed(Reg::new(16)));
    dangling(operand, |f| f.insts[0].operands[0].constraint = Constraint::Class(ClassId::new(3)));
}

#[test]
fn edges_must_match_parameters() {
    let (arg, param) = (Value::new(2), Value::new(3));
    damaged(Defect::EntryParams, Site::Block(BlockId::new(0)), |f| f.blocks[0].params.push(arg));
    refused(Defect::RepeatedParam(param), &["jump -> b1(v0, v1)\nb1(v3:int, v3):"]);
    refused(Defect::ArgumentCount { expected: 1, found: 0 }, &["jump -> b1\nb1(v3:int):"]);
    refused(Defect::ArgumentWidth { arg, param }, &["jump -> b1(v2)\nb1(v3:int):"]);
    refused(Defect::RemovableTerminator, &["jump [pure] -> b1\nb1:"]);
    accepted(&["jump -> b1(v0)\nb1(v3:int):\njump -> b2(v3)\nb2(v3):"]);
}

#[test]
fn what_is_read_must_be_defined_somewhere() {
    refused(
        Defect::NeverDefined(Value::new(3)),
        &["op use v3:int", "op mod v3:int", "op use v3:int undef\njump -> b1(v3)\nb1(v4:int):"],
    );
    accepted(&[
        "op use v3:int undef",
        "op mod v3:int undef\nop use v3",
        "op use v3:int\nop def v3",
    ]);
}

#[test]
fn an_operand_must_make_sense_by_itself() {
    let uses = |count| format!("op {}", vec!["use v0"; count].join(", "));
    refused(Defect::TooManyOperands, &[&uses(1025)]);
    refused(Defect::NoSuchPart, &["op use v0.second", "op use v0.first"]);
    refused(Defect::RestWithoutPart, &["op def v0 zeroing", "op use v0.low undefining"]);
    refused(Defect::ReadFlagOnDef, &["op def v0 undef", "op mod v0 new"]);
    refused(
        Defect::ConstraintWidth { operand: 64, constraint: 32 },
        &["op use v0 fixed(w0)", "op use v0 class(half)"],
    );
    refused(
        Defect::PhysicalConstraint,
        &["op use $r0 any", "op use $r0 fixed(r1)", "op use $r0.low"],
    );
    refused(Defect::FixedReserved, &["op use v0 fixed(sp)"]);
    refused(
        Defect::FixedClobbered,
        &["op def v0 fixed(r0) [clobbers(w0)]", "op late use v0 fixed(r0) [clobbers(r0)]"],
    );
    accepted(&[&uses(1024), "op use v0.low fixed(w0) [clobbers(r0)]", "op def $sp [clobbers(sp)]"]);
}

#[test]
fn a_reuse_must_tie_a_def_to_a_free_early_use() {
    refused(
        Defect::BadReuse,
        &[
            "op def v0 reuse(1)",
            "op def v0 reuse(0)",
            "op mod v0 reuse(1), use v1",
            "op def v0 reuse(1), late use v1",
            "op def v0 reuse(1), use v2",
            "op def v0 reuse(2), def v1 reuse(2), use v1",
            "{ op def v1\nop def v0 reuse(1), use v1 new }",
        ],
    );
}

#[test]
fn no_bits_may_be_written_twice_at_once() {
    refused(
        Defect::WrittenTwice,
        &[
            "op def v0, mod v0.low",
            "op def v3:pair.first zeroing, def v3.second",
            "{ op def v0\nop def v0 }",
            "{ op mod v0, use v1 [if(1)]\nop mod v0, use v1 [if(1)] }",
        ],
    );
    accepted(&[
        "op def v3:pair.first undefining, def v3.second",
        "{ op mod v0, use v1 [if(1)]\nop mod v0, use v1 [unless(1)] }",
    ]);
}

#[test]
fn an_instruction_must_be_what_its_kind_promises() {
    refused(
        Defect::BadCopy,
        &[
            "copy",
            "copy def v0",
            "copy use v0, def v1",
            "copy def v0, use v2",
            "copy early def v0, use v1",
            "copy def v0, late use v1",
            "copy def v0 reuse(1), use v1",
            "copy def v0, use v1 [clobbers(r0)]",
            "copy def v0, use v1 [pure]",
            "copy def v0.low zeroing, use v2, def v1, use v0",
        ],
    );
    refused(
        Defect::BadRemat,
        &[
            "op [remat]",
            "op def v0, def v1 [remat]",
            "op def v0, mod v1 [remat]",
            "op def $r0 [remat]",
            "op def v0 [remat, call(c)]",
            "{ op def v1\nop def v0, use v1 new [remat] }",
        ],
    );
    refused(Defect::BadConstant, &["op def v0 [constant]", "op def v0, use v1, 3 [constant]"]);
    accepted(&["copy def v0.low zeroing, use v2", "copy def v0, use v1, def v1, use v0"]);
}

#[test]
fn attributes_must_name_the_right_operands() {
    refused(
        Defect::BadCommute,
        &[
            "op use v0 [commute(0, 0)]",
            "op use v0 [commute(0, 1)]",
            "op def v0, use v1 [commute(0, 1)]",
            "op use v0, use v2 [commute(0, 1)]",
            "op use v0, use $r0 [commute(0, 1)]",
        ],
    );
    refused(
        Defect::BadThreeAddress,
        &["op def v0 [three-address]", "op def v0 reuse(1), use v0, use v1 [three-address, if(2)]"],
    );
    refused(Defect::BadGuard, &["op [if(0)]", "op mod v0 [if(0)]", "op def v0, use v1 [if(1)]"]);
}

#[test]
fn packets_must_fit_the_machine() {
    refused(Defect::BadPacket(2), &["{ op\nop\nop }", "{ op\ncopy def v0, use v1 }"]);
    let first = Site::Inst(InstId::new(0));
    damaged(Defect::BadPacket(2), first, |f| f.insts[0].joined = true);
    refused(
        Defect::NoProducer,
        &["op use v0 new", "{ op use v0 new\nop def v0 }", "{ op def v0.low\nop use v0 new }"],
    );
}
