//! Ranking by a provider's vectors, and doing without them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::routing::post;
use axum::{Json, Router};
use http::StatusCode;

use super::*;

const KEY: &str = "sk-embed-81c5d07a";

/// Each group of words is one dimension. The model "reversed" has them in the other order.
const MEANINGS: [[&str; 2]; 3] = [["dog", "puppy"], ["car", "motor"], ["rain", "storm"]];

struct Provider {
    backend: Backend,
    is_up: Arc<AtomicBool>,
}

impl Provider {
    async fn start(is_up: bool) -> Self {
        let is_up = Arc::new(AtomicBool::new(is_up));
        let switch = is_up.clone();
        let embed = async move |Json(request): Json<Value>| {
            if !switch.load(Ordering::Relaxed) {
                return Err((StatusCode::UNAUTHORIZED, KEY));
            }
            if request["input"].to_string().contains("forbidden") {
                return Err((StatusCode::BAD_REQUEST, "not this text"));
            }
            let item = |(index, text): (usize, &Value)| {
                let has = |word: &&str| text.as_str().unwrap().contains(word);
                let parts = MEANINGS.map(|words| f32::from(words.iter().any(has)));
                let mut vector = [&parts[..], &[0.2]].concat();
                if request["model"] == "reversed" {
                    vector.reverse();
                }
                json!({"index": index, "embedding": vector})
            };
            let texts = request["input"].as_array().unwrap().iter().enumerate();
            Ok(Json(json!({"data": Vec::from_iter(texts.rev().map(item))})))
        };
        let backend = Backend::serve(Router::new().route("/v1/embeddings", post(embed))).await;
        Self { backend, is_up }
    }

    fn setting(&self, model: &str) -> Value {
        json!({"url": self.backend.url("/v1"), "model": model, "api_key": KEY})
    }

    async fn node(&self) -> Node {
        let spec = platform().set("embeddings", self.setting("plain"));
        spec.start().await
    }

    async fn is_asked_for(&self, model: &str, text: &str) {
        let asks = |request: &Recorded| {
            let request = request.json();
            request["model"] == model && request["input"].to_string().contains(text)
        };
        let is_asked = async || self.backend.requests().iter().any(asks).then_some(());
        eventually("the text to be embedded", is_asked).await;
    }
}

#[tokio::test]
async fn meaning_outranks_importance_from_the_first_search() {
    let provider = Provider::start(true).await;
    let node = provider.node().await;
    let mind = Mind::on(&node).await;
    assert!(mind.find("puppy").await.is_empty());
    provider.backend.assert_never_called();

    let mut paths = Vec::new();
    for (content, importance) in [("old dog", 0.2), ("new dog", 0.0), ("a car", 1.0)] {
        let memory = json!({"content": content, "importanceScore": importance});
        paths.push(mind.keep_with(memory).await);
    }
    assert_eq!(mind.find("puppy").await, ["old dog", "new dog", "a car"]);
    let authorization = provider.backend.last_request().header("authorization");
    assert_eq!(authorization.unwrap(), format!("Bearer {KEY}"));

    (mind.user.ok("PATCH", &paths[0], json!({"content": "rain"}))).await;
    assert_eq!(mind.best("storm").await, "rain");
    assert_eq!(mind.best("puppy").await, "new dog");
}

#[tokio::test]
async fn memories_are_found_by_words_until_the_provider_is_back() {
    let provider = Provider::start(false).await;
    let mut node = provider.node().await;
    let mind = Mind::on(&node).await;
    mind.keep("walks the dog").await;
    mind.keep("parks the car").await;
    assert_eq!(mind.best("dogs").await, "walks the dog");
    assert_eq!(mind.best("puppy").await, "parks the car");
    let log = node.process.wait_for_log("found by their words").await;
    assert!(!log.contains(KEY) && !node.process.log().contains(KEY));

    provider.is_up.store(true, Ordering::Relaxed);
    mind.comes_to_find("puppy", "walks the dog").await;
}

#[tokio::test]
async fn a_restart_embeds_what_is_missing_or_from_another_model() {
    let provider = Provider::start(true).await;
    let mut node = platform().start().await;
    let mind = Mind::on(&node).await;
    mind.keep("walks the dog").await;
    for number in 0..70 {
        mind.keep(&format!("car {number}")).await;
    }
    for model in ["plain", "reversed"] {
        restart_with(&mut node, provider.setting(model)).await;
        provider.is_asked_for(model, "car 69").await;
        assert_eq!(mind.at(&node).best("puppy").await, "walks the dog");
    }
}

#[tokio::test]
async fn a_memory_without_a_vector_ranks_among_those_with_one() {
    let provider = Provider::start(true).await;
    let node = provider.node().await;
    let mind = Mind::on(&node).await;
    for content in ["a dog", "forbidden puppy", "a car", "forbidden fruit"] {
        mind.keep(content).await;
    }
    let found = mind.find("puppy").await;
    assert_eq!(
        found,
        ["a dog", "forbidden puppy", "a car", "forbidden fruit"]
    );
}

#[tokio::test]
async fn no_request_waits_for_the_hub_and_a_wrong_file_is_not_kept() {
    let gate = Gate::default();
    let held = gate.clone();
    let hub = Backend::serve(Router::new().fallback(async move || {
        held.opened().await;
        "not a model"
    }))
    .await;
    let mut node = platform().set("embeddings", Value::Null).start().await;
    node.kill();
    let (mut command, cache) = (node.command(), node.dir().join("cache"));
    command.env("HF_ENDPOINT", hub.url("/"));
    node.process = Process::spawn(command.env("XDG_CACHE_HOME", &cache));
    node.process.topology_at(node.api_port).await;
    let mind = Mind::on(&node).await;
    assert!(mind.find("dog").await.is_empty());
    hub.assert_never_called();

    mind.keep("walks the dog").await;
    mind.keep("parks the car").await;
    let asked = eventually("a download", async || hub.requests().pop()).await;
    assert!(
        asked
            .target
            .starts_with("/sentence-transformers/all-MiniLM-L6-v2/resolve/")
    );
    let found = within(seconds(5), "a search", mind.best("dog")).await;
    assert_eq!(found, "walks the dog");
    gate.open();
    node.process.wait_for_log("is not the expected file").await;
    assert!(!cache.exists());
}

#[tokio::test]
async fn a_folder_without_a_model_is_named_in_the_log() {
    let spec = platform().set("embeddings", json!({"folder": "no-model"}));
    let mut node = spec.start().await;
    let mind = Mind::on(&node).await;
    mind.keep("walks the dog").await;
    mind.keep("parks the car").await;
    assert_eq!(mind.best("dog").await, "walks the dog");
    node.process.wait_for_log("no-model/config.json").await;
}
