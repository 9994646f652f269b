//! Makes a machine with just the registers, classes and masks that one function mentions.
//!
//! Ids are handed out in the order of the declarations, so they hold for the machine that is built
//! at the end. Any move between places of one width exists on it, since a `COPY` may be any.

use std::ops::Range;

use index_vec::IndexVec;
use regproof_ir::syntax::{self, Declaration, Shape};
use regproof_ir::{ClassId, ConventionId, Machine, Reg, Rest, SubReg};
use rustc_hash::FxHashMap;
use smol_str::{SmolStr, format_smolstr};

use super::place::MAX_BYTES;
use crate::Unsupported;
use crate::tables::{RegisterClassId, RegisterId, Tables};

/// Registers that no processor has.
#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Extra {
    /// Bits pass through it on their way from one cell to another.
    Transit,
    /// It holds an operand that an instruction loads for itself.
    Memory,
    /// Nothing writes it.
    Nothing,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum View {
    Real(RegisterId, u32, Rest),
    Extra(Extra, Range<u32>),
}

/// A width in bytes, and for a tuple the number of its members.
pub type Build = (u32, usize);

pub struct Builder {
    tables: &'static Tables,
    declarations: Vec<Declaration>,
    views: FxHashMap<View, Reg>,
    registers: IndexVec<Reg, (SmolStr, Build)>,
    /// The classes of LLVM's, and for each build a class of all its registers.
    class_ids: FxHashMap<(Option<RegisterClassId>, Build), ClassId>,
    classes: IndexVec<ClassId, (SmolStr, Vec<Reg>)>,
    parts: IndexVec<SubReg, Range<u32>>,
    masks: IndexVec<ConventionId, String>,
}

impl Builder {
    pub fn new(tables: &'static Tables) -> Self {
        let (declarations, views, registers, class_ids, classes, parts, masks) = Default::default();
        Self { tables, declarations, views, registers, class_ids, classes, parts, masks }
    }

    fn declare(&mut self, view: View, name: SmolStr, shape: Shape, build: Build) -> Reg {
        self.declarations.push(Declaration::Register { name: name.clone(), shape, number: None });
        let reg = self.registers.push((name, build));
        self.views.insert(view, reg);
        let class = self.class_of(None, build);
        self.classes[class].1.push(reg);
        reg
    }

    fn class_of(&mut self, class: Option<RegisterClassId>, (bytes, members): Build) -> ClassId {
        *self.class_ids.entry((class, (bytes, members))).or_insert_with(|| {
            let name = match class.map(|class| &self.tables.classes[class]) {
                Some(class)
                    if class.bytes == bytes
                        && members == self.tables.registers[class.members[0]].members.len() =>
                {
                    class.name.into()
                }
                class => format_smolstr!(
                    "{}{}x{members}",
                    class.map_or("bits", |class| class.name),
                    bytes * 8
                ),
            };
            self.classes.push((name, Vec::new()))
        })
    }

    fn natural(&self, reg: RegisterId) -> Rest {
        if self.tables.zeroes(reg) { Rest::Zeroing } else { Rest::Preserving }
    }

    /// The low `bytes` of a register, as an instruction reads or writes them. If that is not all of
    /// the register, a write leaves the rest undefined.
    pub fn register(&mut self, reg: RegisterId, bytes: u32) -> Reg {
        let rest = if bytes < self.tables.registers[reg].bytes {
            Rest::Undefining
        } else {
            self.natural(reg)
        };
        self.view(reg, bytes, rest)
    }

    /// The same, as a `COPY` writes them that may turn out to be no instruction.
    pub fn copied_register(&mut self, reg: RegisterId, bytes: u32) -> Reg {
        if self.tables.zeroes(reg) {
            self.view(reg, bytes, Rest::Undefining)
        } else {
            self.register(reg, bytes)
        }
    }

    fn view(&mut self, reg: RegisterId, bytes: u32, rest: Rest) -> Reg {
        let (tables, register) = (self.tables, &self.tables.registers[reg]);
        let (bytes, view) =
            (bytes.min(register.bytes), View::Real(reg, bytes.min(register.bytes), rest));
        if let Some(&known) = self.views.get(&view) {
            return known;
        }
        let name = match bytes == register.bytes {
            true if rest == self.natural(reg) => register.name.into(),
            true => format_smolstr!("{}_copy", register.name),
            false => format_smolstr!("{}_{}", register.name, bytes * 8),
        };
        let whole = |this: &mut Self, reg: RegisterId, rest| {
            let whole = this.view(reg, tables.registers[reg].bytes, rest);
            this.registers[whole].0.clone()
        };
        let (low, high) = (register.offset * 8, (register.offset + bytes) * 8);
        let shape = match &register.members[..] {
            [] if register.root == reg && bytes == register.bytes => Shape::Bits(high),
            [] => Shape::Part { of: whole(self, register.root, Rest::Preserving), low, high, rest },
            [first, ..] if bytes < register.bytes => return self.register(*first, bytes),
            members => {
                Shape::Tuple(members.iter().map(|&member| whole(self, member, rest)).collect())
            }
        };
        self.declare(view, name, shape, (bytes, register.members.len()))
    }

