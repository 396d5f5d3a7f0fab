//! Keeps a link to each peer that the operator has named.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout};

use super::connection::{ConnectionError, Greeted, greet};
use super::driver::Driver;
use super::proto::LinkId;
use super::stream;
use super::uri::LinkUri;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// Most outages are restarts, so for a while the pause stays short.
const EAGER_FOR: Duration = Duration::from_secs(300);
const EAGER_PAUSE: Duration = Duration::from_secs(2);
/// A slow attempt counts towards this, so that attempts start less than a minute apart.
const LONGEST_PAUSE: Duration = Duration::from_secs(45);
/// The pause while somebody is trying in vain to reach a node.
const URGENT_PAUSE: Duration = Duration::from_millis(500);
/// A link that ends sooner counts as a failed attempt: the peer may be refusing our key.
const STABLE_AFTER: Duration = Duration::from_secs(1);

/// How a configured peer is doing.
pub struct DialStatus {
    pub uri: LinkUri,
    pub link: Option<LinkId>,
    pub last_error: Option<String>,
    task: AbortHandle,
}

impl DialStatus {
    /// Abandons the link, attempt or pause that is under way, and dials.
    fn restart(&mut self, driver: &Arc<Driver>) {
        self.task.abort();
        self.link = None;
        self.task = driver.spawn(keep_linked(driver.clone(), self.uri.clone()));
    }
}

pub fn add(driver: &Arc<Driver>, uri: LinkUri) {
    let dials = &mut driver.lock().dials;
    match dials.iter_mut().find(|dial| dial.uri.same_peer(&uri)) {
        Some(dial) if dial.uri == uri && dial.link.is_some() => {}
        Some(dial) => {
            (dial.uri, dial.last_error) = (uri, None);
            dial.restart(driver);
        }
        None => dials.push(DialStatus {
            task: driver.spawn(keep_linked(driver.clone(), uri.clone())),
            uri,
            link: None,
            last_error: None,
        }),
    }
}

pub fn remove(driver: &Driver, uri: &LinkUri) {
    let dials = &mut driver.lock().dials;
    for dial in dials.extract_if(.., |dial| dial.uri.same_peer(uri)) {
        tracing::info!("no longer linking to {uri}");
        dial.task.abort();
    }
}

pub fn retry(driver: &Arc<Driver>, only: Option<&LinkUri>) -> usize {
    let mut retried = 0;
    for dial in &mut driver.lock().dials {
        if dial.link.is_none() && only.is_none_or(|uri| dial.uri.same_place(uri)) {
            dial.restart(driver);
            retried += 1;
        }
    }
    retried
}

async fn keep_linked(driver: Arc<Driver>, uri: LinkUri) {
    let mut backoff = Backoff::new(uri.max_backoff);
    loop {
        let dialled_at = Instant::now();
        let error = match dial(&driver, &uri).await {
            Ok(greeted) => {
                let (peer, linked_at) = (greeted.peer, Instant::now());
                tracing::info!("linked to {peer}, at {uri}");
                let (link, carrying) = greeted.join(&driver, None);
                update(&driver, &uri, |status| status.link = Some(link));
                let error = carrying.await;
                tracing::info!("lost the link to {peer}, at {uri}: {error}");
                if linked_at.elapsed() >= STABLE_AFTER {
                    backoff = Backoff::new(uri.max_backoff);
                }
                error
            }
            Err(error) => error,
        };
        update(&driver, &uri, |status| {
            let message = Some(error.to_string());
            if status.link.take().is_none() && status.last_error != message {
                tracing::warn!("cannot link to {uri}: {error}");
            }
            status.last_error = message;
        });
        if matches!(error, ConnectionError::OwnKey) {
            return;
        }

        // Jitter keeps the peers of a restarted node from all dialling at once.
        let jitter = rand::random_range(0.7..=1.0);
        let pause = backoff.next(dialled_at.elapsed()).mul_f64(jitter);
        let least = pause.min(URGENT_PAUSE.mul_f64(jitter));
        let urgent = driver.unreachable.notified();
        sleep(least).await;
        timeout(pause - least, urgent).await.ok();
    }
}

pub async fn dial(driver: &Driver, uri: &LinkUri) -> Result<Greeted, ConnectionError> {
    greet(driver, uri, &uri.pinned_keys, stream::connect(uri).await?).await
}

fn update(driver: &Driver, uri: &LinkUri, change: impl FnOnce(&mut DialStatus)) {
    let dials = &mut driver.lock().dials;
    if let Some(status) = dials.iter_mut().find(|dial| dial.uri.same_peer(uri)) {
        change(status);
    }
}

/// The pauses between attempts during one outage.
struct Backoff {
    began: Instant,
    pause: Duration,
    longest: Duration,
}

impl Backoff {
    fn new(max_backoff: Option<Duration>) -> Self {
        Self {
            began: Instant::now(),
            pause: FIRST_PAUSE / 2,
            longest: max_backoff.map_or(LONGEST_PAUSE, |max| max.min(LONGEST_PAUSE)),
        }
    }

    /// The pause after an attempt that took `spent`.
    fn next(&mut self, spent: Duration) -> Duration {
        let eager = self.began.elapsed() < EAGER_FOR;
        let limit = if eager { EAGER_PAUSE } else { self.longest };
        self.pause = limit.min(self.pause * 2);
        let left = LONGEST_PAUSE.saturating_sub(spent);
        self.pause.min(left.max(EAGER_PAUSE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn pauses_stay_short_for_minutes_and_always_under_the_limit() {
        for (max_backoff, longest) in [(None, 45), (Some(10), 10), (Some(4096), 45)] {
            let mut backoff = Backoff::new(max_backoff.map(Duration::from_secs));
            assert_eq!(backoff.next(Duration::ZERO), FIRST_PAUSE);
            while backoff.began.elapsed() < Duration::from_secs(3600) {
                let pause = backoff.next(Duration::ZERO);
                assert!(pause <= EAGER_PAUSE || backoff.began.elapsed() >= EAGER_FOR);
                sleep(pause).await;
            }
            assert_eq!(backoff.next(Duration::ZERO).as_secs(), longest);
            let slow = Duration::from_secs(40);
            assert_eq!(slow + backoff.next(slow), LONGEST_PAUSE);
        }
    }
}
