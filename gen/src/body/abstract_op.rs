//! Instructions with random operands, over the whole operand model. On a real machine they stand
//! for inline assembly.
//!
//! One that has no assignment is relaxed, an operand at a time, until it has.

use regproof_ir::{
    Constraint, Feature, Guard, Inst, InstKind, Operand, Reg, Rest, Role, TemplateKind, Timing,
    Value, Var,
};

use super::Builder;

impl Builder<'_, '_, '_> {
    pub(super) fn abstract_opcode(&self) -> &'static str {
        if self.machine.templates().is_empty() { "op" } else { "INLINEASM" }
    }

    fn chance(&mut self, feature: Feature, percent: u8) -> bool {
        self.mix.has(feature) && self.choices.percent(percent)
    }

    pub(super) fn abstract_op(&mut self) {
        let defs =
            self.choices.between(usize::from(self.pool.len() < self.pool_size), self.mix.defs);
        let inst = self.random_inst(self.abstract_opcode(), defs, true);
        self.push(inst);
    }

    pub(super) fn abstract_terminator(&mut self, kind: TemplateKind) -> Inst {
        let opcode = if self.machine.templates().is_empty() {
            kind.to_string()
        } else {
            "INLINEASM_BR".into()
        };
        if self.choices.percent(40) {
            return Inst::new(opcode, Vec::new());
        }
        let defs = if kind != TemplateKind::Return && self.chance(Feature::BranchDefs, 50) {
            self.choices.between(1, self.mix.defs)
        } else {
            0
        };
        self.random_inst(&opcode, defs, false)
    }

    pub(super) fn abstract_remat(&mut self) -> Option<Inst> {
        let class = self.class().filter(|_| self.machine.templates().is_empty())?;
        let input = self.choices.percent(50).then(|| self.pool.last().copied()).flatten();
        let def = Operand::new(Role::Def, self.function.values.push(class), Constraint::Reg);
        let mut inst = Inst::new(if input.is_some() { "offset" } else { "const" }, vec![def]);
        inst.operands.extend(input.map(|input| Operand::new(Role::Use, input, Constraint::Reg)));
        inst.kind = if input.is_some() || self.choices.percent(30) {
            InstKind::Remat
        } else {
            InstKind::Constant
        };
        inst.immediate = Some(self.choices.immediate((-2, 5)));
        if self.chance(Feature::Clobbers, self.mix.clobbers / 2) {
            inst.clobbers.extend(self.random_register());
        }
        Some(inst)
    }

    fn random_register(&mut self) -> Option<Reg> {
        let class = self.class()?;
        self.choices.pick(&self.machine[class].registers).copied()
    }

    /// An instruction that fits. With `removable`, it may be pure and have other forms.
    pub(super) fn random_inst(&mut self, opcode: &str, defs: usize, removable: bool) -> Inst {
        let mut operands = Vec::<Operand>::with_capacity(defs + self.mix.uses);
        for _ in 0..defs {
            let Some(class) = self.class() else { break };
            let def = self.random_def(class, &operands);
            operands.push(def);
        }
        let first_use = operands.len();
        for _ in 0..self.choices.below(self.mix.uses + 1) {
            let repeated = self
                .choices
                .percent(self.mix.repeat)
                .then(|| self.choices.pick(&operands[first_use..]).and_then(Operand::value))
                .flatten();
            let Some(value) = repeated.or_else(|| self.choices.pick(&self.pool).copied()) else {
                break;
            };
            operands.push(self.random_use(value));
        }
        let mut inst = Inst::new(opcode, operands);
        (0..first_use).for_each(|def| self.maybe_tie(&mut inst, def));
        if self.chance(Feature::Clobbers, self.mix.clobbers) {
            for _ in 0..self.choices.between(1, 4) {
                let held = |reg: Reg, operand: &Operand| {
                    matches!(operand.constraint, Constraint::Fixed(fixed) if self.machine.alias(fixed, reg))
                        && (operand.writes() || operand.timing == Timing::Late)
                };
                let class = self.choices.pick(&self.classes).copied();
                let reg = class
                    .and_then(|class| self.choices.pick(&self.machine[class].registers).copied());
                inst.clobbers.extend(reg.filter(|&reg| {
                    !inst.clobbers.contains(&reg)
                        && !inst.operands.iter().any(|operand| held(reg, operand))
                }));
            }
        }
        while !self.fits(std::slice::from_ref(&inst)) {
            self.relax(&mut inst);
        }
        if removable && self.choices.percent(self.mix.forms) {
            self.add_forms(&mut inst);
        }
        inst
    }

    fn random_def(&mut self, class: regproof_ir::ClassId, taken: &[Operand]) -> Operand {
        let value = self.target(class, taken);
        let mut def = Operand::new(Role::Def, value, Constraint::Reg);
        let is_old = self.pool.contains(&value);
        if is_old && self.choices.percent(50) {
            def.role = Role::Mod;
        }
        if self.chance(Feature::Overlap, self.mix.parts)
            && let Some(part) = self.choices.pick(&self.catalog.classes[class].parts)
        {
            let undefining = self.mix.has(Feature::Undef).then_some(Rest::Undefining);
            let rest = match part.rest {
                Some(Rest::Zeroing) if self.choices.percent(70) => Some(Rest::Zeroing),
                // The value's rest is kept even where the register's is not: by way of the stack.
                _ if is_old => Some(Rest::Preserving),
                _ => undefining,
            };
            (def.part, def.rest) = (rest.map(|_| part.index), rest.unwrap_or_default());
        }
        if self.chance(Feature::EarlyDefs, self.mix.timing) {
            def.timing = Timing::Early;
        }
        def.constraint = self.random_constraint(value, &def);
        def
    }

    fn random_use(&mut self, value: Value) -> Operand {
        let mut operand = Operand::new(Role::Use, value, Constraint::Reg);
        if self.chance(Feature::Overlap, self.mix.parts) {
            operand.part = self
                .choices
                .pick(&self.catalog.classes[self.function.values[value]].parts)
                .map(|part| part.index);
        }
        if self.chance(Feature::LateUses, self.mix.timing) {
            operand.timing = Timing::Late;
        }
        operand.undef = self.chance(Feature::Undef, 4);
        operand.constraint = self.random_constraint(value, &operand);
        operand
    }

    fn random_constraint(&mut self, value: Value, operand: &Operand) -> Constraint {
        let (machine, class, mix) = (self.machine, self.function.values[value], self.mix);
        if self.chance(Feature::Fixed, mix.fixed) {
            let slot = (operand.part.is_none() && self.chance(Feature::FixedStack, 30))
                .then(|| self.choices.pick(&self.catalog.classes[class].memory).copied());
            let register = |this: &mut Self| {
                machine.part_or_whole(*this.choices.pick(&machine[class].registers)?, operand.part)
            };
            slot.flatten().or_else(|| register(self)).map_or(Constraint::Reg, Constraint::Fixed)
        } else if self.choices.percent(mix.any) {
            Constraint::Any
        } else if self.chance(Feature::Stack, mix.stack) {
            Constraint::Stack
        } else if self.chance(Feature::Limit, mix.limit) {
            Constraint::Limit(
                1 << self
                    .choices
                    .below(machine[class].registers.len().next_power_of_two().ilog2() as usize + 1),
            )
        } else {
            Constraint::Reg
        }
    }

    /// Perhaps makes a def reuse an input: one that the instruction has, or a new one.
    fn maybe_tie(&mut self, inst: &mut Inst, def: usize) {
        let (written, reuses) =
            (inst.operands[def], inst.operands.iter().any(|operand| operand.reused().is_some()));
        if written.role != Role::Def
            || (reuses && !self.mix.has(Feature::SeveralReuses))
            || !self.chance(Feature::Reuse, self.mix.reuse)
        {
            return;
        }
        let class_of = |operand: &Operand| operand.value().map(|value| self.function.values[value]);
        let free = |&index: &usize| {
            let input = &inst.operands[index];
            input.role == Role::Use
                && (class_of(input), input.part) == (class_of(&written), written.part)
                && inst.operands.iter().all(|other| other.reused() != Some(index))
        };
        let (found, class) = ((0..inst.operands.len()).find(free), class_of(&written));
        let input = found.or_else(|| {
            let mut input = Operand::new(Role::Use, self.existing(class?)?, Constraint::Reg);
            input.part = written.part;
            inst.operands.push(input);
            Some(inst.operands.len() - 1)
        });
        let Some(input) = input else { return };
        (inst.operands[def].constraint, inst.operands[input].timing) =
            (Constraint::Reuse(input as u16), Timing::Early);
        if !self.chance(Feature::ConstrainedReuse, 50) {
            (inst.operands[def].timing, inst.operands[input].constraint) =
                (Timing::Late, Constraint::Reg);
        }
    }

    /// Makes an instruction ask for less. Repeated, this ends at one with no operands.
    fn relax(&mut self, inst: &mut Inst) {
        if self.choices.percent(25) && inst.clobbers.pop().is_some() {
            return;
        }
        let indices: smallvec::SmallVec<[usize; 12]> = (0..inst.operands.len()).collect();
        let is_tied =
            |index: usize| inst.operands.iter().any(|other| other.reused() == Some(index));
        let demanding = |&&index: &&usize| {
            inst.operands[index].constraint != Constraint::Any && !is_tied(index)
        };
        match self.choices.find(&indices, demanding) {
            Some(&index) => {
                inst.operands[index].constraint =
                    if inst.operands[index].constraint == Constraint::Reg {
                        Constraint::Any
                    } else {
                        Constraint::Reg
                    }
            }
            None if inst.operands.pop().is_none() => inst.clobbers.clear(),
            None => {}
        }
    }

    /// Gives an instruction permissions, none of which changes what it needs as written.
    fn add_forms(&mut self, inst: &mut Inst) {
        let (machine, function) = (self.machine, &self.function);
        inst.kind = InstKind::Pure;
        let uses: Vec<usize> = (0..inst.operands.len())
            .filter(|&index| inst.operands[index].role == Role::Use)
            .collect();
        let shape = |index: usize| {
            (
                inst.operands[index].value().map(|value| function.values[value]),
                function.operand_bytes(machine, &inst.operands[index]).len(),
            )
        };
        if let (Some(&a), Some(&b)) = (self.choices.pick(&uses), self.choices.pick(&uses)) {
            inst.commute = (a != b && shape(a) == shape(b)).then_some((a, b));
        }
        let defs = || inst.operands.iter().filter(|operand| operand.writes());
        let keeps_old =
            defs().count() > 0 && defs().all(|def| def.role == Role::Mod || def.reused().is_some());
        let tied = defs().any(|def| def.reused().is_some());
        if keeps_old && self.chance(Feature::Predication, 40) {
            let predicate = self
                .choices
                .find(&uses, |&&index| matches!(inst.operands[index].var, Var::Value(_)));
            inst.guard =
                predicate.map(|&operand| Guard { operand, negated: self.choices.percent(50) });
        }
        inst.three_address = tied && inst.guard.is_none() && self.choices.percent(40);
        for operand in &mut inst.operands {
            operand.fold = matches!(operand.constraint, Constraint::Reg | Constraint::Reuse(_))
                && self.choices.percent(40);
        }
    }
}
