//! Every public field and every variant that holds data, with its type.
//!
//! A type that the release does not mark `#[non_exhaustive]` is `closed`: a client may build it
//! from its fields or match it without a wildcard, so nothing may be added to it either.

use std::collections::BTreeMap;
use std::io;
use std::num::NonZero;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use index_vec::IndexVec;
use regproof::ir::*;
use regproof::*;
use smallvec::SmallVec;
use smol_str::SmolStr;

macro_rules! fields {
    (closed $type:ident { $($field:ident: $of:ty),* $(,)? }) => {
        fields!($type { $($field: $of),* });
        const _: fn($type) -> $type = |$type { $($field),* }| $type { $($field),* };
    };
    ($type:ident { $($field:ident: $of:ty),* $(,)? }) => {
        const _: fn(&mut $type) = |whole| { $(let _: &mut $of = &mut whole.$field;)* };
    };
}

macro_rules! variants {
    (closed $type:ident { $($variant:ident $(($($of:ty),*))?),* $(,)? }) => {
        variants!($type { $($variant $(($($of),*))?),* });
        const _: fn($type) = |whole| match whole { $($type::$variant { .. } => {})* };
    };
    ($type:ident {
        $($variant:ident $(($($of:ty),*))? $({ $($field:ident: $named:ty),* })?),* $(,)?
    }) => {
        const _: fn() = || {$(
            let _: $type = $type::$variant $(($(any::<$of>()),*))? $({ $($field: any::<$named>()),* })?;
        )*};
    };
}

/// A value of any type, for code that is compiled and not run.
fn any<T>() -> T {
    unreachable!("only its type is used")
}

// Machines.
fields!(closed Span { start: u32, bytes: u32 });
fields!(Register {
    name: SmolStr,
    bytes: u32,
    number: u32,
    spans: SmallVec<[Span; 1]>,
    side_effects: SmallVec<[(Span, Rest); 1]>,
    members: SmallVec<[Reg; 4]>,
    units: UnitSet,
    footprint: UnitSet,
    memory: Option<ClassId>,
});
fields!(Class {
    name: SmolStr,
    bytes: u32,
    registers: Vec<Reg>,
    members: Vec<Reg>,
    spill: Option<Spill>,
});
fields!(Spill { align: u32, via: SmallVec<[ClassId; 2]> });
fields!(ExtendingLoad { class: ClassId, bytes: u32, extend: Extend });
fields!(SubRegister { name: SmolStr, bytes: Range<u32> });
fields!(Convention {
    name: SmolStr,
    preserved: Vec<Reg>,
    arguments: Vec<Reg>,
    results: Vec<Reg>,
    clobbered: UnitSet,
});
fields!(Template {
    kind: TemplateKind,
    inst: Inst,
    values: IndexVec<Value, ClassId>,
    immediates: Option<(i64, i64)>,
    slots: u8,
});
fields!(closed RegisterRef { reg: Reg, bytes: Range<u32> });

// Functions.
fields!(Function {
    name: SmolStr,
    convention: Option<ConventionId>,
    values: IndexVec<Value, ClassId>,
    blocks: IndexVec<BlockId, Block>,
    insts: IndexVec<InstId, Inst>,
});
fields!(Block {
    name: Option<SmolStr>,
    params: Vec<Value>,
    insts: Range<InstId>,
    succs: Vec<Edge>,
    frequency: u32,
});
fields!(closed Edge { target: BlockId, args: Vec<Value> });
fields!(Inst {
    opcode: SmolStr,
    immediate: Option<i64>,
    kind: InstKind,
    operands: Vec<Operand>,
    clobbers: Vec<Reg>,
    call: Option<ConventionId>,
    commute: Option<(usize, usize)>,
    three_address: bool,
    guard: Option<Guard>,
    joined: bool,
});
fields!(closed Guard { operand: usize, negated: bool });
fields!(Operand {
    var: Var,
    part: Option<SubReg>,
    role: Role,
    timing: Timing,
    constraint: Constraint,
    rest: Rest,
    undef: bool,
    fold: bool,
    new: bool,
});
variants!(InstKind { Opaque, Pure, Remat, Constant, Copy });
variants!(closed Var { Value(Value), Physical(Reg) });
variants!(closed Role { Use, Def, Mod });
variants!(closed Timing { Early, Late });
variants!(closed Rest { Preserving, Zeroing, Undefining });
variants!(Constraint { Any, Reg, Class(ClassId), Stack, Fixed(Reg), Reuse(u16), Limit(u16) });
fields!(closed Invalid { site: Site, defect: Defect });
variants!(Defect {
    NoBlocks,
    EmptyBlock,
    BlockOrder,
    EntryParams,
    RepeatedParam(Value),
    DanglingId,
    ArgumentCount { expected: usize, found: usize },
    ArgumentWidth { arg: Value, param: Value },
    NeverDefined(Value),
    TooManyOperands,
    NoSuchPart,
    RestWithoutPart,
    ReadFlagOnDef,
    ConstraintWidth { operand: u32, constraint: u32 },
    PhysicalConstraint,
    FixedReserved,
    BadReuse,
    FixedClobbered,
    WrittenTwice,
    BadCopy,
    BadRemat,
    BadConstant,
    BadCommute,
    BadThreeAddress,
    BadGuard,
    RemovableTerminator,
    BadPacket(usize),
    NoProducer,
});

