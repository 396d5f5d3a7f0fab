//! When to send a handshake and which to believe: how a session opens, and how it recovers.

use std::time::{Duration, Instant};

use bytes::Bytes;

use super::handshake::Handshake;
use super::local::Local;
use super::ratchet::{OwnKeys, Ratchet, Rejected};
use super::timing::RateLimit;

/// A session that worked this recently is not doubted on the word of unauthenticated or
/// replayable packets.
const TRUSTED_FOR: Duration = Duration::from_millis(500);
/// Yggdrasil forgets a session after 60 s. Starting afresh before that loses no packet.
const USABLE_FOR: Duration = Duration::from_secs(55);
/// How long after our handshake an Ack is believed whatever its stamp.
const ACK_EXPECTED_FOR: Duration = Duration::from_secs(10);
/// The pauses between the steps of opening. The last one repeats.
const PAUSES_MS: [u64; 5] = [150, 250, 300, 300, 500];

/// Our stamps towards one node.
///
/// Yggdrasil ignores a handshake whose stamp is not above the last that it took from our key,
/// perhaps from before a restart. So each new stamp is higher than the last even within one
/// second, and if a live node keeps ignoring them, our clock was probably set back and they leap.
#[derive(Default)]
struct Stamps {
    last: u64,
    lead: u64,
    ignored: u32,
}

impl Stamps {
    const IGNORED_BEFORE_LEAP: u32 = 2;
    /// Over two hours, which covers most corrections of a clock. Leaping too far costs nothing.
    const FIRST_LEAP: u64 = 1 << 13;

    fn next(&mut self, unix_secs: u64, last_was_ignored: bool) -> u64 {
        self.ignored = self.ignored.saturating_add(last_was_ignored.into());
        if last_was_ignored && self.ignored > Self::IGNORED_BEFORE_LEAP {
            self.lead = (self.lead << 10).clamp(Self::FIRST_LEAP, 1 << 32);
        }
        self.last = (unix_secs + self.lead).max(self.last + 1);
        self.last
    }
}

enum Keys {
    None,
    /// Sent in an Init that has had no answer.
    Offered(Box<OwnKeys>),
    Open(Box<Ratchet>),
}

/// Our attempt to get an Ack.
struct Opening {
    steps: usize,
    next_at: Instant,
    until: Instant,
}

pub enum Step {
    Init(Handshake),
    /// Between Inits: make sure that each side knows where the other is.
    CheckPaths,
}

/// What came of a handshake.
#[derive(Default)]
pub struct Outcome {
    pub reply: Option<Handshake>,
    pub accepted: bool,
    /// The session is new, or the other side has lost its half.
    pub started: bool,
}

pub struct Session {
    keys: Keys,
    opening: Option<Opening>,
    stamps: Stamps,
    their_stamp: u64,
    /// When we sent a handshake that no Data has followed.
    unconfirmed_since: Option<Instant>,
    /// The last Init and our answer, until Data shows that the answer arrived.
    answered: Option<Box<(Handshake, Handshake)>>,
    /// When a handshake was last accepted or Data last opened.
    worked_at: Instant,
    used_at: Instant,
    old_inits: RateLimit,
}

impl Session {
    pub fn new(now: Instant) -> Self {
        Self {
            keys: Keys::None,
            opening: None,
            stamps: Stamps::default(),
            their_stamp: 0,
            unconfirmed_since: None,
            answered: None,
            worked_at: now,
            used_at: now,
            old_inits: RateLimit::new(3, Duration::from_secs(10)),
        }
    }

    /// How far our stamps towards this node have leapt ahead of the clock.
    pub fn lead(&self) -> u64 {
        self.stamps.lead
    }

    /// The keys to send with, if the session is open and the other side still has it too.
    pub fn sender(&mut self, now: Instant) -> Option<&mut Ratchet> {
        if matches!(self.keys, Keys::Open(_)) && now > self.used_at + USABLE_FOR {
            self.keys = Keys::None;
        }
        let Keys::Open(ratchet) = &mut self.keys else {
            return None;
        };
        self.used_at = now;
        Some(ratchet)
    }

    /// Starts sending Inits, or goes on doing so, until one is answered or `until` passes.
    pub fn open_until(&mut self, now: Instant, until: Instant) {
        let opening = self.opening.get_or_insert(Opening {
            steps: 0,
            next_at: now,
            until,
        });
        opening.until = opening.until.max(until);
    }

    /// When the next step is due, if Inits are being sent.
    pub fn next_step_at(&mut self, now: Instant) -> Option<Instant> {
        self.opening.take_if(|opening| opening.until <= now);
        Some(self.opening.as_ref()?.next_at)
    }

    /// The last Init went astray, so the next one need not wait.
    pub fn hurry(&mut self, now: Instant) {
        if let Some(opening) = &mut self.opening {
            opening.steps = opening.steps.next_multiple_of(2);
            opening.next_at = now;
        }
    }

