//! Interprets the unallocated function along a run's path, and holds the tape to it.
//!
//! Where the original does not fix a result, as with a stand-in or an undefined input, the result
//! is whatever the tape shows, and every later read must find that.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use regproof_ir::{
    BlockId, Edit, EditId, Fault, Function, Inst, InstId, InstKind, Location, Machine, Operand,
    Path, Rule, Site, UnitSet, abi, operand_name,
};
use regproof_kernel::interp::{Def, Original};
use rustc_hash::FxHashMap;

use super::bits::{Bits, PartialByte, Store};
use super::emit::{Emitted, StepId};
use super::op::Op;
use super::packet::stand_in_result;
use super::plan::{Cell, Member, RegisterStep, Step};
use super::register::Place;
use super::tape::{Event, Run, events};

/// Bytes of the original program. One that is `None` is undefined, and so agrees with any.
type Bytes = Vec<Option<u8>>;

/// The first fault that a run shows. `after` is its memory when it ended.
pub fn compare(emitted: &Emitted, run: &Run, after: &[u8]) -> Result<(), Fault> {
    debug_assert_eq!(run.memory.len(), after.len());
    let function = emitted.binding.function;
    let registers = RegisterStep::new(emitted.isa);
    let mut tape = TapeReader { before: &run.memory, after, position: after.len() };
    let on_entry = tape.open(&registers.step);
    let mut comparison = Comparison::new(emitted, after.len() as u64);
    comparison.enter(tape.open(&emitted.steps[&StepId::Entry]));

    let mut block = BlockId::new(0);
    // The last block of the path is left by no edge.
    for edges_taken in 0..=run.path.0.len() {
        let edge = run.path.0.get(edges_taken).map(|&index| index as usize);
        for event in events(emitted, block, edge) {
            match event {
                Event::Step(id) => {
                    if let Err(mut fault) = comparison.step(id, tape.open(&emitted.steps[&id])) {
                        fault.path = Some(Path(run.path.0[..edges_taken].to_vec()));
                        return Err(fault);
                    }
                }
                Event::Edge { from, index } => {
                    let edge = &function.blocks[from].succs[index];
                    comparison.original.take(edge);
                    block = edge.target;
                }
            }
        }
    }

    let on_return = tape.open(&registers.step);
    debug_assert_eq!(tape.position, run.stack_bytes as usize);
    check_callee_saved(emitted, &registers, on_entry, on_return)
}

fn check_callee_saved(
    emitted: &Emitted,
    registers: &RegisterStep,
    on_entry: Window,
    on_return: Window,
) -> Result<(), Fault> {
    for &register in &emitted.preserved {
        let cell = registers.cell_of(register);
        let before = on_entry.after(cell);
        let after = on_return.after(cell);
        if before != after {
            let message = format!(
                "when run, the function returns with callee-saved {} changed from {} to {}",
                emitted.isa.operand(Place::Register(register), None, ""),
                hex(before),
                hex(after)
            );
            return Err(Fault::new(Rule::CalleeSaved, Site::Function, message));
        }
    }
    Ok(())
}

/// Goes down the memory of a run step by step, as the code did.
struct TapeReader<'t> {
    before: &'t [u8],
    after: &'t [u8],
    /// Where the step that was opened last starts.
    position: usize,
}

impl<'t> TapeReader<'t> {
    fn open(&mut self, step: &'t Step) -> Window<'t> {
        let end = self.position;
        self.position -= step.bytes as usize;
        let range = self.position..end;
        Window { step, before: &self.before[range.clone()], after: &self.after[range] }
    }
}

/// A step's bytes, before the run and after it.
#[derive(Clone, Copy)]
struct Window<'t> {
    step: &'t Step,
    before: &'t [u8],
    after: &'t [u8],
}

impl<'t> Window<'t> {
    fn before(&self, cell: Cell) -> &'t [u8] {
        &self.before[cell.range()]
    }

    fn after(&self, cell: Cell) -> &'t [u8] {
        &self.after[cell.range()]
    }
}

/// What an instruction's inputs are read for.
#[derive(Clone, Copy)]
enum Reader {
    Original,
    Remat(EditId),
}