// Allocations.
fields!(closed Slot { offset: u32, bytes: u16 });
variants!(closed Location { None, Reg(Reg), Slot(Slot) });
variants!(closed Extend { Zext, Sext });
fields!(Move { to: Location, from: Location, extend: Option<Extend>, via: SmallVec<[Reg; 2]> });
fields!(closed Remat { inst: InstId, locations: SmallVec<[Location; 3]> });
variants!(Edit { Move(Move), Remat(Remat) });
variants!(closed Point { Before(InstId), Edge(BlockId, u32), Past(BlockId) });
fields!(Allocation {
    locations: IndexVec<InstId, SmallVec<[Location; 4]>>,
    forms: IndexVec<InstId, Form>,
    edits: IndexVec<EditId, (Point, Edit)>,
    frame: u32,
    saves: Vec<Reg>,
});
variants!(Malformed {
    InstCount { expected: usize, found: usize },
    OperandCount { inst: InstId, expected: usize, found: usize },
    NoSuchRegister(Reg),
    NoSuchPoint(EditId),
    NoSuchInst(EditId),
});
variants!(AllocError {
    GaveUp(String),
    Unsupported(String),
    Crash(String),
    Timeout(Duration),
    Malformed(String),
    NotRun(String),
});

// Cases and verdicts.
fields!(Case {
    machine: Arc<Machine>,
    function: Function,
    allocation: Option<Allocation>,
    expect: Vec<Expectation>,
});
fields!(closed Expectation { verdict: Verdict, from: Option<String>, because: Option<String> });
variants!(Site {
    Function,
    Block(BlockId),
    Edge(BlockId, u32),
    Inst(InstId),
    Operand(InstId, usize),
    Edit(EditId),
});
fields!(closed Label { site: Site, text: String });
fields!(Fault { rule: Rule, message: String, labels: Vec<Label>, path: Option<Path> });
const _: fn(Vec<u32>) -> Path = Path;
fields!(Judge { oracles: Vec<Oracle>, smt_limit: u32 });
fields!(Judgement {
    verdict: Verdict,
    message: String,
    fault: Option<Fault>,
    allocation: Option<Allocation>,
});
fields!(Usage {
    cost: u64,
    frame: u64,
    spills: u64,
    reloads: u64,
    moves: u64,
    remats: u64,
    dependent_remats: u64,
    folded: u64,
    commuted: u64,
    three_address: u64,
    coalesced: u64,
    deleted: u64,
});

// What a command is asked to do.
fields!(Limits { timeout: Duration, memory: u64 });
fields!(Setup {
    allocators: Vec<Contender>,
    reference: Option<Contender>,
    judge: Judge,
    limits: Limits,
    optimum_limit: u64,
    llc: Option<PathBuf>,
    jobs: Option<NonZero<usize>>,
    program: String,
    stop: Arc<AtomicBool>,
});
variants!(Target { Machine(Arc<Machine>), Synthetic(Option<u32>) });
fields!(Cases { targets: Vec<Target>, profile: Profile, insts: Option<u32>, seed: u64 });
variants!(Budget { Cases(u64), Time(Duration) });
variants!(Output { Memory, Findings(PathBuf), Resumable(PathBuf) });
fields!(Campaign {
    setup: Setup,
    cases: Cases,
    budget: Budget,
    max_findings: Option<NonZero<usize>>,
    shard: Shard,
    output: Output,
});
fields!(Check { setup: Setup, paths: Vec<PathBuf>, reallocate: bool, expect: bool });
variants!(Pass { Allocator(Regalloc), Named(String) });
fields!(CheckLlvm {
    setup: Setup,
    paths: Vec<PathBuf>,
    passes: Vec<Pass>,
    flags: Vec<String>,
    output: Output,
});
fields!(Compare {
    setup: Setup,
    paths: Vec<PathBuf>,
    cases: Cases,
    budget: Budget,
    optimum: bool,
    factor: f64,
    keep: usize,
    output: Output,
});
fields!(Gate {
    setup: Setup,
    corpus: Vec<PathBuf>,
    cases: Cases,
    budget: Budget,
    baseline: Option<PathBuf>,
    update_baseline: bool,
    tolerance: f64,
    output: Output,
});
fields!(Mutate { setup: Setup, cases: Cases, budget: Budget, output: Output });
variants!(Test { Failure, Command(String) });

