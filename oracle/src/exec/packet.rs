//! The code of one packet, or lone instruction, between its probes. In order, it:
//!
//! 1. probes each input;
//! 2. feeds the operands whose own bits would trap, and probes again the inputs that this changed;
//! 3. runs the real instructions;
//! 4. gives the fed operands their own bits back;
//! 5. runs the stand-ins;
//! 6. probes each result.
//!
//! A *stand-in* takes the place of an instruction that the processor does not have, such as inline
//! assembly. It is code that fills the instruction's clobbers and defs with bits from the tape.

use std::hash::BuildHasher;

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use regproof_ir::{Inst, InstKind, Rest, abi};
use rustc_hash::FxBuildHasher;

use super::binding::Binding;
use super::bits::extended_byte;
use super::isa::Convention;
use super::op::{Feed, Op};
use super::placed::{Feeding, Labels, Placed};
use super::plan::{Cell, Member, Probes, RegisterStep, Step};
use super::probe::StepWriter;
use super::register::{Place, Register};
use super::text::asm;
use super::unrunnable::Unrunnable;

/// The most memory that an instruction touches beyond its pointer and its offset.
const POINTER_REACH: u32 = 128;
/// The most that an instruction multiplies its immediate by, to make an offset.
const MAX_OFFSET_SCALE: u32 = 8;

/// The label of the function that every call of this convention goes to.
pub fn callee_label(convention: &Convention) -> String {
    format!("rp_{}", convention.name)
}

/// The result of a rematerializable instruction that the processor does not have. It is the same
/// for every repeat.
pub fn stand_in_result(inst: &Inst, bytes: usize) -> Vec<u8> {
    if let (InstKind::Constant, Some(value)) = (inst.kind, inst.immediate) {
        return (0..bytes).map(|index| extended_byte(value, index)).collect();
    }
    let identity = FxBuildHasher.hash_one((&inst.opcode, inst.immediate));
    let mut result = vec![0; bytes];
    SplitMix64::seed_from_u64(identity).fill_bytes(&mut result);
    result
}

/// The step and the code of a packet. `next_label` is one that nothing else uses.
pub fn write(
    binding: &Binding,
    mut packet: Vec<Placed>,
    next_label: String,
) -> Result<StepWriter, Unrunnable> {
    let mut callee = None;
    let mut step = Step::default();
    if let Some(convention) = packet.iter().find_map(|placed| placed.inst.call) {
        callee = Some(binding.convention(convention)?);
        // A callee fills the registers from the start of its caller's step.
        step = RegisterStep::new(binding.isa).step;
    }
    let feedings = settle_feedings(binding, &mut packet);
    for placed in &packet {
        let operands = vec![Probes::default(); placed.places.len()];
        step.members.push(Member { id: placed.id, op: placed.op, operands });
    }

    let mut writer = PacketWriter {
        binding,
        packet: &packet,
        feedings: &feedings,
        labels: Labels { next: next_label, callee: callee.as_ref().map(callee_label) },
        callee,
        code: StepWriter::new(binding.isa, step),
    };
    let displaced = writer.probe_inputs();
    writer.feed();
    writer.write_real_instructions();
    writer.put_back(&displaced);
    for placed in &packet {
        writer.write_stand_in(placed)?;
    }
    writer.probe_results();
    Ok(writer.code)
}

/// Decides what to feed, and gives a stand-in to each instruction that then can't really run.
fn settle_feedings(binding: &Binding, packet: &mut [Placed]) -> Vec<Feeding> {
    // A repeat must give what the original gave, so no input of a remat may be fed.
    let mut remat_inputs = Vec::new();
    for placed in packet.iter().filter(|placed| placed.inst.is_remat()) {
        remat_inputs.extend(placed.reads().map(|(_, place)| place));
    }

    let mut settled: Vec<Feeding> = Vec::new();
    for index in 0..packet.len() {
        let placed = &packet[index];
        let own = placed.feedings();
        // One place may need two things, as when a divisor is also half of the dividend.
        let clashes = |feeding: &Feeding| {
            let mut others = settled.iter().chain(&own);
            others.any(|other| other != feeding && other.place.meets(feeding.place))
                || remat_inputs.iter().any(|input| input.meets(feeding.place))
        };
        if !own.iter().any(clashes) && !reads_from_stand_in(binding, placed, packet) {
            settled.extend(own);
        } else if placed.inst.call.is_some() {
            packet[index].op = Some(binding.isa.direct_call());
        } else {
            packet[index].op = None;
        }
    }
    settled
}

