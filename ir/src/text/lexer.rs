//! The tokens of the text format. Spaces and comments are skipped, but the end of a line is a token.

use std::ops::Range;

use logos::Logos;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\x0c\u{feff}\u{a0}]+")]
#[logos(skip(r"(#|//)[^\n]*", allow_greedy = true))]
pub enum TokenKind {
    #[token("\n")]
    Newline,
    /// A name or a number. A name may hold `{..}` patterns, and dashes between its letters.
    #[regex(r"-?([A-Za-z0-9_$]|\{[0-9a-zA-Z.,/]+\})(-?([A-Za-z0-9_$]|\{[0-9a-zA-Z.,/]+\}))*")]
    Word,
    /// A string in JSON's quotes.
    #[regex(r#""([^"\\\n]|\\[^\n])*""#)]
    Quoted,
    #[regex(r"->|=>|[()\[\]{},:.=@+/]")]
    Punctuation,
}

/// Whether `text` can stand in the format without quotes.
pub fn is_word(text: &str) -> bool {
    let mut lexer = TokenKind::lexer(text);
    lexer.next() == Some(Ok(TokenKind::Word)) && lexer.span() == (0..text.len())
}

/// The bytes of the first token that is `word`.
pub fn find_word(text: &str, word: &str) -> Option<Range<usize>> {
    let mut lexer = TokenKind::lexer(text);
    while lexer.next().is_some() {
        if lexer.slice() == word {
            return Some(lexer.span());
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(text: &str) -> Vec<&str> {
        TokenKind::lexer(text).spanned().map(|(_, span)| &text[span]).collect()
    }

    #[test]
    fn a_dash_joins_a_name_but_not_an_arrow() {
        assert_eq!(tokens("x86-64 -5 jump->b1"), ["x86-64", "-5", "jump", "->", "b1"]);
    }

    #[test]
    fn braces_are_a_pattern_only_inside_a_word() {
        assert_eq!(tokens("{ r{0..3}d }"), ["{", "r{0..3}d", "}"]);
    }

    #[test]
    fn comments_end_with_their_line_and_do_not_start_in_quotes() {
        assert_eq!(tokens("a # b\n\"c # d\" // e"), ["a", "\n", "\"c # d\""]);
        assert_eq!(find_word("# arm\narm", "arm"), Some(6..9));
    }

    #[test]
    fn only_one_whole_word_needs_no_quotes() {
        assert!(is_word("add_32"));
        for text in ["", "a b", " a", "a.b", "é"] {
            assert!(!is_word(text), "{text:?}");
        }
    }
}