struct Comparison<'a> {
    emitted: &'a Emitted<'a>,
    machine: &'a Machine,
    function: &'a Function,
    original: Original<'a, u8>,
    /// The inputs of each rematerializable instruction when it last ran.
    last_inputs: FxHashMap<InstId, Vec<Bytes>>,
    /// Makes up the results of deleted instructions, which no place should then be found to hold.
    random: SplitMix64,
}

impl<'a> Comparison<'a> {
    fn new(emitted: &'a Emitted<'a>, seed: u64) -> Self {
        Self {
            emitted,
            machine: emitted.binding.machine,
            function: emitted.binding.function,
            original: Original::new(emitted.subject, 0),
            last_inputs: FxHashMap::default(),
            random: SplitMix64::seed_from_u64(seed),
        }
    }

    fn enter(&mut self, window: Window) {
        for &(reg, cell) in &self.emitted.entry_cells {
            self.original.set_register(reg, &defined(window.after(cell)));
        }
    }

    fn step(&mut self, id: StepId, window: Window) -> Result<(), Fault> {
        match id {
            StepId::Packet(first) => self.packet(first, window),
            StepId::Remat(edit) => self.remat(edit, window),
            StepId::Entry | StepId::Choice(_) => Ok(()),
        }
    }

    /// Checks that a repeat finds the inputs that the original last had. Its result is checked
    /// where it is read.
    fn remat(&self, id: EditId, window: Window) -> Result<(), Fault> {
        let (_, edit) = &self.emitted.subject.allocation().edits[id];
        let (Edit::Remat(remat), [member]) = (edit, &window.step.members[..]) else {
            unreachable!("the step of a remat has its one instruction");
        };
        match self.last_inputs.get(&remat.inst) {
            Some(wanted) => {
                self.check_inputs(member, wanted, &remat.locations, Reader::Remat(id), window)
            }
            None => Ok(()),
        }
    }

    /// Checks a packet, and runs it in the original: all reads, then all clobbers, then all writes.
    fn packet(&mut self, first: InstId, window: Window) -> Result<(), Fault> {
        let function = self.function;
        let joined = function.insts[first + 1..].iter().take_while(|inst| inst.joined).count();
        let ids = (0..=joined).map(|index| first + index);

        let mut by_callee = UnitSet::default();
        for inst in ids.clone().map(|id| &function.insts[id]).filter(|inst| inst.call.is_some()) {
            by_callee |= self.machine.clobbered_by(inst);
        }

        let mut defs: Vec<Def<u8>> = Vec::new();
        let mut stores = Vec::new();
        for id in ids.clone() {
            let inst = &function.insts[id];
            let inputs: Vec<Bytes> =
                inst.operands.iter().map(|operand| self.original.read(operand)).collect();
            // A deleted instruction is no member of the step, but still runs in the original.
            let member = window.step.member(id);
            if let Some(member) = member {
                let locations = &self.emitted.subject.allocation().locations[id];
                self.check_inputs(member, &inputs, locations, Reader::Original, window)?;
                stores.extend(self.check_results(member, window, by_callee)?);
            }
            for (index, operand) in inst.operands.iter().enumerate() {
                if operand.writes() {
                    let probe = member.and_then(|member| member.operands[index].written);
                    let probe = probe.filter(|_| !self.is_lost(id, index, by_callee));
                    let shown = probe.map(|cell| window.after(cell));
                    let bytes = self.result_in_original(inst, &inputs, index, shown);
                    defs.push(Def { inst, operand, bytes });
                }
            }
            if inst.kind == InstKind::Remat {
                self.last_inputs.insert(id, inputs);
            }
        }
        self.check_memory(first, &stores, window)?;

        for id in ids {
            self.original.clobber(&function.insts[id]);
        }
        self.original.write(&defs);
        let packet = first..first + joined + 1;
        self.original.forget(abi::lost_to_callee(self.machine, function, &packet));
        Ok(())
    }

