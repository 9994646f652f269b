//! Where a register, a slot or a value lies in the checker's space.

use regproof_ir::Span;

/// Storage that may be in several pieces, lowest first. Nearly all is in one.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    first: Span,
    others: &'a [Span],
    /// What to add to the start of each of the others.
    base: u32,
}

impl<'a> Place<'a> {
    pub const NOWHERE: Self = Self::of(Span { start: 0, bytes: 0 });

    pub const fn of(span: Span) -> Self {
        Self { first: span, others: &[], base: 0 }
    }

    /// A register with these spans, in the register file that starts at `base`.
    #[inline]
    pub fn register(spans: &'a [Span], base: u32) -> Self {
        let Some((first, others)) = spans.split_first() else { return Self::NOWHERE };
        Self { first: Span { start: base + first.start, ..*first }, others, base }
    }

    /// Its piece, if it has exactly one.
    #[inline]
    pub fn whole(self) -> Option<Span> {
        (self.others.is_empty() & (self.first.bytes > 0)).then_some(self.first)
    }

    pub fn pieces(self) -> impl Iterator<Item = Span> + 'a {
        let others = self.others.iter();
        let others = others.map(move |span| Span { start: self.base + span.start, ..*span });
        (self.first.bytes > 0).then_some(self.first).into_iter().chain(others)
    }
}
