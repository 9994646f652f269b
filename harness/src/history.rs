//! The requests that came before a failure, and the file that holds them.
//!
//! A `.history` file is cases in the `.rp` format, one after another, the earliest first.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use regproof_ir::Case;
use regproof_ir::backend::Attachment;
use regproof_setup::Error;

use crate::files;

const EXTENSION: &str = "history";
/// The line between two cases. It is a comment, so each part is a case as it stands.
const SEPARATOR: &str = "# next request\n";
/// How many requests a worker can look back on.
const MOST_REQUESTS: usize = 1 << 16;

/// Makes the case of a job again.
pub(crate) type Recall<'a> = dyn Fn(u64) -> Option<Case> + 'a;

/// The jobs that a worker has done. Only their numbers are kept, which costs a run nothing.
#[derive(Default)]
pub(crate) struct History<'a> {
    jobs: VecDeque<u64>,
    recall: Option<Box<Recall<'a>>>,
}

impl<'a> History<'a> {
    pub fn new(recall: Box<Recall<'a>>) -> Self {
        Self { jobs: VecDeque::new(), recall: Some(recall) }
    }

    pub fn push(&mut self, job: u64) {
        if self.jobs.len() == MOST_REQUESTS {
            self.jobs.pop_front();
        }
        self.jobs.push_back(job);
    }

    pub fn len(&self) -> usize {
        self.jobs.len()
    }

    /// The cases of the last `count` jobs, the earliest first.
    pub fn last(&self, count: usize) -> Vec<Case> {
        let Some(recall) = &self.recall else { return Vec::new() };
        let jobs = self.jobs.iter().skip(self.jobs.len().saturating_sub(count));
        jobs.filter_map(|&job| recall(job)).collect()
    }
}

/// Where the history of the case in this file is.
pub(crate) fn beside(case: &Path) -> PathBuf {
    case.with_extension(EXTENSION)
}

pub(crate) fn attachment(requests: &[Case]) -> Attachment {
    let mut texts = Vec::new();
    for request in requests {
        texts.push(Case::new(request.machine.clone(), request.function.clone()).to_text());
    }
    Attachment { extension: EXTENSION, text: texts.join(SEPARATOR) }
}

pub(crate) fn read(path: &Path) -> Result<Vec<Case>, Error> {
    let mut requests = Vec::new();
    for (index, text) in files::read_text(path)?.split(SEPARATOR).enumerate() {
        let name = format!("{}, request {}", path.display(), index + 1);
        requests.push(Case::from_text(&name, text)?.0);
    }
    Ok(requests)
}