// What a command answers.
variants!(closed Status { Clean, Findings, Undecided });
variants!(closed Ingredient { Feature(Feature), Shape(Shape) });
fields!(Summary {
    cases: u64,
    instructions: u64,
    seconds: f64,
    results: Counts,
    findings: Vec<Finding>,
    undecided: Vec<Finding>,
    unlisted: Counts,
    shared: u64,
    rows: Vec<Row>,
    coverage: Coverage,
    interrupted: bool,
});
fields!(Row {
    target: String,
    allocator: String,
    results: Counts,
    instructions: u64,
    usage: Usage,
    seconds: f64,
});
fields!(Finding {
    id: Fingerprint,
    kind: Verdict,
    allocator: String,
    target: String,
    count: u64,
    cause: String,
    message: String,
    drawn: String,
    case: Option<PathBuf>,
    replay: Option<String>,
    instructions: usize,
    origin: String,
    text: String,
    mir: Option<String>,
});
fields!(Input { case: Case, source: Option<Source>, malformed: Option<String> });
fields!(Checked { summary: Summary, errors: Vec<String> });
fields!(Merged { summary: Summary });
fields!(Reduction { case: Case, finding: Option<Finding> });
fields!(Compared {
    summary: Summary,
    standings: Vec<Standing>,
    missed: Vec<Missed>,
    errors: Vec<String>,
});
fields!(Standing {
    target: String,
    allocator: String,
    cases: u64,
    usage: Usage,
    seconds: f64,
    far_worse: u64,
    proved: u64,
    proved_cost: u64,
    optimum: u64,
    at_optimum: u64,
    below_optimum: u64,
});
fields!(Missed {
    allocator: String,
    cost: u64,
    rival: String,
    rival_cost: u64,
    target: String,
    instructions: usize,
    origin: String,
    case: Option<PathBuf>,
    rival_case: Option<PathBuf>,
    texts: [String; 2],
});
fields!(Gated {
    passed: bool,
    allocator: String,
    summary: Summary,
    known: Vec<Finding>,
    costs: Vec<CostChange>,
    stale_baseline: bool,
    corpus: Vec<Replayed>,
});
fields!(CostChange {
    target: String,
    cases: u64,
    baseline: u64,
    cost: u64,
    worse: bool,
    most_risen: Vec<String>,
});
fields!(Replayed { file: String, verdict: Verdict, message: String, finding: Option<Fingerprint> });
fields!(Mutated { summary: Summary, mutants: Vec<Score>, rewrites: Vec<Score> });
fields!(Score {
    kind: Mutation,
    harmful: u64,
    caught: BTreeMap<Oracle, u64>,
    harmless: u64,
    verified: BTreeMap<Oracle, u64>,
    deep: u64,
});
variants!(Optimality { Proved, Bounded, Unallocatable });
fields!(Optimized {
    summary: Summary,
    optimality: Optimality,
    lower: u64,
    upper: Option<u64>,
    allocator: Option<String>,
    usage: Option<Usage>,
    instruction: Option<usize>,
    model: &'static str,
    message: String,
    text: Option<String>,
});

// What `Start` and `Llvm` hold has no exported name. `commands::errors` matches on them.
variants!(Error {
    Read(ReadError),
    Io { path: PathBuf, source: io::Error },
    UnknownName { what: &'static str, name: String, hint: String, known: String },
    NoneGiven(&'static str),
    ExecOfMir,
    OneFile(&'static str),
    Threads(String),
    Busy(PathBuf),
    OtherCampaign { dir: PathBuf, setting: String, stored: String, asked: String },
    Overlap(PathBuf, PathBuf),
    NothingToReduce(String),
    NoAssembly(String, String),
    Export(String),
});
