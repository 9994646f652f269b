//! Reads a function, from before or after a pass, as steps.

use std::borrow::Cow;

use smallvec::smallvec;

use super::place::{Cells, Place, Store};
use super::step::{Access, Move, Moves, Nature, Op, Operand, Step};
use crate::Unsupported;
use crate::mir::{Frame, Function, Inst};
use crate::tables::{Form, RegisterId, Tables};
use crate::target::{Arch, Transfer};

/// Their operands may be anywhere at all, or are not read where they stand.
const UNMODELLED: [&str; 7] =
    ["PHI", "REG_SEQUENCE", "INSERT_SUBREG", "STATEPOINT", "STACKMAP", "PATCHPOINT", "FAULTING_OP"];

pub struct Side<'a> {
    pub tables: &'static Tables,
    pub function: &'a Function<'a>,
    pub cells: Cells<'a>,
    /// The steps of each block.
    pub blocks: Vec<Vec<Step<'a>>>,
    /// Whether the pass may repeat an instruction that has inputs.
    remats: bool,
}

impl<'a> Side<'a> {
    pub fn read(
        tables: &'static Tables,
        function: &'a Function<'a>,
        remats: bool,
    ) -> Result<Self, Unsupported> {
        let mut side = Self {
            tables,
            function,
            cells: Cells::of(tables, function)?,
            blocks: Vec::new(),
            remats,
        };
        for block in &function.blocks {
            let mut steps = Vec::with_capacity(block.insts.len());
            for bundle in block.insts.chunk_by(|_, next| next.bundled) {
                match bundle {
                    [inst] if inst.is_remark() => {}
                    [inst] => steps.extend(side.step(inst)?),
                    _ => steps.extend(side.bundle(bundle)?),
                }
            }
            side.blocks.push(steps);
        }
        Ok(side)
    }

    pub fn is_zero(&self, place: &Place) -> bool {
        let root = |reg: RegisterId| self.tables.registers[self.tables.registers[reg].root].name;
        matches!(place.store, Store::Physical(reg) if Some(root(reg)) == self.tables.arch.facts().zero)
    }

    /// Whether an op reads any register whose content can change.
    pub fn has_inputs(&self, op: &Op) -> bool {
        let constant = |reg: RegisterId| {
            self.tables.arch.facts().constant.contains(&self.tables.registers[reg].name)
        };
        op.accesses().any(|access| {
            !access.def && !matches!(access.place.store, Store::Physical(reg) if constant(reg))
        })
    }

