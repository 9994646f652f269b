//! A list of findings, which has one entry for each cause and keeps the best case for it.

use std::cmp::Reverse;

use regproof_ir::Verdict;

use crate::counts::{Counts, add};
use crate::finding::Finding;
use crate::fingerprint::Fingerprint;

/// The most findings that a list holds and saves. Those past it are only counted.
pub(crate) const MAX_FINDINGS: usize = 500;

pub(crate) struct List<'a> {
    pub findings: &'a mut Vec<Finding>,
    /// Counts the results whose cause came when the list was full.
    pub overflow: Option<&'a mut Counts>,
}

impl List<'_> {
    /// Whether [`List::note`] would keep this finding's case.
    pub fn wants(&self, finding: &Finding) -> bool {
        match self.findings.iter().find(|listed| listed.id == finding.id) {
            Some(listed) => finding.rank < listed.rank,
            None => self.findings.len() < MAX_FINDINGS,
        }
    }

    pub fn note(&mut self, mut finding: Finding) {
        if !self.wants(&finding) {
            return self.count(finding.kind, &finding.id, finding.count);
        }
        match self.findings.iter_mut().find(|listed| listed.id == finding.id) {
            Some(listed) => {
                add(&mut finding.count, listed.count);
                *listed = finding;
            }
            None => self.findings.push(finding),
        }
    }

    /// Adds results that bring no case of their own.
    pub fn count(&mut self, kind: Verdict, id: &Fingerprint, count: u64) {
        if let Some(listed) = self.findings.iter_mut().find(|listed| listed.id == *id) {
            add(&mut listed.count, count);
        } else if let Some(overflow) = &mut self.overflow {
            overflow.add(kind, count);
        }
    }
}

/// Wrong code first, then crashes, then refusals; and of each, the most frequent first.
pub(crate) fn sort(findings: &mut [Finding]) {
    findings.sort_by_key(|found| (gravity(found.kind), Reverse(found.count), found.id.clone()));
}

/// Lower for the graver.
pub(crate) fn gravity(kind: Verdict) -> usize {
    // Where the oracles disagree, one of them holds that the code is wrong.
    const ORDER: [Verdict; 5] =
        [Verdict::Wrong, Verdict::Disagreement, Verdict::Crash, Verdict::Timeout, Verdict::GaveUp];
    ORDER.iter().position(|&other| other == kind).unwrap_or(ORDER.len())
}
