//! The part of a URI that says where a link goes, and over what.

use std::fmt;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::{Address, Problem};

const ESCAPED_IN_FILE: &AsciiSet = &CONTROLS.add(b' ').add(b'#').add(b'%').add(b'&').add(b'?');

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Tcp {
        address: Address,
        tls: bool,
    },
    Quic(Address),
    WebSocket {
        address: Address,
        /// As written, without the first slash.
        path: String,
        tls: bool,
    },
    Socks {
        proxy: Address,
        target: Address,
        tls: bool,
    },
    Unix(String),
}

impl Place {
    /// `path` comes without its first slash.
    pub(super) fn parse(scheme: &str, authority: &str, path: &str) -> Result<Self, Problem> {
        let tls = matches!(scheme, "tls" | "wss" | "sockstls");
        let address = |default_port| Address::parse(authority, default_port);
        match scheme {
            "tcp" | "tls" | "quic" if !path.is_empty() => Err(Problem::ExtraPart),
            // A path is shown and sent, so options that lack their `?` must not end up in it.
            _ if path.contains('&') => Err(Problem::Path),
            "tcp" | "tls" => address(None).map(|address| Self::Tcp { address, tls }),
            "quic" => address(None).map(Self::Quic),
            "ws" | "wss" if !path.bytes().all(|it| it.is_ascii_graphic()) => Err(Problem::Path),
            "ws" | "wss" => Ok(Self::WebSocket {
                address: address(Some(if tls { 443 } else { 80 }))?,
                path: path.to_owned(),
                tls,
            }),
            "socks" | "sockstls" => {
                let target = Address::parse(path.trim_end_matches('/'), None).ok();
                let target = target.filter(|target| target.zone.is_none());
                Ok(Self::Socks {
                    proxy: address(None)?,
                    target: target.ok_or(Problem::Shape("socks://PROXY:PORT/HOST:PORT"))?,
                    tls,
                })
            }
            "unix" => match percent_decode_str(path).decode_utf8() {
                Ok(path) if authority.is_empty() && !path.is_empty() => {
                    Ok(Self::Unix(format!("/{path}")))
                }
                _ => Err(Problem::Shape("unix:///ABSOLUTE/PATH")),
            },
            _ => Err(Problem::Scheme(scheme.to_owned())),
        }
    }

    pub fn scheme(&self) -> &'static str {
        match self {
            Self::Tcp { tls: false, .. } => "tcp",
            Self::Tcp { tls: true, .. } => "tls",
            Self::Quic(_) => "quic",
            Self::WebSocket { tls: false, .. } => "ws",
            Self::WebSocket { tls: true, .. } => "wss",
            Self::Socks { tls: false, .. } => "socks",
            Self::Socks { tls: true, .. } => "sockstls",
            Self::Unix(_) => "unix",
        }
    }

    /// The host that TLS is spoken with, if it is spoken.
    pub(super) fn tls_host(&self) -> Option<&str> {
        match self {
            Self::Tcp { address, tls } | Self::WebSocket { address, tls, .. } => {
                tls.then_some(&address.host)
            }
            Self::Quic(address) => Some(&address.host),
            Self::Socks { target, tls, .. } => tls.then_some(&target.host),
            Self::Unix(_) => None,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://", self.scheme())?;
        match self {
            Self::WebSocket { address, path, .. } if !path.is_empty() => {
                write!(f, "{address}/{path}")
            }
            Self::Tcp { address, .. } | Self::Quic(address) | Self::WebSocket { address, .. } => {
                address.fmt(f)
            }
            Self::Socks { proxy, target, .. } => write!(f, "{proxy}/{target}"),
            Self::Unix(path) => utf8_percent_encode(path, ESCAPED_IN_FILE).fmt(f),
        }
    }
}
