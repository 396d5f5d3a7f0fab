use std::net::IpAddr;
use std::sync::Arc;

use http::request::Parts;
use http::uri::Authority;
use http::{HeaderMap, StatusCode, Uri, header};

use super::{Caller, Class, Keyring, LocalClient, OperatorKey, Principal, PrincipalKind};
use crate::config::{Cidr, Config};
use crate::identity::PeerId;
use crate::web::{Problem, headers, path};

/// An extension on a request that came with `X-API-Key`, which the guard has since removed.
#[derive(Clone, Copy)]
pub struct ApiKeyHeader;

/// Decides, for every request, who is calling and whether its route is open to them.
pub struct Guard {
    key: OperatorKey,
    keyrings: Vec<Arc<dyn Keyring>>,
    trusted_clients: Vec<Cidr>,
    allowed_hosts: Vec<String>,
}

impl Guard {
    pub fn new(config: &Config, key: OperatorKey, keyrings: Vec<Arc<dyn Keyring>>) -> Self {
        let hosts = config.allowed_hosts.iter().chain([&config.bridge_addr]);
        // An entry may be written as a name, with a port, or as a whole origin.
        let host_of = |entry: &String| match entry.parse::<Uri>() {
            Ok(uri) => uri.host().unwrap_or(entry).to_owned(),
            Err(_) => format!("[{entry}]"),
        };
        Self {
            key,
            keyrings,
            trusted_clients: config.trusted_clients.clone(),
            allowed_hosts: hosts.map(host_of).collect(),
        }
    }

    /// Admits a peer that holds the grant for this route. A key gives it nothing more, but an
    /// environment's token confines it as it would a local caller.
    pub async fn admit_granted(
        &self,
        peer: PeerId,
        request: &mut Parts,
    ) -> Result<Caller, Problem> {
        let holder = self.take_issued_key(&mut request.headers).await?;
        if let Some(holder) = holder.filter(|holder| holder.kind == PrincipalKind::Environment) {
            confine_token(&holder, request.uri.path())?;
            request.extensions.insert(holder);
        }
        Ok(Caller::Peer(peer))
    }

    /// Admits only the holder of an issued key, and only to a keyed route.
    pub async fn admit_key(&self, request: &mut Parts) -> Result<Caller, Problem> {
        let holder = self.take_issued_key(&mut request.headers).await?;
        let holder = holder.filter(|_| Class::of(request.uri.path()).is_keyed());
        admit_holder(holder.ok_or_else(no_key)?, request)
    }

    /// Whom the request's key stands for, if a part of this node issued it. Such a key is removed,
    /// so that it reaches no peer or backend.
    async fn take_issued_key(&self, fields: &mut HeaderMap) -> Result<Option<Principal>, Problem> {
        let mut found = None;
        for name in ["x-api-key", "authorization"] {
            let key = headers::text(fields, name).and_then(|value| value.rsplit(' ').next());
            let Some(key) = key.filter(|key| key.starts_with("ak_")) else {
                continue;
            };
            for keyring in &self.keyrings {
                if let Some(holder) = keyring.holder(key).await? {
                    found.get_or_insert(holder);
                    fields.remove(name);
                    break;
                }
            }
        }
        Ok(found)
    }

    pub async fn admit_local(
        &self,
        client: &LocalClient,
        request: &mut Parts,
    ) -> Result<Caller, Problem> {
        let class = Class::of(request.uri.path());
        if class == Class::Platform && request.headers.contains_key("x-api-key") {
            request.extensions.insert(ApiKeyHeader);
        }
        if self.key.take_from(&mut request.headers) {
            return Ok(Caller::Operator);
        }
        let holder = self.take_issued_key(&mut request.headers).await?;
        if let Some(holder) = holder.filter(|_| class.is_keyed()) {
            return admit_holder(holder, request);
        }
        let headers = &request.headers;
        self.refuse_foreign_pages(client, headers)?;
        // Another site may send the browser to these, as an OAuth provider does.
        if class == Class::Open || class.is_keyed() && Class::is_keyless(request.uri.path()) {
            return Ok(Caller::Anonymous);
        }
        if headers::text(headers, "sec-fetch-site") == Some("cross-site") {
            return Err(Problem::forbidden("cross-site requests are refused"));
        }
        // Behind a proxy, the socket's owner is the proxy and says nothing of the caller.
        let direct =
            !headers.contains_key(header::FORWARDED) && !headers.contains_key("x-forwarded-for");
        match class {
            Class::Open | Class::Platform | Class::Sandbox => return Err(no_key()),
            Class::Bridge => {
                refuse_unmarked_browsers(headers)?;
                let trusted = |net: &Cidr| net.0.contains(&client.remote_ip());
                // Any account can read a ticket in the browser's command line.
                let is_trusted = self.trusted_clients.iter().any(trusted)
                    && path::below(request.uri.path(), "/sign-in").is_none();
                if direct && client.may_be_user() || is_trusted {
                    return Ok(Caller::Local);
                }
            }
            Class::Mesh | Class::Terminals | Class::Operator => {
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
        Ok(())
    }

    fn is_ours(&self, client: &LocalClient, host: &str) -> bool {
        let is_host = |name: &String| name.eq_ignore_ascii_case(host);
        is_loopback(host)
            || address_in(host) == Some(client.local_ip())
            || self.allowed_hosts.iter().any(is_host)
    }
}

fn admit_holder(holder: Principal, request: &mut Parts) -> Result<Caller, Problem> {
    confine_token(&holder, request.uri.path())?;
    request.extensions.insert(holder);
    Ok(Caller::Keyed)
}

fn confine_token(holder: &Principal, target: &str) -> Result<(), Problem> {
    if holder.kind == PrincipalKind::Environment && path::below(target, "/api/env").is_none() {
        return Err(Problem::forbidden(
            "this token opens only its own environment's service",
        ));
    }
    Ok(())
}

fn no_key() -> Problem {
    Problem::new(
        StatusCode::UNAUTHORIZED,
        "this route needs a valid key in X-API-Key or Authorization: `sapwood key` prints the \
         operator's",
    )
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
