//! Noticing a lost peer quickly while exchanges are open, at no cost while none is.
//!
//! QUIC's own keep-alive runs for a connection's whole life, so an idle node would never rest.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use quinn::Connection;
use tokio::sync::Notify;

use super::ABANDONED;

const BEAT: Duration = Duration::from_secs(1);

/// Soon enough to tell a caller within 10 s.
const MAX_SILENT_BEATS: u32 = 8;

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
        let mut silent_beats = 0;
        loop {
            if self.open.load(Ordering::Relaxed) == 0 {
                silent_beats = 0;
                self.opened.notified().await;
            }
            if silent_beats == MAX_SILENT_BEATS {
                return;
            }
            let before = received();
            if silent_beats > 0 {
                // Any packet that must be acknowledged would do.
                let _ = connection.send_datagram(Bytes::new());
            }
            tokio::time::sleep(BEAT).await;
            silent_beats = if received() == before {
                silent_beats + 1
            } else {
                0
            };
        }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.open.fetch_sub(1, Ordering::Relaxed);
    }
}
