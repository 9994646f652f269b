//! Writes one instruction: as itself if its operands fit LLVM's opcode of that name, and else as
//! inline assembly with the same constraints.

use regproof_ir::{Constraint, Inst, InstKind, Operand, Timing, Var};

use super::values::{Name, Writer};
use crate::tables::{Form, Kind, RegisterClassId, RegisterId};
use crate::{Arch, Unsupported};

/// The kinds of operand in a flag of inline assembly, each for one register.
const ASM_USE: u32 = 9;
const ASM_DEF: u32 = 10;
const ASM_EARLY_DEF: u32 = 11;
const ASM_TIED: u32 = 1 << 31;

/// One read or one write. A `mod` is two.
struct Access {
    operand: Operand,
    def: bool,
    name: Name,
    /// For a use, the access that must share its register.
    tied: Option<usize>,
}

/// The instructions that the writer needs of its own accord.
struct Idioms {
    call: &'static str,
    jump: &'static str,
    branch: &'static str,
    switch: &'static str,
    returns: &'static str,
}

fn idioms(arch: Arch) -> Idioms {
    match arch {
        Arch::X86 => Idioms {
            call: "CALL64pcrel32",
            jump: "JMP_1 {}",
            branch: "JCC_1 {}, 4, implicit undef $eflags",
            switch: "JMP64r undef $rax",
            returns: "RET64",
        },
        Arch::AArch64 => Idioms {
            call: "BL",
            jump: "B {}",
            branch: "$wzr = SUBSWrr $wzr, $wzr, implicit-def $nzcv\n    Bcc 0, {}, implicit $nzcv",
            switch: "BR undef $x0",
            returns: "RET_ReallyLR",
        },
        Arch::Hexagon => Idioms {
            call: "J2_call",
            jump: "J2_jump {}, implicit-def $pc",
            branch: "J2_jumpt undef $p0, {}, implicit-def $pc",
            switch: "J2_jumpr undef $r0, implicit-def $pc",
            returns: "PS_jmpret $r31, implicit-def $pc",
        },
    }
}

fn mask(convention: &str) -> &'static str {
    match convention {
        "sysv" => "csr_64",
        "win64" => "csr_win64",
        "aapcs" => "csr_aarch64_aapcs",
        "vector_pcs" => "csr_aarch64_aavpcs",
        _ => "hexagoncsr",
    }
}

