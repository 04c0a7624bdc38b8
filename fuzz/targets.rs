//! One libFuzzer binary for all targets; `fuzz/run` picks one.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> =
    LazyLock::new(|| match std::env::var("KDOCTOR_FUZZ").as_deref() {
        Ok("binary") => kdoctor::fuzz::binary,
        Ok("scan") => kdoctor::fuzz::scan,
        Ok("explain") => kdoctor::fuzz::explain,
        _ => kdoctor::fuzz::text,
    });

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
