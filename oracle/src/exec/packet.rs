//! The code of one packet, or lone instruction, between its probes.
//!
//! An instruction that the processor does not have, such as inline assembly, gets a stand-in: code
//! that fills its clobbers and its defs with bits from the tape.

use std::hash::BuildHasher;

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use regproof_ir::{Form, Inst, InstId, InstKind, Location, Site};
use rustc_hash::FxBuildHasher;

use super::Unrunnable;
use super::emit::Emitted;
use super::isa::{Place, Register};
use super::op::{Feed, Filling, Op, extended_byte};
use super::plan::{Member, Probes, Step};

/// How much memory a pointer needs, besides its immediate times the widest scale.
const REACH: u32 = 128;
const SCALE: u32 = 8;

/// An instruction that runs, with its real places. A register that the test has taken has none.
pub struct Placed<'a> {
    id: InstId,
    inst: &'a Inst,
    form: Form,
    places: Vec<Option<Place>>,
    op: Option<&'static Op>,
}

impl<'a> Placed<'a> {
    pub fn new(
        emitted: &Emitted<'a>,
        id: InstId,
        form: Form,
        locations: &[Location],
    ) -> Result<Self, Unrunnable> {
        let (machine, function, _) = emitted.subject.parts();
        let inst = &function.insts[id];
        let place = |(operand, &location): (&regproof_ir::Operand, _)| {
            emitted.place(location, operand.writes())
        };
        let places =
            inst.operands.iter().zip(locations).map(place).collect::<Result<Vec<_>, _>>()?;
        let op = Op::of(emitted.isa, machine, function, inst)
            .filter(|op| places[..op.operands()].iter().all(Option::is_some));
        Ok(Self { id, inst, form, places, op })
    }

    /// The places in the order of the assembly, which a commuted form changes.
    fn in_order(&self) -> Vec<Option<Place>> {
        let mut places = self.places.clone();
        if let Some((a, b)) = self.inst.commute.filter(|_| self.form.is_commuted()) {
            places.swap(a, b);
        }
        places
    }

    fn feeds(&self) -> Vec<(Place, Feed)> {
        let (places, feeds) = (self.in_order(), self.op.iter().flat_map(|op| op.feeds));
        feeds.filter_map(|&(index, feed)| Some((places[index]?, feed))).collect()
    }

    /// Its operands that read, or that write, by index.
    fn accesses(&self, writes: bool) -> impl Iterator<Item = (usize, Place)> {
        self.inst.operands.iter().enumerate().filter_map(move |(index, operand)| {
            let wanted = if writes { operand.writes() } else { operand.reads() && !operand.new };
            Some((index, self.places[index].filter(|_| wanted)?))
        })
    }
}

/// The result of a rematerializable instruction that the processor does not have.
pub fn stand_in_result(inst: &Inst, bytes: usize) -> Vec<u8> {
    let mut result = vec![0; bytes];
    match inst.immediate.filter(|_| inst.kind == InstKind::Constant) {
        Some(value) => {
            (0..).zip(&mut result).for_each(|(at, byte)| *byte = extended_byte(value, at))
        }
        None => {
            let identity = FxBuildHasher.hash_one((&inst.opcode, inst.immediate));
            SplitMix64::seed_from_u64(identity).fill_bytes(&mut result);
        }
    }
    result
}

impl<'a> Emitted<'a> {
    pub(super) fn packet(
        &mut self,
        site: Site,
        mut packet: Vec<Placed<'a>>,
    ) -> Result<(), Unrunnable> {
        let call = packet.iter().find_map(|placed| placed.inst.call);
        let (callee, preserved) = call.map(|id| self.convention(id)).transpose()?.unzip();
        // A callee fills the registers from the start of its caller's step.
        let step = match call {
            Some(_) => Step::for_registers(self.isa).0,
            None => Step::default(),
        };
        let feeds = self.settle_feeds(&mut packet);
        self.step(site, step, |this, step| {
            let (next, callee) = (this.new_label(), format!("rp_{}", callee.unwrap_or_default()));
            let mut probes: Vec<_> =
                packet.iter().map(|placed| vec![Probes::default(); placed.places.len()]).collect();
            let mut restore = Vec::new();
            for (placed, probes) in packet.iter().zip(&mut probes) {
                for (index, place) in placed.accesses(false) {
                    let cell = this.probe(step, place);
                    (probes[index].found, probes[index].read) = (Some(cell), Some(cell));
                    restore.extend(
                        feeds.iter().any(|&(fed, _)| fed == place).then_some((place, cell)),
                    );
                }
            }
            let reach =
                packet.iter().filter(|placed| placed.op.is_some_and(|op| op.has(Feed::Pointer)));
            let reach =
                reach.map(|placed| REACH + SCALE * placed.inst.immediate.unwrap_or(0) as u32).max();
            step.memory = reach.map(|bytes| step.cell(bytes));
            feeds.iter().for_each(|&(place, feed)| this.feed(step, place, feed, [&next, &callee]));
            for (placed, probes) in packet.iter().zip(&mut probes) {
                for (index, place) in placed.accesses(false) {
                    if feeds.iter().any(|&(fed, _)| fed.meets(place)) {
                        probes[index].read = Some(this.probe(step, place));
                    }
                }
            }
            this.real(&packet, &next, &callee);
            let written = || packet.iter().flat_map(|placed| placed.accesses(true));
            let survives = |place: Place| match (place, &preserved) {
                (Place::Register(register), Some(kept)) => kept.contains(&register),
                _ => true,
            };
            for (place, cell) in restore {
                if survives(place) && !written().any(|(_, def)| def.meets(place)) {
                    this.carry(step, place, cell, false);
                }
            }
            packet.iter().try_for_each(|placed| this.stand_in(step, placed))?;
            for (placed, mut operands) in packet.iter().zip(probes) {
                for (index, place) in
                    placed.accesses(true).filter(|_| placed.op.is_some() || !placed.inst.is_remat())
                {
                    operands[index].written =
                        (placed.inst.kind != InstKind::Copy).then(|| this.probe(step, place));
                }
                step.members.push(Member { id: placed.id, op: placed.op, operands });
            }
            Ok(())
        })
    }

