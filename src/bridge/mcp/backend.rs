//! Sending requests to a published server on a peer's behalf.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::response::Response;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, Uri, header};

use super::stdio::{self, Roster};
use crate::access::{Endpoint, Outbound};
use crate::bridge::relay;
use crate::config::Source;
use crate::identity::PeerId;
use crate::transport::MCP_ROUTE;
use crate::web::{self, Problem, headers, mcp, path};

const GOODBYE_TIMEOUT: Duration = Duration::from_secs(10);

/// The caller of a server that is not published. No server is told of it as a peer.
pub const NOBODY: PeerId = PeerId([0; 32]);

pub struct Backend {
    kind: Kind,
    healthy: AtomicBool,
}

enum Kind {
    Http(Http),
    Stdio(stdio::Server),
}

impl Backend {
    pub fn new(name: &str, source: &Source, outbound: &Outbound, roster: &Arc<Roster>) -> Self {
        let kind = match source.clone() {
            Source::Url(endpoint) => Kind::Http(Http {
                name: name.to_owned(),
                endpoint,
                outbound: outbound.clone(),
            }),
            Source::Command(program) => {
                Kind::Stdio(stdio::Server::new(name, program, roster.clone()))
            }
        };
        Self {
            kind,
            healthy: AtomicBool::new(true),
        }
    }

    pub fn is_healthy(&self) -> bool {
        self.healthy.load(Ordering::Relaxed)
    }

    pub fn stdio(&self) -> Option<&stdio::Server> {
        match &self.kind {
            Kind::Http(_) => None,
            Kind::Stdio(server) => Some(server),
        }
    }
}

/// A server that runs by itself, at a URL.
struct Http {
    name: String,
    endpoint: Endpoint,
    outbound: Outbound,
}

impl Http {
    async fn send(
        &self,
        from: PeerId,
        target: String,
        mut request: Request<Bytes>,
    ) -> Result<Response, Problem> {
        *request.uri_mut() = path::to_uri(target)?;
        if from != NOBODY {
            let name = HeaderValue::from_str(&self.name).map_err(Problem::bad_request)?;
            let fields = request.headers_mut();
            fields.insert(headers::SERVICE, name);
            fields.insert(headers::FROM_PEER, from.into());
        }

        let outcome = self.outbound.send(&self.endpoint, request).await;
        let mut response = outcome.map_err(|error| {
            Problem::bad_gateway(format_args!(
                "service {} did not answer: {error}",
                self.name
            ))
        })?;
        headers::clean_response(response.headers_mut());
        relay::map_location(response, |location| self.locate(location))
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
        let queries = [url.query().unwrap_or_default(), &self.callers_part(query)];
        let queries = queries.iter().filter(|query| !query.is_empty());
        for (query, mark) in queries.zip(['?', '&']) {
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
        let query = self.callers_part(query);
        let mark = if query.is_empty() { "" } else { "?" };
        Some(format!(
            "{MCP_ROUTE}/{}{rest}{mark}{query}",
            path::encode(&self.name)
        ))
    }

    /// `query` without the parameters that the published URL sets. Those may be secrets, which a
    /// peer must not see, or restrictions, which it must not override.
    fn callers_part<'a>(&self, query: &'a str) -> Cow<'a, str> {
        let Some(own) = self.endpoint.url().query().filter(|_| !query.is_empty()) else {
            return query.into();
        };
        let own: Vec<_> = own.split('&').map(parameter_name).collect();
        let is_callers = |pair: &&str| {
            let mut names = pair.split(';').map(parameter_name);
            !names.any(|name| own.contains(&name))
        };
        Vec::from_iter(query.split('&').filter(is_callers))
            .join("&")
            .into()
    }
}

/// The name in `name=value`, as the most lenient server would read it.
fn parameter_name(pair: &str) -> String {
    let (name, _) = url::form_urlencoded::parse(pair.as_bytes())
        .next()
        .unwrap_or_default();
    let name = name.split('[').next().unwrap_or_default();
    name.trim().to_lowercase()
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
        match &self.backend.kind {
            Kind::Http(http) => http.endpoint.resolve(reference),
            Kind::Stdio(_) => None,
        }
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
        let target = match &self.backend.kind {
            Kind::Http(http) => http.target(&self.suffix),
            Kind::Stdio(_) => self.suffix.clone(),
        };
        self.send_to(target, request).await
    }

    /// Sends to a path and query that the server itself has named.
    pub async fn send_to(
        &self,
        target: String,
        request: Request<Bytes>,
    ) -> Result<Response, Problem> {
        let outcome = match &self.backend.kind {
            Kind::Http(http) => http.send(self.from, target, request).await,
            // Boxed, so that calls to other servers do not carry its state.
            Kind::Stdio(server) => Box::pin(server.serve(self.from, &target, request)).await,
        };
        let healthy = match &outcome {
            Ok(reply) => !reply.status().is_server_error(),
            Err(problem) if problem.status == StatusCode::BAD_GATEWAY => false,
            // A refusal of the node's own says nothing of the server.
            Err(_) => return outcome,
        };
        self.backend.healthy.store(healthy, Ordering::Relaxed);
        outcome
    }

    /// Tells the server that the session which `fields` name is over.
    pub fn end_session(&self, mut fields: HeaderMap) {
        fields.remove(header::CONTENT_TYPE);
        self.say_goodbye(Method::DELETE, fields, Bytes::new());
    }

    /// Tells the server that nobody waits for a request any more.
    pub fn cancel(&self, fields: HeaderMap, id: u64) {
        self.say_goodbye(Method::POST, fields, mcp::cancellation(id));
    }

    /// Sends a request in the background, from where nothing can wait.
    fn say_goodbye(&self, method: Method, fields: HeaderMap, body: Bytes) {
        let client = self.clone();
        let goodbye = async move { client.request(method, fields, body).await.is_ok() };
        // There is no runtime when a session is dropped at exit.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async { tokio::time::timeout(GOODBYE_TIMEOUT, goodbye).await });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn backend(url: &str) -> Http {
        Http {
            name: "s".into(),
            endpoint: url.parse().unwrap(),
            outbound: Outbound::default(),
        }
    }

    #[test]
    fn the_published_query_is_neither_overridden_nor_shown() {
        let backend = backend("http://h/mcp?read_only=true&key=a%2Fb");
        for pair in [
            "read_only=0",
            "READ%5Fonly",
            "read_only[]=0",
            "x;read_only=0",
        ] {
            let target = backend.target(&format!("?{pair}&page=2"));
            assert_eq!(target, "/mcp?read_only=true&key=a%2Fb&page=2", "{pair}");
        }
        let respelled = backend.locate("/mcp/?key=a/b&page=2");
        assert_eq!(respelled.unwrap(), "/mesh/mcp/s/?page=2");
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
