//! Wallets on a real chain.

mod anvil;
mod limits;
mod repeats;
mod transfers;

use futures_util::future::join_all;

use self::anvil::{Anvil, ETHER, Mishap, USDC};
use super::*;

/// A wallet with 100 USDC and 1 ETH.
async fn funded() -> (Anvil, Node, Purse) {
    let anvil = Anvil::start().await;
    let node = anvil.spec().start().await;
    let purse = Purse::on(&node).await;
    anvil.fund(&purse.address, 100_000_000, ETHER).await;
    (anvil, node, purse)
}

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn wallets() {
    let (anvil, _node, purse) = funded().await;
    let settings = json!({"agentId": purse.agent, "payee": PAYEE});
    let hash = run_program("wallets", &purse.user, settings).await;
    anvil.fee(&json!(hash.trim())).await;
    assert_eq!(anvil.usdc(PAYEE).await, 2_500_000);
}
