//! Tests of regproof as its users meet it: through the command line and the public library.

mod brute_force;
mod builds;
mod campaigns;
mod command_line;
mod corpus;
mod dumps;
mod exec;
mod formats;
mod gate;
mod invalid;
mod limits;
mod llvm;
mod memory;
mod misbehaviour;
mod nightly;
mod optimum;
mod orphans;
mod overlap;
mod planted;
mod properties;
mod protocol;
mod reducer;
mod regressions;
mod sandbox;
mod stored;
mod tutorial;
