//! What LLVM knows of a target's registers and instructions.
//!
//! The crate's `tables/` folder has a file for each target and release, written by `dump.cpp`.
//! [`read`] parses one, the first time that it is needed, into the [`Tables`] of [`lookup`].

mod lookup;
mod read;

use std::sync::{Mutex, PoisonError};

use crate::targets::target::{RELEASES, Target};
pub use lookup::{Form, OperandInfo, OperandKind, Ranges, RegisterClassId, RegisterId, Tables};

impl Tables {
    /// A target's tables for the release nearest to `version`, or the older of two that are as
    /// near.
    pub fn of(target: &'static dyn Target, version: u32) -> &'static Self {
        static READ: Mutex<Vec<&'static Tables>> = Mutex::new(Vec::new());

        let identity = target.identity();
        let (release, text) = std::iter::zip(RELEASES, identity.tables)
            .min_by_key(|(release, _)| release.abs_diff(version))
            .expect("there are releases");

        let mut known = READ.lock().unwrap_or_else(PoisonError::into_inner);
        for &tables in known.iter() {
            if tables.release == release && tables.target.identity().name == identity.name {
                return tables;
            }
        }
        let tables = Box::leak(Box::new(read::tables(target, release, text)));
        known.push(tables);
        tables
    }

    /// The newest tables of the target with this name.
    #[cfg(test)]
    pub fn newest(name: &str) -> &'static Self {
        Self::of(crate::targets::named(name).unwrap(), u32::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::targets::ALL;

    fn all() -> impl Iterator<Item = &'static Tables> {
        ALL.iter().flat_map(|&target| RELEASES.map(|release| Tables::of(target, release)))
    }

    #[test]
    fn another_release_gets_the_nearest_tables() {
        for (version, nearest) in [(19, 19), (20, 19), (21, 22), (22, 22), (30, 22)] {
            assert_eq!(Tables::of(ALL[0], version).release, nearest);
        }
    }

    #[test]
    fn a_part_aliases_its_register_and_lies_within_it() {
        for tables in all() {
            for (whole, register) in tables.registers.iter_enumerated() {
                for part in &register.parts {
                    assert!(tables.alias(whole, part.register), "{}", register.name);
                    let Some(extent) = tables.extent(whole, part.register) else { continue };
                    assert!(extent.bytes.end <= register.bytes, "{}", register.name);
                    for zeroed in extent.zeroed {
                        assert!(zeroed.start == extent.bytes.end && zeroed.end <= register.bytes);
                    }
                }
            }
        }
    }

    #[test]
    fn a_write_to_a_part_zeroes_what_the_manual_says() {
        let extent = |target: &str, whole: &str, part: &str| {
            let tables = Tables::newest(target);
            let found = tables.extent(tables.register(whole)?, tables.register(part)?)?;
            Some((found.bytes, found.zeroed.first().cloned()))
        };
        assert_eq!(extent("x86-64", "rax", "eax"), Some((0..4, Some(4..8))));
        assert_eq!(extent("x86-64", "rax", "ah"), Some((1..2, None)));
        assert_eq!(extent("x86-64", "rax", "ecx"), None);
        assert_eq!(extent("aarch64", "q0_q1", "d1"), Some((16..24, Some(24..32))));
        // These are two pieces with a gap between them.
        assert_eq!(extent("aarch64", "q0_q1", "d0_d1"), None);
        assert_eq!(extent("hexagon", "d0", "r1"), Some((4..8, None)));
    }

    #[test]
    fn a_form_has_its_ties_swaps_and_implicit_operands() {
        let tables = Tables::newest("x86-64");
        let add = tables.form("ADD32rr").unwrap();
        let operands: Vec<_> = add.operands.iter().map(|info| (info.def, info.tied)).collect();
        assert_eq!(operands, [(true, None), (false, Some(0)), (false, None)]);
        assert_eq!(add.operands[0].class(), tables.class("gr32"));
        assert_eq!(add.swaps[0].operands, [1, 2]);
        assert_eq!(add.implicit_defs, [tables.register("eflags").unwrap()]);

        let load = tables.form("MOV32rm").unwrap();
        assert!(load.load && load.remat && !load.store);
        assert_eq!(load.operands.iter().filter(|info| info.address).count(), 5);
    }
}
