//! How much memory processes hold, by Linux's `/proc`. Where there is none, they hold nothing.
//!
//! Only resident pages that no file backs are counted. A limit on address space would be simpler,
//! but runtimes such as the JVM reserve far more than they ever touch.

use std::fs;

use nix::unistd::{Pid, SysconfVar, sysconf};

/// The bytes that one process holds. One that has ended holds none.
pub fn held_by(pid: Pid) -> u64 {
    let Ok(statm) = fs::read_to_string(format!("/proc/{pid}/statm")) else { return 0 };
    let Ok(Some(page_bytes)) = sysconf(SysconfVar::PAGE_SIZE) else { return 0 };
    private_pages(&statm).unwrap_or(0) * page_bytes as u64
}

/// Reads a `statm` file, whose first three numbers are all pages, those that are resident, and
/// those of the resident that a file or shared memory backs.
fn private_pages(statm: &str) -> Option<u64> {
    let mut fields = statm.split_whitespace().skip(1);
    let resident: u64 = fields.next()?.parse().ok()?;
    let shared: u64 = fields.next()?.parse().ok()?;
    Some(resident.saturating_sub(shared))
}

#[cfg(test)]
mod tests {
    use super::private_pages;

    #[test]
    fn reserved_and_shared_pages_do_not_count() {
        assert_eq!(private_pages("900000 700 200 5 0 123 0\n"), Some(500));
        assert_eq!(private_pages("900000 700"), None);
    }
}
