//! Runs the demo's MCP server on its own, to publish from a node of yours:
//!
//! ```sh
//! cargo run --example weather
//! sapwood serve weather --allow '*' --url http://127.0.0.1:7100/mcp
//! ```

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:7100".into());
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("http://{}/mcp", listener.local_addr()?);
    axum::serve(listener, sapwood::demo::weather::router()).await
}
