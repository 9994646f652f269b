//! Exhaustive views of the model's enums, for code that must handle every variant.
//!
//! [`Edit`], [`Form`], [`InstKind`], [`Constraint`] and [`Site`] are `#[non_exhaustive]`, so that a
//! release may add a variant without breaking its users. That forces a `_` arm on every match in
//! another crate, and in an oracle such an arm would accept what it does not understand. An oracle
//! therefore matches on `edit.view()`. A new variant does not compile until it is added to its view
//! here, and then no oracle compiles until it says what the variant means.

use crate::{
    BlockId, ClassId, Constraint, Edit, EditId, Form, InstId, InstKind, Move, Reg, Remat, Site,
};

/// An enum of the model that has an exhaustive view.
pub trait View {
    /// An enum with the same variants, which is not `#[non_exhaustive]`.
    type Exhaustive;

    /// The same variant of that enum.
    fn view(self) -> Self::Exhaustive;
}

// The views have no `PartialEq`, because `==` would hide a `_` arm.

/// The view of an [`Edit`].
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the variants are those of `Edit`")]
pub enum EditView<'a> {
    Move(&'a Move),
    Remat(&'a Remat),
}

impl<'a> View for &'a Edit {
    type Exhaustive = EditView<'a>;

    #[inline]
    fn view(self) -> EditView<'a> {
        match self {
            Edit::Move(edit) => EditView::Move(edit),
            Edit::Remat(remat) => EditView::Remat(remat),
        }
    }
}

/// The view of a [`Form`].
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the variants are those of `Form`")]
pub enum FormView {
    AsWritten,
    Commuted,
    ThreeAddress,
    Folded,
    CommutedFolded,
    Deleted,
}

impl View for Form {
    type Exhaustive = FormView;

    #[inline]
    fn view(self) -> FormView {
        match self {
            Form::AsWritten => FormView::AsWritten,
            Form::Commuted => FormView::Commuted,
            Form::ThreeAddress => FormView::ThreeAddress,
            Form::Folded => FormView::Folded,
            Form::CommutedFolded => FormView::CommutedFolded,
            Form::Deleted => FormView::Deleted,
        }
    }
}

/// The view of an [`InstKind`].
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the variants are those of `InstKind`")]
pub enum KindView {
    Opaque,
    Pure,
    Remat,
    Constant,
    Copy,
}

impl View for InstKind {
    type Exhaustive = KindView;

    #[inline]
    fn view(self) -> KindView {
        match self {
            InstKind::Opaque => KindView::Opaque,
            InstKind::Pure => KindView::Pure,
            InstKind::Remat => KindView::Remat,
            InstKind::Constant => KindView::Constant,
            InstKind::Copy => KindView::Copy,
        }
    }
}

/// The view of a [`Constraint`].
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the variants are those of `Constraint`")]
pub enum ConstraintView {
    Any,
    Reg,
    Class(ClassId),
    Stack,
    Fixed(Reg),
    Reuse(u16),
    Limit(u16),
}

impl View for Constraint {
    type Exhaustive = ConstraintView;

    #[inline]
    fn view(self) -> ConstraintView {
        match self {
            Constraint::Any => ConstraintView::Any,
            Constraint::Reg => ConstraintView::Reg,
            Constraint::Class(class) => ConstraintView::Class(class),
            Constraint::Stack => ConstraintView::Stack,
            Constraint::Fixed(reg) => ConstraintView::Fixed(reg),
            Constraint::Reuse(input) => ConstraintView::Reuse(input),
            Constraint::Limit(limit) => ConstraintView::Limit(limit),
        }
    }
}

/// The view of a [`Site`].
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the variants are those of `Site`")]
pub enum SiteView {
    Function,
    Block(BlockId),
    Edge(BlockId, u32),
    Inst(InstId),
    Operand(InstId, usize),
    Edit(EditId),
}

impl View for Site {
    type Exhaustive = SiteView;

    fn view(self) -> SiteView {
        match self {
            Site::Function => SiteView::Function,
            Site::Block(block) => SiteView::Block(block),
            Site::Edge(block, index) => SiteView::Edge(block, index),
            Site::Inst(inst) => SiteView::Inst(inst),
            Site::Operand(inst, index) => SiteView::Operand(inst, index),
            Site::Edit(edit) => SiteView::Edit(edit),
        }
    }
}
