//! What acknowledgements tell of the way to a peer, and how fast bulk may be sent on it.
//!
//! The links underneath are mostly TCP, so a path that is sent too much loses nothing: it queues,
//! for seconds, in buffers that belong to kernels and relays. Every small call then waits in that
//! queue. So bulk is paced at the rate which the path has been seen to deliver, a little more or
//! less, to keep the queue at a fifth of a round trip, or 4 ms.
//!
//! A window alone could not do that. A segment that a link resends holds up all behind it for a
//! round trip, so the window would have to be twice what the path holds, and half of it would queue.
//! For the same reason only the least delayed packet of the last two rounds is believed.

use std::time::{Duration, Instant};

/// Shorter rounds would measure the scheduler.
const SHORTEST_ROUND: Duration = Duration::from_millis(16);
/// How many rounds with a queue it takes to forget a higher rate, or to doubt the base.
const MEMORY: usize = 8;
/// Our own queue would hide a change of the base, so it is drained this often.
const BASE_LIFE: Duration = Duration::from_secs(10);

/// A piece is what the path sends in this time, so that no call waits long behind one.
const PIECE_TIME: Duration = Duration::from_millis(2);
const SMALLEST_PIECE: usize = 4 << 10;
/// In bytes a second.
const LOWEST_RATE: f64 = 4096.0;
/// The pace never falls below this part of the capacity.
const LOWEST_GAIN: f64 = 0.5;

const FIRST_WINDOW: usize = 64 << 10;
/// On a short path, more than this in flight only spills from the processor's cache.
const AMPLE_WINDOW: usize = 2 << 20;

/// One acknowledged packet.
#[derive(Clone, Copy)]
struct Sample {
    sent: Instant,
    round_trip: Duration,
    /// All bytes acknowledged up to it.
    delivered: u64,
}

#[derive(Clone, Copy, Debug)]
enum Phase {
    /// Unpaced, with a window that doubles, until a queue stands and the rate has stopped growing.
    Ramp { window: usize, flat_rounds: usize },
    /// Paced. It counts the rounds in a row that had no queue, and those that had a long one.
    Cruise { calm: usize, queued: usize },
    /// Sending too little to queue, to measure the base anew.
    Drain { until: Instant, lowest: Duration },
}

pub struct Path {
    phase: Phase,
    /// The round trip with no queue of ours.
    base: Duration,
    base_at: Instant,
    /// Rates of delivery in bytes a second, the newest first. The highest is the capacity.
    rates: [f64; MEMORY],
    gain: f64,
    delivered: u64,
    round_began: Instant,
    /// The least delayed packet of this round, and of those before.
    best: [Option<Sample>; 6],
    /// Whether bulk has had to wait in this round, and in how many rounds before it in a row.
    held_back: bool,
    busy_rounds: usize,
}

impl Phase {
    const CRUISE: Self = Self::Cruise { calm: 0, queued: 0 };

    fn ramp(window: usize) -> Self {
        Self::Ramp {
            window,
            flat_rounds: 0,
        }
    }
}

impl Path {
    pub fn new(now: Instant) -> Self {
        Self {
            phase: Phase::ramp(FIRST_WINDOW),
            base: Duration::from_secs(10),
            base_at: now,
            rates: [LOWEST_RATE; MEMORY],
            gain: 1.0,
            delivered: 0,
            round_began: now,
            best: [None; 6],
            held_back: false,
            busy_rounds: 0,
        }
    }

    /// The rate to send at, in bytes a second, unless only the window limits it.
    pub fn pace(&self) -> Option<f64> {
        let gain = match self.phase {
            Phase::Ramp { .. } => return None,
            Phase::Cruise { .. } => self.gain,
            Phase::Drain { .. } => LOWEST_GAIN,
        };
        Some(self.capacity() * gain)
    }

    /// How much to send at a time.
    pub fn piece(&self) -> usize {
        match self.phase {
            Phase::Ramp { window, .. } => window / 4,
            _ => self.bytes_in(PIECE_TIME).max(SMALLEST_PIECE),
        }
    }

    /// How much may be in flight.
    pub fn window(&self) -> usize {
        let window = match self.phase {
            Phase::Ramp { window, .. } => window,
            Phase::Cruise { .. } => self.bytes_in(3 * self.round()),
            // A lone packet would be acknowledged late.
            Phase::Drain { .. } => self.bytes_in(self.base / 2).max(2 * self.piece()),
        };
        window.min(self.bytes_in(self.base * 3).max(AMPLE_WINDOW))
    }

