//! A small MCP server, built on the official Rust SDK.

use std::sync::Arc;

use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{ServerCapabilities, ServerConfig};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ServerHandler, schemars, tool, tool_handler, tool_router};

/// Serves the tool `get_weather` at `/mcp`.
pub fn router() -> axum::Router {
    let sessions = Arc::new(LocalSessionManager::default());
    let config = StreamableHttpServerConfig::default();
    let service = StreamableHttpService::new(|| Ok(Weather), sessions, config);
    axum::Router::new().route_service("/mcp", service)
}

/// The server itself, for any transport.
#[derive(Clone)]
pub struct Weather;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Place {
    /// The name of a city.
    city: String,
}

#[tool_router]
impl Weather {
    #[tool(description = "Make up the weather in a city")]
    fn get_weather(&self, Parameters(Place { city }): Parameters<Place>) -> String {
        const SKIES: [&str; 4] = ["sunny", "cloudy", "drizzly", "windy"];
        let seed: usize = city.bytes().map(usize::from).sum();
        format!(
            "{city}: {}, {} °C",
            SKIES[seed % SKIES.len()],
            5 + seed % 20
        )
    }
}

#[tool_handler]
impl ServerHandler for Weather {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }
}
