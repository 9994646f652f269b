//! Turns runs of effects into a formula over bit-vectors that is true when a goal can fail.
//!
//! Storage maps bits to Z3 terms, and bits that nothing has written get a new variable when they
//! are first read. A second store holds a mask of the original's undefined bits, which excuses
//! them from comparison. A mask may be too small, which only makes a goal harder, and is never too
//! large. An assumed equality is, where it can be, made true by giving both sides the same term.
//!
//! An assumption under a mask can't be, and costs Z3 a clause for each bit. So it is stated only if
//! a goal rests on its mask, and a goal that is that very assumption is not stated at all.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use z3::ast::{BV, Bool};

use super::effects::{Constant, Effect, Place, align};
use super::invariants::{Equality, Invariant, Term};
use super::store::{Bits, Piece, Store};

#[derive(Clone)]
enum Content {
    /// A term, and its width.
    Term(BV, u64),
    /// Bits that no term stands for yet.
    Unread,
}

#[derive(Clone)]
enum Mask {
    Defined,
    Undefined,
    Term(Undefined, u64),
}

/// A term for which of some bits are undefined.
#[derive(Clone)]
struct Undefined {
    term: BV,
    /// The numbers of the variables in it.
    variables: SmallVec<[u32; 2]>,
}

#[derive(Default)]
pub struct Encoder {
    contents: Store<Content>,
    masks: Store<Mask>,
    variables: u32,
    /// The assumptions and goals of the run in hand.
    assumed: Vec<Bool>,
    goals: Vec<Bool>,
    /// Its assumptions under masks, each with the variables of its mask, and those of the goals' masks.
    masked: Vec<(Bool, SmallVec<[u32; 2]>)>,
    is_masked: FxHashSet<Bool>,
    wanted: FxHashSet<u32>,
    /// Of the closed runs: how each can fail, what they assume, and how many goals they have.
    violations: Vec<Bool>,
    all_assumed: Vec<Bool>,
    goal_count: usize,
}

pub struct Query {
    /// Satisfiable exactly if some run can meet its assumptions and miss a goal.
    pub violation: Bool,
    /// The assumptions of all runs, which share no variable, if there are any. Those under masks are
    /// left out: masks of all ones meet them, and nothing else mentions a mask.
    pub assumptions: Option<Bool>,
}

fn extract(term: BV, full: u64, offset: u64, width: u64) -> BV {
    if width == full { term } else { term.extract((offset + width - 1) as u32, offset as u32) }
}

/// Joins terms, given lowest first.
fn concat(terms: impl IntoIterator<Item = BV>) -> BV {
    terms.into_iter().reduce(|low, high| high.concat(low)).expect("no range is empty")
}

fn ones(width: u64) -> BV {
    BV::from_i64(-1, width as u32)
}

fn constant(constant: Constant, offset: u64, width: u64) -> BV {
    match constant {
        Constant::Literal(value) => BV::from_i64(value >> offset.min(63), width as u32),
        Constant::Symbol(id, full) => {
            extract(BV::new_const(format!("constant{id}"), full as u32), full, offset, width)
        }
    }
}

impl Encoder {
    fn variable(&mut self, width: u64) -> BV {
        self.variables += 1;
        BV::new_const(self.variables, width as u32)
    }

    fn put(&mut self, bits: Bits, term: BV) {
        self.contents.write(bits, Content::Term(term, bits.width), 0);
    }

    /// The pieces of some bits, each with its term, that term's width, and where in it the piece starts.
    fn pieces(&mut self, bits: Bits) -> SmallVec<[(Bits, BV, u64, u64); 2]> {
        let pieces = self.contents.read(bits).into_iter();
        let piece = |(bits, held): Piece<Content>| match held {
            Some((Content::Term(term, full), offset)) => (bits, term, full, offset),
            None | Some((Content::Unread, _)) => {
                let variable = self.variable(bits.width);
                self.put(bits, variable.clone());
                (bits, variable, bits.width, 0)
            }
        };
        pieces.map(piece).collect()
    }

    fn get(&mut self, bits: Bits) -> BV {
        concat(
            self.pieces(bits)
                .into_iter()
                .map(|(bits, term, full, offset)| extract(term, full, offset, bits.width)),
        )
    }

    /// Pieces stay pieces, so that the same bits are the same term wherever they go.
    fn copy(&mut self, pairs: &[(Place, Place)]) {
        let stretches = pairs.iter().flat_map(|(to, from)| align(to, from));
        let read: SmallVec<[_; 2]> = stretches
            .map(|(to, from)| (to, from, self.pieces(from), self.masks.read(from)))
            .collect();
        for (to, from, contents, masks) in read {
            let moved = |bits: Bits| to.slice(bits.start - from.start, bits.width);
            for (bits, term, full, offset) in contents {
                self.contents.write(moved(bits), Content::Term(term, full), offset);
            }
            for (bits, held) in masks {
                match held {
                    Some((mask, offset)) => self.masks.write(moved(bits), mask, offset),
                    None => self.define(moved(bits)),
                }
            }
        }
    }

