//! Header names, and the rules for which headers a relay passes on.

use http::header::{self, AsHeaderName};
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::identity::PeerId;

pub const FROM_PEER: HeaderName = HeaderName::from_static("x-from-peer-id");
pub const SERVICE: HeaderName = HeaderName::from_static("x-service");
pub const CHANNEL: HeaderName = HeaderName::from_static("x-channel");
pub const MCP_SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub const MCP_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");

pub const JSON: HeaderValue = HeaderValue::from_static("application/json");
pub const JSON_OR_EVENTS: HeaderValue =
    HeaderValue::from_static("application/json, text/event-stream");
pub const NOSNIFF: HeaderValue = HeaderValue::from_static("nosniff");

impl From<PeerId> for HeaderValue {
    fn from(id: PeerId) -> Self {
        Self::from_bytes(&id.hex()).expect("hex digits are valid in a header")
    }
}

/// A header's first value, if it is text.
pub fn text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// The scheme and host at which the caller reached this node.
pub fn origin(fields: &HeaderMap) -> String {
    let host = text(fields, header::HOST).unwrap_or("localhost");
    let secure = text(fields, "x-forwarded-proto") == Some("https");
    format!("{}://{host}", if secure { "https" } else { "http" })
}

/// Whether any value of a header such as `Accept` or `Content-Type` names `token`.
pub fn names(headers: &HeaderMap, name: impl AsHeaderName, token: &str) -> bool {
    tokens(headers, name).any(|named| named.eq_ignore_ascii_case(token))
}

fn tokens(headers: &HeaderMap, name: impl AsHeaderName) -> impl Iterator<Item = &str> {
    let values = headers.get_all(name).into_iter();
    values
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split([',', ';']))
        .map(str::trim)
}

pub fn is_event_stream(headers: &HeaderMap) -> bool {
    names(headers, header::CONTENT_TYPE, "text/event-stream")
}

/// Removes every header that `unwanted` picks.
pub fn remove_where(headers: &mut HeaderMap, unwanted: impl Fn(&str, &HeaderValue) -> bool) {
    let picked: Vec<HeaderName> = headers
        .iter()
        .filter(|(name, value)| unwanted(name.as_str(), value))
        .map(|(name, _)| name.clone())
        .collect();
    for name in picked {
        headers.remove(name);
    }
}

/// What a server answers to a `Sec-WebSocket-Key`, by RFC 6455.
pub fn websocket_accept(key: &str) -> String {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

    let proof = format!("{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11");
    BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, proof.as_bytes()))
}

/// Removes what belongs to one connection, and with it what `also` picks. The length goes too:
/// each hop takes it from the body.
fn remove_hop_by_hop(headers: &mut HeaderMap, also: fn(&str) -> bool) {
    let listed: Vec<String> = tokens(headers, header::CONNECTION)
        .filter(|token| !token.eq_ignore_ascii_case("keep-alive"))
        .map(str::to_ascii_lowercase)
        .collect();
    remove_where(headers, |name, _| {
        matches!(
            name,
            "connection"
                | "content-length"
                | "keep-alive"
                | "proxy-authenticate"
                | "proxy-authorization"
                | "proxy-connection"
                | "te"
                | "trailer"
                | "transfer-encoding"
                | "upgrade"
        ) || also(name)
            || listed.iter().any(|token| token == name)
    });
}

/// Readies a request's headers for its next hop. What a browser says of this origin stays here,
/// nobody but the node states who is calling, and replies come uncompressed so that they can be
/// edited and streamed.
pub fn clean_request(headers: &mut HeaderMap) {
    remove_hop_by_hop(headers, |name| {
        matches!(
            name,
            "accept-encoding" | "cookie" | "expect" | "host" | "origin" | "referer"
        ) || name.starts_with("sec-fetch-")
            || name.starts_with("access-control-")
            || claims_identity(name)
    });
}

/// CGI-style servers read `_` in a header's name as `-`, so either spelling is a claim. A session
/// id passes only in the spelling whose owner is checked.
fn claims_identity(name: &str) -> bool {
    let reads_as = |claim: &str| {
        let dashed = name.bytes().map(|c| if c == b'_' { b'-' } else { c });
        claim.len() == name.len() && claim.bytes().eq(dashed)
    };
    reads_as(FROM_PEER.as_str())
        || reads_as(SERVICE.as_str())
        || reads_as(MCP_SESSION.as_str()) && name.contains('_')
}

/// Readies a response's headers for its next hop, without those that would give the sender a say
/// over the origin that serves it.
pub fn clean_response(headers: &mut HeaderMap) {
    remove_hop_by_hop(headers, |name| {
        matches!(
            name,
            "alt-svc"
                | "clear-site-data"
                | "refresh"
                | "service-worker-allowed"
                | "set-cookie"
                | "strict-transport-security"
        ) || name.starts_with("access-control-")
    });
}

/// Keeps a browser from running a foreign body as a page of this node.
pub fn sandbox(headers: &mut HeaderMap) {
    let policy = HeaderValue::from_static("sandbox");
    headers.insert(header::CONTENT_SECURITY_POLICY, policy);
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, NOSNIFF);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_keeps_only_its_end_to_end_headers() {
        let mut headers = HeaderMap::new();
        for (name, value) in [
            ("connection", "keep-alive, X-Hop"),
            ("x-hop", "1"),
            ("x-from-peer-id", "forged"),
            ("x_from_peer_id", "forged"),
            ("mcp_session-id", "unchecked"),
            ("cookie", "a=b"),
            ("mcp-param-region", "eu"),
            ("authorization", "Bearer token"),
        ] {
            headers.append(name, HeaderValue::from_static(value));
        }
        clean_request(&mut headers);
        let mut left: Vec<_> = headers.keys().map(HeaderName::as_str).collect();
        left.sort_unstable();
        assert_eq!(left, ["authorization", "mcp-param-region"]);
    }
}
