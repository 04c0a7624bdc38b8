//! Keeps a signal from ending a repair in the middle of a step.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

/// What a shell gives for a program that Ctrl-C ended.
const EXIT_AT_ONCE: i32 = 130;

static IS_INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Ctrl-C now asks for a stop, and a second one stops at once. A lost terminal stops nothing: nobody would hear that
/// the node was left with its kubelet stopped.
pub(super) fn catch() -> io::Result<()> {
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, EXIT_AT_ONCE, IS_INTERRUPTED.clone())?;
        flag::register(signal, IS_INTERRUPTED.clone())?;
    }
    flag::register(SIGHUP, Arc::default()).map(drop)
}

pub(super) fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Ordering::Relaxed)
}
