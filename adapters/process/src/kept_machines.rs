//! Which machines a command holds, if it has asked to be sent each only once.
//!
//! A run on synthetic machines has a new one for each case, so they can't all be kept. We alone
//! decide which is dropped, and say so in a request, so the two ends always agree.

use std::collections::VecDeque;

use regproof_ir::Machine;

/// The most machines that a command is asked to hold.
pub const CAPACITY: usize = 16;

/// The machines that one process has been sent and not told to forget.
#[derive(Default)]
pub struct KeptMachines {
    /// The one that was used longest ago is first, so a target outlasts any synthetic machines
    /// with which it takes turns.
    kept: VecDeque<Kept>,
    sent: u64,
}

struct Kept {
    /// Its [`Machine::id`], which depends on what other workers have done.
    own_id: u64,
    id_in_requests: u64,
}

/// What a request must say of its machine.
#[derive(Debug, PartialEq, Eq)]
pub enum Mention {
    Known { id: u64 },
    New { id: u64, forget: Option<u64> },
}

impl KeptMachines {
    /// How the next request names this machine. That request must be sent.
    pub fn mention(&mut self, machine: &Machine) -> Mention {
        let position = self.kept.iter().position(|kept| kept.own_id == machine.id());
        if let Some(kept) = position.and_then(|position| self.kept.remove(position)) {
            let id = kept.id_in_requests;
            self.kept.push_back(kept);
            return Mention::Known { id };
        }
        let dropped = if self.kept.len() == CAPACITY { self.kept.pop_front() } else { None };
        self.sent += 1;
        self.kept.push_back(Kept { own_id: machine.id(), id_in_requests: self.sent });
        Mention::New { id: self.sent, forget: dropped.map(|kept| kept.id_in_requests) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn new_machine() -> Machine {
        let text = "regproof 1\nmachine tiny {\nregister r0 64\nclass int = r0\n}";
        Machine::from_text("tiny", text).unwrap()
    }

    #[test]
    fn the_machine_that_was_used_longest_ago_is_forgotten_and_its_id_is_not_used_again() {
        let frequent = new_machine();
        let rare = new_machine();
        let mut kept = KeptMachines::default();
        assert_eq!(kept.mention(&frequent), Mention::New { id: 1, forget: None });
        assert_eq!(kept.mention(&rare), Mention::New { id: 2, forget: None });
        for id in 3..=CAPACITY as u64 {
            assert_eq!(kept.mention(&new_machine()), Mention::New { id, forget: None });
            assert_eq!(kept.mention(&frequent), Mention::Known { id: 1 });
        }
        assert_eq!(kept.mention(&new_machine()), Mention::New { id: 17, forget: Some(2) });
        assert_eq!(kept.mention(&rare), Mention::New { id: 18, forget: Some(3) });
        assert_eq!(kept.mention(&frequent), Mention::Known { id: 1 });
    }
}
