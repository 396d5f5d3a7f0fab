use std::net::IpAddr;

use http::request::Parts;
use http::uri::Authority;
use http::{HeaderMap, StatusCode, Uri, header};

use super::{Caller, Class, LocalClient, OperatorKey};
use crate::config::{Cidr, Config};
use crate::identity::PeerId;
use crate::web::{Problem, headers};

/// Decides, for every request, who is calling and whether its route is open to them.
pub struct Guard {
    key: OperatorKey,
    trusted_clients: Vec<Cidr>,
    allowed_hosts: Vec<String>,
}

impl Guard {
    pub fn new(config: &Config, key: OperatorKey) -> Self {
        let hosts = config.allowed_hosts.iter().chain([&config.bridge_addr]);
        // An entry may be written as a name, with a port, or as a whole origin.
        let host_of = |entry: &String| match entry.parse::<Uri>() {
            Ok(uri) => uri.host().unwrap_or(entry).to_owned(),
            Err(_) => format!("[{entry}]"),
        };
        Self {
            key,
            trusted_clients: config.trusted_clients.clone(),
            allowed_hosts: hosts.map(host_of).collect(),
        }
    }

    pub fn admit_peer(&self, peer: PeerId, request: &Parts) -> Result<Caller, Problem> {
        match Class::of(request.uri.path()) {
            Class::Mesh => Ok(Caller::Peer(peer)),
            Class::Bridge | Class::Operator => {
                Err(Problem::forbidden("this route is not open to peers"))
            }
        }
    }

    pub async fn admit_local(
        &self,
        client: &LocalClient,
        request: &mut Parts,
    ) -> Result<Caller, Problem> {
        if self.key.take_from(&mut request.headers) {
            return Ok(Caller::Operator);
        }
        let headers = &request.headers;
        self.refuse_foreign_pages(client, headers)?;
        // Behind a proxy, the socket's owner is the proxy and says nothing of the caller.
        let direct =
            !headers.contains_key(header::FORWARDED) && !headers.contains_key("x-forwarded-for");
        match Class::of(request.uri.path()) {
            Class::Bridge => {
                refuse_unmarked_browsers(headers)?;
                let trusted = |net: &Cidr| net.0.contains(&client.remote_ip());
                if direct && client.may_be_user() || self.trusted_clients.iter().any(trusted) {
                    return Ok(Caller::Local);
                }
            }
            Class::Mesh | Class::Operator => {
                refuse_unmarked_browsers(headers)?;
                refuse_other_origins(headers)?;
                if direct && client.is_operator().await {
                    return Ok(Caller::Operator);
                }
            }
        }
        Err(Problem::new(
            StatusCode::UNAUTHORIZED,
            "this route needs the operator's key: send what `sapwood key` prints in X-API-Key, \
             or call from the account that runs the node. Bridge routes also admit the networks \
             in `trusted_clients`",
        ))
    }

    /// Any web page can make a browser call a local port, and by DNS rebinding read the answer.
    fn refuse_foreign_pages(
        &self,
        client: &LocalClient,
        headers: &HeaderMap,
    ) -> Result<(), Problem> {
        let refuse = |what: &str| {
            Err(Problem::forbidden(format_args!(
                "this {what} is not loopback, the node's address or in `allowed_hosts`"
            )))
        };
        for host in headers.get_all(header::HOST) {
            let host = Authority::try_from(host.as_bytes());
            if !host.is_ok_and(|host| self.is_ours(client, host.host())) {
                return refuse("Host");
            }
        }
        for origin in headers.get_all(header::ORIGIN) {
            let origin = Uri::try_from(origin.as_bytes()).ok();
            let origin = origin.filter(|origin| origin.scheme().is_some());
            if !origin.is_some_and(|origin| self.is_ours(client, origin.host().unwrap_or(""))) {
                return refuse("Origin");
            }
        }
        if headers::text(headers, "sec-fetch-site") == Some("cross-site") {
            return Err(Problem::forbidden("cross-site requests are refused"));
        }
        Ok(())
    }

    fn is_ours(&self, client: &LocalClient, host: &str) -> bool {
        let is_host = |name: &String| name.eq_ignore_ascii_case(host);
        is_loopback(host)
            || address_in(host) == Some(client.local_ip())
            || self.allowed_hosts.iter().any(is_host)
    }
}

fn address_in(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

fn is_loopback(host: &str) -> bool {
    address_in(host).is_some_and(|ip| ip.is_loopback()) || host.eq_ignore_ascii_case("localhost")
}

/// Browsers send `Sec-Fetch-Site` only to loopback and over `https`, and an image tag sends no
/// `Origin`. At any other address, such as `0.0.0.0`, only a `Referer` shows whose page is calling.
fn refuse_unmarked_browsers(headers: &HeaderMap) -> Result<(), Problem> {
    let agent = headers.get(header::USER_AGENT);
    let is_browser = agent.is_some_and(|agent| agent.as_bytes().starts_with(b"Mozilla/"));
    if !is_browser || headers.contains_key("sec-fetch-site") || headers.contains_key(header::ORIGIN)
    {
        return Ok(());
    }
    let authority_in = |name| {
        let uri = Uri::try_from(headers.get(name)?.as_bytes()).ok()?;
        uri.into_parts().authority
    };
    let referer = authority_in(header::REFERER);
    match authority_in(header::HOST) {
        Some(host) if is_loopback(host.host()) || referer.as_ref() == Some(&host) => Ok(()),
        _ => Err(Problem::forbidden(
            "at this address a browser does not say which site is calling: \
             use localhost or https, or send the operator's key",
        )),
    }
}

/// A page on another local port is not foreign, but it is not the operator either.
fn refuse_other_origins(headers: &HeaderMap) -> Result<(), Problem> {
    let site = headers::text(headers, "sec-fetch-site");
    let own_origin = headers::text(headers, header::ORIGIN).is_none_or(|origin| {
        origin.split_once("://").map(|(_, host)| host) == headers::text(headers, header::HOST)
    });
    if own_origin && matches!(site, None | Some("same-origin" | "none")) {
        return Ok(());
    }
    Err(Problem::forbidden(
        "without a key, a browser may call this route only from the node's own origin",
    ))
}
