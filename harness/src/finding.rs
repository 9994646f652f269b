//! A failure, with the case that shows it and the count of the results that share its cause.

use std::fmt::{self, Write};
use std::path::{Path, PathBuf};

use regproof_ir::backend::Attachment;
use regproof_ir::{Case, Expectation, Source, Verdict};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Error, Judge, Judgement, Setup, files};

/// What stands for the allocator of a file's own allocation.
pub(crate) const OWN: &str = "file";
/// What stands for the file in a drawing, until there is one.
pub(crate) const UNSAVED: &str = "the case";

/// The first 48 bits of a SHA-256, in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fingerprint(String);

impl Fingerprint {
    pub(crate) fn of(parts: &[&str]) -> Self {
        let digest = Sha256::digest(parts.join("\0"));
        Self(digest[..6].iter().map(|byte| format!("{byte:02x}")).collect())
    }

    /// The id of the findings of this kind, allocator and cause.
    pub(crate) fn of_finding(kind: Verdict, allocator: &str, cause: &str) -> Self {
        Self::of(&[&kind.to_string(), allocator, cause])
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Results that were not verified, and that have one cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The same in every run, for the same kind, allocator and cause.
    pub id: Fingerprint,
    /// The verdict.
    pub kind: Verdict,
    /// The allocator, or `file` for a file's own allocation.
    pub allocator: String,
    /// The target of the case.
    pub target: String,
    /// How many results had this cause.
    pub count: u64,
    /// What the results have in common.
    pub cause: String,
    /// What went wrong in the case.
    pub message: String,
    /// The message, drawn on the text of the case.
    pub drawn: String,
    /// The file that holds the case, if it is saved.
    pub case: Option<PathBuf>,
    /// The command that fails in the same way.
    pub replay: Option<String>,
    /// The size of the case.
    pub instructions: usize,
    /// The name of the function that the case was reduced from.
    pub origin: String,
    /// Of two findings with one id, the one of lower rank supplies the case.
    pub(crate) rank: (usize, u64),
    /// The case in the `.rp` format, with the allocation if there was one.
    #[serde(skip)]
    pub text: String,
    /// The function as a `.mir` test, for a compiler that reads those. It is saved beside the case.
    #[serde(skip)]
    pub mir: Option<String>,
    /// The compiler's own test, in any format.
    #[serde(skip)]
    pub(crate) attachment: Option<Attachment>,
}

impl Finding {
    /// A finding on a case as it stands in `source`, which must include any allocation.
    pub(crate) fn on(
        case: &Case,
        source: Option<&Source>,
        judgement: &Judgement,
        allocator: &str,
        cause: String,
    ) -> Self {
        let target = case.machine.name();
        let mut finding = Self::new(judgement, allocator, target, cause);
        if let (Some(fault), Some(source), Verdict::Wrong, None) =
            (&judgement.fault, source, judgement.verdict, &judgement.translation)
        {
            finding.drawn = fault.render(source, &case.function);
        }
        Self {
            instructions: case.function.insts.len(),
            origin: case.function.name.to_string(),
            text: source.map_or_else(String::new, |source| source.text().into()),
            ..finding
        }
    }

    /// A finding that has no case yet.
    pub(crate) fn new(judgement: &Judgement, allocator: &str, target: &str, cause: String) -> Self {
        let attachment = judgement.attachment.clone();
        let mir = attachment.as_ref().filter(|file| file.extension == "mir");
        Self {
            id: Fingerprint::of_finding(judgement.verdict, allocator, &cause),
            kind: judgement.verdict,
            allocator: allocator.into(),
            target: target.into(),
            count: 1,
            cause,
            message: judgement.message.clone(),
            drawn: judgement.drawn().into(),
            case: None,
            replay: None,
            instructions: 0,
            origin: String::new(),
            rank: (0, 0),
            text: String::new(),
            mir: mir.map(|file| file.text.clone()),
            attachment,
        }
    }

    /// Makes it refer to the file that holds its case.
    pub(crate) fn locate(&mut self, file: &Path, setup: &Setup) {
        self.drawn =
            self.drawn.replacen(&format!("--> {UNSAVED}:"), &format!("--> {}:", file.display()), 1);
        self.replay = Some(setup.replay(file, Some(&*self.allocator).filter(|&name| name != OWN)));
        self.case = Some(file.into());
    }

    /// Makes it refer to the place that its file has been moved to.
    pub(crate) fn moved_to(&mut self, file: PathBuf) {
        if let Some(old) = self.case.replace(file.clone()) {
            let (old, new) = (old.to_string_lossy(), file.to_string_lossy());
            self.drawn = self.drawn.replacen(&format!("--> {old}:"), &format!("--> {new}:"), 1);
            let words = self.replay.as_deref().and_then(shlex::split).unwrap_or_default();
            let moved = words.iter().map(|word| if *word == old { &*new } else { word });
            self.replay = shlex::try_join(moved).ok().filter(|command| !command.is_empty());
        }
    }

    /// The name under which a run saves the case.
    pub(crate) fn file_name(&self) -> String {
        let allocator = file_word(&self.allocator);
        let name = format!("{allocator}-{}-{}.rp", self.kind, file_word(&self.id.0));
        name.trim_start_matches('-').into()
    }

    /// Where a run with this folder saves the case.
    pub(crate) fn path_in(&self, folder: &Path) -> PathBuf {
        let list = if self.kind.is_finding() { "findings" } else { "undecided" };
        folder.join(list).join(self.file_name())
    }

    /// Writes the compiler's own test, if there is one, beside the file of the case.
    pub(crate) fn save_attachment(&self, case: &Path) -> Result<(), Error> {
        let Some(Attachment { extension, text }) = &self.attachment else { return Ok(()) };
        files::write_whole(&case.with_extension(extension), text.as_bytes())
    }

    /// The case's file, with comments that say what it shows and how to see it again.
    pub(crate) fn file_text(&self) -> String {
        let replay = self.replay.iter().map(|command| format!("Replay: {command}"));
        with_remarks(&self.text, [self.message.clone()].into_iter().chain(replay))
    }
}

/// The text of a case, with comments after it.
pub(crate) fn with_remarks(text: &str, remarks: impl IntoIterator<Item = String>) -> String {
    let mut text = format!("{text}\n");
    for remark in remarks {
        for line in remark.split(['\n', '\r']) {
            let comment = format!("# {}", line.replace(char::is_control, " "));
            let _ = writeln!(text, "{}", comment.trim_end());
        }
    }
    text
}

/// The start of a name, as far as it is safe in the name of a file.
pub(crate) fn file_word(name: &str) -> String {
    let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || *letter == '-';
    name.chars().take_while(is_plain).take(40).collect()
}

/// The case with an allocator's answer written into it, and the judgement in terms of that text.
/// `allocator` is the name by which the case expects the verdict.
pub(crate) fn exhibit(
    mut case: Case,
    mut judgement: Judgement,
    judge: &Judge,
    allocator: &str,
) -> (Case, Judgement) {
    case.allocation = judgement.allocation.take();
    case.sort_edits();
    if let (Some(allocation), Some(_)) = (&case.allocation, &judgement.fault) {
        judgement = judge.for_showing(&judgement).verify(&case, allocation);
    }
    let (verdict, because) = (judgement.verdict, judgement.rule().map(|rule| rule.to_string()));
    let own = case.allocation.as_ref().map(|_| Expectation {
        verdict,
        from: None,
        because: because.clone(),
    });
    let named = Expectation { verdict, from: Some(allocator.into()), because };
    case.expect = own.into_iter().chain([named]).filter(|_| verdict.is_finding()).collect();
    (case, judgement)
}
