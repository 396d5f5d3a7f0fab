//! A request that is made again never pays again.

use super::*;

/// Checks that 5 USDC has been paid, by the only transaction that was ever signed.
async fn assert_paid_once(anvil: &Anvil, purse: &Purse) {
    let reply = purse.pay_once("rent", &order("5.0", "USDC")).fetch().await;
    anvil.fee(&reply.assert_status(200).json()["txHash"]).await;
    assert_eq!(anvil.usdc(PAYEE).await, 5_000_000);
    let mut broadcasts = anvil.broadcasts();
    broadcasts.dedup();
    assert_eq!(broadcasts.len(), 1);
}

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn ten_requests_with_one_key_pay_once() {
    let anvil = Anvil::start().await;
    let nodes = replicas(3, || anvil.spec()).await;
    let purse = Purse::on(&nodes[0]).await;
    anvil.fund(&purse.address, 100_000_000, ETHER).await;
    let pay = |node| purse.at(node).pay_once("rent", &order("5", "USDC")).fetch();
    let replies = join_all(nodes.iter().cycle().take(10).map(pay)).await;
    for reply in &replies {
        assert_eq!(
            reply.assert_status(200).json()["txHash"],
            replies[0].json()["txHash"]
        );
    }
    let second = Purse::of(&purse.user, &purse.agent, json!({})).await;
    for (purse, amount, token) in [
        (&purse, "6", "USDC"),
        (&purse, "5", "ETH"),
        (&second, "5", "USDC"),
    ] {
        let reply = purse.pay_once("rent", &order(amount, token)).fetch().await;
        assert!(
            reply
                .assert_status(409)
                .text()
                .contains("a different transfer")
        );
    }
    assert_paid_once(&anvil, &purse).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn a_node_killed_between_signing_and_broadcast_sends_the_same_bytes() {
    let (anvil, mut node, purse) = funded().await;
    anvil.arrange(Some(Mishap::NeverArrives));
    let request = tokio::spawn(purse.pay_once("rent", &order("5", "USDC")).send());
    eventually("a broadcast", async || anvil.broadcasts().pop()).await;
    node.kill();
    assert!(request.await.unwrap().is_err());
    assert_eq!(anvil.usdc(PAYEE).await, 0);

    anvil.arrange(None);
    node.restart().await;
    let is_paid = async || (anvil.usdc(PAYEE).await > 0).then_some(());
    eventually("the node to send it unasked", is_paid).await;
    assert_paid_once(&anvil, &purse.at(&node)).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn a_broadcast_whose_answer_is_lost_pays_once() {
    let (anvil, _node, purse) = funded().await;
    anvil.arrange(Some(Mishap::AnswerLost));
    let reply = purse.pay_once("rent", &order("5", "USDC")).fetch().await;
    assert!(
        reply
            .assert_status(502)
            .text()
            .contains("the same Idempotency-Key")
    );
    anvil.arrange(None);
    assert_paid_once(&anvil, &purse).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn a_refusal_is_not_believed_if_the_chain_has_the_transaction() {
    let (anvil, _node, purse) = funded().await;
    anvil.arrange(Some(Mishap::RefusedYetPassedOn));
    purse.pay_once("rent", &order("5", "USDC")).fetch().await;
    let is_paid = async || (anvil.usdc(PAYEE).await > 0).then_some(());
    eventually("the payment", is_paid).await;
    assert_paid_once(&anvil, &purse).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn a_refused_transfer_is_never_signed_again() {
    let (anvil, _node, purse) = funded().await;
    for mishap in [Some(Mishap::Refused), None] {
        anvil.arrange(mishap);
        let reply = purse.pay_once("rent", &order("5", "USDC")).fetch().await;
        assert!(reply.assert_status(502).text().contains("the pool is full"));
    }
    let late = json!([anvil.broadcasts()[0]]);
    anvil
        .fee(&anvil.call("eth_sendRawTransaction", late).await)
        .await;
    assert_paid_once(&anvil, &purse).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn a_workflow_step_that_is_cut_short_pays_once() {
    let (anvil, mut node, purse) = funded().await;
    purse.limit("USDC", json!({"amount": "50"})).await;
    let step =
        json!({"id": "pay", "toolName": "wallet_transfer", "parameters": order("5", "USDC")});
    let workflow = json!({"name": "Rent", "definition": {"nodes": [step], "edges": []}});
    let made = purse.user.post("/v1/workflows", workflow).await;
    let path = format!("/v1/workflows/{}", made["workflowId"].as_str().unwrap());
    anvil.arrange(Some(Mishap::NeverArrives));
    let as_agent = json!({"agentId": purse.agent});
    purse.user.post(&format!("{path}/execute"), as_agent).await;
    eventually("a broadcast", async || anvil.broadcasts().pop()).await;
    node.kill();

    anvil.arrange(None);
    node.restart().await;
    let (purse, path) = (purse.at(&node), format!("{path}/executions"));
    let ended = async || {
        let execution = purse.user.get(&path).await[0].take();
        (execution["status"] != "running").then_some(execution)
    };
    let execution = eventually("the execution to end", ended).await;
    assert_eq!(execution["status"], "completed", "{execution}");
    anvil.fee(&execution["outputData"]["txHash"]).await;
    assert_eq!(anvil.usdc(PAYEE).await, 5_000_000);
    assert_eq!(purse.get("/limits").await[0]["transfers"], 1);
}