/// Whether it has a `new` use whose producer is no real instruction, and so is not in its packet.
fn reads_from_stand_in(binding: &Binding, placed: &Placed, packet: &[Placed]) -> bool {
    for operand in placed.inst.operands.iter().filter(|operand| operand.new) {
        if let Some((producer, _)) = binding.function.producer(placed.id, operand)
            && packet.iter().any(|other| other.id == producer && other.op.is_none())
        {
            return true;
        }
    }
    false
}

/// An input that is fed, and the cell that keeps its own bits meanwhile.
struct Displaced {
    place: Place,
    cell: Cell,
}

/// The members of its step are the instructions of `packet`, in the same order.
struct PacketWriter<'a> {
    binding: &'a Binding<'a>,
    packet: &'a [Placed<'a>],
    feedings: &'a [Feeding],
    labels: Labels,
    /// The convention of the packet's call, if it has one.
    callee: Option<Convention>,
    code: StepWriter,
}

impl PacketWriter<'_> {
    fn probe_inputs(&mut self) -> Vec<Displaced> {
        let mut displaced = Vec::new();
        for (member, placed) in self.packet.iter().enumerate() {
            for (index, place) in placed.reads() {
                let cell = self.code.probe(place);
                let probes = &mut self.code.step.members[member].operands[index];
                probes.found = Some(cell);
                probes.read = Some(cell);
                if self.feedings.iter().any(|feeding| feeding.place == place) {
                    displaced.push(Displaced { place, cell });
                }
            }
        }
        displaced
    }

    fn feed(&mut self) {
        if let Some(bytes) = self.memory_needed() {
            self.code.step.memory = Some(self.code.step.new_cell(bytes));
        }
        for &feeding in self.feedings {
            self.feed_place(feeding);
        }
        // Any input that shares a register or a slot with a fed one has changed with it.
        for (member, placed) in self.packet.iter().enumerate() {
            for (index, place) in placed.reads() {
                if self.feedings.iter().any(|feeding| feeding.place.meets(place)) {
                    let cell = self.code.probe(place);
                    self.code.step.members[member].operands[index].read = Some(cell);
                }
            }
        }
    }

    /// How many bytes the packet's pointers must point at, if it has any.
    fn memory_needed(&self) -> Option<u32> {
        let mut needed = None;
        for placed in self.packet {
            if placed.op.is_some_and(|op| op.needs(Feed::Pointer)) {
                let offset = MAX_OFFSET_SCALE * placed.inst.immediate.unwrap_or(0) as u32;
                needed = needed.max(Some(offset + POINTER_REACH));
            }
        }
        needed
    }

    fn feed_place(&mut self, Feeding { place, feed }: Feeding) {
        if let Feed::Bytes(bytes) = feed {
            let mut contents = bytes.to_vec();
            contents.resize(place.bytes() as usize, 0);
            let cell = self.code.step.new_preset(contents);
            self.code.fill(place, cell);
            return;
        }
        let isa = self.binding.isa;
        let labels = &self.labels;
        let memory = self.code.step.memory;
        let load_address = |out: &mut _, register| match feed {
            Feed::Pointer => {
                isa.point_at_tape(out, register, memory.expect("a pointer has memory").offset);
            }
            Feed::Next => isa.point_at_label(out, register, &labels.next),
            Feed::Callee => isa.point_at_label(out, register, labels.callee()),
            Feed::Bytes(_) => unreachable!("bytes are no address"),
        };
        match place {
            Place::Register(register) => load_address(&mut self.code.out, register),
            Place::Memory { address, .. } => self.code.with_borrowed_register(|out, borrowed| {
                load_address(out, borrowed);
                isa.store(out, borrowed, address);
            }),
        }
    }

    fn write_real_instructions(&mut self) {
        let isa = self.binding.isa;
        let ops = || self.packet.iter().filter_map(|placed| placed.op);
        let brackets = if ops().count() > 1 { isa.facts().packet_brackets } else { None };
        self.code.out.own(|out| {
            if let Some([open, _]) = brackets {
                out.line(open);
            }
            for placed in self.packet {
                if placed.inst.kind == InstKind::Copy
                    && let [Some(to), Some(from)] = placed.places[..]
                {
                    // The one copy between slots that the rules admit stands for no code.
                    if !(to.is_memory() && from.is_memory()) {
                        isa.edit(out, to, from, None, &[]);
                    }
                } else if let Some(op) = placed.op {
                    out.lines(&placed.assembly(isa, op, &self.labels));
                }
            }
            if let Some([_, close]) = brackets {
                out.line(close);
            }
        });
        if ops().any(Op::needs_next_label) {
            self.code.out.label(&self.labels.next);
        }
    }

    /// Gives back their own bits to the fed inputs that would still have them, had they not been fed.
    fn put_back(&mut self, displaced: &[Displaced]) {
        for &Displaced { place, cell } in displaced {
            let is_destroyed_by_call = match (place, &self.callee) {
                (Place::Register(register), Some(callee)) => !callee.preserved.contains(&register),
                _ => false,
            };
            let mut defs = self.packet.iter().flat_map(Placed::writes);
            if !is_destroyed_by_call && !defs.any(|(_, def)| def.meets(place)) {
                self.code.fill(place, cell);
            }
        }
    }

    /// Does what the real instruction, if there is one, has not done.
    fn write_stand_in(&mut self, placed: &Placed) -> Result<(), Unrunnable> {
        let inst = placed.inst;
        if inst.kind == InstKind::Copy {
            return Ok(());
        }
        let first_unwritten = match placed.op {
            // A call's results are not among the operands of the real instruction.
            Some(op) => op.operand_count(),
            None => {
                self.name_in_comment(inst);
                self.scramble_clobbers(inst)?;
                0
            }
        };
        // The arguments are whatever their places hold on entry.
        if placed.id < abi::body_start(self.binding.function) {
            return Ok(());
        }
        let mut defs =
            Vec::from_iter(placed.writes().filter(|&(index, _)| index >= first_unwritten));
        // Two physical defs may overlap, and the narrower must not zero the rest of the wider.
        defs.sort_by_key(|(_, place)| place.bytes());
        for (index, place) in defs {
            // A load would zero the rest of the register, which a caller or a callee need not.
            if let Place::Register(register) = place
                && abi::rest_after_def(inst, &inst.operands[index], Rest::Zeroing) != Rest::Zeroing
            {
                self.scramble_alone(register);
                continue;
            }
            let cell = if inst.is_remat() {
                self.code.step.new_preset(stand_in_result(inst, place.bytes() as usize))
            } else {
                self.code.step.new_cell(place.bytes())
            };
            self.code.fill(place, cell);
        }
        Ok(())
    }

    fn name_in_comment(&mut self, inst: &Inst) {
        // An opcode may be any text, and must not end the comment.
        let is_safe = |&c: &char| c.is_ascii_alphanumeric() || c == '_';
        let opcode: String = inst.opcode.chars().filter(is_safe).collect();
        self.code.out.own(|out| asm!(out, "/* {opcode} */"));
    }

    fn scramble_clobbers(&mut self, inst: &Inst) -> Result<(), Unrunnable> {
        for &reg in inst.clobbers.iter().chain(self.binding.machine.scratch()) {
            for member in self.binding.writable(reg)?.members() {
                // A zero register lies in no whole one, and nothing changes it.
                if self.binding.whole_register(member).is_some() {
                    let random = self.code.step.new_cell(member.bytes);
                    self.code.fill(Place::Register(member), random);
                }
            }
        }
        Ok(())
    }

    /// Fills a register with random bits, with none of the side effects of a write to it.
    fn scramble_alone(&mut self, register: Register) {
        for member in register.members() {
            if let Some(whole) = self.binding.whole_register(member) {
                self.code.scramble(member, whole);
            }
        }
    }

    fn probe_results(&mut self) {
        for (member, placed) in self.packet.iter().enumerate() {
            // What these give is known beforehand, and is checked where it is read.
            let is_foreseen = placed.inst.kind == InstKind::Copy
                || (placed.inst.is_remat() && placed.op.is_none());
            if is_foreseen {
                continue;
            }
            for (index, place) in placed.writes() {
                let cell = self.code.probe(place);
                self.code.step.members[member].operands[index].written = Some(cell);
            }
        }
    }
}
