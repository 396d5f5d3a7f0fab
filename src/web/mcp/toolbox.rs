//! Serving tools of the node's own as an MCP server, over Streamable HTTP and with no sessions.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::header;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Map, Value};

use crate::web::{body, headers, json};

pub use rmcp::model::Tool;

const MAX_REQUEST: usize = 8 << 20;

/// The tools that one caller may use.
pub trait Toolbox: Send + Sync + 'static {
    const NAME: &str;
    /// The argument by which the tools know a repeated call. If a call lacks it, it is taken from
    /// `_meta.idempotencyKey`.
    const KEY_ARGUMENT: Option<&str> = None;

    fn tools(&self) -> Vec<Tool>;

    /// Either text goes to the model, which is told whether the call failed.
    fn call(
        &self,
        name: &str,
        arguments: Map<String, Value>,
    ) -> impl Future<Output = Result<String, String>> + Send;
}

/// Describes a tool. `parameters` is the JSON Schema of an object.
pub fn tool(name: &'static str, description: impl Into<String>, parameters: Value) -> Tool {
    let schema = parameters.as_object().cloned().unwrap_or_default();
    Tool::new(name, description.into(), schema)
}

/// Answers one request, whose caller has passed the guard.
pub async fn serve(toolbox: impl Toolbox, request: Request) -> Response {
    let (head, content) = request.into_parts();
    let content = body::read_request(content, MAX_REQUEST).await;
    let mut request = match content.and_then(|it| json::check_size(&it).map(|()| it)) {
        Ok(content) => Request::from_parts(head, Body::from(content)),
        Err(problem) => return problem.into_response(),
    };
    // So that plain curl works.
    let fields = request.headers_mut();
    fields.insert(header::ACCEPT, headers::JSON_OR_EVENTS);
    fields.insert(header::CONTENT_TYPE, headers::JSON);
    fields.insert(header::HOST, header::HeaderValue::from_static("localhost"));
    fields.remove(header::ORIGIN);

    let toolbox = Arc::new(toolbox);
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_max_request_body_bytes(MAX_REQUEST)
        .with_json_response(true);
    let service = StreamableHttpService::new(
        move || Ok(Server(toolbox.clone())),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    service.handle(request).await.map(Body::new)
}

struct Server<T>(Arc<T>);

impl<T: Toolbox> ServerHandler for Server<T> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(T::NAME, env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.0.tools()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let mut arguments = call.arguments.unwrap_or_default();
        if let Some((name, key)) = T::KEY_ARGUMENT.zip(context.meta.get("idempotencyKey"))
            && arguments
                .get(name)
                .is_none_or(|own| own.is_null() || own == "")
        {
            arguments.insert(name.to_owned(), key.clone());
        }
        let result = match self.0.call(&call.name, arguments).await {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(text) => CallToolResult::error(vec![ContentBlock::text(text)]),
        };
        Ok(result.into())
    }
}
