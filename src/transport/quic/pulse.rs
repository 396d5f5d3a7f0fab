//! Noticing a lost peer quickly while exchanges are open, at no cost while none is.
//!
//! QUIC's own keep-alive runs for a connection's whole life, so an idle node would never rest.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use quinn::Connection;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::ABANDONED;

const BEAT: Duration = Duration::from_secs(1);

/// Pings also show when a new path works. QUIC's own probes back off, and would find it seconds late.
const PING_INTERVAL: Duration = Duration::from_millis(250);

/// After one or two silent beats, this is soon enough to tell a caller within 10 s.
const MAX_UNANSWERED_PINGS: u32 = 28;

#[derive(Default)]
pub struct Pulse {
    open: AtomicUsize,
    opened: Notify,
}

/// Held for as long as an exchange is open.
pub struct Busy(Arc<Pulse>);

impl Pulse {
    pub fn watch(connection: Connection) -> Arc<Self> {
        let pulse = Arc::new(Self::default());
        let watching = pulse.clone();
        tokio::spawn(async move {
            let discard_pings = async { while connection.read_datagram().await.is_ok() {} };
            tokio::select! {
                () = discard_pings => {}
                () = watching.silence(&connection) => connection.close(ABANDONED, b""),
            }
        });
        pulse
    }

    pub fn busy(self: &Arc<Self>) -> Busy {
        if self.open.fetch_add(1, Ordering::Relaxed) == 0 {
            self.opened.notify_one();
        }
        Busy(self.clone())
    }

    /// Returns when the peer has left an open exchange without a packet for too long.
    async fn silence(&self, connection: &Connection) {
        let received = || connection.stats().udp_rx.datagrams;
        let is_idle = || self.open.load(Ordering::Relaxed) == 0;
        loop {
            if is_idle() {
                self.opened.notified().await;
            }
            let before = received();
            sleep(BEAT).await;
            for pings in 0.. {
                if received() != before || is_idle() {
                    break;
                }
                if pings == MAX_UNANSWERED_PINGS {
                    return;
                }
                // Any packet that must be acknowledged would do.
                let _ = connection.send_datagram(Bytes::new());
                sleep(PING_INTERVAL).await;
            }
        }
    }
}

impl Busy {
    pub fn is_last(&self) -> bool {
        self.0.open.load(Ordering::Relaxed) == 1
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.open.fetch_sub(1, Ordering::Relaxed);
    }
}
