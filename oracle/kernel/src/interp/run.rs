//! One run of both programs: what each packet, edge and edit does.

use std::hash::BuildHasher;
use std::ops::Range;

use regproof_ir::view::{EditView, FormView, KindView, View};
use regproof_ir::{
    BlockId, Edit, EditId, Extend, Fault, InstId, Location, Move, Operand, Path, Remat, Site, abi,
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::allocated::Allocated;
use super::bytes::{Byte, Bytes, Origin, Writer, destroyed_by};
use super::explain::{Mismatch, Read};
use super::original::{Def, Original};
use super::random::Random;
use crate::subject::Subject;

/// Is shown the run after each instruction, edit and edge, with the site of that step.
type Watch<'w> = dyn FnMut(&Run, Site) + 'w;

pub struct Run<'a> {
    subject: &'a Subject<'a>,
    seed: u64,
    random: Random,
    pub original: Original<'a, Byte>,
    pub allocated: Allocated<'a>,
    /// The bytes of each operand of each rematerializable instruction, when it last ran.
    last_run: FxHashMap<InstId, Vec<Bytes>>,
}

/// What a packet will write, once it has read all its inputs.
#[derive(Default)]
struct Writes<'a> {
    original: Vec<Def<'a, Byte>>,
    allocated: Vec<PendingStore>,
}

struct PendingStore {
    location: Location,
    bytes: Bytes,
    inst: InstId,
}

impl<'a> Run<'a> {
    /// On entry all storage is random, and the physical registers of the two programs agree.
    pub fn new(subject: &'a Subject<'a>, seed: u64) -> Self {
        let mut random = Random::new(seed);
        let allocated = Allocated::new(subject, &mut random);
        let mut original = Original::new(subject, Byte::ZERO);
        original.set_all_registers(allocated.all_registers());
        Self { subject, seed, random, original, allocated, last_run: FxHashMap::default() }
    }

    /// Runs block after block, for as long as `choose` picks a successor.
    pub fn follow(
        mut self,
        mut choose: impl FnMut(BlockId) -> Option<u32>,
        watch: &mut Watch,
    ) -> Result<(), Fault> {
        let mut path = Path::default();
        let result = self.run_blocks(&mut choose, &mut path, watch);
        result.map_err(|mismatch| mismatch.explain(self.subject, path))
    }

    /// Notes each choice in `path`.
    fn run_blocks(
        &mut self,
        choose: &mut impl FnMut(BlockId) -> Option<u32>,
        path: &mut Path,
        watch: &mut Watch,
    ) -> Result<(), Mismatch> {
        let function = self.subject.function();
        let mut block = BlockId::new(0);
        loop {
            for packet in function.packets(block) {
                self.packet(packet, watch)?;
            }
            let Some(choice) = choose(block) else { return Ok(()) };
            path.0.push(choice);
            for (id, edit) in self.subject.edits_on(block, choice as usize) {
                self.edit(id, edit, watch)?;
            }
            let edge = &function.blocks[block].succs[choice as usize];
            self.original.take(edge);
            block = edge.target;
            watch(self, Site::Block(block));
        }
    }

    /// The edits before a packet, and then the packet: it reads, clobbers, and writes.
    fn packet(&mut self, packet: Range<InstId>, watch: &mut Watch) -> Result<(), Mismatch> {
        for (id, edit) in self.subject.edits_before(packet.start) {
            self.edit(id, edit, watch)?;
        }
        let ids = (packet.start.index()..packet.end.index()).map(InstId::new);
        let mut writes = Writes::default();
        for id in ids.clone() {
            self.read_and_compute(id, &mut writes)?;
        }
        for id in ids.clone() {
            let inst = &self.subject.function().insts[id];
            self.original.clobber(inst);
            if let Some(locations) = self.emitted_locations(id) {
                self.destroy(id, locations, Writer::Inst(id));
            }
        }
        self.original.write(&writes.original);
        for PendingStore { location, bytes, inst } in writes.allocated {
            self.allocated.store(location, &bytes, Writer::Inst(inst), &mut self.random);
        }
        let function = self.subject.function();
        if let Some(call) = ids.clone().find(|&id| function.insts[id].call.is_some()) {
            let lost = abi::lost_to_callee(self.subject.machine(), function, &packet);
            self.original.forget(lost);
            self.allocated.clobber(lost, Writer::Inst(call), &mut self.random);
        }
        for id in ids {
            watch(self, Site::Inst(id));
        }
        Ok(())
    }

