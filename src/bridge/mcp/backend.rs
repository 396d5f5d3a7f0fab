//! Sending requests to a published server on a peer's behalf.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::response::Response;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, Uri};

use crate::access::{Endpoint, Outbound};
use crate::bridge::relay;
use crate::config::ServiceConfig;
use crate::identity::PeerId;
use crate::transport::MCP_ROUTE;
use crate::web::{self, Problem, headers, path};

const GOODBYE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Backend {
    name: String,
    endpoint: Endpoint,
    outbound: Outbound,
    healthy: AtomicBool,
}

impl Backend {
    pub fn new(name: &str, config: &ServiceConfig, outbound: Outbound) -> Self {
        Self {
            name: name.to_owned(),
            endpoint: config.url.clone(),
            outbound,
            healthy: AtomicBool::new(true),
        }
    }

    pub fn is_healthy(&self) -> bool {
        self.healthy.load(Ordering::Relaxed)
    }

    /// The server's path and query for what follows the service's name in the caller's URL.
    ///
    /// Servers redirect between their path with and without a final slash. So that either way can
    /// be expressed, nothing stands for the path as published, and a lone slash for the other.
    fn target(&self, suffix: &str) -> String {
        let (rest, query) = suffix.split_once('?').unwrap_or((suffix, ""));
        let (url, base) = (self.endpoint.url(), self.endpoint.base_path());
        let mut target = match rest {
            "" => url.path().to_owned(),
            "/" if url.path() != base && !base.is_empty() => base.to_owned(),
            _ => format!("{base}{rest}"),
        };
        let queries = [url.query().unwrap_or_default(), query];
        for (query, mark) in queries
            .iter()
            .filter(|query| !query.is_empty())
            .zip(['?', '&'])
        {
            target.push(mark);
            target.push_str(query);
        }
        target
    }

    /// The reverse of [`Self::target`], as a path on this node.
    fn locate(&self, location: &str) -> Option<String> {
        let target = self.endpoint.resolve(location)?;
        let (at, query) = target.split_once('?').unwrap_or((&target, ""));
        let rest = match path::below(at, self.endpoint.base_path())? {
            _ if at == self.endpoint.url().path() => "",
            "" => "/",
            rest => rest,
        };
        // The published URL's own query may hold a secret.
        let own = self.endpoint.url().query().unwrap_or_default();
        let is_callers = |pair: &&str| !own.split('&').any(|secret| secret == *pair);
        let query = query
            .split('&')
            .filter(is_callers)
            .collect::<Vec<_>>()
            .join("&");
        let mark = if query.is_empty() { "" } else { "?" };
        Some(format!(
            "{MCP_ROUTE}/{}{rest}{mark}{query}",
            path::encode(&self.name)
        ))
    }
}

/// One peer's way to one server.
#[derive(Clone)]
pub struct Client {
    backend: Arc<Backend>,
    pub from: PeerId,
    /// What follows the service's name in the caller's URL, query included.
    pub suffix: String,
}

impl Client {
    pub fn new(backend: &Arc<Backend>, from: PeerId, suffix: String) -> Self {
        Self {
            backend: backend.clone(),
            from,
            suffix,
        }
    }

    /// The path and query on the server that a URL of its own names.
    pub fn resolve(&self, reference: &str) -> Option<String> {
        self.backend.endpoint.resolve(reference)
    }

    pub async fn request(
        &self,
        method: Method,
        fields: HeaderMap,
        body: Bytes,
    ) -> Result<Response, Problem> {
        self.send(web::request(method, Uri::default(), fields, body))
            .await
    }

    pub async fn send(&self, request: Request<Bytes>) -> Result<Response, Problem> {
        self.send_to(self.backend.target(&self.suffix), request)
            .await
    }

    /// Sends to a path and query that the server itself has named.
    pub async fn send_to(
        &self,
        target: String,
        mut request: Request<Bytes>,
    ) -> Result<Response, Problem> {
        let backend = &*self.backend;
        *request.uri_mut() = path::to_uri(target)?;
        let name = HeaderValue::from_str(&backend.name).map_err(Problem::bad_request)?;
        request.headers_mut().insert(headers::SERVICE, name);
        request
            .headers_mut()
            .insert(headers::FROM_PEER, self.from.into());

        let outcome = backend.outbound.send(&backend.endpoint, request).await;
        let healthy = outcome
            .as_ref()
            .is_ok_and(|reply| !reply.status().is_server_error());
        backend.healthy.store(healthy, Ordering::Relaxed);
        let mut response = outcome.map_err(|error| {
            Problem::bad_gateway(format_args!(
                "service {} did not answer: {error}",
                backend.name
            ))
        })?;
        headers::clean_response(response.headers_mut());
        relay::map_location(response, |location| backend.locate(location))
    }

    /// Tells the server, in the background, that a session of ours is over.
    pub fn end_session(&self, id: HeaderValue) {
        let client = self.clone();
        let fields = HeaderMap::from_iter([(headers::MCP_SESSION, id)]);
        let goodbye = async move { client.request(Method::DELETE, fields, Bytes::new()).await };
        // There is no runtime when a session is dropped at exit.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async {
                tokio::time::timeout(GOODBYE_TIMEOUT, goodbye)
                    .await
                    .map(drop)
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::Allow;

    fn backend(url: &str) -> Backend {
        let config = ServiceConfig {
            url: url.parse().unwrap(),
            allow: Allow::Anyone,
        };
        Backend::new("s", &config, Outbound::default())
    }

    #[test]
    fn a_redirect_maps_to_the_suffix_that_reaches_it() {
        for url in ["http://h/mcp", "http://h/mcp/", "http://h/mcp?key=secret"] {
            let backend = backend(url);
            for suffix in ["", "/", "/sub", "/sub?a=1", "?a=1"] {
                let location = format!("http://h{}", backend.target(suffix));
                assert_eq!(
                    backend.locate(&location),
                    Some(format!("/mesh/mcp/s{suffix}"))
                );
            }
            assert_eq!(backend.locate("/admin"), None);
            assert_eq!(backend.locate("http://elsewhere/mcp"), None);
        }
    }
}
