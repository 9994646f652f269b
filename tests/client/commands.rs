//! Each command of the library, on a few small cases.

use std::fs;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use regproof::allocators::Greedy;
use regproof::ir::{Case, Feature, Features, Machine, Verdict};
use regproof::*;
use tempfile::{TempDir, tempdir};

use crate::Outcome;
use crate::allocator::{RIGHT, SpillAll, WRONG, case};

fn small_cases() -> Cases {
    let mut cases = Cases::default();
    cases.targets = vec![Target::Machine(Machine::builtin("x86-64", None).unwrap())];
    cases.profile = Profile::Pressure;
    cases.insts = Some(12);
    cases.seed = 1;
    cases
}

fn small_campaign(allocator: SpillAll) -> Campaign {
    let mut campaign = Campaign::new([Contender::new(move || allocator)]);
    campaign.setup.jobs = NonZero::new(1);
    campaign.cases = small_cases();
    campaign.budget = Budget::Cases(6);
    campaign
}

fn write(folder: &TempDir, name: &str, text: &str) -> std::io::Result<PathBuf> {
    let path = folder.path().join(name);
    fs::write(&path, text)?;
    Ok(path)
}

pub fn campaign() -> Outcome {
    let mut campaign = small_campaign(SpillAll::Right);
    let mut watched = 0;
    let mut summary = campaign.run_watched(&mut |so_far: &Summary| watched = so_far.cases)?;
    summary.assert_verified();
    assert_eq!(watched, 6);
    assert_eq!(summary.status(), Status::Clean);
    assert_eq!(summary.rows[0].target, campaign.cases.targets[0].name());
    assert_eq!(summary.results.get(Verdict::Verified), summary.results.total());

    let features = campaign.setup.features()?;
    assert_eq!(features, SpillAll::Right.features());
    let cases: Vec<Case> = (0..6).map(|index| campaign.cases.get(index, features)).collect();
    for ingredient in Ingredient::all() {
        let with = cases.iter().filter(|case| Ingredient::of(case).contains(&ingredient));
        assert_eq!(summary.coverage.count(ingredient, ingredient), with.count() as u64);
        for other in summary.coverage.never_with(ingredient) {
            assert_eq!(summary.coverage.count(ingredient, other), 0);
        }
    }
    assert_eq!(Ingredient::Feature(Feature::Fixed).to_string(), "fixed");

    campaign.cases.targets = vec![Target::Synthetic(None)];
    campaign.shard = Shard::new(1, 2).unwrap();
    assert_eq!((Shard::WHOLE.count(), campaign.shard.count()), (1, 2));
    let shard = campaign.run()?;
    let both = summary.cases + shard.cases;
    summary.merge(shard);
    assert!(summary.cases == both && both > 6);

    campaign.setup.stop.store(true, Ordering::Relaxed);
    assert!(campaign.run()?.interrupted);
    let statuses = [Status::Clean, Status::Findings, Status::Undecided];
    assert_eq!(statuses.map(|status| status as u8), [0, 1, 3]);
    Ok(())
}

pub fn findings_and_reports() -> Outcome {
    let folder = tempdir()?;
    let mut campaign = small_campaign(SpillAll::Forgetful);
    campaign.output = Output::Resumable(folder.path().join("out"));
    let summary = campaign.run()?;
    assert_eq!(summary.status(), Status::Findings);
    let finding = &summary.findings[0];
    assert_eq!((finding.kind, &*finding.allocator), (Verdict::Wrong, "forgetful"));
    assert_eq!(serde_json::to_value(&finding.id)?, finding.id.to_string());
    assert!(Input::read(finding.case.as_ref().unwrap())?.is_allocated());

    let stored: Summary = serde_json::from_str(&serde_json::to_string(&summary)?)?;
    assert_eq!(stored.results, summary.results);
    let merged = Merged::read(&[folder.path().to_owned()])?;
    assert_eq!(merged.summary.results, summary.results);
    assert!(merged.html().contains("forgetful"));
    Ok(())
}

