//! The two functions that take over a whole program. The client runs itself to call them.

use std::env;
use std::process::{Command, ExitCode};

use regproof::ir::Verdict;
use regproof::{Budget, Campaign, Contender};

use crate::Outcome;
use crate::allocator::SpillAll;

/// The variable that tells the client which of the two to call.
const ROLE: &str = "REGPROOF_CLIENT_ROLE";

/// Calls the function that this process was started for, if there is one.
pub fn play_role() -> Option<ExitCode> {
    match env::var(ROLE).ok()?.as_str() {
        "main_with" => Some(regproof::main_with([
            Contender::new(|| SpillAll::Right),
            Contender::new(|| SpillAll::Forgetful),
        ])),
        "serve" => {
            let served: std::io::Result<()> = regproof::serve(|| SpillAll::Right);
            served.unwrap();
            Some(ExitCode::SUCCESS)
        }
        other => panic!("there is no role `{other}`"),
    }
}

pub fn main_with() -> Outcome {
    let folder = tempfile::tempdir()?;
    for (allocator, status) in [("spill-all", 0), ("forgetful", 1)] {
        let output = Command::new(env::current_exe()?)
            .env(ROLE, "main_with")
            .current_dir(folder.path())
            .args(["run", "--allocator", allocator, "--cases", "4", "--insts", "12", "--json"])
            .output()?;
        assert_eq!(output.status.code(), Some(status), "{output:?}");
        let summary: serde_json::Value = serde_json::from_slice(&output.stdout)?;
        assert_eq!(summary["cases"], 4);
        assert_eq!(summary["rows"][0]["allocator"], allocator);
    }
    Ok(())
}

pub fn serve() -> Outcome {
    let program = env::current_exe()?;
    let quoted = shlex::try_quote(program.to_str().unwrap())?;
    let mut campaign = Campaign::new([Contender::command(&format!("{ROLE}=serve {quoted}"))]);
    campaign.cases.insts = Some(12);
    campaign.budget = Budget::Cases(4);
    assert_eq!(campaign.run()?.results.get(Verdict::Verified), 4);
    Ok(())
}
