use std::io::{self, Write};
use std::process::ExitCode;
use std::{env, panic, process};

/// A scan of a fleet makes millions of small values on several threads, and the C library's allocator took a fifth of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What Rust gives for a panic that unwinds.
const EXIT_ON_PANIC: i32 = 101;

fn main() -> ExitCode {
    // A release aborts on a panic. That would dump core, and the keys that a scan or a repair has read would be on disk.
    panic::set_hook(Box::new(|info| {
        // Rust's own message may quote the text that was being read.
        let place = info.location().map(ToString::to_string).unwrap_or_default();
        writeln!(
            io::stderr(),
            "kdoctor: an internal error at {place}; please report it"
        )
        .ok();
        process::exit(EXIT_ON_PANIC);
    }));
    kdoctor::run(env::args_os())
}
