//! Names and lists of names, as the text format writes them.

use smol_str::SmolStr;

use crate::text::lexer::is_word;

/// A name that may hold any character: as it is if it is a word, and otherwise in JSON's quotes.
pub fn quoted(name: &str) -> String {
    if is_word(name) { name.into() } else { serde_json::Value::from(name).to_string() }
}

/// A space, a keyword and its names, or nothing if there are no names.
pub fn section(keyword: &str, names: &[SmolStr]) -> String {
    if names.is_empty() { String::new() } else { format!(" {keyword} {}", names.join(" ")) }
}
