//! Measures Sapwood beside the alternatives, in one run on one Linux machine. Start it with `scripts/bench`.
//!
//! # Contenders
//!
//! - **Sapwood** and **AXL**: two nodes on loopback with one TLS link between them.
//! - **Tunnel**: two stock Yggdrasil nodes with TUN devices, in two network namespaces joined by a
//!   veth pair, with one TLS link. Calls go straight to nginx at the far node's address.
//! - **dumbpipe**: iroh's, forwarding a TCP port between two such namespaces, which have no route out.
//! - **TCP**: the same two namespaces with nothing in between, which is the floor.
//!
//! The *relay* path puts a third node of the same kind between the two, and is not run for the
//! last two. One contender runs at a time, and
//! shares the machine's cores with the load and the backend.
//!
//! # Rows
//!
//! | Row | Method |
//! |---|---|
//! | MCP call | wrk posts a `tools/call` on 1 or 32 keep-alive connections. nginx gives a fixed answer, as a registered service or as an external router. AXL can only use a router. Time per call is the run's length over the calls made |
//! | 8 MiB messages | One thread posts to `/send` while another reads `/recv`, at most eight messages behind. The clock stops when the last byte is read. Where there is no bridge, iperf3 runs instead. A MB is 10^6 bytes |
//! | 256-byte message | One at a time, from the start of `/send` until both it and `/recv` have answered. The figure is the mean |
//! | First call | curl's total time for the first call between two nodes that have been linked for 3 s. The median of three fresh meshes |
//! | Idle | After one call and 2 s of rest: resident memory, and context switches of all threads over 3 s. The larger figure of the two ends, or that of the relay |
//! | Topic latency | Every node but the publisher subscribes. One 256-byte message at a time, from the start of `/publish` until the last subscriber has it. The median |
//! | Topic rate | 256-byte messages from 8 connections, counted until every subscriber has each once. The figure is messages published a second |
//! | Idle traffic | 30 nodes, all subscribed to one topic, after 10 s of rest. Bytes sent plus bytes received on all of a node's links, relayed ones included, as `/topology` counts them: without TLS, TCP and IP |
//!
//! [`workloads`] gives the method for streams, stdio servers, large results and calls beside bulk.
//!
//! A *polling* reader repeats `GET /recv`, at once for small messages and after 1 ms for large
//! ones. A *waiting* reader uses `?wait=`, which AXL lacks, so both are compared with AXL's polling.
//!
//! Every answer is checked byte for byte, and the inbox must be empty afterwards. A wrong answer
//! or a socket error ends the run: it never counts as speed.

mod calls;
mod connection;
mod headline;
mod idle;
#[cfg(feature = "platform")]
mod memory;
mod messages;
mod nginx;
mod paths;
mod pipe;
mod plan;
mod report;
#[cfg(feature = "platform")]
mod runs;
#[cfg(feature = "sandbox")]
mod sandbox;
mod stage;
#[path = "../../tests/it/support/mod.rs"]
mod support;
#[cfg(all(feature = "platform", feature = "sandbox", feature = "terminals"))]
mod survey;
#[cfg(feature = "terminals")]
mod terminals;
mod topics;
#[cfg(feature = "platform")]
mod workflows;
mod workloads;
mod wrk;

use std::process::ExitCode;

use clap::Parser;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    if std::env::args().any(|argument| argument == workloads::child::FLAG) {
        return workloads::child::serve().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let plan = plan::Plan::parse();
    let missing = plan.missing_tools();
    if !missing.is_empty() {
        eprintln!("The benchmark needs:\n  {}", missing.join("\n  "));
        eprintln!("To leave out a contender, name the others: --with sapwood,tunnel");
        return ExitCode::FAILURE;
    }
    let mut report = report::Report::default();
    for &path in &plan.path {
        for &contender in &plan.with {
            headline::measure(&plan, path, contender, &mut report).await;
        }
    }
    report.print(&plan);
    workloads::measure(&plan).await;
    paths::measure(&plan).await;
    topics::measure(&plan).await;
    #[cfg(feature = "terminals")]
    terminals::measure(&plan).await;
    #[cfg(feature = "platform")]
    workflows::measure(&plan).await;
    #[cfg(feature = "sandbox")]
    sandbox::measure(&plan).await;
    #[cfg(feature = "platform")]
    memory::measure(&plan).await;
    #[cfg(feature = "platform")]
    runs::measure(&plan).await;
    #[cfg(all(feature = "platform", feature = "sandbox", feature = "terminals"))]
    survey::measure(&plan).await;
    ExitCode::SUCCESS
}
