//! Guesses invariants, by carrying what each read demands backwards to where its bits are made.
//!
//! Nothing here is trusted. A wrong guess makes Z3 answer "unknown", never "right".

use std::collections::hash_map::Entry;

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::effects::{Constant, Effect, Graph, NodeId, align};
use super::store::{Bits, Store};

const MAX_INVARIANTS: usize = 4_000_000;

/// Some bits, in terms of the start of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    /// What was at this address.
    Stored(u64),
    /// A constant, from this bit on.
    Constant(Constant, u64),
    /// A result made inside the node. All the results of a node have bits of their own.
    Fresh(u64),
    /// Nothing in particular.
    Havoc,
    /// Undefined bits of the original.
    Poison,
}

impl Term {
    pub fn skip(self, bits: u64) -> Term {
        match self {
            Term::Stored(address) => Term::Stored(address + bits),
            Term::Constant(Constant::Literal(value), _) => {
                Term::Constant(Constant::Literal(value >> bits.min(63)), 0)
            }
            Term::Constant(symbol, offset) => Term::Constant(symbol, offset + bits),
            Term::Fresh(offset) => Term::Fresh(offset + bits),
            Term::Havoc | Term::Poison => self,
        }
    }
}

/// "These bits of the original equal these of the allocated program."
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Equality {
    /// Stored or constant.
    pub original: Term,
    /// Stored, constant, or havoc, which only undefined bits equal.
    pub allocated: Term,
    pub width: u64,
}

#[derive(Clone, Copy)]
pub struct Invariant {
    pub equality: Equality,
    /// It claims nothing of bits that are undefined, as on some path some are.
    pub where_defined: bool,
}

pub type Invariants = IndexVec<NodeId, Vec<Invariant>>;

pub enum Guess {
    Invariants(Invariants),
    /// A path, from the start, on which some demand is not met.
    Suspect(Vec<NodeId>),
    TooMany(usize),
}

/// What a node leaves in storage, in terms of its start.
#[derive(Default)]
struct Summary {
    store: Store<Term>,
    fresh_bits: u64,
}

type Slices = SmallVec<[(u64, Term); 2]>;

impl Summary {
    /// The bits that `term` names, in slices of (width, term).
    fn resolve(&self, term: Term, width: u64) -> Slices {
        let Term::Stored(start) = term else { return smallvec::smallvec![(width, term)] };
        let pieces = self.store.read(Bits { start, width }).into_iter();
        pieces
            .map(|(bits, held)| {
                (
                    bits.width,
                    held.map_or(Term::Stored(bits.start), |(term, offset)| term.skip(offset)),
                )
            })
            .collect()
    }

    /// What an equality that must hold now demands of the start of the node.
    fn carry_back(&self, equality: Equality, demands: &mut Vec<Equality>) {
        let mut done = 0;
        for (width, original) in self.resolve(equality.original, equality.width) {
            let mut offset = 0;
            for (width, allocated) in self.resolve(equality.allocated.skip(done), width) {
                demands.push(Equality { original: original.skip(offset), allocated, width });
                offset += width;
            }
            done += width;
        }
    }

    fn fill(&mut self, place: &[Bits], term: Term) {
        place.iter().fold(0, |offset, &bits| {
            self.store.write(bits, term, offset);
            offset + bits.width
        });
    }

    fn apply(&mut self, effect: &Effect, demands: &mut Vec<Equality>) {
        match effect {
            Effect::Compare { original, allocated } => {
                for (a, b) in align(original, allocated) {
                    self.carry_back(
                        Equality {
                            original: Term::Stored(a.start),
                            allocated: Term::Stored(b.start),
                            width: a.width,
                        },
                        demands,
                    );
                }
            }
            Effect::Copy(pairs) => {
                let stretches = pairs.iter().flat_map(|(to, from)| align(to, from));
                let read: SmallVec<[_; 2]> = stretches
                    .map(|(to, from)| (to, self.resolve(Term::Stored(from.start), from.width)))
                    .collect();
                for (to, slices) in read {
                    slices.into_iter().fold(0, |offset, (width, term)| {
                        self.store.write(to.slice(offset, width), term, 0);
                        offset + width
                    });
                }
            }
            Effect::Fresh(places) => {
                places.iter().for_each(|place| self.fill(place, Term::Fresh(self.fresh_bits)));
                self.fresh_bits += places[0].iter().map(|bits| bits.width).sum::<u64>();
            }
            Effect::Set(place, constant) => self.fill(place, Term::Constant(*constant, 0)),
            Effect::Havoc(bits) => self.fill(&[*bits], Term::Havoc),
            Effect::Poison(bits) => self.fill(&[*bits], Term::Poison),
        }
    }
}