    /// An invariant in as many parts as it has pieces of storage, if it is under a mask.
    fn parts(&mut self, invariant: Invariant) -> SmallVec<[Invariant; 2]> {
        let Equality { original, allocated, width } = invariant.equality;
        let (Term::Stored(start), true) = (original, invariant.where_defined) else {
            return smallvec::smallvec![invariant];
        };
        let mut cuts: SmallVec<[u64; 8]> = self
            .masks
            .read(Bits { start, width })
            .iter()
            .map(|(bits, _)| bits.start - start)
            .collect();
        if !self.is_defined(Bits { start, width }) {
            for term in [original, allocated] {
                let Term::Stored(start) = term else { continue };
                cuts.extend(
                    self.pieces(Bits { start, width }).iter().map(|(bits, ..)| bits.start - start),
                );
            }
        }
        cuts.push(width);
        cuts.sort_unstable();
        cuts.dedup();
        let part = |ends: &[u64]| Equality {
            original: original.skip(ends[0]),
            allocated: allocated.skip(ends[0]),
            width: ends[1] - ends[0],
        };
        cuts.windows(2).map(|ends| Invariant { equality: part(ends), ..invariant }).collect()
    }

    fn is_defined(&self, bits: Bits) -> bool {
        self.masks
            .read(bits)
            .iter()
            .all(|(_, held)| matches!(held, None | Some((Mask::Defined, _))))
    }

    /// Which of these bits are undefined, unless none is.
    fn mask(&self, bits: Bits) -> Option<Undefined> {
        (!self.is_defined(bits)).then(|| {
            let pieces = self.masks.read(bits);
            let mut variables = SmallVec::new();
            let term = concat(pieces.into_iter().map(|(bits, held)| match held {
                None | Some((Mask::Defined, _)) => BV::from_u64(0, bits.width as u32),
                Some((Mask::Undefined, _)) => ones(bits.width),
                Some((Mask::Term(mask, full), offset)) => {
                    variables.extend(mask.variables);
                    extract(mask.term, full, offset, bits.width)
                }
            }));
            variables.sort_unstable();
            variables.dedup();
            Undefined { term, variables }
        })
    }

    fn define(&mut self, bits: Bits) {
        if !self.is_defined(bits) {
            self.masks.write(bits, Mask::Defined, 0);
        }
    }

    fn term(&mut self, term: Term, width: u64) -> BV {
        match term {
            Term::Stored(start) => self.get(Bits { start, width }),
            Term::Constant(value, offset) => constant(value, offset, width),
            Term::Fresh(_) | Term::Havoc | Term::Poison => self.variable(width),
        }
    }

    /// The formula for an invariant in the present state, and the variables of its mask.
    fn holds(
        &mut self,
        Invariant { equality: Equality { original, allocated, width }, where_defined }: Invariant,
    ) -> (Bool, SmallVec<[u32; 2]>) {
        let mask = match original {
            Term::Stored(start) if where_defined => self.mask(Bits { start, width }),
            _ => None,
        };
        let (mask, variables) = mask.map(|mask| (mask.term, mask.variables)).unzip();
        let variables = variables.unwrap_or_default();
        if allocated == Term::Havoc {
            return (mask.map_or(Bool::from_bool(false), |mask| mask.eq(ones(width))), variables);
        }
        let (original, allocated) = (self.term(original, width), self.term(allocated, width));
        match mask {
            Some(mask) => (original.bvor(&mask).eq(allocated.bvor(&mask)), variables),
            None => (original.eq(allocated), variables),
        }
    }

    /// Starts a run in any state that meets these invariants.
    pub fn start(&mut self, invariants: &[Invariant]) {
        (self.contents, self.masks) = Default::default();
        // Constants go first, while the storage that they fix is still free to take them.
        let stored = |invariant: &&Invariant| {
            matches!(
                (invariant.equality.original, invariant.equality.allocated),
                (Term::Stored(_), Term::Stored(_))
            )
        };
        for &invariant in
            invariants.iter().filter(|found| !stored(found)).chain(invariants.iter().filter(stored))
        {
            match invariant.equality.original {
                Term::Stored(start) if invariant.where_defined => {
                    for (bits, _) in self
                        .masks
                        .read(Bits { start, width: invariant.equality.width })
                        .into_iter()
                        .filter(|(_, held)| held.is_none())
                    {
                        let term = self.variable(bits.width);
                        let mask =
                            Undefined { term, variables: smallvec::smallvec![self.variables] };
                        self.masks.write(bits, Mask::Term(mask, bits.width), 0);
                    }
                }
                _ if invariant.equality.allocated != Term::Havoc => self.unify(invariant.equality),
                _ => {}
            }
        }
        let stated = invariants
            .iter()
            .filter(|found| found.where_defined || found.equality.allocated == Term::Havoc);
        for invariant in stated.flat_map(|&invariant| self.parts(invariant)).collect::<Vec<_>>() {
            match self.holds(invariant) {
                (assumption, variables) if variables.is_empty() => self.assumed.push(assumption),
                (assumption, variables) => {
                    self.is_masked.insert(assumption.clone());
                    self.masked.push((assumption, variables));
                }
            }
        }
    }

