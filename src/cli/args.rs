//! The options that several commands share, and what they mean to the harness.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use regproof_gen::{Profile, Target};
use regproof_harness::{Budget, Cases, Contender, Error, Oracle, Setup, read_text};
use regproof_ir::Machine;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

const MAX_INSTS: i64 = 1_000_000;
const MAX_JOBS: i64 = 1024;

/// A parser of one of an enum's names, which lists them in the help.
pub fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: strum::VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse())
}

/// A time such as `8h` or `1m 30s`. A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    match seconds.map_or_else(|| humantime::parse_duration(text), Ok) {
        Ok(Duration::ZERO) => Err("the time must be more than zero".into()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

#[derive(clap::Args)]
pub struct CaseArgs {
    /// x86-64, aarch64, hexagon, synthetic (small random machines), or a machine file [default: the first three]
    #[arg(long, value_name = "T,..", value_delimiter = ',')]
    pub target: Vec<String>,
    /// What the cases are rich in
    #[arg(long, value_name = "P", default_value_t, value_parser = one_of::<Profile>(), ignore_case = true)]
    profile: Profile,
    /// Leave only this many registers of each register file to allocate
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    regs: Option<u32>,
    /// About how many instructions a case has [default: from a few to a few hundred; for the optimum 20, on 4 registers]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MAX_INSTS))]
    insts: Option<u32>,
    /// The same seed gives the same cases
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl CaseArgs {
    /// For the optimum, cases are small unless a size is given.
    pub fn small_if(mut self, small: bool) -> Self {
        if small && self.insts.is_none() {
            (self.insts, self.regs) = (Some(20), self.regs.or(Some(4)));
        }
        self
    }

    pub fn cases(&self, default_targets: &[&str]) -> Result<Cases, Error> {
        let given: Vec<&str> = self.target.iter().map(|name| name.trim()).collect();
        let names = if given.is_empty() { default_targets } else { &given };
        let mut cases = Cases::default();
        cases.targets = names.iter().map(|name| self.target(name)).collect::<Result<_, _>>()?;
        (cases.profile, cases.insts, cases.seed) = (self.profile, self.insts, self.seed);
        Ok(cases)
    }

    fn target(&self, name: &str) -> Result<Target, Error> {
        if let Some(machine) = Machine::builtin(name, self.regs) {
            Ok(Target::Machine(machine))
        } else if name.eq_ignore_ascii_case("synthetic") {
            Ok(Target::Synthetic(self.regs))
        } else if name.contains(['/', '.']) || Path::new(name).is_file() {
            let machine = Machine::from_text(name, &read_text(Path::new(name))?)?;
            Ok(Target::Machine(Arc::new(match self.regs {
                Some(count) => machine.limited_to(count),
                None => machine,
            })))
        } else {
            let known = [&Machine::BUILTIN[..], &["synthetic", "or a machine file"]].concat();
            Err(Error::unknown_name("target", name, &known))
        }
    }
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct BudgetArgs {
    /// How many cases to run, over all targets
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    cases: Option<u64>,
    /// How long to run, such as 60s or 8h
    #[arg(long, value_parser = duration)]
    time: Option<Duration>,
}

impl BudgetArgs {
    pub fn or(&self, default: Budget) -> Budget {
        self.cases.map(Budget::Cases).or(self.time.map(Budget::Time)).unwrap_or(default)
    }
}

#[derive(clap::Args)]
pub struct AllocatorArgs {
    /// linear-scan, greedy, pbqp, optimal, regalloc2-ion, regalloc2-fast, llvm-greedy, llvm-basic, llvm-fast, llvm-pbqp, or cmd:COMMAND
    #[arg(long, value_name = "A,..")]
    pub allocator: Vec<String>,
}

impl AllocatorArgs {
    pub fn has_optimal(&self) -> bool {
        let mut names = self.allocator.iter().flat_map(|list| split(list, &[]));
        names.any(|name| name.trim().eq_ignore_ascii_case(Contender::optimal().name()))
    }

    /// The allocators named, each once, or else the program's own or the default three.
    pub fn contenders(&self, own: &[Contender]) -> Result<Vec<Contender>, Error> {
        let mut found = Vec::<Contender>::new();
        for name in self.allocator.iter().flat_map(|list| split(list, own)) {
            let contender = Contender::named(name.trim(), own)?;
            if found.iter().all(|other| other.name() != contender.name()) {
                found.push(contender);
            }
        }
        Ok([found, own.to_vec(), Contender::defaults()]
            .into_iter()
            .find(|list| !list.is_empty())
            .unwrap_or_default())
    }
}

/// Splits a list at its commas. In a command, a comma counts only if an allocator's name follows.
fn split(list: &str, own: &[Contender]) -> Vec<String> {
    let mut names = Vec::<String>::new();
    for piece in list.split(',') {
        match names.last_mut() {
            Some(command)
                if command.starts_with("cmd:") && Contender::named(piece, own).is_err() =>
            {
                command.extend([",", piece]);
            }
            _ => names.push(piece.into()),
        }
    }
    names
}

#[derive(clap::Args)]
pub struct SetupArgs {
    /// The oracles that judge every result [default: checker,smt]
    #[arg(long, value_name = "O,..", value_delimiter = ',', value_parser = one_of::<Oracle>(), ignore_case = true)]
    oracle: Vec<Oracle>,
    /// How many workers to run [default: one for each processor]
    #[arg(long, short, value_name = "N", value_parser = value_parser!(u16).range(1..=MAX_JOBS))]
    jobs: Option<u16>,
    /// An allocator's time for one function, and for each further 2,000 instructions [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// The memory that an allocator may hold [default: 2GiB]
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,
    /// The llc to test [default: the newest on PATH]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// Z3's resource limit for one query, in its own units
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    smt_limit: Option<u32>,
    /// Z3's resource limit for the optimum of one function [default: 40000000, some seconds]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    optimum_limit: Option<u64>,
    /// Print one JSON object on standard output
    #[arg(long)]
    pub json: bool,
}

impl SetupArgs {
    /// The set-up. From now on, Ctrl-C stops it in good order, and a second one ends the process.
    pub fn setup(&self, allocators: Vec<Contender>) -> Setup {
        let mut setup = Setup::new(allocators);
        if !self.oracle.is_empty() {
            setup.judge.oracles = self.oracle.clone();
            setup.judge.oracles.sort_unstable();
            setup.judge.oracles.dedup();
        }
        setup.judge.smt_limit = self.smt_limit.unwrap_or(setup.judge.smt_limit);
        setup.limits.timeout = self.timeout.unwrap_or(setup.limits.timeout);
        setup.limits.memory = self.memory.map_or(setup.limits.memory, |size| size.as_u64());
        setup.optimum_limit = self.optimum_limit.unwrap_or(setup.optimum_limit);
        setup.llc = self.llc.clone();
        setup.jobs = self.jobs.and_then(|jobs| NonZero::new(jobs.into()));
        if let Some(program) = std::env::args_os().next() {
            setup.program = program.to_string_lossy().into();
        }
        // Without a handler a signal still ends the run, only with no summary.
        let again = Arc::default();
        let _ = flag::register_conditional_default(SIGINT, Arc::clone(&again));
        for (signal, flag) in [(SIGINT, &again), (SIGINT, &setup.stop), (SIGTERM, &setup.stop)] {
            let _ = flag::register(signal, Arc::clone(flag));
        }
        setup
    }
}