    /// All that an instruction does to the allocated program apart from writing its defs' own bytes.
    fn destroy(&mut self, id: InstId, locations: &[Location], writer: Writer) {
        let inst = &self.subject.function().insts[id];
        let destroyed = destroyed_by(self.subject.machine(), inst);
        self.allocated.clobber(destroyed, writer, &mut self.random);
        for (operand, &location) in inst.operands.iter().zip(locations) {
            if operand.writes() {
                let really = |rest| abi::rest_after_def(inst, operand, rest);
                self.allocated.write_around(location, really, writer, &mut self.random);
            }
        }
    }

    /// Where an instruction's operands are, unless the allocated program does not have it.
    fn emitted_locations(&self, id: InstId) -> Option<&'a [Location]> {
        use FormView::*;
        let allocation = self.subject.allocation();
        match allocation.forms[id].view() {
            AsWritten | Commuted | ThreeAddress | Folded | CommutedFolded => {
                Some(&allocation.locations[id])
            }
            Deleted => None,
        }
    }

    /// Compares an instruction's inputs, and adds its results to `writes`.
    fn read_and_compute(&mut self, id: InstId, writes: &mut Writes<'a>) -> Result<(), Mismatch> {
        let inst = &self.subject.function().insts[id];
        let locations = self.emitted_locations(id);
        // What each operand reads. That of a def is replaced below with what it writes.
        let mut operands: Vec<Bytes> =
            inst.operands.iter().map(|operand| self.original.read(operand)).collect();
        for (index, operand) in inst.operands.iter().enumerate() {
            // The rules put a `new` use in the register of its def, which is not written yet.
            if let Some(locations) = locations
                && !operand.new
            {
                let site = Site::Operand(id, index);
                let read = Read { inst: id, operand: index, site, location: locations[index] };
                self.compare(read, &operands[index])?;
            }
            if !operand.writes() {
                continue;
            }
            let (original, allocated) = match inst.kind.view() {
                // Each program copies what it has itself. The source is the next operand.
                KindView::Copy => {
                    let copied = locations.map(|locations| self.contents(locations[index + 1]));
                    (operands[index + 1].clone(), copied)
                }
                KindView::Opaque | KindView::Pure | KindView::Remat | KindView::Constant => {
                    let result = self.result(id, index);
                    let shared = locations.map(|_| result.clone());
                    (result, shared)
                }
            };
            if let (Some(locations), Some(bytes)) = (locations, allocated) {
                writes.allocated.push(PendingStore { location: locations[index], bytes, inst: id });
            }
            writes.original.push(Def { inst, operand, bytes: original.clone() });
            operands[index] = original;
        }
        match inst.kind.view() {
            KindView::Remat => {
                self.last_run.insert(id, operands);
            }
            KindView::Opaque | KindView::Pure | KindView::Constant | KindView::Copy => {}
        }
        Ok(())
    }

    /// Checks that a location has the bytes that are `wanted`, where those are defined.
    fn compare(&self, read: Read, wanted: &Bytes) -> Result<(), Mismatch> {
        let found = self.allocated.load(read.location);
        debug_assert_eq!(found.len(), wanted.len(), "the rules check widths");
        for (index, (want, have)) in wanted.iter().zip(&found).enumerate() {
            if want.is_some_and(|want| want.bits != have.byte.bits) {
                return Err(Mismatch { read, first_wrong: index, wanted: wanted.clone(), found });
            }
        }
        Ok(())
    }

    /// The bytes that an instruction which is no copy writes to one operand.
    fn result(&mut self, id: InstId, operand: usize) -> Bytes {
        let function = self.subject.function();
        let inst = &function.insts[id];
        let len = function.operand_bytes(self.subject.machine(), &inst.operands[operand]).len();
        let bits = match inst.kind.view() {
            KindView::Constant => {
                sign_extended(inst.immediate.expect("the validator requires an immediate"), len)
            }
            // With no inputs it is an unknown constant: random, but the same throughout this run.
            KindView::Remat if inst.operands.len() == 1 => {
                let identity = (&inst.opcode, inst.immediate, len, self.seed);
                Random::new(FxBuildHasher.hash_one(identity)).bytes(len)
            }
            KindView::Remat | KindView::Opaque | KindView::Pure => self.random.bytes(len),
            KindView::Copy => unreachable!("a copy makes no new bits"),
        };
        let origin = |byte| Origin::Def { inst: id, operand: operand as u16, byte };
        (0..).zip(bits).map(|(byte, bits)| Some(Byte { bits, origin: origin(byte) })).collect()
    }

    fn contents(&self, location: Location) -> Bytes {
        self.allocated.load(location).into_iter().map(|stored| Some(stored.byte)).collect()
    }

    fn edit(&mut self, id: EditId, edit: &Edit, watch: &mut Watch) -> Result<(), Mismatch> {
        match edit.view() {
            EditView::Move(edit) => self.transfer(id, edit),
            EditView::Remat(remat) => self.remat(id, remat)?,
        }
        watch(self, Site::Edit(id));
        Ok(())
    }

    /// A move, a spill or a reload.
    fn transfer(&mut self, id: EditId, edit: &Move) {
        let machine = self.subject.machine();
        let mut bytes = self.contents(edit.from);
        let width = machine.location_bytes(edit.to) as usize;
        match edit.extend {
            Some(Extend::Zext) => bytes.resize(width, Some(Byte::ZERO)),
            // Copies of the sign are taken to equal no value, so they are stored as rubbish.
            Some(Extend::Sext) => bytes.resize(width, None),
            None => {}
        }
        self.allocated.store(edit.to, &bytes, Writer::Edit(id), &mut self.random);
        self.allocated.write_around(edit.to, |rest| rest, Writer::Edit(id), &mut self.random);
        for &via in &edit.via {
            self.allocated.clobber(machine[via].footprint, Writer::Edit(id), &mut self.random);
        }
    }

    /// A repeat must read what the original read when it last ran, and then has the same result.
    fn remat(&mut self, id: EditId, remat: &Remat) -> Result<(), Mismatch> {
        let inst = &self.subject.function().insts[remat.inst];
        let def = inst.operands.iter().position(Operand::writes).expect("a remat has one def");
        let result = if inst.operands.len() == 1 {
            self.result(remat.inst, def)
        } else if let Some(operands) = self.last_run.get(&remat.inst) {
            for (operand, wanted) in operands.iter().enumerate() {
                if operand != def {
                    let location = remat.locations[operand];
                    let read = Read { inst: remat.inst, operand, site: Site::Edit(id), location };
                    self.compare(read, wanted)?;
                }
            }
            operands[def].clone()
        } else {
            // Before the original has run there is nothing to compare with, and no result to give.
            Vec::new()
        };
        self.destroy(remat.inst, &remat.locations, Writer::Edit(id));
        self.allocated.store(remat.locations[def], &result, Writer::Edit(id), &mut self.random);
        Ok(())
    }
}

/// The lowest `len` bytes of a number that is sign-extended without end.
fn sign_extended(number: i64, len: usize) -> Vec<u8> {
    let mut bytes = number.to_le_bytes().to_vec();
    bytes.resize(len, if number < 0 { 0xff } else { 0 });
    bytes
}
