//! One run of both programs.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use regproof_ir::{
    BlockId, Edit, EditId, Extend, Form, InstId, InstKind, Location, Move, Operand, Remat, Rest,
    Site, UnitSet, Value,
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::explain::Mismatch;
use super::original::{Original, destroyed_by, register_bytes, unit_bytes};
use crate::{Fault, Path, Subject};

/// Where the bits of a byte came from. Only messages depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// They were there on entry.
    Entry,
    /// A clobber, or the side effect of a write, left them.
    Rubbish,
    Zeros,
    /// This byte of this operand of this instruction.
    Def(InstId, u16, u16),
}

/// A byte of the allocated program's storage.
#[derive(Clone, Copy, Debug)]
pub struct Byte {
    pub bits: u8,
    pub origin: Origin,
    pub writer: Writer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writer {
    Nobody,
    Inst(InstId),
    Edit(EditId),
}

/// Bytes of the original program, which are `None` where they are undefined.
type Bytes = Vec<Option<(u8, Origin)>>;

/// Is shown the state after each step.
type Watch<'w> = dyn FnMut(&Run, Site) + 'w;

pub struct Run<'a> {
    subject: &'a Subject<'a>,
    seed: u64,
    random: SplitMix64,
    original: Original<'a, (u8, Origin)>,
    /// The allocated program's registers and, after them, its frame.
    storage: Vec<Byte>,
    /// The operands of each rematerializable instruction when it last ran.
    last_run: FxHashMap<InstId, Vec<Bytes>>,
}

impl<'a> Run<'a> {
    pub fn new(subject: &'a Subject<'a>, seed: u64) -> Self {
        let mut random = SplitMix64::seed_from_u64(seed);
        let registers = subject.machine.register_bytes() as usize;
        let mut bits = vec![0; registers + subject.frame_bytes as usize];
        random.fill_bytes(&mut bits);
        let mut original = Original::new(subject, (0, Origin::Zeros));
        original.physical =
            bits[..registers].iter().map(|&bits| Some((bits, Origin::Entry))).collect();
        let storage = bits
            .into_iter()
            .map(|bits| Byte { bits, origin: Origin::Entry, writer: Writer::Nobody })
            .collect();
        Self { subject, seed, random, original, storage, last_run: FxHashMap::default() }
    }

    /// Runs block after block, for as long as `choose` picks a successor.
    pub fn follow(
        mut self,
        mut choose: impl FnMut(BlockId) -> Option<u32>,
        watch: &mut Watch,
    ) -> Result<(), Fault> {
        let (mut block, mut path) = (BlockId::new(0), Path::default());
        let mismatch = loop {
            if let Err(mismatch) = self
                .subject
                .function
                .packets(block)
                .try_for_each(|packet| self.packet(packet, watch))
            {
                break mismatch;
            }
            let Some(choice) = choose(block) else { return Ok(()) };
            path.0.push(choice);
            match self.edge(block, choice as usize, watch) {
                Ok(target) => block = target,
                Err(mismatch) => break mismatch,
            }
        };
        Err(mismatch.explain(self.subject, path))
    }

    /// What a location holds, in a few words.
    pub fn describe(&self, location: Location) -> String {
        let Subject { machine, function, .. } = *self.subject;
        let held = self.load(location);
        let is_held = |bytes: &Bytes| {
            let same = |(byte, have): (&Option<(u8, Origin)>, &Byte)| {
                *byte == Some((have.bits, have.origin))
            };
            bytes.len() <= held.len() && bytes.iter().zip(&held).all(same)
        };
        let mut values: Vec<Value> = self
            .original
            .values
            .iter()
            .filter(|(_, bytes)| is_held(bytes))
            .map(|(&value, _)| value)
            .collect();
        values.sort_unstable();
        match held[0].origin {
            _ if !values.is_empty() => {
                values.iter().map(Value::to_string).collect::<Vec<_>>().join(" = ")
            }
            Origin::Entry => String::new(),
            Origin::Rubbish => "rubbish".into(),
            Origin::Zeros => "zeros".into(),
            Origin::Def(inst, operand, _) => {
                let operand = &function.insts[inst].operands[usize::from(operand)];
                format!("from {}", crate::rules::operand_name(machine, operand))
            }
        }
    }

