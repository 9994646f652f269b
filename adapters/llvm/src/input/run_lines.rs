//! Finds the calls of llc in the RUN lines of one of LLVM's tests, which `lit` would run.
//!
//! Nothing here is run. The lines are only read, for the flags that they give llc.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::flags::{ARCHITECTURE, Flag, Flags, OUTPUT, PROCESSOR};

/// The starts of the names of options that only make llc report on its work.
const REPORTING: [&str; 13] = [
    "debug-only",
    "debug-pass",
    "print-",
    "filter-print-",
    "filter-passes",
    "stats",
    "time-",
    "pass-remarks",
    "info-output-file",
    "split-dwarf-output",
    "stack-usage-file",
    "view-",
    "dot-",
];

/// The programs that hand a file on as the same module.
const PASSING_ON: [&str; 2] = ["cat", "llvm-as"];

/// The programs to which `llc` among their arguments is only a word.
const RUNNING_NOTHING: [&str; 3] = ["FileCheck", "echo", "grep"];

/// The passes that the new pass manager has another name for, and llc's usual names for them.
const RENAMED: [(&str, &str); 2] = [
    ("two-address-instruction", "twoaddressinstruction"),
    ("virt-reg-rewriter", "virtregrewriter"),
];

/// `%if CONDITION %{ THEN %} %else %{ OTHERWISE %}`, with no other inside it.
static CONDITIONAL: LazyLock<Regex> = LazyLock::new(|| {
    let branch = r"%\{((?:[^%]|%[^{}]|%\{[-\w:/]+\})*)%\}";
    Regex::new(&format!(r"%if [^%]*{branch}(?:\s*%else\s*{branch})?")).expect("it is valid")
});

/// A call of llc.
#[derive(Debug, PartialEq, Eq)]
pub struct Call {
    /// The line of the file on which its RUN line starts, counted from 1.
    pub line: usize,
    /// Without those that name files, or that ask for reports.
    pub flags: Result<Flags, Obstacle>,
}

/// Why a call of llc can't be repeated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("llc's input is not the file itself")]
    OtherInput,
    #[error("only lit knows what {0} stands for")]
    Substitution(String),
    #[error("{0} is not taken from a file")]
    Forbidden(String),
    #[error("llc is run by {0}")]
    Wrapped(String),
    #[error("a quotation is not closed")]
    OpenQuotation,
}

/// The calls in a file's RUN lines, in their order.
pub fn calls(text: &str) -> Vec<Call> {
    let mut calls = Vec::new();
    for (line, script) in scripts(text) {
        // Which features lit would find is not known, so both branches of a condition count.
        for script in [with_branch(&script, 1), with_branch(&script, 2)] {
            for flags in calls_in(&script) {
                let call = Call { line, flags };
                if !calls.contains(&call) {
                    calls.push(call);
                }
            }
        }
    }
    calls
}

/// The flags for the target in the first comment of a MIR file that mentions llc, which need be no
/// RUN line.
pub fn target_in_comment(text: &str) -> Flags {
    let mut comments = text.lines().filter(|line| line.trim_start().starts_with('#'));
    let Some((_, command)) = comments.find_map(|line| line.split_once("llc ")) else {
        return Flags::default();
    };
    let words: Vec<String> =
        command.split_whitespace().map(|word| word.replace(['"', '\''], "")).collect();
    let mut kept = Vec::new();
    for flag in Flags::parse(&words).iter() {
        if flag.name().is_some_and(|name| ARCHITECTURE.contains(&name) || PROCESSOR.contains(&name))
        {
            kept.push(flag.word());
        }
    }
    Flags::parse(&kept)
}

/// The text of each RUN line, with its continuations and the file's own substitutions, and the
/// number of its first line.
fn scripts(text: &str) -> Vec<(usize, String)> {
    let mut scripts = Vec::new();
    let mut definitions: Vec<(String, String)> = Vec::new();
    let mut unfinished: Option<(usize, String)> = None;
    for (index, line) in text.lines().enumerate() {
        let line = line.trim();
        let comment = line.trim_start_matches([';', '#', '/']);
        if comment.len() == line.len() {
            continue;
        }
        if comment.trim() == "END." {
            break;
        }
        // lit takes the first keyword of a line, wherever it stands.
        let found = ["RUN:", "DEFINE:", "REDEFINE:"].map(|it| Some((comment.find(it)?, it)));
        let Some((start, keyword)) = found.into_iter().flatten().min() else { continue };
        let rest = &comment[start + keyword.len()..];
        let (first_line, mut whole) = unfinished.take().unwrap_or((index + 1, String::new()));
        if let Some(start) = rest.strip_suffix('\\') {
            unfinished = Some((first_line, whole + start + " "));
            continue;
        }
        whole += rest;
        if keyword == "RUN:" {
            // A definition may use those before it, so the last is put in first.
            for (name, value) in definitions.iter().rev() {
                whole = whole.replace(name, value);
            }
            scripts.push((first_line, whole));
        } else if let Some((name, value)) = whole.split_once('=') {
            match definitions.iter_mut().find(|(known, _)| known == name.trim()) {
                Some((_, old)) => *old = value.trim().into(),
                None => definitions.push((name.trim().into(), value.trim().into())),
            }
        }
    }
    scripts.extend(unfinished);
    scripts
}

