//! Exit statuses.

use std::process::ExitCode;

use regproof_harness::Status;

/// The exit status for bad usage, input or set-up.
pub const BAD: u8 = 2;

/// The exit status for what a command found.
pub fn exit(status: Status) -> ExitCode {
    (status as u8).into()
}
