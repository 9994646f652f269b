//! What happens when memory is refused, under a limit such as `ulimit -v` sets.
//!
//! A refusal shows in many ways. Rust aborts, Z3 throws, or returns a null pointer, or skips the
//! call in silence, and a stack fails to grow. None of them says anything of an allocator, and
//! nothing that was computed around one can be trusted. So a *guarded* process looks, at each way of
//! failing, whether memory has run out, and if so exits at once with a message and status 2. Files
//! are only ever replaced whole, so that loses no more than a `kill` does.
//!
//! A program asks to be guarded by [`guard_program`]. A forked child always is, and counts its exit
//! in memory that it shares with us, so that its death is not taken for a crash. Where there is no
//! limit, nothing here does anything.

#![allow(unsafe_code, reason = "signal handlers, mappings and allocators have no safe interface")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::{io, panic, ptr};

use nix::errno::Errno;
use nix::libc;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};
use nix::unistd;

/// The exit status of a bad set-up.
const STATUS: c_int = 2;

/// A process that can't map this much more has run out, whatever made it fail.
const HEADROOM_BYTES: usize = 4 << 20;

/// The signals by which a lack of memory ends a process.
const FATAL_SIGNALS: [Signal; 3] = [Signal::SIGABRT, Signal::SIGSEGV, Signal::SIGBUS];

static LIMIT: LazyLock<Option<Limit>> = LazyLock::new(Limit::find);

/// It is set once this process is guarded.
static GUARD: OnceLock<&Limit> = OnceLock::new();

/// Whether this is a forked child that runs an allocator, which may abort for reasons of its own.
static RUNS_ALLOCATOR: AtomicBool = AtomicBool::new(false);

/// What each of [`FATAL_SIGNALS`] did before.
static EARLIER_ACTIONS: [OnceLock<SigAction>; 3] = [const { OnceLock::new() }; 3];

/// The limit that we were started under.
struct Limit {
    bytes: u64,
    /// The command that sets it, such as `ulimit -v 300000`.
    command: String,
    /// It is made beforehand, as there may be no memory to make it later.
    last_words: String,
    /// How many processes have run out. Forked children share it with us.
    exits: &'static AtomicU32,
}

impl Limit {
    /// The tighter of the limits on address space and on data, if there is either.
    fn find() -> Option<Self> {
        let mut limits = Vec::new();
        for (resource, flag) in [(Resource::RLIMIT_AS, 'v'), (Resource::RLIMIT_DATA, 'd')] {
            if let Ok((bytes, _)) = getrlimit(resource)
                && bytes != RLIM_INFINITY
            {
                limits.push((bytes, flag));
            }
        }
        let (bytes, flag) = limits.into_iter().min()?;
        let command = format!("ulimit -{flag} {}", bytes >> 10);
        let last_words =
            format!("error: out of memory under `{command}`; raise that limit, or lower --jobs\n");
        let counter = map(size_of::<AtomicU32>(), libc::MAP_SHARED)?;
        // SAFETY: the mapping is aligned to a page, holds zeros, and is never removed.
        let exits = unsafe { AtomicU32::from_ptr(counter.cast()) };
        Some(Self { bytes, command, last_words, exits })
    }

    /// This is safe in a signal handler.
    fn exit(&self) -> ! {
        static IS_EXITING: AtomicBool = AtomicBool::new(false);
        // Threads often run out together. The first one speaks, and ends the others.
        if IS_EXITING.swap(true, Ordering::SeqCst) {
            loop {
                unistd::pause();
            }
        }
        self.exits.fetch_add(1, Ordering::SeqCst);
        let _ = unistd::write(io::stderr(), self.last_words.as_bytes());
        // SAFETY: this ends the process without running exit handlers, which may need memory.
        unsafe { libc::_exit(STATUS) }
    }
}

fn map(bytes: usize, sharing: c_int) -> Option<*mut c_void> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: a new mapping, at an address of the system's choice, disturbs nothing.
    let start =
        unsafe { libc::mmap(ptr::null_mut(), bytes, access, sharing | libc::MAP_ANON, -1, 0) };
    if start == libc::MAP_FAILED { None } else { Some(start) }
}

fn has_headroom() -> bool {
    let Some(start) = map(HEADROOM_BYTES, libc::MAP_PRIVATE) else { return false };
    // SAFETY: it has just been mapped, and nothing else knows of it.
    unsafe { libc::munmap(start, HEADROOM_BYTES) };
    true
}

/// The command that set the limit on our memory, if there is a limit.
pub fn limit() -> Option<&'static str> {
    LIMIT.as_ref().map(|limit| limit.command.as_str())
}

