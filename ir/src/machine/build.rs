//! Builds a [`Machine`] from its description, and refuses one that contradicts itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use smol_str::SmolStr;

use super::overlap::slice;
use super::{
    Class, Convention, ExtendingLoad, Machine, Register, Span, Spill, SubRegister, UnitSet,
};
use crate::syntax::{self, Declaration, Problem, Shape, Trouble, names};
use crate::{Reg, Rest, Unit};

const MAX_REGISTERS: usize = 4096;
const MAX_REGISTER_BITS: u32 = 8192;
const MAX_CLASSES: usize = 128;
const MAX_SUB_REGISTERS: usize = 256;
const MAX_CONVENTIONS: usize = 256;
const MAX_PACKET: usize = 8;

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

pub(crate) fn build(
    description: Arc<syntax::Machine>,
    limit: Option<u32>,
) -> Result<Machine, Problem> {
    let mut machine = Machine {
        id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
        description: description.clone(),
        builtin: false,
        register_limit: limit,
        registers: IndexVec::new(),
        register_names: FxHashMap::default(),
        units: IndexVec::new(),
        sub_registers: IndexVec::new(),
        parts: IndexVec::new(),
        classes: IndexVec::new(),
        membership: IndexVec::new(),
        move_sources: IndexVec::new(),
        spill_class: IndexVec::new(),
        loads: Vec::new(),
        conventions: IndexVec::new(),
        reserved: UnitSet::default(),
        scratch: Vec::new(),
        banks: Vec::new(),
        packet_size: 1,
        templates: Vec::new(),
    };
    // Each pass needs the tables of the one before, so declarations of different passes may come in
    // any order.
    let mut pass = |declare: &dyn Fn(&mut Machine, &Declaration) -> Result<(), Trouble>,
                    finish: &dyn Fn(&mut Machine) -> Result<(), Trouble>| {
        for (index, declaration) in description.declarations.iter().enumerate() {
            declare(&mut machine, declaration)
                .map_err(|trouble| description.blame(index, trouble))?;
        }
        finish(&mut machine).map_err(|trouble| description.blame(0, trouble))
    };
    pass(&Machine::declare_storage, &Machine::cut_units)?;
    pass(&Machine::declare_special, &|_| Ok(()))?;
    pass(&Machine::declare_class, &Machine::index_classes)?;
    pass(&Machine::declare_transfer, &Machine::derive_masks_and_banks)?;
    pass(&Machine::declare_template, &|_| Ok(()))?;
    Ok(machine)
}

fn whole_bytes(bits: u32) -> Result<u32, Trouble> {
    if bits.is_multiple_of(8) && bits <= MAX_REGISTER_BITS {
        Ok(bits / 8)
    } else {
        Err(Trouble::Bits(bits, MAX_REGISTER_BITS))
    }
}

fn byte_range(low: u32, high: u32) -> Result<std::ops::Range<u32>, Trouble> {
    if low < high { Ok(whole_bytes(low)?..whole_bytes(high)?) } else { Err(Trouble::EmptyRange) }
}

fn room(count: usize, limit: usize, what: &'static str) -> Result<(), Trouble> {
    if count < limit { Ok(()) } else { Err(Trouble::TooMany(what, limit)) }
}

fn fresh<T>(existing: Option<T>, name: &str) -> Result<SmolStr, Trouble> {
    existing.map_or(Ok(names::folded(name)), |_| Err(Trouble::Redeclared(name.into())))
}

impl Machine {
    fn declare_storage(&mut self, declaration: &Declaration) -> Result<(), Trouble> {
        match declaration {
            Declaration::Register { name, shape, number } => {
                room(self.registers.len(), MAX_REGISTERS, "registers")?;
                let name = fresh(self.register(&names::folded(name)), name)?;
                let register = self.shape_register(name.clone(), shape, *number)?;
                self.register_names.insert(name, self.registers.push(register));
            }
            Declaration::Subreg { name, low, high } => {
                room(self.sub_registers.len(), MAX_SUB_REGISTERS, "sub-register indices")?;
                let name = fresh(self.sub_register(&names::folded(name)), name)?;
                self.sub_registers.push(SubRegister { name, bytes: byte_range(*low, *high)? });
            }
            _ => {}
        }
        Ok(())
    }

