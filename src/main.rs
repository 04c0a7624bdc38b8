use std::process::ExitCode;
use std::{env, panic, process};

/// A scan of a fleet makes millions of small values on several threads, and the C library's allocator took a fifth of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What Rust gives for a panic that unwinds.
const EXIT_ON_PANIC: i32 = 101;

fn main() -> ExitCode {
    // A release aborts on a panic. That would dump core, and the keys that a scan or a repair has read would be on disk.
    let print_panic = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        print_panic(info);
        process::exit(EXIT_ON_PANIC);
    }));
    kdoctor::run(env::args_os())
}
