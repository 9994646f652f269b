//! From a fuzzer's bytes to a case.

use std::borrow::Cow;
use std::sync::{LazyLock, Mutex};

use arbitrary::Unstructured;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use regproof_gen::{Generator, Target};
use regproof_ir::{Case, Features, Machine};

use crate::mutator::{MAX_FRESH_BYTES, fill_fresh};

/// About the most instructions of a case. Below that, the length of the input sets its size.
const MAX_INSTS: u32 = 128;

/// The limits that a machine's registers may be given. A third of the cases have none.
const REGISTER_LIMITS: [Option<u32>; 10] =
    [None, None, None, Some(2), Some(3), Some(4), Some(5), Some(6), Some(7), Some(8)];

/// How many times as often as each built-in machine a synthetic one is chosen.
const SYNTHETIC_WEIGHT: usize = 2;

/// The first two bytes choose the target and its registers. The rest drive the generator.
pub fn generate(bytes: &mut Unstructured, features: Features) -> Case {
    let [machine, regs] = bytes.arbitrary::<[u8; 2]>().unwrap_or_default();
    let machine = usize::from(machine) % (Machine::BUILTIN.len() + SYNTHETIC_WEIGHT);
    let regs = REGISTER_LIMITS[usize::from(regs) % REGISTER_LIMITS.len()];
    let target = match Machine::BUILTIN.get(machine) {
        Some(name) => Target::Machine(Machine::builtin(name, regs).expect("it is built in")),
        None => Target::Synthetic(regs),
    };
    let mut generator = Generator::new(target);
    generator.features = features;
    generator.insts = Some(MAX_INSTS);
    generator.arbitrary(bytes)
}

/// The fuzzer's bytes or, in a blind run, random ones that have nothing to do with them.
pub fn unless_blind(bytes: &[u8]) -> Cow<'_, [u8]> {
    static BLIND: LazyLock<Option<Mutex<SmallRng>>> = LazyLock::new(|| {
        let seed = std::env::var("REGPROOF_FUZZ_BLIND").ok()?;
        let seed = seed.parse().expect("REGPROOF_FUZZ_BLIND is a seed, which is a number");
        Some(Mutex::new(SmallRng::seed_from_u64(seed)))
    });
    let Some(random) = &*BLIND else { return Cow::Borrowed(bytes) };
    let mut fresh = vec![0; MAX_FRESH_BYTES];
    let len = fill_fresh(&mut fresh, &mut *random.lock().expect("a panic ends the run"));
    fresh.truncate(len);
    Cow::Owned(fresh)
}

/// Prints the text and exits, if the run is only to show what an input stands for.
pub fn show_if_asked(text: impl FnOnce() -> String) {
    if std::env::var_os("REGPROOF_FUZZ_CASE").is_some() {
        print!("{}", text());
        std::process::exit(0);
    }
}
