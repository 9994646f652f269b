//! Which tables an llc gets, and `regproof tables`.
//!
//! The build of LLVM here is the real llc under another version. Compiling against LLVM's headers
//! is too slow for a test, so the C++ compiler is a script, whose program prints the built-in tables
//! of that llc for the one target that the build has.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::sandbox::{Ran, Sandbox, project};

const FUNCTION: &str = "define i32 @f(i32 %a, i32 %b) {\n  %c = add i32 %a, %b\n  ret i32 %c\n}\n";

/// The folder of the build. Its name must stay text in every command.
const BUILD: &str = "my $build";

struct Build {
    sandbox: Sandbox,
    real: regproof_llvm::Llc,
}

impl Build {
    /// In `version`, `N` stands for the release of the real llc.
    fn new(version: &str) -> Self {
        let build = Self { sandbox: Sandbox::new(), real: regproof_llvm::Llc::find(None).unwrap() };
        build.sandbox.write("f.ll", FUNCTION);
        build.install(version);
        let tables = project(&format!("adapters/llvm/tables/hexagon-{}.txt", build.real.version));
        build.script("dump", &format!("[ $1 = hexagon ] || exit 3\ncat '{tables}'"));
        build.script(
            "cxx",
            r#"printf '%s\n' "$@" > cxx-arguments; grep -q 'int main' "$1" && cp dump "$4""#,
        );
        build
    }

    fn install(&self, version: &str) {
        let version = version.replace('N', &self.real.version.to_string());
        let real = self.real.path.display();
        self.script(
            &format!("{BUILD}/bin/llc"),
            &format!(
                "[ \"$1\" = --version ] && exec echo 'LLVM version {version}'\nexec '{real}' \"$@\""
            ),
        );
        self.script(
            &format!("{BUILD}/bin/llvm-config"),
            &format!(
                r#"case $1 in
                --version) echo {version} ;;
                --bindir) dirname "$0" ;;
                --libdir) echo "$(dirname "$0")/../lib" ;;
                --targets-built) echo Hexagon ;;
                --cxxflags) echo '"-I/with space" -fno-rtti' ;;
                --libs) echo "-l$3" ;;
                esac"#
            ),
        );
    }

    fn script(&self, name: &str, text: &str) {
        self.sandbox.write(name, format!("#!/bin/sh\n{text}\n"));
        std::fs::set_permissions(self.sandbox.path(name), PermissionsExt::from_mode(0o755))
            .unwrap();
    }

    /// Runs a command, in which each `{}` is the build's llc.
    fn run(&self, words: &str) -> Ran {
        let llc = format!("{BUILD}/bin/llc");
        let mut command = self.sandbox.command(words, &[&llc]);
        command.env("REGPROOF_TABLES", self.sandbox.path("cache")).env("CXX", "sh ./cxx");
        command.output().unwrap().into()
    }

    fn verify(&self) -> Ran {
        self.run("llvm f.ll --llc {} -- -mtriple=hexagon")
    }

    /// Makes the tables, and gives their folder.
    fn make(&self) -> PathBuf {
        let made = self.run("tables --json --llc {}").exits(0).json();
        assert_eq!(made["targets"], serde_json::json!(["hexagon"]));
        made["folder"].as_str().unwrap().into()
    }
}

const ADVICE: &str = "regproof tables --llc 'my $build/bin/llc'";

#[test]
fn every_command_refuses_an_llc_without_tables_and_names_the_cure() {
    let build = Build::new("99.1.0");
    let case = build.run("gen --target hexagon --allocator llvm-greedy").exits(0).out;
    build.sandbox.write("case.rp", case);
    for words in [
        "llvm f.ll --llc {}",
        "run --allocator llvm-greedy --cases 1 --llc {}",
        "check case.rp --allocator llvm-greedy --llc {}",
        "gate --allocator llvm-greedy --cases 1 --llc {}",
    ] {
        build.run(words).exits(2).says("this is LLVM 99.1.0").says(ADVICE);
    }
}

#[test]
fn a_wrapper_of_a_release_gets_its_tables_and_a_build_from_before_it_does_not() {
    let build = Build::new("N.1.3");
    build.verify().exits(0).says("1 of 1 result verified");
    for version in ["N.0.0git", "N.1.0-rc1"] {
        build.install(version);
        build.verify().exits(2).says(ADVICE);
    }
}

