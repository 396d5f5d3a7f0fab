//! `GET /topology`.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_lone_node_is_its_own_tree() {
    let node = sapwood().start().await;
    let topology = node.topology().await;
    let id = node.id.to_string();
    assert_eq!(topology["our_public_key"], id);
    assert_eq!(topology["peers"], json!([]));
    let [record] = &topology["tree"].as_array().unwrap()[..] else {
        panic!("{topology}");
    };
    assert_eq!(record["public_key"], id);
    assert_eq!(record["parent"], id);
    assert!(record["sequence"].is_u64());
    node.post("/topology").fetch().await.assert_status(405);
}

#[tokio::test]
async fn both_ends_describe_their_link() {
    let [root, child] = line([sapwood().root(), sapwood()]).await;
    for (node, other, inbound) in [(&root, &child, true), (&child, &root, false)] {
        let peer = &node.topology().await["peers"][0];
        assert_eq!(peer["up"], true);
        assert_eq!(peer["inbound"], inbound);
        assert_eq!(peer["public_key"], other.id.to_string());
        assert_eq!(peer["port"], 1);
        assert!(
            peer["root"].is_string() && peer["coords"].is_array(),
            "{peer}"
        );
    }
    let peer = &child.topology().await["peers"][0];
    assert_eq!(peer["uri"], root.uri);
    assert_eq!(peer["root"], root.id.to_string());
}

#[tokio::test]
async fn a_peer_that_is_down_is_listed_without_its_password() {
    let closed = Port::claim();
    let uri = format!("tls://{}", closed.address());
    let spec = sapwood().dial_uri(format!("{uri}?password=swordfish"));
    let node = spec.start().await;
    let topology = eventually("the reason why the peer is down", async || {
        Some(node.topology().await).filter(|topology| topology.to_string().contains("refused"))
    })
    .await;

    let peer = &topology["peers"][0];
    assert!(peer["uri"].as_str().unwrap().starts_with(&uri));
    assert_eq!(peer["up"], false);
    assert_eq!(peer["coords"], json!([]));
    assert!(!topology.to_string().contains("swordfish"));
    assert!(!node.process.log().contains("swordfish"));
}
