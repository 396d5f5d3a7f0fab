use super::LinkUri;
use crate::fuzz::{Parser, seeds, texts};

const SECRET: &str = "hunter2";

/// Whatever parses is shown as the same place, and no message shows a password.
pub const URIS: Parser = Parser {
    check: |bytes| {
        let [text] = texts(bytes);
        if let Ok(uri) = text.parse::<LinkUri>() {
            let shown: LinkUri = uri.to_string().parse().unwrap();
            assert!(shown.same_place(&uri), "{shown} is not {uri}");
            assert_eq!(uri.server_name().is_some(), uri.place.tls_host().is_some());
        }
        let joint = if text.contains('?') { '&' } else { '?' };
        let said = |text: String| format!("{:?}", text.parse::<LinkUri>());
        let [one, other] =
            [SECRET, "another"].map(|it| said(format!("{text}{joint}password={it}")));
        assert_eq!(one, other);
    },
    seeds: || {
        seeds(&[
            "tls://[fe80::1%25eth0]:443/?priority=9&sni=cdn.example&maxbackoff=1m30.5s",
            "sockstls://me:a%40b@127.0.0.1:1080/h.onion:2",
            "ws://Relay.Example/a/b%20c?origin=*.example.org",
            "unix:///run/a b.sock",
            "ws://a%26b",
        ])
    },
    words: "tcp:// quic:// wss:// socks:// key= password= %25 %2e xn-- 0x é µs ms",
};
