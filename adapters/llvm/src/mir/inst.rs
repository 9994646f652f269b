//! One line of a function's body: `[DEF.. =] FLAG.. OPCODE OPERAND.. ATTRIBUTE.. [:: MEMORY]`.

use super::document::{Span, Tag, span_in};
use super::operand::{Operand, Register, numbered};
use crate::targets::target::Target;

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

/// The place among the [`ATTRIBUTES`] of `pcsections`, which carries a tag.
const TAG_RANK: usize = 3;

/// Those of the [`ATTRIBUTES`] that change the code that is emitted.
const SIGNIFICANT: [&str; 4] =
    ["pre-instr-symbol ", "post-instr-symbol ", "cfi-type ", "deactivation-symbol "];

pub struct Inst<'a> {
    pub opcode: &'a str,
    /// The words before the opcode, such as `nsw` and `frame-setup`.
    pub flags: &'a str,
    /// The defs before the `=`, and then the rest.
    pub operands: Vec<Operand<'a>>,
    /// The attributes that change the code that is emitted, such as a symbol.
    pub attributes: Vec<&'a str>,
    /// The memory operands.
    pub memory: &'a str,
    /// It is only there for a debugger, a profiler or LLVM's own books, and moves no bits.
    pub is_remark: bool,
    /// It is in a bundle with the instruction before it.
    pub bundled: bool,
    pub tag: Option<Tag>,
    /// Where a `pcsections` attribute can go in the text, unless it has one.
    pub room_for_tag: Option<usize>,
    pub span: Span,
}

impl<'a> Inst<'a> {
    /// `line` is a slice of `text`, without its indentation and any `{`.
    pub fn parse(target: &dyn Target, text: &'a str, line: &'a str) -> Option<Self> {
        let opcode = line.split(' ').find(|word| is_opcode(word))?;
        let opcode_span = span_in(line, opcode);
        let (defs, flags) = match line[..opcode_span.start].split_once(" = ") {
            Some((defs, flags)) => (List::split(defs).items, flags),
            None => (Vec::new(), &line[..opcode_span.start]),
        };
        let List { items, memory } = List::split(&line[opcode_span.end..]);

        let operand = |item: &'a str| Operand {
            text: item,
            register: Register::parse(item),
            span: span_in(text, item),
        };
        let mut operands = Vec::with_capacity(defs.len() + items.len());
        for item in defs {
            let mut def = operand(item);
            if let Some(register) = &mut def.register {
                register.def = true;
            }
            operands.push(def);
        }
        let mut before_tag = opcode;
        // llc would take a tag after a directive for the unwinder to be one of its operands.
        let mut has_room_for_tag = opcode != "CFI_INSTRUCTION";
        let mut attributes = Vec::new();
        for item in items {
            if SIGNIFICANT.iter().any(|name| item.starts_with(name)) {
                attributes.push(item);
            }
            match ATTRIBUTES.iter().position(|name| item.starts_with(name)) {
                None => {
                    operands.push(operand(item));
                    before_tag = item;
                }
                Some(rank) if rank < TAG_RANK => before_tag = item,
                Some(TAG_RANK) => has_room_for_tag = false,
                Some(_) => {}
            }
        }

        // A register that the back end makes up has no bits to follow.
        let is_artificial = |register: &Register| {
            !register.is_virtual() && target.is_artificial(register.bare_name())
        };
        operands.retain(|operand| match &operand.register {
            Some(register) => !(register.implicit && is_artificial(register)),
            None => true,
        });
        let all_operands = |test: &dyn Fn(Option<&Register>) -> bool| {
            operands.iter().all(|operand| test(operand.register.as_ref()))
        };
        let is_remark = match opcode {
            "BUNDLE" => true,
            "COPY" => all_operands(&|register| register.is_some_and(is_artificial)),
            _ if opcode.starts_with("DBG_") || opcode == "PSEUDO_PROBE" => {
                all_operands(&|register| {
                    register.is_none_or(|register| !register.def && !register.ends)
                })
            }
            _ => false,
        };

        Some(Self {
            opcode,
            flags: flags.trim(),
            operands,
            attributes,
            memory,
            is_remark,
            bundled: false,
            tag: None,
            room_for_tag: has_room_for_tag.then_some(span_in(text, before_tag).end),
            span: span_in(text, line),
        })
    }

    pub fn registers(&self) -> impl Iterator<Item = &Register<'a>> {
        self.operands.iter().filter_map(|operand| operand.register.as_ref())
    }

    /// The operands that are not implicit.
    pub fn explicit_operands(&self) -> impl Iterator<Item = &Operand<'a>> {
        self.operands.iter().filter(|it| it.register.is_none_or(|register| !register.implicit))
    }

    /// Each of its memory operands, with its brackets.
    pub fn memory_operands(&self) -> Vec<&'a str> {
        List::split(self.memory).items
    }

    /// The alignment that its memory operand claims. That is not spelt if it is the `size`.
    pub fn claimed_alignment(&self, size: u32) -> u32 {
        if self.memory.is_empty() {
            return 1;
        }
        let spelt = self.memory.split_once(", align ");
        spelt.and_then(|(_, rest)| numbered(rest, "")).unwrap_or(size)
    }

    pub fn is_inline_assembly(&self) -> bool {
        self.opcode.starts_with("INLINEASM")
    }
}

/// Flags and the words of a def are all in lower case, and no opcode is.
fn is_opcode(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_alphabetic())
        && word.contains(|letter: char| letter.is_ascii_uppercase())
}