    pub fn extra(&mut self, extra: Extra, bytes: Range<u32>) -> Reg {
        let (view, root) = (View::Extra(extra, bytes.clone()), <&str>::from(extra));
        if let Some(&known) = self.views.get(&view) {
            return known;
        } else if bytes == (0..MAX_BYTES) {
            return self.declare(view, root.into(), Shape::Bits(MAX_BYTES * 8), (MAX_BYTES, 0));
        }
        self.extra(extra, 0..MAX_BYTES);
        let (low, high) = (bytes.start * 8, bytes.end * 8);
        let shape = Shape::Part { of: root.into(), low, high, rest: Rest::Preserving };
        self.declare(view, format_smolstr!("{root}_{low}_{high}"), shape, (bytes.len() as u32, 0))
    }

    pub fn build_of(&self, reg: Reg) -> Build {
        self.registers[reg].1
    }

    /// The class of all the registers of a build.
    pub fn any_class(&mut self, build: Build) -> ClassId {
        if build.1 == 0 {
            self.extra(Extra::Transit, 0..build.0);
        } else if !self.class_ids.contains_key(&(None, build)) {
            let fits = |register: &crate::tables::Register| {
                (register.bytes, register.members.len()) == build
            };
            let sample = self.tables.registers.position(fits);
            sample.map(|sample| self.register(sample, build.0));
        }
        self.class_of(None, build)
    }

    /// One of LLVM's classes, as far as [`Builder::admit`] is told of its registers.
    pub fn class(&mut self, class: RegisterClassId, build: Build) -> ClassId {
        let id = self.class_of(Some(class), build);
        if self.classes[id].1.is_empty() {
            let mut members = self.tables.classes[class].members.iter();
            let sample = members.find(|&&reg| {
                self.tables.registers[reg].bytes >= build.0
                    && self.tables.registers[reg].members.len() == build.1
            });
            let sample = match sample {
                Some(&sample) => self.register(sample, build.0),
                None => self.extra(Extra::Nothing, 0..build.0),
            };
            self.classes[id].1.push(sample);
        }
        id
    }

    /// Puts a view of `reg` in its class, if LLVM has `reg` there.
    pub fn admit(&mut self, class: RegisterClassId, reg: RegisterId, view: Reg) {
        if self.tables.classes[class].members.contains(&reg) {
            let id = self.class(class, self.build_of(view));
            if !self.classes[id].1.contains(&view) {
                self.classes[id].1.push(view);
            }
        }
    }

    pub fn part(&mut self, bytes: Range<u32>) -> SubReg {
        // A value may have a part only if some register of its class does.
        self.extra(Extra::Transit, bytes.clone());
        self.parts.position(|known| *known == bytes).unwrap_or_else(|| self.parts.push(bytes))
    }

    /// `mask` is a name in the tables, or a `CustomRegMask(..)`.
    pub fn mask(&mut self, mask: &str) -> ConventionId {
        self.masks.position(|known| known == mask).unwrap_or_else(|| self.masks.push(mask.into()))
    }

    fn convention(&mut self, id: ConventionId) -> Declaration {
        let (tables, facts, mask) = (self.tables, self.tables.arch.facts(), self.masks[id].clone());
        let listed = mask.split(['(', ',', ')']).filter_map(|word| word.trim().strip_prefix('$'));
        let named = listed
            .chain(facts.frame.iter().chain(facts.constant).chain(facts.modes).copied())
            .filter_map(|name| tables.register(name));
        let preserved: Vec<RegisterId> =
            named.chain(tables.masks.get(&*mask).into_iter().flatten().copied()).collect();
        let mut preserves = Vec::new();
        for &reg in &preserved {
            let register = &tables.registers[reg];
            let root =
                View::Real(register.root, tables.registers[register.root].bytes, Rest::Preserving);
            let inner = preserved.iter().any(|&other| {
                tables.registers[other]
                    .parts
                    .iter()
                    .any(|&(_, part)| part == reg && tables.registers[other].members.is_empty())
            });
            if register.members.is_empty() && self.views.contains_key(&root) && !inner {
                let view = self.register(reg, register.bytes);
                preserves.push(self.registers[view].0.clone());
            }
        }
        let name = if tables.masks.contains_key(&*mask) {
            mask.into()
        } else {
            format_smolstr!("mask{}", id.index())
        };
        Declaration::Convention { name, preserves, arguments: Vec::new(), results: Vec::new() }
    }

    pub fn finish(mut self) -> Result<Machine, Unsupported> {
        let conventions: Vec<_> = self.masks.indices().map(|id| self.convention(id)).collect();
        let mut declarations = [self.declarations, conventions].concat();
        for Range { start, end } in self.parts {
            let (low, high) = (start * 8, end * 8);
            declarations.push(Declaration::Subreg {
                name: format_smolstr!("bits_{low}_{high}"),
                low,
                high,
            });
        }
        for (name, members) in &self.classes {
            let registers = members.iter().map(|&reg| self.registers[reg].0.clone()).collect();
            declarations.push(Declaration::Class {
                name: name.clone(),
                registers,
                unallocated: Vec::new(),
            });
        }
        let builds = self.class_ids.iter().filter(|((class, _), _)| class.is_none());
        let builds: Vec<_> =
            builds.map(|(&(_, (bytes, _)), &id)| (bytes, &self.classes[id].0)).collect();
        for &(bytes, class) in &builds {
            declarations.push(Declaration::Spill {
                class: class.clone(),
                align: 1,
                via: Vec::new(),
            });
            let sources = builds.iter().filter(|(other, _)| *other == bytes);
            declarations.extend(
                sources
                    .map(|&(_, from)| Declaration::Move { to: class.clone(), from: from.clone() }),
            );
        }
        Machine::build(syntax::Machine::new(self.tables.arch.to_string(), declarations))
            .map_err(|error| Unsupported::Model(error.cause().into()))
    }
}
