//! A missed optimization, and the two files that show it.

use std::path::{Path, PathBuf};

use regproof_setup::Error;
use serde::Serialize;

use crate::files::write_whole;
use crate::finding::{file_word, with_remarks};
use crate::fingerprint::Fingerprint;
use crate::setup::Setup;

/// A small case on which an allocator is far worse than a rival.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Missed {
    /// The allocator.
    pub allocator: String,
    /// Its cost on the reduced case.
    pub cost: u64,
    /// The rival.
    pub rival: String,
    /// The rival's cost on the reduced case.
    pub rival_cost: u64,
    /// The target.
    pub target: String,
    /// The size of the reduced case.
    pub instructions: usize,
    /// The name of the function that it was reduced from.
    pub origin: String,
    /// The file that holds it with the allocator's allocation, if it is saved.
    pub case: Option<PathBuf>,
    /// The same with the rival's.
    pub rival_case: Option<PathBuf>,
    /// The text of those two.
    #[serde(skip)]
    pub texts: [String; 2],
}

impl Missed {
    /// Writes the case with each of the two allocations, under a run's folder.
    pub(super) fn save(
        &mut self,
        id: &Fingerprint,
        folder: &Path,
        setup: &Setup,
    ) -> Result<(), Error> {
        let stem = format!("{}-vs-{}-{id}", file_word(&self.allocator), file_word(&self.rival));
        let own_path = folder.join("missed").join(format!("{stem}.rp"));
        let rival_path = folder.join("missed").join(format!("{stem}.rival.rp"));
        let [own_text, rival_text] = &self.texts;
        self.write(&own_path, own_text, &self.allocator, setup)?;
        self.write(&rival_path, rival_text, &self.rival, setup)?;
        self.case = Some(own_path);
        self.rival_case = Some(rival_path);
        Ok(())
    }

    /// Writes the allocation that `author` made, with comments on how to compare the two again.
    fn write(&self, path: &Path, text: &str, author: &str, setup: &Setup) -> Result<(), Error> {
        let Self { allocator, cost, rival, rival_cost, .. } = self;
        let flags = ["--allocator", allocator, "--allocator", rival].map(String::from);
        let remarks = [
            format!("{allocator} costs {cost}, and {rival} {rival_cost}. This is from {author}."),
            format!("Replay: {}", setup.command("compare", path, flags)),
        ];
        write_whole(path, with_remarks(text, remarks).as_bytes())
    }
}
