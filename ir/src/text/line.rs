//! Splits a text into lines of tokens, and gives the parser a cursor over each.
//!
//! Of the cursor's methods, those named `at` only look, `eat` takes a token if it is there, and the
//! others take what they name or fail.

use std::ops::Range;
use std::str::FromStr;

use logos::Logos;
use smol_str::SmolStr;

use super::lexer::TokenKind;
use crate::diagnostic::suggest;
use crate::problem::{Cause, Place, Problem};
use crate::resolve::names;
use crate::syntax::VERSION;

/// A message quotes no more of a token than this many characters.
const LONGEST_QUOTE: usize = 40;

struct Token {
    kind: TokenKind,
    span: Range<usize>,
}

/// The lines of a text that hold tokens.
pub struct Lines<'a> {
    lexer: logos::Lexer<'a, TokenKind>,
}

impl<'a> Lines<'a> {
    /// Starts on a text, and reads its version line.
    pub fn new(text: &'a str) -> Result<Self, Problem> {
        let mut lines = Self { lexer: TokenKind::lexer(text) };
        let mut line = lines.require("`regproof 1`")?;
        if !line.eat("regproof") {
            return Err(line.expected("`regproof 1`, the format's version"));
        }
        let version = line.number()?;
        if version != VERSION {
            return Err(line.blame(Cause::Version(version)));
        }
        line.end()?;
        Ok(lines)
    }

    /// The next line that is not blank, unless the text ends first.
    pub fn next(&mut self) -> Result<Option<Line<'a>>, Problem> {
        let mut tokens = Vec::new();
        while let Some(kind) = self.lexer.next() {
            match kind {
                Ok(TokenKind::Newline) if tokens.is_empty() => {}
                Ok(TokenKind::Newline) => break,
                Ok(kind) => tokens.push(Token { kind, span: self.lexer.span() }),
                Err(()) => return Err(self.stray_character()),
            }
        }
        if tokens.is_empty() {
            return Ok(None);
        }
        Ok(Some(Line { text: self.lexer.source(), tokens, next: 0 }))
    }

    /// The next line. `what` says, if there is none, what it should have held.
    pub fn require(&mut self, what: &str) -> Result<Line<'a>, Problem> {
        if let Some(line) = self.next()? {
            return Ok(line);
        }
        let end = self.lexer.source().trim_end().len();
        Err(Problem::new(Place::Bytes(end..end), Cause::expected(what, "the end of the file")))
    }

    fn stray_character(&self) -> Problem {
        let start = self.lexer.span().start;
        let stray = self.lexer.source()[start..].chars().next().unwrap_or_default();
        let cause = Cause::expected("a name, a number or punctuation", format!("{stray:?}"));
        Problem::new(Place::Bytes(start..start + stray.len_utf8()), cause)
    }
}

/// A cursor over one line. Keywords match in any letter case.
pub struct Line<'a> {
    /// The whole text, in which the spans of the tokens count.
    text: &'a str,
    /// There is at least one.
    tokens: Vec<Token>,
    next: usize,
}

