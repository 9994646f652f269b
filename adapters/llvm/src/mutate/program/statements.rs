//! The statements that need no block of their own.

use super::{I1, I32, I64, Object, Value, Writer};
use crate::targets::running::Type;

impl Writer<'_> {
    pub(super) fn statement(&mut self) {
        match self.random.below(16) {
            0..=4 => self.arithmetic(),
            5 => self.select(),
            6 => self.extension(),
            7 | 8 => self.store(),
            9 | 10 => self.call(),
            11 | 12 => self.snippet(),
            13 | 14 => self.publish_constant(),
            _ => self.clobber(),
        }
    }

    fn changeable_variable(&mut self) -> usize {
        self.random.among(&self.changeable)
    }

    /// Makes some variable depend on a value.
    pub(super) fn absorb(&mut self, value: Value) {
        let variable = self.changeable_variable();
        let value = self.convert(value, self.variables[variable].of);
        self.combine(variable, &value);
    }

    /// Changes a variable by a value of its type, in a way that loses little of either.
    fn combine(&mut self, variable: usize, other: &Value) {
        let operation = match other.of {
            I1 => "xor",
            Type::Float | Type::Double => self.random.among(&["fadd", "fsub"]),
            Type::Integer(_) | Type::Vector { .. } => self.random.among(&["add", "sub", "xor"]),
        };
        let old = self.variables[variable].clone();
        // A value less itself is a constant, which would leave nothing of the variable.
        if old.text == other.text {
            return;
        }
        let (first, second) = if self.random.one_in(3) { (other, &old) } else { (&old, other) };
        self.variables[variable] =
            self.define(old.of, format!("{operation} {first}, {}", second.text));
    }

    pub(super) fn arithmetic(&mut self) {
        let variable = self.changeable_variable();
        let of = self.variables[variable].of;
        let mut term = self.operand(of);
        if self.random.one_in(2) {
            term = self.transformed(term);
        }
        self.combine(variable, &term);
    }

    fn transformed(&mut self, value: Value) -> Value {
        let of = value.of;
        let (operation, other) = match (of, self.random.below(5)) {
            // A product with a variable could grow to infinity, and two of those make a NaN.
            (Type::Float | Type::Double, _) => ("fmul", self.constant(of)),
            (I1, _) => return self.condition(),
            (Type::Integer(bits), 0 | 1) => {
                let amount = self.operand(of);
                let amount = self.define(of, format!("and {amount}, {}", bits - 1));
                (self.random.among(&["shl", "lshr", "ashr"]), amount)
            }
            (Type::Integer(_), 2) => ("mul", self.operand(of)),
            (Type::Integer(_), 3) if self.target.divides => {
                let divisor = self.variable_as(of);
                (self.random.among(&["udiv", "urem"]), self.define(of, format!("or {divisor}, 1")))
            }
            _ => (self.random.among(&["and", "or"]), self.operand(of)),
        };
        self.define(of, format!("{operation} {value}, {}", other.text))
    }

    fn select(&mut self) {
        let variable = self.changeable_variable();
        let old = self.variables[variable].clone();
        let condition = self.condition();
        let other = self.operand(old.of);
        self.variables[variable] =
            self.define(old.of, format!("select {condition}, {old}, {other}"));
    }

    /// Gives a wide variable a narrow result, whose upper bits the processor may zero for nothing.
    fn extension(&mut self) {
        let is_wide = |&variable: &usize| self.variables[variable].of == I64;
        let Some(variable) = self.changeable.iter().copied().rfind(is_wide) else {
            return self.arithmetic();
        };
        self.publish(&self.variables[variable].clone());
        let first = self.variable_as(I32);
        let second = self.operand(I32);
        let sum = self.define(I32, format!("add {first}, {}", second.text));
        self.variables[variable] = self.convert(sum, I64);
    }

    /// Stores a variable where loads read.
    fn store(&mut self) {
        let value = self.variable();
        if value.of == I1 {
            return self.publish(&value);
        }
        let pointer = self.place(value.of, &["%memory", "%memory", "@rp_near", "@rp_far"]);
        self.line(format!("store {value}, ptr {pointer}"));
    }

    fn publish_constant(&mut self) {
        let of = self.variable().of;
        let constant = self.constant(of);
        self.publish(&constant);
    }

    pub(super) fn call(&mut self) {
        let (callee, types) = match self.random.below(6) {
            0 => ("rp_ten", [I32, I64].repeat(5)),
            1 => ("rp_float", vec![Type::Float; 2]),
            _ => ("rp_two", vec![I32, I64]),
        };
        let mut arguments = Vec::new();
        for of in types {
            let argument =
                if self.random.one_in(3) { self.constant(of) } else { self.variable_as(of) };
            arguments.push(argument.to_string());
        }
        let result = self.define(I32, format!("call i32 @{callee}({})", arguments.join(", ")));
        self.absorb(result);
    }

    fn snippet(&mut self) {
        let variable = self.changeable_variable();
        let old = self.variables[variable].clone();
        let fitting: Vec<_> = self.target.snippets.iter().filter(|it| it.of == old.of).collect();
        let Some(snippet) = self.random.pick(&fitting) else { return self.arithmetic() };
        let second = self.variable_as(old.of);
        let result = self.new_name();
        let lines = snippet.lines.replace("<first>", &old.text).replace("<second>", &second.text);
        self.line(lines.replace("<result>", &result).replace("<memory>", "%memory"));
        self.variables[variable].text = result;
    }

    /// Overwrites most registers, so that even a few variables are spilled.
    pub(super) fn clobber(&mut self) {
        let mut instructions = Vec::new();
        let mut constraints = Vec::new();
        let kinds = self.random.between(1, self.target.clobbers.len());
        for kind in &self.target.clobbers[..kinds] {
            let spared_one_in = self.random.among(&[4, 12, 1000]);
            for register in kind.registers.split(' ') {
                if !self.random.one_in(spared_one_in) {
                    instructions.push(kind.overwrite.replace("<register>", register));
                    constraints.push(format!("~{{{register}}}"));
                }
            }
        }
        let text = instructions.join("\\0A");
        self.line(format!(r#"call void asm sideeffect "{text}", "{}"()"#, constraints.join(",")));
    }

    /// Makes an object on the stack, which is read at the function's end.
    pub(super) fn object(&mut self) {
        let pointer = self.new_name();
        let alignment = self.random.among(&[8, 8, 16, 64]);
        let words = match self.random.below(4) {
            0 => return self.cell(pointer),
            1 if self.processor.dynamic_allocas => {
                let extra = self.small_number(3);
                let words = self.define(I32, format!("add {extra}, 1"));
                self.line(format!("{pointer} = alloca i64, {words}, align 8"));
                self.line(format!("call i32 @rp_initialize(ptr {pointer}, {words}, i32 7)"));
                self.objects.push(Object::Array { pointer, words: words.text });
                return;
            }
            _ => self.random.between(1, 6),
        };
        self.allocas += &format!("  {pointer} = alloca [{words} x i64], align {alignment}\n");
        let mask = alignment - 1;
        self.line(format!("call i32 @rp_initialize(ptr {pointer}, i32 {words}, i32 {mask})"));
        let first_word = self.define(I64, format!("load i64, ptr {pointer}"));
        self.absorb(first_word);
        self.objects.push(Object::Array { pointer, words: words.to_string() });
    }

    fn cell(&mut self, pointer: String) {
        let value = self.variable();
        self.allocas += &format!("  {pointer} = alloca {}\n", value.of);
        self.line(format!("store volatile {value}, ptr {pointer}"));
        self.objects.push(Object::Cell { pointer, of: value.of });
    }
}
