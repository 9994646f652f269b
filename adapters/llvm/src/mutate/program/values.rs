//! The operands of statements: constants, loads, and other variables in another type.

use super::{FLOATS, I1, I32, INTEGERS, RESULTS, Value, Writer};
use crate::targets::running::Type;

/// Constants that differ by how they are extended, or that have an instruction of their own.
const EDGE_CONSTANTS: [i64; 10] =
    [0, 0, 1, -1, -5, 0xffff_fffb, 0x8000_0000, 0x7fff_fff1, 0xff85, -0x1234_5678];

impl Writer<'_> {
    pub(super) fn operand(&mut self, of: Type) -> Value {
        match self.random.below(6) {
            0 => self.constant(of),
            1 => self.load(of),
            _ => self.variable_as(of),
        }
    }

    /// Some variable, converted to a type. One that has the type already is more likely.
    pub(super) fn variable_as(&mut self, of: Type) -> Value {
        let mut variable = self.variable();
        for _ in 0..2 {
            if variable.of != of {
                variable = self.variable();
            }
        }
        self.convert(variable, of)
    }

    pub(super) fn variable(&mut self) -> Value {
        self.variables[self.random.below(self.variables.len())].clone()
    }

    pub(super) fn constant(&mut self, of: Type) -> Value {
        if let Some(earlier) = self.constants.iter().rfind(|constant| constant.of == of)
            && !self.random.one_in(3)
        {
            return earlier.clone();
        }
        let text = match of {
            Type::Integer(bits) => self.integer(bits).to_string(),
            Type::Float | Type::Double => {
                self.random.among(&["1.0", "-0.75", "1.4453125", "-1.0078125"]).into()
            }
            Type::Vector { lanes, bits } => {
                let is_splat = self.random.one_in(2);
                let first = self.integer(bits);
                let mut elements = Vec::new();
                for _ in 0..lanes {
                    let element = if is_splat { first } else { self.integer(bits) };
                    elements.push(format!("i{bits} {element}"));
                }
                format!("<{}>", elements.join(", "))
            }
        };
        self.constants.push(Value { of, text: text.clone() });
        Value { of, text }
    }

    fn integer(&mut self, bits: u32) -> i64 {
        let whole = match self.random.below(3) {
            0 => self.random.bits() as i64,
            1 => i64::from(self.random.bits() as i16),
            _ => self.random.among(&EDGE_CONSTANTS),
        };
        let unused = 64 - bits;
        (whole << unused) >> unused
    }

    pub(super) fn load(&mut self, of: Type) -> Value {
        if of == I1 {
            return self.condition_on_memory();
        }
        let pointer = if of.is_float() {
            let offset = FLOATS.start + 8 * self.random.below(FLOATS.len() / 8) as u32;
            self.pointer("%memory", offset)
        } else {
            self.place(of, &["%memory", "%memory", "@rp_near", "@rp_far", "@rp_table"])
        };
        self.define(of, format!("load {of}, ptr {pointer}"))
    }

    fn condition_on_memory(&mut self) -> Value {
        let word = self.load(I32);
        self.define(I1, format!("icmp slt {word}, 0"))
    }

    /// An address for an integer or a vector, in one of some objects. There are few, so that loads
    /// and stores often meet.
    pub(super) fn place(&mut self, of: Type, objects: &[&str]) -> String {
        if of.bytes() > 32 {
            return self.pointer("%memory", INTEGERS.start);
        }
        let object = self.random.among(objects);
        let offset = of.bytes().max(8) * self.random.below(2) as u32;
        let may_index = object == "%memory" && of.bytes() <= 8 && !self.variables.is_empty();
        if !may_index || !self.random.one_in(3) {
            return self.pointer(object, offset);
        }
        let index = self.small_number(7);
        self.define(I32, format!("getelementptr {of}, ptr %memory, {index}")).text
    }

    fn pointer(&mut self, object: &str, offset: u32) -> String {
        self.define(I32, format!("getelementptr i8, ptr {object}, i32 {offset}")).text
    }

    /// Stores a value among the results.
    pub(super) fn publish(&mut self, value: &Value) {
        let value = match value.of {
            I1 => self.convert(value.clone(), Type::Integer(8)),
            _ => value.clone(),
        };
        let bytes = value.of.bytes();
        let mut offset = self.next_result.next_multiple_of(bytes);
        if offset + bytes > RESULTS.end {
            offset = RESULTS.start;
        }
        self.next_result = offset + bytes;
        let pointer = self.pointer("%memory", offset);
        self.line(format!("store {value}, ptr {pointer}"));
    }

    /// Some bits of a variable.
    pub(super) fn small_number(&mut self, mask: u32) -> Value {
        let number = self.variable_as(I32);
        self.define(I32, format!("and {number}, {mask}"))
    }

    /// A condition that holds for about half of the inputs.
    pub(super) fn condition(&mut self) -> Value {
        let variable = self.variable();
        let of = variable.of;
        match of {
            I1 => variable,
            Type::Float | Type::Double => self.define(I1, format!("fcmp olt {variable}, 0.0")),
            Type::Vector { .. } => self.convert(variable, I1),
            Type::Integer(bits) if self.random.one_in(2) => {
                let other = self.variable_as(of);
                let place = self.define(of, format!("and {other}, {}", bits - 1));
                let shifted = self.define(of, format!("lshr {variable}, {}", place.text));
                self.convert(shifted, I1)
            }
            Type::Integer(_) => {
                let other = self.operand(of);
                let test = self.random.among(&["slt", "ugt", "sge"]);
                self.define(I1, format!("icmp {test} {variable}, {}", other.text))
            }
        }
    }

    pub(super) fn convert(&mut self, value: Value, to: Type) -> Value {
        use Type::{Double, Float, Integer, Vector};
        let cast = match (value.of, to) {
            (from, to) if from == to => return value,
            (Integer(from), Integer(to)) if from > to => "trunc",
            (Integer(_), Integer(_)) => self.random.among(&["zext", "zext", "sext"]),
            (Float, Double) => "fpext",
            (Double, Float) => "fptrunc",
            (Float, Integer(32)) | (Double, Integer(64)) => "bitcast",
            (Integer(16), Float | Double) => "sitofp",
            (Vector { lanes, bits }, _) => {
                let lane = self.random.below(lanes.min(4) as usize);
                let element =
                    self.define(Integer(bits), format!("extractelement {value}, i32 {lane}"));
                return self.convert(element, to);
            }
            (Float | Double, _) => {
                let bits = Integer(8 * value.of.bytes());
                let integer = self.convert(value, bits);
                return self.convert(integer, to);
            }
            (Integer(_), Float | Double) => {
                let small = self.convert(value, Integer(16));
                return self.convert(small, to);
            }
            (Integer(_), Vector { lanes, bits }) => {
                let element = self.convert(value, Integer(bits));
                let first = self.define(to, format!("insertelement {to} poison, {element}, i32 0"));
                let mask = format!("<{lanes} x i32> zeroinitializer");
                return self.define(to, format!("shufflevector {first}, {to} poison, {mask}"));
            }
        };
        self.define(to, format!("{cast} {value} to {to}"))
    }
}
