//! What stays the same in a message whose numbers and names vary from case to case.

use std::fmt;

const MAX_LETTERS: usize = 120;

/// The start of a message's first line, with `_` for each run of numbers and quoted names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gist(String);

impl Gist {
    pub fn of(message: &str) -> Self {
        let line = message.lines().next().unwrap_or_default();
        // What follows one of these is mostly a dump of the data that was at hand.
        let start = line.split([':', '{', '[']).next().unwrap_or_default();
        let mut words = Vec::new();
        let mut in_quotes = false;
        for word in start.split_whitespace() {
            let varies =
                in_quotes || word.contains(|letter: char| letter.is_ascii_digit() || letter == '`');
            in_quotes ^= word.matches('`').count() % 2 == 1;
            if !varies {
                words.push(word);
            } else if !words.last().is_some_and(|last| last.ends_with('_')) {
                words.push("_");
            }
        }
        Self(words.join(" ").chars().take(MAX_LETTERS).collect())
    }
}

impl fmt::Display for Gist {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::Gist;

    #[test]
    fn numbers_and_quoted_names_are_blanked() {
        let gist = |message| Gist::of(message).to_string();
        assert_eq!(gist("no slot for v3 in `a b` 7 now: {1, 2}\nmore"), "no slot for _ in _ now");
        assert_eq!(gist(""), "");
    }
}
