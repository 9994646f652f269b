//! What stays the same in a message whose numbers and names vary from case to case.

use std::fmt;

const MAX_LETTERS: usize = 120;

/// A message's first line, with `_` for each run of numbers, quoted names and bracketed data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gist {
    text: String,
    /// The same for the line's [headline](Gist::of_headline).
    headline: String,
}

impl Gist {
    pub fn of(message: &str) -> Self {
        let line = message.lines().next().unwrap_or_default();
        Self { text: blank_words(&blank_brackets(line), "`'\""), ..Self::of_headline(message) }
    }

    /// The gist of what comes before the first colon or bracket. It is for reasons that only say
    /// why there is no verdict, whose particulars would split them into too many groups.
    pub fn of_headline(message: &str) -> Self {
        let headline = message.split(['\n', ':', '{', '[']).next().unwrap_or_default();
        let headline = blank_words(headline, "`");
        Self { text: headline.clone(), headline }
    }

    /// The gist by which format version 1 knows the same message.
    pub fn as_version_1(&self) -> Self {
        Self { text: self.headline.clone(), headline: self.headline.clone() }
    }
}

/// Puts `0` in place of whatever is in brackets or braces, which makes its word one that varies.
fn blank_brackets(line: &str) -> String {
    let mut blanked = String::new();
    let mut depth = 0_usize;
    for letter in line.chars() {
        match letter {
            '{' | '[' => {
                if depth == 0 {
                    blanked.push('0');
                }
                depth += 1;
            }
            '}' | ']' if depth > 0 => depth -= 1,
            _ if depth == 0 => blanked.push(letter),
            _ => {}
        }
    }
    blanked
}

/// Blanks each word that has a digit, is inside backticks, or starts with one of `quotes`.
fn blank_words(line: &str, quotes: &str) -> String {
    let mut words = Vec::new();
    let mut in_backticks = false;
    for word in line.split_whitespace() {
        let varies = in_backticks
            || word.contains(|letter: char| letter.is_ascii_digit() || letter == '`')
            || word.starts_with(|letter| quotes.contains(letter));
        in_backticks ^= word.matches('`').count() % 2 == 1;
        if !varies {
            words.push(word);
        } else if !words.last().is_some_and(|last| last.ends_with('_')) {
            words.push("_");
        }
    }
    words.join(" ").chars().take(MAX_LETTERS).collect()
}

impl fmt::Display for Gist {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::Gist;

    #[test]
    fn numbers_names_and_data_are_blanked() {
        let gist = Gist::of("no slot for v3 in `a b` 7 now: {x, [y]} isn't 'rax'\nmore");
        assert_eq!(gist.to_string(), "no slot for _ in _ now: _ isn't _");
        assert_eq!(gist.as_version_1().to_string(), "no slot for _ in _ now");
        assert_eq!(Gist::of("").to_string(), "");
    }

    #[test]
    fn what_follows_a_colon_or_a_bracket_counts() {
        assert_ne!(Gist::of("assertion failed: no range"), Gist::of("assertion failed: no slot"));
        assert_ne!(Gist::of("[error] no range"), Gist::of("[error] no slot"));
    }
}
