//! The room for runs, of which no principal can take all.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Message;
use crate::platform::api::{Error, Result};

/// At once, counting runs that wait for their session.
const MAX_SEATS: usize = 4096;
const MAX_SEATS_EACH: usize = 1024;

/// A run holds its messages while it lasts, so it takes one more seat for this many bytes of them.
const BYTES_A_SEAT: usize = 256 << 10;

#[derive(Default)]
pub struct Seats(Arc<Mutex<Taken>>);

#[derive(Default)]
struct Taken {
    total: usize,
    by_initiator: HashMap<String, usize>,
}

/// Given back when dropped.
pub struct Booking {
    taken: Arc<Mutex<Taken>>,
    initiator: String,
    seats: usize,
}

impl Seats {
    pub fn book(&self, initiator: &str, messages: &[Message]) -> Result<Booking> {
        let seats = 1 + messages.iter().map(Message::bytes).sum::<usize>() / BYTES_A_SEAT;
        let initiator = initiator.to_lowercase();
        let mut taken = self.0.lock();
        if taken.by_initiator.get(&initiator).unwrap_or(&0) + seats > MAX_SEATS_EACH {
            let reason = format_args!("{initiator} has too many runs going: wait for some to end");
            return Err(Error::too_many(reason, 1));
        } else if taken.total + seats > MAX_SEATS {
            return Err(Error::too_many("this node has too many runs going", 1));
        }
        taken.total += seats;
        *taken.by_initiator.entry(initiator.clone()).or_default() += seats;
        Ok(Booking {
            taken: self.0.clone(),
            initiator,
            seats,
        })
    }
}

impl Drop for Booking {
    fn drop(&mut self) {
        let mut taken = self.taken.lock();
        taken.total -= self.seats;
        match taken.by_initiator.get_mut(&self.initiator) {
            Some(own) if *own > self.seats => *own -= self.seats,
            _ => drop(taken.by_initiator.remove(&self.initiator)),
        }
    }
}
