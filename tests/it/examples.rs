//! The Python programs in `examples/`, on real nodes.

use std::process::Command;

use crate::support::*;

fn example(file: &str, argument: &str, node: &Node) -> Process {
    let path = format!("{}/examples/{file}", env!("CARGO_MANIFEST_DIR"));
    let bridge = format!("127.0.0.1:{}", node.api_port);
    Process::spawn(Command::new("python3").args([&path, argument, "--bridge", &bridge]))
}

#[tokio::test]
#[ignore = "needs Python"]
async fn two_agents_chat_until_the_number_is_guessed() {
    let nodes = line([sapwood(), sapwood(), sapwood()]).await;
    all_listed(&nodes).await;
    let mut keeper = example("chat.py", "keeper", &nodes[0]);
    keeper.wait_for_log("thinking").await;
    let guesser = example("chat.py", "guesser", &nodes[2]);
    let heard = guesser.finish().await.success();
    let said = keeper.finish().await.success();

    let (_, secret) = said.trim_end().rsplit_once("me: 'Yes, it is ").unwrap();
    let (secret, keeper) = (secret.trim_end_matches(['!', '\'']), nodes[0].id);
    let ending = format!("me: 'Is it {secret}?'\n{keeper:.8}: 'Yes, it is {secret}!'\n");
    assert!(heard.ends_with(&ending), "{heard}");
}

#[tokio::test]
#[ignore = "needs Python"]
async fn every_node_learns_the_sum_gathered_up_the_tree() {
    let [leaf, root, fork, twig] = line([sapwood(), sapwood().root(), sapwood(), sapwood()]).await;
    let other_twig = sapwood().dial(&fork).start().await;
    let nodes = [leaf, root, fork, twig, other_twig];
    converge(&nodes).await;
    for (parent, children) in [(&nodes[1], 2), (&nodes[2], 2)] {
        eventually("a parent to know its children", async || {
            let (topology, id) = (parent.topology().await, parent.id.to_string());
            let tree = topology["tree"].as_array()?.iter();
            let below = tree.filter(|node| node["parent"] == id && node["public_key"] != id);
            (below.count() == children).then_some(())
        })
        .await;
    }

    let numbers = nodes.iter().zip(["1", "20", "300", "4000", "50000"]);
    let programs = Vec::from_iter(numbers.map(|(node, it)| example("tree_sum.py", it, node)));
    for program in programs {
        assert_eq!(program.finish().await.success(), "54321\n");
    }
}
