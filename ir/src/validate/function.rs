//! Validates a function: its tables, its blocks, its instructions, its edges and its values, in
//! that order. Each step relies on those before it.

use index_vec::{IndexVec, index_vec};

use super::defect::{Defect, Invalid};
use super::inst::InstValidator;
use super::packet::check_packets;
use crate::diagnostic::Site;
use crate::function::{Edge, Function};
use crate::ids::{BlockId, InstId, Value};
use crate::inst::{Inst, InstKind};
use crate::machine::Machine;
use crate::operand::{Role, Var};

impl Function {
    /// Checks that the function is well formed on `machine`. It does not panic, whatever the
    /// function holds.
    pub fn validate(&self, machine: &Machine) -> Result<(), Invalid> {
        check_tables(machine, self)?;
        let mut census = Census::new(self);
        check_blocks(self, &mut census)?;
        for (id, inst) in self.insts.iter_enumerated() {
            InstValidator { machine, function: self, id, inst }.check()?;
            census.count_inst(id, inst);
        }
        for (id, block) in self.blocks.iter_enumerated() {
            for (succ, edge) in block.succs.iter().enumerate() {
                check_edge(machine, self, edge, &mut census)
                    .map_err(|defect| defect.at(Site::Edge(id, succ as u32)))?;
            }
            if census.needs_packet_check {
                check_packets(machine, self, id)?;
            }
        }
        check_reads_are_defined(self, &census)
    }
}

/// What the function does with each value. It is gathered on the way, because the validator runs
/// before every verdict and can't afford a pass over the operands for each question.
struct Census {
    values: IndexVec<Value, ValueUse>,
    /// Whether some instruction is joined to another, has a `new` operand, or writes one value
    /// twice. If none does, [`check_packets`] has nothing to find.
    needs_packet_check: bool,
}

#[derive(Clone, Copy, Default)]
struct ValueUse {
    /// A parameter or an operand gives it bits without needing earlier ones.
    defined: bool,
    /// An operand or an edge needs its bits.
    read: bool,
    last_param_of: Option<BlockId>,
    last_written_by: Option<InstId>,
}

impl Census {
    fn new(function: &Function) -> Self {
        Self {
            values: index_vec![ValueUse::default(); function.values.len()],
            needs_packet_check: false,
        }
    }

    /// Counts the operands of a valid instruction.
    fn count_inst(&mut self, id: InstId, inst: &Inst) {
        self.needs_packet_check |= inst.joined;
        for operand in &inst.operands {
            self.needs_packet_check |= operand.new;
            let Var::Value(value) = operand.var else { continue };
            let usage = &mut self.values[value];
            match operand.role {
                Role::Use => usage.read |= !operand.undef,
                Role::Def => usage.defined = true,
                // A `mod` that does not care what it reads is as good as a def.
                Role::Mod if operand.undef => usage.defined = true,
                Role::Mod => usage.read = true,
            }
            if operand.writes() {
                self.needs_packet_check |= usage.last_written_by == Some(id);
                usage.last_written_by = Some(id);
            }
        }
    }
}

/// Checks that there is an entry, and that the machine has every class and the convention.
fn check_tables(machine: &Machine, function: &Function) -> Result<(), Invalid> {
    if function.blocks.is_empty() {
        return Err(Defect::NoBlocks.at(Site::Function));
    }
    if let Some(&highest_class) = function.values.iter().max()
        && highest_class >= machine.classes().len()
    {
        return Err(Defect::DanglingId.at(Site::Function));
    }
    if let Some(convention) = function.convention
        && convention >= machine.conventions().len()
    {
        return Err(Defect::DanglingId.at(Site::Function));
    }
    Ok(())
}

/// Checks that the blocks tile the instruction table, and each block's parameters and terminator.
fn check_blocks(function: &Function, census: &mut Census) -> Result<(), Invalid> {
    let mut covered_up_to = InstId::new(0);
    for (id, block) in function.blocks.iter_enumerated() {
        let site = Site::Block(id);
        if block.insts.start != covered_up_to || block.insts.end > function.insts.len() {
            return Err(Defect::BlockOrder.at(site));
        }
        if block.insts.is_empty() {
            return Err(Defect::EmptyBlock.at(site));
        }
        covered_up_to = block.insts.end;

        // No edge would give them values when the function starts.
        if id == 0 && !block.params.is_empty() {
            return Err(Defect::EntryParams.at(site));
        }
        for &param in &block.params {
            let Some(usage) = census.values.get_mut(param) else {
                return Err(Defect::DanglingId.at(site));
            };
            if usage.last_param_of == Some(id) {
                return Err(Defect::RepeatedParam(param).at(site));
            }
            usage.last_param_of = Some(id);
            usage.defined = true;
        }

        // An allocator may delete an instruction of any other kind.
        let terminator = block.terminator();
        if function.insts[terminator].kind != InstKind::Opaque {
            return Err(Defect::RemovableTerminator.at(Site::Inst(terminator)));
        }
    }
    if covered_up_to != function.insts.len() {
        return Err(Defect::BlockOrder.at(Site::Function));
    }
    Ok(())
}

/// Checks that an edge leads to a block, and passes a value of the right width to each parameter.
fn check_edge(
    machine: &Machine,
    function: &Function,
    edge: &Edge,
    census: &mut Census,
) -> Result<(), Defect> {
    let Some(target) = function.blocks.get(edge.target) else {
        return Err(Defect::DanglingId);
    };
    for &arg in &edge.args {
        let Some(usage) = census.values.get_mut(arg) else {
            return Err(Defect::DanglingId);
        };
        usage.read = true;
    }
    if edge.args.len() != target.params.len() {
        return Err(Defect::ArgumentCount {
            expected: target.params.len(),
            found: edge.args.len(),
        });
    }
    for (&arg, &param) in edge.args.iter().zip(&target.params) {
        let arg_bytes = function.var_bytes(machine, Var::Value(arg));
        let param_bytes = function.var_bytes(machine, Var::Value(param));
        if arg_bytes != param_bytes {
            return Err(Defect::ArgumentWidth { arg, param });
        }
    }
    Ok(())
}

/// Checks that each value that is read is defined somewhere, though not that it is on every path.
///
/// The oracles let an undefined value be anywhere. So a value with no def at all, which is nearly
/// always a slip, would verify wherever it was put.
fn check_reads_are_defined(function: &Function, census: &Census) -> Result<(), Invalid> {
    if census.values.iter().all(|usage| usage.defined || !usage.read) {
        return Ok(());
    }
    // The census does not say where a value is read, so find the first read that is to blame.
    for (id, inst) in function.insts.iter_enumerated() {
        for (index, operand) in inst.operands.iter().enumerate() {
            if let Var::Value(value) = operand.var
                && !operand.undef
                && !census.values[value].defined
            {
                return Err(Defect::NeverDefined(value).at(Site::Operand(id, index)));
            }
        }
    }
    for (id, block) in function.blocks.iter_enumerated() {
        for (succ, edge) in block.succs.iter().enumerate() {
            for &arg in &edge.args {
                if !census.values[arg].defined {
                    return Err(Defect::NeverDefined(arg).at(Site::Edge(id, succ as u32)));
                }
            }
        }
    }
    unreachable!("only operands and edges mark a value as read")
}
