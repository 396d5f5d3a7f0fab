//! Reading a config file: HJSON, with keys in any case.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, Visitor};

use super::{Config, Loaded, hjson};

const MAX_FILE: u64 = 4 << 20;
/// Further unknown keys are only counted: the file is most likely not a config at all.
const MAX_NAMED_UNKNOWN: usize = 20;

/// Yggdrasil's keys that mean nothing to a node with no TUN device and no admin socket.
const IGNORED: &[&str] = &["AdminListen", "IfMTU", "IfName", "LogLookups"];

pub fn read(path: &Path) -> anyhow::Result<Loaded> {
    let file = path.display();
    let mut loaded = parse(&read_text(path)?).map_err(|fault| anyhow!("{file}:{fault}"))?;
    for warning in &mut loaded.warnings {
        *warning = format!("{file}: {warning}");
    }
    Ok(loaded)
}

pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    let file = path.display();
    ensure!(bytes.len() as u64 <= MAX_FILE, "{file} is over 4 MiB");
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "{file} is not UTF-8 text");
    Ok(text.into_owned())
}

fn parse(text: &str) -> Result<Loaded, String> {
    hjson::from_str(text)
}

impl<'de> Deserialize<'de> for Loaded {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(TopLevel)
    }
}

struct TopLevel;

impl<'de> Visitor<'de> for TopLevel {
    type Value = Loaded;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("keys and values")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Loaded, A::Error> {
        let mut config = Config::default();
        let mut unknown = Vec::new();
        let mut seen = Vec::new();
        while let Some(written) = map.next_key::<String>()? {
            let among = |keys: &[&'static str]| {
                let mut keys = keys.iter().copied();
                keys.find(|key| key.eq_ignore_ascii_case(&written))
            };
            if let Some(key) = among(Config::KEYS) {
                if seen.contains(&key) {
                    return Err(de::Error::custom(format_args!("{key} is set twice")));
                }
                seen.push(key);
                map.next_value_seed(Setting(key, &mut config))?;
                continue;
            }
            map.next_value::<serde_json::Value>()?;
            if among(IGNORED).is_none() {
                unknown.push(written);
            }
        }
        config.fill_blanks();
        let warnings = warn_of(&unknown);
        Ok(Loaded { config, warnings })
    }
}

/// Reads and checks one key's value, so that a fault is placed at the value.
struct Setting<'a>(&'static str, &'a mut Config);

impl<'de> DeserializeSeed<'de> for Setting<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        let Self(key, config) = self;
        config.read(key, value)?;
        let checked = config.check(key);
        checked.map_err(|cause| de::Error::custom(format_args!("{cause:#}")))
    }
}

fn warn_of(unknown: &[String]) -> Vec<String> {
    let (named, others) = unknown.split_at(unknown.len().min(MAX_NAMED_UNKNOWN));
    let named = named.iter().map(|key| {
        let key = format!("{key:.64}");
        format!("unknown key {key:?}; did you mean {:?}?", nearest_key(&key))
    });
    let others = (!others.is_empty()).then(|| format!("more unknown keys: {}", others.len()));
    named.chain(others).collect()
}

