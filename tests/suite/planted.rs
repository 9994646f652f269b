//! Linear scan with a fault planted in it.

use regproof::allocators::LinearScan;
use regproof::ir::{AllocError, Allocation, Edit, Features, Function, Machine};
use regproof::{Allocator, Budget, Campaign, Contender, Oracle, Profile};

/// What is done to each allocation.
pub type Fault = fn(&Function, &mut Allocation);

struct Planted(LinearScan, Fault);

impl Allocator for Planted {
    fn name(&self) -> String {
        "planted".into()
    }

    fn features(&self) -> Features {
        self.0.features()
    }

    fn allocate(
        &mut self,
        machine: &Machine,
        function: &Function,
    ) -> Result<Allocation, AllocError> {
        let mut allocation = self.0.allocate(machine, function)?;
        self.1(function, &mut allocation);
        Ok(allocation)
    }
}

pub fn planted(fault: Fault) -> Contender {
    Contender::new(move || Planted(LinearScan::default(), fault))
}

/// A quick campaign of small cases.
pub fn campaign(fault: Fault, cases: u64) -> Campaign {
    let mut campaign = Campaign::new([planted(fault)]);
    campaign.budget = Budget::Cases(cases);
    (campaign.cases.insts, campaign.cases.profile) = (Some(12), Profile::Calls);
    campaign.setup.judge.oracles = vec![Oracle::Checker];
    // A busy computer must not turn a result into a time-out.
    campaign.setup.limits.timeout *= 10;
    campaign
}

pub fn has_call(function: &Function) -> bool {
    function.insts.iter().any(|inst| inst.call.is_some())
}

pub fn has_constant(function: &Function) -> bool {
    function.insts.iter().any(|inst| inst.is_remat())
}

/// Forgets every reload.
pub fn no_reloads(_: &Function, allocation: &mut Allocation) {
    allocation
        .edits
        .retain(|(_, edit)| !matches!(edit, Edit::Move(edit) if edit.from.reg().is_none()));
}