    /// Notes that there was more to send than the pace or the window allowed.
    pub fn hold_back(&mut self) {
        self.held_back = true;
    }

    pub fn acknowledge(&mut self, now: Instant, sent: Instant, bytes: u64) {
        let round_trip = now - sent;
        self.delivered += bytes;
        if round_trip <= self.base {
            (self.base, self.base_at) = (round_trip, now);
        }
        if self.best[0].is_none_or(|best| round_trip <= best.round_trip) {
            self.best[0] = Some(Sample {
                sent,
                round_trip,
                delivered: self.delivered,
            });
        }
        let busy = self.held_back || self.busy_rounds > 0;
        match &mut self.phase {
            Phase::Ramp { window, .. } => {
                if busy && round_trip < self.base + self.base.max(SHORTEST_ROUND) / 2 {
                    *window = (*window + bytes as usize).min(super::SEND_WINDOW);
                }
            }
            Phase::Cruise { .. } => {}
            Phase::Drain { until, lowest } => {
                *lowest = round_trip.min(*lowest);
                if sent >= *until {
                    let lowest = *lowest;
                    self.rebase(now, lowest);
                }
            }
        }
    }

    /// Called after each batch of acknowledgements, with the bytes still in flight.
    pub fn review(&mut self, now: Instant, in_flight: u64) {
        if now - self.round_began >= self.round()
            && let Some(best) = self.best[0]
        {
            self.end_round(now, best);
        }
        // A rate that spans a pause says nothing of the path.
        if in_flight == 0 {
            self.busy_rounds = 0;
        }
    }

    fn end_round(&mut self, now: Instant, best: Sample) {
        let (round, before) = (self.round(), self.capacity());
        let lowest = self.best[1].map_or(best.round_trip, |it| it.round_trip.min(best.round_trip));
        let queue = lowest.saturating_sub(self.base);
        let wanted = (self.base / 5).max(self.shortest_round() / 4);
        let busy = std::mem::take(&mut self.held_back);
        let count = |rounds: usize, again: bool| if again { rounds + 1 } else { 0 };
        self.busy_rounds = count(self.busy_rounds, busy);
        let steady = self.busy_rounds > 2;
        // Only then did the path deliver all that it could. A shorter queue may be a busy machine
        // or a radio, and slowing down would not drain that.
        let saturated = steady && queue > 2 * wanted;

        if let Some(rate) = self.rate_up_to(best) {
            if saturated && !matches!(self.phase, Phase::Drain { .. }) {
                self.rates.rotate_right(1);
                self.rates[0] = LOWEST_RATE;
            }
            self.rates[0] = self.rates[0].max(rate);
        }
        self.best.rotate_right(1);
        (self.best[0], self.round_began) = (None, now);

        // A third of the error is made good in a round. More would swing, for the news is old.
        let error = wanted.div_duration_f64(round) - queue.div_duration_f64(round);
        self.gain = (1.0 + error / 3.0).max(if busy { LOWEST_GAIN } else { 1.0 });
        let grew = self.capacity() > before * 1.2;
        match &mut self.phase {
            Phase::Ramp { flat_rounds, .. } => {
                *flat_rounds = count(*flat_rounds, saturated && !grew);
                if *flat_rounds == 3 {
                    self.phase = Phase::CRUISE;
                }
            }
            Phase::Cruise { calm, queued } => {
                *calm = count(*calm, busy && queue <= wanted / 2);
                *queued = count(*queued, saturated);
                // No queue has come of sending faster, so the path has more room than we knew.
                self.gain += (calm.saturating_sub(3) as f64 / 8.0).min(1.0);
                if *queued > MEMORY || steady && now - self.base_at > BASE_LIFE {
                    self.phase = Phase::Drain {
                        until: now + queue + 2 * round,
                        lowest: Duration::MAX,
                    };
                }
            }
            Phase::Drain { .. } => {}
        }
    }

    /// The rate of delivery since an earlier packet. One that was held up would make it look high.
    fn rate_up_to(&self, last: Sample) -> Option<f64> {
        let (round, ramping) = (self.round(), matches!(self.phase, Phase::Ramp { .. }));
        let span = |first: &Sample| {
            let sending = last.sent.saturating_duration_since(first.sent);
            sending + last.round_trip.saturating_sub(first.round_trip)
        };
        let shortest = if ramping { round } else { 2 * round };
        let mut earlier = (self.best[1..].iter().flatten()).filter(|it| span(it) >= shortest);
        let prompt = earlier.clone().map(|it| it.round_trip).min()? + round / 8;
        let first = earlier.find(|it| ramping || it.round_trip <= prompt)?;
        Some((last.delivered - first.delivered) as f64 / span(first).as_secs_f64())
    }

