//! What a node costs while nothing happens, read from `/proc`.

use std::path::Path;
use std::time::Duration;

use tokio::time::sleep;

const REST: Duration = Duration::from_secs(2);
const WATCH: Duration = Duration::from_secs(3);

/// The largest figures among the processes watched.
pub struct Idle {
    pub megabytes: f64,
    pub wake_ups_per_second: f64,
    #[cfg_attr(not(feature = "platform"), expect(dead_code))]
    pub share_of_a_core: f64,
}

pub async fn watch(pids: &[u32]) -> Idle {
    sleep(REST).await;
    let before: Vec<_> = pids.iter().map(|&pid| context_switches(pid)).collect();
    let used: Vec<_> = pids.iter().map(|&pid| cpu_time(pid)).collect();
    sleep(WATCH).await;
    let used = (pids.iter().zip(used)).map(|(&pid, before)| cpu_time(pid).saturating_sub(before));
    let switches = (pids.iter().zip(before))
        .map(|(&pid, before)| context_switches(pid).saturating_sub(before));
    let kibibytes = (pids.iter()).map(|pid| status(format!("/proc/{pid}"), "VmRSS:"));
    Idle {
        share_of_a_core: used.max().unwrap().div_duration_f64(WATCH),
        wake_ups_per_second: switches.max().unwrap() as f64 / WATCH.as_secs_f64(),
        megabytes: kibibytes.max().unwrap() as f64 * 1024.0 / 1e6,
    }
}

pub fn cpu_time(pid: u32) -> Duration {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let nanoseconds = threads.filter_map(|thread| {
        let figures = std::fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?;
        figures.split(' ').next()?.parse::<u64>().ok()
    });
    Duration::from_nanos(nanoseconds.sum())
}

fn context_switches(pid: u32) -> u64 {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    threads
        .map(|thread| status(thread.unwrap().path(), "ctxt_switches:"))
        .sum()
}

/// The sum of the fields in a task's `status` whose names end with `suffix`.
fn status(task: impl AsRef<Path>, suffix: &str) -> u64 {
    let status = std::fs::read_to_string(task.as_ref().join("status")).unwrap();
    let values = status.lines().filter_map(|line| {
        let value = line.split_once(suffix)?.1.split_whitespace().next()?;
        value.parse::<u64>().ok()
    });
    values.sum()
}
