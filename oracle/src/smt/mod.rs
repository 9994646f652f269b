//! The Z3 oracle: a proof by induction over bit-vectors, for all paths and any number of trips.
//!
//! The two programs run in lockstep ([`effects`]): an instruction's inputs must be equal on both
//! sides, and then both get the same fresh outputs. The program is cut at every block. Invariants
//! are guessed from what later reads demand ([`invariants`]), and the guess is not trusted: Z3 must
//! prove that they hold on entry, that each block and edge keeps them, and that they imply every
//! read ([`encode`]).
//!
//! Failed induction is no counterexample. When a demand can't be met, the path that led to it is
//! unrolled, Z3 must find inputs that make it fail, and the interpreter replays it.

mod effects;
mod encode;
mod invariants;
mod solver;
mod store;

use crate::{Outcome, Path, Subject, interp};
use effects::Graph;
use encode::Encoder;
use invariants::{Guess, Invariants};
use solver::Answer;
pub use solver::version;

/// Z3's resource limit for one query, in its own deterministic units.
pub const DEFAULT_RESOURCE_LIMIT: u32 = 200_000_000;

/// The most instructions that this oracle takes on.
pub const MAX_INSTS: usize = 200_000;

/// The proof goes to Z3 in queries of about this many goals.
const GOALS_PER_QUERY: usize = 2_000;

/// Decides whether every instruction reads the right bits on every path.
pub fn check(subject: &Subject, resource_limit: u32) -> Outcome {
    if subject.function().insts.len() > MAX_INSTS {
        return Outcome::Unknown(format!(
            "the function is past the Z3 oracle's limit of {MAX_INSTS} instructions"
        ));
    }
    let graph = Graph::new(subject);
    match invariants::guess(&graph) {
        Guess::Invariants(invariants) => prove(&graph, &invariants, resource_limit),
        Guess::Suspect(path) => refute(subject, &graph, path, resource_limit),
        Guess::TooMany(limit) => Outcome::Unknown(format!(
            "the proof is past the Z3 oracle's limit of {limit} invariants"
        )),
    }
}

fn prove(graph: &Graph, invariants: &Invariants, limit: u32) -> Outcome {
    let mut encoder = Encoder::default();
    let mut cuts = graph.nodes.iter_enumerated().filter(|&(id, _)| graph.is_cut(id)).peekable();
    while let Some((id, node)) = cuts.next() {
        encoder.start(&invariants[id]);
        encoder.run(&node.effects);
        for mut succ in node.succs.iter().copied() {
            if !graph.is_cut(succ) {
                encoder.run(&graph.nodes[succ].effects);
                succ = graph.nodes[succ].succs[0];
            }
            encoder.require(&invariants[succ]);
        }
        encoder.close();
        if encoder.goal_count() < GOALS_PER_QUERY && cuts.peek().is_some() {
            continue;
        }
        let query = std::mem::take(&mut encoder).finish();
        // Contradictory assumptions would prove anything.
        match query
            .assumptions
            .map_or(Answer::Sat, |assumptions| solver::solve(&assumptions, limit))
        {
            Answer::Sat => {}
            Answer::Unsat => {
                return Outcome::Inconsistent("Z3 finds the invariants contradictory".into());
            }
            Answer::Unknown(reason) => return Outcome::Unknown(reason),
        }
        match solver::solve(&query.violation, limit) {
            Answer::Unsat => {}
            Answer::Sat => {
                return Outcome::Unknown("the guessed invariants are not inductive".into());
            }
            Answer::Unknown(reason) => return Outcome::Unknown(reason),
        }
    }
    Outcome::Right
}

fn refute(subject: &Subject, graph: &Graph, nodes: Vec<effects::NodeId>, limit: u32) -> Outcome {
    let mut encoder = Encoder::default();
    encoder.start(&[]);
    nodes.iter().for_each(|&node| encoder.run(&graph.nodes[node].effects));
    encoder.close();
    match solver::solve(&encoder.finish().violation, limit) {
        Answer::Sat => interp::confirm(
            subject,
            Path(nodes.iter().filter_map(|&node| graph.nodes[node].choice).collect()),
            "Z3",
        ),
        Answer::Unsat => {
            Outcome::Unknown("no invariants were found, and Z3 finds the suspect path right".into())
        }
        Answer::Unknown(reason) => Outcome::Unknown(reason),
    }
}