    fn shape_register(
        &mut self,
        name: SmolStr,
        shape: &Shape,
        number: Option<u32>,
    ) -> Result<Register, Trouble> {
        let (mut side_effects, mut members) = (SmallVec::new(), SmallVec::<[Reg; 4]>::new());
        let (spans, inherited) = match shape {
            Shape::Bits(bits) => {
                // Until `cut_units`, the unit table holds one span for each whole register.
                let span = Span { start: self.register_bytes(), bytes: byte_range(0, *bits)?.end };
                self.units.push(span);
                (smallvec![span], 0)
            }
            Shape::Part { of, low, high, rest } => {
                let (parent, bytes) = (&self[names::register(self, of)?], byte_range(*low, *high)?);
                if bytes.end > parent.bytes {
                    return Err(Trouble::OutsideParent(parent.name.clone()));
                }
                if *rest != Rest::Preserving {
                    let others = [0..bytes.start, bytes.end..parent.bytes];
                    let spans = others.into_iter().flat_map(|bytes| slice(&parent.spans, bytes));
                    side_effects.extend(spans.map(|span| (span, *rest)));
                    side_effects.extend(parent.side_effects.iter().copied());
                }
                (slice(&parent.spans, bytes), parent.number)
            }
            Shape::Tuple(parts) => {
                let mut spans = Vec::<Span>::new();
                for part in parts {
                    let member = names::register(self, part)?;
                    let effects = self[member].side_effects.iter();
                    let taken = spans.iter().chain(side_effects.iter().map(|(span, _)| span));
                    let mut written =
                        self[member].spans.iter().chain(effects.clone().map(|(span, _)| span));
                    let meet = |a: &Span, b: &Span| {
                        a.start < b.start + b.bytes && b.start < a.start + a.bytes
                    };
                    if written.any(|a| taken.clone().any(|b| meet(a, b))) {
                        return Err(Trouble::OverlappingMembers);
                    }
                    spans.extend(&self[member].spans);
                    side_effects.extend(effects.copied());
                    members.push(member);
                }
                if !(2..=8).contains(&members.len()) {
                    return Err(Trouble::TupleSize);
                }
                (slice(&spans, 0..u32::MAX), self[members[0]].number)
            }
        };
        let bytes = whole_bytes(spans.iter().map(|span: &Span| span.bytes * 8).sum())?;
        let (units, footprint) = Default::default();
        let number = number.unwrap_or(inherited);
        Ok(Register {
            name,
            bytes,
            number,
            spans,
            side_effects,
            members,
            units,
            footprint,
            memory: None,
        })
    }

    /// Cuts the register space wherever a register starts or ends.
    fn cut_units(&mut self) -> Result<(), Trouble> {
        let spans = self.registers.iter().flat_map(|register| &register.spans);
        let ends = spans.chain(&self.units).flat_map(|span| [span.start, span.start + span.bytes]);
        let mut cuts: Vec<u32> = ends.collect();
        cuts.sort_unstable();
        cuts.dedup();
        room(cuts.len().saturating_sub(2), UnitSet::CAPACITY, "register units")?;
        self.units = cuts.windows(2).map(|w| Span { start: w[0], bytes: w[1] - w[0] }).collect();
        let units_of = |span: &Span| {
            let at = |byte| cuts.partition_point(|&cut| cut < byte);
            (at(span.start)..at(span.start + span.bytes)).map(Unit::new)
        };
        let mut by_spans = FxHashMap::default();
        for (reg, register) in self.registers.iter_mut_enumerated() {
            register.units = register.spans.iter().flat_map(units_of).collect();
            register.footprint =
                register.side_effects.iter().flat_map(|(span, _)| units_of(span)).collect();
            register.footprint |= register.units;
            by_spans.entry(register.spans.clone()).or_insert(reg);
        }
        let part = |register: &Register, part: &SubRegister| {
            let proper =
                part.bytes.end <= register.bytes && (part.bytes.len() as u32) < register.bytes;
            by_spans.get(&slice(&register.spans, part.bytes.clone())).copied().filter(|_| proper)
        };
        let parts =
            |register| self.sub_registers.iter().map(|index| part(register, index)).collect();
        self.parts = self.registers.iter().map(parts).collect();
        Ok(())
    }

