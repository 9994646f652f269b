//! Tokens, and a cursor over those of one line.

use std::ops::Range;
use std::str::FromStr;

use logos::Logos;
use smol_str::SmolStr;

use crate::syntax::{self, Place, Problem, Trouble, names};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\x0c\u{feff}\u{a0}]+")]
#[logos(skip(r"(#|//)[^\n]*", allow_greedy = true))]
enum Token {
    #[token("\n")]
    Newline,
    /// A name or a number. A name may hold `{..}` patterns, and dashes between its letters.
    #[regex(r"-?([A-Za-z0-9_$]|\{[0-9a-zA-Z.,/]+\})(-?([A-Za-z0-9_$]|\{[0-9a-zA-Z.,/]+\}))*")]
    Word,
    #[regex(r#""([^"\\\n]|\\[^\n])*""#)]
    Quoted,
    #[regex(r"->|=>|[()\[\]{},:.=@+/]")]
    Mark,
}

/// Whether `text` can stand in the format without quotes.
pub fn is_word(text: &str) -> bool {
    let mut lexer = Token::lexer(text);
    lexer.next() == Some(Ok(Token::Word)) && lexer.span() == (0..text.len())
}

pub fn find_word(text: &str, word: &str) -> Option<Range<usize>> {
    Token::lexer(text).spanned().map(|(_, span)| span).find(|span| text[span.clone()] == *word)
}

/// The lines of a text that hold tokens.
pub struct Lines<'a> {
    lexer: logos::Lexer<'a, Token>,
}

impl<'a> Lines<'a> {
    /// Starts on a text, and reads its version line.
    pub fn new(text: &'a str) -> Result<Self, Problem> {
        let mut lines = Self { lexer: Token::lexer(text) };
        let mut line = lines.require("`regproof 1`")?;
        if !line.eat("regproof") {
            return Err(line.expected("`regproof 1`, the format's version"));
        }
        match line.number()? {
            syntax::VERSION => line.end().map(|()| lines),
            other => Err(line.blame_line(Trouble::Version(other))),
        }
    }

    pub fn next(&mut self) -> Result<Option<Line<'a>>, Problem> {
        let text = self.lexer.source();
        let mut tokens = Vec::new();
        while let Some(token) = self.lexer.next() {
            let span = self.lexer.span();
            match token {
                Ok(Token::Newline) if tokens.is_empty() => {}
                Ok(Token::Newline) => break,
                Ok(token) => tokens.push((token, span)),
                Err(()) => {
                    let stray = text[span.start..].chars().next().unwrap_or_default();
                    let trouble = Trouble::Expected(
                        "a name, a number or punctuation".into(),
                        format!("{stray:?}"),
                    );
                    return Err(Problem::new(
                        Place::Bytes(span.start..span.start + stray.len_utf8()),
                        trouble,
                    ));
                }
            }
        }
        Ok((!tokens.is_empty()).then_some(Line { text, tokens, next: 0 }))
    }

    pub fn require(&mut self, what: &str) -> Result<Line<'a>, Problem> {
        let end = self.lexer.source().trim_end().len();
        let trouble = || Trouble::Expected(what.into(), "the end of the file".into());
        self.next()?.ok_or_else(|| Problem::new(Place::Bytes(end..end), trouble()))
    }
}

/// A cursor over one line. Keywords match in any letter case.
pub struct Line<'a> {
    text: &'a str,
    tokens: Vec<(Token, Range<usize>)>,
    next: usize,
}

