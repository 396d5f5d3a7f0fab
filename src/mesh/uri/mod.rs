//! The URIs of peers and listeners.

mod address;
#[cfg(test)]
pub mod fuzz;
mod place;
#[cfg(test)]
mod tests;

use std::fmt;
use std::net::Ipv4Addr;
use std::str::FromStr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::pki_types::ServerName;
use serde::{Deserialize, Deserializer};

pub use self::address::{Address, interface_index};
pub use self::place::Place;
use super::proto::hello::MAX_PASSWORD_LEN;
use crate::identity::PeerId;

const MIN_MAX_BACKOFF: Duration = Duration::from_secs(5);

/// Where to dial or listen, and how: `tls://host:port?key=HEX&password=TEXT`.
///
/// It is always shown without its options and credentials, so that a password reaches no log.
#[derive(Clone, PartialEq)]
pub struct LinkUri {
    pub(super) place: Place,
    /// The only interface through which to dial.
    pub(super) interface: Option<String>,
    /// The user name and password for a SOCKS proxy.
    pub(super) credentials: Option<(String, String)>,
    pub(super) pinned_keys: Vec<PeerId>,
    pub(super) password: Vec<u8>,
    pub(super) priority: u8,
    sni: Option<ServerName<'static>>,
    pub(super) max_backoff: Option<Duration>,
    /// Patterns for the sites whose pages may open a WebSocket.
    pub(super) origins: Vec<String>,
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
    #[error("expected {0}")]
    Shape(&'static str),
    #[error("unknown scheme {0}://; use tls, tcp, quic, ws, wss, socks, sockstls or unix")]
    Scheme(String),
    #[error("invalid host (an IPv6 address goes in brackets)")]
    Host,
    #[error("invalid port")]
    Port,
    #[error("the port is missing")]
    NoPort,
    #[error("invalid path (options follow a ?, and a space or & must be percent-encoded)")]
    Path,
    #[error("a user name, path or #fragment has no meaning here (in a password, write # as %23)")]
    ExtraPart,
    #[error("a proxy's user name and password must each be 1 to 255 bytes of text")]
    Credentials,
    #[error("an option has no value (in a password, write & as %26)")]
    NoValue,
    #[error(
        "unknown option `{0}`; the options are key, password, priority, sni, maxbackoff and origin"
    )]
    UnknownOption(String),
    #[error("the option `{0}` is only for {1}")]
    Misplaced(&'static str, &'static str),
    #[error("the option `{0}` must be {1}")]
    Value(&'static str, &'static str),
    #[error("a Unix socket is not reached through an interface")]
    Interface,
}

impl LinkUri {
    pub(super) fn new(place: Place) -> Self {
        Self {
            place,
            interface: None,
            credentials: None,
            pinned_keys: Vec::new(),
            password: Vec::new(),
            priority: 0,
            sni: None,
            max_backoff: None,
            origins: Vec::new(),
        }
    }

    /// The same peer, to be dialled only through this interface.
    pub fn through(mut self, interface: &str) -> Self {
        self.interface = Some(interface.to_owned());
        self
    }

    pub fn interface(&self) -> Option<&str> {
        self.interface.as_deref()
    }

    /// Whether the two are shown alike.
    pub fn same_place(&self, other: &Self) -> bool {
        self.place == other.place
    }

    /// One place may be dialled through several interfaces.
    pub(super) fn same_peer(&self, other: &Self) -> bool {
        self.same_place(other) && self.interface == other.interface
    }

    /// The name for TLS, if the link has TLS. An address stands for "none": it is never sent.
    pub(super) fn server_name(&self) -> Option<ServerName<'static>> {
        let host = ServerName::try_from(self.place.tls_host()?.to_owned()).ok();
        Some((self.sni.clone().or(host)).unwrap_or(Ipv4Addr::UNSPECIFIED.into()))
    }

    /// Refuses what a dialler could not honour.
    pub fn check_as_peer(&self) -> Result<(), InvalidUri> {
        if !self.origins.is_empty() {
            return Err(self.invalid(Problem::Misplaced("origin", "ws:// listeners")));
        }
        if self.interface.is_some() && matches!(self.place, Place::Unix(_)) {
            return Err(self.invalid(Problem::Interface));
        }
        Ok(())
    }

    /// Refuses the options that a listener could not honour.
    pub(super) fn check_as_listener(&self) -> Result<(), InvalidUri> {
        let options = [
            ("key", !self.pinned_keys.is_empty()),
            ("sni", self.sni.is_some()),
            ("maxbackoff", self.max_backoff.is_some()),
        ];
        match options.into_iter().find(|(_, is_set)| *is_set) {
            Some((name, _)) => Err(self.invalid(Problem::Misplaced(name, "peers, not listeners"))),
            None => Ok(()),
        }
    }

    fn invalid(&self, problem: Problem) -> InvalidUri {
        let shown = self.to_string();
        InvalidUri { shown, problem }
    }

    fn parse(text: &str) -> Result<Self, Problem> {
        let is_name = |scheme: &str| scheme.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let parts = text.split_once("://").filter(|(scheme, _)| is_name(scheme));
        let (scheme, rest) = parts.ok_or(Problem::Shape("tls://HOST:PORT or the like"))?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (user, authority) = authority.rsplit_once('@').unwrap_or(("", authority));

        let mut uri = Self::new(Place::parse(&scheme.to_ascii_lowercase(), authority, path)?);
        if text.contains('#') || !(user.is_empty() || matches!(uri.place, Place::Socks { .. })) {
            return Err(Problem::ExtraPart);
        }
        if !user.is_empty() {
            uri.credentials = Some(parse_credentials(user).ok_or(Problem::Credentials)?);
        }
        for option in query.split('&').filter(|option| !option.is_empty()) {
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
            "sni" if self.place.tls_host().is_none() => {
                return Err(Problem::Misplaced(
                    "sni",
                    "tls, quic, wss and sockstls peers",
                ));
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
            "origin" if self.place.scheme() != "ws" => {
                return Err(Problem::Misplaced("origin", "ws:// listeners"));
            }
            "origin" if text.is_empty() => {
                return Err(Problem::Value("origin", "a pattern such as *.example.org"));
            }
            "origin" => self.origins.push(text.to_ascii_lowercase()),
            _ => return Err(Problem::UnknownOption(name.to_owned())),
        }
        Ok(())
    }
}

fn parse_credentials(text: &str) -> Option<(String, String)> {
    let decode = |part| {
        let part = percent_decode_str(part).decode_utf8().ok()?;
        (1..=255).contains(&part.len()).then(|| part.into_owned())
    };
    let (user, password) = text.split_once(':')?;
    decode(user).zip(decode(password))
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
        fmt::Display::fmt(&self.place, f)
    }
}

impl fmt::Debug for LinkUri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