    fn addresses(&self, location: Location) -> Vec<usize> {
        let machine = self.subject.machine;
        match location {
            Location::None => Vec::new(),
            Location::Reg(reg) => register_bytes(machine, reg).collect(),
            Location::Slot(slot) => {
                let start = (machine.register_bytes() + self.subject.offset(slot)) as usize;
                (start..start + usize::from(slot.bytes)).collect()
            }
        }
    }

    fn load(&self, location: Location) -> Vec<Byte> {
        self.addresses(location).into_iter().map(|at| self.storage[at]).collect()
    }

    fn filler(&mut self, zero: bool) -> (u8, Origin) {
        if zero { (0, Origin::Zeros) } else { (self.random.next_u32() as u8, Origin::Rubbish) }
    }

    /// Writes a location. Bytes that `bytes` lacks become rubbish.
    fn store(&mut self, location: Location, bytes: &[Option<(u8, Origin)>], writer: Writer) {
        for (index, at) in self.addresses(location).into_iter().enumerate() {
            let (bits, origin) =
                bytes.get(index).copied().flatten().unwrap_or_else(|| self.filler(false));
            self.storage[at] = Byte { bits, origin, writer };
        }
        for &(span, rest) in
            location.reg().iter().flat_map(|&reg| &self.subject.machine[reg].side_effects)
        {
            for at in span.start..span.start + span.bytes {
                let (bits, origin) = self.filler(rest == Rest::Zeroing);
                self.storage[at as usize] = Byte { bits, origin, writer };
            }
        }
    }

    fn spoil(&mut self, units: UnitSet, writer: Writer) {
        for at in unit_bytes(self.subject.machine, units) {
            let (bits, origin) = self.filler(false);
            self.storage[at] = Byte { bits, origin, writer };
        }
    }

    fn compare(
        &self,
        (inst, operand): (InstId, usize),
        site: Site,
        location: Location,
        wanted: &Bytes,
    ) -> Result<(), Mismatch> {
        let found = self.load(location);
        let differs = |(want, have): (&Option<(u8, Origin)>, &Byte)| {
            want.is_some_and(|(bits, _)| bits != have.bits)
        };
        match wanted.iter().zip(&found).position(differs) {
            None => Ok(()),
            Some(byte) => {
                Err(Mismatch { inst, operand, site, location, byte, wanted: wanted.clone(), found })
            }
        }
    }

    /// The bytes that an instruction which is no copy writes to one operand.
    fn result(&mut self, id: InstId, index: usize) -> Bytes {
        let Subject { machine, function, .. } = *self.subject;
        let inst = &function.insts[id];
        let mut bits = vec![0; function.operand_bytes(machine, &inst.operands[index]).len()];
        match (inst.kind, inst.immediate) {
            (InstKind::Constant, Some(immediate)) => {
                bits.fill(if immediate < 0 { 0xff } else { 0 });
                bits.iter_mut().zip(immediate.to_le_bytes()).for_each(|(byte, low)| *byte = low);
            }
            (InstKind::Remat, _) if inst.operands.len() == 1 => {
                let identity = std::hash::BuildHasher::hash_one(
                    &FxBuildHasher,
                    (&inst.opcode, inst.immediate, bits.len(), self.seed),
                );
                SplitMix64::seed_from_u64(identity).fill_bytes(&mut bits);
            }
            _ => self.random.fill_bytes(&mut bits),
        }
        (0..)
            .zip(bits)
            .map(|(byte, bits)| Some((bits, Origin::Def(id, index as u16, byte))))
            .collect()
    }

