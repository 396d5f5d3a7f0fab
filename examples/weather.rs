//! Runs the demo's MCP server on its own, to publish from a node of yours:
//!
//! ```sh
//! cargo run --example weather
//! sapwood serve weather --allow '*' --url http://127.0.0.1:7100/mcp
//! ```
//!
//! With `--stdio` in place of an address, it is a server for the node to start:
//!
//! ```sh
//! sapwood serve weather --allow '*' -- target/debug/examples/weather --stdio
//! ```

use rmcp::ServiceExt;
use sapwood::demo::weather::{self, Weather};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:7100".into());
    if address == "--stdio" {
        let pipes = (tokio::io::stdin(), tokio::io::stdout());
        Weather.serve(pipes).await?.waiting().await?;
        return Ok(());
    }
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("http://{}/mcp", listener.local_addr()?);
    Ok(axum::serve(listener, weather::router()).await?)
}
