//! regalloc2's `SerializableFunction`, whose fields are private there, as a type that we can fill
//! in and check. The fields and their order are its stored format.

use bincode::Options;
use regalloc2::{Block, Inst, InstRange, MachineEnv, Operand, Output, PRegSet, RegClass, VReg};
use regproof_ir::{Case, ReadError};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Opcode {
    Op,
    Ret,
    Branch,
}

#[derive(Serialize, Deserialize)]
pub(super) struct InstData {
    pub op: Opcode,
    pub operands: smallvec::SmallVec<[Operand; 8]>,
    pub clobbers: PRegSet,
}

/// A function and its machine as regalloc2 0.15 stores them, and as `regalloc2-tool` reads them.
#[derive(Serialize, Deserialize)]
pub struct Dump {
    pub(super) machine_env: MachineEnv,
    pub(super) entry_block: Block,
    pub(super) insts: Vec<InstData>,
    pub(super) blocks: Vec<InstRange>,
    pub(super) block_preds: Vec<Vec<Block>>,
    pub(super) block_succs: Vec<Vec<Block>>,
    pub(super) block_params_in: Vec<Vec<VReg>>,
    pub(super) block_params_out: Vec<Vec<Vec<VReg>>>,
    pub(super) num_vregs: usize,
    pub(super) debug_value_labels: Vec<(VReg, Inst, Inst, u32)>,
    pub(super) spillslot_size: Vec<usize>,
    pub(super) multi_spillslot_named_by_last_slot: bool,
    pub(super) allow_multiple_vreg_defs: bool,
    #[serde(default)]
    pub(super) cold_blocks: Vec<bool>,
}

/// The fields of regalloc2's `Output` that say where things are.
#[derive(Deserialize)]
struct StoredOutput {
    num_spillslots: usize,
    edits: Vec<(regalloc2::ProgPoint, regalloc2::Edit)>,
    allocs: Vec<regalloc2::Allocation>,
    inst_alloc_offsets: Vec<u32>,
}

#[derive(Deserialize)]
struct WithOutput {
    function: Dump,
    output: Option<StoredOutput>,
}

/// The top-level keys by which JSON is known for a dump.
#[derive(Deserialize)]
struct Keys {
    regproof: Option<serde::de::IgnoredAny>,
    machine: Option<serde::de::IgnoredAny>,
    machine_env: Option<serde::de::IgnoredAny>,
    function: Option<serde::de::IgnoredAny>,
}

fn bincode() -> impl Options {
    bincode::options().with_fixint_encoding()
}

impl Dump {
    /// Reads a `.bin` dump. `file` names it in errors.
    pub fn from_bincode(file: &str, bytes: &[u8]) -> Result<Self, ReadError> {
        let options = bincode().with_limit(bytes.len() as u64);
        options.deserialize(bytes).map_err(|error| match *error {
            bincode::ErrorKind::SizeLimit | bincode::ErrorKind::Io(_) => ReadError::new(
                file,
                format_args!(
                    "the data ends at byte {}, short of a whole regalloc2 0.15 dump",
                    bytes.len()
                ),
            ),
            error => ReadError::new(file, format_args!("not a regalloc2 0.15 dump: {error}")),
        })
    }

    /// The `.bin` form.
    pub fn to_bincode(&self) -> Vec<u8> {
        bincode().serialize(self).expect("a dump is plain data")
    }

    /// The `.json` form.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a dump is plain data")
    }

    /// The machine that the function is for.
    pub fn machine_env(&self) -> &MachineEnv {
        &self.machine_env
    }

    /// Reads a `.json` dump, alone or as `{"function": .., "output": ..}`, as a case. Gives `None`
    /// for JSON that is no dump. An output that fits no allocation is the inner error.
    pub fn case_from_json(
        file: &str,
        json: &str,
    ) -> Option<Result<(Case, Option<String>), ReadError>> {
        let json = json.trim_start_matches('\u{feff}');
        let keys: Keys = serde_json::from_str(json).ok()?;
        let read = match keys {
            Keys { regproof: None, machine_env: Some(_), .. } => {
                serde_json::from_str(json).map(|function| WithOutput { function, output: None })
            }
            Keys { regproof: None, machine: None, function: Some(_), .. } => {
                serde_json::from_str(json)
            }
            _ => return None,
        };
        Some(read.map_err(|error| ReadError::new(file, error)).and_then(
            |WithOutput { function, output }| {
                let output = output.map(
                    |StoredOutput { num_spillslots, edits, allocs, inst_alloc_offsets }| Output {
                        num_spillslots,
                        edits,
                        allocs,
                        inst_alloc_offsets,
                        ..Output::default()
                    },
                );
                function.to_case(file, output.as_ref())
            },
        ))
    }
}

impl regalloc2::Function for Dump {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        self.entry_block
    }

    fn block_insns(&self, block: Block) -> InstRange {
        self.blocks[block.index()]
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.block_succs[block.index()]
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.block_preds[block.index()]
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.block_params_in[block.index()]
    }

    fn is_ret(&self, inst: Inst) -> bool {
        self.insts[inst.index()].op == Opcode::Ret
    }

    fn is_branch(&self, inst: Inst) -> bool {
        self.insts[inst.index()].op == Opcode::Branch
    }

    fn branch_blockparams(&self, block: Block, _: Inst, succ: usize) -> &[VReg] {
        &self.block_params_out[block.index()][succ]
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.insts[inst.index()].operands
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        self.insts[inst.index()].clobbers
    }

    fn num_vregs(&self) -> usize {
        self.num_vregs
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        self.spillslot_size[class as usize]
    }

    fn multi_spillslot_named_by_last_slot(&self) -> bool {
        self.multi_spillslot_named_by_last_slot
    }

    fn allow_multiple_vreg_defs(&self) -> bool {
        self.allow_multiple_vreg_defs
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.cold_blocks.get(block.index()).is_some_and(|&cold| cold)
    }
}
