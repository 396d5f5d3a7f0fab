//! Server-sent events.

#[cfg(test)]
pub mod fuzz;

use axum::body::Body;
use bytes::{Buf, Bytes, BytesMut};
use futures_util::stream;

use super::body::{MAX_HELD_REPLY, next_chunk};
use super::{Problem, causes};

/// A longer run of comments waits for its event, so that a large event is not searched again and
/// again.
const MAX_COMMENTS: usize = 1024;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// One event as it was sent, with its closing blank line. It may be only a comment.
#[derive(Debug)]
pub struct Event(pub Bytes);

impl Event {
    pub fn new(name: &str, data: &[u8]) -> Self {
        let mut event = format!("event: {name}\n").into_bytes();
        for line in data.split(|byte| b"\r\n".contains(byte)) {
            event.extend_from_slice(b"data: ");
            event.extend_from_slice(line);
            event.push(b'\n');
        }
        event.push(b'\n');
        Self(event.into())
    }

    pub fn is(&self, name: &str) -> bool {
        self.field("event").unwrap_or(b"message") == name.as_bytes()
    }

    /// The value of a field such as `id` or `retry`.
    pub fn field(&self, name: &str) -> Option<&[u8]> {
        self.values(name.as_bytes()).last()
    }

    pub fn data(&self) -> Bytes {
        match self.values(b"data").collect::<Vec<_>>()[..] {
            [line] => self.0.slice_ref(line),
            ref lines => lines.join(&b'\n').into(),
        }
    }

    fn values(&self, field: &[u8]) -> impl Iterator<Item = &[u8]> {
        let (event, mut start) = (&self.0[..], 0);
        memchr::memchr2_iter(b'\r', b'\n', event)
            .map(move |end| &event[std::mem::replace(&mut start, end + 1)..end])
            .filter_map(move |line| match line.strip_prefix(field)? {
                [b':', b' ', value @ ..] | [b':', value @ ..] | value @ [] => Some(value),
                _ => None,
            })
    }
}

/// Cuts a byte stream into events, looking at each byte once.
#[derive(Default)]
struct Splitter {
    buffer: BytesMut,
    scanned: usize,
    line_has_text: bool,
    after_cr: bool,
    /// Whether the stream's start is behind us. A byte order mark counts only there.
    begun: bool,
}

impl Splitter {
    fn next(&mut self) -> Option<Event> {
        if !self.begun {
            if self.buffer.starts_with(BYTE_ORDER_MARK) {
                self.buffer.advance(BYTE_ORDER_MARK.len());
            } else if BYTE_ORDER_MARK.starts_with(&self.buffer) {
                return None;
            }
            self.begun = true;
        }
        while let Some(skipped) = memchr::memchr2(b'\r', b'\n', &self.buffer[self.scanned..]) {
            let ending = self.buffer[self.scanned + skipped];
            self.scanned += skipped + 1;
            let completes_crlf = self.after_cr && skipped == 0 && ending == b'\n';
            let blank = !completes_crlf && skipped == 0 && !self.line_has_text;
            (self.after_cr, self.line_has_text) = (ending == b'\r', false);
            if blank {
                if self.after_cr && self.buffer.get(self.scanned) == Some(&b'\n') {
                    self.scanned += 1;
                    self.after_cr = false;
                }
                let end = std::mem::take(&mut self.scanned);
                return Some(Event(self.buffer.split_to(end).freeze()));
            }
        }
        if self.scanned < self.buffer.len() {
            (self.scanned, self.line_has_text) = (self.buffer.len(), true);
            self.after_cr = false;
        }
        self.comments()
    }

    /// Some servers keep a stream alive with comment lines that no blank line closes.
    fn comments(&mut self) -> Option<Event> {
        let mut lines = self.buffer[..].split(|byte| b"\r\n".contains(byte));
        let only_comments = (1..=MAX_COMMENTS).contains(&self.buffer.len())
            && !self.line_has_text
            && lines.all(|line| matches!(line, [] | [b':', ..]));
        only_comments.then(|| {
            self.scanned = 0;
            Event(self.buffer.split().freeze())
        })
    }
}

/// The events of a response body.
pub struct Events {
    body: Body,
    splitter: Splitter,
}

impl Events {
    pub fn new(body: Body) -> Self {
        Self {
            body,
            splitter: Splitter::default(),
        }
    }

    /// The next event, or `None` when the stream has ended.
    pub async fn next(&mut self) -> Result<Option<Event>, Problem> {
        loop {
            if let Some(event) = self.splitter.next() {
                return Ok(Some(event));
            }
            if self.splitter.buffer.len() > MAX_HELD_REPLY {
                return Err(Problem::bad_gateway(format_args!(
                    "an event is over the limit of {MAX_HELD_REPLY} bytes"
                )));
            }
            let chunk = next_chunk(&mut self.body).await.map_err(|error| {
                Problem::bad_gateway(format_args!("the event stream broke: {}", causes(&error)))
            })?;
            match chunk {
                Some(chunk) => self.splitter.buffer.extend_from_slice(&chunk),
                None => return Ok(None),
            }
        }
    }
}

/// Passes each event of `body` through `edit`.
pub fn map<F>(body: Body, edit: F) -> Body
where
    F: FnMut(Event) -> Result<Event, Problem> + Send + 'static,
{
    let step = |(mut events, mut edit): (Events, F)| async move {
        let edited = events.next().await?.map(&mut edit).transpose()?;
        Ok::<_, Problem>(edited.map(|event| (event.0, (events, edit))))
    };
    Body::from_stream(stream::try_unfold((Events::new(body), edit), step))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_comment_does_not_wait_for_a_blank_line() {
        let mut splitter = Splitter::default();
        splitter.buffer.extend_from_slice(b": alive\n");
        assert_eq!(splitter.next().unwrap().0, ": alive\n");
        splitter.buffer.extend_from_slice(b"data: 1\n: inside\n");
        assert!(splitter.next().is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn events_survive_any_line_ending_and_any_cut(
            payloads in prop::collection::vec("[a-zé: \n]{0,12}", 0..6),
            ending in prop::sample::select(vec!["\n", "\r\n", "\r"]),
            cut in 1usize..20,
        ) {
            let stream: String = payloads
                .iter()
                .map(|data| Event::new("message", data.as_bytes()).0)
                .map(|event| format!(": note\n{}", String::from_utf8_lossy(&event)))
                .collect();
            let seen = fuzz::read(stream.replace('\n', ending).as_bytes().chunks(cut));
            prop_assert_eq!(Vec::from_iter(seen.into_iter().map(|it| it.data)), payloads);
        }
    }
}
