//! Paths that come from outside and are joined to one of ours.

use std::borrow::Cow;

use http::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Problem;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// Splits `/first/rest` into `first` and `/rest`. Either may be empty.
pub fn shift(path: &str) -> (&str, &str) {
    let path = path.strip_prefix('/').unwrap_or(path);
    path.split_at(path.find('/').unwrap_or(path.len()))
}

/// What follows `base` in `path`, if `path` is `base` or lies below it.
pub fn below<'a>(path: &'a str, base: &str) -> Option<&'a str> {
    path.strip_prefix(base)
        .filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
}

/// Text as one path segment or query value.
pub fn encode(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, RESERVED).into()
}

pub fn decode(segment: &str) -> Cow<'_, str> {
    percent_decode_str(segment).decode_utf8_lossy()
}

/// Refuses a path that some server would resolve to a place above where it is joined. Servers
/// differ: some decode first or twice, and some split at `\` or drop what follows `;`, and URL
/// parsers drop tabs and line breaks.
pub fn confine(path: &str) -> Result<(), Problem> {
    let once = decode(path);
    let twice = decode(&once);
    let climbs = |segment: &str| {
        let mut visible = segment.bytes().filter(|&byte| byte > b' ');
        let first = (visible.next(), visible.next(), visible.next());
        matches!(first, (Some(b'.'), None | Some(b'.'), None))
    };
    if twice.split(['/', '\\', ';', '?', '#']).any(climbs) {
        return Err(Problem::bad_request(
            "the path must not hold a `.` or `..` segment",
        ));
    }
    Ok(())
}

/// `path` with the query of `original`, if it has one.
pub fn with_query_of(mut path: String, original: &Uri) -> String {
    if let Some(query) = original.query() {
        path.push('?');
        path.push_str(query);
    }
    path
}

pub fn to_uri(target: String) -> Result<Uri, Problem> {
    Uri::try_from(target)
        .map_err(|error| Problem::bad_request(format_args!("invalid path: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_parent_passes() {
        for path in [
            "/..",
            "/a/../b",
            "/%2e%2E/b",
            "/..%2fb",
            "/%252e%252e/b",
            "/..%5cb",
            "/..;x/b",
            "/./a",
            "/.\t./a",
        ] {
            assert!(confine(path).is_err(), "{path}");
        }
        for path in ["", "/", "/tasks/a.b:cancel", "/.well-known/x", "/a..b"] {
            assert!(confine(path).is_ok(), "{path}");
        }
    }

    #[test]
    fn below_respects_segments() {
        assert_eq!(below("/rest/tasks", "/rest"), Some("/tasks"));
        assert_eq!(below("/restricted", "/rest"), None);
    }
}
