//! Deadlines, so that a test fails with a reason instead of hanging.

use std::time::Duration;

/// How long to wait where no contract names a time. Generous, for busy machines.
pub const PATIENCE: Duration = Duration::from_secs(40);

pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Awaits `work`, and fails the test after `limit`.
pub async fn within<T>(limit: Duration, what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(limit, work)
        .await
        .unwrap_or_else(|_| panic!("waited {limit:?} for {what}"))
}

/// Repeats `attempt` until it gives a value.
pub async fn eventually<T>(what: &str, mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    within(PATIENCE, what, async {
        loop {
            if let Some(value) = attempt().await {
                return value;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await
}
