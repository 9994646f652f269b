//! A small machine with one of everything, and cases on it.

use crate::{Case, ReadError};

pub const MACHINE: &str = "machine small {
    register r{0..5} 64
    register w{0..5} = r{0..5}[0:32] zeroing
    register r{0,2}_r{1,3} = r{0,2} r{1,3}
    register sp 64
    register home 64
    subreg low [0:32]
    subreg first [0:64]
    subreg second [64:128]
    reserved sp
    class int = r{0..5}
    class half = w{0..5}
    class pair = r{0,2}_r{1,3}
    memory int = home
    move int
    spill int align 8
    load int 8 zext
    convention c preserves r4 r5 arguments r0 results r0
    packet 2
}";

/// Reads what follows the machine in a case.
pub fn read(text: &str) -> Result<Case, ReadError> {
    let (case, _) = Case::from_text("f.rp", &format!("regproof 1\n{MACHINE}\n{text}"))?;
    Ok(case)
}

/// Reads `insts` in a block that has defined `v0` and `v1` of class `int`, and `v2` of class `half`.
pub fn read_insts(insts: &str) -> Result<Case, ReadError> {
    read(&format!("b0:\nargs def v0:int, def v1:int, def v2:half\n{insts}\nret"))
}

/// A function and an allocation that have every construct of the text format, as it prints them.
pub const EVERYTHING: &str = r#"expect wrong from "my allocator" because wrong-value
function "f g" convention c
allocation frame 16 saves r4

entry:
    li def v0:int @r0, -5 [constant]
    li def v0 @r0, 7 [constant]
    address def v1:int @r1, use v0 @r0 [remat]
  + slot(0) = r1
  + r2 = zext slot(0, 1) via r3
  + remat v0/1 @r4
    add def v2:int reuse(1) @r1, use v0 @r0, use v1 fold @r1 [pure, commute(1, 2), three-address] => commuted
    "a.b" early def v3:int.low zeroing @w2, late use v0 limit(2) @r0, use $sp
    { test def v4:int class(int) @r3, use v1 stack @slot(0)
      set mod v3 @r2, use v4 new @r3 [unless(1)] }
    copy def v5:int any, use v3 any undef => deleted
    call def v6:int fixed(r0) @r0 [call(c), clobbers(r1 r2)]
    branch -> loop(v6), b2
  + r1 = r0
  + edge(0) r1 = r0

loop(v7:int) frequency 8:
    jump -> loop(v7)

b2:
    ret use v6 @r0
"#;
