//! One round of the experiment: some programs, their mutants, and what became of each.

use std::hash::BuildHasher;
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use regproof_ir::Verdict;
use regproof_ir::backend::Reproducer;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::catalogue::Catalogue;
use super::changes::{Kind, Mutator};
use super::file::Context;
use super::listing::Listing;
use super::random::Random;
use super::tally::Exhibit;
use super::tools::{self, Behaviour, Pipeline, Refusal};
use super::{Bench, Plan, program};
use crate::answer::answer;
use crate::error::Error;
use crate::input;
use crate::mir::Document;
use crate::pass::{Pass, Regalloc, flags};
use crate::trial::Trial;

const PROGRAMS: usize = 8;

/// How many of the mutants that are not verified are run, unless all are.
const SAMPLE_SIZE: usize = 12;

/// One round in this many is finished by all of llc's passes. The number has no factor in common
/// with a likely count of turns, so that every allocator has such rounds.
const WHOLE_PIPELINE_EVERY: u64 = 7;

/// How many times a mutation is tried for each mutant that is wanted, before a round falls short.
const ATTEMPTS: usize = 100;

/// The seed of the poison, and another with which a program must do the same.
const POISON: u32 = 1;
const OTHER_POISON: u32 = 2;

/// The outcome of a round.
pub struct Round {
    pub(super) target: &'static str,
    /// The number of instructions in each program that was mutated.
    pub(super) programs: Vec<usize>,
    /// The programs that are not verified as llc leaves them.
    pub(super) unverified: Vec<Exhibit>,
    /// Those that are, and that do not run as a right program does.
    pub(super) unsound: Vec<Exhibit>,
    pub(super) mutants: Vec<Mutant>,
}

/// What became of a mutant.
pub(super) struct Mutant {
    pub kind: Kind,
    pub fate: Fate,
}

pub(super) enum Fate {
    /// It is not verified. If it was run, this says whether it did harm.
    Caught {
        verdict: Verdict,
        is_harmful: Option<bool>,
    },
    Harmless,
    Missed(Exhibit),
    /// It is verified, and could not be built.
    NotRun(Exhibit),
    /// The judge panicked on it, or the oracles disagree.
    Misjudged(Exhibit),
}

/// A function as llc has allocated it, which is verified and runs well.
struct Original {
    trial: Trial,
    after: Document,
    listing: Listing,
    behaviour: Behaviour,
}

/// A mutant that has been judged.
struct Candidate<'a> {
    original: &'a Original,
    kind: Kind,
    document: Document,
    /// Its text before any `killed` flags were removed, which shows the change itself.
    plain_text: Option<String>,
    verdict: Verdict,
    reason: String,
}

/// What running a function came to.
type Ran = Result<Behaviour, Refusal>;

struct Work<'a> {
    plan: &'a Plan<'a>,
    bench: &'a Bench,
    pass: Pass,
    /// The round's number among those of its target.
    number: u64,
    context: Context,
    pipeline: Pipeline,
}

impl Round {
    pub(super) fn run(
        plan: &Plan,
        bench: &Bench,
        allocator: Regalloc,
        number: u64,
        count: usize,
    ) -> Result<Self, Error> {
        let random = &mut Random::of(&[plan.seed, bench.number, number]);
        let pass = Pass::Allocator(allocator);
        let folder = tools::new_folder()?;
        let path = folder.path().join("programs.ll");
        tools::write(&path, program::module(bench.target, PROGRAMS, random))?;
        let prepared = input::prepare(&plan.llc, &path, &flags(bench.target.flags), &pass)?;
        let trials = prepared.run(&pass).map_err(|failed| failed.on_file(&path))?;

        let mut round = Self {
            target: bench.target.name,
            programs: Vec::new(),
            unverified: Vec::new(),
            unsound: Vec::new(),
            mutants: Vec::new(),
        };
        let Some(stage) = trials.first().map(|trial| trial.stage.clone()) else { return Ok(round) };
        let catalogue = bench.catalogue.get_or_init(|| Catalogue::new(stage.tables, bench.target));
        let is_whole = number % WHOLE_PIPELINE_EVERY == 1;
        let pipeline = if is_whole { Pipeline::Whole } else { Pipeline::Quick };
        let work = Work { plan, bench, pass, number, context: Context::of(&stage.input), pipeline };
        let originals = work.originals(trials, &mut round)?;
        let candidates = work.candidates(&originals, catalogue, count, random);
        round.mutants = work.fates(&candidates)?;
        Ok(round)
    }
}

