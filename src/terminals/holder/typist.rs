//! Typing a prompt so that it arrives whole, once, and not as the answer to a dialog.

use std::io;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::console::Console;
use super::face;
use super::wire::Face;
use crate::terminals::agent::Agent;

const ENTER: &[u8] = b"\r";
const CTRL_C: &[u8] = b"\x03";
/// In cooked mode, hands over the line so far.
const CTRL_D: &[u8] = b"\x04";

/// In cooked mode the kernel drops what a line has beyond 4,095 bytes.
const COOKED_LINE: usize = 2048;

const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub async fn submit(console: &Console, text: &str, bracketed: bool) -> io::Result<()> {
    match console.agent {
        Agent::None => to_shell(console, text, bracketed).await,
        agent if agent.input_marker().is_some() => to_box(console, text, bracketed).await,
        _ => to_unknown_screen(console, text, bracketed).await,
    }
}

/// Whether `condition` came true within `limit`.
async fn within(limit: Duration, condition: impl Fn() -> bool) -> bool {
    let started = Instant::now();
    while !condition() {
        if started.elapsed() > limit {
            return false;
        }
        sleep(millis(1).max(started.elapsed() / 8).min(millis(25))).await;
    }
    true
}

fn paste(text: &str) -> Vec<u8> {
    format!("\x1b[200~{text}\x1b[201~").into()
}

async fn to_shell(console: &Console, text: &str, bracketed: bool) -> io::Result<()> {
    let is_editing = || console.takes_pastes() && !console.is_cooked();
    let is_waiting = || is_editing() && !console.has_unread_input();
    let has_printed = || console.status.borrow().active_at.is_some();
    within(millis(5000), has_printed).await;
    // Typed ahead of the line editor, a tab would complete, and a long line would be in pieces.
    if text.len() > COOKED_LINE || text.contains('\t') {
        within(millis(2000), || {
            is_waiting() && console.quiet() > millis(50)
        })
        .await;
    } else {
        within(millis(300), || is_waiting() || console.quiet() > millis(40)).await;
    }
    let was_waiting = is_waiting();
    match bracketed && was_waiting {
        true => console.write(&paste(text)).await?,
        false => type_lines(console, text).await?,
    }
    let entered = Instant::now();
    console.write(ENTER).await?;
    if was_waiting {
        // The editor must be seen to leave, or to have gone and come back, before it is believed.
        let has_reacted = || console.quiet() < entered.elapsed() && !console.has_unread_input();
        let has_left = || !is_editing() || has_reacted() && console.quiet() > millis(15);
        within(millis(2000), has_left).await;
    }
    Ok(())
}

async fn type_lines(console: &Console, text: &str) -> io::Result<()> {
    for line in text.split_inclusive('\n') {
        for (index, piece) in line.as_bytes().chunks(COOKED_LINE).enumerate() {
            if index > 0 && console.is_cooked() {
                console.write(CTRL_D).await?;
            }
            console.write(piece).await?;
        }
    }
    Ok(())
}

/// Puts `text` in an agent's input, and lets the screen settle.
async fn fill(console: &Console, text: &str, bracketed: bool) -> io::Result<()> {
    let as_paste = bracketed && console.takes_pastes();
    match as_paste {
        true => console.write(&paste(text)).await?,
        // As a key, a tab would submit or complete.
        false => type_lines(console, &text.replace('\t', "    ")).await?,
    }
    within(millis(10_000), || !console.has_unread_input()).await;
    if !as_paste {
        // An Enter that follows fast keys is taken for part of a paste.
        sleep(millis(150)).await;
        within(millis(2000), || console.quiet() > millis(120)).await;
    }
    Ok(())
}

/// Waits, for as long as it takes a person, until the agent takes text.
async fn open_box(console: &Console) -> Face {
    let mut status = console.status.subscribe();
    loop {
        let _ = status.wait_for(|status| status.face.takes_text()).await;
        match face_now(console) {
            face if face.takes_text() => return face,
            _ => sleep(millis(15)).await,
        }
    }
}

fn face_now(console: &Console) -> Face {
    face::read(console.agent, &console.screen.borrow()).0
}

async fn to_box(console: &Console, text: &str, bracketed: bool) -> io::Result<()> {
    let shows = |face| move || face_now(console) == face;
    loop {
        if open_box(console).await == Face::Draft {
            // Ctrl-C clears the box, but would also interrupt a turn.
            let mut status = console.status.subscribe();
            let is_idle = || !console.status.borrow().busy && shows(Face::Draft)();
            drop(
                status
                    .wait_for(|it| !it.busy || it.face != Face::Draft)
                    .await,
            );
            if !within(millis(200), || !is_idle()).await {
                console.write(CTRL_C).await?;
                within(millis(5000), shows(Face::Input)).await;
            } else {
                sleep(millis(15)).await;
                continue;
            }
        }
        fill(console, text, bracketed).await?;
        let is_asking = || console.status.borrow().face == Face::Dialog;
        within(millis(5000), || shows(Face::Draft)() || is_asking()).await;
        // A dialog that opened just then may have taken the text, which is then typed again.
        if !is_asking() || open_box(console).await == Face::Draft {
            break;
        }
    }
    for _ in 0..10 {
        open_box(console).await;
        let keystrokes = console.keystrokes.get();
        console.write(ENTER).await?;
        let has_gone = || shows(Face::Input)() || console.status.borrow().face == Face::Dialog;
        if within(millis(1500), has_gone).await || console.keystrokes.get() != keystrokes {
            break;
        }
    }
    Ok(())
}

async fn to_unknown_screen(console: &Console, text: &str, bracketed: bool) -> io::Result<()> {
    open_box(console).await;
    fill(console, text, bracketed).await?;
    within(millis(2000), || console.quiet() > millis(120)).await;
    // The text's own echo may read as a question, so Enter cannot wait for none to show.
    console.write(ENTER).await
}