/// Items with commas between them, and then any memory operands.
struct List<'a> {
    items: Vec<&'a str>,
    memory: &'a str,
}

impl<'a> List<'a> {
    /// Splits at the commas outside brackets, strings and comments.
    fn split(text: &'a str) -> Self {
        let past = |from: usize, closer: &str| match text[from..].find(closer) {
            Some(found) => from + found + closer.len(),
            None => text.len(),
        };
        let mut list = Self { items: Vec::new(), memory: "" };
        let mut item_start = 0;
        let mut items_end = text.len();
        let mut depth = 0;
        let mut next = 0;
        while let Some(&byte) = text.as_bytes().get(next) {
            let here = next;
            next += 1;
            match byte {
                b'"' => next = past(next, "\""),
                b'/' if text[here..].starts_with("/*") => next = past(next, "*/"),
                b'(' | b'<' => depth += 1,
                b')' | b'>' => depth -= 1,
                b',' if depth == 0 => {
                    list.items.push(text[item_start..here].trim());
                    item_start = next;
                }
                b':' if depth == 0 && text[here..].starts_with(":: ") => {
                    items_end = here;
                    list.memory = &text[here + ":: ".len()..];
                    break;
                }
                _ => {}
            }
        }
        let last = text[item_start..items_end].trim();
        if !last.is_empty() {
            list.items.push(last);
        }
        list
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded::seeded;
    use crate::targets;

    fn parse<'a>(target: &str, line: &'a str) -> Option<Inst<'a>> {
        Inst::parse(targets::named(target).unwrap(), line, line)
    }

    #[test]
    fn commas_in_strings_comments_and_brackets_split_nothing() {
        let line = r#"early-clobber undef %1.lo:gr64, $eax = nsw INLINEASM &"a, b :: C", 1 /* x, y */, CustomRegMask($a,$b), implicit %1(tied-def 0), debug-location !DILocation(line: 1, column: 2) :: (load (s8))"#;
        let inst = parse("x86-64", line).unwrap();
        assert_eq!(
            (inst.opcode, inst.operands.len(), inst.memory),
            ("INLINEASM", 6, "(load (s8))")
        );
        let registers: Vec<_> = inst
            .registers()
            .map(|r| (r.name, r.part, r.class, r.def, r.early_clobber, r.tied))
            .collect();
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

    #[test]
    fn an_instruction_with_its_own_pcsections_has_no_room_for_a_tag() {
        assert_eq!(parse("x86-64", "NOOP pcsections !3").unwrap().room_for_tag, None);
    }

    #[test]
    fn artificial_registers_are_no_operands() {
        assert!(parse("hexagon", "$vf1 = COPY $vfr2").unwrap().is_remark);
        let copy = parse("hexagon", "$v1 = COPY $v2, implicit-def $vf0").unwrap();
        assert!(!copy.is_remark);
        assert_eq!(copy.operands.len(), 2);
    }

    /// The text of a register operand, with each flag and suffix there or not.
    const REGISTER: &str = concat!(
        "(implicit |implicit-def |def )?(internal )?(killed )?(undef )?(early-clobber )?",
        r"(%[0-9]{1,3}(\.sub_[a-z]{2})?(:gr[0-9]{2})?|\$r[0-9])(\(tied-def [0-9]\))?",
    );
    const OTHER: &str =
        r#"-?[0-9]{1,4}|%bb\.[0-9]|\$noreg|&"[a-z,:( ]{0,6}"|1 /\* [a-z, ]{0,5} \*/"#;

    #[test]
    fn each_operand_is_read_back_with_its_flags_and_its_span() {
        let operand = prop_oneof![
            REGISTER.prop_map(|text| (text, true)),
            OTHER.prop_map(|text| (text, false))
        ];
        seeded(prop::collection::vec(operand, 0..6), |written| {
            let texts: Vec<&str> = written.iter().map(|(text, _)| text.as_str()).collect();
            let line = format!("nsw OP {} :: (load (s8), align 1)", texts.join(", "));
            let inst = parse("x86-64", &line).unwrap();
            assert_eq!(inst.memory, "(load (s8), align 1)");
            assert_eq!(inst.operands.len(), written.len());
            for (operand, (text, is_register)) in inst.operands.iter().zip(&written) {
                assert_eq!(&line[operand.span.clone()], text);
                assert_eq!(operand.register.is_some(), *is_register);
                let Some(register) = operand.register else { continue };
                assert_eq!(register.def, text.starts_with("def") || text.contains("implicit-def"));
                assert_eq!(register.implicit, text.contains("implicit"));
                assert_eq!(register.undef, text.contains("undef"));
                assert_eq!(register.internal, text.contains("internal"));
                assert_eq!(register.early_clobber, text.contains("early-clobber"));
                assert_eq!(register.part.is_some(), text.contains('.'));
                assert_eq!(register.class.is_some(), text.contains(':'));
                assert_eq!(register.tied.is_some(), text.contains("tied-def"));
            }
        });
    }

    #[test]
    fn the_spans_of_any_line_lie_within_it() {
        seeded(r#"[a-b%$= ]{0,6} OP [a-c%$é"(),:<>/*. 0-9]{0,24}"#, |line| {
            for operand in parse("hexagon", &line).unwrap().operands {
                assert_eq!(line.get(operand.span), Some(operand.text));
            }
        });
    }
}
