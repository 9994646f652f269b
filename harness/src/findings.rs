//! A list of findings, which has one entry for each variety of each cause, and keeps the best case for it.

use std::cmp::Reverse;

use regproof_ir::Verdict;
use rustc_hash::FxHashSet;

use crate::cause::Variety;
use crate::counts::{Counts, add};
use crate::finding::{Finding, Reduced};
use crate::fingerprint::Fingerprint;

/// The most causes that a list holds and saves. Those past it are only counted.
pub(crate) const MAX_FINDINGS: usize = 500;
/// A list with this many entries takes no further variety of a cause that it has.
const MAX_VARIETIES: usize = 2000;

pub(crate) struct List<'a> {
    pub findings: &'a mut Vec<Finding>,
    /// Counts the results whose cause came when the list was full.
    pub overflow: Option<&'a mut Counts>,
}

impl List<'_> {
    fn position(&self, id: &Fingerprint, variety: &Variety) -> Option<usize> {
        self.findings.iter().position(|listed| listed.id == *id && listed.variety == *variety)
    }

    /// Whether [`List::note`] would keep this finding's case.
    pub fn wants(&self, finding: &Finding) -> bool {
        if let Some(position) = self.position(&finding.id, &finding.variety) {
            return finding.rank < self.findings[position].rank;
        }
        let causes: FxHashSet<&Fingerprint> = self.findings.iter().map(|its| &its.id).collect();
        if causes.contains(&finding.id) {
            self.findings.len() < MAX_VARIETIES
        } else {
            causes.len() < MAX_FINDINGS
        }
    }

    pub fn note(&mut self, mut finding: Finding) {
        debug_assert!(finding.variants.is_empty());
        let Some(position) = self.position(&finding.id, &finding.variety) else {
            if self.wants(&finding) {
                return self.findings.push(finding);
            }
            return self.count(finding.kind, &finding.id, &finding.variety, finding.count);
        };
        let listed = &mut self.findings[position];
        if finding.rank < listed.rank {
            std::mem::swap(listed, &mut finding);
        }
        add(&mut listed.count, finding.count);
        // Which other cases of a lot get reduced depends on which worker comes first.
        if listed.variety.is_whole() {
            Reduced::intersect(&mut listed.reduced, finding.reduced.as_ref());
        }
    }

    /// Adds results that bring no case of their own. If their variety is not listed, they go to
    /// another of their cause.
    pub fn count(&mut self, kind: Verdict, id: &Fingerprint, variety: &Variety, count: u64) {
        let position = self
            .position(id, variety)
            .or_else(|| self.position(id, &Variety::Unsteady))
            .or_else(|| self.findings.iter().position(|listed| listed.id == *id));
        if let Some(position) = position {
            add(&mut self.findings[position].count, count);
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
