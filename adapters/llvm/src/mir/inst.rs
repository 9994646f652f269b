//! One line of a function's body.

use std::ops::Range;

use super::Tag;

/// What may follow the operands, in the order that llc demands.
const ATTRIBUTES: [&str; 9] = [
    "pre-instr-symbol ",
    "post-instr-symbol ",
    "heap-alloc-marker ",
    "pcsections ",
    "mmra ",
    "cfi-type ",
    "deactivation-symbol ",
    "debug-instr-number ",
    "debug-location ",
];
const PCSECTIONS: usize = 3;
const NOT_REGISTERS: [&str; 8] = [
    "%bb.",
    "%stack.",
    "%fixed-stack.",
    "%const.",
    "%jump-table.",
    "%subreg.",
    "%ir.",
    "%ir-block.",
];

pub struct Inst<'a> {
    pub opcode: &'a str,
    /// The defs before the `=`, and then the rest.
    pub operands: Vec<Operand<'a>>,
    /// The memory operands.
    pub memory: &'a str,
    /// It is in a bundle with the instruction before it.
    pub bundled: bool,
    pub tag: Option<Tag>,
    /// Where a `pcsections` attribute can go in the text, unless it has one.
    pub room_for_tag: Option<usize>,
    pub span: Range<usize>,
}

pub struct Operand<'a> {
    pub text: &'a str,
    pub register: Option<Register<'a>>,
    pub span: Range<usize>,
}

#[derive(Clone, Copy, Default)]
pub struct Register<'a> {
    /// With its `$` or `%`.
    pub name: &'a str,
    pub part: Option<&'a str>,
    pub class: Option<&'a str>,
    pub def: bool,
    pub implicit: bool,
    pub undef: bool,
    pub early: bool,
    pub internal: bool,
    pub tied: Option<usize>,
}

/// The bytes of `text` that `piece`, a slice of it, covers.
pub fn span_in(text: &str, piece: &str) -> Range<usize> {
    let start = piece.as_ptr() as usize - text.as_ptr() as usize;
    start..start + piece.len()
}

/// Splits at the commas outside brackets, strings and comments, up to the memory operands.
fn split(text: &str) -> (Vec<&str>, &str) {
    let (mut items, mut start, mut depth, mut at) = (Vec::new(), 0, 0, 0);
    let past = |from: usize, end: &str| {
        text[from..].find(end).map_or(text.len(), |found| from + found + end.len())
    };
    while let Some(&byte) = text.as_bytes().get(at) {
        at += 1;
        match byte {
            b'"' => at = past(at, "\""),
            b'/' if text[at..].starts_with('*') => at = past(at, "*/"),
            b'(' | b'<' => depth += 1,
            b')' | b'>' => depth -= 1,
            b',' if depth == 0 => {
                items.push(text[start..at - 1].trim());
                start = at;
            }
            b':' if depth == 0 && text[at..].starts_with(": ") => {
                items.extend(Some(text[start..at - 1].trim()).filter(|item| !item.is_empty()));
                return (items, &text[at + 2..]);
            }
            _ => {}
        }
    }
    items.extend(Some(text[start..].trim()).filter(|item| !item.is_empty()));
    (items, "")
}

fn register(mut text: &str, def: bool) -> Option<Register<'_>> {
    let mut register = Register { def, ..Register::default() };
    while !text.starts_with(['$', '%']) {
        let flag;
        (flag, text) = text.split_once(' ')?;
        match flag {
            "def" => register.def = true,
            "implicit" => register.implicit = true,
            "implicit-def" => (register.def, register.implicit) = (true, true),
            "undef" => register.undef = true,
            "early-clobber" => register.early = true,
            "internal" => register.internal = true,
            "dead" | "killed" | "renamable" | "debug-use" => {}
            _ => return None,
        }
    }
    if text.starts_with("$noreg") || NOT_REGISTERS.iter().any(|prefix| text.starts_with(prefix)) {
        return None;
    }
    if let Some((name, rest)) = text.split_once('(') {
        register.tied =
            rest.strip_prefix("tied-def ").and_then(|rest| rest.split(')').next()?.parse().ok());
        text = name;
    }
    let cut = |text, at| {
        str::split_once(text, at).map_or((text, None), |(left, right)| (left, Some(right)))
    };
    (text, register.class) = cut(text, ':');
    (register.name, register.part) = cut(text, '.');
    Some(register)
}

