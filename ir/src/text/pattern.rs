//! Name patterns: `r{8..15}d`, `r{a,c,d,b}x`, `r{0..30/2}`. Several patterns in one name advance
//! together, so `q{0..2}_q{1,2,0}` gives three names.

use smol_str::SmolStr;

use super::line::Line;
use crate::syntax::{Problem, Trouble};

const MAX_NAMES: usize = 4096;

/// Takes a name, and gives all that it stands for.
pub fn names(line: &mut Line, what: &str) -> Result<Vec<SmolStr>, Problem> {
    let word = line.name(what)?;
    expand(&word).map_err(|trouble| line.blame_line(trouble))
}

/// Takes names up to the end of the line, a mark, or one of `stops`.
pub fn name_list(line: &mut Line, stops: &[&str]) -> Result<Vec<SmolStr>, Problem> {
    let mut all = Vec::new();
    while line.at_word() && !stops.iter().any(|stop| line.at(stop)) {
        all.extend(names(line, "a name")?);
        line.eat(",");
        if all.len() > MAX_NAMES {
            return Err(line.blame_line(Trouble::TooMany("names in a list", MAX_NAMES)));
        }
    }
    Ok(all)
}

/// The rows of columns that advance together. A column of one entry repeats it.
pub fn zip(columns: &[Vec<SmolStr>]) -> Result<Vec<Vec<SmolStr>>, Trouble> {
    let rows = columns.iter().map(Vec::len).max().unwrap_or(0);
    if columns.iter().any(|column| column.len() != 1 && column.len() != rows) {
        return Err(Trouble::UnevenPatterns);
    }
    Ok((0..rows)
        .map(|row| columns.iter().map(|column| column[row % column.len()].clone()).collect())
        .collect())
}

fn expand(word: &str) -> Result<Vec<SmolStr>, Trouble> {
    let mut columns = Vec::new();
    for (index, piece) in word.split(['{', '}']).enumerate() {
        if index > 32 {
            return Err(Trouble::TooMany("patterns in a name", 16));
        }
        columns.push(if index % 2 == 0 { vec![piece.into()] } else { alternatives(piece)? });
    }
    Ok(zip(&columns)?.into_iter().map(|row| row.concat().into()).collect())
}

fn alternatives(pattern: &str) -> Result<Vec<SmolStr>, Trouble> {
    let mut all = Vec::new();
    for item in pattern.split(',') {
        match item.split_once("..") {
            None => all.push(item.into()),
            Some((low, rest)) => {
                let (high, step) = rest.split_once('/').unwrap_or((rest, "1"));
                let (Ok(low), Ok(high), Ok(step @ 1..)) =
                    (low.parse::<u16>(), high.parse::<u16>(), step.parse::<usize>())
                else {
                    return Err(Trouble::Expected(
                        "a range such as `0..7` or `0..30/2`".into(),
                        format!("`{item}`"),
                    ));
                };
                if low > high {
                    return Err(Trouble::Expected(
                        "a range that ascends".into(),
                        format!("`{item}`"),
                    ));
                }
                all.extend(
                    (low..=high).step_by(step).map(|number| smol_str::format_smolstr!("{number}")),
                );
            }
        }
        if all.len() > MAX_NAMES {
            return Err(Trouble::TooMany("names in a pattern", MAX_NAMES));
        }
    }
    Ok(all)
}
