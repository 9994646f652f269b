//! Interprets the unallocated function along a run's path, and holds the tape to it.
//!
//! Where the original does not fix a result, as with a stand-in or an undefined input, the result
//! is whatever the tape shows, and every later read must find that.

use crate::interp::Original;
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use regproof_ir::{BlockId, Edit, Inst, InstId, InstKind, Location, Operand, Site};
use regproof_ir::{Fault, Path, Rule, operand_name};
use rustc_hash::FxHashMap;

use super::emit::Emitted;
use super::isa::Place;
use super::op::{Bits, Op, Partial};
use super::packet::stand_in_result;
use super::plan::{Cell, Member, Step};
use super::tape::{Event, Run, events};

type Bytes = Vec<Option<u8>>;

/// A step's bytes, before the run and after it.
#[derive(Clone, Copy)]
struct Window<'t> {
    step: &'t Step,
    before: &'t [u8],
    after: &'t [u8],
}

impl<'t> Window<'t> {
    fn get(&self, cell: Cell) -> &'t [u8] {
        &self.after[cell.range()]
    }
}

struct Comparison<'a> {
    emitted: &'a Emitted<'a>,
    original: Original<'a, u8>,
    /// The inputs of each rematerializable instruction when it last ran.
    last_run: FxHashMap<InstId, Vec<Bytes>>,
    random: SplitMix64,
}

fn hex<B: Copy + Into<Option<u8>>>(bytes: &[B]) -> String {
    let digits = |&byte: &B| byte.into().map_or("??".into(), |byte| format!("{byte:02x}"));
    std::iter::once("0x".into()).chain(bytes.iter().rev().map(digits)).collect()
}

fn defined(bytes: &[u8]) -> Bytes {
    bytes.iter().copied().map(Some).collect()
}

/// The first fault that a run shows. `after` is its memory when it ended.
pub fn compare(emitted: &Emitted, run: &Run, after: &[u8]) -> Result<(), Fault> {
    let (function, mut start) = (emitted.subject.parts().1, after.len());
    let (registers, cells) = Step::for_registers(emitted.isa);
    let mut open = |step| {
        let step: &Step = step;
        start -= step.bytes as usize;
        Window { step, before: &run.memory[start..], after: &after[start..] }
    };
    let (on_entry, named) = (open(&registers), open(&emitted.steps[&Site::Function]));
    let mut comparison = Comparison {
        emitted,
        original: Original::new(emitted.subject, 0),
        last_run: FxHashMap::default(),
        random: SplitMix64::seed_from_u64(after.len() as u64),
    };
    for &(reg, cell) in &emitted.entry {
        comparison.original.set_register(reg, &defined(named.get(cell)));
    }
    let (mut block, mut walked) = (BlockId::new(0), 0);
    for choice in run.path.0.iter().copied().map(Some).chain([None]) {
        for event in events(emitted, block, choice) {
            let result = match event {
                Event::Step(site) => comparison.step(site, open(&emitted.steps[&site])),
                Event::Edge(from, edge) => {
                    let edge = &function.blocks[from].succs[edge as usize];
                    comparison.original.take(edge);
                    (block, walked) = (edge.target, walked + 1);
                    Ok(())
                }
            };
            if let Err(mut fault) = result {
                fault.path = Some(Path(run.path.0[..walked].to_vec()));
                return Err(fault);
            }
        }
    }
    let on_exit = open(&registers);
    for &kept in &emitted.preserved {
        let cell = cells
            .iter()
            .find(|(whole, _)| whole.meets(kept))
            .expect("it lies in a whole register")
            .1;
        let [before, after] =
            [on_entry, on_exit].map(|window| window.get(Cell { bytes: kept.bytes, ..cell }));
        if before != after {
            let name = emitted.isa.operand(Place::Register(kept), None, "");
            let message = format!(
                "when run, the function returns with callee-saved {name} changed from {} to {}",
                hex(before),
                hex(after)
            );
            return Err(Fault::new(Rule::CalleeSaved, Site::Function, message));
        }
    }
    Ok(())
}

