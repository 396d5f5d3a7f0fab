//! What a node counts. `docs/monitoring.md` lists each metric.

use std::time::Duration;

use prometheus::core::Collector;
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry};

const SECONDS: [f64; 12] = [
    0.0005, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0, 300.0,
];

/// Every label has few values, none of them chosen by a peer.
pub struct Metrics {
    registry: Registry,
    pub messages: IntCounterVec,
    pub calls: Timed,
    pub runs: Timed,
    pub tokens: IntCounterVec,
}

/// How long something took, and so how often it happened.
pub struct Timed(HistogramVec);

impl Timed {
    pub fn record(&self, labels: &[&str], took: Duration) {
        self.0.with_label_values(labels).observe(took.as_secs_f64());
    }
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let counter = |name, help, labels| {
            register(
                &registry,
                IntCounterVec::new(Opts::new(name, help), labels)?,
            )
        };
        let timed = |name, help, labels| {
            let options = HistogramOpts::new(name, help).buckets(SECONDS.into());
            register(&registry, HistogramVec::new(options, labels)?).map(Timed)
        };
        Ok(Self {
            messages: counter(
                "sapwood_inbox_arrivals_total",
                "Messages offered to the inbox.",
                &["outcome"],
            )?,
            calls: timed(
                "sapwood_service_call_seconds",
                "Calls to this node's MCP services, timed to the head of the response.",
                &["service", "outcome"],
            )?,
            runs: timed(
                "sapwood_run_seconds",
                "Runs of hosted agents.",
                &["outcome"],
            )?,
            tokens: counter(
                "sapwood_model_tokens_total",
                "Tokens that models have reported.",
                &["provider", "direction"],
            )?,
            registry,
        })
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }
}

pub fn register<C>(registry: &Registry, metric: C) -> prometheus::Result<C>
where
    C: Collector + Clone + 'static,
{
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}

pub fn outcome(is_ok: bool) -> &'static str {
    if is_ok { "ok" } else { "error" }
}
