//! Black-box tests: real `sapwood` processes, driven through their ports.
//!
//! `cargo test` needs Rust, `bash`, `curl` and `git`. The modules below need more, so their tests are ignored
//! until named, as in `cargo test --test it -- --ignored stock::`.
//!
//! | Module | Needs |
//! |---|---|
//! | `crowd` | a minute, and room for 30 nodes |
//! | `stock` | `YGGDRASIL_BIN`: Yggdrasil 0.5.12 |
//! | `soak::links` | the same, and six minutes |
//! | `privileged` | the same, root, `ip`, `curl`, `ping`, `iperf3` and libfaketime |
//! | `disk` | root, `mount`, and for one test `AXL_BIN` |
//! | `faults` | `YGGDRASIL_BIN`, root, `ip` and `/dev/net/tun` |
//! | `sdk` | Python 3.11 and Node 20; `scripts/test-sdks` installs the SDKs and runs it |
//! | `sandbox` (some) | Python 3.11; `scripts/test-sandbox` installs the clients and runs them |
//! | `terminals::agents` | root, `ip`, `curl` and `TERMINAL_AGENTS`; `scripts/test-terminals` installs the agents and runs it |
//! | `platform::cluster` | PostgreSQL; `scripts/test-postgres` starts a server and runs it |
//! | `platform::clock` | libfaketime |
//! | `platform` (some) | What `scripts/test-platform`, `test-models` and `test-postgres` install; libfaketime |
//! | `console::browser` | Chromium; `scripts/test-console` runs it |
//! | `operating` (some) | root, `curl`, `promtool`, and what `scripts/test-sdks` installs |
//! | `soak::parts` | 20 minutes, or `SAPWOOD_SOAK_SECS` |
//! | `examples` | Python 3.11 |
//! | `streams::slow` | two minutes |
//! | `axl` | `AXL_BIN`: an AXL node |
//! | `axl_python` | root, `AXL_SRC`: AXL's source, and `AXL_PYTHON`: a Python with its requirements |

#![cfg(unix)]

mod a2a;
mod access;
mod axl;
mod axl_python;
mod cli;
mod config;
mod console;
mod crowd;
#[cfg(feature = "demo")]
mod demo;
mod discovery;
#[cfg(target_os = "linux")]
mod disk;
mod examples;
mod faults;
mod grants;
mod inbox;
mod limits;
mod link_kinds;
mod links;
mod mcp;
#[cfg(feature = "demo")]
mod mcp_sessions;
mod messages;
mod neighbours;
mod operating;
mod peers;
#[cfg(feature = "platform")]
mod platform;
mod privileged;
mod recovery;
mod redirects;
mod retention;
mod routes;
#[cfg(feature = "sandbox")]
mod sandbox;
mod sdk;
mod services;
mod soak;
mod stdio;
mod stock;
mod streams;
mod support;
#[cfg(feature = "terminals")]
mod terminals;
mod topics;
mod topology;
