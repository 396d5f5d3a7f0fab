//! Streams, stdio servers, large results, and calls beside a bulk transfer.
//!
//! These rows have a table of their own, and use only the first path that `--path` names.
//!
//! | Row | Method |
//! |---|---|
//! | Event delay | The driver is both backend and caller of one event stream, so one clock serves. It sends an event every 20 ms, and times it from before the write until the caller has its last byte |
//! | Stdio call | wrk calls a child, which is this program with a fixed answer, on 1 or 32 connections: all in one session, or as lone calls |
//! | Result | wrk makes one call at a time, with an MCP client's headers. The answer has exactly that size, and comes from a file that nginx serves or from the child. The median. Sizes under 16 MB run for a third of `--seconds` |
//! | Open streams | Each of 1,000 streams has its own connections, and carries an event of its own before and after resident memory is read. The tunnel's streams are held by the kernel, which its figures leave out |
//! | Call beside bulk | wrk makes one small call at a time to the far node: first alone, then while the near node sends 8 MiB messages to another peer, on a link of its own. The tunnel runs iperf3 instead. The transfer starts 0.5 s before the calls and ends 0.5 s after them, and its rate covers all of that |
//!
//! A call's time runs from one checked answer to the next. AXL carries no streams, and neither it
//! nor the tunnel runs stdio servers.

pub mod child;
mod contention;
pub mod streams;
pub mod table;

use std::time::Duration;

use crate::calls::{ANSWER, CALL};
use crate::nginx::Answers;
use crate::plan::{Contender, Group, Plan};
use crate::stage::Stage;
use table::{Figure, Table};

const GROUPS: [Group; 5] = [
    Group::Events,
    Group::Stdio,
    Group::Results,
    Group::Streams,
    Group::Contention,
];
const RESULTS: [(&str, usize); 4] = [
    ("1 KB", 1_000),
    ("64 KB", 64_000),
    ("1 MB", 1_000_000),
    ("16 MB", LARGEST),
];
const LARGEST: usize = 16_000_000;

pub async fn measure(plan: &Plan) {
    if !GROUPS.into_iter().any(|group| plan.selects(group)) {
        return;
    }
    streams::raise_file_limit();
    let (path, length) = (plan.path[0], Duration::from_secs(plan.seconds));
    let mut table = Table::default();
    for &contender in plan.with.iter().filter(|it| !it.is_pipe()) {
        eprintln!("{contender:?}, {path:?}");
        let stage = Stage::start(contender, path, Answers::FromFile).await;
        stage.call_once().await;
        let mut figures = Vec::new();
        // First, so that the memory which large messages leave behind does not count.
        if plan.selects(Group::Streams) && contender != Contender::Axl {
            figures.extend(streams::memory(&stage).await);
        }
        if plan.selects(Group::Events) && contender != Contender::Axl {
            figures.extend(streams::delay(&stage, length).await);
        }
        if plan.selects(Group::Stdio) && contender == Contender::Sapwood {
            figures.extend(stdio_calls(&stage, length).await);
        }
        if plan.selects(Group::Results) {
            figures.extend(results(&stage, length).await);
        }
        if plan.selects(Group::Contention) {
            figures.extend(contention::measure(&stage, length).await);
        }
        table.add(contender, figures);
    }
    table.print(path);
}

async fn stdio_calls(stage: &Stage, length: Duration) -> Vec<Figure> {
    let [session, lone] = child::publish(stage).await;
    let mut figures = Vec::new();
    for (kind, target) in [("session", session), ("lone", lone)] {
        let run = |connections| target.load(CALL, ANSWER, connections, length);
        let row = format!("Stdio call, one at a time ({kind})");
        figures.push(Figure::time(row, 1e3 / run(1).per_second));
        let row = format!("Stdio calls, 32 connections ({kind})");
        figures.push(Figure::rate(row, run(32).per_second, "/s"));
    }
    figures
}

async fn results(stage: &Stage, length: Duration) -> Vec<Figure> {
    let mut sources = vec![("nginx", stage.nginx_target())];
    if stage.contender == Contender::Sapwood {
        let [session, _] = child::publish(stage).await;
        sources.push(("stdio", session));
    }
    let mut figures = Vec::new();
    for (source, target) in sources {
        for (name, size) in RESULTS {
            let (call, answer) = (child::call_for(size), child::answer_of(size));
            stage.nginx.answer_with(&answer);
            let length = if size < LARGEST { length / 3 } else { length };
            let timing = stage.at_near_end(|| target.load(&call, &answer, 1, length));
            let row = format!("{name} result ({source})");
            figures.push(Figure::time(row, timing.median));
        }
    }
    figures
}