    /// Whether a callee has destroyed a def before its probe, which comes after the packet.
    fn is_lost(&self, inst: InstId, def: usize, by_callee: UnitSet) -> bool {
        let location = self.emitted.subject.allocation().locations[inst][def];
        self.function.insts[inst].call.is_none()
            && location.reg().is_some_and(|reg| self.machine[reg].units.intersects(&by_callee))
    }

    /// What a def gets in the original. `shown` is what its probe recorded, if it has one.
    fn result_in_original(
        &mut self,
        inst: &Inst,
        inputs: &[Bytes],
        def: usize,
        shown: Option<&[u8]>,
    ) -> Bytes {
        if inst.kind == InstKind::Copy {
            inputs[def + 1].clone()
        } else if inst.is_remat() {
            self.repeatable_result(inst, inputs, def)
        } else if let Some(shown) = shown {
            defined(shown)
        } else {
            (0..inputs[def].len()).map(|_| Some(self.random.next_u32() as u8)).collect()
        }
    }

    /// The result of a rematerializable instruction, which its inputs alone decide. So it is
    /// undefined if one of them is.
    fn repeatable_result(&self, inst: &Inst, inputs: &[Bytes], def: usize) -> Bytes {
        let width = inputs[def].len();
        let op = match self.emitted.binding.op(inst) {
            Some(op) if inst.kind != InstKind::Constant => op,
            _ => return defined(&stand_in_result(inst, width)),
        };
        if !op.feeds.is_empty() {
            // It would read the memory or the bytes that the test feeds it, and not the original's.
            return vec![None; width];
        }
        let mut known_inputs = Vec::new();
        for (index, input) in inputs.iter().enumerate() {
            if index == def {
                known_inputs.push(Vec::new());
            } else if let Some(known) = input.iter().copied().collect() {
                known_inputs.push(known);
            } else {
                return vec![None; width];
            }
        }
        let bits = self.evaluate(op, inst, known_inputs, &[]);
        bits.outputs[def].iter().map(|byte| byte.whole()).collect()
    }

    /// Checks that an instruction, or the edit that repeats it, found its inputs.
    fn check_inputs(
        &self,
        member: &Member,
        wanted: &[Bytes],
        locations: &[Location],
        reader: Reader,
        window: Window,
    ) -> Result<(), Fault> {
        let inst = &self.function.insts[member.id];
        for (index, probes) in member.operands.iter().enumerate() {
            let Some(cell) = probes.found else { continue };
            let found = window.after(cell);
            if agrees(&wanted[index], found) {
                continue;
            }
            let (prefix, site) = match reader {
                Reader::Original => ("", Site::Operand(member.id, index)),
                Reader::Remat(edit) => ("the remat of ", Site::Edit(edit)),
            };
            let name = operand_name(self.machine, &inst.operands[index]);
            let place = self.machine.location_name(locations[index]);
            let message = format!(
                "when run, {prefix}`{}` reads {name} from {place}, but {place} holds {}, not {}",
                inst.opcode,
                hex(found),
                hex(&wanted[index]),
            );
            let mut fault = Fault::new(Rule::WrongValue, site, message);
            fault.labels[0].text = format!("expected {name}");
            return Err(fault);
        }
        Ok(())
    }

    /// Checks that a real instruction, in its chosen form, computed what the original does from the
    /// inputs that it had. Gives what it should have stored.
    fn check_results(
        &self,
        member: &Member,
        window: Window,
        by_callee: UnitSet,
    ) -> Result<Vec<Store>, Fault> {
        let Some(op) = member.op else { return Ok(Vec::new()) };
        let inst = &self.function.insts[member.id];
        let mut inputs = Vec::new();
        for index in 0..inst.operands.len() {
            match self.cell_read_by(member, index, window.step) {
                Some(cell) => inputs.push(window.after(cell).to_vec()),
                None => inputs.push(Vec::new()),
            }
        }
        let memory = match window.step.memory {
            Some(cell) => window.before(cell),
            None => &[],
        };
        let bits = self.evaluate(op, inst, inputs, memory);

        for (index, operand) in inst.operands.iter().enumerate() {
            let Some(cell) = member.operands[index].written else { continue };
            if self.is_lost(member.id, index, by_callee) {
                continue;
            }
            // Of two predicated writes of one value, the place shows only one: the other's if this
            // one was skipped, or if the other is a stand-in, which always writes.
            let mut rivals = self.other_writers(member, operand, window.step);
            if rivals.any(|rival| bits.skipped || rival.op.is_none()) {
                continue;
            }
            let found = window.after(cell);
            if !admits(&bits.outputs[index], found) {
                let shown =
                    |byte: &PartialByte| if byte.known == 0 { None } else { Some(byte.bits) };
                let message = format!(
                    "when run, `{}` gives {} as {}, where the original gives {}",
                    inst.opcode,
                    operand_name(self.machine, operand),
                    hex(found),
                    hex(&Bytes::from_iter(bits.outputs[index].iter().map(shown)))
                );
                let site = Site::Operand(member.id, index);
                return Err(Fault::new(Rule::WrongResult, site, message));
            }
        }
        Ok(bits.stores)
    }

