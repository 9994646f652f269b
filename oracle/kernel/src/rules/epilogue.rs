//! What a return or a tail call may touch, given that it runs after the epilogue.
//!
//! By then each saved register has its caller's bits again, and the frame is gone. So nothing in
//! the exit's packet may read from those places, and nothing will undo a write to a callee-saved
//! register. Once that holds, the oracles need not know of the epilogue at all.

use regproof_ir::{Fault, Location, Reg, Rule, Var, abi, operand_name};

use super::context::Rules;
use super::placed::{Access, Placed};

impl Rules<'_> {
    /// Checks a packet that runs after the epilogue. An operand that is nowhere passes.
    pub fn check_exit(&self, packet: &[Placed]) -> Result<(), Fault> {
        for placed in packet.iter().filter(|placed| placed.is_emitted()) {
            if abi::destroys_callee_saved(self.machine, self.function, placed.inst) {
                let opcode = &placed.inst.opcode;
                let message =
                    format!("`{opcode}` destroys a callee-saved register after the epilogue");
                return Err(Fault::new(Rule::Epilogue, placed.site(), message));
            }
            for access in placed.accesses() {
                self.check_exit_operand(&access)?;
            }
        }
        Ok(())
    }

    fn check_exit_operand(&self, access: &Access) -> Result<(), Fault> {
        match access.location {
            Location::None => {}
            // A function with no convention has no epilogue to close its frame.
            Location::Slot(_) => {
                if self.function.convention.is_some() {
                    return Err(self.exit_fault(access, "the epilogue has closed the frame"));
                }
            }
            Location::Reg(reg) => {
                let register = &self.machine[reg];
                if access.operand.writes() && register.footprint.intersects(&self.callee_saved) {
                    return Err(
                        self.exit_fault(access, "that is callee-saved, and the epilogue has run")
                    );
                }
                if register.units.intersects(&self.restored) && self.needs_bits_of_body(access) {
                    return Err(self.exit_fault(access, "the epilogue has restored that register"));
                }
            }
        }
        Ok(())
    }

    /// Whether an operand reads bits that the body may have made.
    fn needs_bits_of_body(&self, access: &Access) -> bool {
        let operand = access.operand;
        if !operand.reads() || operand.undef || operand.new {
            return false;
        }
        match operand.var {
            Var::Value(_) => true,
            // If the original never defines it, it wants the caller's bits, as a return wants those
            // of the link register.
            Var::Physical(reg) => self.is_defined_by_original(reg),
        }
    }

    fn is_defined_by_original(&self, reg: Reg) -> bool {
        let machine = self.machine;
        let operands = self.function.insts.iter().flat_map(|inst| &inst.operands);
        operands.filter(|operand| operand.writes()).any(|def| match def.var {
            Var::Physical(written) => machine[written].footprint.intersects(&machine[reg].units),
            Var::Value(_) => false,
        })
    }

    #[cold]
    fn exit_fault(&self, access: &Access, why: &str) -> Fault {
        let message = format!(
            "{} of `{}` is in {}, but {why}",
            operand_name(self.machine, access.operand),
            access.placed.inst.opcode,
            self.machine.location_name(access.location),
        );
        Fault::new(Rule::Epilogue, access.site(), message)
    }
}
