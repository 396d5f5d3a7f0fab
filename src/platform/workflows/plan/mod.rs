//! A definition, checked and made ready to run. Nothing here has a clock or touches storage.

mod edge;
mod node;
mod order;
mod results;
mod settings;

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};

pub use self::edge::Edge;
pub use self::node::{Action, Call, Items, Node};
pub use self::order::Order;
pub use self::results::Results;
use super::data::{Path, weigh};
use super::redaction;
use crate::platform::api::{Error, Result};
use crate::web::json;

const MAX_NODES: usize = 1000;
const MAX_EDGES: usize = 5000;

/// Nodes and edges are known by their place in the definition.
#[derive(Debug)]
pub struct Plan {
    pub nodes: Vec<Node>,
    edges: Vec<Edge>,
    places: HashMap<String, usize>,
    end: Option<usize>,
    output_mapping: Option<IndexMap<String, Path>>,
    pub timeout_ms: Option<u64>,
    /// A node that a fork's owner has yet to fill in.
    pub unfilled: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Definition {
    nodes: Vec<Map<String, Value>>,
    edges: Option<Vec<edge::Written>>,
    start_node_id: Option<String>,
    end_node_id: Option<String>,
    output_mapping: Option<IndexMap<String, Path>>,
    timeout_ms: Option<u64>,
}

impl Plan {
    pub fn new(definition: Value) -> Result<Self> {
        let plan = Self::read(definition);
        plan.map_err(|fault| Error::bad_request(format_args!("definition: {fault}")))
    }

    pub fn place_of(&self, id: &str) -> Option<usize> {
        self.places.get(id).copied()
    }

    pub fn first_node(&self) -> Option<&str> {
        let first = self.nodes.iter().find(|node| node.incoming.is_empty());
        first.map(|node| &*node.id)
    }

    fn read(definition: Value) -> Result<Self> {
        weigh(&definition)?;
        let unfilled = redaction::unfilled_node(&definition);
        let definition: Definition = json::convert(definition)?;
        let edges = definition.edges.unwrap_or_default();
        if definition.nodes.len() > MAX_NODES || edges.len() > MAX_EDGES {
            return Err(Error::bad_request(format_args!(
                "there may be at most {MAX_NODES} nodes and {MAX_EDGES} edges"
            )));
        }
        let mut plan = Self {
            nodes: Vec::new(),
            edges: Vec::new(),
            places: HashMap::new(),
            end: None,
            output_mapping: definition.output_mapping.filter(|it| !it.is_empty()),
            timeout_ms: definition.timeout_ms,
            unfilled,
        };
        for (at, written) in definition.nodes.into_iter().enumerate() {
            let node = Node::read(written).map_err(within("nodes", at))?;
            if plan.places.insert(node.id.clone(), at).is_some() {
                let id = &node.id;
                return Err(Error::bad_request(format_args!(
                    "the node id {id} is repeated"
                )));
            }
            plan.nodes.push(node);
        }
        for (at, written) in edges.into_iter().enumerate() {
            let edge = written.resolve(&plan).map_err(within("edges", at))?;
            plan.nodes[edge.source].outgoing.push(at);
            plan.nodes[edge.target].incoming.push(at);
            plan.edges.push(edge);
        }
        plan.refuse_cycle()?;

        let named = |id: Option<String>, field| {
            let id = id.filter(|id| !id.is_empty());
            id.map(|id| plan.named(&id, field)).transpose()
        };
        let start = named(definition.start_node_id, "startNodeId")?;
        let end = named(definition.end_node_id, "endNodeId")?;
        if start
            .zip(end)
            .is_some_and(|(from, to)| !plan.leads(from, to))
        {
            return Err(Error::bad_request(
                "endNodeId cannot be reached from startNodeId",
            ));
        }
        Ok(Self { end, ..plan })
    }

    fn named(&self, id: &str, field: &str) -> Result<usize> {
        let missing =
            || Error::bad_request(format_args!("{field} names a missing node, {id:.100}"));
        self.place_of(id).ok_or_else(missing)
    }