fn nearest_key(written: &str) -> &'static str {
    let likeness = |key: &str| strsim::jaro_winkler(&key.to_lowercase(), &written.to_lowercase());
    let keys = Config::KEYS.iter().copied();
    keys.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(text: &str) -> String {
        parse(text).err().expect("the text is faulty")
    }

    #[test]
    fn hjson_reads_with_keys_in_any_case() {
        let text = "# a node\npeers: [\n  tls://127.0.0.1:1\n]\nAPI_PORT: 9012\n\
                    bridge_addr: 127.0.0.2\nListen: null\nIfName: none\ntcp_port: 0\n";
        let Loaded { config, warnings } = parse(text).unwrap();
        assert_eq!(config.peers.len(), 1);
        assert_eq!((config.api_port, config.tcp_port), (9012, 7000));
        assert_eq!(config.bridge_addr, "127.0.0.2");
        assert!(warnings.is_empty(), "{warnings:?}");
    }

    #[test]
    fn the_mesh_keys_read_as_yggdrasil_writes_them() {
        let text = "InterfacePeers: {\n eth0: [\n tcp://127.0.0.1:1\n ]\n}\n\
                    MulticastInterfaces: [\n{\n Regex: .*\n Beacon: true\n Listen: true\n\
                    Port: 0\n Priority: 0\n Password: hunter2\n}\n]\nGroupPassword: hunter2\n";
        let Loaded { config, warnings } = parse(text).unwrap();
        assert_eq!(config.all_peers()[0].interface(), Some("eth0"));
        assert_eq!(config.multicast_interfaces.len(), 1);
        assert!(!format!("{config:?}").contains("hunter2"));
        assert!(warnings.is_empty(), "{warnings:?}");
    }

    #[test]
    fn a_whole_number_may_have_a_point_or_an_exponent() {
        let config = parse("api_port: 9012.0\ninbox_max_bytes: 1e9")
            .unwrap()
            .config;
        assert_eq!(
            (config.api_port, config.inbox_max_bytes),
            (9012, 1_000_000_000)
        );
    }

    #[test]
    fn an_unknown_key_names_the_nearest() {
        let warnings = parse(r#"{"api_prot": 1}"#).unwrap().warnings;
        assert!(warnings[0].contains("\"api_port\""), "{warnings:?}");
    }

    #[test]
    fn a_fault_has_a_place_and_a_cause() {
        for (line, cause) in [
            (r#""api_port": 70000"#, "65535"),
            (r#""api_port": 9002.5"#, "whole number"),
            (r#""prices": {"m": {"input": "1"}}"#, "expected a number"),
            (r#""Peers": ["tls://nowhere"]"#, "port"),
            (r#""Peers": "tls://127.0.0.1:1""#, "list"),
            (r#""MulticastInterfaces": [{"Regex": "("}]"#, "Regex"),
            (r#""MulticastInterfaces": [{"Becon": true}]"#, "Becon"),
            (r#""inbox_allow": ["abc"]"#, "64 hex digits"),
            (r#""services": {"a": {"url": "http://localhost"}}"#, "allow"),
            (r#""router_addr": "ftp://localhost""#, "http"),
            (r#""name": "a", "NAME": "b""#, "twice"),
            (r#""PrivateKeyPath": "no-such.pem""#, "no-such.pem"),
        ] {
            let fault = fault(&format!("{{\n{line},\n\"tcp_port\": 1\n}}"));
            assert!(fault.starts_with("2:"), "{line}: {fault}");
            assert!(fault.contains(cause), "{line}: {fault}");
        }
    }

    #[test]
    fn a_service_has_keys_in_any_case_and_a_fault_names_them() {
        let text = "services: {\n Files: {\n Command: ls\n ARGS: [1.10]\n Allow: [\n*\n]\n}\n}";
        let service = serde_json::json!(parse(text).unwrap().config.services["Files"]);
        assert_eq!(service["args"][0], "1.10");
        assert_eq!(service["allow"][0], "*");
        assert_eq!(
            fault(&text.replace("[1.10]", "-l")),
            "4:8: services.Files.ARGS: expected a list in [brackets]"
        );
    }

    #[test]
    fn a_bad_private_key_is_not_quoted() {
        let fault = fault("{\"PrivateKey\": \"0123456789abcdef\"}");
        assert!(!fault.contains("0123"), "{fault}");
    }

    #[test]
    fn a_sidecar_takes_its_port_from_either_key() {
        for (text, url) in [
            (
                r#"router_addr: "http://127.0.0.1""#,
                "http://127.0.0.1:9003/",
            ),
            (r#"router_addr: "http://[::1]:80/""#, "http://[::1]/"),
            (
                "router_addr: localhost\nrouter_port: 7\n",
                "http://localhost:7/",
            ),
        ] {
            let router = parse(text).unwrap().config.router().unwrap().unwrap();
            assert_eq!(router.url().as_str(), url);
        }
    }
}
