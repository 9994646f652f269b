//! What is known at the start of a node, and the meet of two such states.

/// "This cell holds this variable."
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fact {
    pub cell: u32,
    pub variable: u32,
}

#[derive(Clone, Debug, Default)]
pub struct State {
    /// In ascending order. None is about an undefined variable.
    pub facts: Vec<Fact>,
    /// The variables that are undefined on every path here, in ascending order.
    pub undefined: Vec<u32>,
}

impl State {
    fn is_undefined(&self, variable: u32) -> bool {
        self.undefined.binary_search(&variable).is_ok()
    }

    /// Keeps what is true in `other` too, and says whether that changed anything.
    pub fn meet(&mut self, other: &State) -> bool {
        let before = (self.facts.len(), self.undefined.len());
        let mut theirs = other.facts.iter().peekable();
        self.facts.retain(|fact| {
            while theirs.next_if(|&next| next < fact).is_some() {}
            theirs.peek() == Some(&fact) || other.is_undefined(fact.variable)
        });
        let kept = self.facts.len();
        if !self.undefined.is_empty() {
            // Of a variable that was undefined every fact was true, so all of theirs survive.
            let gained: Vec<_> =
                other.facts.iter().filter(|fact| self.is_undefined(fact.variable)).collect();
            self.facts.extend(gained);
            self.facts.sort_unstable();
            self.undefined.retain(|&variable| other.is_undefined(variable));
        }
        before != (kept, self.undefined.len())
    }
}
