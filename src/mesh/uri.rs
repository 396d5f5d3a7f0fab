//! The URIs of peers and listeners.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::pki_types::ServerName;
use serde::{Deserialize, Deserializer};
use url::{Host, Url};

use super::proto::hello::MAX_PASSWORD_LEN;
use crate::identity::PeerId;

const MIN_MAX_BACKOFF: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scheme {
    Tcp,
    Tls,
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tcp => "tcp",
            Self::Tls => "tls",
        })
    }
}

/// Where to dial or listen, and how: `tls://host:port?key=HEX&password=TEXT`.
///
/// It is always shown without its options, so that a password reaches no log.
#[derive(Clone, PartialEq)]
pub struct LinkUri {
    pub(super) scheme: Scheme,
    /// A name or an IP address, without brackets.
    host: String,
    pub(super) port: u16,
    pub(super) pinned_keys: Vec<PeerId>,
    pub(super) password: Vec<u8>,
    pub(super) priority: u8,
    sni: Option<ServerName<'static>>,
    pub(super) max_backoff: Option<Duration>,
}

/// A URI that cannot be used. The message never shows a password.
#[derive(Debug, thiserror::Error)]
#[error("invalid link URI {shown:?}: {problem}")]
pub struct InvalidUri {
    shown: String,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("expected tls://HOST:PORT or tcp://HOST:PORT")]
    Form,
    #[error("{0}")]
    Syntax(#[from] url::ParseError),
    #[error("{0}:// links are not supported; use tls:// or tcp://")]
    Scheme(String),
    #[error("the port is missing")]
    NoPort,
    #[error("a user name, path or #fragment has no meaning here (in a password, write # as %23)")]
    ExtraPart,
    #[error("an option has no value (in a password, write & as %26)")]
    NoValue,
    #[error("unknown option `{0}`; the options are key, password, priority, sni and maxbackoff")]
    UnknownOption(String),
    #[error("the option `{0}` is only for {1}")]
    Misplaced(&'static str, &'static str),
    #[error("the option `{0}` must be {1}")]
    Value(&'static str, &'static str),
}

impl LinkUri {
    pub(super) fn socket_address(&self) -> (&str, u16) {
        (&self.host, self.port)
    }

    /// Whether the two differ in their options at most.
    pub fn same_place(&self, other: &Self) -> bool {
        self.scheme == other.scheme && self.socket_address() == other.socket_address()
    }

    /// The name for TLS. An address stands for "none": it is never sent.
    pub(super) fn server_name(&self, address: IpAddr) -> ServerName<'static> {
        let of_host = || ServerName::try_from(self.host.clone()).ok();
        (self.sni.clone().or_else(of_host)).unwrap_or(address.into())
    }

    /// An option that is set, and that a listener could not honour.
    pub(super) fn dial_only_option(&self) -> Option<&'static str> {
        let options = [
            ("key", !self.pinned_keys.is_empty()),
            ("sni", self.sni.is_some()),
            ("maxbackoff", self.max_backoff.is_some()),
        ];
        (options.into_iter()).find_map(|(name, is_set)| is_set.then_some(name))
    }

    fn parse(text: &str) -> Result<Self, Problem> {
        let (scheme, _) = text.split_once("://").ok_or(Problem::Form)?;
        let scheme = match &*scheme.to_ascii_lowercase() {
            "tcp" => Scheme::Tcp,
            "tls" => Scheme::Tls,
            name if name.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
                return Err(Problem::Scheme(name.to_owned()));
            }
            _ => return Err(Problem::Form),
        };
        let url = Url::parse(text)?;
        let has_user = !url.username().is_empty() || url.password().is_some();
        if has_user || !matches!(url.path(), "" | "/") || url.fragment().is_some() {
            return Err(Problem::ExtraPart);
        }
        let mut uri = Self {
            scheme,
            host: match url.host().ok_or(Problem::Form)? {
                Host::Ipv6(address) => address.to_string(),
                host => host.to_string(),
            },
            port: url.port().ok_or(Problem::NoPort)?,
            pinned_keys: Vec::new(),
            password: Vec::new(),
            priority: 0,
            sni: None,
            max_backoff: None,
        };
        let options = url.query().unwrap_or_default().split('&');
        for option in options.filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').ok_or(Problem::NoValue)?;
            uri.set(name, percent_decode_str(&value.replace('+', " ")).collect())?;
        }
        Ok(uri)
    }

    fn set(&mut self, name: &str, value: Vec<u8>) -> Result<(), Problem> {
        let text = String::from_utf8_lossy(&value);
        match name {
            "key" => {
                let invalid = Problem::Value("key", "64 hex digits");
                self.pinned_keys.push(text.parse().or(Err(invalid))?);
            }
            "password" if value.len() > MAX_PASSWORD_LEN => {
                return Err(Problem::Value("password", "at most 64 bytes long"));
            }
            "password" => self.password = value,
            "priority" => {
                let invalid = Problem::Value("priority", "a number from 0 to 255");
                self.priority = text.parse().or(Err(invalid))?;
            }
            "sni" if self.scheme != Scheme::Tls => {
                return Err(Problem::Misplaced("sni", "tls:// peers"));
            }
            "sni" => {
                let invalid = Problem::Value("sni", "a host name");
                self.sni = Some(text.into_owned().try_into().or(Err(invalid))?);
            }
            "maxbackoff" => {
                let invalid =
                    Problem::Value("maxbackoff", "at least 5s, written like 30s or 1h30m");
                let pause = parse_duration(&text).filter(|pause| *pause >= MIN_MAX_BACKOFF);
                self.max_backoff = Some(pause.ok_or(invalid)?);
            }
            "origin" => return Err(Problem::Misplaced("origin", "ws:// listeners")),
            _ => return Err(Problem::UnknownOption(name.to_owned())),
        }
        Ok(())
    }
}

