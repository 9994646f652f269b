//! Parses a file of tables. The head of `tables/dump.cpp` gives its grammar.
//!
//! The files are our own generated data, so a line that does not parse is a bug and no user's
//! error.

use std::str::FromStr;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::lookup::{
    Class, Form, OperandInfo, OperandKind, Part, Register, RegisterClassId, RegisterId, Swap,
    Tables,
};
use crate::targets::target::Target;

pub fn tables(target: &'static dyn Target, release: u32, text: &'static str) -> Tables {
    let mut tables = Tables {
        target,
        release,
        registers: IndexVec::new(),
        classes: IndexVec::new(),
        masks: FxHashMap::default(),
        register_ids: FxHashMap::default(),
        class_ids: FxHashMap::default(),
        forms: IndexVec::new(),
        opcodes: FxHashMap::default(),
    };
    // A register may name one that comes later, so all get their ids first.
    for (id, line) in text.lines().filter_map(|line| line.strip_prefix("register ")).enumerate() {
        let (name, _) = line.split_once(' ').expect("a register has a width");
        tables.register_ids.insert(name, RegisterId::new(id));
    }
    for line in text.lines() {
        match line.split_once(' ') {
            Some(("#", _)) => {}
            Some(("register", rest)) => {
                let register = register(&tables, rest);
                tables.registers.push(register);
            }
            Some(("class", rest)) => {
                let class = class(&tables, rest);
                tables.class_ids.insert(class.name, tables.classes.next_idx());
                tables.classes.push(class);
            }
            Some(("mask", rest)) => {
                let words: Vec<&str> = rest.split(' ').collect();
                tables.masks.insert(words[0], registers_named(&tables, &words[1..]));
            }
            Some(("form", rest)) => {
                let (shape, opcodes) = rest.rsplit_once("| ").expect("a form has opcodes");
                let form = form(&tables, shape);
                let id = tables.forms.push(form);
                tables.opcodes.extend(opcodes.split(' ').map(|opcode| (opcode, id)));
            }
            _ => panic!("`{line}` is no line of a table"),
        }
    }
    tables
}

fn number<T: FromStr>(word: &str) -> T {
    word.parse().unwrap_or_else(|_| panic!("`{word}` in a table is no number"))
}

fn registers_named(tables: &Tables, names: &[&str]) -> Vec<RegisterId> {
    names.iter().map(|name| tables.register_ids[name]).collect()
}

/// `NAME BITS [at ROOT OFFSET | tuple MEMBER..] units N.. parts INDEX=REGISTER..`
fn register(tables: &Tables, line: &'static str) -> Register {
    let words: Vec<&str> = line.split(' ').collect();
    let find = |keyword| words.iter().position(|&word| word == keyword).expect("each has them");
    let units = find("units");
    let parts = find("parts");
    let mut register = Register {
        name: words[0],
        bytes: number::<u32>(words[1]).div_ceil(8),
        root: tables.register_ids[words[0]],
        offset: 0,
        members: Vec::new(),
        units: words[units + 1..parts].iter().map(|unit| number(unit)).collect(),
        parts: Vec::new(),
    };
    match &words[2..units] {
        [] => {}
        ["at", root, bits] => {
            register.root = tables.register_ids[root];
            register.offset = number::<u32>(bits) / 8;
        }
        ["tuple", members @ ..] => register.members = registers_named(tables, members),
        _ => panic!("`{line}` in a table is no register"),
    }
    for word in &words[parts + 1..] {
        let (index, name) = word.split_once('=').expect("a part has an index");
        register.parts.push(Part { index, register: tables.register_ids[name] });
    }
    register
}

/// `NAME ID BITS REGISTER..`
fn class(tables: &Tables, line: &'static str) -> Class {
    let words: Vec<&str> = line.split(' ').collect();
    let members = registers_named(tables, &words[3..]);
    // A tuple is as wide as its members together, whatever room LLVM gives it.
    let first = &tables.registers[members[0]];
    let bytes = if first.is_tuple() { first.bytes } else { number::<u32>(words[2]).div_ceil(8) };
    Class { name: words[0], number: number(words[1]), bytes, members }
}

/// `FLAG.. | OPERAND.. | IMPLICIT..`
fn form(tables: &Tables, text: &'static str) -> Form {
    let (flags, rest) = text.split_once('|').expect("a form has operands");
    let (operands, implicit) = rest.split_once('|').expect("a form has implicit operands");
    let mut form = Form::default();
    for flag in flags.split_whitespace() {
        match flag {
            "call" => form.call = true,
            "return" => form.returns = true,
            "terminator" => form.terminator = true,
            "barrier" => form.barrier = true,
            "load" => form.load = true,
            "store" => form.store = true,
            "effects" => form.effects = true,
            "remat" => form.remat = true,
            "commutable" => form.commutable = true,
            _ => form.swaps.push(swap(flag)),
        }
    }
    for word in operands.split_whitespace() {
        form.operands.push(operand(tables, word));
    }
    // The tables leave out LLVM's artificial registers, so some names here find nothing.
    for word in implicit.split_whitespace() {
        match word.strip_prefix('=') {
            Some(name) => form.implicit_defs.extend(tables.register(name)),
            None => form.implicit_uses.extend(tables.register(word)),
        }
    }
    form
}

/// `swap=A,B[,OPCODE]`
fn swap(word: &'static str) -> Swap {
    let fields: Vec<&str> = word.trim_start_matches("swap=").split(',').collect();
    Swap { operands: [number(fields[0]), number(fields[1])], opcode: fields.get(2).copied() }
}

/// A kind or a class, after any of `=`, `&` and `@`, and before any `:N`.
fn operand(tables: &Tables, word: &str) -> OperandInfo {
    let (word, tied) = match word.split_once(':') {
        Some((word, def)) => (word, Some(number(def))),
        None => (word, None),
    };
    let name = word.trim_start_matches(['=', '&', '@']);
    let class: Option<RegisterClassId> = tables.class(name);
    OperandInfo {
        kind: match name {
            "imm" | "address" => OperandKind::Immediate,
            "block" => OperandKind::Block,
            _ => OperandKind::Register(class),
        },
        def: word.starts_with(['=', '&']),
        early_clobber: word.starts_with('&'),
        address: word.starts_with('@') || word == "address",
        tied,
    }
}
