//! What fits in a model's context. Sizes are in bytes, since tokenizers differ and are private.

use crate::platform::api::cut;
use crate::platform::sessions::{Call, Message, Role};
use crate::platform::tools::Spec;

/// English has about four. Code, JSON and other languages have fewer.
const BYTES_A_TOKEN: usize = 3;
const IMAGE: usize = 1500 * BYTES_A_TOKEN;
/// What a message or a call costs beyond its text.
const FRAMING: usize = 16;

const MAX_RESERVED_TOKENS: u32 = 16_000;
/// Whatever context a model claims, a run holds its messages in memory.
const MAX_WINDOW: usize = 16 << 20;
/// Inline images take far more memory than context.
const MAX_IMAGE_BYTES: usize = 24 << 20;
const MIN_OUTPUT: usize = 256;

/// The room for a prompt's messages.
#[derive(Clone, Copy)]
pub struct Window(pub usize);

impl Window {
    /// What is left by the answer, the system prompt and the tools.
    pub fn new(context_tokens: u32, max_tokens: Option<u32>, system: &str, tools: &[Spec]) -> Self {
        let answer = max_tokens.unwrap_or((context_tokens / 4).min(MAX_RESERVED_TOKENS));
        let spec =
            |it: &Spec| it.name.len() + it.description.len() + it.parameters.to_string().len();
        let taken =
            answer as usize * BYTES_A_TOKEN + system.len() + tools.iter().map(spec).sum::<usize>();
        let whole = context_tokens as usize * BYTES_A_TOKEN;
        Self(whole.saturating_sub(taken).max(whole / 4).min(MAX_WINDOW))
    }

    pub fn for_summary(self) -> usize {
        (self.0 / 4).min(8 << 10)
    }

    /// Cuts each tool's output to its share.
    pub fn cut_outputs(self, messages: &mut [Message]) {
        let limit = (self.0 / 3).clamp(MIN_OUTPUT, Call::MAX_SHOWN);
        let calls = messages.iter_mut().flat_map(|message| &mut message.calls);
        (calls.flat_map(|call| &mut call.output)).for_each(|output| cut(output, limit));
    }

    /// How many of the first messages to summarise. The last user message stays, and so do the
    /// whole exchanges before it that fit in half of the room, so that summaries are rare.
    pub fn older(self, messages: &[Message]) -> usize {
        let (mut kept, mut images, mut start) = (0, 0, None);
        for (at, message) in messages.iter().enumerate().rev() {
            kept += size_of_one(message);
            images += image_bytes(message);
            if start.is_some() && (kept > self.0 / 2 || images > MAX_IMAGE_BYTES / 2) {
                break;
            } else if message.role == Role::User {
                start = Some(at);
            }
        }
        start.unwrap_or(0)
    }
}

/// Takes `excess` bytes out of the outputs of tools, the oldest first, as far as they go.
pub fn squeeze(messages: &mut [Message], mut excess: usize) {
    let calls = messages.iter_mut().flat_map(|message| &mut message.calls);
    for output in calls.flat_map(|call| &mut call.output) {
        let before = output.len();
        cut(output, before.saturating_sub(excess).max(MIN_OUTPUT));
        excess = excess.saturating_sub(before - output.len());
    }
}

pub fn size(messages: &[Message]) -> usize {
    messages.iter().map(size_of_one).sum()
}

pub fn has_too_many_images(messages: &[Message]) -> bool {
    messages.iter().map(image_bytes).sum::<usize>() > MAX_IMAGE_BYTES
}

fn image_bytes(message: &Message) -> usize {
    message.images.iter().map(String::len).sum()
}

fn size_of_one(message: &Message) -> usize {
    let calls = message.calls.iter().map(|call| {
        let output = call.output.as_ref().map_or(0, String::len);
        2 * FRAMING + call.name.len() + call.input.to_string().len() + output
    });
    FRAMING + message.text.len() + message.images.len() * IMAGE + calls.sum::<usize>()
}
