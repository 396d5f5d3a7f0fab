//! Nodes that run for a long time.

mod links;
#[cfg(all(
    target_os = "linux",
    feature = "demo",
    feature = "platform",
    feature = "sandbox",
    feature = "terminals"
))]
mod parts;
