//! The first table: small calls, messages and idle cost, on each path.

use std::time::Duration;

use serde_json::Value;
use tokio::time::sleep;

use crate::calls::{ANSWER, CALL};
use crate::nginx::Answers;
use crate::plan::{Backend, Contender, Path, Plan, Row};
use crate::report::Report;
use crate::stage::{Mesh, Stage};
use crate::wrk::Target;
use crate::{idle, messages};

const FIRST_CALLS: usize = 3;
/// Long enough for filters to cross a relay, which passes them on once a second.
const SETTLE: Duration = Duration::from_secs(3);

pub async fn measure(plan: &Plan, path: Path, contender: Contender, report: &mut Report) {
    let rows = plan.rows().into_iter();
    let rows: Vec<_> = rows.filter_map(|r| r.for_contender(contender)).collect();
    if rows.is_empty() || (contender.is_pipe() && path == Path::Relay) {
        return;
    }
    eprintln!("{contender:?}, {path:?}");

    if rows.contains(&Row::First) {
        let figure = first_call(contender, path).await;
        report.add(path, contender, Row::First, figure);
    }

    let stage = Stage::start(contender, path, Answers::Fixed).await;
    stage.call_once().await;
    let pids = stage.mesh.pids();
    eprintln!("  processes, far to near: {pids:?}");

    if rows.contains(&Row::Memory) {
        let watched = match path {
            Path::Direct => &pids[..],
            Path::Relay => &pids[1..2],
        };
        let idle = idle::watch(watched).await;
        report.add(path, contender, Row::Memory, idle.megabytes);
        report.add(path, contender, Row::WakeUps, idle.wake_ups_per_second);
    }

    let length = Duration::from_secs(plan.seconds);
    let iperf = ["--time", &plan.seconds.to_string()];
    let megabytes = |received: Value| received["bits_per_second"].as_f64().unwrap() / 8e6;
    for row in rows {
        if report.get(path, contender, row).is_some() {
            continue;
        }
        let figure = match (row, &stage.mesh) {
            (Row::Latency(backend), _) => 1e3 / call_rate(&stage, backend, 1, length),
            (Row::Rate(backend), _) => call_rate(&stage, backend, 32, length),
            (Row::Bulk(_), Mesh::Tunnel(tunnel)) => megabytes(tunnel.iperf(&iperf).await),
            (Row::Bulk(_), Mesh::Pipe(pipe, _)) => megabytes(pipe.iperf(&iperf).await),
            (Row::Bulk(reader), _) => messages::bulk(stage.near(), stage.far(), reader, length),
            (Row::Small(reader), _) => messages::small(stage.near(), stage.far(), reader, length),
            (Row::First | Row::Memory | Row::WakeUps, _) => unreachable!("measured above"),
        };
        report.add(path, contender, row, figure);
    }
}

async fn first_call(contender: Contender, path: Path) -> f64 {
    let mut stages = Vec::new();
    for _ in 0..FIRST_CALLS {
        stages.push(Stage::start(contender, path, Answers::Fixed).await);
    }
    sleep(SETTLE).await;
    let mut times = Vec::new();
    for stage in &stages {
        times.push(stage.call_once().await);
    }
    times.sort();
    times[FIRST_CALLS / 2].as_secs_f64() * 1e3
}

fn call_rate(stage: &Stage, backend: Backend, connections: u32, length: Duration) -> f64 {
    let url = match backend {
        Backend::Service => stage.nginx_url.clone(),
        Backend::Router => stage.service_url("routed"),
    };
    let load = || Target::lone(&url).load(CALL, ANSWER, connections, length);
    stage.at_near_end(load).per_second
}
