use anyhow::ensure;
use http::{HeaderMap, header};
use subtle::ConstantTimeEq;

use crate::store::{OPERATOR_KEY, StateDir};
use crate::web::headers;

/// The key that opens every route: `ak_{id}_{secret}`.
pub struct OperatorKey {
    text: String,
    /// The length of `ak_{id}_`, which is no secret.
    prefix: usize,
}

impl OperatorKey {
    /// Reads the key from the state folder, making it on first use.
    pub fn load(state: &StateDir) -> anyhow::Result<Self> {
        let make = || {
            let (id, secret): ([u8; 6], [u8; 24]) = rand::random();
            format!("ak_{}_{}\n", hex::encode(id), hex::encode(secret))
        };
        let text = state.secret(OPERATOR_KEY, make)?.trim().to_owned();
        let prefix = text.rfind('_').map_or(0, |at| at + 1);
        ensure!(
            text.starts_with("ak_") && prefix > 4 && text.len() >= prefix + 32,
            "{} does not hold a key: delete it to have a new one made",
            state.path().join(OPERATOR_KEY).display()
        );
        Ok(Self { text, prefix })
    }

    pub fn reveal(&self) -> &str {
        &self.text
    }

    /// Whether the request presents this key. Every header that holds it, even mistyped, is
    /// removed, so that it reaches no peer or backend. Other credentials stay: they are theirs.
    pub fn take_from(&self, headers: &mut HeaderMap) -> bool {
        let api_keys = headers.get_all("x-api-key").into_iter();
        let presented = api_keys
            .chain(headers.get_all(header::AUTHORIZATION))
            // A browser can put no other header on a WebSocket.
            .chain(headers.get_all(header::SEC_WEBSOCKET_PROTOCOL))
            .filter_map(|value| value.as_bytes().rsplit(|&byte| byte == b' ').next())
            .any(|token| token.ct_eq(self.text.as_bytes()).into());
        let prefix = &self.text.as_bytes()[..self.prefix];
        headers::remove_where(headers, |_, value| {
            let value = value.as_bytes();
            value.len() >= self.text.len() - 8 && memchr::memmem::find(value, prefix).is_some()
        });
        presented
    }
}