impl<'a> Inst<'a> {
    /// `line` is a slice of `text`, without its indentation and any `{`.
    pub fn parse(text: &'a str, line: &'a str) -> Option<Self> {
        // Flags and the words of a def are all in lower case, and no opcode is.
        let opcode = line.split(' ').find(|word| {
            word.starts_with(|first: char| first.is_ascii_alphabetic())
                && word.contains(|letter: char| letter.is_ascii_uppercase())
        })?;
        let at = span_in(line, opcode);
        let defs = line[..at.start].split_once(" = ").map_or(Vec::new(), |(defs, _)| split(defs).0);
        let (mut items, memory) = split(&line[at.end..]);
        let attribute = |item: &str| ATTRIBUTES.iter().position(|name| item.starts_with(name));
        let before_tag =
            items.iter().take_while(|item| attribute(item).is_none_or(|rank| rank < PCSECTIONS));
        let tagged = items.iter().any(|item| attribute(item) == Some(PCSECTIONS));
        let room_for_tag =
            (!tagged).then(|| span_in(text, before_tag.last().unwrap_or(&opcode)).end);
        items.retain(|item| attribute(item).is_none());
        let operand = |(item, def)| Operand {
            text: item,
            register: register(item, def),
            span: span_in(text, item),
        };
        let says_something =
            |operand: &Operand| !operand.register.is_some_and(|r| r.implicit && r.has_no_bits());
        let operands = defs
            .into_iter()
            .map(|item| (item, true))
            .chain(items.into_iter().map(|item| (item, false)));
        Some(Self {
            opcode,
            operands: operands.map(operand).filter(says_something).collect(),
            memory,
            bundled: false,
            tag: None,
            room_for_tag,
            span: span_in(text, line),
        })
    }

    pub fn registers(&self) -> impl Iterator<Item = &Register<'a>> {
        self.operands.iter().filter_map(|operand| operand.register.as_ref())
    }

    /// Whether it is only there for a debugger, an unwinder or LLVM's own books, and moves no bits.
    pub fn is_remark(&self) -> bool {
        self.opcode.starts_with("DBG_")
            || (self.opcode == "COPY" && self.registers().all(Register::has_no_bits))
            || matches!(
                self.opcode,
                "BUNDLE"
                    | "CFI_INSTRUCTION"
                    | "LIFETIME_START"
                    | "LIFETIME_END"
                    | "PSEUDO_PROBE"
                    | "FAKE_USE"
            )
    }
}

impl Register<'_> {
    pub fn is_virtual(&self) -> bool {
        self.name.starts_with('%')
    }

    /// Hexagon's back end makes up a third part of each vector pair, to tell it from its reverse.
    fn has_no_bits(&self) -> bool {
        let number = self.name.strip_prefix("$vf").map(|rest| rest.trim_start_matches('r'));
        number.is_some_and(|number| number.parse::<u8>().is_ok())
    }
}

#[cfg(test)]
mod tests {
    use super::Inst;

    #[test]
    fn commas_in_strings_comments_and_brackets_split_nothing() {
        let line = r#"early-clobber undef %1.lo:gr64, $eax = nsw INLINEASM &"a, b :: C", 1 /* x, y */, CustomRegMask($a,$b), implicit %1(tied-def 0), debug-location !DILocation(line: 1, column: 2) :: (load (s8))"#;
        let inst = Inst::parse(line, line).unwrap();
        assert_eq!(
            (inst.opcode, inst.operands.len(), inst.memory),
            ("INLINEASM", 6, "(load (s8))")
        );
        let registers: Vec<_> =
            inst.registers().map(|r| (r.name, r.part, r.class, r.def, r.early, r.tied)).collect();
        assert_eq!(
            registers,
            [
                ("%1", Some("lo"), Some("gr64"), true, true, None),
                ("$eax", None, None, true, false, None),
                ("%1", None, None, false, false, Some(0))
            ]
        );
        assert!(line[inst.room_for_tag.unwrap()..].starts_with(", debug-location"));
    }
}
