//! Files as people save them, files that are wrong, and files of earlier releases.

use regproof::ir::Case;

use crate::sandbox::{Sandbox, project};

const CASE: &str = "regproof 1
machine x86-64
function f
allocation
b0:
    op def v0:gr64 @rax
  + rcx = rax
    ret use v0 @rcx
";

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let read = |text: &str| Case::from_text("f.rp", text).unwrap().0.to_text();
    for saved in [
        CASE.replace('\n', "\r\n"),
        CASE.replace('\n', "\r"),
        format!("\u{feff}{CASE}"),
        CASE.replace(' ', "\t"),
        CASE.replace('\n', " # why\n\n"),
        CASE.trim_end().into(),
        CASE.replace("rax", "RAX").replace("def", "Def").replace("machine x", "MACHINE X"),
    ] {
        assert_eq!(read(&saved), read(CASE), "{saved:?}");
    }
}

#[test]
fn an_error_names_the_file_the_place_and_the_cause() {
    for (right, wrong, place, cause) in [
        ("regproof 1", "regproof 2", ":1:", "version"),
        ("x86-64", "x86-46", ":2:", "did you mean `x86-64`"),
        ("gr64", "gr46", ":6:", "did you mean `gr"),
        ("@rcx", "@rxc", ":8:", "did you mean `rcx`"),
        ("use v0", "use v1:gr64", ":8:", "never defined"),
        ("v0:gr64", "v0:gr64 reuse(7)", ":6:", "reuse"),
        ("v0:gr64", "v99999999999:gr64", ":6:", "v99999999999"),
        ("@rcx", "@rcx -> b9", ":8:", "b9"),
    ] {
        let error = Case::from_text("f.rp", &CASE.replace(right, wrong)).unwrap_err().to_string();
        assert!(error.contains(&format!("f.rp{place}")) && error.contains(cause), "{error}");
    }
}

#[test]
fn one_bad_file_does_not_hide_the_others() {
    let sandbox = Sandbox::new();
    sandbox.write("cases/good.rp", CASE);
    sandbox.write("cases/empty.rp", "");
    sandbox.write("cases/latin.rp", b"# \xe9");
    sandbox.write("cases/deep.json", "[".repeat(1_000_000));
    sandbox.write("cases/huge.bin", [0xff; 64]);
    let ran = sandbox.run("check cases --json", &[]).exits(2);
    assert_eq!(ran.json()["results"]["verified"], 1);
    ran.says("empty.rp").says("latin.rp").says("deep.json").says("huge.bin");
}

#[test]
fn a_machine_file_can_be_copied_and_edited() {
    let sandbox = Sandbox::new();
    let machine = sandbox.run("machine hexagon", &[]).exits(0).out;
    sandbox.write("my.machine", machine.replace("reserved r{29..31}", "reserved r{8..31}"));
    sandbox.run("run --target my.machine --cases 10", &[]).exits(0);
    let case = sandbox.run("gen --target my.machine", &[]).exits(0).out;
    std::fs::remove_file(sandbox.path("my.machine")).unwrap();
    sandbox.write("case.rp", case);
    sandbox.run("check case.rp", &[]).exits(0);
    sandbox.write("bad.machine", machine.replace("move predregs", "move predreg"));
    sandbox
        .run("run --target bad.machine", &[])
        .exits(2)
        .says("bad.machine:")
        .says("did you mean `predregs`");
}

#[test]
fn the_published_schema_is_current() {
    let published = std::fs::read_to_string(project("docs/protocol.schema.json")).unwrap();
    assert!(
        Sandbox::new().run("schema", &[]).exits(0).out == published,
        "write it again with `regproof schema`"
    );
}
