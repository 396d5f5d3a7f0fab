//! Numbering messages so that a receiver can tell a retry from a new one with almost no state.
//!
//! A lane carries one message at a time, each with a higher number than the last. So a receiver
//! only keeps one number for each lane, and there are only as many lanes as concurrent sends.

use http::{HeaderMap, HeaderName, HeaderValue};
use parking_lot::Mutex;

use crate::web::headers;

const HEADER: HeaderName = HeaderName::from_static("x-message-receipt");

/// A message's place in its lane.
#[derive(Clone, Copy, Debug)]
pub struct Receipt {
    pub lane: i64,
    pub sequence: i64,
}

impl Receipt {
    pub fn read(headers: &HeaderMap) -> Option<Self> {
        let (lane, sequence) = headers::text(headers, HEADER)?.split_once(' ')?;
        Some(Self {
            lane: lane.parse().ok()?,
            sequence: sequence.parse().ok()?,
        })
    }

    pub(super) fn write(self, headers: &mut HeaderMap) {
        let value = HeaderValue::try_from(format!("{} {}", self.lane, self.sequence));
        headers.insert(HEADER, value.expect("digits are valid in a header"));
    }
}

/// The lanes that are free, each with the last receipt that it gave.
#[derive(Default)]
pub struct Lanes(Mutex<Vec<Receipt>>);

/// A lane in use. Dropping it frees it.
pub struct Lane<'a> {
    lanes: &'a Lanes,
    receipt: Receipt,
}

impl Lanes {
    pub fn take(&self) -> Lane<'_> {
        let mut receipt = self.0.lock().pop().unwrap_or_else(|| Receipt {
            lane: rand::random(),
            sequence: 0,
        });
        receipt.sequence += 1;
        Lane {
            lanes: self,
            receipt,
        }
    }
}

impl Lane<'_> {
    pub fn receipt(&self) -> Receipt {
        self.receipt
    }
}

impl Drop for Lane<'_> {
    fn drop(&mut self) {
        self.lanes.0.lock().push(self.receipt);
    }
}