    /// The cell with what an operand read. For a `new` use, that is its producer's result.
    fn cell_read_by(&self, member: &Member, index: usize, step: &Step) -> Option<Cell> {
        let operand = &self.function.insts[member.id].operands[index];
        if !operand.new {
            return member.operands[index].read;
        }
        let (producer, def) = self.function.producer(member.id, operand)?;
        step.member(producer)?.operands[def].written
    }

    /// The other instructions of the step that write what `def` does.
    fn other_writers<'s>(
        &self,
        member: &Member,
        def: &Operand,
        step: &'s Step,
    ) -> impl Iterator<Item = &'s Member> {
        step.members.iter().filter(move |other| {
            let mut operands = self.function.insts[other.id].operands.iter();
            other.id != member.id && operands.any(|own| own.writes() && own.var == def.var)
        })
    }

    /// Checks that the memory behind a packet's pointers changed by these stores, and no others.
    fn check_memory(&self, first: InstId, stores: &[Store], window: Window) -> Result<(), Fault> {
        let Some(cell) = window.step.memory else { return Ok(()) };
        let mut wanted =
            Vec::from_iter(window.before(cell).iter().copied().map(PartialByte::exactly));
        for store in stores {
            wanted[store.offset] = store.byte;
        }
        if admits(&wanted, window.after(cell)) {
            return Ok(());
        }
        let opcode = &self.function.insts[first].opcode;
        let message = format!("when run, `{opcode}` does not store what the original does");
        Err(Fault::new(Rule::WrongResult, Site::Inst(first), message))
    }

    fn evaluate(&self, op: &Op, inst: &Inst, inputs: Vec<Vec<u8>>, memory: &[u8]) -> Bits {
        let mut bits = Bits {
            inputs,
            immediate: inst.immediate.unwrap_or(0),
            memory: memory.to_vec(),
            ..Bits::default()
        };
        for operand in &inst.operands {
            let width = self.function.operand_bytes(self.machine, operand).len();
            bits.outputs.push(vec![PartialByte::default(); width]);
        }
        (op.compute)(&mut bits);
        bits
    }
}

fn defined(bytes: &[u8]) -> Bytes {
    bytes.iter().copied().map(Some).collect()
}

/// Whether every defined byte was found.
fn agrees(wanted: &[Option<u8>], found: &[u8]) -> bool {
    debug_assert_eq!(wanted.len(), found.len());
    wanted.iter().zip(found).all(|(wanted, &found)| wanted.is_none_or(|wanted| wanted == found))
}

/// Whether every known bit was found.
fn admits(wanted: &[PartialByte], found: &[u8]) -> bool {
    debug_assert_eq!(wanted.len(), found.len());
    wanted.iter().zip(found).all(|(wanted, &found)| wanted.admits(found))
}

/// Bytes as one number, with `??` for each that is undefined.
fn hex<B: Copy + Into<Option<u8>>>(bytes: &[B]) -> String {
    let mut text = String::from("0x");
    for &byte in bytes.iter().rev() {
        match byte.into() {
            Some(byte) => text += &format!("{byte:02x}"),
            None => text += "??",
        }
    }
    text
}