/// Reads a duration as Go writes it: `90s`, `1.5m`, `1h30m`.
fn parse_duration(mut text: &str) -> Option<Duration> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut seconds = 0.0;
    while !text.is_empty() {
        let (number, rest) = text.split_at(text.find(|c| !is_numeric(c))?);
        let (unit, rest) = rest.split_at(rest.find(is_numeric).unwrap_or(rest.len()));
        let scale = match unit {
            "h" => 3600.0,
            "m" => 60.0,
            "s" => 1.0,
            "ms" => 1e-3,
            "us" | "µs" => 1e-6,
            "ns" => 1e-9,
            _ => return None,
        };
        seconds += number.parse::<f64>().ok()? * scale;
        text = rest;
    }
    Duration::try_from_secs_f64(seconds).ok()
}

/// The part of any text that is safe to quote: no options, and nothing up to an `@`.
fn redact(text: &str) -> String {
    let before_options = text.split(['?', '&', '#', ';', '=']).next().unwrap_or("");
    let (scheme, rest) = before_options.split_at(before_options.find("://").map_or(0, |at| at + 3));
    match text.contains('@') {
        true => format!("{scheme}…"),
        false => format!("{scheme}{rest}"),
    }
}

impl FromStr for LinkUri {
    type Err = InvalidUri;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text.trim()).map_err(|problem| InvalidUri {
            shown: redact(text),
            problem,
        })
    }
}

impl<'de> Deserialize<'de> for LinkUri {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(serde::de::Error::custom)
    }
}

impl fmt::Display for LinkUri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, host, port) = (self.scheme, &self.host, self.port);
        match host.contains(':') {
            true => write!(f, "{scheme}://[{host}]:{port}"),
            false => write!(f, "{scheme}://{host}:{port}"),
        }
    }
}

impl fmt::Debug for LinkUri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn every_option_is_read() {
        let key = PeerId([7; 32]);
        let options = "password=a+b%26%ff&priority=9&sni=cdn.example&maxbackoff=1m30.5s";
        let uri: LinkUri = format!("TLS://[::1]:443/?key={key}&{options}")
            .parse()
            .unwrap();
        assert_eq!((uri.socket_address(), uri.priority), (("::1", 443), 9));
        assert_eq!(
            (&*uri.pinned_keys, &*uri.password),
            (&[key][..], &b"a b&\xff"[..])
        );
        assert_eq!(uri.max_backoff, Some(Duration::from_millis(90_500)));
        assert_eq!(
            uri.server_name([127, 0, 0, 1].into()).to_str(),
            "cdn.example"
        );
        assert_eq!(format!("{uri} {uri:?}"), "tls://[::1]:443 tls://[::1]:443");
    }

    #[test]
    fn errors_name_the_cause_and_never_the_password() {
        let long = format!("tcp://h:1?password={}", "hunter2".repeat(10));
        for (text, cause) in [
            ("h:1?password=hunter2", "expected tls://"),
            ("quic://h:1?password=hunter2", "quic://"),
            ("socks://me:hunter2@h:1/h:2", "socks://"),
            ("tcp://me:hunter2@h:1", "user name"),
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
            ("tcp://h:1?sni=h", "`sni`"),
            (&long, "64 bytes"),
        ] {
            let error = text.parse::<LinkUri>().unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
            assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn whatever_parses_is_shown_as_the_same_place(
            text in r"t(cp|ls)://[a-c1.%é\[\]:]{0,4}:[0-9]{0,5}(\?(maxbackoff|sni)=[0-9.hmsµ]{0,5})?"
        ) {
            if let Ok(uri) = text.parse::<LinkUri>() {
                prop_assert!(uri.to_string().parse::<LinkUri>().unwrap().same_place(&uri));
            }
        }
    }
}