    fn packet(
        &mut self,
        packet: std::ops::Range<InstId>,
        watch: &mut Watch,
    ) -> Result<(), Mismatch> {
        let Subject { machine, function, allocation, .. } = *self.subject;
        self.subject
            .edits_before(packet.start)
            .try_for_each(|(id, edit)| self.edit(id, edit, watch))?;
        let (mut defs, mut stores) = (Vec::new(), Vec::new());
        let ids = (packet.start.index()..packet.end.index()).map(InstId::new);
        for id in ids.clone() {
            let (inst, locations) = (&function.insts[id], &allocation.locations[id]);
            let kept = allocation.forms[id] != Form::Deleted;
            let mut operands: Vec<Bytes> =
                inst.operands.iter().map(|operand| self.original.read(operand)).collect();
            for (index, operand) in inst.operands.iter().enumerate() {
                if kept && !operand.new {
                    self.compare(
                        (id, index),
                        Site::Operand(id, index),
                        locations[index],
                        &operands[index],
                    )?;
                }
                if !operand.writes() {
                    continue;
                }
                let is_copy = inst.kind == InstKind::Copy;
                operands[index] =
                    if is_copy { operands[index + 1].clone() } else { self.result(id, index) };
                defs.push((operand, operands[index].clone()));
                if kept {
                    let bytes = if is_copy {
                        self.carried(locations[index + 1])
                    } else {
                        operands[index].clone()
                    };
                    stores.push((locations[index], bytes, Writer::Inst(id)));
                }
            }
            if inst.kind == InstKind::Remat {
                self.last_run.insert(id, operands);
            }
        }
        for id in ids.clone() {
            self.original.clobber(&function.insts[id]);
            if allocation.forms[id] != Form::Deleted {
                self.spoil(destroyed_by(machine, &function.insts[id]), Writer::Inst(id));
            }
        }
        self.original.write(&defs);
        for (location, bytes, writer) in stores {
            self.store(location, &bytes, writer);
        }
        ids.for_each(|id| watch(self, Site::Inst(id)));
        Ok(())
    }

    fn carried(&self, from: Location) -> Bytes {
        self.load(from).into_iter().map(|byte| Some((byte.bits, byte.origin))).collect()
    }

    fn edge(
        &mut self,
        block: BlockId,
        index: usize,
        watch: &mut Watch,
    ) -> Result<BlockId, Mismatch> {
        let function = self.subject.function;
        self.subject
            .edits_on(block, index)
            .try_for_each(|(id, edit)| self.edit(id, edit, watch))?;
        let edge = &function.blocks[block].succs[index];
        self.original.take(edge);
        watch(self, Site::Block(edge.target));
        Ok(edge.target)
    }

    fn edit(&mut self, id: EditId, edit: &Edit, watch: &mut Watch) -> Result<(), Mismatch> {
        match edit {
            Edit::Move(Move { to, from, extend, via, .. }) => {
                let mut bytes = self.carried(*from);
                if *extend == Some(Extend::Zext) {
                    bytes.resize(
                        self.subject.machine.location_bytes(*to) as usize,
                        Some((0, Origin::Zeros)),
                    );
                }
                self.store(*to, &bytes, Writer::Edit(id));
                for &reg in via {
                    self.spoil(self.subject.machine[reg].footprint, Writer::Edit(id));
                }
            }
            Edit::Remat(remat) => self.remat(id, remat)?,
            _ => unreachable!("the rules admit no other edit"),
        }
        watch(self, Site::Edit(id));
        Ok(())
    }

    fn remat(
        &mut self,
        id: EditId,
        Remat { inst: original, locations }: &Remat,
    ) -> Result<(), Mismatch> {
        let inst = &self.subject.function.insts[*original];
        let def = inst.operands.iter().position(Operand::writes).expect("a remat has a def");
        // Before the original has run there is nothing to compare with, and no result to give.
        let result = match self.last_run.get(original) {
            _ if inst.operands.len() == 1 => self.result(*original, def),
            None => Vec::new(),
            Some(operands) => {
                for index in (0..operands.len()).filter(|&index| index != def) {
                    self.compare(
                        (*original, index),
                        Site::Edit(id),
                        locations[index],
                        &operands[index],
                    )?;
                }
                operands[def].clone()
            }
        };
        self.spoil(destroyed_by(self.subject.machine, inst), Writer::Edit(id));
        self.store(locations[def], &result, Writer::Edit(id));
        Ok(())
    }
}