    fn declare_special(&mut self, declaration: &Declaration) -> Result<(), Trouble> {
        match declaration {
            Declaration::Reserved { registers } => {
                for reg in names::registers(self, registers)? {
                    self.reserved |= self.registers[reg].units;
                }
            }
            Declaration::Scratch { registers } => {
                let registers = names::registers(self, registers)?;
                self.scratch.extend(registers);
            }
            Declaration::Packet { size } => {
                room(size.wrapping_sub(1), MAX_PACKET, "instructions in a packet")?;
                self.packet_size = *size;
            }
            Declaration::Convention { name, preserves, arguments, results } => {
                room(self.conventions.len(), MAX_CONVENTIONS, "conventions")?;
                self.conventions.push(Convention {
                    name: fresh(self.convention(&names::folded(name)), name)?,
                    preserved: names::registers(self, preserves)?,
                    arguments: names::registers(self, arguments)?,
                    results: names::registers(self, results)?,
                    clobbered: UnitSet::default(),
                });
            }
            _ => {}
        }
        Ok(())
    }

    fn declare_class(&mut self, declaration: &Declaration) -> Result<(), Trouble> {
        let Declaration::Class { name, registers, unallocated } = declaration else {
            return Ok(());
        };
        room(self.classes.len(), MAX_CLASSES, "classes")?;
        let name = fresh(self.class(&names::folded(name)), name)?;
        let mut registers = names::registers(self, registers)?;
        let mut members = [registers.clone(), names::registers(self, unallocated)?].concat();
        let bytes = self[*members.first().ok_or(Trouble::EmptyClass)?].bytes;
        for (index, &reg) in members.iter().enumerate() {
            if self[reg].bytes != bytes || self[reg].members.len() != self[members[0]].members.len()
            {
                return Err(Trouble::MixedClass(self[reg].name.clone()));
            }
            if members[..index].contains(&reg) {
                return Err(Trouble::Redeclared(self[reg].name.clone()));
            }
        }
        let usable = |reg: Reg| !self[reg].footprint.intersects(&self.reserved);
        let scratch =
            |reg: Reg| self.scratch.iter().any(|&s| self[s].units.intersects(&self[reg].footprint));
        members.retain(|&reg| usable(reg) || !registers.contains(&reg));
        registers.retain(|&reg| usable(reg) && !scratch(reg));
        self.classes.push(Class { name, bytes, registers, members, spill: None });
        Ok(())
    }

    fn index_classes(&mut self) -> Result<(), Trouble> {
        if let Some(limit) = self.register_limit {
            // The first class to mention a register file decides which of its registers stay.
            let (mut seen, mut dropped) = (UnitSet::default(), UnitSet::default());
            for class in &self.classes {
                let new = class.registers.iter().filter(|&&reg| !self[reg].units.intersects(&seen));
                new.skip(limit as usize).for_each(|&reg| dropped |= self[reg].footprint);
                class.registers.iter().for_each(|&reg| seen |= self[reg].footprint);
            }
            for class in &mut self.classes {
                let kept = |reg: &Reg| !self.registers[*reg].units.intersects(&dropped);
                class.registers.retain(kept);
                class.members.retain(kept);
            }
        }
        self.membership = index_vec![(0, 0); self.registers.len()];
        self.move_sources = index_vec![0; self.registers.len()];
        self.spill_class = index_vec![None; self.registers.len()];
        for (id, class) in self.classes.iter_enumerated() {
            class.members.iter().for_each(|&reg| self.membership[reg].0 |= 1 << id.index());
            class.registers.iter().for_each(|&reg| self.membership[reg].1 |= 1 << id.index());
        }
        Ok(())
    }

