//! Joining the pieces in which OpenAI's format streams tool calls.
//!
//! The client library can do this, but it allocates as many calls as the server's `index` says,
//! and drops pieces that have none. A user may choose the server.

use genai::chat::{ChatFrameSink, FrameCtx, RawFrameRef};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use super::MAX_CALLS;
use crate::platform::sessions::Call;

#[derive(Deserialize)]
struct Chunk {
    choices: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    #[serde(alias = "message")]
    delta: Delta,
}

#[derive(Deserialize)]
struct Delta {
    tool_calls: Vec<Piece>,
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
pub struct Pieces(Mutex<Vec<Partial>>);

impl Pieces {
    /// Takes in the calls of a streamed chunk, or of a whole reply.
    pub fn add(&self, json: &str) {
        if !json.contains("\"tool_calls\"") {
            return;
        }
        let chunk = serde_json::from_str::<Chunk>(json).ok();
        let choice = chunk.and_then(|chunk| chunk.choices.into_iter().next());
        let mut calls = self.0.lock();
        for piece in choice.into_iter().flat_map(|it| it.delta.tool_calls) {
            let (index, id) = (piece.index, piece.id.unwrap_or_default());
            let is_same = |call: &Partial| call.index == index && (id.is_empty() || call.id == id);
            let at = calls.iter().rposition(is_same).unwrap_or(calls.len());
            // One too many is kept, so that the answer is refused.
            if at > MAX_CALLS {
                return;
            } else if at == calls.len() {
                calls.push(Partial {
                    index,
                    id,
                    ..Partial::default()
                });
            }
            let call = &mut calls[at];
            if call.name.is_empty() {
                call.name = piece.function.name.unwrap_or_default();
            }
            match piece.function.arguments {
                Value::Null => {}
                Value::String(text) => call.arguments += &text,
                whole => call.arguments = whole.to_string(),
            }
        }
    }

    pub fn take(&self) -> Vec<Call> {
        let join = |call: Partial| Call::new(call.id, call.name, call.arguments.into());
        self.0.lock().drain(..).map(join).collect()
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
            prop_assert_eq!(Vec::from_iter(pieces.take().into_iter().map(|it| it.input)), inputs);
        }
    }
}
