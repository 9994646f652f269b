//! A baseline that has been read, and what it remembers of a case or a cause.

use std::path::Path;

use regproof_ir::{Features, Verdict};
use regproof_setup::Error;
use rustc_hash::FxHashMap;

use super::stored::{Known, Stored};
use crate::files::{self, Holds};
use crate::fingerprint::Fingerprint;

pub(crate) struct Baseline {
    pub stored: Stored,
    cases: FxHashMap<Fingerprint, Before>,
}

/// What became of a case in the baseline's run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Before {
    Verified {
        cost: u64,
    },
    /// It failed, towards the finding of this position in [`Stored::known`].
    Known(usize),
    /// It had a verdict that excuses nothing.
    Other(Verdict),
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self, Error> {
        if !path.exists() {
            return Err(files::bad(path, "no such baseline; `gate --update-baseline` makes one"));
        }
        Ok(Self::new(Holds::Baseline.read(path)?))
    }

    pub fn new(mut stored: Stored) -> Self {
        stored.known.retain(|known| Known::may_have(known.kind));

        // In a file that was merged by hand a case may stand twice. Verified is put last, to win.
        let mut cases = FxHashMap::default();
        for (&verdict, ids) in &stored.others {
            cases.extend(ids.iter().map(|id| (id.clone(), Before::Other(verdict))));
        }
        for (position, known) in stored.known.iter().enumerate() {
            cases.extend(known.cases.iter().map(|id| (id.clone(), Before::Known(position))));
        }
        for (id, &cost) in stored.costs.values().flatten() {
            cases.insert(id.clone(), Before::Verified { cost });
        }
        Self { stored, cases }
    }

    /// Version 1 remembers only verified cases, and of the generated ones only the first 600.
    pub fn is_version_1(&self) -> bool {
        self.stored.generated.is_none()
    }

    /// How many cases it remembers.
    pub fn size(&self) -> u64 {
        self.cases.len() as u64
    }

    pub fn before(&self, case: &Fingerprint) -> Option<Before> {
        self.cases.get(case).copied()
    }

    /// Whether it saw a file of this name verified, whatever has been done to the file since.
    pub fn verified_file(&self, name: &str) -> bool {
        let before = self.stored.files.get(name).and_then(|case| self.before(case));
        matches!(before, Some(Before::Verified { .. }))
    }

    /// The share of other cases on which its known findings may be expected at most. It is three
    /// times what it saw, which leaves room for chance and for other settings. For an allocator that
    /// failed often that would be every case, so it is also at most half way from there to all.
    pub fn known_limit(&self) -> f64 {
        if self.is_version_1() {
            return 0.5;
        }
        let failed: usize = self.stored.known.iter().map(|known| known.cases.len()).sum();
        let size = self.size().max(1) as f64;
        let thrice = 3.0 * (failed + 3) as f64 / size;
        let half_way = (1.0 + failed as f64 / size) / 2.0;
        thrice.min(half_way)
    }

    pub fn verdict(&self, before: Before) -> Verdict {
        match before {
            Before::Verified { .. } => Verdict::Verified,
            Before::Known(position) => self.stored.known[position].kind,
            Before::Other(verdict) => verdict,
        }
    }

    /// Whether it lists this cause, which must be worded as its version words them.
    pub fn knows(&self, kind: Verdict, cause: &str) -> bool {
        self.stored.known.iter().any(|known| known.kind == kind && known.cause == cause)
    }

    /// The features that the allocator took then, and that are not among these.
    pub fn features_beyond(&self, now: Features) -> Features {
        self.stored.features.iter().copied().collect::<Features>().beyond(now)
    }
}
