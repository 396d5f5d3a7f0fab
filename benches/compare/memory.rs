//! Searching, listing and counting the memories of one agent.
//!
//! Each memory has twelve words from a vocabulary of 5,000, some far commoner than others. Vectors
//! of 384 random numbers come from a provider that answers at once, so a search by meaning is timed
//! without a model, but with that call. Each figure is the median of 21 whole requests, and each
//! search must put the right memory first. The first search after a restart builds the index.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::plan::{Contender, Group, Path, Plan};
use crate::support::{Backend, Fetch, Node, sapwood};
use crate::workloads::table::{Figure, Table};

const TARGET_MILLISECONDS: f64 = 50.0;
const REQUESTS: usize = 21;

pub async fn measure(plan: &Plan) {
    if !plan.includes(Group::Recall) {
        return;
    }
    let count = plan.memories.get();
    let embedded = Arc::new(AtomicUsize::new(0));
    let provider = provider(embedded.clone()).await;
    let by_meaning = json!({"url": provider.url("/v1"), "model": "random"});
    let mut table = Table::default();
    for (way, embeddings) in [("words", json!("none")), ("meaning", by_meaning)] {
        let spec = sapwood().set("rate_limit", 0).set("embeddings", embeddings);
        let mut bank = Bank::fill(spec.start().await, count).await;
        while way == "meaning" && embedded.load(Ordering::Relaxed) < count {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        bank.node.restart().await;
        let row = |what: &str| format!("{what} {count} memories");
        let first = bank.search(0).await;
        let search = median(async |round| bank.search(round * count / REQUESTS).await).await;
        let mut figures = vec![
            Figure::time(row(&format!("Search by {way} among")), search).under(TARGET_MILLISECONDS),
            Figure::time(row(&format!("First search by {way} among")), first),
        ];
        if way == "meaning" {
            for (what, rest) in [("List 200 of", "?type=semantic"), ("Stats of", "/stats")] {
                let time = median(async |_| bank.get(rest).await.0).await;
                figures.push(Figure::time(row(what), time));
            }
        }
        table.add(Contender::Sapwood, figures);
    }
    table.print(Path::Direct);
}

struct Bank {
    node: Node,
    key: String,
    agent: String,
}

impl Bank {
    async fn fill(node: Node, count: usize) -> Self {
        let key = node.operator_key().await;
        let post = async |path, body: Value| {
            let request = node.post(path).bearer_auth(&key).json(&body);
            request.fetch().await.assert_status(200).json()
        };
        let agent = post("/v1/agents", json!({"name": "Bench"})).await;
        let agent = agent["agentId"].as_str().unwrap().to_owned();
        let keep = async |number| {
            let memory = json!({"agentId": agent, "content": content(number)});
            post("/v1/memory", memory).await;
        };
        stream::iter(0..count).for_each_concurrent(8, keep).await;
        Self { node, key, agent }
    }

    /// With the milliseconds that it took.
    async fn get(&self, rest: &str) -> (f64, Value) {
        let path = format!("/v1/memory/agents/{}{rest}", self.agent);
        let start = Instant::now();
        let reply = self.node.get(&path).bearer_auth(&self.key).fetch().await;
        let time = start.elapsed().as_secs_f64() * 1e3;
        (time, reply.assert_status(200).json())
    }

    async fn search(&self, number: usize) -> f64 {
        let wanted = content(number);
        let query = format!("/retrieve?q={}", wanted.replace(' ', "+"));
        let (time, found) = self.get(&query).await;
        assert_eq!(found["data"][0]["content"], wanted);
        time
    }
}

async fn median(mut time: impl AsyncFnMut(usize) -> f64) -> f64 {
    let mut times = Vec::new();
    for round in 0..REQUESTS {
        times.push(time(round).await);
    }
    times.sort_by(f64::total_cmp);
    times[REQUESTS / 2]
}

fn random(seed: impl Hash) -> SmallRng {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    SmallRng::seed_from_u64(hasher.finish())
}

fn content(number: usize) -> String {
    let mut random = random(number);
    let word = |_| format!("word{:.0}", 5000f64.powf(random.random()));
    Vec::from_iter((0..12).map(word)).join(" ")
}

async fn provider(embedded: Arc<AtomicUsize>) -> Backend {
    let embed = async move |Json(request): Json<Value>| {
        let texts = request["input"].as_array().unwrap();
        embedded.fetch_add(texts.len(), Ordering::Relaxed);
        let item = |(index, text): (usize, &Value)| {
            let vector: [i8; 384] = random(text.as_str()).random();
            format!(r#"{{"index":{index},"embedding":{vector:?}}}"#)
        };
        let items = Vec::from_iter(texts.iter().enumerate().map(item));
        format!(r#"{{"data":[{}]}}"#, items.join(","))
    };
    Backend::serve(Router::new().fallback(embed)).await
}
