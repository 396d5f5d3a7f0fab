//! `sapwood serve` and `sapwood unserve`.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::Api;
use crate::access::Endpoint;
use crate::identity::PeerId;
use crate::web::path;

#[derive(clap::Args)]
pub struct Serve {
    /// The name that peers call it by
    name: String,

    /// A peer that may use it, or '*' for any
    #[arg(long, required = true, num_args = 1.., value_delimiter = ',', value_name = "PEER")]
    allow: Vec<String>,

    /// The server's URL
    #[arg(long)]
    url: Endpoint,
}

impl Serve {
    pub async fn run(self, api: &Api) -> anyhow::Result<()> {
        #[derive(Deserialize)]
        struct Topology {
            our_public_key: PeerId,
        }
        let registration =
            json!({ "service": self.name, "endpoint": self.url, "allow": self.allow });
        api.post::<IgnoredAny>("/register", &registration).await?;
        let id = api.get::<Topology>("/topology").await?.our_public_key;
        let name = path::encode(&self.name);
        println!("Published. Those peers reach it at http://127.0.0.1:9002/mcp/{id}/{name}");
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Unserve {
    /// The service's name
    name: String,
}

impl Unserve {
    pub async fn run(self, api: &Api) -> anyhow::Result<()> {
        let target = format!("/register/{}", path::encode(&self.name));
        api.delete::<IgnoredAny>(&target).await.map(drop)
    }
}
