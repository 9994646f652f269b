//! What the translation must know of a function that the function's own MIR does not say.

use std::sync::Arc;

use crate::failed::Failed;
use crate::llc::Llc;
use crate::mir::Module;
use crate::tables::Tables;

/// Finds the [`Surroundings`] of the functions of one module, from before the pass.
pub struct Survey {
    module: Arc<Module>,
}

/// What holds around one function.
#[derive(Default)]
pub struct Surroundings<'a> {
    pub triple: &'a str,
}

impl Survey {
    /// `flags` are those that every run of llc on the module needs.
    pub fn new(_: &Llc, _: &'static Tables, _flags: &[String], module: &Arc<Module>) -> Arc<Self> {
        Arc::new(Self { module: module.clone() })
    }

    /// Those of the function with this index.
    pub fn surroundings(&self, _index: usize) -> Result<Surroundings<'_>, Failed> {
        Ok(Surroundings { triple: self.module.triple() })
    }
}
