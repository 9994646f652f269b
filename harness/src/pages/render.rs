//! Fills in a template, so that every value stays text.

use minijinja::{Environment, Output, State, UndefinedBehavior, Value};
use serde::Serialize;

pub fn render(name: &str, template: &str, context: impl Serialize) -> String {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_keep_trailing_newline(true);
    environment.set_formatter(escape);
    environment
        .render_named_str(name, template, context)
        .expect("the templates are ours, and tested")
}

/// Character references serve HTML, XML and Markdown alike. XML has none for control characters.
fn escape(out: &mut Output, state: &State, value: &Value) -> Result<(), minijinja::Error> {
    let special = if state.name().ends_with(".md") { "<>&\"'\\`*_[]|~@#$:!\n" } else { "<>&\"'" };
    for letter in value.to_string().chars() {
        match letter {
            _ if special.contains(letter) => write!(out, "&#{};", u32::from(letter)),
            '\n' | '\t' | ' '..='~' | '\u{a0}'..='\u{fffd}' | '\u{10000}'.. => {
                write!(out, "{letter}")
            }
            _ => write!(out, "\u{fffd}"),
        }?;
    }
    Ok(())
}
