//! regalloc2's dumps: those of its earlier releases, and what a round trip keeps of them.
//!
//! Each release wrote its own pair of files in `tests/stored`, all of one function. The `.json` has
//! that release's output too.

use regproof_regalloc2::Dump;

use crate::sandbox::{Sandbox, project};

const FUNCTION: &str = "
b0:
    op def v5:int fixed(p1i), def v1:float, use $p7i
    op early def v2:int any, late use v5 [clobbers(p0i p1f)]
    branch -> b1(v2)

b1(v6:int):
    op def v0:int reuse(1), use v6, use v5 any
    ret use v1 fixed(p1f), use v0 fixed(p8i)
";

fn stored(release: &str, extension: &str) -> String {
    project(&format!("tests/stored/regalloc2-{release}.{extension}"))
}

#[test]
fn every_layout_gives_the_same_case() {
    let sandbox = Sandbox::new();
    let expected = sandbox.run("show {}", &[&stored("0.15.2", "rp")]).exits(0).out;
    assert!(expected.ends_with(FUNCTION), "{expected}");
    for release in ["0.10.2", "0.13.5", "0.14.0", "0.15.2"] {
        let json = stored(release, "json");
        sandbox.run("check {}", &[&json]).exits(0).says("verified");

        let with_output: serde_json::Value = serde_json::from_str(&sandbox.read(json)).unwrap();
        sandbox.write("alone.json", with_output["function"].to_string());
        for (file, name) in [
            (stored(release, "bin"), format!("regalloc2-{release}")),
            ("alone.json".into(), "alone".into()),
        ] {
            let shown = sandbox.run("show {}", &[&file]).exits(0).out;
            let named = |text: &str| {
                text.lines().filter(|line| !line.starts_with("function")).collect::<String>()
            };
            assert!(shown.contains(&name));
            assert_eq!(named(&shown), named(&expected), "{file}");
        }
    }
}

#[test]
fn a_layout_that_is_not_known_is_refused() {
    for extension in ["bin", "json"] {
        let ran = Sandbox::new().run("show {}", &[&stored("0.9.3", extension)]);
        ran.exits(2).says("regalloc2 0.10.0 to 0.15.4");
    }
}

#[test]
fn damage_to_an_older_dump_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("f.json", sandbox.read(stored("0.13.5", "json")).replace("Ret", "Rat"));
    sandbox.run("show f.json", &[]).exits(2).says("unknown variant `Rat`");
}

#[test]
fn the_reducer_moves_no_register_to_another_tier() {
    let sandbox = Sandbox::new();
    let original = stored("0.15.2", "bin");
    let test = "grep 'class int' {} | grep p1i | grep -q p3i";
    sandbox.run("reduce {} --test {} -o small.bin", &[&original, test]).exits(0);
    let bytes = std::fs::read(sandbox.path("small.bin")).unwrap();
    let reduced = Dump::from_bincode("small.bin", &bytes).unwrap();
    let env = reduced.machine_env();
    let tiers = [env.preferred_regs_by_class[0], env.non_preferred_regs_by_class[0]];
    let names = tiers.map(|tier| Vec::from_iter(tier.into_iter().map(|reg| reg.to_string())));
    assert_eq!(names, [["p1i"], ["p3i"]]);
}
