//! Fills the blocks of a control-flow graph with instructions.
//!
//! Each block starts with the *pool* of values that its dominator ended with, so a value is only
//! ever read where it is defined. The pool's size sets the register pressure. An instruction is
//! kept only if it stays inside the allowed features and has an assignment of its own.

mod abstract_op;
mod calls;
mod copies;
mod packets;
mod templates;

use index_vec::IndexVec;
use regproof_ir::{
    BlockId, ClassId, Constraint, Edge, Feature, Features, Function, Inst, Machine, Operand, Role,
    Template, TemplateKind, UnitSet, Value, Var,
};

use crate::catalog::Catalog;
use crate::cfg::{self, Node};
use crate::choices::Choices;
use crate::profile::Mix;
use crate::witness::{assign, is_roomy};

struct Builder<'a, 'u, 'd> {
    machine: &'a Machine,
    catalog: &'a Catalog,
    choices: &'a mut Choices<'u, 'd>,
    mix: &'a Mix,
    /// What the allocators take. The mix may leave some of it out, where it has the choice.
    allowed: Features,
    /// The classes that this case is mostly about, and the templates that suit them.
    classes: Vec<ClassId>,
    templates: Vec<&'a Template>,
    /// Its blocks and instructions are added at the end, as they may be shuffled.
    function: Function,
    pool: Vec<Value>,
    pool_size: usize,
    /// The instructions of the block in hand.
    insts: Vec<Inst>,
    /// The physical units, such as flags, that hold a value which may be read.
    readable: UnitSet,
}

struct Draft {
    insts: Vec<Inst>,
    succs: Vec<Edge>,
}

pub fn generate(
    machine: &Machine,
    choices: &mut Choices,
    mix: &Mix,
    allowed: Features,
) -> Function {
    let catalog = Catalog::of(machine);
    let nodes = cfg::generate(choices, mix);
    let mut builder = Builder {
        machine,
        catalog: &catalog,
        choices,
        mix,
        allowed,
        classes: Vec::new(),
        templates: Vec::new(),
        function: Function::new("generated"),
        pool: Vec::new(),
        pool_size: 0,
        insts: Vec::new(),
        readable: UnitSet::default(),
    };
    builder.choose_material();
    let mut params: Vec<Option<Vec<Value>>> = vec![None; nodes.len()];
    params[0] = Some(Vec::new());
    let (mut pools, mut drafts) =
        (Vec::<Vec<Value>>::with_capacity(nodes.len()), Vec::with_capacity(nodes.len()));
    let (mut blocks_left, mut made) = (nodes.iter().filter(|node| !node.is_edge).count(), 0);
    for (block, node) in nodes.iter().enumerate() {
        builder.pool = pools.get(node.dominator).cloned().unwrap_or_default();
        params[block].iter().flatten().for_each(|&param| builder.offer(param));
        if !node.is_edge {
            let share = mix.insts.saturating_sub(made) / blocks_left;
            blocks_left -= 1;
            builder.fill(block, share, node.succs.is_empty());
        }
        let succs = builder.end_block(node, &nodes, &mut params);
        made += builder.insts.len();
        drafts.push(Draft { insts: std::mem::take(&mut builder.insts), succs });
        pools.push(std::mem::take(&mut builder.pool));
    }
    builder.lay_out(&nodes, drafts, params)
}

