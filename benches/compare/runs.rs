//! Hosted agents, on one node with SQLite. The driver is also the model, which answers at once.
//!
//! | Row | Method |
//! |---|---|
//! | Run | Runs in new sessions, one at a time, in turn with calls straight to the model that carry what the node sent it. The difference of the medians |
//! | Token | The model sends a token every 2 ms, in turn on a run's stream and straight to the driver. Each is timed until the driver has it. The difference of the medians |
//! | Streaming runs | Each of 1,000 runs has its own connections, and has passed on 200 tokens when resident memory is read. Then each must finish |
//! | Lists | 100,000 agents, and as many runs of one agent, all made through the API. The median time for the default page. The usage totals cover every row |

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::response::IntoResponse;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use reqwest::{Client, RequestBuilder, Response};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};

use crate::idle;
use crate::plan::{Contender, Group, Plan};
use crate::support::{Fetch, Node, client, sapwood};
use crate::workloads::streams::raise_file_limit;
use crate::workloads::table::{Figure, Table};

const STREAMS: usize = 1000;
const TOKENS: usize = 200;
const ROWS: usize = 100_000;

const ANSWER: &str = r#"{"choices":[{"message":{"content":"word"},"finish_reason":"stop"}],"usage":{"prompt_tokens":10,"completion_tokens":1}}"#;
const TOKEN: &str = "data: {\"choices\":[{\"delta\":{\"content\":\"¶ \"}}]}\n\n";
const END: &str =
    "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n";

/// The last byte of the mark in each token.
const MARK: u8 = "¶".as_bytes()[1];

pub async fn measure(plan: &Plan) {
    let mut figures = Vec::new();
    if plan.includes(Group::Runs) {
        raise_file_limit();
        let (mut scene, length) = (Scene::start().await, Duration::from_secs(plan.seconds));
        figures.push(scene.run_delay(length).await);
        figures.push(scene.token_delay(length).await);
        figures.push(Scene::start().await.memory().await);
    }
    if plan.includes(Group::Lists) {
        figures.extend(Scene::start().await.lists().await);
    }
    if !figures.is_empty() {
        let mut table = Table::default();
        table.add(Contender::Sapwood, figures);
        table.print(plan.path[0]);
    }
}

/// The model's end of a stream.
type Mouth = mpsc::UnboundedSender<Bytes>;

struct Scene {
    node: Node,
    client: Client,
    key: String,
    agent: String,
    model_url: String,
    /// The body of the model's last plain request.
    prompt: watch::Receiver<Bytes>,
    mouths: mpsc::UnboundedReceiver<Mouth>,
}

impl Scene {
    async fn start() -> Self {
        let (opened, mouths) = mpsc::unbounded_channel();
        let (heard, prompt) = watch::channel(Bytes::new());
        let heard = Arc::new(heard);
        let model = async move |request: Bytes| {
            if memchr::memmem::find(&request, br#""stream":true"#).is_none() {
                heard.send_replace(request);
                return ([("Content-Type", "application/json")], ANSWER).into_response();
            }
            let (mouth, mut said) = mpsc::unbounded_channel::<Bytes>();
            opened.send(mouth).unwrap();
            let said = stream::poll_fn(move |context| said.poll_recv(context));
            Body::from_stream(said.map(Ok::<_, Infallible>)).into_response()
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let model_url = format!("http://{}", listener.local_addr().unwrap());
        let listener =
            axum::serve::ListenerExt::tap_io(listener, |it| it.set_nodelay(true).unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(model)).into_future());

        let default = json!({ "provider": "custom", "id": "instant", "base_url": model_url });
        // The limits are counted, as by default, but never reached.
        let spec = sapwood().set("model", default).set("rate_limit", u32::MAX);
        let node = spec.set("work_quota", 2 * ROWS).start().await;
        let mut scene = Self {
            key: node.operator_key().await,
            node,
            client: client(),
            agent: String::new(),
            model_url,
            prompt,
            mouths,
        };
        let user = scene.post("/v1/auth/api-keys", json!({ "principalId": "user" }));
        scene.key = user.fetch().await.json()["key"].as_str().unwrap().into();
        scene.agent = scene.add_agent().await;
        scene
    }

    fn post(&self, path: &str, body: Value) -> RequestBuilder {
        let request = self.client.post(self.node.url(path));
        request.bearer_auth(&self.key).json(&body)
    }

    async fn add_agent(&self) -> String {
        let agent = json!({ "name": "Scout", "instructions": "Answer in one word." });
        let made = self.post("/v1/agents", agent).fetch().await;
        made.json()["agentId"].as_str().unwrap().into()
    }