    /// The stretches of `term`, as (offset, width, whether it is storage that has no term yet).
    fn stretches(&self, term: Term, width: u64) -> SmallVec<[(u64, u64, bool); 2]> {
        let Term::Stored(start) = term else { return smallvec::smallvec![(0, width, false)] };
        self.contents
            .read(Bits { start, width })
            .into_iter()
            .map(|(bits, held)| (bits.start - start, bits.width, held.is_none()))
            .collect()
    }

    fn unify(&mut self, Equality { original, allocated, width }: Equality) {
        for (outer, width, original_free) in self.stretches(original, width) {
            for (inner, width, allocated_free) in self.stretches(allocated.skip(outer), width) {
                match (original.skip(outer + inner), allocated.skip(outer + inner)) {
                    (from, Term::Stored(start)) if allocated_free => {
                        self.bind(Bits { start, width }, from)
                    }
                    (Term::Stored(start), from) if original_free => {
                        self.bind(Bits { start, width }, from)
                    }
                    (a, b) => {
                        let (a, b) = (self.term(a, width), self.term(b, width));
                        if !a.ast_eq(&b) {
                            self.assumed.push(a.eq(b));
                        }
                    }
                }
            }
        }
    }

    fn bind(&mut self, bits: Bits, from: Term) {
        let term = self.term(from, bits.width);
        self.put(bits, term);
    }

    fn fill(&mut self, place: &[Bits], mut slice: impl FnMut(u64, u64) -> BV) {
        let mut offset = 0;
        for &bits in place {
            self.put(bits, slice(offset, bits.width));
            self.define(bits);
            offset += bits.width;
        }
    }

    pub fn run(&mut self, effects: &[Effect]) {
        for effect in effects {
            match effect {
                Effect::Compare { original, allocated } => {
                    for (a, b) in align(original, allocated) {
                        let equality = Equality {
                            original: Term::Stored(a.start),
                            allocated: Term::Stored(b.start),
                            width: a.width,
                        };
                        self.require(&[Invariant { equality, where_defined: true }]);
                    }
                }
                Effect::Copy(pairs) => self.copy(pairs),
                Effect::Fresh(places) => {
                    let full = places[0].iter().map(|bits| bits.width).sum();
                    let result = self.variable(full);
                    places.iter().for_each(|place| {
                        self.fill(place, |offset, width| {
                            extract(result.clone(), full, offset, width)
                        })
                    });
                }
                Effect::Set(place, value) => {
                    self.fill(place, |offset, width| constant(*value, offset, width))
                }
                Effect::Havoc(bits) => self.contents.write(*bits, Content::Unread, 0),
                Effect::Poison(bits) => {
                    self.contents.write(*bits, Content::Unread, 0);
                    self.masks.write(*bits, Mask::Undefined, 0);
                }
            }
        }
    }

    /// Makes it a goal that these invariants hold now.
    pub fn require(&mut self, invariants: &[Invariant]) {
        for invariant in invariants
            .iter()
            .flat_map(|&invariant| self.parts(invariant))
            .collect::<SmallVec<[_; 2]>>()
        {
            let (goal, variables) = self.holds(invariant);
            if variables.is_empty() || !self.is_masked.contains(&goal) {
                self.wanted.extend(variables);
                self.goals.push(goal);
            }
        }
    }

    /// Ends the run in hand.
    pub fn close(&mut self) {
        self.goal_count += self.goals.len();
        self.all_assumed.extend(self.assumed.iter().cloned());
        let needed = self.masked.drain(..).filter(|(_, variables)| {
            variables.iter().any(|variable| self.wanted.contains(variable))
        });
        self.assumed.extend(needed.map(|(assumption, _)| assumption));
        self.is_masked.clear();
        self.wanted.clear();
        self.assumed.push(Bool::and(&self.goals).not());
        self.violations.push(Bool::and(&self.assumed));
        self.assumed.clear();
        self.goals.clear();
    }

    pub fn goal_count(&self) -> usize {
        self.goal_count
    }

    pub fn finish(self) -> Query {
        Query {
            violation: Bool::or(&self.violations),
            assumptions: (!self.all_assumed.is_empty()).then(|| Bool::and(&self.all_assumed)),
        }
    }
}
