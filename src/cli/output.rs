//! Writing results to stdout and remarks to stderr. Unlike `println!`, nothing here panics.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};

use serde::Serialize;

use super::exit::Exit;
use super::text;

/// Returns once the system has every byte.
pub fn bytes(bytes: &[u8]) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(bytes).and_then(|()| stdout.flush());
    written.map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => Exit::ClosedPipe.because(error),
        _ => Exit::Failed.because(format_args!("cannot write the output: {error}")),
    })
}

pub fn line(line: impl Display) -> anyhow::Result<()> {
    bytes((text::block(&line.to_string()) + "\n").as_bytes())
}

pub fn json(value: &impl Serialize) -> anyhow::Result<()> {
    bytes((text::json(&serde_json::to_string(value)?) + "\n").as_bytes())
}

/// A peer's text: escaped for a terminal, and as it is for a program.
pub fn document(document: &str) -> anyhow::Result<()> {
    let document = document.strip_suffix('\n').unwrap_or(document);
    match is_terminal() {
        true => line(document),
        false => bytes(format!("{document}\n").as_bytes()),
    }
}

pub fn is_terminal() -> bool {
    io::stdout().is_terminal()
}

pub fn note(note: impl Display) {
    let _ = writeln!(io::stderr(), "{}", text::block(&note.to_string()));
}

/// Rows in aligned columns.
pub struct Table {
    heading: Option<Vec<String>>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new<const N: usize>(
        heading: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        Self {
            heading: Some(heading.map(String::from).into()),
            ..Self::plain(rows)
        }
    }

    pub fn plain<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Self {
        let escaped = |row: [String; N]| row.iter().map(|cell| text::line(cell)).collect();
        Self {
            heading: None,
            rows: rows.into_iter().map(escaped).collect(),
        }
    }

    /// With no rows, stdout stays empty and `if_empty` goes to stderr.
    pub fn print(&self, if_empty: &str) -> anyhow::Result<()> {
        if self.rows.is_empty() {
            note(if_empty);
            return Ok(());
        }
        line(self.render())
    }

    pub fn render(&self) -> String {
        /// One long cell, which a peer may have chosen, must not widen every row.
        const MAX_WIDTH: usize = 64;
        let rows = || self.heading.iter().chain(&self.rows);
        let width = |column: usize| {
            let widths = rows().map(|row| row[column].chars().count());
            widths.max().unwrap_or(0).min(MAX_WIDTH)
        };
        let columns = self.rows.first().map_or(0, Vec::len);
        let widths: Vec<_> = (0..columns).map(width).collect();
        let render = |row: &Vec<String>| {
            let cells = row.iter().zip(&widths);
            let line: String = (cells.map(|(cell, width)| format!("{cell:width$}  "))).collect();
            line.trim_end().to_owned()
        };
        rows().map(render).collect::<Vec<_>>().join("\n")
    }
}
