//! Generates the functions whose allocations are mutated, as LLVM's IR.
//!
//! A function keeps a few *variables* of mixed types. Each [statement](statements) computes a new
//! value for one of them from its old one, and at the end all are stored, so nearly every bit that
//! is computed shows in the result. [`control`] puts statements in branches and loops, and
//! [`values`] makes their operands.
//!
//! No function has undefined behaviour, makes a NaN, or lets an address into its result.

mod control;
mod statements;
mod values;

use std::fmt::{self, Write};

use super::random::Random;
use crate::targets::running::{Processor, Running, Type};

/// What `driver.ll` and the targets' routines define for the programs. `rp_throw` returns its
/// second argument if that is even, and otherwise goes to the landing pad that is its first, as an
/// unwinder would.
const DECLARATIONS: &str = "
@rp_near = external dso_local global [8 x i64], align 64
@rp_far = external global [8 x i64], align 64
@rp_table = external dso_local constant [8 x i64], align 64
declare dso_local i32 @rp_two(i32, i64)
declare i32 @rp_ten(i32, i64, i32, i64, i32, i64, i32, i64, i32, i64)
declare dso_local i32 @rp_float(float, float)
declare dso_local i32 @rp_initialize(ptr, i32, i32)
declare dso_local i32 @rp_inspect(ptr, i32)
declare dso_local i32 @rp_setjmp() returns_twice
declare dso_local void @rp_longjmp() noreturn
declare dso_local i32 @rp_throw(ptr, i32)
declare dso_local i32 @rp_personality()
";

/// The bytes of the function's memory that hold any bits.
const INTEGERS: std::ops::Range<u32> = 0..256;
/// Those that hold tame floats, and that are never written.
const FLOATS: std::ops::Range<u32> = 256..512;
/// Those that take results.
const RESULTS: std::ops::Range<u32> = 512..2048;

const I1: Type = Type::Integer(1);
const I32: Type = Type::Integer(32);
const I64: Type = Type::Integer(64);

/// A module of `count` functions.
pub fn module(target: &Running, count: usize, random: &mut Random) -> String {
    let mut text = format!("target triple = \"{}\"\n", target.triple);
    text += DECLARATIONS;
    text += target.declarations;
    // llc indexes all opcodes anew for each function that has other attributes than the first, and
    // that takes longer than to compile it.
    let attributes = target.processors[random.below(target.processors.len())].attributes;
    let alike: Vec<_> = target.processors.iter().filter(|it| it.attributes == attributes).collect();
    for index in 0..count {
        let processor = random.among(&alike);
        text += &Writer::function(target, processor, format!("program_{index}_"), random);
    }
    text
}

#[derive(Clone)]
struct Value {
    of: Type,
    /// Its name, or a constant.
    text: String,
}

/// An object on the stack, which has been written.
#[derive(Clone)]
enum Object {
    /// Some 64-bit words, whose count may be a value.
    Array { pointer: String, words: String },
    /// A value that is kept in memory.
    Cell { pointer: String, of: Type },
}

struct Writer<'a> {
    target: &'a Running,
    processor: &'a Processor,
    random: &'a mut Random,
    name: String,
    /// The allocations of fixed size, which open the function.
    allocas: String,
    body: String,
    /// How many values and blocks have been named.
    names: u32,
    /// The block that is being written.
    block: String,
    variables: Vec<Value>,
    /// The variables that statements may change here.
    changeable: Vec<usize>,
    /// The constants so far. One that is used again is live in between, or is rematerialized.
    constants: Vec<Value>,
    objects: Vec<Object>,
    /// Where in memory the next result goes.
    next_result: u32,
    has_landing_pad: bool,
    has_setjmp: bool,
}

impl<'a> Writer<'a> {
    fn function(
        target: &'a Running,
        processor: &'a Processor,
        name: String,
        random: &'a mut Random,
    ) -> String {
        let mut writer = Self {
            target,
            processor,
            random,
            name,
            allocas: String::new(),
            body: String::new(),
            names: 0,
            block: "start".into(),
            variables: Vec::new(),
            changeable: Vec::new(),
            constants: Vec::new(),
            objects: Vec::new(),
            next_result: RESULTS.start,
            has_landing_pad: false,
            has_setjmp: false,
        };
        let parameters = writer.declare_variables();
        writer.body();
        writer.finish();

        let frame_pointer = if writer.random.one_in(4) { r#""frame-pointer"="all""# } else { "" };
        let personality =
            if writer.has_landing_pad { "personality ptr @rp_personality" } else { "" };
        let Self { name, allocas, body, .. } = writer;
        let attributes = processor.attributes;
        format!(
            "\ndefine dso_local i32 @{name}({parameters}) nounwind {attributes} {frame_pointer} \
            {personality} {{\nstart:\n{allocas}{body}}}\n"
        )
    }

    /// Gives the variables their first values, and returns the list of parameters.
    fn declare_variables(&mut self) -> String {
        let mut types = [&[I32, I64], self.processor.types].concat();
        for _ in 0..self.random.between(3, 6) {
            types.push(self.random.among(self.target.types));
        }
        let mut parameters = String::from("ptr %memory");
        // Parameters that are never used push the others onto the stack.
        for _ in 0..self.random.among(&[0, 0, 4, 7]) {
            parameters += ", i32";
        }
        for of in types {
            let is_scalar = !matches!(of, Type::Vector { .. }) && of != I1;
            let value = if is_scalar && !self.random.one_in(3) {
                let parameter = Value { of, text: self.new_name() };
                parameters += &format!(", {parameter}");
                parameter
            } else {
                self.load(of)
            };
            self.changeable.push(self.variables.len());
            self.variables.push(value);
        }
        parameters
    }

    /// Makes all variables and objects part of the result.
    fn finish(&mut self) {
        for object in self.objects.clone() {
            match object {
                Object::Array { pointer, words } => {
                    self.line(format!("call i32 @rp_inspect(ptr {pointer}, i32 {words})"));
                }
                Object::Cell { pointer, of } => {
                    let value = self.define(of, format!("load volatile {of}, ptr {pointer}"));
                    self.publish(&value);
                }
            }
        }
        for variable in self.variables.clone().iter().skip(1) {
            self.publish(variable);
        }
        self.line(format!("ret {}", self.variables[0]));
    }

    fn new_name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    fn line(&mut self, line: String) {
        writeln!(self.body, "  {line}").expect("a string takes any text");
    }

    /// Writes an instruction that has a result.
    fn define(&mut self, of: Type, instruction: String) -> Value {
        let text = self.new_name();
        self.line(format!("{text} = {instruction}"));
        Value { of, text }
    }
}

impl Type {
    fn bytes(self) -> u32 {
        match self {
            Self::Integer(bits) => bits.div_ceil(8),
            Self::Float => 4,
            Self::Double => 8,
            Self::Vector { lanes, bits } => lanes * bits / 8,
        }
    }

    fn is_float(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(bits) => write!(f, "i{bits}"),
            Self::Float => f.write_str("float"),
            Self::Double => f.write_str("double"),
            Self::Vector { lanes, bits } => write!(f, "<{lanes} x i{bits}>"),
        }
    }
}

/// With its type, as a first operand has it.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.of, self.text)
    }
}