/// A script in which each condition has given way to its first or its second branch.
fn with_branch(script: &str, branch: usize) -> String {
    let mut script = script.to_owned();
    while CONDITIONAL.is_match(&script) {
        script = CONDITIONAL.replace_all(&script, format!("${{{branch}}}")).into_owned();
    }
    script
}

/// A simple command of the shell.
#[derive(Default)]
struct Command {
    text: String,
    /// It reads what the one before it writes.
    is_piped: bool,
}

/// Splits a script at its operators, and sets each redirection apart as a word.
fn commands(script: &str) -> Vec<Command> {
    let mut commands = Vec::new();
    let mut command = Command::default();
    let mut open_quote = None;
    let mut letters = script.chars().peekable();
    while let Some(letter) = letters.next() {
        match (open_quote, letter) {
            (None | Some('"'), '\\') => {
                command.text.push(letter);
                command.text.extend(letters.next());
            }
            (None, '"' | '\'') => {
                open_quote = Some(letter);
                command.text.push(letter);
            }
            (None, '&') if letters.peek() == Some(&'>') => {}
            (None, '|' | '&' | ';') => {
                let is_doubled = letters.next_if_eq(&letter).is_some();
                letters.next_if_eq(&'&');
                commands.push(std::mem::take(&mut command));
                command.is_piped = letter == '|' && !is_doubled;
            }
            (None, '<') => command.text += " < ",
            (None, '>') => {
                // As in `2>&1`, a digit before it and a sign after it are parts of the operator.
                if command.text.ends_with(" 1") || command.text.ends_with(" 2") {
                    command.text.pop();
                }
                letters.next_if(|&next| next == '>' || next == '&');
                command.text += " > ";
            }
            (None, '(' | ')') if command.text.trim().is_empty() || letter == ')' => {}
            (Some(quote), _) if letter == quote => {
                open_quote = None;
                command.text.push(letter);
            }
            _ => command.text.push(letter),
        }
    }
    commands.push(command);
    commands
}

fn calls_in(script: &str) -> Vec<Result<Flags, Obstacle>> {
    let mut calls = Vec::new();
    let mut pipe_has_file = false;
    for command in commands(script) {
        let Some(words) = shlex::split(&command.text) else {
            if command.text.split_whitespace().any(is_llc) {
                calls.push(Err(Obstacle::OpenQuotation));
            }
            continue;
        };
        let words = without_prefixes(&words);
        let Some((program, arguments)) = words.split_first() else { continue };
        let is_given_file = command.is_piped && pipe_has_file;
        if is_llc(program) {
            calls.push(flags_of(arguments, is_given_file));
        } else if program == "%{llc}" {
            calls.push(Err(Obstacle::Substitution(program.clone())));
        } else if !RUNNING_NOTHING.contains(&program.as_str())
            && arguments.iter().any(|word| is_llc(word))
        {
            calls.push(Err(Obstacle::Wrapped(program.clone())));
        }
        pipe_has_file = PASSING_ON.contains(&program.as_str())
            && (is_given_file || arguments.iter().any(|word| word == "%s"));
    }
    calls
}

/// A command without `not`, `env` and their own arguments.
fn without_prefixes(words: &[String]) -> &[String] {
    let is_prefix = |word: &&String| {
        matches!(word.as_str(), "not" | "!" | "env") || word.starts_with('-') || word.contains('=')
    };
    &words[words.iter().take_while(is_prefix).count()..]
}

fn is_llc(program: &str) -> bool {
    let name = program.rsplit('/').next().unwrap_or(program);
    let release = name.strip_prefix("llc-");
    matches!(name, "llc" | "%llc" | "%llc_dwarf")
        || release.is_some_and(|release| release.parse::<u32>().is_ok())
}

