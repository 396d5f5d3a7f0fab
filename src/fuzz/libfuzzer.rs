//! The two functions that libFuzzer calls. It brings its own `main`.
//!
//! `FUZZ_TARGET` names the target. Without it, the program lists them all.

#![expect(unsafe_code, reason = "libFuzzer's interface is C")]

use std::ffi::c_int;
use std::sync::LazyLock;
use std::{env, fs, process, slice};

use super::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let names = Vec::from_iter(TARGETS.iter().map(|(name, _)| *name)).join(" ");
    let Ok(wanted) = env::var("FUZZ_TARGET") else {
        println!("{names}");
        process::exit(0)
    };
    let Some((_, target)) = TARGETS.iter().find(|(name, _)| *name == wanted) else {
        eprintln!("{wanted} is not one of the targets: {names}");
        process::exit(2)
    };
    *target
});

/// Writes the target's `corpus/` and `words` to the current folder.
#[unsafe(no_mangle)]
extern "C" fn LLVMFuzzerInitialize() -> c_int {
    let target = *TARGET;
    fs::create_dir_all("corpus").unwrap();
    for (number, seed) in target.seeds().enumerate() {
        fs::write(format!("corpus/seed-{number}"), seed).unwrap();
    }
    let line = |word: &str| {
        let escaped = String::from_iter(word.bytes().map(|byte| format!("\\x{byte:02x}")));
        format!("\"{escaped}\"\n")
    };
    let words = target.words().chain(["\0"]);
    fs::write("words", String::from_iter(words.map(line))).unwrap();
    0
}

/// A panic cannot leave this function, so it aborts, and libFuzzer saves the input.
#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> c_int {
    // SAFETY: libFuzzer passes `size` bytes, which it leaves alone until this returns.
    TARGET.check(unsafe { slice::from_raw_parts(data, size) });
    0
}
