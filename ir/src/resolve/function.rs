//! Resolves a function: first the classes of its values and the labels of its blocks, which may be
//! named before they are declared, and then each block.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use smol_str::{SmolStr, ToSmolStr};

use super::classes::Classes;
use super::inst::{resolve_inst, resolve_operand};
use super::names;
use crate::diagnostic::{ReadError, Site};
use crate::function::{Block, Edge, Function};
use crate::ids::{BlockId, ClassId, InstId, Value};
use crate::machine::Machine;
use crate::problem::{Cause, Problem};
use crate::syntax;

/// The block of each label, in lower case.
type Labels = FxHashMap<SmolStr, BlockId>;

impl syntax::Function {
    /// Turns names into ids, and validates the result. `origin` names its source in errors.
    pub fn read(&self, origin: &str, machine: &Machine) -> Result<Function, ReadError> {
        self.resolve(machine).map_err(|problem| problem.in_file(origin))
    }

    pub(crate) fn resolve(&self, machine: &Machine) -> Result<Function, Problem> {
        let mut function = Function::new(self.name.clone());
        function.values = self.value_classes(machine)?;
        let labels = self.labels()?;
        if let Some(name) = &self.convention {
            let convention =
                names::convention(machine, name).map_err(|cause| cause.at(Site::Function))?;
            function.convention = Some(convention);
        }
        for block in &self.blocks {
            append_block(&mut function, machine, &labels, block)?;
        }
        function
            .validate(machine)
            .map_err(|invalid| Cause::from(invalid.defect).at(invalid.site))?;
        Ok(function)
    }

    fn value_classes(&self, machine: &Machine) -> Result<IndexVec<Value, ClassId>, Problem> {
        let mut classes = Classes::default();
        self.visit_names(|name, class| classes.note(machine, name, class))?;
        self.visit_names(|name, _| classes.require(machine, name))?;
        // A number that nothing names still needs an entry, and any class will do.
        Ok(classes.0.into_iter().map(|class| class.unwrap_or(ClassId::new(0))).collect())
    }

    /// Shows `visit` the name in each operand, parameter and argument, with the class written there.
    fn visit_names(
        &self,
        mut visit: impl FnMut(&SmolStr, Option<&SmolStr>) -> Result<(), Cause>,
    ) -> Result<(), Problem> {
        let insts = self.blocks.iter().flat_map(|block| &block.insts);
        for (id, inst) in insts.enumerate() {
            for (index, operand) in inst.operands.iter().enumerate() {
                let site = Site::Operand(InstId::new(id), index);
                visit(&operand.value, operand.class.as_ref()).map_err(|cause| cause.at(site))?;
            }
        }
        for (id, block) in self.blocks.iter().enumerate() {
            let id = BlockId::new(id);
            for (name, class) in &block.params {
                visit(name, class.as_ref()).map_err(|cause| cause.at(Site::Block(id)))?;
            }
            for (succ, edge) in (0..).zip(&block.succs) {
                for name in &edge.args {
                    visit(name, None).map_err(|cause| cause.at(Site::Edge(id, succ)))?;
                }
            }
        }
        Ok(())
    }

    fn labels(&self) -> Result<Labels, Problem> {
        let mut labels = Labels::default();
        for (id, block) in self.blocks.iter().enumerate() {
            let id = BlockId::new(id);
            let earlier = labels.insert(names::folded(&block.name), id);
            if earlier.is_some() {
                return Err(Cause::Redeclared(block.name.clone()).at(Site::Block(id)));
            }
        }
        Ok(labels)
    }
}

fn append_block(
    function: &mut Function,
    machine: &Machine,
    labels: &Labels,
    stored: &syntax::Block,
) -> Result<(), Problem> {
    let id = function.blocks.next_idx();
    let first_inst = function.insts.next_idx();
    for inst in &stored.insts {
        append_inst(function, machine, inst)?;
    }
    let mut params = Vec::with_capacity(stored.params.len());
    for (name, _) in &stored.params {
        params.push(names::value(name).map_err(|cause| cause.at(Site::Block(id)))?);
    }
    let mut succs = Vec::with_capacity(stored.succs.len());
    for (succ, edge) in (0..).zip(&stored.succs) {
        succs.push(resolve_edge(labels, edge).map_err(|cause| cause.at(Site::Edge(id, succ)))?);
    }
    let label = names::folded(&stored.name);
    function.blocks.push(Block {
        name: if label == id.to_smolstr() { None } else { Some(label) },
        params,
        insts: first_inst..function.insts.next_idx(),
        succs,
        frequency: stored.frequency.unwrap_or(1),
    });
    Ok(())
}

fn append_inst(
    function: &mut Function,
    machine: &Machine,
    stored: &syntax::Inst,
) -> Result<(), Problem> {
    let id = function.insts.next_idx();
    let mut operands = Vec::with_capacity(stored.operands.len());
    for (index, operand) in stored.operands.iter().enumerate() {
        let site = Site::Operand(id, index);
        operands.push(resolve_operand(machine, operand).map_err(|cause| cause.at(site))?);
    }
    let inst = resolve_inst(machine, stored, operands).map_err(|cause| cause.at(Site::Inst(id)))?;
    function.insts.push(inst);
    Ok(())
}

fn resolve_edge(labels: &Labels, stored: &syntax::Edge) -> Result<Edge, Cause> {
    let Some(&target) = labels.get(&names::folded(&stored.target)) else {
        return Err(names::unknown("block", &stored.target, labels.keys()));
    };
    let mut args = Vec::with_capacity(stored.args.len());
    for name in &stored.args {
        args.push(names::value(name)?);
    }
    Ok(Edge { target, args })
}