#[test]
fn tables_that_were_made_serve_until_the_build_changes() {
    let build = Build::new("N.0.0git");
    let library = format!("{BUILD}/lib/libLLVMHexagonCodeGen.so");
    build.sandbox.write(&library, "first");
    build.make();
    let arguments = build.sandbox.read("cxx-arguments");
    assert!(arguments.contains("\n-I/with space\n") && arguments.ends_with("-lhexagoncodegen\n"));
    build.verify().exits(0).says("1 of 1 result verified");
    build.run("run --allocator llvm-greedy --target hexagon --cases 1 -j 1 --llc {}").exits(0);

    build.sandbox.write(&library, "second");
    build.verify().exits(2).says("libLLVMHexagonCodeGen.so has changed").says(ADVICE);
    build.make();
    build.verify().exits(0);

    build.install("N.0.1git");
    build.verify().exits(2).says("they were made when it was LLVM").says(ADVICE);
}

#[test]
fn the_tables_of_a_build_come_before_those_of_its_release() {
    let build = Build::new("N.1.3");
    let folder = build.make();
    let other_target = "llvm f.ll --llc {} -- -mtriple=aarch64";
    build.run(other_target).exits(2).says("built without AArch64");
    std::fs::remove_dir_all(folder).unwrap();
    build.run(other_target).exits(0);
}

#[test]
fn a_rebuild_is_seen_through_a_wrapper() {
    let build = Build::new("N.0.0git");
    build.script("wrapper", &format!("exec '{BUILD}/bin/llc' \"$@\""));
    build.run("tables --llc ./wrapper").exits(2).says("name it with --llvm-config");
    std::os::unix::fs::symlink(format!("{BUILD}/bin"), build.sandbox.path("bin")).unwrap();
    build.run("tables --llc ./wrapper --llvm-config bin/llvm-config").exits(0);
    let verify = "llvm f.ll --llc ./wrapper -- -mtriple=hexagon";
    build.run(verify).exits(0);

    let llc = format!("{BUILD}/bin/llc");
    build.sandbox.write(&llc, build.sandbox.read(&llc) + "# Rebuilt.\n");
    build.run(verify).exits(2).says("bin/llc has changed").says("/bin/llvm-config");
}

#[test]
fn damaged_tables_are_refused_with_their_file_and_line() {
    let build = Build::new("N.1.3");
    let folder = build.make();
    let path = folder.join("hexagon.txt");
    let text = build.sandbox.read(&path);
    let verify_with = |text: String| {
        std::fs::write(&path, text).unwrap();
        build.verify()
    };
    verify_with(format!("\u{feff}{}", text.replace('\n', "\r\n"))).exits(0);
    verify_with(text.replacen("index", "indx", 1))
        .exits(2)
        .says("hexagon.txt:3: `indx` is no kind of line")
        .says(ADVICE);
    verify_with(text.replacen("grammar", "grammar 1", 1)).exits(2).says("hexagon.txt:2: ");
    verify_with(text[..text.len() / 2].into()).exits(2).says("stops before its `end`");
    verify_with(text.replacen(" store ", " ", 1)).exits(2).says("hexagon.txt has been edited");

    let stamp = folder.join("stamp.yaml");
    std::fs::write(&stamp, build.sandbox.read(&stamp).replacen("maker: ", "maker: a", 1)).unwrap();
    verify_with(text).exits(2).says("another version of regproof made them");
    std::fs::write(&stamp, "maker: [").unwrap();
    build.verify().exits(2).says("stamp.yaml: ").says("line 1");
}

#[test]
fn tables_are_stored_only_if_all_went_well() {
    let build = Build::new("N.0.0git");
    let make = || build.run("tables --llc {}").exits(2);
    build.script("dump", "exit 3");
    make().says("built with none of");
    build.script("dump", "echo grammar 2; echo register; echo end");
    make().says("line 2: expected a register's name");
    build.script("dump", "echo no memory >&2; exit 1");
    make().says("fails to write the tables of x86-64").says("no memory");
    build.script("cxx", "echo llvm/IR/Module.h: no such file >&2; exit 1");
    make().says("fails to compile against the headers").says("Module.h");
    build.script(&format!("{BUILD}/bin/llvm-config"), "echo 14.0.6");
    make().says("llvm-config is LLVM 14.0.6");
    build.verify().exits(2).says("has tables only for releases");
}