impl Writer<'_> {
    /// The physical register that an operand must be in.
    fn pinned(&self, inst: &Inst, operand: &Operand) -> Option<RegisterId> {
        match operand.reused().map_or(operand, |input| &inst.operands[input]).constraint {
            Constraint::Fixed(reg) => self.names.register(reg),
            _ => None,
        }
    }

    /// Puts each input where it must be, and makes a register for each result.
    fn accesses(&mut self, inst: &Inst) -> Result<Vec<Access>, Unsupported> {
        let (mut all, mut def_of) = (Vec::<Access>::new(), vec![None; inst.operands.len()]);
        let mut copies = Vec::new();
        for def in [true, false] {
            for (index, operand) in inst
                .operands
                .iter()
                .enumerate()
                .filter(|(_, operand)| if def { operand.writes() } else { operand.reads() })
            {
                let name = match (operand.var, self.pinned(inst, operand)) {
                    (Var::Physical(_), None) => continue,
                    (Var::Value(value), Some(reg)) if !def => {
                        copies.push((reg, self.read(operand, value)?));
                        Name::Physical(reg)
                    }
                    (_, Some(reg)) => Name::Physical(reg),
                    (Var::Value(value), None) => {
                        let own = if def {
                            self.classes.push(self.class_of(operand, value)?)
                        } else {
                            self.read(operand, value)?
                        };
                        let mut name = Name::Virtual(own);
                        if let Constraint::Class(class) = operand.constraint {
                            name = self.confine(name, def, self.names.class(class)?);
                        }
                        name
                    }
                };
                if def {
                    def_of[operand.reused().unwrap_or(index)] = Some(all.len());
                }
                all.push(Access {
                    operand: *operand,
                    def,
                    name,
                    tied: def_of[index].filter(|_| !def),
                });
            }
        }
        // These come last, so that the registers are taken for no longer than they must be.
        for (reg, own) in copies {
            self.line(format_args!("{} = COPY {own}", self.show(Name::Physical(reg), true)));
        }
        Ok(all)
    }

    fn confine(&mut self, name: Name, def: bool, class: RegisterClassId) -> Name {
        match name {
            Name::Virtual(own) if def => {
                self.classes[own] = self.names.common(self.classes[own], class).unwrap_or(class)
            }
            Name::Virtual(own) => return Name::Virtual(self.narrow(own, class)),
            Name::Physical(_) => {}
        }
        name
    }

    /// For each explicit operand of `form`, the access that it takes, if the accesses all fit.
    fn fit(&self, form: &Form, all: &[Access]) -> Option<Vec<Option<usize>>> {
        let tables = self.names.tables;
        let implicit = |access: &Access| match access.name {
            Name::Physical(reg) => {
                form.call
                    || form.returns
                    || if access.def { &form.implicit_defs } else { &form.implicit_uses }
                        .contains(&reg)
            }
            Name::Virtual(_) => false,
        };
        let (mut left, mut chosen): (Vec<usize>, Vec<Option<usize>>) =
            ((0..all.len()).filter(|&at| !implicit(&all[at])).collect(), Vec::new());
        // An x86 address needs no index and no segment.
        let optional = |class: RegisterClassId| {
            tables.arch == Arch::X86
                && ["gr64_nosp", "segment_reg"].contains(&tables.classes[class].name)
        };
        for (index, info) in form.operands.iter().enumerate() {
            let Some(class) = info.class() else {
                chosen.push(None);
                continue;
            };
            let tied = info.tied.and_then(|def| chosen[def]);
            let fits = |&at: &usize| {
                let (access, wanted) = (&all[at], &tables.classes[class]);
                access.def == info.def
                    && access.tied == tied
                    && match access.name {
                        Name::Virtual(own) => {
                            tables.classes[self.classes[own]].bytes == wanted.bytes
                                && self.names.common(self.classes[own], class).is_some()
                        }
                        Name::Physical(reg) => wanted.members.contains(&reg),
                    }
            };
            let needed = form.operands[index..]
                .iter()
                .filter_map(|later| later.class())
                .filter(|&later| !optional(later))
                .count();
            let found =
                left.iter().position(fits).filter(|_| !optional(class) || left.len() > needed);
            chosen.push(found.map(|at| left.remove(at)));
            if found.is_none() && !optional(class) {
                return None;
            }
        }
        let passed = |&reg: &RegisterId| {
            all.iter().any(|access| !access.def && access.name == Name::Physical(reg))
        };
        let special = |&reg: &RegisterId| {
            ["rsp", "ssp", "sp", "mxcsr", "fpcr", "r29", "usr"]
                .contains(&tables.registers[reg].name)
        };
        (left.is_empty() && form.implicit_uses.iter().all(|reg| passed(reg) || special(reg)))
            .then_some(chosen)
    }

    /// `target` is the block or the function that it goes to.
    fn real(
        &mut self,
        inst: &Inst,
        opcode: &str,
        all: &mut [Access],
        mut target: Option<String>,
    ) -> Option<()> {
        let tables = self.names.tables;
        let form = tables.form(opcode)?;
        let chosen = self.fit(form, all)?;
        let (mut defs, mut rest, mut immediate) = (Vec::new(), Vec::new(), inst.immediate);
        for (index, (info, &at)) in form.operands.iter().zip(&chosen).enumerate() {
            let is_scale = tables.arch == Arch::X86
                && form.operands.get(index + 3).and_then(|later| later.class())
                    == tables.class("segment_reg");
            let text = match (info.kind, at) {
                (Kind::Register(Some(class)), Some(at)) => {
                    all[at].name = self.confine(all[at].name, info.def, class);
                    format!(
                        "{}{}",
                        if info.early { "early-clobber " } else { "" },
                        self.show(all[at].name, info.def)
                    )
                }
                (Kind::Register(_), _) => "$noreg".into(),
                (Kind::Immediate, _) if is_scale => "1".into(),
                (kind, _)
                    if kind == Kind::Block || tables.arch == Arch::Hexagon && target.is_some() =>
                {
                    target.take()?
                }
                _ => immediate.take().unwrap_or(0).to_string(),
            };
            if info.def { defs.push(text) } else { rest.push(text) }
        }
        rest.extend(inst.call.map(|convention| mask(&self.names.machine[convention].name).into()));
        let declared = form
            .implicit_defs
            .iter()
            .map(|&reg| (true, Name::Physical(reg)))
            .chain(form.implicit_uses.iter().map(|&reg| (false, Name::Physical(reg))));
        let mut implicit: Vec<(bool, Name)> = declared.collect();
        for (_, access) in all.iter().enumerate().filter(|(at, _)| !chosen.contains(&Some(*at))) {
            implicit.extend(Some((access.def, access.name)).filter(|one| !implicit.contains(one)));
        }
        rest.extend(implicit.into_iter().map(|(def, name)| {
            format!("implicit{} {}", if def { "-def" } else { "" }, self.show(name, def))
        }));
        self.line(format_args!(
            "{}{}{opcode} {}",
            defs.join(", "),
            if defs.is_empty() { "" } else { " = " },
            rest.join(", ")
        ));
        Some(())
    }

    fn assembly(&mut self, inst: &Inst, all: &mut [Access]) {
        let mut text = String::from("INLINEASM &\"\", 1");
        for at in 0..all.len() {
            if let Some(Name::Virtual(def)) = all[at].tied.map(|def| all[def].name) {
                all[at].name = self.confine(all[at].name, false, self.classes[def]);
            }
        }
        for access in &*all {
            let early = access.def && access.operand.timing == Timing::Early;
            let (kind, words) = match (access.def, early, access.name) {
                (false, ..) => (ASM_USE, ""),
                (_, false, Name::Virtual(_)) => (ASM_DEF, "def "),
                (_, true, Name::Virtual(_)) => (ASM_EARLY_DEF, "def early-clobber "),
                (_, _, Name::Physical(_)) => (ASM_DEF, "implicit-def "),
            };
            let name = self.show(access.name, access.def);
            text += &match (access.name, access.tied) {
                (Name::Virtual(_), Some(def)) => format!(
                    ", {}, {name}(tied-def {})",
                    ASM_TIED | (def as u32) << 16 | kind,
                    3 + 2 * def
                ),
                (Name::Virtual(own), None) => format!(
                    ", {}, {words}{name}",
                    (self.names.tables.classes[self.classes[own]].number + 1) << 16 | kind
                ),
                (Name::Physical(_), _) => format!(", {kind}, {words}{name}"),
            };
        }
        for reg in inst.clobbers.iter().filter_map(|&reg| self.names.register(reg)) {
            text += &format!(", {ASM_DEF}, implicit-def {}", self.show(Name::Physical(reg), true));
        }
        self.line(text);
    }

    fn copy(&mut self, inst: &Inst) -> Result<(), Unsupported> {
        let mut sources = Vec::new();
        for from in inst.operands.iter().skip(1).step_by(2) {
            sources.push(match from.var {
                Var::Value(value) => Name::Virtual(self.read(from, value)?),
                Var::Physical(reg) => {
                    Name::Physical(self.names.register(reg).ok_or_else(|| {
                        Unsupported::Register(self.names.machine[reg].name.to_string())
                    })?)
                }
            });
        }
        let (machine, defs) = (self.names.machine, inst.operands.iter().step_by(2));
        let bytes: usize =
            defs.clone().map(|def| self.function.operand_bytes(machine, def).len()).sum();
        let tuple = inst.operands[0].value().filter(|&value| {
            sources.len() > 1
                && defs.clone().all(|def| def.var == Var::Value(value))
                && bytes as u32 == machine[self.function.values[value]].bytes
        });
        let Some(value) = tuple else {
            return defs.zip(sources).try_for_each(|(def, source)| self.write(def, source));
        };
        let mut members = Vec::new();
        for (part, source) in defs.filter_map(|def| def.part).zip(sources) {
            members.push(format!(
                "{}, %subreg.{}",
                self.show(source, false),
                self.names.part(self.function.values[value], part)?.index
            ));
        }
        self.define(
            value,
            self.classes[value.index()],
            format_args!("REG_SEQUENCE {}", members.join(", ")),
        );
        Ok(())
    }

    fn results(&mut self, all: &[Access]) -> Result<(), Unsupported> {
        all.iter()
            .filter(|access| access.def)
            .try_for_each(|def| self.write(&def.operand, def.name))
    }

    pub fn inst(&mut self, inst: &Inst) -> Result<(), Unsupported> {
        if inst.kind == InstKind::Copy {
            return self.copy(inst);
        }
        let (inst, uses, defs) = self.apart(inst)?;
        uses.iter().chain([&inst]).chain(&defs).try_for_each(|inst| self.op(inst))
    }

    /// An instruction without the operands that LLVM may find no register for, and instructions of
    /// their own for those: uses and defs. Its assembly has no operand that may be in memory, and
    /// each use has a register to itself.
    fn apart(&self, inst: &Inst) -> Result<(Inst, Vec<Inst>, Vec<Inst>), Unsupported> {
        let (mut rest, mut uses, mut defs) = (inst.clone(), Vec::new(), Vec::new());
        for (index, operand) in inst.operands.iter().enumerate().rev() {
            let Some(value) = operand.value() else { continue };
            let class = match operand.constraint {
                Constraint::Class(class) => self.names.class(class)?,
                _ => self.class_of(operand, value)?,
            };
            let scarce = self.names.tables.classes[class].members.len()
                <= inst.operands.len() + inst.clobbers.len();
            let again = rest
                .operands
                .iter()
                .filter(|other| other.reads() && other.var == operand.var)
                .count()
                > 1;
            let crowded = scarce
                && again
                && !operand.writes()
                && !matches!(operand.constraint, Constraint::Fixed(_));
            if (crowded || operand.constraint == Constraint::Any)
                && inst.operands.iter().all(|def| def.reused() != Some(index))
            {
                let alone = Inst::new("op", vec![rest.operands.remove(index)]);
                if operand.writes() {
                    defs.push(alone)
                } else {
                    uses.push(alone)
                }
                for def in &mut rest.operands {
                    if let Constraint::Reuse(input) = &mut def.constraint {
                        *input -= u16::from(usize::from(*input) > index);
                    }
                }
            }
        }
        Ok((rest, uses, defs))
    }

    fn op(&mut self, inst: &Inst) -> Result<(), Unsupported> {
        let (mut all, tables) = (self.accesses(inst)?, self.names.tables);
        let known = inst.opcode != "INLINEASM"
            && tables
                .form(&inst.opcode)
                .is_some_and(|form| !form.terminator && form.call == inst.call.is_some());
        let callee = || inst.call.map(|_| "&callee".into());
        if !(known && self.real(inst, &inst.opcode, &mut all, callee()).is_some()) {
            let called = inst
                .call
                .and_then(|_| self.real(inst, idioms(tables.arch).call, &mut all, callee()));
            called.unwrap_or_else(|| self.assembly(inst, &mut all));
        }
        self.results(&all)
    }

    /// Ends a block. `first` is there if a real branch to the first target has been written.
    pub fn branch(&mut self, targets: &[usize], first: Option<()>) {
        let idioms = idioms(self.names.tables.arch);
        let to = |idiom: &str, target: &usize| idiom.replace("{}", &format!("%bb.{target}"));
        self.set_succs(targets);
        match targets {
            [] if first.is_some() => {}
            [] => self.line(idioms.returns),
            [only] => self.line(to(idioms.jump, only)),
            [taken, other] => {
                first.unwrap_or_else(|| self.line(to(idioms.branch, taken)));
                self.line(to(idioms.jump, other));
            }
            _ => self.line(idioms.switch),
        }
    }

    pub fn terminator(&mut self, inst: &Inst, targets: &[usize]) -> Result<(), Unsupported> {
        let (ref inst, uses, defs) = self.apart(inst)?;
        uses.iter().chain(&defs).try_for_each(|inst| self.op(inst))?;
        let (mut all, tables) = (self.accesses(inst)?, self.names.tables);
        let suits = |form: &Form| {
            form.terminator
                && if targets.is_empty() {
                    form.returns && form.operands.is_empty()
                } else {
                    targets.len() == 2 && !form.barrier
                }
        };
        let real =
            tables.form(&inst.opcode).is_some_and(suits) && all.iter().all(|access| !access.def);
        let first = real
            .then(|| {
                self.real(
                    inst,
                    &inst.opcode,
                    &mut all,
                    targets.first().map(|target| format!("%bb.{target}")),
                )
            })
            .flatten();
        if first.is_none() && !(all.is_empty() && inst.clobbers.is_empty()) {
            self.assembly(inst, &mut all);
            self.results(&all)?;
        }
        self.branch(targets, first);
        Ok(())
    }
}