    fn refuse_cycle(&self) -> Result<()> {
        let mut order = Order::new(self);
        let mut is_reached = vec![false; self.nodes.len()];
        while let Some(node) = order.next_ready() {
            is_reached[node] = true;
            order.finish(self, node, |_| true);
        }
        match is_reached.iter().position(|is_reached| !is_reached) {
            None => Ok(()),
            Some(node) => Err(Error::bad_request(format_args!(
                "the edges form a cycle, at or before the node {}",
                self.nodes[node].id
            ))),
        }
    }

    fn leads(&self, from: usize, to: usize) -> bool {
        let (mut is_seen, mut open) = (vec![false; self.nodes.len()], vec![from]);
        while let Some(node) = open.pop() {
            if !std::mem::replace(&mut is_seen[node], true) {
                let outgoing = self.nodes[node].outgoing.iter();
                open.extend(outgoing.map(|&edge| self.edges[edge].target));
            }
        }
        is_seen[to]
    }
}

fn within(list: &str, at: usize) -> impl Fn(Error) -> Error {
    move |fault| Error::bad_request(format_args!("{list}[{at}]: {fault}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::super::data::samples;
    use super::*;

    const NODES: usize = 8;

    fn plan(edges: &[(usize, usize)]) -> Result<Plan> {
        let nodes = (0..NODES).map(|id| json!({"id": id.to_string(), "type": "input"}));
        let edges =
            (edges.iter()).map(|(a, b)| json!({"from": a.to_string(), "target": b.to_string()}));
        Plan::new(json!({"nodes": Value::from_iter(nodes), "edges": Value::from_iter(edges)}))
    }

    fn edges() -> impl Strategy<Value = Vec<(usize, usize)>> {
        prop::collection::vec((0..NODES, 0..NODES), 0..14)
    }

    proptest! {
        #![proptest_config(samples::seeded())]

        #[test]
        fn exactly_the_cycles_are_refused(edges in edges()) {
            // Only a cycle allows a walk of as many edges as there are nodes.
            let ends = (0..NODES).fold(Vec::from_iter(0..NODES), |ends, _| {
                let onward = edges.iter().filter(|(from, _)| ends.contains(from));
                onward.map(|(_, to)| *to).collect()
            });
            prop_assert_eq!(plan(&edges).is_ok(), ends.is_empty());
        }

        #[test]
        fn a_node_runs_once_if_an_edge_delivers_and_is_otherwise_skipped(
            mut edges in edges(),
            dead in prop::collection::vec((0..NODES, 0..NODES), 0..40),
        ) {
            edges.retain(|(from, to)| from < to);
            let plan = plan(&edges).unwrap();
            let (mut order, mut ran, mut skipped) = (Order::new(&plan), Vec::new(), Vec::new());
            while let Some(node) = order.next_ready() {
                let sources = Vec::from_iter(edges.iter().filter(|edge| edge.1 == node));
                let delivers = |edge: &&(usize, usize)| ran.contains(&edge.0) && !dead.contains(edge);
                prop_assert!(sources.iter().all(|e| ran.contains(&e.0) || skipped.contains(&e.0)));
                prop_assert!(sources.is_empty() || sources.iter().any(delivers));
                ran.push(node);
                skipped.extend(order.finish(&plan, node, |edge| !dead.contains(&(node, edge.target))));
            }
            for edge in edges.iter().filter(|edge| skipped.contains(&edge.1)) {
                prop_assert!(skipped.contains(&edge.0) || dead.contains(edge));
            }
            ran.extend(skipped);
            ran.sort_unstable();
            prop_assert_eq!(ran, Vec::from_iter(0..NODES));
        }

        #[test]
        fn a_setting_of_any_type_is_taken_or_named(
            kind in "tool|loop|transform|condition|workflow|agent_processor|human_approval",
            setting in "toolId|parameters|mapping|static|iterations|expression|prompt|retries",
            value in samples::json(),
        ) {
            let node = json!({"id": "a", "type": kind, "config": { &setting: value }});
            if let Err(error) = Plan::new(json!({ "nodes": [node] })) {
                prop_assert!(error.message.contains(&setting), "{}", error);
            }
        }
    }
}
