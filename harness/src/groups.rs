//! Makes one finding of the entries of a tally that seem to show one bug.
//!
//! A run tallies, stores and excuses failures by cause, and groups them only to be shown. Groups
//! depend on nothing but the entries, and [`ungroup`] gives those back. So shards and resumed runs
//! come to the same groups, and a group never excuses anything.
//!
//! The entries first form *families*: one for each cause, or for a crash one for each most telling
//! ingredient among its samples. A family then joins another of the same symptom if all its reduced
//! cases have what all of the other's have, and nothing more in common that is particular.

use std::collections::BTreeMap;

use crate::cause::{Traits, Variety};
use crate::counts::add;
use crate::coverage::Ingredient;
use crate::finding::{Finding, Reduced};
use crate::fingerprint::Fingerprint;

/// What sets a family apart from the others of its cause.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Branch {
    /// Samples of a crash whose reduced cases have this as their most telling ingredient.
    Needing(Option<Ingredient>),
    Whole,
    Unsteady,
}

struct Family<'a> {
    branch: Branch,
    /// The best to show comes first.
    entries: Vec<&'a Finding>,
    /// What its reduced cases have in common, if any was reduced to the end.
    common: Option<Reduced>,
}

impl<'a> Family<'a> {
    fn new(branch: Branch, mut entries: Vec<&'a Finding>) -> Self {
        entries.sort_by_key(|entry| (entry.has_lost_case(), entry.instructions, entry.rank));
        let mut common = None;
        for entry in &entries {
            Reduced::intersect(&mut common, entry.reduced.as_ref());
        }
        Self { branch, entries, common }
    }

    fn lead(&self) -> &'a Finding {
        self.entries[0]
    }

    fn traits(&self) -> Option<&Traits> {
        self.common.as_ref().map(|common| &common.traits)
    }

    /// Whether the other's failures may well be this one's, in less plain cases.
    fn explains(&self, other: &Self) -> bool {
        if self.branch == Branch::Unsteady || other.branch == Branch::Unsteady {
            return false;
        }
        match (&self.common, &other.common) {
            (Some(ours), Some(theirs)) => {
                self.lead().allocator == other.lead().allocator
                    && self.lead().kind == other.lead().kind
                    && ours.symptom == theirs.symptom
                    && ours.traits.explains(&theirs.traits)
            }
            // Nothing is known of the other but its cause.
            (_, None) => self.lead().id == other.lead().id,
            (None, Some(_)) => false,
        }
    }
}

/// The families of the entries. None can be explained by a later one alone.
fn families(entries: &[Finding]) -> Vec<Family<'_>> {
    let mut by_branch: BTreeMap<(&Fingerprint, Branch), Vec<&Finding>> = BTreeMap::new();
    for entry in entries {
        let branch = match (&entry.variety, &entry.reduced) {
            (Variety::Unsteady, _) => Branch::Unsteady,
            (Variety::Lot(_), Some(reduced)) => Branch::Needing(reduced.traits.telling()),
            (Variety::Lot(_) | Variety::Whole, _) => Branch::Whole,
        };
        by_branch.entry((&entry.id, branch)).or_default().push(entry);
    }
    let mut families = Vec::new();
    for ((_, branch), entries) in by_branch {
        families.push(Family::new(branch, entries));
    }
    families.sort_by_key(|family| family.traits().map_or(usize::MAX, Traits::count));
    families
}

/// The families of each group, the first of which explains the others.
fn gather(entries: &[Finding]) -> Vec<Vec<Family<'_>>> {
    let mut groups: Vec<Vec<Family>> = Vec::new();
    for family in families(entries) {
        // The latest has the most in common with it.
        match groups.iter_mut().rfind(|group| group[0].explains(&family)) {
            Some(group) => group.push(family),
            None => groups.push(vec![family]),
        }
    }
    groups
}

/// How many findings these entries make.
pub(crate) fn count(entries: &[Finding]) -> usize {
    gather(entries).len()
}

/// Replaces the entries with their groups.
pub(crate) fn group(entries: &mut Vec<Finding>) {
    ungroup(entries);
    let groups = gather(entries);
    let mut findings = Vec::new();
    for group in &groups {
        let head = &group[0];
        let lead = head.lead();
        let is_rival = |other: &&Vec<Family>| {
            other[0].lead().id == lead.id && other[0].branch != Branch::Unsteady
        };
        let shares_its_place = groups.iter().filter(is_rival).count() > 1;
        let cause = match (lead.depends_on, head.branch) {
            (Some(dependence), _) => format!("{}, {}", lead.cause, dependence.label()),
            (None, Branch::Needing(Some(ingredient))) if shares_its_place => {
                format!("{}, with {ingredient}", lead.cause)
            }
            (None, Branch::Needing(None)) if shares_its_place => {
                format!("{}, in plain code", lead.cause)
            }
            (None, _) => lead.cause.clone(),
        };
        let variants = group.iter().flat_map(|family| &family.entries).copied().cloned().collect();
        findings.push(combine(variants, cause));
    }
    *entries = findings;
}

/// The finding that shows the first of these entries, and counts them all.
fn combine(variants: Vec<Finding>, cause: String) -> Finding {
    let mut finding = variants[0].clone();
    if variants.len() == 1 && finding.cause == cause {
        return finding;
    }
    for other in &variants[1..] {
        add(&mut finding.count, other.count);
    }
    if finding.cause != cause {
        finding.id = Fingerprint::of_finding(finding.kind, &finding.allocator, &cause);
        finding.cause = cause;
    }
    finding.variants = variants;
    finding
}

/// Replaces each group with its entries.
pub(crate) fn ungroup(findings: &mut Vec<Finding>) {
    for mut finding in std::mem::take(findings) {
        let variants = std::mem::take(&mut finding.variants);
        if variants.is_empty() {
            findings.push(finding);
            continue;
        }
        for mut variant in variants {
            // One that was read from JSON names no file. It gets the command of its group, which
            // is put right when its file is found.
            if variant.case.is_none() && !variant.has_lost_case() {
                variant.borrow_file_of(&finding);
            }
            variant.variants.clear();
            findings.push(variant);
        }
    }
}
