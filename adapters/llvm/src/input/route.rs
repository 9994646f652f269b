//! Which passes take a file from where it stands to each run of the pass that is judged.

use std::sync::Arc;

use super::Input;
use super::ssa::is_ssa;
use crate::error::Error;
use crate::flags::{ALLOCATION, Flags, STARTS};
use crate::llc::{Passes, is_analysis};
use crate::mir::{Function, Module};
use crate::pass::{Pass, Regalloc, STACK_SLOT_COLORING};

/// The first pass that takes a function out of SSA form.
const LEAVES_SSA_FORM: &str = "detect-dead-lanes";

/// The way to one run of a pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    /// The file stands there.
    AsItIs,
    /// llc gets there with these flags.
    Through(Flags),
}

impl Input<'_> {
    /// What is judged if the user names no pass: the allocator that llc runs with these flags, and
    /// those of the passes in `-run-pass` that are modelled. A file that stands after the allocator
    /// has nothing to allocate, so there it is the other passes alone.
    pub fn own_passes(&self) -> Result<Vec<Pass>, Error> {
        let names = self.flags.passes_to_run();
        let named = names.iter().filter(|name| !is_analysis(name)).map(|name| Pass::named(name));
        let pipeline = self.pipeline(&self.flags)?;
        let start = self.start(&pipeline)?;
        let is_allocated = match (start, &self.mir) {
            (Some(start), _) => pipeline.allocator().is_some_and(|allocator| allocator < start),
            (None, Some(module)) => !names.is_empty() && !self.has_virtual_registers(module),
            (None, None) => false,
        };

        let mut passes = Vec::new();
        if names.iter().any(|name| Regalloc::of_pass(name).is_some()) {
            passes.extend(named.filter(Pass::is_modelled));
        } else if !is_allocated {
            passes.push(Pass::Allocator(self.flags.allocator()));
            passes.extend(named.filter(Pass::is_modelled));
        } else if let Some(start) = start.filter(|_| names.is_empty()) {
            let later = pipeline.from(start).iter().map(|name| Pass::Named(name.clone()));
            passes.extend(later.filter(Pass::is_modelled));
        } else {
            passes.extend(named);
        }

        let mut distinct = Vec::new();
        for pass in passes {
            if !distinct.contains(&pass) {
                distinct.push(pass);
            }
        }
        if distinct.is_empty() {
            return Err(Error::NothingToJudge(self.source.path.clone()));
        }
        Ok(distinct)
    }

    /// One for each run of the pass, in their order. There is at least one.
    pub fn routes(&self, pass: &Pass) -> Result<Vec<Route>, Error> {
        if self.mir.is_some() {
            let listed = self.routes_in_list(pass);
            if !listed.is_empty() {
                return Ok(listed);
            }
        }

        let flags = self.flags_for(pass);
        let pipeline = self.pipeline(&flags)?;
        let start = self.start(&pipeline)?;
        if self.mir.is_some() && start.is_none() {
            return Ok(vec![Route::AsItIs]);
        }
        let mut runs = match pass {
            Pass::Named(name) if name != STACK_SLOT_COLORING => pipeline.runs_of(name),
            Pass::Named(_) | Pass::Allocator(_) => pipeline.allocator().into_iter().collect(),
        };
        runs.retain(|&run| run >= start.unwrap_or(0));
        // A test that stops early is still good input for a later pass, but one that stops after
        // the pass need be fit for nothing beyond that.
        if let Some(end) = self.end(&pipeline)
            && runs.first().is_some_and(|&first| first < end)
        {
            runs.retain(|&run| run < end);
        }

        let mut routes = Vec::new();
        for run in runs {
            let mut route = flags.without_range().with("stop-before", &pipeline.name(run));
            match start {
                Some(start) if start == run && self.mir.is_some() => {
                    routes.push(Route::AsItIs);
                    continue;
                }
                Some(start) => route = route.followed_by(&self.starting_flag(&pipeline, start)),
                None => {}
            }
            routes.push(Route::Through(route));
        }
        match (routes.is_empty(), &self.mir) {
            (false, _) => Ok(routes),
            // Any pass can be run by itself on MIR.
            (true, Some(_)) => Ok(vec![Route::AsItIs]),
            (true, None) => Err(Error::NotInPipeline(self.source.path.clone(), pass.to_string())),
        }
    }

    /// The flag that starts llc at a position: the one that was given, if that will do.
    fn starting_flag(&self, pipeline: &Passes, start: usize) -> Flags {
        if let Some(run) = self.flags.value("start-after")
            && start.checked_sub(1).is_some_and(|last| pipeline.name(last) == run)
        {
            return Flags::default().with("start-after", run);
        }
        Flags::default().with("start-before", &pipeline.name(start))
    }

    /// The routes to the runs of a pass that `-run-pass` itself lists.
    fn routes_in_list(&self, pass: &Pass) -> Vec<Route> {
        let names = self.flags.passes_to_run();
        let runs: Vec<usize> = match pass {
            Pass::Named(own) if own != STACK_SLOT_COLORING => {
                (0..names.len()).filter(|&run| names[run] == own).collect()
            }
            Pass::Named(_) | Pass::Allocator(_) => {
                Vec::from_iter(names.iter().position(|name| Regalloc::of_pass(name).is_some()))
            }
        };
        let route = |run: usize| {
            if names[..run].iter().all(|name| is_analysis(name)) {
                return Route::AsItIs;
            }
            Route::Through(self.flags.without_range().with("run-pass", &names[..run].join(",")))
        };
        runs.into_iter().map(route).collect()
    }

    /// The flags of a compilation that gives a pass its input.
    fn flags_for(&self, pass: &Pass) -> Flags {
        let flags = &self.flags;
        match pass {
            Pass::Allocator(Regalloc::Fast) if flags.allocator() == Regalloc::Fast => flags.clone(),
            Pass::Allocator(Regalloc::Fast) if flags.stated_optimization() == Some(true) => {
                flags.with("regalloc", "fast")
            }
            // The fast allocator is not built for what the coalescer leaves.
            Pass::Allocator(Regalloc::Fast) => {
                flags.without(&ALLOCATION).with("optimize-regalloc", "0")
            }
            Pass::Named(name) if name != STACK_SLOT_COLORING => flags.clone(),
            // The other allocators are all given the same code, and llc can stop before greedy.
            Pass::Named(_) | Pass::Allocator(_) => flags.without(&["regalloc"]),
        }
    }

    pub(super) fn pipeline(&self, flags: &Flags) -> Result<Arc<Passes>, Error> {
        self.llc.passes(&self.triple, flags).map_err(|why| why.on_file(&self.source.path))
    }

    /// The position of the first pass that the file has yet to go through. There is none for a file
    /// of IR that goes through all, or for MIR whose place is not known.
    fn start(&self, pipeline: &Passes) -> Result<Option<usize>, Error> {
        for (option, passed) in [("start-before", 0), ("start-after", 1)] {
            let Some(run) = self.flags.value(option) else { continue };
            // This is an analysis that llc does start at, just before PHIs are taken out.
            let found = match run {
                "livevars" => self.locate(pipeline, "phi-node-elimination", 0)?,
                _ => self.locate(pipeline, run, passed)?,
            };
            let missing = || Error::NotInPipeline(self.source.path.clone(), run.into());
            return found.map(Some).ok_or_else(missing);
        }
        let Some(module) = &self.mir else { return Ok(None) };

        let names = self.flags.passes_to_run();
        if let Some(first) = names.iter().find(|name| !is_analysis(name))
            && let Some(position) = self.locate(pipeline, first, 0)?
        {
            return Ok(Some(position));
        }
        if self.flags.has_any(&STARTS) && self.has_generic_instructions(module) {
            return Err(Error::NotSelected(self.source.path.clone()));
        }
        if module.documents.iter().any(|document| is_ssa(self.tables, document)) {
            return self.locate(pipeline, LEAVES_SSA_FORM, 0);
        }
        Ok(None)
    }

    /// The position that is `passed` passes after a run. Where the pipeline lacks the run, as it
    /// lacks the coalescer at `-O0`, it is that of the next pass that the usual pipeline shares.
    fn locate(&self, pipeline: &Passes, run: &str, passed: usize) -> Result<Option<usize>, Error> {
        if let Some(position) = pipeline.find(run) {
            return Ok(Some(position + passed));
        }
        let usual = self.pipeline(&self.flags.without(&ALLOCATION).without(&["O"]))?;
        let Some(position) = usual.find(run) else { return Ok(None) };
        Ok(usual.from(position).iter().find_map(|name| pipeline.find(name)))
    }

    /// The position of the first pass that the flags keep llc from running.
    fn end(&self, pipeline: &Passes) -> Option<usize> {
        match self.flags.value("stop-before") {
            Some(run) => pipeline.find(run),
            None => Some(pipeline.find(self.flags.value("stop-after")?)? + 1),
        }
    }

    fn any_function(&self, module: &Module, test: impl Fn(&Function) -> bool) -> bool {
        let mut documents = module.documents.iter();
        documents.any(|it| Function::parse(self.tables.target, it).is_ok_and(|it| test(&it)))
    }

    fn has_virtual_registers(&self, module: &Module) -> bool {
        self.any_function(module, |function| function.has_virtual_registers())
    }

    /// Whether GlobalISel has yet to select some instruction.
    fn has_generic_instructions(&self, module: &Module) -> bool {
        self.any_function(module, |it| it.insts().any(|inst| inst.opcode.starts_with("G_")))
    }
}
