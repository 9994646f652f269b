//! What LLVM knows of a target's registers and instructions, read from the files in `tables/`.
//!
//! Those are our own generated data, so a line that does not parse is a bug and no user's error.

use std::ops::Range;
use std::sync::OnceLock;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::target::Arch;

index_vec::define_index_type! {
    /// One of LLVM's physical registers.
    pub struct RegisterId = u16;
}

index_vec::define_index_type! {
    /// One of LLVM's register classes.
    pub struct RegisterClassId = u16;
}

/// The releases that have tables.
pub const VERSIONS: [u32; 2] = [19, 22];

const TEXTS: [[&str; 2]; 3] = [
    [include_str!("../tables/x86-64-19.txt"), include_str!("../tables/x86-64-22.txt")],
    [include_str!("../tables/aarch64-19.txt"), include_str!("../tables/aarch64-22.txt")],
    [include_str!("../tables/hexagon-19.txt"), include_str!("../tables/hexagon-22.txt")],
];

pub struct Register {
    pub name: &'static str,
    pub bytes: u32,
    /// The widest register that it is a part of, or itself, and its first byte there.
    pub root: RegisterId,
    pub offset: u32,
    /// Those of a tuple, lowest first.
    pub members: Vec<RegisterId>,
    /// LLVM's register units.
    pub units: Vec<u32>,
    pub parts: Vec<(&'static str, RegisterId)>,
}

pub struct Class {
    pub name: &'static str,
    /// LLVM's number for it, which inline assembly names it by.
    pub number: u32,
    /// This may be less than its registers have.
    pub bytes: u32,
    pub members: Vec<RegisterId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Register(Option<RegisterClassId>),
    Immediate,
    Block,
}

#[derive(Clone, Copy)]
pub struct OperandInfo {
    pub kind: Kind,
    pub def: bool,
    pub early: bool,
    /// It is one of the five operands of an x86 address.
    pub address: bool,
    /// For a use, the def that it is tied to.
    pub tied: Option<usize>,
}

/// Two operands that may trade places, and the opcode afterwards if that changes.
pub type Swap = (usize, usize, Option<&'static str>);

/// What the opcodes of one shape have in common.
#[derive(Default)]
pub struct Form {
    pub call: bool,
    pub returns: bool,
    pub terminator: bool,
    pub barrier: bool,
    pub load: bool,
    pub store: bool,
    pub effects: bool,
    pub remat: bool,
    /// It commutes in ways that depend on its immediate, and that `swaps` does not list.
    pub commutable: bool,
    pub swaps: Vec<Swap>,
    pub operands: Vec<OperandInfo>,
    pub implicit_defs: Vec<RegisterId>,
    pub implicit_uses: Vec<RegisterId>,
}

/// A run of bytes in a register that is part of no other.
pub type Stretch = (RegisterId, Range<u32>);

pub type Ranges = SmallVec<[Range<u32>; 1]>;

pub struct Tables {
    pub arch: Arch,
    pub registers: IndexVec<RegisterId, Register>,
    pub classes: IndexVec<RegisterClassId, Class>,
    /// The registers that each call mask preserves, without the tuples.
    pub masks: FxHashMap<&'static str, Vec<RegisterId>>,
    register_ids: FxHashMap<&'static str, RegisterId>,
    class_ids: FxHashMap<&'static str, RegisterClassId>,
    forms: Vec<Form>,
    opcodes: FxHashMap<&'static str, usize>,
}

impl OperandInfo {
    pub fn class(&self) -> Option<RegisterClassId> {
        if let Kind::Register(class) = self.kind { class } else { None }
    }
}

fn number<T: std::str::FromStr>(word: &str) -> T {
    word.parse().unwrap_or_else(|_| panic!("`{word}` in a table is no number"))
}

impl Tables {
    /// The tables of the release nearest to `version`.
    pub fn of(arch: Arch, version: u32) -> &'static Self {
        static READ: [[OnceLock<Tables>; 2]; 3] = [const { [const { OnceLock::new() }; 2] }; 3];
        let nearest = usize::from(version.abs_diff(VERSIONS[1]) < version.abs_diff(VERSIONS[0]));
        READ[arch as usize][nearest].get_or_init(|| Self::read(arch, TEXTS[arch as usize][nearest]))
    }

    fn read(arch: Arch, text: &'static str) -> Self {
        let lines = |keyword| text.lines().filter_map(move |line| line.strip_prefix(keyword));
        let names = |keyword| lines(keyword).filter_map(|line| line.split(' ').next()).zip(0..);
        let mut tables = Self {
            arch,
            register_ids: names("register ")
                .map(|(name, id)| (name, RegisterId::new(id)))
                .collect(),
            class_ids: names("class ").map(|(name, id)| (name, RegisterClassId::new(id))).collect(),
            registers: IndexVec::new(),
            classes: IndexVec::new(),
            masks: FxHashMap::default(),
            forms: Vec::new(),
            opcodes: FxHashMap::default(),
        };
        tables.registers = lines("register ").map(|line| tables.read_register(line)).collect();
        for line in lines("class ") {
            let words: Vec<_> = line.split(' ').collect();
            let (members, bits) = (tables.named(&words[3..]), number::<u32>(words[2]));
            let first = &tables.registers[members[0]];
            let bytes = if first.members.is_empty() { bits.div_ceil(8) } else { first.bytes };
            tables.classes.push(Class { name: words[0], number: number(words[1]), bytes, members });
        }
        for line in lines("mask ") {
            let words: Vec<_> = line.split(' ').collect();
            tables.masks.insert(words[0], tables.named(&words[1..]));
        }
        for (index, line) in lines("form ").enumerate() {
            let (form, opcodes) = line.rsplit_once("| ").expect("a form has opcodes");
            tables.forms.push(tables.read_form(form));
            tables.opcodes.extend(opcodes.split(' ').map(|opcode| (opcode, index)));
        }
        tables
    }

    fn named(&self, names: &[&str]) -> Vec<RegisterId> {
        names.iter().map(|name| self.register_ids[name]).collect()
    }

    fn read_register(&self, line: &'static str) -> Register {
        let words: Vec<_> = line.split(' ').collect();
        let section = |name| words.iter().position(|&word| word == name).expect("each has them");
        let (units, parts) = (section("units"), section("parts"));
        let (root, offset, members) = match &words[2..units] {
            ["at", root, offset] => (*root, number::<u32>(offset) / 8, Vec::new()),
            ["tuple", members @ ..] => (words[0], 0, self.named(members)),
            _ => (words[0], 0, Vec::new()),
        };
        let part = |word: &&'static str| {
            word.split_once('=').map(|(index, reg)| (index, self.register_ids[reg]))
        };
        Register {
            name: words[0],
            bytes: number::<u32>(words[1]).div_ceil(8),
            root: self.register_ids[root],
            offset,
            members,
            units: words[units + 1..parts].iter().map(|unit| number(unit)).collect(),
            parts: words[parts + 1..].iter().filter_map(part).collect(),
        }
    }

