//! Tests of regproof as its users meet it: through the command line and the public library.

mod brute_force;
mod campaigns;
mod command_line;
mod corpus;
mod exec;
mod formats;
mod gate;
mod llvm;
mod misbehaviour;
mod optimum;
mod overlap;
mod planted;
mod properties;
mod reducer;
mod sandbox;
mod stored;
