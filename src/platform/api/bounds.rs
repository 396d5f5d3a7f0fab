//! Keeping what users write within its size.

use serde::Serialize;

use super::{Error, Result};
use crate::web::jsonrpc;

const MAX_NAME: usize = 256;
const MAX_DEFINITION: usize = 256 << 10;

/// For the names of tools, keys and servers.
pub fn check_name(field: &str, name: &str) -> Result<()> {
    if name.trim().is_empty() || name.len() > MAX_NAME || name.contains(char::is_control) {
        return Err(Error::bad_request(format_args!(
            "{field} must be 1 to {MAX_NAME} bytes of printable text"
        )));
    }
    Ok(())
}

/// For a field that may be left out.
pub fn check_length(field: &str, text: Option<&str>, limit: usize) -> Result<()> {
    if text.is_some_and(|text| text.len() > limit) {
        return Err(Error::bad_request(format_args!(
            "{field} must be at most {limit} bytes"
        )));
    }
    Ok(())
}

/// Refuses a definition that would make lists and runs slow.
pub fn check_size(what: &str, definition: &impl Serialize) -> Result<()> {
    check_length(what, Some(jsonrpc::raw(definition).get()), MAX_DEFINITION)
}

/// Shortens `text` to at most `limit` bytes, and says so at its end.
pub fn cut(text: &mut String, limit: usize) {
    const NOTE: &str = "\n[cut: the rest did not fit]";
    if text.len() > limit.max(NOTE.len()) {
        let end = text.floor_char_boundary(limit.saturating_sub(NOTE.len()));
        *text = [&text[..end], NOTE].concat();
    }
}
