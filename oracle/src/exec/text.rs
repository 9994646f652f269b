//! Assembly text, in which the lines that only serve the test stand further right than the
//! function's own.

use std::fmt::{Display, Write};

const OWN_INDENT: &str = "    ";
const TEST_INDENT: &str = "\t\t\t\t\t";

pub struct Text {
    text: String,
    indent: &'static str,
}

impl Text {
    /// Its lines are the test's, except inside [`Text::own`].
    pub fn new() -> Self {
        Self { text: String::new(), indent: TEST_INDENT }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn into_string(self) -> String {
        self.text
    }

    /// The offset at which the next line will start.
    pub fn position(&self) -> usize {
        self.text.len()
    }

    pub fn line(&mut self, line: impl Display) {
        writeln!(self.text, "{}{line}", self.indent).expect("a string takes any text");
    }

    /// Writes instructions that have `; ` between them, each on a line.
    pub fn lines(&mut self, instructions: &str) {
        for instruction in instructions.split("; ") {
            self.line(instruction);
        }
    }

    pub fn label(&mut self, label: impl Display) {
        writeln!(self.text, "{label}:").expect("a string takes any text");
    }

    /// Appends whole lines as they are.
    pub fn append(&mut self, text: &str) {
        self.text += text;
    }

    /// Writes lines of the function's own.
    pub fn own(&mut self, write: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.indent, OWN_INDENT);
        write(self);
        self.indent = outer;
    }
}

/// Writes one formatted line to a [`Text`].
macro_rules! asm {
    ($out:expr, $($format:tt)*) => { $out.line(format_args!($($format)*)) };
}
pub(super) use asm;