    /// Delay that outlasts a drain is a longer path or somebody else's queue. Yielding to it would
    /// starve us, and the rates that we measured meanwhile were too low.
    fn rebase(&mut self, now: Instant, base: Duration) {
        let changed = base > self.base + self.round() / 2;
        (self.base, self.base_at, self.gain) = (base, now, 1.0);
        self.phase = match changed {
            true => Phase::ramp(self.bytes_in(base).max(4 * SMALLEST_PIECE)),
            false => Phase::CRUISE,
        };
    }

    fn capacity(&self) -> f64 {
        self.rates.into_iter().fold(0.0, f64::max)
    }

    fn bytes_in(&self, time: Duration) -> usize {
        (self.capacity() * time.as_secs_f64()) as usize
    }

    fn round(&self) -> Duration {
        self.base.max(self.shortest_round())
    }

    /// On a slow path, long enough for several pieces.
    fn shortest_round(&self) -> Duration {
        let pieces = match self.phase {
            Phase::Ramp { .. } => 0.0,
            _ => (8 * SMALLEST_PIECE) as f64 / self.capacity(),
        };
        SHORTEST_ROUND.max(Duration::from_secs_f64(pieces))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    const TICK: Duration = Duration::from_millis(1);

    /// A sender that always has more, before a bottleneck whose queue has no end.
    struct Trial {
        path: Path,
        now: Instant,
        next_at: Instant,
        free_at: Instant,
        /// When each piece is acknowledged, when it was sent, and its size.
        in_flight: VecDeque<(Instant, Instant, usize)>,
    }

    impl Trial {
        fn new() -> Self {
            let now = Instant::now();
            Self {
                path: Path::new(now),
                now,
                next_at: now,
                free_at: now,
                in_flight: VecDeque::new(),
            }
        }

        /// The part of `rate` that was used, and the mean queue, over ten seconds.
        fn run(&mut self, rate: f64, round_trip: Duration) -> (f64, Duration) {
            let (mut sent, mut queues) = (0, Duration::ZERO);
            for _ in 0..10_000 {
                self.now += TICK;
                let now = self.now;
                while let Some((_, at, size)) = self.in_flight.pop_front_if(|it| it.0 <= now) {
                    self.path.acknowledge(now, at, size as u64);
                    self.path.review(now, self.bytes_in_flight() as u64);
                }
                while self.next_at <= now && self.bytes_in_flight() < self.path.window() {
                    let size = self.path.piece().min(16_000);
                    let time = |rate: f64| Duration::from_secs_f64(size as f64 / rate);
                    let pause = self.path.pace().map_or(Duration::ZERO, time);
                    self.next_at = self.next_at.max(now - TICK) + pause;
                    self.free_at = self.free_at.max(now) + time(rate);
                    (self.in_flight).push_back((self.free_at + round_trip, now, size));
                    sent += size;
                }
                self.path.hold_back();
                queues += self.free_at.saturating_duration_since(now);
            }
            (sent as f64 / 10.0 / rate, queues / 10_000)
        }

        fn bytes_in_flight(&self) -> usize {
            self.in_flight.iter().map(|(.., size)| size).sum()
        }
    }

    #[test]
    fn bulk_fills_a_path_without_a_queue_however_the_path_changes() {
        let mut trial = Trial::new();
        let paths = [
            (20, 50),
            (100, 50),
            (5, 50),
            (20, 300),
            (20, 10),
            (200, 100),
        ];
        for (megabits, millis) in paths {
            let (rate, round_trip) = (f64::from(megabits) * 1e6 / 8.0, millis * TICK);
            trial.run(rate, round_trip);
            let (used, queue) = trial.run(rate, round_trip);
            let outcome = format!("{megabits} Mbit/s, {millis} ms: {used:.2}, {queue:?}");
            // Twice the queue that is wanted is put up with, and a piece or two are being sent.
            let longest = round_trip / 2 + 10 * TICK;
            assert!(used > 0.85 && queue < longest, "{outcome}");
        }
    }
}