/// Guards this process. That takes over signals and the panic hook, so it is only for a `main`.
pub fn guard_program() {
    let Some(limit) = &*LIMIT else { return };
    bound_arenas(limit.bytes);
    guard_process();
    let earlier_hook = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        exit_if_exhausted();
        earlier_hook(panic);
    }));
}

/// Guards a forked child that is about to run an allocator, but for its panics, which are left to
/// the caller's hook.
pub(crate) fn guard_child() {
    if LIMIT.is_none() {
        return;
    }
    RUNS_ALLOCATOR.store(true, Ordering::SeqCst);
    // Printing a backtrace between a refusal and the abort would overwrite `errno`.
    // SAFETY: a forked child has one thread, so no other is reading the environment.
    unsafe { libc::unsetenv(c"RUST_BACKTRACE".as_ptr()) };
    guard_process();
}

fn guard_process() {
    let Some(limit) = &*LIMIT else { return };
    if GUARD.set(limit).is_err() {
        return;
    }
    // A thread whose stack is full can run a handler only on its other stack.
    let handler = SigHandler::Handler(on_fatal_signal);
    let action = SigAction::new(handler, SaFlags::SA_ONSTACK, SigSet::empty());
    for (signal, earlier) in FATAL_SIGNALS.into_iter().zip(&EARLIER_ACTIONS) {
        // SAFETY: the handler only reads statics that are set, and makes system calls.
        if let Ok(replaced) = unsafe { sigaction(signal, &action) } {
            let _ = earlier.set(replaced);
        }
    }
}

/// glibc reserves 64 MiB for each thread's *arena*, and a thread that is refused one asks again at
/// every allocation. So arenas get at most an eighth of the limit, and threads share them.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn bound_arenas(limit_bytes: u64) {
    const LIMIT_PER_ARENA: u64 = 8 * (64 << 20);
    let arenas = (limit_bytes / LIMIT_PER_ARENA).clamp(1, 1024);
    // SAFETY: this only sets a parameter of `malloc`.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, arenas as c_int) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn bound_arenas(_limit_bytes: u64) {}

extern "C" fn on_fatal_signal(number: c_int) {
    exit_if_exhausted();
    // Our own code aborts only for lack of heap or stack, even if `errno` no longer shows it.
    if number == libc::SIGABRT && !RUNS_ALLOCATOR.load(Ordering::SeqCst) {
        exit_if_guarded();
    }
    // It has another cause, so it is handed to what would have had it.
    for (signal, earlier) in FATAL_SIGNALS.into_iter().zip(&EARLIER_ACTIONS) {
        if signal as c_int == number
            && let Some(earlier) = earlier.get()
        {
            // SAFETY: this puts back an action that was there.
            let _ = unsafe { sigaction(signal, earlier) };
            // A fault comes again by itself, as the instruction is tried again.
            if signal == Signal::SIGABRT {
                let _ = raise(signal);
            }
        }
    }
}

/// After something has failed, ends a guarded process if a lack of memory may be why.
pub(crate) fn exit_if_exhausted() {
    if let Some(limit) = GUARD.get()
        && (Errno::last() == Errno::ENOMEM || !has_headroom())
    {
        limit.exit();
    }
}

/// Ends this process for lack of memory, if it is guarded.
pub(crate) fn exit_if_guarded() {
    if let Some(limit) = GUARD.get() {
        limit.exit();
    }
}

/// Runs work that may carry on after it is refused memory, as Z3 does. A guarded process ends
/// rather than use the result of such a run.
pub fn unless_refused<T>(work: impl FnOnce() -> T) -> T {
    Errno::clear();
    let result = work();
    if Errno::last() == Errno::ENOMEM {
        exit_if_guarded();
    }
    result
}

/// Makes the count of exits before a fork, so that the children have the same one as we do.
pub(crate) fn share_with_children() {
    LazyLock::force(&LIMIT);
}

/// How many forked children have run out of memory so far.
pub(crate) fn exhausted_children() -> u32 {
    LIMIT.as_ref().map_or(0, |limit| limit.exits.load(Ordering::SeqCst))
}

/// The system's allocator, as the global allocator of a guarded program. With it the program ends
/// at the refusal itself, before Rust prints its own message and looks for a backtrace.
pub struct GuardedHeap;

#[inline]
fn granted(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        exit_if_guarded();
    }
    block
}

// SAFETY: every call goes to `System` unchanged, and its result comes back unchanged.
unsafe impl GlobalAlloc for GuardedHeap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        granted(unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        granted(unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        granted(unsafe { System.realloc(block, layout, new_size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}
