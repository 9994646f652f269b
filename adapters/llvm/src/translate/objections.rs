//! What the translation itself holds against a pass, where no case can put it to the oracles.
//!
//! An objection can only make a verdict worse. A *violation* makes it `wrong`. A *doubt* makes it
//! `unsupported`, unless the oracles find a fault.

use regproof_ir::Rule;

use crate::mir::Span;
use crate::unsupported::Unsupported;

/// A way in which a pass can be wrong whatever the values are. Its message is the finding's.
pub trait Breach: std::error::Error {
    /// The nearest rule of the contract.
    fn rule(&self) -> Rule;

    /// A few words that tell it from other breaches of that rule, and that follow "with".
    fn circumstance(&self) -> &'static str;
}

/// A breach, and the text that shows it.
pub struct Violation {
    pub breach: Box<dyn Breach>,
    pub before: Option<Span>,
    pub after: Option<Span>,
}

/// The first objection of each kind.
#[derive(Default)]
pub struct Objections {
    pub violation: Option<Violation>,
    pub doubt: Option<Unsupported>,
}

impl Objections {
    /// Notes a breach that shows at these places in the text from before and after the pass.
    pub fn violate(
        &mut self,
        breach: impl Breach + 'static,
        before: Option<Span>,
        after: Option<Span>,
    ) {
        self.violation.get_or_insert(Violation { breach: Box::new(breach), before, after });
    }

    /// Notes a difference that may be right, and that nothing accounts for.
    pub fn doubt(&mut self, what: Unsupported) {
        self.doubt.get_or_insert(what);
    }
}
