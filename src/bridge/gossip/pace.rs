//! How fast each sender is served. One that is ahead of its rate has to wait, which slows an honest
//! node without losing it anything.

use std::collections::HashMap;
use std::time::Duration;

use http::StatusCode;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::identity::PeerId;
use crate::web::Problem;

/// What things cost, as the time by which they put off their sender's next exchange.
pub mod cost {
    use super::Duration;

    pub const FRAME: Duration = Duration::from_micros(50);
    pub const RECORD: Duration = Duration::from_micros(200);
    /// No honest node passes one on.
    pub const FORGERY: Duration = Duration::from_millis(1);
    /// A reply that takes a walk through the directory or the services.
    pub const SURVEY: Duration = Duration::from_millis(10);

    pub fn of_bytes(count: usize) -> Duration {
        Duration::from_secs_f64(count as f64 / f64::from(64 << 20))
    }
}

/// What a sender may spend at once, after a rest.
const BURST: Duration = Duration::from_secs(1);
/// An honest node has one exchange of each kind open, and perhaps some that it has given up on.
const MAX_OPEN: usize = 8;
const MAX_SENDERS: usize = 4096;

#[derive(Default)]
pub struct Pace(Mutex<HashMap<PeerId, Account>>);

struct Account {
    open: usize,
    /// When all that it has spent will have been made up for.
    even_at: Instant,
}

/// One exchange of a sender's.
pub struct Turn<'a> {
    pace: &'a Pace,
    sender: PeerId,
}

impl Pace {
    pub async fn turn(&self, sender: PeerId) -> Result<Turn<'_>, Problem> {
        let turn = self.open(sender)?;
        while let Some(ready_at) = self.ready_at(sender) {
            sleep_until(ready_at).await;
        }
        Ok(turn)
    }

    fn open(&self, sender: PeerId) -> Result<Turn<'_>, Problem> {
        let (mut accounts, now) = (self.0.lock(), Instant::now());
        if accounts.len() >= MAX_SENDERS && !accounts.contains_key(&sender) {
            accounts.retain(|_, it| it.open > 0 || it.even_at > now + BURST);
        }
        let account = (accounts.entry(sender)).or_insert(Account {
            open: 0,
            even_at: now,
        });
        if account.open >= MAX_OPEN {
            let reason = format!("a node may have {MAX_OPEN} exchanges of gossip open at once");
            return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, reason));
        }
        account.open += 1;
        Ok(Turn { pace: self, sender })
    }

    /// `None` if the sender need not wait.
    fn ready_at(&self, sender: PeerId) -> Option<Instant> {
        let even_at = self.0.lock().get(&sender)?.even_at;
        (even_at > Instant::now() + BURST).then(|| even_at - BURST)
    }
}

impl Turn<'_> {
    pub fn spend(&self, cost: Duration) {
        if let Some(account) = self.pace.0.lock().get_mut(&self.sender) {
            account.even_at = account.even_at.max(Instant::now()) + cost;
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if let Some(account) = self.pace.0.lock().get_mut(&self.sender) {
            account.open -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_sender_waits_for_what_it_has_spent_and_no_other_does() {
        let (pace, start) = (Pace::default(), Instant::now());
        let (loud, quiet) = (PeerId([1; 32]), PeerId([2; 32]));
        for _ in 0..10 {
            pace.turn(loud).await.unwrap().spend(20_000 * cost::FRAME);
        }
        assert_eq!(start.elapsed().as_secs(), 8);

        let open: Vec<_> = (0..MAX_OPEN).flat_map(|_| pace.open(loud)).collect();
        assert!(open.len() == MAX_OPEN && pace.open(loud).is_err());
        assert!(pace.turn(quiet).await.is_ok());
        assert_eq!(start.elapsed().as_secs(), 8);
    }
}
