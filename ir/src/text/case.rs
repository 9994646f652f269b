//! Parses a case: its machine and the other lines of its head, and then its body.

use strum::VariantNames;

use super::body::Body;
use super::line::{Line, Lines};
use super::machine::parse_declarations;
use super::pattern::name_list_after;
use crate::diagnostic::{Site, Spans};
use crate::problem::{Cause, Problem};
use crate::syntax::{Allocation, Case, Function, MachineRef, VERSION};
use crate::verdict::{Expectation, Verdict};

/// Parses a case, and notes in `spans` where each of its parts stands.
pub fn parse_case(text: &str, spans: &mut Spans) -> Result<Case, Problem> {
    let mut lines = Lines::new(text)?;
    let mut case = start_case(&mut lines)?;

    let first_label = loop {
        let mut line = lines.require("a block, such as `b0:`")?;
        if line.is_label() {
            break line;
        }
        parse_head_line(&mut line, &mut case, spans)?;
        line.end()?;
    };

    let mut body = Body::new(&mut case.function, case.allocation.take(), spans);
    let mut next = Some(first_label);
    while let Some(mut line) = next {
        body.parse_line(&mut line)?;
        line.end()?;
        next = lines.next()?;
    }
    case.allocation = body.finish()?;
    Ok(case)
}

/// Parses the machine, and gives a case on it that has nothing else yet.
fn start_case(lines: &mut Lines) -> Result<Case, Problem> {
    let mut line = lines.require("`machine NAME`")?;
    line.expect("machine")?;
    let name = line.name("a machine's name")?;
    let regs = line.number_after("regs")?;
    let is_embedded = line.eat("{");
    line.end()?;
    let machine = if is_embedded {
        MachineRef::Embedded(parse_declarations(name, lines)?)
    } else {
        MachineRef::Builtin(name)
    };
    Ok(Case {
        regproof: VERSION,
        machine,
        regs,
        expect: Vec::new(),
        function: Function::default(),
        allocation: None,
    })
}

fn parse_head_line(line: &mut Line, case: &mut Case, spans: &mut Spans) -> Result<(), Problem> {
    if line.eat("expect") {
        case.expect.push(parse_expectation(line)?);
    } else if line.eat("function") {
        let earlier = spans.insert(Site::Function, line.span());
        if earlier.is_some() {
            return Err(line.blame(Cause::Repeated("`function`")));
        }
        case.function.name = line.name("the function's name")?;
        case.function.convention = line.name_after("convention", "a convention")?;
    } else if line.eat("allocation") {
        let frame = line.number_after("frame")?.unwrap_or(0);
        let saves = name_list_after(line, "saves", &[])?;
        if case.allocation.is_some() {
            return Err(line.blame(Cause::Repeated("`allocation`")));
        }
        case.allocation = Some(Allocation { frame, saves, ..Allocation::default() });
    } else {
        return Err(line.expected_one_of(
            "`expect`, `function`, `allocation` or a block such as `b0:`",
            &["expect", "function", "allocation"],
        ));
    }
    Ok(())
}

fn parse_expectation(line: &mut Line) -> Result<Expectation, Problem> {
    let Some(verdict) = line.eat_keyword() else {
        return Err(line.expected_one_of("a verdict", Verdict::VARIANTS));
    };
    let from = line.name_after("from", "a name")?.map(String::from);
    let because = line.name_after("because", "a name")?.map(String::from);
    Ok(Expectation { verdict, from, because })
}
