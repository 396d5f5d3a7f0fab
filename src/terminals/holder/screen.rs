//! What a terminal shows, with the lines that have scrolled off it.

use std::collections::VecDeque;
use std::num::NonZeroU16;
use std::panic::{AssertUnwindSafe, catch_unwind};

use vt100::capture::{BasicFormattedCaptureState, RowContents, basic_formatted_to_plain};

use super::wire::Picture;

pub const COLS: u16 = 120;
pub const ROWS: u16 = 40;
const MAX_SIDE: u16 = 500;
const MAX_SCROLLBACK: usize = 64 << 10;
const MAX_TITLE: usize = 256;
const MAX_LAST_WORDS: usize = 2000;

/// The parser holds a control string until it ends, so one that runs past this is cancelled.
const MAX_CONTROL_STRING: usize = 64 << 10;
const CANCEL: &[u8] = b"\x18";

pub struct Screen {
    parser: vt100::Parser<Margins>,
    since_escape: usize,
}

/// What the parser reports beside the grid.
#[derive(Default)]
struct Margins {
    title: String,
    /// As text, which takes a thirtieth of the room of cells.
    scrollback: VecDeque<u8>,
    row: String,
    replies: String,
}

impl vt100::Callbacks for Margins {
    fn set_window_title(&mut self, _: &mut vt100::Screen, title: &[u8]) {
        self.title = String::from_utf8_lossy(&title[..title.len().min(MAX_TITLE)]).into_owned();
    }

    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        parameters: &[&[u16]],
        action: char,
    ) {
        // Some shells show no prompt until these two queries are answered.
        match (prefix, parameters, action) {
            (None, [] | [[0]], 'c') => self.replies += "\x1b[?1;2c",
            (None, [[6]], 'n') => {
                let (row, col) = screen.cursor_position();
                self.replies += &format!("\x1b[{};{}R", row + 1, col + 1);
            }
            _ => {}
        }
    }

    fn on_scroll(&mut self, contents: RowContents<'_>, alternate_screen: bool) {
        if alternate_screen {
            return;
        }
        self.row.clear();
        let _ =
            contents.write_formatted_basic(&mut self.row, &mut BasicFormattedCaptureState::new());
        for piece in basic_formatted_to_plain(&self.row).chain(["\n"]) {
            let excess = (self.scrollback.len() + piece.len()).saturating_sub(MAX_SCROLLBACK);
            self.scrollback.drain(..excess.min(self.scrollback.len()));
            self.scrollback.extend(piece.as_bytes());
        }
    }
}

fn side(length: u16) -> NonZeroU16 {
    NonZeroU16::new(length.clamp(2, MAX_SIDE)).expect("at least 2")
}

impl Screen {
    pub fn new(cols: u16, rows: u16) -> Self {
        Self {
            parser: vt100::Parser::new_with_callbacks(
                side(rows),
                side(cols),
                0,
                Margins::default(),
            ),
            since_escape: 0,
        }
    }

    /// Gives the answers to the queries in `output`.
    pub fn process(&mut self, output: &[u8]) -> String {
        self.since_escape = match memchr::memrchr(0x1b, output) {
            Some(at) => output.len() - at,
            None => self.since_escape + output.len(),
        };
        // Any program's output comes here. A fault in the parser must not end the terminal.
        if catch_unwind(AssertUnwindSafe(|| self.parser.process(output))).is_err() {
            let (cols, rows) = self.size();
            *self = Self::new(cols, rows);
        }
        if self.since_escape > MAX_CONTROL_STRING {
            self.since_escape = 0;
            self.parser.process(CANCEL);
        }
        std::mem::take(&mut self.parser.callbacks_mut().replies)
    }

    pub fn resize(&mut self, cols: u16, rows: u16) {
        self.parser.set_size(side(rows), side(cols));
    }

    /// Columns and rows.
    pub fn size(&self) -> (u16, u16) {
        let (rows, cols) = self.grid().size();
        (cols.get(), rows.get())
    }

    pub fn grid(&self) -> &vt100::Screen {
        self.parser.screen()
    }

    pub fn title(&self) -> &str {
        &self.parser.callbacks().title
    }

    pub fn lines(&self) -> Vec<String> {
        self.grid().rows(0, MAX_SIDE).collect()
    }

    /// The end of the text, unless there is none.
    pub fn last_words(&self) -> Option<String> {
        let text = self.grid().contents();
        let text = text.trim_end();
        let start = text.ceil_char_boundary(text.len().saturating_sub(MAX_LAST_WORDS));
        Some(text[start..].trim_start().to_owned()).filter(|it| !it.is_empty())
    }

    fn scrollback(&self) -> String {
        let kept = &self.parser.callbacks().scrollback;
        // A full buffer starts in the middle of a line.
        let cut = (kept.iter().position(|&byte| byte == b'\n'))
            .filter(|_| kept.len() >= MAX_SCROLLBACK)
            .map_or(0, |end| end + 1);
        String::from_utf8_lossy(&Vec::from_iter(kept.range(cut..).copied())).into_owned()
    }

    pub fn picture(&self) -> Picture {
        let (cols, rows) = self.size();
        Picture {
            text: self.grid().contents(),
            scrollback: self.scrollback(),
            title: self.title().to_owned(),
            cols,
            rows,
        }
    }

    /// Output that pushes the scrollback into a viewer's own.
    pub fn history(&self) -> String {
        let lines = self.scrollback().replace('\n', "\r\n");
        let blank_rows = if lines.is_empty() {
            0
        } else {
            self.size().1 - 1
        };
        lines + &"\n".repeat(blank_rows.into())
    }

    /// Output that brings a viewer's screen and modes to this one's.
    pub fn redraw(&self) -> String {
        let grid = self.grid();
        let buffer = if grid.alternate_screen() { 'h' } else { 'l' };
        format!("\x1b[?1049{buffer}{}", grid.state_formatted())
    }
}