    /// Takes the step that is due. `heard_at` is when the other node last showed signs of life.
    pub fn step(
        &mut self,
        now: Instant,
        local: &mut Local,
        heard_at: Option<Instant>,
    ) -> Option<Step> {
        let opening = self.opening.as_mut().filter(|it| it.next_at <= now)?;
        let pause = PAUSES_MS[opening.steps.min(PAUSES_MS.len() - 1)];
        opening.next_at = now + Duration::from_millis(pause);
        opening.steps += 1;
        if opening.steps % 2 == 0 {
            return Some(Step::CheckPaths);
        }
        let ignored = self.unconfirmed_since.is_some() && heard_at > self.unconfirmed_since;
        let stamp = self.stamps.next(local.clock.unix_secs(now), ignored);
        Some(Step::Init(self.announce(now, local, true, stamp)))
    }

    fn announce(
        &mut self,
        now: Instant,
        local: &mut Local,
        is_init: bool,
        stamp: u64,
    ) -> Handshake {
        self.unconfirmed_since = Some(now);
        let keys = match &self.keys {
            Keys::Open(ratchet) => ratchet.public(),
            Keys::Offered(ours) => ours.public(),
            Keys::None => {
                let ours = OwnKeys::generate(&mut local.rng);
                let public = ours.public();
                self.keys = Keys::Offered(Box::new(ours));
                public
            }
        };
        Handshake {
            is_init,
            keys,
            stamp,
        }
    }

    pub fn handle_handshake(
        &mut self,
        now: Instant,
        local: &mut Local,
        theirs: Handshake,
    ) -> Outcome {
        // Yggdrasil repeats an Init unchanged when our Ack is lost. A fresh Ack would move its
        // keys a second time if the first did arrive; the same one is harmless.
        if let Some((_, ack)) = self.answered.as_deref().filter(|(init, _)| *init == theirs) {
            return Outcome {
                reply: Some(*ack),
                ..Outcome::default()
            };
        }
        if theirs.stamp <= self.their_stamp && !self.admit_old(now, &theirs) {
            return Outcome::default();
        }

        let unasked = matches!(self.keys, Keys::None);
        let started = self.take_keys(local, &theirs);
        let crossed = self.opening.take().is_some_and(|it| it.steps > 0);
        let repeated = self.answered.take().is_some();
        (self.their_stamp, self.worked_at, self.used_at) = (theirs.stamp, now, now);
        if !theirs.is_init {
            self.stamps.ignored = 0;
        }
        let reply = (theirs.is_init || unasked).then(|| {
            // If our Init arrives it says all that this Ack does, which should then be ignored.
            let stamp = match crossed && !unasked {
                true => self.stamps.last,
                false => self.stamps.next(local.clock.unix_secs(now), repeated),
            };
            let ack = self.announce(now, local, false, stamp);
            self.answered = theirs.is_init.then(|| Box::new((theirs, ack)));
            ack
        });
        Outcome {
            reply,
            accepted: true,
            started,
        }
    }

    /// Whether to believe a handshake whose stamp is not new. It may be a replay, or come from a
    /// node that restarted within a second or with its clock set back.
    fn admit_old(&mut self, now: Instant, theirs: &Handshake) -> bool {
        let Keys::Open(ratchet) = &self.keys else {
            return true;
        };
        if ratchet.holds(&theirs.keys) {
            return false;
        }
        if !theirs.is_init {
            return (self.unconfirmed_since).is_some_and(|at| now < at + ACK_EXPECTED_FOR);
        }
        let admitted = now >= self.worked_at + TRUSTED_FOR && self.old_inits.admit(now).is_ok();
        if admitted {
            // With all our keys new, a replay cannot bring old packets back to life.
            self.keys = Keys::None;
        }
        admitted
    }

    /// Returns whether the session is a new one for either side.
    fn take_keys(&mut self, local: &mut Local, theirs: &Handshake) -> bool {
        let rng = &mut local.rng;
        let ours = match &mut self.keys {
            Keys::Open(ratchet) => {
                let restarted = theirs.keys.seq == 0 && !ratchet.holds(&theirs.keys);
                match theirs.is_init {
                    true => ratchet.take(theirs.keys, rng),
                    false => ratchet.take_ack(theirs.keys, rng),
                }
                return restarted;
            }
            Keys::Offered(ours) => OwnKeys::clone(ours),
            Keys::None => OwnKeys::generate(rng),
        };
        self.keys = Keys::Open(Box::new(Ratchet::new(ours, theirs.keys, rng)));
        true
    }

    /// Opens a Data packet. [`Rejected::WrongKeys`] calls for an Init.
    pub fn handle_data(
        &mut self,
        now: Instant,
        local: &mut Local,
        packet: &[u8],
    ) -> Result<Bytes, Rejected> {
        let Keys::Open(ratchet) = &mut self.keys else {
            return Err(Rejected::WrongKeys);
        };
        let opened = ratchet.open(now, packet, &mut local.rng);
        if opened.is_ok() {
            (self.worked_at, self.used_at) = (now, now);
            (self.unconfirmed_since, self.answered) = (None, None);
            self.stamps.ignored = 0;
        } else if now < self.worked_at + TRUSTED_FOR {
            return Err(Rejected::Ignored);
        }
        opened
    }
}
