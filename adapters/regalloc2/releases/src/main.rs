//! Any release of regalloc2 as a `cmd:` allocator. Its argument is `ion` (the default) or `fast`.
//!
//! regproof translates a function for the release that it links. This copies that to the types of
//! the release under test, and copies the answer back.

mod input;

use regproof_ir::{AllocError, Allocation, Allocator, Feature, Features, Function, Machine};
use regproof_regalloc2::{Algorithm, Exported};

struct Release(Algorithm);

impl Allocator for Release {
    fn name(&self) -> String {
        let algorithm = if self.0 == Algorithm::Ion { "ion" } else { "fast" };
        format!("regalloc2-{}-{algorithm}", option_env!("REGALLOC2_RELEASE").unwrap_or("other"))
    }

    fn features(&self) -> Features {
        let lacking =
            [(cfg!(feature = "stack"), Feature::Stack), (cfg!(feature = "limit"), Feature::Limit)];
        self.0
            .features()
            .without(lacking.into_iter().filter_map(|(has, feature)| (!has).then_some(feature)))
    }

    fn allocate(
        &mut self,
        machine: &Machine,
        function: &Function,
    ) -> Result<Allocation, AllocError> {
        let exported = Exported::new(machine, function)?;
        let options = release::RegallocOptions {
            validate_ssa: true,
            #[cfg(feature = "fastalloc")]
            algorithm: if self.0 == Algorithm::Ion {
                release::Algorithm::Ion
            } else {
                release::Algorithm::Fastalloc
            },
            ..Default::default()
        };
        let environment = input::environment(exported.dump.machine_env());
        match release::run(&input::Function::new(&exported.dump), &environment, &options) {
            Ok(found) => exported.allocation(machine, function, &output(found)),
            Err(error @ release::RegAllocError::TooManyLiveRegs) => {
                Err(AllocError::GaveUp(error.to_string()))
            }
            Err(error) => {
                Err(AllocError::Unsupported(format!("regalloc2 refuses the function: {error}")))
            }
        }
    }
}

fn output(found: release::Output) -> current::Output {
    let place = |place: &release::Allocation| match (place.as_reg(), place.as_stack()) {
        (Some(reg), _) => current::Allocation::reg(current::PReg::from_index(reg.index())),
        (_, Some(slot)) => current::Allocation::stack(current::SpillSlot::new(slot.index())),
        _ => current::Allocation::none(),
    };
    let edits = found.edits.iter().map(|(point, release::Edit::Move { from, to })| {
        (
            current::ProgPoint::from_index(point.to_index()),
            current::Edit::Move { from: place(from), to: place(to) },
        )
    });
    current::Output {
        num_spillslots: found.num_spillslots,
        edits: edits.collect(),
        allocs: found.allocs.iter().map(place).collect(),
        inst_alloc_offsets: found.inst_alloc_offsets,
        ..Default::default()
    }
}

fn main() -> std::io::Result<()> {
    let algorithm = match std::env::args().nth(1).as_deref() {
        None | Some("ion") => Algorithm::Ion,
        Some("fast") if cfg!(feature = "fastalloc") => Algorithm::Fastalloc,
        Some(other) => {
            return Err(std::io::Error::other(format!("this release has no algorithm `{other}`")));
        }
    };
    regproof_process::serve(|| Release(algorithm))
}
