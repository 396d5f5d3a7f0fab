use super::*;

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn balances_and_transfers_are_right_to_the_last_digit() {
    let (anvil, _node, purse) = funded().await;
    // Neither fits in a float.
    let (usdc, wei) = (9_007_199_254_740_993, 12 * ETHER + 1);
    anvil.fund(&purse.address, usdc, wei).await;
    let expected = json!({
        "walletId": purse.id, "address": purse.address, "chainId": 84532,
        "usdc": "9007199354.740993", "native": "12.000000000000000001",
    });
    assert_eq!(purse.get("/balance").await, expected);

    let sent = purse
        .pay(json!({"to": PAYEE, "amount": "9007199254.740993"}))
        .await;
    let mut fees = anvil.fee(&sent["txHash"]).await;
    assert_eq!(anvil.usdc(PAYEE).await, usdc);
    let sdk_form =
        json!({"toAddress": PAYEE, "amount": "1.000000000000000003", "tokenSymbol": "ETH"});
    fees += anvil.fee(&purse.pay(sdk_form).await["txHash"]).await;
    assert_eq!(anvil.wei(PAYEE).await, ETHER + 3);

    let (balance, left) = (purse.get("/balance").await, wei - ETHER - 3 - fees);
    assert_eq!(balance["usdc"], "100.000000");
    let left = format!("10.{:018}", left - 10 * ETHER);
    assert_eq!(balance["native"], left.trim_end_matches('0'));
    assert_eq!(
        purse.user.get(&purse.path_of(&sent, "")).await["status"],
        "confirmed"
    );
}

/// On PostgreSQL they come through three nodes.
#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn twenty_at_once_all_land_even_beside_failures() {
    let anvil = Anvil::start().await;
    let nodes = replicas(3, || anvil.spec()).await;
    let purse = Purse::on(&nodes[0]).await;
    anvil.fund(&purse.address, 100_000_000, ETHER).await;
    anvil.arrange(Some(Mishap::Refused));
    assert!(
        purse
            .cannot_pay(502, order("1", "USDC"))
            .await
            .contains("the pool is full")
    );
    anvil.arrange(None);

    for (round, mines_at_once) in [(1, true), (2, false)] {
        anvil.call("evm_setAutomine", json!([mines_at_once])).await;
        let pay = async |number: usize| {
            let purse = purse.at(&nodes[number % nodes.len()]);
            if number.is_multiple_of(5) {
                purse.cannot_pay(409, order("500", "USDC")).await;
            }
            purse
                .pay(order("0.000001", ["USDC", "ETH"][number % 2]))
                .await
        };
        let sent = join_all((0..20).map(pay)).await;
        anvil.call("evm_mine", json!([])).await;
        for transfer in sent {
            anvil.fee(&transfer["txHash"]).await;
        }
        assert_eq!(anvil.usdc(PAYEE).await, round * 10);
        assert_eq!(anvil.wei(PAYEE).await, round * ETHER / 100_000);
    }
    let confirmed = purse.get("/transfers?status=confirmed").await;
    assert_eq!(confirmed.as_array().unwrap().len(), 40);
}

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn a_short_balance_is_refused_counting_what_is_not_yet_mined() {
    let (anvil, _node, purse) = funded().await;
    assert_eq!(
        purse.cannot_pay(409, order("100.000001", "USDC")).await,
        "insufficient USDC balance: this transfer needs 100.000001, and the wallet has 100.000000 to spend"
    );
    assert!(
        purse
            .cannot_pay(409, order("1", "ETH"))
            .await
            .contains("with its fee")
    );
    let no_ether = Purse::of(&purse.user, &purse.agent, json!({})).await;
    anvil.fund(&no_ether.address, 1_000_000, 0).await;
    assert!(
        no_ether
            .cannot_pay(409, order("1", "USDC"))
            .await
            .contains("insufficient ETH")
    );
    assert!(anvil.broadcasts().is_empty());

    anvil.call("evm_setAutomine", json!([false])).await;
    purse.pay(order("60", "USDC")).await;
    assert!(
        purse
            .cannot_pay(409, order("60", "USDC"))
            .await
            .contains("has 40.000000")
    );
}

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn a_dropped_transaction_is_sent_again_before_the_next() {
    let (anvil, _node, purse) = funded().await;
    anvil.call("evm_setAutomine", json!([false])).await;
    let dropped = purse.pay(order("1", "USDC")).await;
    anvil
        .call("anvil_dropTransaction", json!([dropped["txHash"]]))
        .await;
    let next = purse.pay(order("2", "USDC")).await;
    anvil.call("evm_mine", json!([])).await;
    anvil.fee(&next["txHash"]).await;
    assert_eq!(anvil.usdc(PAYEE).await, 3_000_000);
}

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn a_wrong_chain_or_token_address_is_noticed() {
    let anvil = Anvil::start().await;
    let chains = json!({
        "1": {"rpc_url": anvil.url(), "usdc": USDC},
        "84532": {"rpc_url": anvil.url(), "usdc": PAYEE},
    });
    let node = platform().set("chains", chains).start().await;
    let Purse { user, agent, .. } = Purse::on(&node).await;
    for (chain, expected) in [
        (1, "leads to chain 84532"),
        (84532, "no token of 6 decimals"),
    ] {
        let purse = Purse::of(&user, &agent, json!({"chainId": chain})).await;
        let message = purse.cannot_pay(502, order("1", "USDC")).await;
        assert!(message.contains(expected), "{message}");
    }
}
