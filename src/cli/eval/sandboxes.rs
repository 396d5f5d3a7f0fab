//! A client of `/api/platform`, on this node or on a peer.

use std::time::Duration;

use anyhow::{bail, ensure};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use crate::cli::{Api, text};
use crate::identity::PeerId;

#[derive(Clone)]
pub struct Sandboxes {
    pub api: Api,
    /// What goes before every path: `/peer/{id}`, or nothing.
    pub prefix: String,
}

#[derive(Deserialize)]
pub struct Suite {
    pub name: String,
    owner: String,
    pub tests: Vec<Test>,
}

#[derive(Deserialize)]
pub struct Test {
    pub id: String,
    pub name: String,
    pub prompt: String,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Environment {
    pub environment_id: String,
    pub service: String,
    pub environment_url: String,
    pub mcp_url: String,
    pub agent_token: String,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    run_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Evaluation {
    pub run_id: String,
    pub status: String,
    pub passed: bool,
    pub score: Score,
    pub failures: Vec<String>,
    pub unexpected_changes: Vec<Box<RawValue>>,
}

#[derive(Deserialize, Serialize)]
pub struct Score {
    pub passed: usize,
    pub total: usize,
    percent: f64,
}

impl Sandboxes {
    pub fn new(api: Api, peer: Option<PeerId>) -> Self {
        Self {
            api,
            prefix: peer.map(|peer| format!("/peer/{peer}")).unwrap_or_default(),
        }
    }

    fn route(&self, route: &str) -> String {
        format!("{}/api/platform/{route}", self.prefix)
    }

    /// The newest with this id or name, or else the only one with this text in its name. A name that
    /// two owners use is refused, or a peer could have the agent run prompts of its own.
    pub async fn suite(&self, wanted: &str) -> anyhow::Result<Suite> {
        #[derive(Deserialize)]
        struct Listed {
            id: String,
            name: String,
        }
        let all: Vec<Listed> = self.api.get(&self.route("testSuites")).await?;
        let exact = all
            .iter()
            .find(|suite| suite.id == wanted || suite.name == wanted);
        let alike: Vec<_> = all
            .iter()
            .filter(|suite| suite.name.to_lowercase().contains(&wanted.to_lowercase()))
            .collect();
        let id = match (exact, &alike[..]) {
            (Some(suite), _) | (None, &[suite]) => &suite.id,
            (None, []) => bail!(
                "no suite is called {}: `sapwood sandbox suites` lists them",
                text::quoted(wanted)
            ),
            (None, several) => {
                let names: Vec<_> = several
                    .iter()
                    .map(|suite| text::quoted(&suite.name))
                    .collect();
                bail!(
                    "{} could mean any of {}",
                    text::quoted(wanted),
                    names.join(", ")
                )
            }
        };
        let fetch = async |id: &str| {
            let route = self.route(&format!("testSuites/{id}"));
            self.api.get::<Suite>(&route).await
        };
        let suite = fetch(id).await?;
        for namesake in all.iter().filter(|it| it.name == wanted && it.id != *id) {
            let owner = fetch(&namesake.id).await?.owner;
            ensure!(
                owner == suite.owner,
                "several owners have a suite called {}, so give its id: {id} is of {}, and {} of {owner}",
                text::quoted(wanted),
                suite.owner,
                namesake.id
            );
        }
        Ok(suite)
    }

    pub async fn create(&self, test: &Test, lifetime: Duration) -> anyhow::Result<Environment> {
        let request = json!({ "testId": test.id, "ttlSeconds": lifetime.as_secs() });
        self.api.post(&self.route("initEnv"), &request).await
    }

    pub async fn start(&self, environment: &Environment, test: &Test) -> anyhow::Result<Run> {
        let request = json!({ "envId": environment.environment_id, "testId": test.id });
        self.api.post(&self.route("startRun"), &request).await
    }

    pub async fn evaluate(&self, run: &Run) -> anyhow::Result<Evaluation> {
        self.api.post(&self.route("evaluateRun"), run).await
    }

    pub async fn delete(&self, environment: &Environment) -> anyhow::Result<()> {
        let route = self.route(&format!("env/{}", environment.environment_id));
        self.api.delete::<IgnoredAny>(&route).await.map(drop)
    }
}