    fn order(&self, path: &str) -> RequestBuilder {
        let messages = json!([{ "role": "user", "content": "Say a word." }]);
        self.post(path, json!({ "agentId": self.agent, "messages": messages }))
    }

    async fn run(&self) -> f64 {
        let (time, result) = timed(self.order("/v1/agents/run")).await;
        assert_eq!(result["response"], "word");
        time
    }

    async fn open(&mut self, request: RequestBuilder) -> (Mouth, Response) {
        let response = request.send().await.unwrap().error_for_status().unwrap();
        (self.mouths.recv().await.unwrap(), response)
    }

    async fn run_delay(&self, length: Duration) -> Figure {
        let (start, mut through, mut direct) = (Instant::now(), Vec::new(), Vec::new());
        while start.elapsed() < length {
            through.push(self.run().await);
            let prompt = self.prompt.borrow().clone();
            direct.push(
                timed(self.client.post(&self.model_url).body(prompt))
                    .await
                    .0,
            );
        }
        Figure::time("Added to a run".into(), median(through) - median(direct)).under(2.0)
    }

    async fn token_delay(&mut self, length: Duration) -> Figure {
        let through = self.open(self.order("/v1/agents/run/stream")).await;
        let direct = self.client.post(&self.model_url).body(r#"{"stream":true}"#);
        let mut streams = [through, self.open(direct).await];
        let (start, mut delays) = (Instant::now(), [Vec::new(), Vec::new()]);
        while start.elapsed() < length {
            for (stream, delays) in streams.iter_mut().zip(&mut delays) {
                tokio::time::sleep(Duration::from_millis(2)).await;
                let sent = Instant::now();
                carry(stream, 1).await;
                delays.push(sent.elapsed().as_secs_f64() * 1e3);
            }
        }
        let [through, direct] = delays.map(median);
        Figure::time("Added to a token".into(), through - direct).under(1.0)
    }

    async fn memory(mut self) -> Figure {
        let mut streams = Vec::new();
        for _ in 0..STREAMS {
            streams.push(self.open(self.order("/v1/agents/run/stream")).await);
        }
        for stream in &mut streams {
            carry(stream, TOKENS).await;
        }
        let megabytes = idle::watch(&[self.node.process.pid()]).await.megabytes;
        for (mouth, response) in streams {
            mouth.send(END.into()).unwrap();
            assert!(response.text().await.unwrap().contains(r#""type":"final""#));
        }
        Figure::cost("Memory with 1,000 streaming runs".into(), megabytes, " MB").under(200.0)
    }

    async fn lists(&self) -> Vec<Figure> {
        let fill = async |_| drop((self.run().await, self.add_agent().await));
        stream::iter(0..ROWS)
            .map(fill)
            .buffer_unordered(16)
            .count()
            .await;
        let agent = &self.agent;
        let mut figures = Vec::new();
        for (name, path, field, page) in [
            ("agents", "agents".into(), "data", 1000),
            (
                "an agent's sessions",
                format!("sessions/agent/{agent}"),
                "data",
                1000,
            ),
            (
                "a user's sessions",
                "sessions/user/user".into(),
                "data",
                1000,
            ),
            ("logs", format!("logs/agents/{agent}"), "data", 100),
            ("usage", "usage/summary".into(), "events", 1000),
        ] {
            let mut times = Vec::new();
            for _ in 0..21 {
                let request = self.client.get(self.node.url(&format!("/v1/{path}")));
                let (time, list) = timed(request.bearer_auth(&self.key)).await;
                assert_eq!(list[field].as_array().unwrap().len(), page);
                assert!(list.get("callCount").is_none_or(|count| count == ROWS));
                times.push(time);
            }
            figures.push(Figure::time(
                format!("List of {name}, 100,000 rows"),
                median(times),
            ));
        }
        figures
    }
}

/// Has the model send `count` tokens, and waits until they have arrived.
async fn carry((mouth, response): &mut (Mouth, Response), mut count: usize) {
    mouth.send(TOKEN.repeat(count).into()).unwrap();
    while count > 0 {
        let chunk = response.chunk().await.unwrap().expect("the stream ended");
        count -= memchr::memchr_iter(MARK, &chunk).count();
    }
}

/// The milliseconds until the last byte, and the reply.
async fn timed(request: RequestBuilder) -> (f64, Value) {
    let start = Instant::now();
    let reply = request.fetch().await;
    (
        start.elapsed().as_secs_f64() * 1e3,
        reply.assert_status(200).json(),
    )
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