/// `reads_file` is whether a pipe gives llc the file.
fn flags_of(arguments: &[String], mut reads_file: bool) -> Result<Flags, Obstacle> {
    let mut words = Vec::new();
    let mut arguments = arguments.iter();
    while let Some(word) = arguments.next() {
        match word.as_str() {
            "<" => reads_file = arguments.next().is_some_and(|file| file == "%s"),
            ">" => drop(arguments.next()),
            "%s" => reads_file = true,
            _ => words.push(word),
        }
    }
    if !reads_file {
        return Err(Obstacle::OtherInput);
    }

    let is_reporting =
        |name: &str| name == "debug" || REPORTING.iter().any(|start| name.starts_with(start));
    let flags = Flags::parse(&words).without(&OUTPUT).filtered(|name| !is_reporting(name));
    let mut kept = Vec::new();
    for flag in flags.iter() {
        let word = flag.word();
        // A test must not make llc load a library, or read flags that we do not see.
        let loads = flag.name().is_some_and(|name| matches!(name, "load" | "load-pass-plugin"));
        if loads || word.starts_with('@') || flag.name() == Some("enable-new-pm") {
            return Err(Obstacle::Forbidden(word));
        }
        if let Some(sign) = word.find('%') {
            return Err(Obstacle::Substitution(word[sign..].into()));
        }
        match flag {
            Flag::Option { name, value: Some(list) } if name == "passes" => {
                kept.push(format!("-run-pass={}", usual_names(list)));
            }
            _ if word == "-" => {}
            _ => kept.push(word),
        }
    }
    Ok(Flags::parse(&kept))
}

/// A list of the new pass manager's, as `-run-pass` takes it.
fn usual_names(list: &str) -> String {
    let mut names = Vec::new();
    for pass in list.split(',') {
        let name = pass.split('<').next().unwrap_or(pass);
        match RENAMED.iter().find(|(new, _)| *new == name) {
            Some((_, usual)) => names.push(*usual),
            None if matches!(name, "require" | "verify" | "print") => {}
            None => names.push(name),
        }
    }
    if names.is_empty() { "none".into() } else { names.join(",") }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each call's line, and its flags or what stands in their way.
    fn read(text: &str) -> Vec<String> {
        let show = |Call { line, flags }| match flags {
            Ok(flags) => format!("{line}: {}", flags.words().join(" ")),
            Err(obstacle) => format!("{line}: {obstacle}"),
        };
        calls(text).into_iter().map(show).collect()
    }

    #[test]
    fn the_flags_are_found_whatever_the_shell_does_around_them() {
        for script in [
            "llc -a --b=c %s",
            "llc <%s -a -b='c'|FileCheck %s --check-prefix=X",
            "not --crash llc -a < %s -b=c -o - 2>&1 | FileCheck %s",
            "env X=1 llc-22 -a -o %t.s %s -filetype obj -b=c 2> %t.err && diff %t.s %t.err",
            "llvm-as < %s | llc -a -debug-only=regalloc -b=c -simplify-mir - &>%t",
            "rm -f %t; (llc -a -pass-remarks-output %t.yaml \\\r\n;; RUN:\t-b=c %s)",
            "%if asserts %{ llc -a -b=c %s %if x %{ -debug %} %} %else %{ true %}",
        ] {
            assert_eq!(read(&format!("\n; RUN: {script}\r\n")), ["2: -a -b=c"], "{script}");
        }
    }

    #[test]
    fn a_call_that_can_not_be_repeated_is_kept_with_the_reason() {
        let text = "# RUN: opt %s | llc -a
# RUN: llc %s -stop-after=a -o - | llc -x mir
# RUN: llc -mtriple=%itanium_abi_triple %s
# RUN: llc -load x.so %s
# RUN: llc '%s
# RUN: opt %s | FileCheck llc
@text = constant c\"; RUN: llc %s\"
# END.
# RUN: llc %s";
        assert_eq!(
            read(text),
            [
                "1: llc's input is not the file itself",
                "2: -stop-after=a",
                "2: llc's input is not the file itself",
                "3: only lit knows what %itanium_abi_triple stands for",
                "4: -load is not taken from a file",
                "5: a quotation is not closed",
            ]
        );
    }

    #[test]
    fn a_file_may_define_its_own_substitutions() {
        let text = "; DEFINE: %{cpu} = a
; DEFINE: %{compile} = llc %s \\
; DEFINE:   -mcpu=%{cpu}
; RUN: %{compile}
; REDEFINE: %{cpu} = b
; RUN: %{compile} -passes='require<x>,greedy<all>,virt-reg-rewriter'";
        assert_eq!(read(text), ["4: -mcpu=a", "6: -mcpu=b -run-pass=greedy,virtregrewriter"]);
    }

    #[test]
    fn any_comment_of_a_mir_file_may_name_the_target() {
        let text = "# Try llc --mtriple a-b -mcpu='c' -run-pass=e on it.\n# llc -march=f";
        assert_eq!(target_in_comment(text).words(), ["-mtriple=a-b", "-mcpu=c"]);
        assert_eq!(target_in_comment("name: llc -mtriple=a"), Flags::default());
    }

    #[test]
    fn no_call_of_llc_is_passed_over_in_silence() {
        let found = calls("; RUN: timeout 5 llc %s\n; RUN: %{llc} %s\n; also RUN: llc %s\n");
        let obstacles: Vec<_> = found.into_iter().map(|call| call.flags.err()).collect();
        let wrapped = Obstacle::Wrapped("timeout".into());
        assert_eq!(obstacles, [Some(wrapped), Some(Obstacle::Substitution("%{llc}".into())), None]);
    }
}
