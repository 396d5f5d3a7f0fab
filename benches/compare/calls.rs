//! MCP calls, made by wrk and curl.

use std::process::Command;
use std::time::Duration;

use tempfile::NamedTempFile;

use crate::support::run;

const CALL: &str = r#"{"jsonrpc":"2.0","method":"tools/call","id":1,"params":{"name":"get_weather","arguments":{"city":"Dublin"}}}"#;
pub const ANSWER: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"Dublin: 11 C, light rain"}]}}"#;

/// Counts right and wrong answers, since a failed MCP call can also have status 200.
const WRK_SCRIPT: &str = r#"
wrk.method, wrk.body, wrk.headers["Content-Type"] = "POST", call, "application/json"
right, wrong, example = 0, 0, ""

function response(status, headers, body)
  if status == 200 and body == answer then
    right = right + 1
  else
    wrong, example = wrong + 1, status .. " " .. body
  end
end

local worker
function setup(thread) worker = thread end

function done(summary)
  local e = summary.errors
  local failed = worker:get("wrong") + e.connect + e.read + e.write + e.timeout
  print(worker:get("example"))
  print(string.format("%d %d %d", worker:get("right"), failed, summary.duration))
end
"#;

pub async fn per_second(url: &str, connections: u32, length: Duration) -> f64 {
    let script = NamedTempFile::new().unwrap();
    let source = format!("local call, answer = '{CALL}', '{ANSWER}'\n{WRK_SCRIPT}");
    std::fs::write(&script, source).unwrap();

    let mut wrk = Command::new("wrk");
    wrk.args(["--threads=1", "--timeout=10s"])
        .arg(format!("--connections={connections}"))
        .arg(format!("--duration={}s", length.as_secs()))
        .arg("--script")
        .arg(script.path());
    let output = run(wrk.arg(url)).await.success();
    let totals = output.lines().last().unwrap().split(' ');
    let totals: Vec<f64> = totals.map(|total| total.parse().unwrap()).collect();
    let [right, failed, microseconds] = totals[..] else {
        panic!("no totals from wrk:\n{output}");
    };
    assert!(right > 0.0 && failed == 0.0, "calls failed:\n{output}");
    right / microseconds * 1e6
}

/// The time that one call takes on a new connection.
pub async fn once(url: &str) -> Duration {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--show-error", "--fail-with-body"])
        .args(["--noproxy", "*", "--write-out", "\n%{time_total}"])
        .args(["--header", "Content-Type: application/json"])
        .args(["--data", CALL, url]);
    let output = run(&mut curl).await.success();
    let (answer, seconds) = output.rsplit_once('\n').unwrap();
    assert_eq!(answer, ANSWER);
    Duration::from_secs_f64(seconds.parse().unwrap())
}
