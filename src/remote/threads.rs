//! Waits for several nodes at once.

use std::panic::resume_unwind;
use std::thread;

/// Does `work` with each item on a thread of its own, and returns the results in the items' order.
///
/// The threads mostly wait for the network, so a pool with one thread for each core would leave nodes idle.
pub(crate) fn at_once<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for item in items {
            threads.push(scope.spawn(|| work(item)));
        }
        let mut results = Vec::new();
        for thread in threads {
            results.push(thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        results
    })
}
