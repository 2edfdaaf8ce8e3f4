//! One program for every parser, as linking is most of a build. `PARSER` says which.

#![no_main]

mod properties;

use std::sync::LazyLock;

static CHECK: LazyLock<fn(&[u8])> =
    LazyLock::new(|| properties::named(&std::env::var("PARSER").unwrap_or_default()));

libfuzzer_sys::fuzz_target!(|input: &[u8]| CHECK(input));
