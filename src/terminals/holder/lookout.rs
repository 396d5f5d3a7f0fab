//! Keeping the status true. It looks only while the program prints, and for a while afterwards:
//! an agent that writes to its transcript also redraws its screen.

use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use super::console::Console;
use super::face;
use super::wire::Face;
use crate::terminals::agent::Agent;

const GLANCE: Duration = Duration::from_millis(15);
const SLOW_GLANCE: Duration = Duration::from_millis(250);
const STILL: Duration = Duration::from_secs(1);

/// A screen caught in the middle of a redraw may look like a dialog, but not for this long.
const DIALOG_AFTER: Duration = Duration::from_millis(250);

/// A screen that is not recognised and stays as it is for this long needs a person.
const STUCK_AFTER: Duration = Duration::from_secs(10);

pub async fn run(console: &Console) {
    let mut dialog_since = None;
    loop {
        console.stirred.notified().await;
        loop {
            let now = chrono::Utc::now() - console.quiet();
            console.update(|status| status.active_at = Some(now.timestamp()).max(status.active_at));
            if console.agent == Agent::None {
                sleep(SLOW_GLANCE).await;
                break;
            }
            look(console, &mut dialog_since);
            match console.quiet() {
                quiet if quiet > STUCK_AFTER + 2 * SLOW_GLANCE => break,
                quiet if quiet > STILL => {
                    drop(timeout(SLOW_GLANCE, console.stirred.notified()).await)
                }
                _ => sleep(GLANCE).await,
            }
        }
    }
}

fn look(console: &Console, dialog_since: &mut Option<Instant>) {
    console.follow_trail();
    let quiet = console.quiet();
    let (seen, busy) = face::read(console.agent, &console.screen.borrow());
    let lasted = dialog_since.get_or_insert_with(Instant::now).elapsed();
    dialog_since.take_if(|_| seen != Face::Dialog);
    let face = match seen {
        Face::Other if quiet > STUCK_AFTER => Face::Dialog,
        Face::Dialog if lasted < DIALOG_AFTER => Face::Other,
        Face::Input | Face::Draft if !is_up(console) => Face::Other,
        seen => seen,
    };
    console.update(|status| (status.face, status.busy, status.still) = (face, busy, quiet > STILL));
}

/// Whether an input box can be believed.
fn is_up(console: &Console) -> bool {
    match console.agent.input_marker() {
        Some(_) => !console.trail.borrow().is_starting() || console.quiet() > STUCK_AFTER,
        // With no box to recognise, the sign is a first screen that has settled.
        None if console.status.borrow().taken > 0 => true,
        None => console.quiet() > STILL,
    }
}
