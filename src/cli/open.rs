//! `sapwood open`.

use std::process::{Command, Stdio};

use serde::Deserialize;
use serde_json::json;

use super::{Client, output};

#[derive(clap::Args)]
pub struct Open {
    /// Only print the link, as for a browser at the other end of an SSH tunnel
    #[arg(long)]
    print: bool,
}

impl Open {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        #[derive(Deserialize)]
        struct Issued {
            ticket: String,
        }
        let Issued { ticket } = client.api.post("/tickets", &json!({})).await?;
        let url = format!(
            "{}/#ticket={ticket}",
            client.api.url().trim_end_matches('/')
        );
        if !self.print && start_browser(&url).is_err() {
            output::note("No browser was found. Open this link within two minutes:");
        }
        match client.json {
            true => output::json(&json!({ "url": url })),
            false => output::line(url),
        }
    }
}

fn start_browser(url: &str) -> std::io::Result<()> {
    let usual = if cfg!(target_os = "macos") {
        "open"
    } else {
        "xdg-open"
    };
    let mut browser = Command::new(std::env::var_os("BROWSER").unwrap_or(usual.into()));
    browser.stdin(Stdio::null()).stdout(Stdio::null());
    browser.arg(url).spawn().map(drop)
}
