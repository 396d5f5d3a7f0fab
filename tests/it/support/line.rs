//! Small meshes.

use super::{Backend, Node, Spec, eventually, sapwood};

/// Nodes in a line, each dialling the one before it, once they agree on a root.
pub async fn line<const N: usize>(specs: [Spec; N]) -> [Node; N] {
    let nodes = link_up(specs).await;
    converge(&nodes).await;
    nodes.try_into().ok().expect("one node for each spec")
}

/// Two Sapwood nodes with one link.
pub async fn pair() -> [Node; 2] {
    line([sapwood(), sapwood()]).await
}

/// A pair whose second node serves `backend` to every peer as the service `echo`.
pub async fn pair_serving(backend: &Backend) -> [Node; 2] {
    let nodes = pair().await;
    nodes[1].register("echo", backend).await;
    nodes
}

/// Starts a line without waiting for its tree.
pub async fn link_up(specs: impl IntoIterator<Item = Spec>) -> Vec<Node> {
    let mut nodes: Vec<Node> = Vec::new();
    for spec in specs {
        let spec = match nodes.last() {
            Some(previous) => spec.dial(previous),
            None => spec,
        };
        nodes.push(spec.start().await);
    }
    nodes
}

/// A mesh several hops wide, which stays whole without every third node (2, 5, 8 and so on).
pub async fn crowd(size: usize) -> Vec<Node> {
    let mut nodes: Vec<Node> = Vec::new();
    for index in 0..size {
        let parent = index.checked_sub(1).map(|before| before / 2);
        let shortcut = index.checked_sub(3).filter(|it| Some(*it) != parent);
        let dialled = parent.into_iter().chain(shortcut);
        let spec = dialled.fold(sapwood(), |spec, other| spec.dial(&nodes[other]));
        nodes.push(spec.start().await);
    }
    converge(&nodes).await;
    nodes
}

/// Waits until every node has the lowest of their keys as its root.
pub async fn converge<'a>(nodes: impl IntoIterator<Item = &'a Node>) {
    let nodes: Vec<_> = nodes.into_iter().collect();
    let lowest = nodes.iter().map(|node| node.id).min();
    for node in nodes {
        let what = format!("{:?} {:?} to adopt root {lowest:?}", node.kind, node.id);
        eventually(&what, async || (node.root().await == lowest).then_some(())).await;
    }
}
