//! Lays out a release binary on Linux so that a running node loads little of it.
//!
//! Most of an idle node's memory is its own code, and the kernel maps 64 KiB around each page that
//! is touched. So the functions that every node runs are put side by side. `scripts/list-hot-code`
//! finds them. A name that no longer matches costs only memory.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

const HOT_CODE: &str = "src/hot-code.txt";

/// Code that is chosen by what the processor can do, of which a trace shows only one variant.
const BY_PROCESSOR: [&str; 5] = [
    "constant_time_*",
    "fe4_*",
    "_ZN5dryoc*x86_64*",
    "_ZN4ring4aead*",
    "ring_core*x25519*",
];

fn main() {
    println!("cargo::rerun-if-changed={HOT_CODE}");
    if variable("PROFILE") != "release" || !has_usual_linker() {
        return;
    }
    let script = Path::new(&variable("OUT_DIR")).join("hot-code.ld");
    fs::write(&script, linker_script()).expect("cannot write in OUT_DIR");
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    // The loader then reads 30 KB of relocations instead of 2 MB.
    if glibc_version() >= Some((2, 36)) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

/// lld and GNU ld can add to their own script. mold and gold cannot.
fn has_usual_linker() -> bool {
    let target = variable("TARGET");
    target.ends_with("-linux-gnu")
        && target == variable("HOST")
        && variable("RUSTC_LINKER").is_empty()
        && !variable("CARGO_ENCODED_RUSTFLAGS").contains("link")
}

fn linker_script() -> String {
    let listed = fs::read_to_string(HOT_CODE).expect("cannot read the list of hot code");
    let mut patterns = Vec::from_iter(listed.lines().chain(BY_PROCESSOR).map(str::to_owned));
    // The hash that ends a symbol changes with the dependencies. The functions of the same name,
    // which are twice as many bytes, come next, so that a stale list still does half its work.
    let names = listed
        .lines()
        .filter_map(|symbol| symbol.rsplit_once("17h"));
    let names = BTreeSet::from_iter(names.map(|(name, _hash)| format!("{name}17h*")));
    patterns.extend(names);
    let functions: String = (patterns.iter())
        .map(|pattern| format!("*(.text.{pattern} .text.unlikely.{pattern})\n"))
        .collect();
    // A plain `.text` holds assembly, such as the ciphers of TLS.
    format!(
        "SECTIONS {{
            .init : {{ KEEP(*(SORT_NONE(.init))) }}
            .plt : {{ *(.plt) }}
            .text.hot : {{ *(.text .text.startup*) {functions} }}
        }} INSERT BEFORE .text;"
    )
}

fn glibc_version() -> Option<(u32, u32)> {
    let answer = Command::new("getconf").arg("GNU_LIBC_VERSION").output();
    let answer = String::from_utf8(answer.ok()?.stdout).ok()?;
    let mut numbers = answer.trim().strip_prefix("glibc ")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