pub fn contenders() -> Outcome {
    let defaults = Contender::defaults();
    let names: Vec<&str> = defaults.iter().map(Contender::name).collect();
    assert_eq!(names, ["linear-scan", "greedy", "pbqp"]);
    assert_eq!(Contender::optimal().name(), "optimal");
    assert_eq!(Contender::llvm(Regalloc::Basic).name(), "llvm-basic");
    assert_eq!(Contender::command("./mine").name(), "cmd:./mine");
    let own = [Contender::new(|| SpillAll::Right)];
    for name in ["spill-all", "greedy", "optimal", "regalloc2-ion", "llvm-fast", "cmd:./mine"] {
        assert_eq!(Contender::named(name, &own)?.name(), name);
    }

    let setup = Setup::new(defaults);
    assert_eq!(setup.limits, Limits::default());
    let runnable = small_cases().get(0, Features::NONE);
    assert!(setup.assembly(&runnable)?.contains("mov"));
    Ok(())
}

pub fn check() -> Outcome {
    let folder = tempdir()?;
    write(&folder, "right.rp", RIGHT)?;
    write(&folder, "wrong.rp", WRONG)?;
    write(&folder, "rubbish.rp", "rubbish")?;
    let checked = Check::new([folder.path().to_owned()]).run()?;
    assert_eq!(checked.summary.results.get(Verdict::Verified), 1);
    assert_eq!(checked.summary.results.get(Verdict::Wrong), 1);
    assert_eq!(checked.errors.len(), 1);
    Ok(())
}

pub fn check_llvm() -> Outcome {
    let module = "target triple = \"x86_64-unknown-linux-gnu\"
        define i64 @sum(i64 %a, i64 %b) {
            %c = add i64 %a, %b
            ret i64 %c
        }";
    let folder = tempdir()?;
    let check = CheckLlvm::new([write(&folder, "sum.ll", module)?]);
    let greedy = Pass::Allocator(Regalloc::Greedy);
    assert_eq!(check.passes, [Pass::Allocator(Regalloc::Greedy)]);
    check.run()?.summary.assert_verified();

    let named = Pass::named("machine-cp");
    assert_eq!(named, Pass::Named("machine-cp".into()));
    assert!(named.to_string().contains("machine-cp"));
    assert!(named.is_modelled() && !Pass::named("machine-sink").is_modelled());
    assert!(greedy.shares_input(&greedy) && !greedy.shares_input(&named));
    Ok(())
}

pub fn reduce() -> Outcome {
    let folder = tempdir()?;
    let setup = Setup::new([Contender::new(|| SpillAll::Forgetful)]);
    let large = small_cases().get(0, Features::NONE);
    let mut reduction = Reduction::of(&large, &setup, &Test::Failure, None)?;
    assert!(reduction.case.function.insts.len() < large.function.insts.len());
    assert_eq!(reduction.finding.as_ref().unwrap().kind, Verdict::Wrong);
    let path = folder.path().join("small.rp");
    reduction.save(&path, &setup)?;
    assert_eq!(Input::read(&path)?.case.function, case(&reduction.to_text()).function);
    Ok(())
}

pub fn gate() -> Outcome {
    let folder = tempdir()?;
    let mut gate = Gate::new(Contender::new(|| SpillAll::Right));
    gate.cases = small_cases();
    gate.budget = Budget::Cases(4);
    gate.corpus = vec![write(&folder, "right.rp", RIGHT)?];
    gate.baseline = Some(folder.path().join("baseline.json"));
    gate.update_baseline = true;
    gate.run(&mut |_| {})?;
    gate.update_baseline = false;
    let gated = gate.run(&mut |_| {})?;
    assert!(gated.passed && gated.reasons().is_empty());
    assert_eq!(gated.status(), Status::Clean);
    assert_eq!(gated.corpus[0].verdict, Verdict::Verified);
    assert!(gated.junit().contains("<testsuite") && gated.markdown().contains("spill-all"));

    let mut change = gated.costs[0].clone();
    change.baseline = 1000;
    change.cost = 1031;
    assert_eq!(change.percent(), "+3.1%");
    Ok(())
}

