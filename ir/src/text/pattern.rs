//! Name patterns: `r{8..15}d`, `r{a,c,d,b}x`, `r{0..30/2}`. Several patterns in one name advance
//! together, so `q{0..2}_q{1,2,0}` gives three names.

use smol_str::{SmolStr, format_smolstr};

use super::line::Line;
use crate::problem::{Cause, Problem};

const MAX_NAMES: usize = 4096;
const MAX_PATTERNS: usize = 16;

/// Takes a name, and gives all that it stands for.
pub fn names(line: &mut Line, what: &str) -> Result<Vec<SmolStr>, Problem> {
    let word = line.name(what)?;
    expand(&word).map_err(|cause| line.blame(cause))
}

/// Takes names up to the end of the line, punctuation, or one of `stops`.
pub fn name_list(line: &mut Line, stops: &[&str]) -> Result<Vec<SmolStr>, Problem> {
    let mut all = Vec::new();
    while line.at_word() && !stops.iter().any(|stop| line.at(stop)) {
        all.extend(names(line, "a name")?);
        line.eat(",");
        if all.len() > MAX_NAMES {
            return Err(line.blame(Cause::TooMany { what: "names in a list", limit: MAX_NAMES }));
        }
    }
    Ok(all)
}

/// Takes `keyword` and a [`name_list`], if the keyword comes next.
pub fn name_list_after(
    line: &mut Line,
    keyword: &str,
    stops: &[&str],
) -> Result<Vec<SmolStr>, Problem> {
    if line.eat(keyword) { name_list(line, stops) } else { Ok(Vec::new()) }
}

/// The rows of columns that advance together. A column of one entry repeats it.
pub fn rows(columns: &[Vec<SmolStr>]) -> Result<Vec<Vec<SmolStr>>, Cause> {
    let count = columns.iter().map(Vec::len).max().unwrap_or(0);
    let mut rows = vec![Vec::new(); count];
    for column in columns {
        if column.len() != 1 && column.len() != count {
            return Err(Cause::UnevenPatterns);
        }
        for (row, entry) in rows.iter_mut().zip(column.iter().cycle()) {
            row.push(entry.clone());
        }
    }
    Ok(rows)
}

fn expand(word: &str) -> Result<Vec<SmolStr>, Cause> {
    if !word.contains(['{', '}']) {
        return Ok(vec![word.into()]);
    }
    let mut columns = Vec::new();
    // Plain text and patterns take turns between the braces.
    for (index, piece) in word.split(['{', '}']).enumerate() {
        if index > 2 * MAX_PATTERNS {
            return Err(Cause::TooMany { what: "patterns in a name", limit: MAX_PATTERNS });
        }
        if index % 2 == 0 {
            columns.push(vec![piece.into()]);
        } else {
            columns.push(alternatives(piece)?);
        }
    }
    Ok(rows(&columns)?.into_iter().map(|row| row.concat().into()).collect())
}

/// All that the text between one pair of braces stands for.
fn alternatives(pattern: &str) -> Result<Vec<SmolStr>, Cause> {
    let mut all = Vec::new();
    for item in pattern.split(',') {
        if item.contains("..") {
            for number in range(item)? {
                all.push(format_smolstr!("{number}"));
            }
        } else {
            all.push(item.into());
        }
        if all.len() > MAX_NAMES {
            return Err(Cause::TooMany { what: "names in a pattern", limit: MAX_NAMES });
        }
    }
    Ok(all)
}

/// The numbers of `LOW..HIGH` or `LOW..HIGH/STEP`, which may include `HIGH`.
fn range(item: &str) -> Result<impl Iterator<Item = u16>, Cause> {
    let expected = |what: &str| Cause::expected(what, format!("`{item}`"));
    let malformed = || expected("a range such as `0..7` or `0..30/2`");
    let (low, rest) = item.split_once("..").ok_or_else(malformed)?;
    let (high, step) = rest.split_once('/').unwrap_or((rest, "1"));
    let low: u16 = low.parse().map_err(|_| malformed())?;
    let high: u16 = high.parse().map_err(|_| malformed())?;
    let step: std::num::NonZeroUsize = step.parse().map_err(|_| malformed())?;
    if low > high {
        return Err(expected("a range that ascends"));
    }
    Ok((low..=high).step_by(step.get()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(word: &str) -> String {
        match expand(word) {
            Ok(names) => names.join(" "),
            Err(cause) => cause.to_string(),
        }
    }

    #[test]
    fn patterns_give_their_names_in_order() {
        assert_eq!(expanded("rax"), "rax");
        assert_eq!(expanded("r{8..10}d"), "r8d r9d r10d");
        assert_eq!(expanded("r{a,c,0..1}x"), "rax rcx r0x r1x");
        assert_eq!(expanded("r{0..5/2}"), "r0 r2 r4");
        assert_eq!(expanded("q{0..2}_q{1,2,0}{h}"), "q0_q1h q1_q2h q2_q0h");
    }

    #[test]
    fn bad_patterns_are_refused() {
        assert!(expanded("r{0..2}_{0..1}").contains("equally many names"));
        assert!(expanded("r{3..1}").contains("a range that ascends"));
        assert!(expanded("r{0..3/0}").contains("a range such as"));
        assert!(expanded("r{0..4096}").contains("at most 4096 names"));
        assert!(expanded(&"{a}".repeat(17)).contains("at most 16 patterns"));
        assert_eq!(expanded(&"{a}".repeat(16)), "a".repeat(16));
    }
}
