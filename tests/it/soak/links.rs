//! Links with stock Yggdrasil that outlast its timers: records are renewed after 4 minutes and
//! expire after 5, and sessions and paths expire sooner.

use std::time::{Duration, Instant};

use tokio::time::sleep;

use crate::support::*;

const LENGTH: Duration = seconds(6 * 60);

/// Runs `meanwhile` on a line through stock, and checks that no link was ever made again.
async fn stays_good(specs: [Spec; 3], meanwhile: impl AsyncFn(&Node, &Node)) {
    let [near, relay, far] = line(specs).await;
    near.deliver(&far, "before").await;
    meanwhile(&near, &far).await;
    within(seconds(5), "a message", near.deliver(&far, "after")).await;
    within(seconds(5), "a reply", far.deliver(&near, "after")).await;

    let log = relay.process.log();
    assert_eq!(log.matches("Connected").count(), 2, "{log}");
    assert!(!log.contains("Disconnected"), "{log}");
    converge([&near, &relay, &far]).await;
}

async fn under_either_root(meanwhile: impl AsyncFn(&Node, &Node)) {
    tokio::join!(
        stays_good([sapwood(), stock().root(), sapwood()], &meanwhile),
        stays_good([sapwood().root(), stock(), sapwood()], &meanwhile),
    );
}

#[tokio::test]
#[ignore = "needs YGGDRASIL_BIN and six minutes"]
async fn idle_links_stay_good() {
    under_either_root(async |_, _| sleep(LENGTH).await).await;
}

#[tokio::test]
#[ignore = "needs YGGDRASIL_BIN and six minutes"]
async fn busy_links_stay_good() {
    under_either_root(async |near, far| {
        let (start, message) = (Instant::now(), noise(20_000, 1));
        while start.elapsed() < LENGTH {
            within(seconds(1), "a message", near.deliver(far, message.clone())).await;
            sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
}
