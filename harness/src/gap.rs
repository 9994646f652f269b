//! The ways in which a run can fall short of what it was asked to do.

/// Something that a run left undone. With any, its status is not clean.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Gap {
    #[error("nothing was judged")]
    NothingJudged,
    #[error("it was interrupted")]
    Interrupted,
    #[error(
        "the campaign in this folder was finished already, so nothing was run; give a larger budget or another folder"
    )]
    AlreadyFinished,
    #[error("shards missing: {0}")]
    MissingShards(u64),
    #[error(
        "the reference verifies only {verified} of {sampled} sampled cases, so the comparison says little"
    )]
    WeakReference { verified: u64, sampled: u64 },
    #[error("the reference excuses {excused} of {results} results, so the comparison says little")]
    MostlyExcused { excused: u64, results: u64 },
}
