//! The pause before a server that keeps crashing is started again.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::identity::PeerId;
use crate::idle_map::IdleMap;
use crate::web::Problem;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A call sits out a pause up to this long, and is refused during a longer one.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// Crashes further apart than this are unrelated.
const MEMORY: Duration = Duration::from_secs(60);
const MAX_PEERS: usize = 1024;

/// Kept for each peer, so that one whose calls crash the server delays nobody else.
pub struct Backoffs(IdleMap<PeerId, Backoff>);

#[derive(Default)]
pub struct Backoff(Mutex<Option<Crash>>);

#[derive(Clone)]
struct Crash {
    at: Instant,
    pause: Duration,
    cause: Problem,
}

impl Default for Backoffs {
    fn default() -> Self {
        Self(IdleMap::new(MAX_PEERS, MEMORY))
    }
}

impl Backoffs {
    /// Returns when `peer` may have a new child, with the place to note its crash.
    pub async fn wait(&self, peer: PeerId) -> Result<Arc<Backoff>, Problem> {
        let backoff = self.0.get_or_insert(peer, Backoff::default);
        let backoff = backoff.ok_or_else(|| Problem::busy("the service has too many callers"))?;
        let last = backoff.0.lock().clone();
        if let Some(Crash { at, pause, cause }) = last {
            let left = pause.saturating_sub(at.elapsed());
            if left > LONGEST_WAIT {
                let seconds = left.as_secs_f32().ceil();
                return Err(Problem::busy(format_args!(
                    "{cause}; it keeps failing, and can start again in {seconds} s"
                )));
            }
            tokio::time::sleep(left).await;
        }
        Ok(backoff)
    }
}

impl Backoff {
    /// The first crash costs nothing, and each further one doubles the pause.
    pub fn note_crash(&self, cause: Problem) {
        let mut last = self.0.lock();
        let recent = last.take().filter(|last| last.at.elapsed() < MEMORY);
        let doubled = |last: Crash| (last.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        *last = Some(Crash {
            at: Instant::now(),
            pause: recent.map(doubled).unwrap_or_default(),
            cause,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn pauses_double_for_one_peer_and_are_then_forgotten() {
        let (backoffs, peer) = (Backoffs::default(), PeerId([1; 32]));
        let crash = async || {
            let start = Instant::now();
            let backoff = backoffs.wait(peer).await?;
            backoff.note_crash(Problem::bad_gateway("it fell"));
            Ok::<_, Problem>(start.elapsed().as_millis())
        };
        for pause in [0, 0, 250, 500, 1000] {
            assert_eq!(crash().await.unwrap(), pause);
        }
        assert!(crash().await.unwrap_err().message.contains("it fell"));
        assert!(backoffs.wait(PeerId([2; 32])).await.is_ok());

        tokio::time::sleep(MEMORY).await;
        assert_eq!((crash().await.unwrap(), crash().await.unwrap()), (0, 0));
    }
}
