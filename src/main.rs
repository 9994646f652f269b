//! The `regproof` command.

fn main() -> std::process::ExitCode {
    regproof::main_with([])
}