impl Work<'_> {
    /// The verdict on a trial, reached as for any file of a user's.
    fn judge(&self, trial: Trial) -> (Verdict, String) {
        let Plan { judge, referee, .. } = self.plan;
        let verdict = || judge(answer(trial, &self.pass, Duration::ZERO, *referee));
        panic::catch_unwind(AssertUnwindSafe(verdict))
            .unwrap_or_else(|_| (Verdict::Disagreement, "regproof panics".into()))
    }

    /// The functions that mutants can be compared with. The others are noted in the round.
    fn originals(&self, trials: Vec<Trial>, round: &mut Round) -> Result<Vec<Original>, Error> {
        let mut verified = Vec::new();
        for trial in trials {
            match (self.judge(trial.clone()), &trial.outcome) {
                ((Verdict::Verified, _), Ok(output)) => {
                    verified.push((output.after.clone(), trial))
                }
                ((verdict, reason), _) => {
                    let reason = format!("{verdict}: {}", first_line(&reason));
                    round.unverified.push(self.exhibit(&trial, trial.name(), reason));
                }
            }
        }

        let documents: Vec<_> = verified.iter().map(|(after, _)| after).collect();
        let built = self.bench.tools.build(&self.context, self.pipeline, &documents)?;
        let mut runs = vec![Err(String::new()); documents.len()];
        for (index, said) in built.refused {
            runs[index] = Err(said);
        }
        for executable in built.executables {
            let places = Vec::from_iter(0..executable.functions.len());
            let first = executable.run(&places, POISON)?;
            let second = executable.run(&places, OTHER_POISON)?;
            for (place, &index) in executable.functions.iter().enumerate() {
                runs[index] = match first[place] {
                    Behaviour::Returned(_) if first[place] == second[place] => Ok(first[place]),
                    Behaviour::Returned(_) => Err("its result depends on the poison".into()),
                    failure => Err(failure.to_string()),
                };
            }
        }

        let mut originals = Vec::new();
        for ((after, trial), ran) in verified.into_iter().zip(runs) {
            match ran {
                Ok(behaviour) => {
                    let listing = Listing::read(&after);
                    round.programs.push(listing.instructions().count());
                    originals.push(Original { trial, after, listing, behaviour });
                }
                Err(reason) => round.unsound.push(self.exhibit(&trial, trial.name(), reason)),
            }
        }
        Ok(originals)
    }

    /// Makes and judges `count` mutants, of which no two have the same text.
    fn candidates<'o>(
        &self,
        originals: &'o [Original],
        catalogue: &Catalogue,
        count: usize,
        random: &mut Random,
    ) -> Vec<Candidate<'o>> {
        let mut seen: FxHashSet<u64> =
            originals.iter().map(|original| FxBuildHasher.hash_one(&original.after.text)).collect();
        let mut candidates = Vec::new();
        for original in originals.iter().cycle().take(count * ATTEMPTS) {
            if candidates.len() == count {
                break;
            }
            let kind = Kind::random(random);
            let forgets_kills = kind.may_outdate_kills() && !random.one_in(4);
            let mut mutator = Mutator::new(original.listing.clone(), catalogue, random);
            if mutator.apply(kind).is_none() {
                continue;
            }
            let mut document = mutator.listing.document(&original.after.name);
            if !seen.insert(FxBuildHasher.hash_one(&document.text)) {
                continue;
            }
            let mut plain_text = None;
            if forgets_kills {
                mutator.forget_kills();
                let tidy = mutator.listing.document(&original.after.name);
                if tidy.text != document.text && !seen.insert(FxBuildHasher.hash_one(&tidy.text)) {
                    continue;
                }
                plain_text = Some(std::mem::replace(&mut document, tidy).text);
            }

            let mut trial = original.trial.clone();
            if let Ok(output) = &mut trial.outcome {
                output.after = document.clone();
            }
            let (verdict, reason) = self.judge(trial);
            candidates.push(Candidate { original, kind, document, plain_text, verdict, reason });
        }
        candidates
    }

    fn fates(&self, candidates: &[Candidate]) -> Result<Vec<Mutant>, Error> {
        let is_verified = |&index: &usize| candidates[index].verdict == Verdict::Verified;
        let (verified, mut caught): (Vec<_>, Vec<_>) = (0..candidates.len()).partition(is_verified);
        // Mutants come in random order, so the first that are caught are a fair sample.
        if !self.plan.runs_all {
            caught.truncate(SAMPLE_SIZE);
        }
        // Those that are caught often make llc fail, so they are kept apart from the rest.
        let mut runs = vec![None; candidates.len()];
        for group in [verified, caught] {
            let members: Vec<_> = group.iter().map(|&index| &candidates[index]).collect();
            for (index, ran) in group.into_iter().zip(self.run(&members)?) {
                runs[index] = Some(ran);
            }
        }

        let mut mutants = Vec::new();
        for (index, (candidate, ran)) in candidates.iter().zip(runs).enumerate() {
            let expected = candidate.original.behaviour;
            let exhibit = |reason: String| self.exhibit_mutant(candidate, index, reason);
            let fate = match (candidate.verdict, ran) {
                (Verdict::Verified, Some(Ok(same))) if same == expected => Fate::Harmless,
                (Verdict::Verified, Some(Ok(other))) => Fate::Missed(exhibit(other.to_string())),
                (Verdict::Verified, Some(Err(said))) => Fate::NotRun(exhibit(said)),
                (Verdict::Verified, None) => unreachable!("all that are verified are chosen"),
                (Verdict::Disagreement, _) => {
                    Fate::Misjudged(exhibit(first_line(&candidate.reason).into()))
                }
                (verdict, ran) => {
                    let is_harmful = ran.and_then(Result::ok).map(|it| it != expected);
                    Fate::Caught { verdict, is_harmful }
                }
            };
            mutants.push(Mutant { kind: candidate.kind, fate });
        }
        Ok(mutants)
    }

    fn run(&self, candidates: &[&Candidate]) -> Result<Vec<Ran>, Error> {
        let documents: Vec<_> = candidates.iter().map(|candidate| &candidate.document).collect();
        let built = self.bench.tools.build(&self.context, self.pipeline, &documents)?;
        let mut runs = vec![Err(String::new()); candidates.len()];
        for (index, said) in built.refused {
            runs[index] = Err(said);
        }
        for executable in built.executables {
            let places = Vec::from_iter(0..executable.functions.len());
            for (place, mut behaviour) in executable.run(&places, POISON)?.into_iter().enumerate() {
                // A wild store may upset the functions that run after it, so a miss is confirmed
                // in a run of its own.
                let index = executable.functions[place];
                let Candidate { verdict, original, .. } = candidates[index];
                if *verdict == Verdict::Verified && behaviour != original.behaviour {
                    behaviour = executable.run(&[place], POISON)?[0];
                }
                runs[index] = Ok(behaviour);
            }
        }
        Ok(runs)
    }

    fn exhibit(&self, trial: &Trial, name: &str, reason: String) -> Exhibit {
        let mut files = vec![("before.mir", trial.attachment("").text)];
        if let Ok(output) = &trial.outcome {
            files.push(("after.mir", self.finishing_test(&output.after)));
        }
        let target = self.bench.target.name;
        Exhibit {
            name: format!("{target}-{}-{}-{}", self.plan.seed, self.number, name.trim_matches('_')),
            target,
            allocator: self.pass.to_string(),
            kind: None,
            reason,
            change: Vec::new(),
            folder: None,
            files,
        }
    }

    fn exhibit_mutant(&self, candidate: &Candidate, index: usize, reason: String) -> Exhibit {
        let Candidate { original, kind, document, plain_text, .. } = candidate;
        let mut exhibit = self.exhibit(&original.trial, &index.to_string(), reason);
        exhibit.kind = Some(*kind);
        exhibit.change =
            difference(&original.after.text, plain_text.as_ref().unwrap_or(&document.text));
        exhibit.files.push(("mutated.mir", self.finishing_test(document)));
        exhibit
    }

    /// A file with one function, and a RUN line that finishes its compilation.
    fn finishing_test(&self, document: &Document) -> String {
        let finishing = self.bench.tools.finishing_flags(self.pipeline);
        let flags = [self.bench.target.flags, &finishing].concat().join(" ");
        format!("# RUN: llc {flags} %s -o -\n{}", self.context.file(&[document]).text)
    }
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

/// The lines that only one of two texts has, each after a `-` or a `+`.
fn difference(old: &str, new: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for change in diff::lines(old, new) {
        match change {
            diff::Result::Left(line) => lines.push(format!("- {}", line.trim())),
            diff::Result::Right(line) => lines.push(format!("+ {}", line.trim())),
            diff::Result::Both(..) => {}
        }
    }
    lines
}
