//! Topics, and what discovery costs at rest. The other contenders have neither.

use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::join_all;
use tokio::time::sleep;

use crate::plan::{Group, Plan};
use crate::support::{Node, Subscription, all_listed, crowd, spread};

const TOPIC: &str = "bench";
const CROWD: usize = 30;
const REST: Duration = Duration::from_secs(10);
const MAX_IDLE_BYTES_PER_SECOND: f64 = 1000.0;

pub async fn measure(plan: &Plan) {
    if plan.includes(Group::Topics) || plan.includes(Group::Chatter) {
        println!("\n| Discovery and topics | Sapwood | Target |\n|---|--:|---|");
    }
    if plan.includes(Group::Topics) {
        for size in [2, CROWD] {
            let (mut topic, length) = (Topic::start(size).await, Duration::from_secs(plan.seconds));
            let latency = topic.latency(length).await.as_secs_f64() * 1e3;
            println!("| Topic latency, {size} nodes | {latency:.3} ms | |");
            let rate = topic.rate(length).await;
            println!("| Topic rate, {size} nodes | {rate:.0}/s | |");
        }
    }
    if plan.includes(Group::Chatter) {
        let rates = idle_traffic(Duration::from_secs(plan.idle_seconds)).await;
        let mean = rates.iter().sum::<f64>() / rates.len() as f64;
        let most = rates.into_iter().fold(0.0, f64::max);
        for (which, rate) in [("mean", mean), ("busiest", most)] {
            let met = rate < MAX_IDLE_BYTES_PER_SECOND;
            let outcome = if met { "met" } else { "**missed**" };
            println!(
                "| Idle traffic, {CROWD} nodes ({which}) | {rate:.0} B/s | under 1 KB/s: {outcome} |"
            );
        }
    }
}

/// The first node publishes, and the others subscribe.
struct Topic {
    subscriptions: Vec<Subscription>,
    nodes: Vec<Node>,
    published: u64,
}

impl Topic {
    async fn start(size: usize) -> Self {
        let nodes = crowd(size).await;
        all_listed(&nodes).await;
        let mut topic = Self {
            subscriptions: join_all(nodes[1..].iter().map(|node| node.subscribe(TOPIC))).await,
            nodes,
            published: 0,
        };
        // The first messages go along every edge, and prune them to a tree.
        topic.latency(Duration::from_secs(1)).await;
        topic
    }

    async fn latency(&mut self, length: Duration) -> Duration {
        let (start, mut times) = (Instant::now(), Vec::new());
        while start.elapsed() < length {
            times.push(self.spread(1).await);
        }
        times.sort();
        times[times.len() / 2]
    }

    /// A trial burst gives the size of one that lasts about `length`.
    async fn rate(&mut self, length: Duration) -> f64 {
        let trials = length.div_duration_f64(self.spread(1000).await).ceil();
        let count = 1000 * trials as u64;
        count as f64 / self.spread(count).await.as_secs_f64()
    }

    /// The time that `count` new messages take to reach every subscriber.
    async fn spread(&mut self, count: u64) -> Duration {
        let numbers = self.published..self.published + count;
        self.published = numbers.end;
        let bodies: Vec<Bytes> = numbers.map(|n| format!("{n:0256}").into()).collect();
        let start = Instant::now();
        spread(&self.nodes[0], TOPIC, &mut self.subscriptions, &bodies).await;
        start.elapsed()
    }
}

/// Bytes a second on the links of each node.
async fn idle_traffic(length: Duration) -> Vec<f64> {
    let topic = Topic::start(CROWD).await;
    let _subscription = topic.nodes[0].subscribe(TOPIC).await;
    sleep(REST).await;
    let count_all = || join_all(topic.nodes.iter().map(bytes_on_links));
    let before = count_all().await;
    sleep(length).await;
    let counts = count_all().await.into_iter().zip(before);
    let rates = counts.map(|(after, before)| (after - before) as f64 / length.as_secs_f64());
    rates.collect()
}

async fn bytes_on_links(node: &Node) -> u64 {
    let topology = node.topology().await;
    let links = topology["peers"].as_array().unwrap().iter();
    let counts = links.flat_map(|link| [&link["bytes_sent"], &link["bytes_received"]]);
    counts.map(|count| count.as_u64().unwrap()).sum()
}