    fn step(&self, inst: &Inst<'a>) -> Result<Option<Step<'a>>, Unsupported> {
        let op = self.op(inst)?;
        let Some(mut moves) = self.as_moves(&op, inst)? else { return Ok(Some(Step::Op(op))) };
        moves.retain(|one| {
            let idle = !one.real
                && one.from.as_ref().is_some_and(|from| {
                    from.same(&one.to) && matches!(from.store, Store::Physical(_))
                });
            !idle && !self.is_zero(&one.to)
        });
        Ok((!moves.is_empty()).then(|| {
            Step::Moves(Moves { moves: moves.into(), forgets: op.forgets, span: op.span })
        }))
    }

    /// The moves that an op amounts to, if it does nothing else.
    fn as_moves(&self, op: &Op, inst: &Inst) -> Result<Option<Vec<Move>>, Unsupported> {
        let (arch, explicit) =
            (self.tables.arch, || op.operands.iter().filter_map(Operand::access));
        let places: Vec<&Place> = explicit().map(|access| &access.place).collect();
        let copy = |to: &Place, from: &Place, real| Move {
            to: to.clone(),
            from: Some(from.clone()).filter(|from| !from.undef),
            real,
        };
        let undefine = |to: &Place| Move { to: to.clone(), from: None, real: false };
        let last = op.operands.last().and_then(Operand::literal);
        Ok(Some(match (op.opcode, &places[..]) {
            // An undefined source makes it a `KILL`, which is no code.
            ("COPY", [to, from])
                if from.undef && matches!(to.store, Store::Physical(_)) && to.same(from) =>
            {
                Vec::new()
            }
            ("COPY", [to, from]) => vec![copy(to, from, false)],
            ("IMPLICIT_DEF" | "INIT_UNDEF", [to]) => vec![undefine(to)],
            ("KILL", _) => {
                let read =
                    |to: &Place| explicit().any(|from| !from.def && from.place.store == to.store);
                let defs = explicit().filter(|access| access.def).map(|access| &access.place);
                defs.filter(|to| matches!(to.store, Store::Cell(_)) && !read(to))
                    .map(undefine)
                    .collect()
            }
            ("SUBREG_TO_REG", [to, from]) => {
                let index =
                    last.and_then(|index| index.strip_prefix("%subreg.")).unwrap_or_default();
                vec![copy(&Place { undef: true, ..self.within(to, index)? }, from, false)]
            }
            ("A2_addi", [to, from]) if last == Some("0") => vec![copy(to, from, true)],
            ("A2_combinew", [to, high, low]) => {
                let first = Place { undef: to.undef, ..self.within(to, "isub_lo")? };
                vec![copy(&first, low, true), copy(&self.within(to, "isub_hi")?, high, true)]
            }
            (opcode, [to, from]) if arch.is_move(opcode) => vec![copy(to, from, true)],
            (opcode, _) => {
                return Ok(arch
                    .transfer(opcode)
                    .and_then(|transfer| self.spill_or_reload(op, inst, transfer)));
            }
        }))
    }

    /// The part of a place that a sub-register index selects.
    fn within(&self, place: &Place, index: &str) -> Result<Place, Unsupported> {
        let part = match place.store {
            Store::Cell(cell) if place.width() == self.cells.all[cell].bytes => {
                return self.cells.part(cell, Some(index));
            }
            Store::Cell(_) => None,
            Store::Physical(reg) => self.tables.part(reg, index),
        };
        Ok(Place::physical(self.tables, part.ok_or_else(|| Unsupported::Part(index.into()))?))
    }

    fn spill_or_reload(&self, op: &Op, inst: &Inst, transfer: Transfer) -> Option<Vec<Move>> {
        let slot = &op.accesses().find(|access| access.folded)?.place;
        let registers =
            op.operands.iter().filter_map(Operand::access).filter(|access| !access.folded);
        // AArch64 counts an offset in units of the access.
        let scaled = if self.tables.arch == Arch::AArch64 {
            inst.operands.iter().find_map(|operand| operand.text.parse::<u8>().ok())
        } else {
            None
        };
        let mut offset = 0;
        let one = |access: &Access| {
            let place = if let Transfer::Low(bytes) = transfer {
                access.place.narrowed(bytes)
            } else {
                access.place.clone()
            };
            let memory =
                slot.slice(offset + u32::from(scaled.unwrap_or(0)) * place.width(), place.width());
            offset += place.width();
            match access.def {
                true => Move { to: place, from: Some(memory), real: true },
                false => {
                    Move { to: memory, from: Some(place).filter(|place| !place.undef), real: true }
                }
            }
        };
        Some(registers.map(one).collect())
    }

    /// A bundle of copies is done all at once. Any other is one op, with all their operands.
    fn bundle(&self, bundle: &[Inst<'a>]) -> Result<Option<Step<'a>>, Unsupported> {
        let mut insts = bundle.iter().filter(|inst| !inst.is_remark()).peekable();
        let Some(&first) = insts.peek() else { return Ok(None) };
        let span = first.span.start..bundle[bundle.len() - 1].span.end;
        if insts.clone().all(|inst| {
            inst.opcode == "COPY"
                && inst.registers().all(|register| register.def || !register.internal)
        }) {
            let mut all = Moves { moves: smallvec![], forgets: Vec::new(), span };
            for step in insts.map(|inst| self.step(inst)) {
                all.moves.extend(step?.into_iter().flat_map(|step| {
                    if let Step::Moves(one) = step { one.moves } else { smallvec![] }
                }));
            }
            return Ok(Some(Step::Moves(all)));
        }
        let mut fused = Op {
            opcode: "BUNDLE",
            nature: Nature::Effect,
            operands: Vec::new(),
            implicit: Vec::new(),
            span,
            ..self.op(first)?
        };
        for inst in insts {
            let (op, base) = (self.op(inst)?, fused.operands.len() + 1);
            let internal = |access: &Access| {
                inst.operands.iter().any(|operand| {
                    operand.span == access.span
                        && operand.register.is_some_and(|register| register.internal)
                })
            };
            let rebased =
                |access: Access| Access { tied: access.tied.map(|def| def + base), ..access };
            fused.operands.push(Operand::Literal(op.opcode.into()));
            for operand in op.operands {
                let last_def = |place: &Place| {
                    fused.operands.iter().rposition(|other| {
                        other
                            .access()
                            .is_some_and(|def| def.def && def.place.meets(place, self.tables))
                    })
                };
                fused.operands.push(match operand {
                    Operand::Register(access)
                        if access.def
                            && matches!(access.place.store, Store::Cell(_))
                            && last_def(&access.place).is_some() =>
                    {
                        return Err(Unsupported::Bundle);
                    }
                    // It must read the same def on both sides.
                    Operand::Register(access) if !access.def && internal(&access) => {
                        Operand::Literal(format!("internal {:?}", last_def(&access.place)).into())
                    }
                    Operand::Register(access) => Operand::Register(rebased(access)),
                    literal => literal,
                });
            }
            fused.implicit.extend(
                op.implicit
                    .into_iter()
                    .filter(|access| access.def || !internal(access))
                    .map(rebased),
            );
            fused.targets.extend(op.targets);
            fused.mask = fused.mask.or(op.mask);
            if op.form.call || op.form.terminator {
                fused.form = op.form;
            }
        }
        Ok(Some(Step::Op(fused)))
    }

    fn op(&self, inst: &Inst<'a>) -> Result<Op<'a>, Unsupported> {
        let tables = self.tables;
        let form = tables.form(inst.opcode).filter(|_| !UNMODELLED.contains(&inst.opcode));
        let form = form.ok_or_else(|| Unsupported::Opcode(inst.opcode.into()))?;
        let mut op = Op {
            opcode: inst.opcode,
            form,
            nature: Nature::Effect,
            operands: Vec::with_capacity(inst.operands.len()),
            implicit: Vec::new(),
            mask: None,
            forgets: Vec::new(),
            targets: Vec::new(),
            tag: inst.tag,
            span: inst.span.clone(),
        };
        let (assembly, mut assembly_class) = (inst.opcode.starts_with("INLINEASM"), None);
        // Where each of the instruction's operands is among the op's, for its ties.
        let mut positions = Vec::with_capacity(inst.operands.len());
        for (index, operand) in inst.operands.iter().enumerate() {
            positions.push(op.operands.len());
            let Some(register) = &operand.register else {
                if assembly && let Some((_, kind)) = operand.text.split_once("/* ") {
                    assembly_class = kind.split_once(':').and_then(|(_, rest)| {
                        tables.class(&rest.split(' ').next()?.to_ascii_lowercase())
                    });
                }
                if operand.text.starts_with("CustomRegMask(")
                    || tables.masks.contains_key(operand.text)
                {
                    op.mask = Some(operand.text);
                }
                op.targets.extend(
                    self.function.block(operand.text).filter(|_| form.terminator || assembly),
                );
                op.operands.push(Operand::Literal(self.literal(operand.text)));
                continue;
            };
            let info = form.operands.get(index).filter(|_| !register.implicit);
            let mut access =
                Access::new(self.cells.place(register)?, register.def, operand.span.clone());
            access.early = register.early || info.is_some_and(|info| info.early);
            access.tied = register
                .tied
                .or(info.and_then(|info| info.tied))
                .and_then(|def| positions.get(def).copied());
            access.class = info
                .and_then(|info| info.class())
                .or(assembly_class.filter(|_| !register.implicit));
            if let Some(class) = access.class {
                access.place = access.place.narrowed(tables.classes[class].bytes);
            }
            if register.implicit {
                op.implicit.push(access)
            } else {
                op.operands.push(Operand::Register(access))
            }
        }
        if !(assembly || form.call || form.returns) {
            self.find_markers(&mut op);
        }
        self.fold_slot(&mut op, inst)?;
        op.nature = if assembly { Nature::Effect } else { self.nature(&op, inst) };
        Ok(op)
    }

    fn find_markers(&self, op: &mut Op) {
        for access in &mut op.implicit {
            let declared = if access.def { &op.form.implicit_defs } else { &op.form.implicit_uses };
            let mut explicit = op.operands.iter().filter_map(Operand::access);
            access.marker = access.tied.is_none()
                && !matches!(access.place.store, Store::Physical(reg) if declared.contains(&reg))
                && explicit.any(|other| {
                    other.place.store == access.place.store
                        || other.place.meets(&access.place, self.tables)
                });
        }
        for marker in op.implicit.iter().filter(|access| access.marker && access.def) {
            let kept = op
                .implicit
                .iter()
                .any(|other| !other.def && other.place.store == marker.place.store);
            op.forgets.extend(if let (Store::Physical(reg), false) = (marker.place.store, kept) {
                Some(reg)
            } else {
                None
            });
        }
    }

    /// Puts the access to a spill slot in place of its address.
    fn fold_slot(&self, op: &mut Op<'a>, inst: &Inst) -> Result<(), Unsupported> {
        let found = inst
            .operands
            .iter()
            .enumerate()
            .find_map(|(at, operand)| Some((at, self.cells.slot(operand.text)?)));
        let Some((at, slot)) = found else { return Ok(()) };
        let words: Vec<&str> = inst.operands[at + 1..].iter().map(|operand| operand.text).collect();
        let (length, offset) = match (self.tables.arch, &words[..]) {
            (Arch::X86, ["1", "$noreg", offset, "$noreg", ..]) => (5, offset.parse::<u8>().ok()),
            (Arch::Hexagon, [offset, ..]) => (2, offset.parse().ok()),
            (Arch::AArch64, _) => (1, Some(0)),
            _ => (0, None),
        };
        let offset =
            offset.filter(|_| (op.form.load || op.form.store) && at + length <= op.operands.len());
        let offset = u32::from(offset.ok_or_else(|| Unsupported::SlotAddress(op.opcode.into()))?);
        let place =
            Place::new(Store::Cell(slot), offset..self.cells.all[slot].bytes.max(offset + 1));
        let access = |def, tied| {
            Operand::Register(Access {
                folded: true,
                tied,
                ..Access::new(place.clone(), def, inst.operands[at].span.clone())
            })
        };
        let accesses = match (
            at == 0 && op.form.store && !op.form.call && !op.opcode.starts_with("PUSH"),
            op.form.load,
        ) {
            (true, true) => vec![access(true, None), access(false, Some(0))],
            (stores, _) => vec![access(stores, None)],
        };
        op.operands.splice(at..at + length, accesses);
        if let Some(opcode) = self.tables.arch.stored_constant(op.opcode) {
            (op.opcode, op.form) = (opcode, self.tables.form(opcode).expect("x86 has these"));
            let class = op.form.operands[0].class().expect("the def has a class");
            let place = place.slice(0, self.tables.classes[class].bytes);
            op.operands[0] =
                Operand::Register(Access::new(place, true, inst.operands[at].span.clone()));
        }
        Ok(())
    }

    fn nature(&self, op: &Op, inst: &Inst) -> Nature {
        let Form { call, terminator, load, store, effects, remat, .. } = *op.form;
        let folded = op.accesses().any(|access| access.folded);
        let ordered = ["volatile", "monotonic", "acquire", "seq_cst"]
            .iter()
            .any(|word| inst.memory.split(['(', ' ']).any(|own| own == *word));
        if call
            || terminator
            || effects
            || (store && !folded)
            || ordered
            || op.opcode.ends_with("_LABEL")
        {
            return Nature::Effect;
        }
        let mut defs = op.operands.iter().filter_map(Operand::access).filter(|access| access.def);
        let single = op
            .operands
            .first()
            .and_then(Operand::access)
            .is_some_and(|def| def.def && !self.is_zero(&def.place))
            && defs.nth(1).is_none();
        let repeatable = remat
            && single
            && !folded
            && (!load || is_invariant(inst.memory, &self.function.frame))
            && op.accesses().all(|access| access.tied.is_none())
            && (self.remats || !self.has_inputs(op));
        if repeatable { Nature::Remat } else { Nature::Pure }
    }

    /// llc numbers blocks, stack objects, constants and metadata anew each time that it reads them.
    fn literal(&self, text: &'a str) -> Cow<'a, str> {
        let Some(at) = text.find('%').filter(|_| !text.contains('"')) else {
            return if text.starts_with('!') { "!".into() } else { text.into() };
        };
        let (frame, (flags, name)) = (&self.function.frame, text.split_at(at));
        let offset = name.find(' ').map_or("", |at| &name[at..]);
        let meaning = if let Some(block) = self.function.block(name) {
            Some(format!("block {block}"))
        } else if let Some(id) = Function::id(name, "%stack.") {
            let mut objects = frame.stack.iter().filter(|object| !object.is_spill_slot());
            objects.position(|object| object.id == id).map(|position| format!("object {position}"))
        } else if let Some(id) = Function::id(name, "%fixed-stack.") {
            frame
                .fixed_stack
                .iter()
                .find(|object| object.id == id)
                .map(|object| format!("argument {} {}", object.offset, object.size))
        } else if let Some(id) = Function::id(name, "%const.") {
            frame
                .constants
                .iter()
                .find(|constant| constant.id == id)
                .map(|constant| format!("constant {}", constant.value))
        } else {
            None
        };
        meaning.map_or(text.into(), |meaning| format!("{flags}{meaning}{offset}").into())
    }
}

/// Whether a load reads memory that nothing changes.
fn is_invariant(memory: &str, frame: &Frame) -> bool {
    let Some((kind, source)) =
        memory.split_once(" from ").or(Some((memory, ""))).filter(|_| !memory.contains("), ("))
    else {
        return false;
    };
    let argument = Function::id(source, "%fixed-stack.");
    kind.contains("invariant ")
        || ["constant-pool", "got", "jump-table"].iter().any(|name| source.starts_with(name))
        || frame.fixed_stack.iter().any(|object| Some(object.id) == argument && object.immutable)
}
