//! `GET /metrics`: the node's counts, with its links and its inbox as they are now.

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::header;
use prometheus::{CounterVec, GaugeVec, Opts, Registry, TEXT_FORMAT, TextEncoder};

use super::{Bridge, Ctx};
use crate::metrics::register;
use crate::web::Problem;

pub async fn handle(State(bridge): Ctx) -> Result<Response, Problem> {
    let mut families = present(&bridge).map_err(Problem::internal)?.gather();
    families.extend(bridge.metrics.registry().gather());
    let text = TextEncoder::new().encode_to_string(&families);
    let text = text.map_err(Problem::internal)?;
    Ok(([(header::CONTENT_TYPE, TEXT_FORMAT)], text).into_response())
}

fn present(bridge: &Bridge) -> prometheus::Result<Registry> {
    let registry = Registry::new();
    let options = |name, help| Opts::new(name, help).namespace("sapwood");
    let gauge = |name, help, labels: &[&str]| {
        register(&registry, GaugeVec::new(options(name, help), labels)?)
    };
    let counter = |name, help, labels: &[&str]| {
        register(&registry, CounterVec::new(options(name, help), labels)?)
    };

    let build = gauge("build_info", "Always 1.", &["version"])?;
    (build.with_label_values(&[env!("CARGO_PKG_VERSION")])).set(1.0);
    let (messages, bytes) = bridge.inbox.size();
    for (name, help, value) in [
        ("inbox_messages", "Messages in the inbox.", messages),
        ("inbox_bytes", "Their size.", bytes),
    ] {
        (gauge(name, help, &[])?.with_label_values::<&str>(&[])).set(value as f64);
    }

    let links = gauge(
        "links",
        "Links that are up, and peers that are dialled in vain.",
        &["state"],
    )?;
    let latency = gauge("link_latency_seconds", "A link's round trip.", &["peer"])?;
    let traffic = counter(
        "link_bytes_total",
        "A link's traffic.",
        &["peer", "direction"],
    )?;
    let drops = counter(
        "link_drops_total",
        "Packets that a link had no room for.",
        &["peer"],
    )?;
    let [up, down] = ["up", "down"].map(|state| links.with_label_values(&[state]));
    for link in bridge.mesh.topology().peers {
        let Some(peer) = link.public_key.map(|key| key.to_string()) else {
            down.inc();
            continue;
        };
        up.inc();
        if let Some(millis) = link.latency_ms {
            latency.with_label_values(&[&peer]).set(millis / 1e3);
        }
        for (direction, bytes) in [("in", link.bytes_received), ("out", link.bytes_sent)] {
            (traffic.with_label_values(&[&*peer, direction])).inc_by(bytes as f64);
        }
        (drops.with_label_values(&[&peer])).inc_by(link.packets_dropped as f64);
    }
    Ok(registry)
}
