//! The small MCP call that the rows make.

use std::process::Command;
use std::time::Duration;

use crate::support::run;

pub const CALL: &str = r#"{"jsonrpc":"2.0","method":"tools/call","id":1,"params":{"name":"get_weather","arguments":{"city":"Dublin"}}}"#;
pub const ANSWER: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"Dublin: 11 C, light rain"}]}}"#;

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
