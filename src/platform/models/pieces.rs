//! Joining the pieces in which OpenAI's format streams tool calls and usage.
//!
//! The client library can do this, but it allocates as many calls as the server's `index` says,
//! and a user may choose the server. It also drops pieces that have no index, and usage that
//! comes beside an unfinished choice.

use genai::chat::{ChatFrameSink, FrameCtx, RawFrameRef, Usage};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use super::MAX_CALLS;
use crate::platform::api::values::{self, TooMany};
use crate::platform::sessions::Call;

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    #[serde(default)]
    usage: Value,
}

#[derive(Deserialize)]
struct Choice {
    #[serde(alias = "message")]
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta {
    tool_calls: Option<Vec<Piece>>,
}

#[derive(Deserialize)]
struct Piece {
    index: Option<u64>,
    id: Option<String>,
    #[serde(default)]
    function: Function,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    #[serde(default)]
    arguments: Value,
}

#[derive(Default)]
struct Partial {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
}

#[derive(Default)]
pub struct Pieces(Mutex<Joined>);

#[derive(Default)]
struct Joined {
    calls: Vec<Partial>,
    usage: Option<Usage>,
    is_finished: bool,
}

impl Pieces {
    /// Takes in a streamed chunk, or a whole reply.
    pub fn add(&self, json: &str) {
        let Ok(chunk) = serde_json::from_str::<Chunk>(json) else {
            return;
        };
        let mut joined = self.0.lock();
        if chunk.usage.is_object() {
            joined.usage = serde_json::from_value(chunk.usage).ok();
        }
        if let Some(choice) = chunk.choices.into_iter().flatten().next() {
            joined.is_finished |= choice.finish_reason.is_some_and(|it| !it.is_empty());
            let pieces = choice.delta.and_then(|delta| delta.tool_calls);
            pieces.into_iter().flatten().for_each(|it| joined.add(it));
        }
    }

    /// Whether the arguments are safe to parse. They are strings to a count of the reply's values.
    pub fn check(&self) -> Result<(), TooMany> {
        values::check_all(self.0.lock().calls.iter().map(|call| &call.arguments))
    }

    pub fn take_calls(&self) -> Vec<Call> {
        let join = |call: Partial| Call::new(call.id, call.name, call.arguments.into());
        self.0.lock().calls.drain(..).map(join).collect()
    }

    pub fn usage(&self) -> Option<Usage> {
        self.0.lock().usage.clone()
    }

    /// Whether the model has said why it stopped. Some servers send no `[DONE]` after that.
    pub fn is_finished(&self) -> bool {
        self.0.lock().is_finished
    }
}

impl Joined {
    fn add(&mut self, piece: Piece) {
        let (index, id) = (piece.index, piece.id.unwrap_or_default());
        let name = piece.function.name.unwrap_or_default();
        // Some servers give every call the same index, and others every piece a new id.
        let is_sequel = |call: &Partial| {
            call.index == index && (id.is_empty() || name.is_empty() || call.id == id)
        };
        let at = self
            .calls
            .iter()
            .rposition(is_sequel)
            .unwrap_or(self.calls.len());
        // One too many is kept, so that the answer is refused.
        if at > MAX_CALLS {
            return;
        } else if at == self.calls.len() {
            self.calls.push(Partial {
                index,
                id,
                ..Partial::default()
            });
        }
        let call = &mut self.calls[at];
        if call.name.is_empty() {
            call.name = name;
        }
        match piece.function.arguments {
            Value::Null => {}
            Value::String(text) => call.arguments += &text,
            whole => call.arguments = whole.to_string(),
        }
    }
}

impl ChatFrameSink for Pieces {
    fn on_frame(&self, _: &FrameCtx, frame: RawFrameRef<'_>) {
        self.add(frame.data);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn interleaved_pieces_join_whatever_their_size_and_index(
            texts in proptest::collection::vec(".*", 1..4),
            size in 1..9usize,
            first in 0..u64::MAX / 2,
        ) {
            let inputs = Vec::from_iter(texts.iter().map(|text| json!({ "text": text })));
            let mut sent = Vec::new();
            for (index, input) in (first..).zip(&inputs) {
                let letters = Vec::from_iter(input.to_string().chars());
                for (turn, part) in letters.chunks(size).enumerate() {
                    let id = (turn == 0).then(|| index.to_string());
                    let function = json!({ "name": id, "arguments": String::from_iter(part) });
                    sent.push((turn, json!({ "index": index, "id": id, "function": function })));
                }
            }
            sent.sort_by_key(|(turn, _)| *turn);
            let pieces = Pieces::default();
            for (_, piece) in sent {
                pieces.add(&json!({ "choices": [{ "delta": { "tool_calls": [piece] } }] }).to_string());
            }
            prop_assert_eq!(Vec::from_iter(pieces.take_calls().into_iter().map(|it| it.input)), inputs);
        }
    }
}
