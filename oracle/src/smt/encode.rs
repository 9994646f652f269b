//! Turns runs of effects into a formula over bit-vectors that is true when a goal can fail.
//!
//! Storage maps bits to Z3 terms, and bits that nothing has written get a new variable when they
//! are first read. A second store holds a mask of the original's undefined bits, which excuses
//! them from comparison. A mask may be too small, which only makes a goal harder, and is never too
//! large. An assumed equality is, where it can be, made true by giving both sides the same term.

use smallvec::SmallVec;
use z3::ast::{BV, Bool};

use super::effects::{Constant, Effect, align};
use super::invariants::{Equality, Invariant, Term};
use super::store::{Bits, Store};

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
    Term(BV, u64),
}

#[derive(Default)]
pub struct Encoder {
    contents: Store<Content>,
    masks: Store<Mask>,
    variables: u32,
    /// The assumptions and goals of the run in hand.
    assumed: Vec<Bool>,
    goals: Vec<Bool>,
    /// Of the closed runs: how each can fail, what they assume, and how many goals they have.
    violations: Vec<Bool>,
    all_assumed: Vec<Bool>,
    goal_count: usize,
}

pub struct Query {
    /// Satisfiable exactly if some run can meet its assumptions and miss a goal.
    pub violation: Bool,
    /// The assumptions of all runs, which share no variable, if there are any.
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

    fn get(&mut self, bits: Bits) -> BV {
        let pieces = self.contents.read(bits).into_iter();
        concat(pieces.map(|(bits, held)| match held {
            Some((Content::Term(term, full), offset)) => extract(term, full, offset, bits.width),
            None | Some((Content::Unread, _)) => {
                let variable = self.variable(bits.width);
                self.put(bits, variable.clone());
                variable
            }
        }))
    }

    /// Which of these bits are undefined, unless none is.
    fn mask(&self, bits: Bits) -> Option<BV> {
        let pieces = self.masks.read(bits);
        pieces.iter().any(|(_, held)| !matches!(held, None | Some((Mask::Defined, _)))).then(|| {
            concat(pieces.into_iter().map(|(bits, held)| match held {
                None | Some((Mask::Defined, _)) => BV::from_u64(0, bits.width as u32),
                Some((Mask::Undefined, _)) => ones(bits.width),
                Some((Mask::Term(term, full), offset)) => extract(term, full, offset, bits.width),
            }))
        })
    }

    fn set_mask(&mut self, bits: Bits, mask: Option<BV>) {
        match mask {
            Some(mask) => self.masks.write(bits, Mask::Term(mask, bits.width), 0),
            None if self.mask(bits).is_some() => self.masks.write(bits, Mask::Defined, 0),
            None => {}
        }
    }

    fn term(&mut self, term: Term, width: u64) -> BV {
        match term {
            Term::Stored(start) => self.get(Bits { start, width }),
            Term::Constant(value, offset) => constant(value, offset, width),
            Term::Fresh(_) | Term::Havoc | Term::Poison => self.variable(width),
        }
    }

    /// The formula for an invariant in the present state.
    fn holds(
        &mut self,
        Invariant { equality: Equality { original, allocated, width }, where_defined }: Invariant,
    ) -> Bool {
        let mask = match original {
            Term::Stored(start) if where_defined => self.mask(Bits { start, width }),
            _ => None,
        };
        if allocated == Term::Havoc {
            return mask.map_or(Bool::from_bool(false), |mask| mask.eq(ones(width)));
        }
        let (original, allocated) = (self.term(original, width), self.term(allocated, width));
        match mask {
            Some(mask) => original.bvor(&mask).eq(allocated.bvor(&mask)),
            None => original.eq(allocated),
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
                        let mask = self.variable(bits.width);
                        self.set_mask(bits, Some(mask));
                    }
                }
                _ if invariant.equality.allocated != Term::Havoc => self.unify(invariant.equality),
                _ => {}
            }
        }
        for &invariant in invariants
            .iter()
            .filter(|found| found.where_defined || found.equality.allocated == Term::Havoc)
        {
            let assumption = self.holds(invariant);
            self.assumed.push(assumption);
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
            self.set_mask(bits, None);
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
                Effect::Copy(pairs) => {
                    let stretches = pairs.iter().flat_map(|(to, from)| align(to, from));
                    let read: SmallVec<[_; 2]> =
                        stretches.map(|(to, from)| (to, self.get(from), self.mask(from))).collect();
                    for (to, term, mask) in read {
                        self.put(to, term);
                        self.set_mask(to, mask);
                    }
                }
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
        for &invariant in invariants {
            let goal = self.holds(invariant);
            self.goals.push(goal);
        }
    }

    /// Ends the run in hand.
    pub fn close(&mut self) {
        self.goal_count += self.goals.len();
        self.all_assumed.extend(self.assumed.iter().cloned());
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