    fn declare_transfer(&mut self, declaration: &Declaration) -> Result<(), Trouble> {
        match declaration {
            Declaration::Move { to, from } => {
                let (to, from) = (names::class(self, to)?, names::class(self, from)?);
                if self[to].bytes != self[from].bytes {
                    return Err(Trouble::MoveWidth);
                }
                for &reg in &self.classes[to].members {
                    self.move_sources[reg] |= 1 << from.index();
                }
            }
            Declaration::Spill { class, align, via } => {
                let class = names::class(self, class)?;
                let via: SmallVec<_> =
                    via.iter().map(|name| names::class(self, name)).collect::<Result<_, _>>()?;
                let direct = |class: &crate::ClassId| {
                    self[*class].spill.as_ref().is_some_and(|spill| spill.via.is_empty())
                };
                if !align.is_power_of_two()
                    || *align > 4096
                    || via.len() > 2
                    || !via.iter().all(direct)
                {
                    return Err(Trouble::BadSpill);
                }
                self.classes[class].spill = Some(Spill { align: *align, via });
                for &reg in &self.classes[class].members {
                    self.spill_class[reg].get_or_insert(class);
                }
            }
            Declaration::Load { class, bits, extend } => {
                let (class, bytes) = (names::class(self, class)?, byte_range(0, *bits)?.end);
                if bytes >= self[class].bytes {
                    return Err(Trouble::LoadWidth);
                }
                self.loads.push(ExtendingLoad { class, bytes, extend: *extend });
            }
            Declaration::Memory { class, registers } => {
                let class = names::class(self, class)?;
                for reg in names::registers(self, registers)? {
                    if self[reg].bytes != self[class].bytes || self.membership[reg].0 != 0 {
                        return Err(Trouble::BadMemory(self[reg].name.clone()));
                    }
                    self.registers[reg].memory = Some(class);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn derive_masks_and_banks(&mut self) -> Result<(), Trouble> {
        let mut volatile = self.units.indices().collect::<UnitSet>() - self.reserved;
        for register in self.registers.iter().filter(|register| register.memory.is_some()) {
            volatile = volatile - register.units;
        }
        for convention in &mut self.conventions {
            let preserved = convention.preserved.iter();
            convention.clobbered =
                preserved.fold(volatile, |rest, &reg| rest - self.registers[reg].units);
        }
        let mut taken = UnitSet::default();
        for (id, class) in self.classes.iter_enumerated() {
            let mut units = taken;
            let plain = class.members.iter().all(|&reg| {
                let apart = !self[reg].footprint.intersects(&units);
                units |= self[reg].footprint;
                apart && self.move_sources[reg] >> id.index() & 1 == 1
            });
            let direct = class.spill.as_ref().is_some_and(|spill| spill.via.is_empty());
            if plain && direct && self.banks.len() < 3 {
                self.banks.push(id);
                taken = units;
            }
        }
        Ok(())
    }

    fn declare_template(&mut self, declaration: &Declaration) -> Result<(), Trouble> {
        if let Declaration::Instruction(template) = declaration {
            match template.resolve(self) {
                Ok(template) => self.templates.push(template),
                // The limit has taken away every register that the instruction could work on.
                Err(Trouble::Invalid(crate::Defect::NoSuchPart))
                    if self.register_limit.is_some() => {}
                Err(trouble) => return Err(trouble),
            }
        }
        Ok(())
    }
}
