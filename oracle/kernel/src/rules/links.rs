//! The pairs of operands in a packet that must be in one register.
//!
//! A `new` use reads what an earlier instruction of its packet writes. It is right exactly if it is
//! in that def's register, so the oracles do not look at it again. Two writes of one value under
//! opposite predicates must share a register too, since later code can't know which one happened.

use regproof_ir::{Fault, Location, Rule, operand_name};

use super::context::Rules;
use super::placed::{Access, Placed};

#[derive(Clone, Copy)]
enum Link {
    /// From a `new` use to the def that it reads.
    NewValue,
    /// Between two predicated writes of one value.
    Alternatives,
}

impl Rules<'_> {
    pub(super) fn check_links(&self, packet: &[Placed]) -> Result<(), Fault> {
        // Deleted instructions are looked at too: one end of a link can't go while the other stays.
        for access in packet.iter().flat_map(Placed::accesses) {
            let mut producer = None;
            if access.operand.new && access.placed.is_emitted() {
                producer = self.function.producer(access.placed.id, access.operand);
                debug_assert!(producer.is_some(), "the validator requires a producer");
            }
            for other in packet.iter().flat_map(Placed::accesses) {
                let link = if producer == Some((other.placed.id, other.index)) {
                    Link::NewValue
                } else if access.alternates_with(&other) {
                    Link::Alternatives
                } else {
                    continue;
                };
                if !self.are_together(&access, &other) {
                    return Err(self.link_fault(access, other, link));
                }
            }
        }
        Ok(())
    }

    /// Whether the two are in one register, or are both deleted.
    fn are_together(&self, first: &Access, second: &Access) -> bool {
        let location = emitted_location(first);
        let is_in_memory = location.is_some_and(|location| self.machine.is_memory(location));
        location == emitted_location(second) && !is_in_memory
    }

    #[cold]
    fn link_fault(&self, access: Access, other: Access, link: Link) -> Fault {
        let name = operand_name(self.machine, access.operand);
        let message = match link {
            Link::NewValue => format!(
                "the `new` use of {name} is not in the register that its packet writes {name} to"
            ),
            Link::Alternatives => {
                format!("the two predicated writes of {name} are not to one register")
            }
        };
        Fault::new(Rule::Packet, access.site(), message).also(other.site(), "written here")
    }
}

fn emitted_location(access: &Access) -> Option<Location> {
    if access.placed.is_emitted() { Some(access.location) } else { None }
}