pub fn compare() -> Outcome {
    let mut compare =
        Compare::new([Contender::new(Greedy::default), Contender::new(|| SpillAll::Right)]);
    compare.cases = small_cases();
    compare.budget = Budget::Cases(3);
    compare.optimum = false;
    compare.keep = 1;
    let compared = compare.run(&mut |_| {})?;
    compared.summary.assert_verified();
    let cost_of = |name: &str| {
        let mut standings = compared.standings.iter();
        standings.find(|standing| standing.allocator == name).unwrap().usage.cost
    };
    assert!(cost_of("greedy") < cost_of("spill-all"));
    let missed = &compared.missed[0];
    assert_eq!((&*missed.allocator, &*missed.rival), ("spill-all", "greedy"));
    Ok(())
}

pub fn optimum() -> Outcome {
    let folder = tempdir()?;
    let optimized = Optimized::of(&write(&folder, "right.rp", RIGHT)?, &Setup::new([]))?;
    assert_eq!(optimized.optimality, Optimality::Proved);
    assert_eq!((optimized.lower, optimized.upper), (0, Some(0)));
    assert_eq!(optimized.status(), Status::Clean);
    Ok(())
}

pub fn mutate() -> Outcome {
    let mut mutate = Mutate::default();
    mutate.cases = small_cases();
    mutate.budget = Budget::Cases(2);
    let mutated = mutate.run(&mut |_| {})?;
    assert!(mutated.mutants.iter().any(|score| score.harmful > 0));
    for score in mutated.mutants.iter().filter(|score| score.harmful > 0) {
        assert_eq!(score.caught[&Oracle::Checker], score.harmful, "{}", score.kind);
    }
    assert!(mutated.rewrites.iter().all(|score| score.kind.is_rewrite()));
    Ok(())
}

pub fn errors() -> Outcome {
    fn read(text: &str) -> Result<Case, Error> {
        Ok(Case::from_text("bad.rp", text)?.0)
    }
    fn message(error: &(impl std::error::Error + Send + Sync + 'static)) -> String {
        error.to_string()
    }

    let folder = tempdir()?;
    let missing = folder.path().join("missing");
    assert!(matches!(read("rubbish"), Err(Error::Read(_))));
    assert!(matches!(Input::read(&missing), Err(Error::Io { path, .. }) if path == missing));
    assert!(matches!(Campaign::new([]).run(), Err(Error::NoneGiven("allocator"))));
    let mistyped = Contender::named("gredy", &[]);
    assert!(matches!(mistyped, Err(Error::UnknownName { hint, .. }) if hint.contains("greedy")));

    let setup = Setup::new([Contender::new(Greedy::default)]);
    let reduced = Reduction::of(&case(RIGHT), &setup, &Test::Failure, None);
    assert!(matches!(reduced, Err(Error::NothingToReduce(_))));

    let Err(Error::Start(start)) = Setup::new([Contender::command("exit 7")]).features() else {
        panic!("a command that exits at once has started");
    };
    assert!(message(&start).contains("exit 7"));
    assert!(matches!(Error::from(start.clone()), Error::Start(_)));

    let mut setup = Setup::new([Contender::llvm(Regalloc::Greedy)]);
    setup.llc = Some(missing);
    let Err(Error::Llvm(llvm)) = setup.features() else {
        panic!("an llc that does not exist has started");
    };
    assert!(message(&llvm).contains("missing"));
    assert!(matches!(Error::from(llvm), Error::Llvm(_)));

    setup.judge = Judge::new([Oracle::Exec]);
    assert!(matches!(setup.features(), Err(Error::ExecOfMir)));
    Ok(())
}