impl<'a> Comparison<'a> {
    fn step(&mut self, site: Site, window: Window) -> Result<(), Fault> {
        let (_, function, allocation) = self.emitted.subject.parts();
        match site {
            Site::Inst(first) => {
                let joined = (first.index() + 1..function.insts.len()).map(InstId::new);
                let ids = std::iter::once(first)
                    .chain(joined.take_while(|&id| function.insts[id].joined));
                self.packet(&ids.collect::<Vec<_>>(), window)
            }
            Site::Edit(id) => match (&allocation.edits[id].1, &window.step.members[..]) {
                (Edit::Remat(remat), [member]) => match self.last_run.get(&remat.inst) {
                    Some(wanted) => {
                        self.reads(member, wanted, &remat.locations, Some(site), window)
                    }
                    None => Ok(()),
                },
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    fn packet(&mut self, ids: &[InstId], window: Window) -> Result<(), Fault> {
        let (_, function, allocation) = self.emitted.subject.parts();
        let (mut defs, mut stores) = (Vec::<(&Operand, Bytes)>::new(), Vec::new());
        for &id in ids {
            let inst = &function.insts[id];
            let inputs: Vec<Bytes> =
                inst.operands.iter().map(|operand| self.original.read(operand)).collect();
            let member = window.step.members.iter().find(|member| member.id == id);
            if let Some(member) = member {
                self.reads(member, &inputs, &allocation.locations[id], None, window)?;
                stores.extend(self.computes(member, window)?);
            }
            for (index, operand) in
                inst.operands.iter().enumerate().filter(|(_, operand)| operand.writes())
            {
                let bytes = match member.and_then(|member| member.operands[index].written) {
                    _ if inst.kind == InstKind::Copy => inputs[index + 1].clone(),
                    _ if inst.is_remat() => self.repeatable(inst, &inputs, index),
                    Some(cell) => defined(window.get(cell)),
                    None => {
                        inputs[index].iter().map(|_| Some(self.random.next_u32() as u8)).collect()
                    }
                };
                defs.push((operand, bytes));
            }
            if inst.kind == InstKind::Remat {
                self.last_run.insert(id, inputs);
            }
        }
        if let Some(cell) = window.step.memory {
            let mut wanted: Vec<Partial> =
                window.before[cell.range()].iter().copied().map(Partial::of).collect();
            stores.into_iter().for_each(|(at, byte)| wanted[at] = byte);
            if !wanted.iter().zip(window.get(cell)).all(|(wanted, &found)| wanted.admits(found)) {
                let message = format!(
                    "when run, `{}` does not store what the original does",
                    function.insts[ids[0]].opcode
                );
                return Err(Fault::new(Rule::WrongResult, Site::Inst(ids[0]), message));
            }
        }
        ids.iter().for_each(|&id| self.original.clobber(&function.insts[id]));
        self.original.write(&defs);
        Ok(())
    }

    /// Checks that an instruction, or the edit that repeats it, found its inputs.
    fn reads(
        &self,
        member: &Member,
        wanted: &[Bytes],
        locations: &[Location],
        edit: Option<Site>,
        window: Window,
    ) -> Result<(), Fault> {
        let (machine, function, _) = self.emitted.subject.parts();
        let inst = &function.insts[member.id];
        for (index, probes) in member.operands.iter().enumerate() {
            let Some(found) = probes.found.map(|cell| window.get(cell)) else { continue };
            if wanted[index]
                .iter()
                .zip(found)
                .any(|(want, have)| want.is_some_and(|want| want != *have))
            {
                let (name, place) = (
                    operand_name(machine, &inst.operands[index]),
                    machine.location_name(locations[index]),
                );
                let message = format!(
                    "when run, {}`{}` reads {name} from {place}, but {place} holds {}, not {}",
                    if edit.is_some() { "the remat of " } else { "" },
                    inst.opcode,
                    hex(found),
                    hex(&wanted[index]),
                );
                let mut fault = Fault::new(
                    Rule::WrongValue,
                    edit.unwrap_or(Site::Operand(member.id, index)),
                    message,
                );
                fault.labels[0].text = format!("expected {name}");
                return Err(fault);
            }
        }
        Ok(())
    }

    fn evaluate(&self, op: &Op, inst: &Inst, inputs: Vec<Vec<u8>>, memory: &[u8]) -> Bits {
        let (machine, function, _) = self.emitted.subject.parts();
        let unknown =
            |operand| vec![Partial::default(); function.operand_bytes(machine, operand).len()];
        let outputs = inst.operands.iter().map(unknown).collect();
        let immediate = inst.immediate.unwrap_or(0);
        let mut bits =
            Bits { inputs, outputs, immediate, memory: memory.to_vec(), ..Bits::default() };
        (op.compute)(&mut bits);
        bits
    }

    /// Checks that a real instruction computed what the original does, and gives what it stores.
    fn computes(&self, member: &Member, window: Window) -> Result<Vec<(usize, Partial)>, Fault> {
        let (machine, function, _) = self.emitted.subject.parts();
        let (inst, members) = (&function.insts[member.id], &window.step.members);
        let Some(op) = member.op else { return Ok(Vec::new()) };
        let input = |(operand, probes): (&Operand, &super::plan::Probes)| {
            let forwarded = || {
                let (id, index) = function.producer(member.id, operand).filter(|_| operand.new)?;
                members.iter().find(|other| other.id == id)?.operands[index].written
            };
            probes.read.or_else(forwarded).map_or(Vec::new(), |cell| window.get(cell).to_vec())
        };
        let memory = window.step.memory.map_or(&[][..], |cell| &window.before[cell.range()]);
        let bits = self.evaluate(
            op,
            inst,
            inst.operands.iter().zip(&member.operands).map(input).collect(),
            memory,
        );
        for (index, (operand, probes)) in inst.operands.iter().zip(&member.operands).enumerate() {
            // Of two predicated writes of one value, the place shows only one.
            let overwritten = members.iter().any(|other| {
                let writes = function.insts[other.id]
                    .operands
                    .iter()
                    .any(|def| def.writes() && def.var == operand.var);
                other.id != member.id && writes && (bits.skipped || other.op.is_none())
            });
            let Some(found) = probes.written.filter(|_| !overwritten).map(|cell| window.get(cell))
            else {
                continue;
            };
            if !bits.outputs[index].iter().zip(found).all(|(wanted, &found)| wanted.admits(found)) {
                let wanted: Bytes = bits.outputs[index]
                    .iter()
                    .map(|byte| (byte.known != 0).then_some(byte.bits))
                    .collect();
                let name = operand_name(machine, operand);
                let message = format!(
                    "when run, `{}` gives {name} as {}, where the original gives {}",
                    inst.opcode,
                    hex(found),
                    hex(&wanted)
                );
                return Err(Fault::new(
                    Rule::WrongResult,
                    Site::Operand(member.id, index),
                    message,
                ));
            }
        }
        Ok(bits.stores)
    }

    /// The result of a rematerializable instruction, which its inputs alone decide. So it is
    /// undefined if one of them is.
    fn repeatable(&self, inst: &Inst, inputs: &[Bytes], def: usize) -> Bytes {
        let (machine, function, _) = self.emitted.subject.parts();
        let op = Op::of(self.emitted.isa, machine, function, inst)
            .filter(|_| inst.kind != InstKind::Constant);
        let Some(op) = op else { return defined(&stand_in_result(inst, inputs[def].len())) };
        let known = |(index, bytes): (usize, &Bytes)| {
            if index == def { Some(Vec::new()) } else { bytes.iter().copied().collect() }
        };
        match inputs
            .iter()
            .enumerate()
            .map(known)
            .collect::<Option<_>>()
            .filter(|_| op.feeds.is_empty())
        {
            Some(known) => {
                let result = &self.evaluate(op, inst, known, &[]).outputs[def];
                result.iter().map(|byte| (byte.known == 0xff).then_some(byte.bits)).collect()
            }
            None => vec![None; inputs[def].len()],
        }
    }
}