impl Builder<'_, '_, '_> {
    fn choose_material(&mut self) {
        let machine = self.machine;
        let all: Vec<ClassId> =
            machine.classes().indices().filter(|&class| self.takes(class)).collect();
        self.classes.extend(all.first());
        for _ in 1..self.mix.classes {
            let class =
                self.choices.pick(&all).copied().filter(|class| !self.classes.contains(class));
            self.classes.extend(class);
        }
        if let Some(&main) = self.choices.pick(&self.classes) {
            // The main class comes up most, so that its registers are the ones that run out.
            self.classes.extend([main, main]);
            self.pool_size = (machine[main].registers.len() * self.mix.pressure / 100).max(2)
                + self.classes.len() / 2;
        }
        self.choose_templates();
        let conventions = machine.conventions().len();
        self.function.convention = (conventions > 0 && self.choices.percent(85))
            .then(|| self.choices.below(conventions).into());
    }

    /// Whether values of this class may be made at all.
    fn takes(&self, class: ClassId) -> bool {
        self.catalog.classes[class].usable
            && (self.mix.has(Feature::Overlap) || self.machine.banks().contains(&class))
    }

    fn class(&mut self) -> Option<ClassId> {
        self.choices.pick(&self.classes).copied()
    }

    /// Puts a value in the pool, in place of another if that is full.
    fn offer(&mut self, value: Value) {
        if self.pool.contains(&value) {
            return;
        }
        if self.pool.len() >= self.pool_size.max(1) {
            self.pool.swap_remove(self.choices.below(self.pool.len()));
        }
        self.pool.push(value);
    }

    fn existing(&mut self, class: ClassId) -> Option<Value> {
        let values = &self.function.values;
        self.choices.find(&self.pool, |&&value| values[value] == class).copied()
    }

    /// A value of this class, made now if the pool has none.
    fn value(&mut self, class: ClassId) -> Value {
        self.existing(class).unwrap_or_else(|| self.make(class, 0))
    }

    /// A value to define: a new one or, outside SSA, sometimes an old one that is none of `taken`.
    fn target(&mut self, class: ClassId, taken: &[Operand]) -> Value {
        let old = (self.mix.has(Feature::NonSsa) && self.choices.percent(self.mix.redefine))
            .then(|| self.existing(class))
            .flatten();
        let free = |&value: &Value| {
            !taken.iter().any(|operand| operand.writes() && operand.var == Var::Value(value))
        };
        old.filter(free).unwrap_or_else(|| self.function.values.push(class))
    }

    fn fits(&self, packet: &[Inst]) -> bool {
        let values = &self.function.values;
        packet.iter().all(|inst| {
            Features::of_inst(self.machine, values, inst).beyond(self.allowed) == Features::NONE
        }) && (matches!(packet, [inst] if is_roomy(self.machine, values, inst))
            || assign(self.machine, values, packet, &[UnitSet::default(); 2]).is_some())
    }

    /// Appends an instruction that is known to fit.
    fn push(&mut self, inst: Inst) {
        if !self.readable.is_empty() {
            // A register that values compete for is only read straight after it is written.
            self.readable =
                self.readable - self.machine.clobbered_by(&inst) - self.catalog.allocatable;
        }
        for operand in inst.operands.iter().filter(|operand| operand.writes()) {
            match operand.var {
                Var::Value(value) => self.offer(value),
                Var::Physical(reg) => self.readable |= self.machine[reg].units,
            }
        }
        self.insts.push(inst);
    }

    fn try_push(&mut self, inst: Inst) -> bool {
        let fits = self.fits(std::slice::from_ref(&inst));
        if fits {
            self.push(inst);
        }
        fits
    }

    /// Adds about `share` instructions to a block.
    fn fill(&mut self, block: usize, share: usize, returns: bool) {
        self.readable = UnitSet::default();
        if block == 0 {
            self.arguments();
            while self.mix.pressure > 100
                && self.pool.len() < self.pool_size.min(self.mix.insts / 3)
            {
                let Some(class) = self.class() else { break };
                self.make(class, 0);
            }
        }
        let goal = self.choices.between(share / 2, share * 3 / 2).saturating_sub(1);
        self.insts.reserve(goal + 1);
        for _ in 0..goal {
            if self.insts.len() >= goal {
                break;
            }
            let mix = self.mix;
            let done = (self.choices.percent(mix.calls) && self.call())
                || (mix.has(Feature::Copies) && self.choices.percent(mix.copies) && self.copy())
                || (self.choices.percent(mix.remat) && self.remat())
                || (self.choices.percent(mix.packets) && self.packet(None).is_some())
                || (!self.choices.percent(mix.abstract_ops) && self.real_op());
            if !done {
                self.abstract_op();
            }
        }
        // Reading the pool at the end is what keeps its values live.
        if returns && self.choices.percent(70) {
            for value in self.pool.clone().into_iter().take(self.mix.insts / 4) {
                self.consume(value);
            }
        }
    }

    /// Adds the terminator, and gives each successor that has none yet its parameters.
    fn end_block(
        &mut self,
        node: &Node,
        nodes: &[Node],
        params: &mut [Option<Vec<Value>>],
    ) -> Vec<Edge> {
        if node.is_edge {
            self.readable = UnitSet::default();
        }
        let mut succs = Vec::with_capacity(node.succs.len());
        for &succ in &node.succs {
            let params = params[succ].get_or_insert_with(|| {
                let wanted = self.mix.has(Feature::BlockParams)
                    && !nodes[succ].is_edge
                    && self.choices.percent(self.mix.params);
                let count = if wanted {
                    self.choices.between(1, (self.pool_size / 2).clamp(2, 8))
                } else {
                    0
                };
                (0..count)
                    .filter_map(|_| {
                        self.choices
                            .pick(&self.pool)
                            .map(|&like| self.function.values.push(self.function.values[like]))
                    })
                    .collect()
            });
            let args =
                params.iter().map(|&param| self.value(self.function.values[param])).collect();
            succs.push(Edge { target: BlockId::new(succ), args });
        }
        let kind = [TemplateKind::Return, TemplateKind::Jump, TemplateKind::Branch]
            .get(succs.len())
            .copied()
            .unwrap_or(TemplateKind::Switch);
        self.terminator(kind, node.succs.iter().any(|&succ| nodes[succ].preds > 1));
        self.withdraw_temps();
        let defs = self
            .insts
            .last()
            .into_iter()
            .flat_map(|last| &last.operands)
            .filter(|operand| operand.writes());
        for def in defs.filter_map(Operand::value).filter(|def| self.pool.contains(def)) {
            for arg in succs.iter_mut().flat_map(|edge| &mut edge.args) {
                if self.function.values[*arg] == self.function.values[def]
                    && self.choices.percent(50)
                {
                    *arg = def;
                }
            }
        }
        succs
    }

    fn terminator(&mut self, kind: TemplateKind, joins: bool) {
        let features = self.mix.features;
        // A value made from here on, and kept out of the pool, is a temp: nothing will read it.
        let first_new = self.function.values.next_idx();
        let suits = |inst: &Inst| {
            kind == TemplateKind::Return
                || Features::of_branch(inst, joins, |value| {
                    value < first_new || features.has(Feature::NonSsa)
                })
                .beyond(features)
                    == Features::NONE
        };
        if self.choices.percent(self.mix.packets)
            && self.packet(Some((kind, &suits))).is_some_and(|ended| ended)
        {
            return;
        }
        for _ in 0..3 {
            let real = (!self.choices.percent(self.mix.abstract_ops))
                .then(|| self.real_terminator(kind, &suits))
                .flatten();
            let mut inst = real.unwrap_or_else(|| self.abstract_terminator(kind));
            if kind == TemplateKind::Return && !self.machine.templates().is_empty() {
                self.results(&mut inst);
            }
            if suits(&inst) && self.try_push(inst) {
                return;
            }
        }
        self.push(Inst::new(kind.to_string(), Vec::new()));
    }

    /// Keeps the terminator's register defs from being read, unless the mix allows that.
    fn withdraw_temps(&mut self) {
        let Some(last) = self.insts.last().filter(|_| !self.mix.has(Feature::BranchRegDefs)) else {
            return;
        };
        self.pool.retain(|&value| {
            !Features::of_branch(last, false, |read| read == value).has(Feature::BranchRegDefs)
        });
    }

    /// Defines a value by an instruction that asks nothing of the allocator but a register.
    fn plain_def(&mut self, class: ClassId) -> Value {
        let value = self.function.values.push(class);
        self.push(Inst::new(
            self.abstract_opcode(),
            vec![Operand::new(Role::Def, value, Constraint::Reg)],
        ));
        value
    }

    fn lay_out(
        mut self,
        nodes: &[Node],
        mut drafts: Vec<Draft>,
        mut params: Vec<Option<Vec<Value>>>,
    ) -> Function {
        let mut order: Vec<usize> = (0..nodes.len()).collect();
        for at in (1..order.len()).filter(|_| self.mix.shuffled) {
            order.swap(at, self.choices.between(at, (at + 8).min(nodes.len() - 1)));
        }
        let mut moved: IndexVec<BlockId, BlockId> = (0..nodes.len()).map(BlockId::new).collect();
        order.iter().enumerate().for_each(|(new, &old)| moved[old] = BlockId::new(new));
        self.function.insts.reserve(drafts.iter().map(|draft| draft.insts.len()).sum());
        for old in order {
            let mut succs = std::mem::take(&mut drafts[old].succs);
            succs.iter_mut().for_each(|edge| edge.target = moved[edge.target]);
            let id = self.function.push_block(
                params[old].take().unwrap_or_default(),
                std::mem::take(&mut drafts[old].insts),
                succs,
            );
            self.function.blocks[id].frequency = nodes[old].frequency;
        }
        self.function
    }
}
