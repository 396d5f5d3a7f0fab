//! Telling an agent's input box from a dialog. Text is typed only into a box that is recognised,
//! so a screen that is misread delays a prompt and never answers a question.

use super::screen::Screen;
use super::wire::Face;
use crate::terminals::agent::Agent;

/// Words that dialogs have, in lower case.
const QUESTIONS: &[&str] = &[
    "do you trust",
    "do you want to",
    "enter to confirm",
    "enter to continue",
    "trust this folder",
    "(y/n)",
    "[y/n]",
];

/// The face, and whether the agent says that it is at work.
pub fn read(agent: Agent, screen: &Screen) -> (Face, bool) {
    let lines = screen.lines();
    let filled = lines.iter().rev().filter(|line| !line.trim().is_empty());
    let bottom = |count| Vec::from_iter(filled.clone().take(count).map(|it| it.to_lowercase()));
    let asks = |count| (bottom(count).iter()).any(|it| QUESTIONS.iter().any(|q| it.contains(q)));
    let Some(marker) = agent.input_marker() else {
        return (if asks(6) { Face::Dialog } else { Face::Input }, false);
    };
    let is_menu = || (filled.clone()).any(|line| line.trim_start().starts_with(marker));
    let face = match input_box(agent, marker, screen, &lines) {
        Some(face) => face,
        None if screen.title().contains("Action Required") || is_menu() || asks(12) => Face::Dialog,
        None => Face::Other,
    };
    let busy = bottom(8).iter().any(|it| it.contains("esc to interrupt"));
    (face, busy)
}

/// The cursor is in a box if its line starts with the marker, or is indented below one that does.
fn input_box(agent: Agent, marker: char, screen: &Screen, lines: &[String]) -> Option<Face> {
    let grid = screen.grid();
    let (row, col) = grid.cursor_position();
    // Codex starts a menu's choice with the same marker, and hides the cursor meanwhile.
    if !grid.bracketed_paste() || col < 2 || agent == Agent::Codex && grid.hide_cursor() {
        return None;
    }
    let mut upwards = lines.get(..=row.into())?.iter().rev().enumerate();
    let (above, first) = upwards.find(|(_, it)| !it.is_empty() && !it.starts_with("  "))?;
    let after = first.strip_prefix(marker)?.trim();
    // The hint in an empty box is dim or grey.
    let is_hint = |cell: &vt100::Cell| cell.dim() || cell.fgcolor() != vt100::Color::Default;
    let is_blank = after.is_empty() || grid.cell(row, 3).is_some_and(is_hint);
    Some(match (above, col) {
        (0, 2) if is_blank => Face::Input,
        _ => Face::Draft,
    })
}