    /// The places to feed. An instruction gets a stand-in if one place would need two things, as
    /// when a divisor is in RDX, or if feeding it would change the result of a remat.
    fn settle_feeds(&self, packet: &mut [Placed]) -> Vec<(Place, Feed)> {
        let function = self.subject.parts().1;
        let remats = packet.iter().filter(|placed| placed.inst.is_remat());
        let steady: Vec<Place> =
            remats.flat_map(|placed| placed.accesses(false)).map(|(_, place)| place).collect();
        let mut feeds = Vec::<(Place, Feed)>::new();
        for at in 0..packet.len() {
            let (own, inst) = (packet[at].feeds(), packet[at].inst);
            let clashes =
                own.iter().any(|&(place, feed)| {
                    feeds.iter().chain(&own).any(|&(other, needs)| {
                        other.meets(place) && (other, needs) != (place, feed)
                    }) || steady.iter().any(|other| other.meets(place))
                });
            let orphaned = inst.operands.iter().filter(|operand| operand.new).any(|operand| {
                let producer = function.producer(packet[at].id, operand).map(|(id, _)| id);
                packet.iter().any(|other| Some(other.id) == producer && other.op.is_none())
            });
            if clashes || orphaned {
                packet[at].op = inst.call.map(|_| &self.isa.ops()[0]);
            } else {
                feeds.extend(own);
            }
        }
        feeds
    }

    fn feed(&mut self, step: &mut Step, place: Place, feed: Feed, [next, callee]: [&str; 2]) {
        let (isa, memory) = (self.isa, step.memory);
        let point = |out: &mut _, register| match (feed, memory) {
            (Feed::Pointer, Some(memory)) => isa.point_at_tape(out, register, memory.offset),
            _ => isa.point_at_label(out, register, if feed == Feed::Next { next } else { callee }),
        };
        match (feed, place) {
            (Feed::Bytes(bytes), _) => {
                let padded = bytes.iter().copied().chain(std::iter::repeat(0));
                let cell = step.preset(padded.take(place.bytes() as usize).collect());
                self.carry(step, place, cell, false);
            }
            (_, Place::Register(register)) => point(&mut self.out, register),
            (_, Place::Memory(address, _)) => self.borrowing(step, |out, borrowed| {
                point(out, borrowed);
                isa.store(out, borrowed, address);
            }),
        }
    }

    /// The packet's own instructions.
    fn real(&mut self, packet: &[Placed], next: &str, callee: &str) {
        let (isa, braces) =
            (self.isa, packet.iter().filter(|placed| placed.op.is_some()).count() > 1);
        let braces = braces && isa.facts().packets;
        self.out.own(|out| {
            braces.then(|| out.line("{"));
            for placed in packet {
                if let (InstKind::Copy, &[Some(to), Some(from)]) =
                    (placed.inst.kind, &placed.places[..])
                {
                    if !matches!((to, from), (Place::Memory(..), Place::Memory(..))) {
                        isa.edit(out, to, from, None, &[]);
                    }
                } else if let Some(op) = placed.op {
                    let text = op.three_address.filter(|_| placed.form == Form::ThreeAddress);
                    let (places, immediate) =
                        (&placed.in_order(), placed.inst.immediate.unwrap_or(0));
                    let filled = Filling { places, immediate, next, callee }
                        .fill(isa, text.unwrap_or(op.text));
                    filled.split("; ").for_each(|line| out.line(line));
                }
            }
            braces.then(|| out.line("}"));
        });
        let goes_on = |op: &Op| op.text.contains("$l") || op.has(Feed::Next);
        if packet.iter().any(|placed| placed.op.is_some_and(goes_on)) {
            self.out.label(next);
        }
    }

    /// Does what the real instruction, if there is one, has not done.
    fn stand_in(&mut self, step: &mut Step, placed: &Placed) -> Result<(), Unrunnable> {
        let (machine, inst) = (self.subject.parts().0, placed.inst);
        if inst.kind == InstKind::Copy {
            return Ok(());
        } else if placed.op.is_none() {
            let opcode: String =
                inst.opcode.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '_').collect();
            self.out.own(|out| out.line(format_args!("/* {opcode} */")));
            for &reg in inst.clobbers.iter().chain(machine.scratch()) {
                self.writable(reg)?.members().for_each(|member| self.scramble(step, member));
            }
        }
        for (_, place) in
            placed.accesses(true).filter(|&(index, _)| index >= placed.op.map_or(0, Op::operands))
        {
            let cell = match inst.is_remat() {
                true => step.preset(stand_in_result(inst, place.bytes() as usize)),
                false => step.cell(place.bytes()),
            };
            self.carry(step, place, cell, false);
        }
        Ok(())
    }

    /// Fills a register with random bits. A clobber leaves the rest of its whole register alone.
    fn scramble(&mut self, step: &mut Step, register: Register) {
        let Some(whole) = self.isa.wholes().into_iter().find(|whole| whole.meets(register)) else {
            return;
        };
        let random = step.cell(register.bytes);
        if whole == register {
            return self.carry(step, Place::Register(whole), random, false);
        }
        let kept = self.probe(step, Place::Register(whole));
        self.carry(
            step,
            Place::Memory(kept.address().plus(register.start), register.bytes),
            random,
            false,
        );
        self.carry(step, Place::Register(whole), kept, false);
    }
}
