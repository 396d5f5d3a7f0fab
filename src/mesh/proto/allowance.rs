//! How many of the frames that cost a signature one link may bring, and pass on.

use std::time::Duration;

use super::timing::RateLimit;

/// The *costly* frames are lookups, their answers, and handshakes. They may be dropped, and a link
/// cannot tell whose they are. So a relay must keep a flood well under what the next node takes
/// in, or that node would drop everybody's frames along with it.
pub struct Allowance {
    /// Frames about the tree and the filters. None may be lost, so beyond this the link waits.
    pub control: RateLimit,
    /// Costly frames that this node acts on.
    pub costly: RateLimit,
    /// Costly frames that come in and are relayed whatever else is. The rest are surplus.
    pub assured: RateLimit,
    /// Surplus frames that go out.
    pub surplus: RateLimit,
}

impl Default for Allowance {
    fn default() -> Self {
        let per_second = |burst, rate| RateLimit::new(burst, Duration::from_secs(1) / rate);
        Self {
            control: per_second(1024, 1000),
            costly: per_second(1024, 2000),
            assured: per_second(64, 100),
            surplus: per_second(512, 1000),
        }
    }
}
