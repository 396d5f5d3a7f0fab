//! Which node may run next.

use std::collections::VecDeque;

use super::{Edge, Plan};

pub struct Order {
    /// For each node, how many of its incoming edges are neither delivered nor dead.
    undecided: Vec<usize>,
    is_delivered: Vec<bool>,
    ready: VecDeque<usize>,
}

impl Order {
    pub fn new(plan: &Plan) -> Self {
        let undecided = Vec::from_iter(plan.nodes.iter().map(|node| node.incoming.len()));
        Self {
            ready: (0..undecided.len())
                .filter(|&at| undecided[at] == 0)
                .collect(),
            is_delivered: vec![false; plan.edges.len()],
            undecided,
        }
    }

    pub fn peek(&self) -> Option<usize> {
        self.ready.front().copied()
    }

    pub fn next_ready(&mut self) -> Option<usize> {
        self.ready.pop_front()
    }

    /// Gives a node that had to wait another turn.
    pub fn put_back(&mut self, node: usize) {
        self.ready.push_back(node);
    }

    pub fn is_delivered(&self, edge: usize) -> bool {
        self.is_delivered[edge]
    }

    /// Delivers those of the node's edges that are live, and gives the nodes that are now skipped.
    pub fn finish(
        &mut self,
        plan: &Plan,
        node: usize,
        is_live: impl Fn(&Edge) -> bool,
    ) -> Vec<usize> {
        // When results are replayed, a node finishes without having been taken.
        self.ready.retain(|&ready| ready != node);
        for &edge in &plan.nodes[node].outgoing {
            self.is_delivered[edge] = is_live(&plan.edges[edge]);
        }
        let (mut skipped, mut settled) = (Vec::new(), vec![node]);
        while let Some(source) = settled.pop() {
            for &edge in &plan.nodes[source].outgoing {
                let target = plan.edges[edge].target;
                self.undecided[target] -= 1;
                if self.undecided[target] > 0 {
                    continue;
                }
                if (plan.nodes[target].incoming.iter()).any(|&edge| self.is_delivered[edge]) {
                    self.ready.push_back(target);
                } else {
                    skipped.push(target);
                    settled.push(target);
                }
            }
        }
        skipped
    }
}