impl<'a> Line<'a> {
    pub fn peek(&self, ahead: usize) -> Option<&'a str> {
        self.tokens.get(self.next + ahead).map(|(_, span)| &self.text[span.clone()])
    }

    pub fn at(&self, keyword: &str) -> bool {
        self.peek(0).is_some_and(|token| token.eq_ignore_ascii_case(keyword))
    }

    pub fn at_word(&self) -> bool {
        self.tokens.get(self.next).is_some_and(|(token, _)| *token == Token::Word)
    }

    pub fn ends_with(&self, mark: &str) -> bool {
        self.tokens.last().is_some_and(|(_, span)| self.text[span.clone()] == *mark)
    }

    pub fn eat(&mut self, keyword: &str) -> bool {
        let found = self.at(keyword);
        self.next += usize::from(found);
        found
    }

    pub fn expect(&mut self, keyword: &str) -> Result<(), Problem> {
        if self.eat(keyword) { Ok(()) } else { Err(self.expected(&format!("`{keyword}`"))) }
    }

    /// Takes the next word if it spells a `T`.
    pub fn keyword<T: FromStr>(&mut self) -> Option<T> {
        let found = names::folded(self.peek(0)?).parse().ok()?;
        self.next += 1;
        Some(found)
    }

    /// Takes a word, or a string in JSON's quotes.
    pub fn name(&mut self, what: &str) -> Result<SmolStr, Problem> {
        let name = match self.tokens.get(self.next) {
            Some((Token::Word, span)) => Some(self.text[span.clone()].into()),
            Some((Token::Quoted, span)) => serde_json::from_str(&self.text[span.clone()]).ok(),
            _ => None,
        };
        let name = name.ok_or_else(|| self.expected(what))?;
        self.next += 1;
        Ok(name)
    }

    pub fn at_number(&self) -> bool {
        self.at_word()
            && self
                .peek(0)
                .is_some_and(|word| word.starts_with(|c: char| c == '-' || c.is_ascii_digit()))
    }

    /// Takes a decimal or `0x` number that fits `T`.
    pub fn number<T: TryFrom<i128>>(&mut self) -> Result<T, Problem> {
        let word = names::folded(self.peek(0).unwrap_or_default());
        let number = match word.split_once("0x") {
            Some((sign @ ("" | "-"), digits)) => {
                i128::from_str_radix(&format!("{sign}{digits}"), 16)
            }
            _ => word.parse(),
        };
        let what = if number.is_ok() { "a number in range" } else { "a number" };
        let number = number
            .ok()
            .and_then(|number| T::try_from(number).ok())
            .ok_or_else(|| self.expected(what))?;
        self.next += 1;
        Ok(number)
    }

    /// Takes `(item)`.
    pub fn parenthesized<T>(
        &mut self,
        item: impl FnOnce(&mut Self) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        self.expect("(")?;
        let found = item(self)?;
        self.expect(")").map(|()| found)
    }

    /// Takes `(a, b)`.
    pub fn pair<T: TryFrom<i128>>(&mut self) -> Result<(T, T), Problem> {
        self.parenthesized(|line| {
            Ok((line.number()?, line.expect(",").and_then(|()| line.number())?))
        })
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

    pub fn is_done(&self) -> bool {
        self.next == self.tokens.len()
    }

    pub fn end(&self) -> Result<(), Problem> {
        if self.is_done() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// A mark for [`Line::since`].
    pub fn mark(&self) -> usize {
        self.next
    }

    /// The bytes of the tokens taken since `mark`, of which there is at least one.
    pub fn since(&self, mark: usize) -> Range<usize> {
        self.tokens[mark].1.start..self.tokens[self.next - 1].1.end
    }

    pub fn span(&self) -> Range<usize> {
        self.tokens[0].1.start..self.tokens[self.tokens.len() - 1].1.end
    }

    pub fn blame_line(&self, trouble: Trouble) -> Problem {
        Problem::new(Place::Bytes(self.span()), trouble)
    }

    pub fn expected(&self, what: &str) -> Problem {
        self.expected_one_of(what, &[])
    }

    /// An error at the next token, which suggests the nearest of `keywords`.
    pub fn expected_one_of(&self, what: &str, keywords: &[&str]) -> Problem {
        let (span, found) = match self.tokens.get(self.next) {
            Some((_, span)) => {
                let word: String = self.text[span.clone()].chars().take(40).collect();
                (
                    span.clone(),
                    format!("`{word}`{}", crate::suggest(&names::folded(&word), keywords)),
                )
            }
            None => (self.span().end..self.span().end, "the end of the line".into()),
        };
        Problem::new(Place::Bytes(span), Trouble::Expected(what.into(), found))
    }
}