    fn read_form(&self, text: &'static str) -> Form {
        let mut sections = text.split('|').map(str::split_whitespace);
        let mut form = Form::default();
        for flag in sections.next().into_iter().flatten() {
            *match flag {
                "call" => &mut form.call,
                "return" => &mut form.returns,
                "terminator" => &mut form.terminator,
                "barrier" => &mut form.barrier,
                "load" => &mut form.load,
                "store" => &mut form.store,
                "effects" => &mut form.effects,
                "remat" => &mut form.remat,
                "commutable" => &mut form.commutable,
                swap => {
                    let fields: Vec<_> = swap.trim_start_matches("swap=").split(',').collect();
                    form.swaps.push((number(fields[0]), number(fields[1]), fields.get(2).copied()));
                    continue;
                }
            } = true;
        }
        form.operands.extend(sections.next().into_iter().flatten().map(|word| {
            let (word, tied) =
                word.split_once(':').map_or((word, None), |(word, def)| (word, Some(number(def))));
            let kind = match word.trim_start_matches(['=', '&', '@']) {
                "imm" | "address" => Kind::Immediate,
                "block" => Kind::Block,
                class => Kind::Register(self.class(class)),
            };
            let address = word.starts_with('@') || word == "address";
            OperandInfo {
                kind,
                def: word.starts_with(['=', '&']),
                early: word.starts_with('&'),
                address,
                tied,
            }
        }));
        for word in sections.next().into_iter().flatten() {
            match word.strip_prefix('=') {
                Some(name) => form.implicit_defs.extend(self.register(name)),
                None => form.implicit_uses.extend(self.register(word)),
            }
        }
        form
    }

    pub fn register(&self, name: &str) -> Option<RegisterId> {
        self.register_ids.get(name).copied()
    }

    pub fn class(&self, name: &str) -> Option<RegisterClassId> {
        self.class_ids.get(name).copied()
    }

    pub fn form(&self, opcode: &str) -> Option<&Form> {
        self.opcodes.get(opcode).map(|&index| &self.forms[index])
    }

    pub fn part(&self, reg: RegisterId, index: &str) -> Option<RegisterId> {
        self.registers[reg].parts.iter().find(|(name, _)| *name == index).map(|&(_, part)| part)
    }

    /// A register's bytes, lowest first.
    pub fn stretches(&self, reg: RegisterId) -> SmallVec<[Stretch; 2]> {
        match &self.registers[reg] {
            Register { members, root, offset, bytes, .. } if members.is_empty() => {
                smallvec::smallvec![(*root, *offset..offset + bytes)]
            }
            tuple => tuple.members.iter().flat_map(|&member| self.stretches(member)).collect(),
        }
    }

    /// The bytes of `whole` that `part` is, if they are in one piece, and those that a write to it
    /// zeroes.
    pub fn extent(&self, whole: RegisterId, part: RegisterId) -> Option<(Range<u32>, Ranges)> {
        let (stretches, mut base, mut found, mut zeroed) =
            (self.stretches(part), 0, Ranges::new(), Ranges::new());
        for (root, outer) in self.stretches(whole) {
            let at = |byte: u32| base + byte - outer.start;
            for (_, inner) in stretches.iter().filter(|(other, _)| *other == root) {
                found.push(at(inner.start)..at(inner.end));
                zeroed.extend(
                    (self.zeroes(part) && inner.end < outer.end)
                        .then(|| at(inner.end)..at(outer.end)),
                );
            }
            base += outer.len() as u32;
        }
        let bytes = found.first()?.start..found.last()?.end;
        (bytes.len() as u32 == self.registers[part].bytes).then_some((bytes, zeroed))
    }

    pub fn alias(&self, a: RegisterId, b: RegisterId) -> bool {
        self.registers[a].units.iter().any(|unit| self.registers[b].units.contains(unit))
    }

    /// Whether a write to a register zeroes the rest of its root.
    pub fn zeroes(&self, reg: RegisterId) -> bool {
        match &self.registers[reg] {
            Register { members, root, bytes, .. } if members.is_empty() => {
                *root != reg && *bytes >= self.arch.facts().narrowest_zeroing
            }
            tuple => self.zeroes(tuple.members[0]),
        }
    }
}
