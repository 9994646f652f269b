//! The stored form of an allocation, and how its names become ids.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{Problem, Trouble, names};
use crate::{Extend, Form, Function, InstId, Machine, Malformed, Point, ReadError, Site};

/// An allocation. Instructions are numbered from 0 through the whole function, and so are blocks.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Allocation {
    /// The size of the frame, in bytes.
    #[serde(default)]
    pub frame: u32,
    /// The callee-saved registers that the prologue saves.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub saves: Vec<SmolStr>,
    /// For each instruction, a location for each operand; null in a deleted instruction.
    pub locations: Vec<Vec<Option<Location>>>,
    /// The form of each instruction that is not as written.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub forms: BTreeMap<u32, Form>,
    /// The edits. Those at one point run in the order of this list.
    #[serde(default)]
    pub edits: Vec<PlacedEdit>,
}

/// A register, by name, or a slot.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a register's name, or {\"slot\": offset}")]
pub enum Location {
    /// A register.
    Register(SmolStr),
    /// A slot.
    Slot(Slot),
}

/// A range of bytes in the frame.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Slot {
    /// The first byte.
    pub slot: u32,
    /// The width. The default is that of the operand, or of the register at the other end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u16>,
}

/// Where an edit stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EditAt {
    /// Before an instruction.
    Before(u32),
    /// On an edge: a block, and the index of one of its successors.
    Edge(u32, u32),
    /// After the terminator of a block, where it never runs.
    Past(u32),
}

/// An edit and its point.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlacedEdit {
    /// The point.
    pub at: EditAt,
    /// The edit.
    pub edit: Edit,
}

/// Code that an allocator adds.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
#[non_exhaustive]
pub enum Edit {
    /// A move, a spill or a reload.
    Move {
        /// The destination.
        to: Option<Location>,
        /// The source.
        from: Option<Location>,
        /// Set for a reload that is narrower than its register.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        extend: Option<Extend>,
        /// The registers that it goes through.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        via: Vec<SmolStr>,
    },
    /// A repeat of an instruction.
    Remat {
        /// The instruction.
        inst: u32,
        /// A location for each of its operands.
        locations: Vec<Option<Location>>,
    },
}

/// `width` is what a slot with no size of its own takes.
fn location(
    machine: &Machine,
    found: &Option<Location>,
    width: Option<u32>,
) -> Result<crate::Location, Trouble> {
    Ok(match found {
        None => crate::Location::None,
        Some(Location::Register(name)) => crate::Location::Reg(names::register(machine, name)?),
        Some(Location::Slot(Slot { slot, bytes })) => {
            let bytes = bytes.or(width.map(|width| width as u16)).ok_or(Trouble::SlotSize)?;
            crate::Location::Slot(crate::Slot { offset: *slot, bytes })
        }
    })
}

fn operand_location(
    (machine, function): (&Machine, &Function),
    inst: InstId,
    index: usize,
    found: &Option<Location>,
) -> Result<crate::Location, Trouble> {
    let operand = function.insts.get(inst).and_then(|inst| inst.operands.get(index));
    location(
        machine,
        found,
        Some(operand.map_or(0, |o| function.operand_bytes(machine, o).len() as u32)),
    )
}

impl Edit {
    fn resolve(&self, machine: &Machine, function: &Function) -> Result<crate::Edit, Trouble> {
        Ok(match self {
            Edit::Move { to, from, extend, via } => {
                let width = |other| {
                    location(machine, other, None).ok().map(|found| machine.location_bytes(found))
                };
                // Registers first, so that a mistyped one is blamed rather than the slot's size.
                for end in [to, from] {
                    location(machine, end, Some(0))?;
                }
                crate::Edit::Move(crate::Move {
                    to: location(machine, to, width(from))?,
                    from: location(machine, from, width(to))?,
                    extend: *extend,
                    via: names::registers(machine, via)?.into(),
                })
            }
            Edit::Remat { inst, locations } => {
                let inst = InstId::from_raw(*inst);
                let locations = locations.iter().enumerate();
                let locations = locations.map(|(index, found)| {
                    operand_location((machine, function), inst, index, found)
                });
                crate::Edit::Remat(crate::Remat {
                    inst,
                    locations: locations.collect::<Result<_, _>>()?,
                })
            }
        })
    }
}

impl Allocation {
    /// Turns names into ids, and checks that the result fits the function. `origin` names the
    /// allocation's source in errors.
    pub fn read(
        &self,
        origin: &str,
        machine: &Machine,
        function: &Function,
    ) -> Result<crate::Allocation, ReadError> {
        self.resolve(machine, function).map_err(|problem| problem.in_json(origin))
    }

    pub(crate) fn resolve(
        &self,
        machine: &Machine,
        function: &Function,
    ) -> Result<crate::Allocation, Problem> {
        let mut allocation = crate::Allocation::new(function);
        allocation.frame = self.frame;
        allocation.saves =
            names::registers(machine, &self.saves).map_err(Problem::at(Site::Function))?;
        allocation.locations.clear();
        for row in &self.locations {
            let inst = allocation.locations.next_idx();
            let row = row.iter().enumerate().map(|(index, found)| {
                operand_location((machine, function), inst, index, found)
                    .map_err(Problem::at(Site::Operand(inst, index)))
            });
            allocation.locations.push(row.collect::<Result<_, _>>()?);
        }
        for (&inst, &form) in &self.forms {
            let short =
                Malformed::InstCount { expected: function.insts.len(), found: inst as usize + 1 };
            let entry = allocation.forms.get_mut(InstId::from_raw(inst));
            *entry.ok_or(short).map_err(Problem::at(Site::Function))? = form;
        }
        for PlacedEdit { at, edit } in &self.edits {
            let point = match *at {
                EditAt::Before(inst) => Point::Before(InstId::from_raw(inst)),
                EditAt::Edge(block, index) => Point::Edge(crate::BlockId::from_raw(block), index),
                EditAt::Past(block) => Point::Past(crate::BlockId::from_raw(block)),
            };
            let site = Site::Edit(allocation.edits.next_idx());
            allocation
                .edits
                .push((point, edit.resolve(machine, function).map_err(Problem::at(site))?));
        }
        allocation.check_shape(machine, function).map_err(|malformed| {
            let site = match malformed {
                Malformed::NoSuchPoint(edit) | Malformed::NoSuchInst(edit) => Site::Edit(edit),
                _ => Site::Function,
            };
            Problem::at(site)(malformed)
        })?;
        Ok(allocation)
    }
}