struct Demand {
    node: NodeId,
    invariant: Invariant,
    /// The demand, of a successor, that first led to this one.
    cause: Option<usize>,
}

#[derive(Default)]
struct Search {
    demands: Vec<Demand>,
    known: FxHashMap<(NodeId, Equality), usize>,
    /// Pairs of a demand, and one that relies on it.
    supports: Vec<(usize, usize)>,
}

/// A demand that can't be met, in this node and for this cause.
struct Unmet(NodeId, Option<usize>);

impl Search {
    fn add(
        &mut self,
        node: NodeId,
        mut equality: Equality,
        cause: Option<usize>,
    ) -> Result<(), Unmet> {
        let low_bits = |value: i64| value << (64 - equality.width.min(64));
        match (equality.original, equality.allocated) {
            (Term::Poison, _) => {
                cause.inspect(|&cause| self.demands[cause].invariant.where_defined = true);
                return Ok(());
            }
            (Term::Constant(Constant::Literal(a), _), Term::Constant(Constant::Literal(b), _))
                if low_bits(a) == low_bits(b) =>
            {
                return Ok(());
            }
            (a @ (Term::Fresh(_) | Term::Constant(..)), b) if a == b => return Ok(()),
            (Term::Stored(_), Term::Fresh(_)) => equality.allocated = Term::Havoc,
            (Term::Stored(_), _) | (Term::Constant(..), Term::Stored(_)) => {}
            _ => return Err(Unmet(node, cause)),
        }
        if node == 0 {
            return Err(Unmet(node, cause));
        }
        let index = match self.known.entry((node, equality)) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                self.demands.push(Demand {
                    node,
                    invariant: Invariant { equality, where_defined: false },
                    cause,
                });
                *entry.insert(self.demands.len() - 1)
            }
        };
        self.supports.extend(cause.map(|cause| (index, cause)));
        Ok(())
    }

    fn run(&mut self, graph: &Graph) -> Result<(), Unmet> {
        let (mut summaries, mut found) = (IndexVec::<NodeId, Summary>::new(), Vec::new());
        for (id, node) in graph.nodes.iter_enumerated() {
            let mut summary = Summary::default();
            node.effects.iter().for_each(|effect| summary.apply(effect, &mut found));
            found.drain(..).try_for_each(|equality| self.add(id, equality, None))?;
            summaries.push(summary);
        }
        let mut next = 0;
        while next < self.demands.len() && self.demands.len() <= MAX_INVARIANTS {
            for &pred in &graph.nodes[self.demands[next].node].preds {
                summaries[pred].carry_back(self.demands[next].invariant.equality, &mut found);
                found.drain(..).try_for_each(|equality| self.add(pred, equality, Some(next)))?;
            }
            next += 1;
        }
        Ok(())
    }

    /// Whatever relies on a demand that spares undefined bits must spare them too.
    fn spread_undefined(&mut self) {
        let mut stack: Vec<usize> = (0..self.demands.len())
            .filter(|&index| self.demands[index].invariant.where_defined)
            .collect();
        if !stack.is_empty() {
            self.supports.sort_unstable();
        }
        while let Some(index) = stack.pop() {
            let first = self.supports.partition_point(|&(support, _)| support < index);
            for &(_, dependent) in
                self.supports[first..].iter().take_while(|&&(support, _)| support == index)
            {
                if !std::mem::replace(&mut self.demands[dependent].invariant.where_defined, true) {
                    stack.push(dependent);
                }
            }
        }
    }
}

pub fn guess(graph: &Graph) -> Guess {
    let mut search = Search::default();
    if let Err(Unmet(node, cause)) = search.run(graph) {
        let causes = std::iter::successors(cause, |&index| search.demands[index].cause);
        return Guess::Suspect(
            graph
                .way_to(node)
                .into_iter()
                .chain(causes.map(|index| search.demands[index].node))
                .collect(),
        );
    }
    if search.demands.len() > MAX_INVARIANTS {
        return Guess::TooMany(MAX_INVARIANTS);
    }
    search.spread_undefined();
    let mut invariants: Invariants = index_vec![Vec::new(); graph.nodes.len()];
    search.demands.into_iter().for_each(|demand| invariants[demand.node].push(demand.invariant));
    Guess::Invariants(invariants)
}
