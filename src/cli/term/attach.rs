//! `sapwood term attach`: this terminal as a window on a session's.

use std::io;

use anyhow::bail;
use futures_util::StreamExt;
use rustix::termios::{self, OptionalActions, Termios};
use tokio::io::AsyncReadExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio_websockets::Message;

use crate::cli::{Api, output};
use crate::terminals::{Control, send};

/// Ctrl-]
const DETACH: u8 = 0x1d;

/// Undoes the modes that a program may have left on: the alternate screen, pastes, the mouse, focus
/// reports, keyboard protocols, colours and a hidden cursor.
const RESET: &[u8] = b"\x1b7\x1b[?1047l\x1b[r\x1b8\x1b[?2004l\x1b[?1000l\x1b[?1002l\x1b[?1003l\
    \x1b[?1004l\x1b[?1006l\x1b[?1l\x1b>\x1b[<u\x1b[m\x1b[?25h\r\n";

/// While this lives, keys go to the session as they are pressed.
struct Raw(Termios);

impl Raw {
    /// `None` if the input is no terminal.
    fn enter() -> Option<Self> {
        let before = termios::tcgetattr(io::stdin()).ok()?;
        let mut raw = before.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw).ok()?;
        Some(Self(before))
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        let _ = output::bytes(RESET);
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}

fn size() -> Option<(u16, u16)> {
    let size = termios::tcgetwinsize(io::stdout()).ok()?;
    Some((size.ws_col, size.ws_row)).filter(|&(cols, rows)| cols > 0 && rows > 0)
}

pub async fn run(api: &Api, session: &str) -> anyhow::Result<()> {
    // A refused handshake would not say why.
    api.get::<serde::de::IgnoredAny>(session).await?;
    let mut resized = signal(SignalKind::window_change())?;
    let mut terminated = signal(SignalKind::terminate())?;
    let query = size().map_or(String::new(), |(cols, rows)| {
        format!("?cols={cols}&rows={rows}")
    });
    let mut socket = api.websocket(&format!("{session}/attach{query}")).await?;
    let raw = Raw::enter();
    let (mut input, mut keys, mut has_input) = (tokio::io::stdin(), [0; 4096], true);
    let code = loop {
        tokio::select! {
            message = socket.next() => {
                let Some(Ok(message)) = message else {
                    bail!("the connection to the terminal ended");
                };
                if message.is_binary() {
                    output::bytes(message.as_payload())?;
                } else if let Some(Ok(Control::Exit { code })) = message.as_text().map(serde_json::from_str) {
                    break code;
                }
            }
            read = input.read(&mut keys), if has_input => {
                let keys = &keys[..read?];
                has_input = !keys.is_empty();
                let leaves_at = keys.iter().position(|&key| key == DETACH);
                let pressed = keys[..leaves_at.unwrap_or(keys.len())].to_vec();
                send(&mut socket, Message::binary(pressed)).await?;
                if leaves_at.is_some() {
                    break 0;
                }
            }
            _ = resized.recv() => if let Some((cols, rows)) = size() {
                send(&mut socket, Control::Resize { cols, rows }.into()).await?;
            },
            _ = terminated.recv() => break 0,
        }
    };
    drop(raw);
    match code {
        0 => Ok(()),
        code => bail!("the terminal exited with code {code}"),
    }
}
