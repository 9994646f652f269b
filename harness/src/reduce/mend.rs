//! Repairs a draft after a step.
//!
//! A step removes something and does not look at what depended on it. Mending then removes the
//! blocks that can't be reached and the reads of values that are not defined, and numbers the values
//! afresh. It adds nothing, and a second mending changes nothing.

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};
use regproof_ir::{BlockId, Case, Inst, Operand, Value};

use super::draft::{Block, Definedness, Draft, remove_operand};

const ENTRY: BlockId = BlockId::from_usize_unchecked(0);

/// A set of values, by their indices.
type Values = FixedBitSet;

impl Draft {
    /// A draft of a valid case, held to the strictest definedness that the case itself meets.
    pub fn of(case: &Case) -> Self {
        let mut draft = Self::new(case, Definedness::OnEveryPath);
        let mut trial = draft.clone();
        trial.drop_unreachable_blocks();
        if trial.drop_undefined_reads() {
            draft.definedness = Definedness::Somewhere;
        }
        draft
    }

    /// Mends the draft and puts it in canonical form. Gives it as a case, if that is valid.
    pub fn settle(&mut self) -> Option<Case> {
        self.drop_unreachable_blocks();
        // A parameter or a `mod` that goes was a def too, so other reads may have to follow it.
        while self.drop_undefined_reads() {}
        self.renumber_values();
        for block in &mut self.blocks {
            // No packet reaches back past the start of its block.
            block.insts.first_mut()?.joined = false;
        }
        let function = self.to_function();
        function.validate(&self.machine).ok()?;
        Some(Case::new(self.machine.clone(), function))
    }

    /// Numbers the values in the order that they are first named, and forgets the others.
    fn renumber_values(&mut self) {
        let old_classes = std::mem::take(&mut self.values);
        let mut new_classes = IndexVec::new();
        let mut new_names: IndexVec<Value, Option<Value>> = index_vec![None; old_classes.len()];
        self.rename(|old| {
            *new_names[old].get_or_insert_with(|| new_classes.push(old_classes[old]))
        });
        self.values = new_classes;
    }

    /// The other blocks keep their order.
    fn drop_unreachable_blocks(&mut self) {
        let mut reached: IndexVec<BlockId, bool> = index_vec![false; self.blocks.len()];
        let mut stack = vec![ENTRY];
        while let Some(block) = stack.pop() {
            if !reached[block] {
                reached[block] = true;
                stack.extend(self.blocks[block].succs.iter().map(|edge| edge.target));
            }
        }

        let mut new_ids: IndexVec<BlockId, Option<BlockId>> = index_vec![None; reached.len()];
        for (old_id, block) in std::mem::take(&mut self.blocks).into_iter_enumerated() {
            if reached[old_id] {
                new_ids[old_id] = Some(self.blocks.push(block));
            }
        }
        for edge in self.edges_mut() {
            edge.target = new_ids[edge.target].expect("a reached block's successor is reached");
        }
    }

    /// Drops the operands and the parameters that would get a value which is not defined, and says
    /// whether there were any.
    fn drop_undefined_reads(&mut self) -> bool {
        let mut changed = false;
        // Each as its block and its index there.
        let mut undefined_params = Vec::new();
        for (mut defined, block) in self.defined_on_entry().into_iter().zip(&mut self.blocks) {
            defined.extend(block.params.iter().map(|param| param.index()));
            for packet in block.insts.chunk_by_mut(|_, next| next.joined) {
                changed |= drop_undefined_operands(packet, &mut defined);
            }
            for edge in &block.succs {
                for (index, arg) in edge.args.iter().enumerate() {
                    if !defined.contains(arg.index()) {
                        undefined_params.push((edge.target, index));
                    }
                }
            }
        }

        // The last goes first, so that the indices of the others stay good.
        undefined_params.sort_unstable();
        undefined_params.dedup();
        for &(block, index) in undefined_params.iter().rev() {
            self.remove_param(block, index);
            changed = true;
        }
        changed
    }

    /// The values that count as defined as each block starts, before its parameters.
    fn defined_on_entry(&self) -> IndexVec<BlockId, Values> {
        let defs: IndexVec<BlockId, Values> =
            self.blocks.iter().map(|block| self.defined_by(block)).collect();
        let mut defined_somewhere = Values::with_capacity(self.values.len());
        for block_defs in &defs {
            defined_somewhere.union_with(block_defs);
        }
        let mut on_entry = index_vec![defined_somewhere; self.blocks.len()];
        if self.definedness == Definedness::Somewhere {
            return on_entry;
        }

        // A forward "must" analysis: start from everything, and intersect along each edge.
        on_entry[ENTRY].clear();
        let mut changed = true;
        while changed {
            changed = false;
            for (id, block) in self.blocks.iter_enumerated() {
                let on_exit = &on_entry[id] | &defs[id];
                for edge in &block.succs {
                    changed |= !on_entry[edge.target].is_subset(&on_exit);
                    on_entry[edge.target].intersect_with(&on_exit);
                }
            }
        }
        on_entry
    }

    fn defined_by(&self, block: &Block) -> Values {
        let mut defined = Values::with_capacity(self.values.len());
        defined.extend(block.params.iter().map(|param| param.index()));
        defined.extend(block.insts.iter().flat_map(written_by).map(Value::index));
        defined
    }
}

fn written_by(inst: &Inst) -> impl Iterator<Item = Value> {
    inst.operands.iter().filter(|operand| operand.writes()).filter_map(Operand::value)
}

/// Drops a packet's undefined reads, and adds what it writes to `defined`. Says whether any went.
fn drop_undefined_operands(packet: &mut [Inst], defined: &mut Values) -> bool {
    let mut changed = false;
    let mut written = Vec::new();
    for inst in packet {
        while let Some(index) =
            inst.operands.iter().position(|operand| is_undefined(operand, defined, &written))
        {
            remove_operand(inst, index);
            changed = true;
        }
        written.extend(written_by(inst));
    }
    defined.extend(written.into_iter().map(Value::index));
    changed
}

/// An ordinary read sees what was defined before its packet. A `new` read sees only what the
/// earlier instructions of its packet write.
fn is_undefined(operand: &Operand, before_packet: &Values, in_packet: &[Value]) -> bool {
    let Some(value) = operand.value() else { return false };
    if operand.new {
        return !in_packet.contains(&value);
    }
    operand.reads() && !operand.undef && !before_packet.contains(value.index())
}
