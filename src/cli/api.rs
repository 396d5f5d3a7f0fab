//! Calling a node over HTTP.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, bail};
use axum::response::Response;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::exit::Exit;
use crate::access::{Endpoint, OperatorKey, Outbound, OutboundError};
use crate::config::Config;
use crate::listener::local_address;
use crate::web::{self, body, headers, jsonrpc};

/// A client of a running node's HTTP API.
#[derive(Clone)]
pub struct Api {
    endpoint: Endpoint,
    key: Option<HeaderValue>,
    outbound: Outbound,
}

impl Api {
    /// The node that `config` describes.
    pub fn of_node(config: &Config, key: Option<&OperatorKey>) -> anyhow::Result<Self> {
        let port = config.api_port;
        let authority = match config.bridge_host().parse::<IpAddr>() {
            Ok(ip) => local_address(SocketAddr::new(ip, port)).to_string(),
            Err(_) => format!("{}:{port}", config.bridge_host()),
        };
        Ok(Self {
            key: key.map(|key| key.reveal().parse()).transpose()?,
            ..Self::at(&authority)?
        })
    }

    /// The node at `host:port`, called with no key.
    pub fn at(authority: &str) -> anyhow::Result<Self> {
        Ok(Self {
            endpoint: format!("http://{authority}").parse()?,
            key: None,
            outbound: Outbound::default(),
        })
    }

    pub fn url(&self) -> &str {
        self.endpoint.as_str()
    }

    /// Gives the response whatever its status.
    pub async fn send(
        &self,
        method: Method,
        target: &str,
        mut fields: HeaderMap,
        content: Bytes,
    ) -> anyhow::Result<Response> {
        if let Some(key) = &self.key {
            fields.insert("x-api-key", key.clone());
        }
        let request = web::request(method, target.parse()?, fields, content);
        let response = self.outbound.send(&self.endpoint, request).await;
        let url = self.url();
        response.map_err(|error| {
            Exit::NoNode.because(match error {
                OutboundError::Connect(error) => format!(
                    "no node answers at {url}: {error}. Start one with `sapwood`, \
                     or name the file of a running one with --config"
                ),
                error => format!("the node at {url} did not answer: {error}"),
            })
        })
    }

    #[cfg(feature = "terminals")]
    pub async fn websocket(
        &self,
        target: &str,
    ) -> anyhow::Result<tokio_websockets::WebSocketStream<tokio::net::TcpStream>> {
        let url = self.endpoint.url();
        let stream = tokio::net::TcpStream::connect(&*url.socket_addrs(|| None)?).await?;
        web::socket::tune(&stream)?;
        let uri = format!("ws://{}{target}", url.authority()).parse()?;
        let mut client = tokio_websockets::ClientBuilder::from_uri(uri);
        if let Some(key) = &self.key {
            client = client.add_header(http::HeaderName::from_static("x-api-key"), key.clone())?;
        }
        Ok(client.connect_on(stream).await?.0)
    }

    /// Like [`Self::send`], for a request with no body.
    pub async fn ask(&self, method: Method, target: &str) -> anyhow::Result<Response> {
        self.send(method, target, HeaderMap::new(), Bytes::new())
            .await
    }

    /// Reads a response whole. One that is no success becomes an error with the node's reason.
    pub async fn read(response: Response) -> anyhow::Result<http::Response<Bytes>> {
        let (head, content) = Self::accept(response).await?.into_parts();
        let content = body::read_reply(content, usize::MAX).await?;
        Ok(http::Response::from_parts(head, content))
    }

    /// Like [`Self::read`], but leaves the body of a success unread.
    pub async fn accept(response: Response) -> anyhow::Result<Response> {
        /// Each API has the reason in a member of its own.
        #[derive(serde::Deserialize)]
        struct Failure {
            message: Option<String>,
            detail: Option<String>,
            error: Option<String>,
        }
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let content = body::read_reply(response.into_body(), usize::MAX).await?;
        let failure = jsonrpc::from_object::<Failure>(&content);
        let reason = match failure.and_then(|it| it.message.or(it.detail).or(it.error)) {
            Some(reason) => reason,
            None => format!("{} ({status})", jsonrpc::complaint(&content)),
        };
        Err(Exit::for_status(status).because(reason))
    }

    pub async fn get<T: DeserializeOwned>(&self, target: &str) -> anyhow::Result<T> {
        self.json(Method::GET, target, Bytes::new()).await
    }

    pub async fn delete<T: DeserializeOwned>(&self, target: &str) -> anyhow::Result<T> {
        self.json(Method::DELETE, target, Bytes::new()).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        target: &str,
        content: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.json(Method::POST, target, jsonrpc::to_bytes(content))
            .await
    }

    /// Gives the body of a successful reply.
    pub async fn send_json(
        &self,
        method: Method,
        target: &str,
        json: Bytes,
    ) -> anyhow::Result<Bytes> {
        let fields = HeaderMap::from_iter([(header::CONTENT_TYPE, headers::JSON)]);
        let response = self.send(method, target, fields, json).await?;
        // On a relayed call, a 401 may be the far server's.
        if response.status() == StatusCode::UNAUTHORIZED && !target.starts_with("/mcp/") {
            bail!(
                "the node at {} wants its operator's key, which was not found from here: \
                 run this in that node's folder, or name its file with --config",
                self.url()
            );
        }
        Ok(Self::read(response).await?.into_body())
    }

    async fn json<T: DeserializeOwned>(
        &self,
        method: Method,
        target: &str,
        content: Bytes,
    ) -> anyhow::Result<T> {
        let reply = self.send_json(method, target, content).await?;
        serde_json::from_slice(&reply).with_context(|| format!("unexpected reply from {target}"))
    }
}
