//! A campaign's folder: `campaign.json`, and a case for each finding.
//!
//! A case is on disk before the state mentions it, and both are replaced whole. So whenever the
//! process dies, the folder holds a campaign that ended cleanly a little earlier.

use std::fs::{self, File, TryLockError};
use std::path::Path;

use regproof_gen::Profile;
use serde::{Deserialize, Serialize};

use crate::files::{self, Holds};
use crate::{Error, Finding, Oracle, Output, Setup, Shard, Summary};

const STATE: &str = "campaign.json";

/// What decides which cases a campaign runs, and what it makes of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub seed: u64,
    pub targets: Vec<String>,
    pub profile: Profile,
    pub insts: Option<u32>,
    pub allocators: Vec<String>,
    pub reference: Option<String>,
    pub oracles: Vec<Oracle>,
    pub shard: Shard,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct State<S = Summary> {
    pub plan: Plan,
    pub summary: S,
}

impl State {
    /// Reads the campaign in a folder, which may have been moved since.
    pub fn read(dir: &Path) -> Result<Self, Error> {
        let mut state: Self = Holds::Campaign.read(&dir.join(STATE))?;
        for finding in state.summary.listed_mut() {
            let path = finding.path_in(dir);
            finding.text = files::read_text(&path)?;
            finding.moved_to(path);
        }
        Ok(state)
    }

    pub fn exists(dir: &Path) -> bool {
        dir.join(STATE).exists()
    }
}

pub(crate) struct Store<'a> {
    output: &'a Output,
    plan: Plan,
    setup: &'a Setup,
    _lock: Option<File>,
}

impl<'a> Store<'a> {
    /// The store, and the tally so far.
    pub fn open(
        output: &'a Output,
        plan: Plan,
        setup: &'a Setup,
    ) -> Result<(Self, Summary), Error> {
        let Output::Resumable(dir) = output else {
            return Ok((Self { output, plan, setup, _lock: None }, Summary::default()));
        };
        let lock =
            fs::create_dir_all(dir).and_then(|()| File::open(dir)).map_err(Error::io(dir))?;
        // Some network file systems have no locks, which is no reason not to run.
        if matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(Error::Busy(dir.clone()));
        }
        let entries = walkdir::WalkDir::new(dir).max_depth(2).into_iter().flatten();
        for entry in entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(files::UNFINISHED))
        {
            fs::remove_file(entry.path()).map_err(Error::io(entry.path()))?;
        }
        let mut summary = Summary::default();
        if State::exists(dir) {
            let state = State::read(dir)?;
            plan.must_match(&state.plan, dir)?;
            summary = Summary { interrupted: false, ..state.summary };
            summary.listed_mut().for_each(|finding| finding.locate(&finding.path_in(dir), setup));
        }
        let store = Self { output, plan, setup, _lock: Some(lock) };
        store.save_state(&summary)?;
        Ok((store, summary))
    }

    pub fn save_case(&self, finding: &mut Finding) -> Result<(), Error> {
        self.output.save_case(self.setup, finding)
    }

    pub fn save_state(&self, summary: &Summary) -> Result<(), Error> {
        let Output::Resumable(dir) = self.output else { return Ok(()) };
        Holds::Campaign.write(&dir.join(STATE), &State { plan: self.plan.clone(), summary })
    }
}

impl Plan {
    /// Whether the two may have run one allocator on one case.
    pub fn overlaps(&self, other: &Self) -> bool {
        (self.seed, &self.targets, self.profile, self.insts)
            == (other.seed, &other.targets, other.profile, other.insts)
            && self.allocators.iter().any(|name| other.allocators.contains(name))
            && (self.shard == other.shard || self.shard.count() != other.shard.count())
    }

    fn must_match(&self, stored: &Self, dir: &Path) -> Result<(), Error> {
        let fields = |plan: &Self| serde_json::to_value(plan).expect("a plan is plain data");
        let (asked, stored) = (fields(self), fields(stored));
        match asked
            .as_object()
            .into_iter()
            .flatten()
            .find(|(setting, value)| stored[setting] != **value)
        {
            None => Ok(()),
            Some((setting, asked)) => Err(Error::OtherCampaign {
                dir: dir.into(),
                setting: setting.clone(),
                stored: stored[setting].to_string(),
                asked: asked.to_string(),
            }),
        }
    }
}
