//! What the node and a holder say to each other. A holder may be of an earlier release than the
//! node, so messages are JSON, and only ever gain optional fields.

use std::io;
use std::path::PathBuf;

use bytes::{Buf, Bytes, BytesMut};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};

use crate::terminals::agent::Agent;

const MAX_FRAME: usize = 16 << 20;

/// What a holder is to run. It comes on standard input.
#[derive(Deserialize, Serialize)]
pub struct Spec {
    pub agent: Agent,
    pub shell: PathBuf,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub env: Vec<(String, String)>,
    pub output: Option<PathBuf>,
    /// The agent's conversation, if it is known beforehand.
    pub conversation: Option<String>,
    /// The serial of the prompt among the arguments, with its text.
    pub first_prompt: Option<(u64, String)>,
}

/// The first frame on a connection says what it is for.
#[derive(Deserialize, Serialize)]
pub enum Request {
    /// Answered with a [`Status`], now and after each change.
    Watch,
    /// Answered with a [`Picture`].
    Screen,
    /// The payload is keys. Answered with whether there was room for them.
    Input,
    /// The payload is text to submit. A serial that has been taken is not taken again.
    Prompt {
        serial: u64,
        bracketed: bool,
    },
    /// Answered with [`Shown`] frames. `Input` and `Resize` may follow, and get no answer.
    Attach,
    Resize {
        cols: u16,
        rows: u16,
    },
    /// Answered with the ids of the processes that would not end. With none, the holder exits.
    Stop,
}

#[derive(Deserialize, Serialize)]
pub enum Shown {
    Output,
    Exit(i32),
}

/// What an agent's screen offers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub enum Face {
    /// An empty input box.
    Input,
    /// An input box with text in it.
    Draft,
    /// A question for a person.
    Dialog,
    #[default]
    #[serde(other)]
    Other,
}

impl Face {
    pub fn takes_text(self) -> bool {
        matches!(self, Self::Input | Self::Draft)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Status {
    pub exit_code: Option<i32>,
    /// The end of the screen of an agent that failed, where it or the shell says why.
    pub last_words: Option<String>,
    pub face: Face,
    /// The screen says that the agent is at work.
    pub busy: bool,
    /// Nothing has been printed for a second.
    pub still: bool,
    /// The serials of the last prompt that was taken, and of the last that was typed to its end.
    pub taken: u64,
    pub typed: u64,
    pub conversation: Option<String>,
    pub transcript: Option<PathBuf>,
    /// Changes when the transcript or a hook's file does.
    pub stamp: u64,
    /// When it last printed, in whole seconds, so that a flood makes one message a second.
    pub active_at: Option<i64>,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "Screen")]
pub struct Picture {
    pub text: String,
    pub scrollback: String,
    pub title: String,
    pub cols: u16,
    pub rows: u16,
}

/// Frames: two lengths, then a JSON message and a payload of those lengths.
pub struct Wire {
    pub reader: Reader,
    pub writer: Writer,
}

pub struct Reader(OwnedReadHalf, BytesMut);

pub struct Writer(OwnedWriteHalf);

impl Wire {
    pub fn new(stream: UnixStream) -> Self {
        let (reader, writer) = stream.into_split();
        Self {
            reader: Reader(reader, BytesMut::new()),
            writer: Writer(writer),
        }
    }
}

impl Reader {
    /// Loses nothing if it is cancelled.
    pub async fn next<T: DeserializeOwned>(&mut self) -> io::Result<(T, Bytes)> {
        let Self(stream, buffer) = self;
        loop {
            let mut wanted = 512;
            if let Some(mut lengths) = buffer.get(..8) {
                let [message, payload] = [(); 2].map(|()| lengths.get_u32() as usize);
                wanted = message.saturating_add(payload).saturating_add(8);
                if wanted > MAX_FRAME {
                    return Err(io::Error::other("a frame is too long"));
                }
                if buffer.len() >= wanted {
                    let frame = buffer.split_to(wanted).freeze();
                    let parsed = serde_json::from_slice(&frame[8..8 + message])?;
                    return Ok((parsed, frame.slice(8 + message..)));
                }
            }
            buffer.reserve(wanted - buffer.len());
            if stream.read_buf(buffer).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }
}

impl Writer {
    pub async fn send(&mut self, message: &impl Serialize, payload: &[u8]) -> io::Result<()> {
        let message = serde_json::to_vec(message)?;
        let [first, second] = [message.len(), payload.len()].map(|it| (it as u32).to_be_bytes());
        let frame = [&first, &second, &*message, payload].concat();
        self.0.write_all(&frame).await
    }
}
