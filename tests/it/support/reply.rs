//! HTTP replies, read whole, with assertions that show the body when they fail.

use std::fmt;

use bytes::Bytes;
use http::HeaderMap;
use serde_json::Value;

use super::PATIENCE;

/// A client that shows each reply as it came: no proxy, no redirects.
pub fn client() -> reqwest::Client {
    client_builder()
        .redirect(reqwest::redirect::Policy::none())
        .read_timeout(PATIENCE)
        .build()
        .unwrap()
}

/// For plain HTTP on loopback.
pub fn client_builder() -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder().no_proxy();
    // The platform builds reqwest with TLS, which then wants a provider and the system's roots.
    #[cfg(feature = "platform")]
    let builder = {
        #[expect(deprecated, reason = "the provider that the node uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        builder.tls_certs_only([])
    };
    builder
}

pub trait Fetch {
    /// Sends the request and reads the whole reply.
    async fn fetch(self) -> Reply;
}

impl Fetch for reqwest::RequestBuilder {
    async fn fetch(self) -> Reply {
        let mut response = self.send().await.expect("no reply");
        Reply {
            status: response.status().as_u16(),
            headers: std::mem::take(response.headers_mut()),
            body: response.bytes().await.expect("a broken body"),
        }
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    #[track_caller]
    pub fn assert_status(&self, status: u16) -> &Self {
        assert_eq!(self.status, status, "{self:?}");
        self
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        match self.headers.get(name) {
            Some(value) => value.to_str().unwrap(),
            None => panic!("no {name} in {self:?}"),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_slice(&self.body) {
            Ok(value) => value,
            Err(error) => panic!("{error} in {self:?}"),
        }
    }

    /// The `result` of a successful JSON-RPC call.
    #[track_caller]
    pub fn result(&self) -> Value {
        let result = self.assert_status(200).json()["result"].take();
        assert!(!result.is_null(), "no result in {self:?}");
        result
    }

    /// The message of a JSON-RPC error -32603 that comes with `status`.
    #[track_caller]
    pub fn internal_error(&self, status: u16) -> String {
        let error = self.assert_status(status).json()["error"].take();
        assert_eq!(error["code"], -32603, "{self:?}");
        error["message"].as_str().unwrap().to_owned()
    }

    /// The MCP response in a completed A2A task's `mcp_response` artifact.
    #[track_caller]
    pub fn mcp_artifact(&self) -> Value {
        let task = &self.result()["task"];
        assert_eq!(task["status"]["state"], "TASK_STATE_COMPLETED", "{self:?}");
        let artifact = &task["artifacts"][0];
        assert_eq!(artifact["name"], "mcp_response", "{self:?}");
        serde_json::from_str(artifact["parts"][0]["text"].as_str().unwrap()).unwrap()
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {:?} {:.2000}",
            self.status,
            self.headers,
            self.text()
        )
    }
}
