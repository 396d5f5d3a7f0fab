//! What an agent may spend by itself.

use super::*;

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn a_model_pays_up_to_its_limit_and_then_waits_for_one_approval() {
    let (anvil, model) = (Anvil::start().await, Model::echo().await);
    let node = anvil.spec().start().await;
    let user = User::operator(&node).await.admit("user").await;
    let purse = Purse::of(&user, &user.agent_on(&model).await, json!({})).await;
    anvil.fund(&purse.address, 100_000_000, ETHER).await;
    purse.limit("USDC", json!({"amount": "10"})).await;

    for amount in ["6", "4", "0.000001"] {
        model.push(Turn::call("wallet_transfer", order(amount, "USDC")));
    }
    model.push(Turn::call("wallet_balance", json!({})));
    user.run(&purse.agent, "Pay the bills").await;
    let results = model.tool_results().into_iter();
    let results = Vec::from_iter(results.map(|it| it.parse::<Value>().unwrap()));
    anvil.fee(&results[1]["txHash"]).await;
    assert_eq!(anvil.usdc(PAYEE).await, 10_000_000);
    assert_eq!(results[2]["status"], "awaiting_approval");
    assert_eq!(results[3]["spendingLimits"][0]["remaining"], "0.000000");

    let path = purse.path_of(&results[2], "/approve");
    let mut replies = join_all((0..5).map(|_| user.call("POST", &path, Value::Null))).await;
    replies.sort_by_key(|reply| reply.status);
    let statuses = Vec::from_iter(replies.iter().map(|reply| reply.status));
    assert_eq!(statuses, [200, 409, 409, 409, 409]);
    anvil.fee(&replies[0].json()["txHash"]).await;
    assert_eq!(anvil.usdc(PAYEE).await, 10_000_001);
}

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn a_limit_holds_for_simultaneous_transfers_and_rolls_on() {
    let (_anvil, node, owner) = funded().await;
    let agent = owner.as_agent(&node).await;
    owner.limit("USDC", json!({"amount": "3"})).await;
    owner.pay(order("50", "USDC")).await;
    let replies = join_all((0..8).map(|_| agent.pay(order("1", "USDC")))).await;
    assert_eq!(
        replies.iter().filter(|it| it["txHash"].is_string()).count(),
        3
    );
    assert_eq!(owner.get("/limits").await[0]["spent"], "3.000000");

    owner
        .limit("USDC", json!({"amount": "50", "maxTransfers": 3}))
        .await;
    assert_eq!(
        agent.pay(order("1", "USDC")).await["status"],
        "awaiting_approval"
    );

    owner
        .limit("USDC", json!({"amount": "3", "periodSec": 1}))
        .await;
    tokio::time::sleep(seconds(1)).await;
    assert_eq!(agent.pay(order("3", "USDC")).await["status"], "sent");
}
