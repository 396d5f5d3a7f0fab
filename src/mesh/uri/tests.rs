use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn uri(text: &str) -> LinkUri {
    text.parse().unwrap()
}

#[test]
fn every_option_is_read() {
    let key = PeerId([7; 32]);
    let options = "password=a+b%26%ff&priority=9&sni=cdn.example&maxbackoff=1m30.5s";
    let uri = uri(&format!("TLS://[::1]:443/?key={key}&{options}"));
    assert_eq!((&*uri.pinned_keys, uri.priority), (&[key][..], 9));
    assert_eq!(uri.password, b"a b&\xff");
    assert_eq!(uri.max_backoff, Some(Duration::from_millis(90_500)));
    assert_eq!(uri.server_name().unwrap().to_str(), "cdn.example");
    assert_eq!(format!("{uri} {uri:?}"), "tls://[::1]:443 tls://[::1]:443");
}

#[test]
fn each_kind_is_shown_in_one_form_and_without_secrets() {
    for (text, shown) in [
        ("wss://Relay.Example", "wss://relay.example:443"),
        ("ws://h/?password=hunter2", "ws://h:80"),
        ("wss://h:8443/a/b%20c", "wss://h:8443/a/b%20c"),
        ("quic://[0::1]:1", "quic://[::1]:1"),
        ("tls://[fe80::1%eth0]:1", "tls://[fe80::1%25eth0]:1"),
        ("tcp://[fe80::1%25eth0.5]:1", "tcp://[fe80::1%25eth0.5]:1"),
        ("socks://me:hunter2@p:1/h.onion:2", "socks://p:1/h.onion:2"),
        ("sockstls://p:1/[::1]:2/", "sockstls://p:1/[::1]:2"),
        ("unix:///run/a b.sock?priority=1", "unix:///run/a%20b.sock"),
    ] {
        assert_eq!(uri(text).to_string(), shown);
        assert!(uri(shown).same_place(&uri(text)), "{text}");
    }
    let proxied = uri("sockstls://a%40b:c%3A:d@p:1/target.example:2");
    assert_eq!(proxied.credentials, Some(("a@b".into(), "c::d".into())));
    assert_eq!(proxied.server_name().unwrap().to_str(), "target.example");
}

#[test]
fn errors_name_the_cause_and_never_the_password() {
    let long = format!("tcp://h:1?password={}", "hunter2".repeat(10));
    for (text, cause) in [
        ("h:1?password=hunter2", "expected tls://"),
        ("udp://h:1?password=hunter2", "udp://"),
        ("socks://me:hunter2@h:1", "PROXY:PORT/HOST:PORT"),
        ("socks://me:hunter2/x@h:1/h:2", "invalid port"),
        ("socks://hunter2@h:1/h:2", "user name and password"),
        ("unix://run/socket?password=hunter2", "ABSOLUTE"),
        ("tcp://me:hunter2@h:1", "user name"),
        ("wss://me:hunter2@h", "user name"),
        ("wss://h&password=hunter2", "invalid host"),
        ("wss://h/path&password=hunter2", "invalid path"),
        ("tls://[fe80::1%]:1", "invalid host"),
        ("tls://h?password=hunter2", "port is missing"),
        ("tls://h:99999?password=hunter2", "invalid port"),
        ("tls://h:1&password=hunter2", "invalid port"),
        ("tls://h:1?password=a#hunter2", "%23"),
        ("tls://h:1?password=a&hunter2", "%26"),
        ("tls://h:1?pasword=hunter2", "`pasword`"),
        ("tls://h:1?key=hunter2", "`key`"),
        ("tls://h:1?priority=256", "`priority`"),
        ("tls://h:1?maxbackoff=4s", "`maxbackoff`"),
        ("tls://h:1?maxbackoff=30", "`maxbackoff`"),
        ("tls://h:1?origin=*", "`origin`"),
        ("ws://h:1?origin=", "`origin`"),
        ("tcp://h:1?sni=h", "`sni`"),
        ("ws://h:1?sni=h", "`sni`"),
        (&long, "64 bytes"),
    ] {
        let error = text.parse::<LinkUri>().unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn whatever_parses_is_shown_as_the_same_place(
        scheme in "tcp|tls|quic|wss?|socks|unix",
        host in r"[a-c1.%é\[\]:@]{0,4}|\[::1%[25a%é]{0,4}\]",
        rest in r"(:[0-9]{0,5})?(/[a%26é/ ]{0,4}(:1)?)?(\?(maxbackoff|sni)=[0-9.hmsµ]{0,5})?",
    ) {
        (fuzz::URIS.check)(format!("{scheme}://{host}{rest}").as_bytes());
    }
}