impl<'a> Line<'a> {
    fn spelling(&self, token: &Token) -> &'a str {
        &self.text[token.span.clone()]
    }

    /// The token that comes after `ahead` others.
    pub fn peek(&self, ahead: usize) -> Option<&'a str> {
        Some(self.spelling(self.tokens.get(self.next + ahead)?))
    }

    pub fn at(&self, keyword: &str) -> bool {
        self.peek(0).is_some_and(|token| token.eq_ignore_ascii_case(keyword))
    }

    pub fn at_word(&self) -> bool {
        self.tokens.get(self.next).is_some_and(|token| token.kind == TokenKind::Word)
    }

    pub fn at_number(&self) -> bool {
        let starts_number = |first: char| first == '-' || first.is_ascii_digit();
        self.at_word() && self.peek(0).is_some_and(|word| word.starts_with(starts_number))
    }

    pub fn at_end(&self) -> bool {
        self.next == self.tokens.len()
    }

    /// Whether the line starts a block, which only such a line does with its last token.
    pub fn is_label(&self) -> bool {
        self.tokens.last().is_some_and(|token| self.spelling(token) == ":")
    }

    pub fn eat(&mut self, keyword: &str) -> bool {
        let found = self.at(keyword);
        if found {
            self.next += 1;
        }
        found
    }

    /// Takes the next word if it spells a `T`.
    pub fn eat_keyword<T: FromStr>(&mut self) -> Option<T> {
        let found = names::folded(self.peek(0)?).parse().ok()?;
        self.next += 1;
        Some(found)
    }

    pub fn expect(&mut self, keyword: &str) -> Result<(), Problem> {
        if !self.eat(keyword) {
            return Err(self.expected(&format!("`{keyword}`")));
        }
        Ok(())
    }

    /// Takes a word, or a string in JSON's quotes. `what` says what it names.
    pub fn name(&mut self, what: &str) -> Result<SmolStr, Problem> {
        let Some(token) = self.tokens.get(self.next) else { return Err(self.expected(what)) };
        let name = match token.kind {
            TokenKind::Word => self.spelling(token).into(),
            TokenKind::Quoted => {
                serde_json::from_str(self.spelling(token)).map_err(|_| self.expected(what))?
            }
            TokenKind::Newline | TokenKind::Punctuation => return Err(self.expected(what)),
        };
        self.next += 1;
        Ok(name)
    }

    /// Takes `keyword` and a name, if the keyword comes next.
    pub fn name_after(&mut self, keyword: &str, what: &str) -> Result<Option<SmolStr>, Problem> {
        if self.eat(keyword) { Ok(Some(self.name(what)?)) } else { Ok(None) }
    }

    /// Takes a decimal or `0x` number that fits `T`. On failure it takes nothing.
    pub fn number<T: TryFrom<i128>>(&mut self) -> Result<T, Problem> {
        let Some(number) = self.peek(0).and_then(parse_number) else {
            return Err(self.expected("a number"));
        };
        let Ok(number) = T::try_from(number) else {
            return Err(self.expected("a number in range"));
        };
        self.next += 1;
        Ok(number)
    }

    /// Takes `keyword` and a number, if the keyword comes next.
    pub fn number_after<T: TryFrom<i128>>(&mut self, keyword: &str) -> Result<Option<T>, Problem> {
        if self.eat(keyword) { Ok(Some(self.number()?)) } else { Ok(None) }
    }

    /// Takes `(item)`.
    pub fn parenthesized<T>(
        &mut self,
        item: impl FnOnce(&mut Self) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        self.expect("(")?;
        let found = item(self)?;
        self.expect(")")?;
        Ok(found)
    }

    /// Takes `(a, b)`.
    pub fn number_pair<T: TryFrom<i128>>(&mut self) -> Result<(T, T), Problem> {
        self.expect("(")?;
        let first = self.number()?;
        self.expect(",")?;
        let second = self.number()?;
        self.expect(")")?;
        Ok((first, second))
    }

    /// Takes `(item, item, ..)`, whose commas are optional.
    pub fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        self.expect("(")?;
        let mut items = Vec::new();
        while !self.eat(")") {
            items.push(item(self)?);
            self.eat(",");
        }
        Ok(items)
    }

    pub fn end(&self) -> Result<(), Problem> {
        if !self.at_end() {
            return Err(self.expected("the end of the line"));
        }
        Ok(())
    }

    /// The number of tokens taken so far, for [`Line::span_since`].
    pub fn position(&self) -> usize {
        self.next
    }

    /// The bytes of the tokens taken since `position`.
    pub fn span_since(&self, position: usize) -> Range<usize> {
        debug_assert!(position < self.next, "at least one token has been taken");
        self.tokens[position].span.start..self.tokens[self.next - 1].span.end
    }

    /// The bytes of all the line's tokens.
    pub fn span(&self) -> Range<usize> {
        self.tokens[0].span.start..self.tokens[self.tokens.len() - 1].span.end
    }

    /// An error about the whole line.
    pub fn blame(&self, cause: Cause) -> Problem {
        Problem::new(Place::Bytes(self.span()), cause)
    }

    /// An error at the next token.
    pub fn expected(&self, what: &str) -> Problem {
        self.expected_one_of(what, &[])
    }

    /// An error at the next token, which suggests the nearest of `keywords`.
    pub fn expected_one_of(&self, what: &str, keywords: &[&str]) -> Problem {
        let Some(token) = self.tokens.get(self.next) else {
            let end = self.span().end;
            let cause = Cause::expected(what, "the end of the line");
            return Problem::new(Place::Bytes(end..end), cause);
        };
        let word: String = self.spelling(token).chars().take(LONGEST_QUOTE).collect();
        let hint = suggest(&names::folded(&word), keywords);
        let cause = Cause::expected(what, format!("`{word}`{hint}"));
        Problem::new(Place::Bytes(token.span.clone()), cause)
    }
}

fn parse_number(word: &str) -> Option<i128> {
    let word = names::folded(word);
    if let Some(digits) = word.strip_prefix("0x") {
        i128::from_str_radix(digits, 16).ok()
    } else if let Some(digits) = word.strip_prefix("-0x") {
        i128::from_str_radix(&format!("-{digits}"), 16).ok()
    } else {
        word.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_decimal_or_hexadecimal() {
        let numbers = ["12", "-12", "0x1F", "-0X10", "0x", "1x0", "v1"].map(parse_number);
        assert_eq!(numbers, [Some(12), Some(-12), Some(31), Some(-16), None, None, None]);
    }

    #[test]
    fn a_number_out_of_range_is_not_taken() {
        let mut line = Lines::new("regproof 1\n\n# note\n300").unwrap().require("a line").unwrap();
        let problem = line.number::<u8>().unwrap_err();
        assert_eq!(problem.cause.to_string(), "expected a number in range, found `300`");
        assert_eq!(line.number::<u16>().unwrap(), 300);
        assert!(line.at_end());
    }
}
