//! Clients for the libraries that need `reqwest`, under the same rules as [`Outbound`].

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use hyper_util::client::legacy::connect::{Connection, HttpInfo};
use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder};
use tower::BoxError;
use tower::util::MapResultLayer;
use url::Host;

use super::outbound::{MAX_IDLE, MAX_ORIGINS};
use super::{Endpoint, Outbound, OutboundError, reach};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;

/// Each is built when it is first needed. `reqwest` tells a resolver no port, and asks it nothing
/// about a literal address, so a guarded client serves one origin, for which both are known.
#[derive(Default)]
pub(super) struct Clients(Mutex<HashMap<String, Client>>);

impl Outbound {
    /// A client for URLs on the server of `endpoint`, and for no others. A guarded one follows
    /// redirects only within that server, and uses no proxy.
    pub async fn client(&self, endpoint: &Endpoint) -> Result<Client, OutboundError> {
        let key = if self.guarded { endpoint.origin() } else { "" };
        if let Some(client) = self.shared.clients.0.lock().get(key) {
            return Ok(client.clone());
        }
        let client = Box::pin(self.build(endpoint)).await?;
        let mut clients = self.shared.clients.0.lock();
        if clients.len() >= MAX_ORIGINS {
            clients.clear();
        }
        Ok(clients.entry(key.to_owned()).or_insert(client).clone())
    }

    async fn build(&self, endpoint: &Endpoint) -> Result<Client, OutboundError> {
        let rules = self.detached();
        let mut builder = Client::builder()
            .tls_backend_preconfigured(Arc::unwrap_or_clone(self.tls().await?))
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(MAX_IDLE)
            .referer(false)
            .connector_layer(MapResultLayer::new(move |made| vet(&rules, made)));
        if self.guarded {
            builder = self.confine(builder, endpoint).await?;
        }
        Ok(builder.build().map_err(io::Error::other)?)
    }

    async fn confine(
        &self,
        builder: ClientBuilder,
        endpoint: &Endpoint,
    ) -> Result<ClientBuilder, OutboundError> {
        let (host, port) = endpoint.host_and_port();
        if !matches!(endpoint.url().host(), Some(Host::Domain(_))) {
            reach::resolve(&self.shared.allowed, host, port).await?;
        }
        let origin = endpoint.url().origin();
        let redirects = Policy::custom(move |attempt| {
            if attempt.url().origin() != origin {
                attempt.error("the server redirects to another server, which is not followed")
            } else if attempt.previous().len() > MAX_REDIRECTS {
                attempt.error("too many redirects")
            } else {
                attempt.follow()
            }
        });
        let resolver = Arc::new(Resolver(self.detached(), port));
        Ok(builder
            .no_proxy()
            .redirect(redirects)
            .dns_resolver(resolver))
    }
}

fn vet<C: Connection>(rules: &Outbound, made: Result<C, BoxError>) -> Result<C, BoxError> {
    let connection = made?;
    let mut extras = http::Extensions::new();
    connection.connected().get_extras(&mut extras);
    match extras.get::<HttpInfo>() {
        Some(ends) if !rules.is_own(ends.local_addr(), ends.remote_addr()) => Ok(connection),
        Some(_) => Err(OutboundError::OwnListener.into()),
        None => Err("the connection closed as it opened".into()),
    }
}

struct Resolver(Outbound, u16);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (rules, port) = (self.0.clone(), self.1);
        Box::pin(async move {
            let open = reach::resolve(&rules.shared.allowed, name.as_str(), port).await?;
            Ok(Box::new(open.into_iter()) as Addrs)
        })
    }
}
