use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, bail};
use axum::response::Response;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, header};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::access::{Endpoint, OperatorKey, Outbound};
use crate::config::Config;
use crate::store::StateDir;
use crate::web::{self, body, headers, jsonrpc};

/// A client of a running node's HTTP API.
#[derive(Clone)]
pub struct Api {
    endpoint: Endpoint,
    key: Option<HeaderValue>,
    outbound: Outbound,
}

impl Api {
    /// The node that `config` describes, called with its operator's key.
    pub fn of_node(config: &Config) -> anyhow::Result<Self> {
        let port = config.api_port;
        let authority = match config.bridge_host().parse::<IpAddr>() {
            Ok(ip) if ip == Ipv4Addr::UNSPECIFIED => format!("127.0.0.1:{port}"),
            Ok(ip) if ip == Ipv6Addr::UNSPECIFIED => format!("[::1]:{port}"),
            Ok(ip) => SocketAddr::new(ip, port).to_string(),
            Err(_) => format!("{}:{port}", config.bridge_host()),
        };
        let key = OperatorKey::load(&StateDir::open(config)?)?;
        Ok(Self {
            key: Some(key.reveal().parse()?),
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
        response.with_context(|| {
            format!(
                "no node answers at {}: start one with `sapwood`",
                self.url()
            )
        })
    }

    /// Reads a response whole. One that is no success becomes an error with the node's reason.
    pub async fn read(response: Response) -> anyhow::Result<http::Response<Bytes>> {
        #[derive(serde::Deserialize)]
        struct Failure {
            error: String,
        }
        let (head, content) = response.into_parts();
        let content = body::read_reply(content, usize::MAX).await?;
        if !head.status.is_success() {
            match jsonrpc::from_object(&content) {
                Some(Failure { error }) => bail!(error),
                None => bail!("{} ({})", jsonrpc::complaint(&content), head.status),
            }
        }
        Ok(http::Response::from_parts(head, content))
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

    async fn json<T: DeserializeOwned>(
        &self,
        method: Method,
        target: &str,
        content: Bytes,
    ) -> anyhow::Result<T> {
        let fields = HeaderMap::from_iter([(header::CONTENT_TYPE, headers::JSON)]);
        let reply = Self::read(self.send(method, target, fields, content).await?).await?;
        serde_json::from_slice(reply.body())
            .with_context(|| format!("unexpected reply from {target}"))
    }
}
