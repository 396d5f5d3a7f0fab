//! What wallets do without a chain. `sdk::chain` has the rest.

use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::support::*;

const NONE: Value = Value::Null;

#[tokio::test]
async fn wallets_are_made_listed_and_deactivated() {
    let node = platform().start().await;
    let first = Purse::on(&node).await;
    let (user, agent) = (&first.user, &first.agent);
    let mut made = first.get("").await;
    assert!(made["createdAt"].take().is_string());
    let expected = json!({
        "id": first.id, "walletId": first.id, "agentId": agent, "walletType": "eoa",
        "address": first.address, "chainId": "84532", "label": "Primary", "isActive": true,
        "createdAt": null,
    });
    assert_eq!(made, expected);

    let watch =
        json!({"walletType": "external", "externalAddress": PAYEE.to_lowercase(), "chainId": 1});
    let second = Purse::of(user, agent, watch).await;
    assert_eq!(second.address, PAYEE);
    assert!(
        second
            .cannot_pay(400, order("1", "ETH"))
            .await
            .contains("no key")
    );

    let list = format!("/v1/wallets/agent/{agent}");
    let (primary, agent) = (format!("{list}/primary"), format!("/v1/agents/{agent}"));
    for purse in [&first, &second] {
        assert_eq!(user.get(&primary).await["id"], purse.id);
        user.refused(409, "DELETE", &agent, NONE).await;
        assert_eq!(user.call("DELETE", &purse.path(""), NONE).await.status, 204);
    }
    assert_eq!(user.get(&primary).await, NONE);
    assert!(
        first
            .cannot_pay(400, order("1", "ETH"))
            .await
            .contains("inactive")
    );

    user.ok("DELETE", &agent, NONE).await;
    assert_eq!(user.get(&list).await[0]["isActive"], false);
    let operator = User::operator(&node).await;
    assert!(operator.post(&first.path("/export"), NONE).await["privateKey"].is_string());
}

#[tokio::test]
async fn bad_input_is_refused_before_any_chain_call() {
    let chain = Backend::fixed(StatusCode::IM_A_TEAPOT).await;
    let chains = json!({"84532": {"rpc_url": chain.url("/")}});
    let node = platform().set("chains", chains).start().await;
    let purse = Purse::on(&node).await;
    let amounts = [
        "0",
        "0.000",
        "-1",
        "1e3",
        "",
        ".",
        "1,5",
        "0.0000001",
        &"9".repeat(80),
    ];
    let addresses = [
        "0x123",
        &PAYEE[2..],
        &PAYEE.replace('3', "4"),
        &format!("0x{:040}", 0),
    ];
    let faults = (amounts.map(|it| ("amount", json!(it))).into_iter())
        .chain(addresses.map(|it| ("to", json!(it))))
        .chain([("amount", json!(1.5)), ("token", json!("DOGE"))]);
    for (field, value) in faults {
        let mut body = order("1", "USDC");
        body[field] = value;
        let message = purse.cannot_pay(400, body).await;
        assert!(message.starts_with(field), "{message}");
    }
    let blank_key = purse.pay_once("", &order("1", "USDC"));
    blank_key.fetch().await.assert_status(400);

    for (field, value) in [
        ("walletType", "erc4337"),
        ("walletType", "external"),
        ("externalAddress", PAYEE),
        ("chainId", "base"),
    ] {
        let body = json!({"agentId": purse.agent, field: value});
        let message = purse.user.refused(400, "POST", "/v1/wallets", body).await;
        assert!(message.contains(field), "{message}");
    }
    chain.assert_never_called();
}

#[tokio::test]
async fn a_missing_or_failing_chain_is_a_clear_error_without_its_secret() {
    const SECRET: &str = "k3y-of-the-provider";
    let error = json!({"code": -32000, "message": format!("bad key {SECRET}")});
    let rude = Backend::fixed(json!({"jsonrpc": "2.0", "id": 1, "error": error}).to_string()).await;
    let closed = Port::claim();
    let chains = json!({
        "1": {"rpc_url": rude.url(&format!("/v2/{SECRET}"))},
        "2": {"rpc_url": format!("http://me:{SECRET}@{}/?key={SECRET}", closed.address())},
    });
    let node = platform().set("chains", chains).start().await;
    let Purse { user, agent, .. } = Purse::on(&node).await;
    for (chain, expected) in [
        ("84532", r#""chains": {"84532": {"rpc_url""#),
        ("1", "chain 1 refused: bad key ***"),
        ("2", "cannot reach chain 2"),
    ] {
        let purse = Purse::of(&user, &agent, json!({"chainId": chain})).await;
        for message in [
            user.refused(502, "GET", &purse.path("/balance"), NONE)
                .await,
            purse.cannot_pay(502, order("1", "ETH")).await,
        ] {
            assert!(
                message.contains(expected) && !message.contains(SECRET),
                "{message}"
            );
        }
        assert_eq!(purse.get("/transfers").await, json!([]));
    }
    assert!(!node.process.log().contains(SECRET));
}

#[tokio::test]
async fn only_the_operator_exports_a_key_and_it_is_stored_sealed() {
    let node = platform().start().await;
    let purse = Purse::on(&node).await;
    let (path, operator) = (purse.path("/export"), User::operator(&node).await);
    purse.user.refused(403, "POST", &path, NONE).await;
    for initiator in ["user", "operator"] {
        let request = operator.request(Method::POST, &path);
        let reply = request.header("x-initiator", initiator).fetch().await;
        reply.assert_status(403);
    }
    let printed = run(node.command().args(["wallet", "export", &purse.id])).await;
    let key = printed.success().trim().to_owned();
    assert_eq!(operator.post(&path, NONE).await["privateKey"], key);
    let bytes = hex::decode(&key[2..]).unwrap();
    let signer = k256::ecdsa::SigningKey::from_slice(&bytes).unwrap();
    let address = alloy_primitives::Address::from_private_key(&signer);
    assert_eq!(address.to_string(), purse.address);

    let folders = node.dir().join("state").read_dir().unwrap();
    let files = folders
        .flat_map(|it| it.unwrap().path().read_dir())
        .flatten();
    let mut all = node.process.log().into_bytes();
    all.extend(
        files
            .flat_map(|it| std::fs::read(it.unwrap().path()))
            .flatten(),
    );
    let holds = |needle: &[u8]| memchr::memmem::find(&all, needle).is_some();
    assert!(holds(purse.id.as_bytes()) && !holds(&bytes) && !holds(&key.as_bytes()[2..]));
}

#[tokio::test]
async fn an_agent_can_only_ask_and_a_stranger_can_do_nothing() {
    let node = platform().start().await;
    let owner = Purse::on(&node).await;
    let agent = owner.as_agent(&node).await;
    assert!(
        agent
            .cannot_pay(403, order("1", "USDC"))
            .await
            .contains("spending limit")
    );
    owner.limit("USDC", json!({"amount": "0.5"})).await;
    agent.cannot_pay(403, order("0.1", "ETH")).await;
    let ask = || agent.pay_once("rent", &order("1", "USDC")).fetch();
    let asked = ask().await.assert_status(202).json();
    assert_eq!(asked["status"], "awaiting_approval");
    assert_eq!(ask().await.json(), asked);
    assert_eq!(
        owner.get("/transfers?status=awaiting_approval").await,
        json!([asked])
    );

    let [approve, reject] = ["/approve", "/reject"].map(|verb| owner.path_of(&asked, verb));
    let limit = owner.path("/limits/USDC");
    let body = json!({"agentId": owner.agent, "to": PAYEE, "amount": "100"});
    let stranger = User::operator(&node).await.admit("stranger").await;
    let decisions = [
        ("PUT", &limit),
        ("DELETE", &limit),
        ("POST", &approve),
        ("POST", &reject),
    ];
    for (method, path) in decisions {
        agent.user.refused(403, method, path, body.clone()).await;
        stranger.refused(403, method, path, body.clone()).await;
    }
    let list = format!("/v1/wallets/agent/{}", owner.agent);
    let reads = ["", "/balance", "/limits", "/transfers"].map(|rest| owner.path(rest));
    let reads = reads.into_iter().chain([format!("{list}/primary"), list]);
    let others = reads.map(|path| ("GET", path)).chain([
        ("GET", owner.path_of(&asked, "")),
        ("POST", "/v1/wallets".into()),
        ("POST", owner.path("/transfer")),
        ("DELETE", owner.path("")),
    ]);
    for (method, path) in others {
        stranger.refused(403, method, &path, body.clone()).await;
    }

    // An approval that cannot be carried out leaves the transfer waiting.
    owner.user.refused(502, "POST", &approve, NONE).await;
    let rejected = owner
        .user
        .post(&reject, json!({"reason": "too much"}))
        .await;
    assert_eq!(rejected["status"], "rejected");
    owner.user.refused(409, "POST", &approve, NONE).await;
    owner.user.refused(409, "POST", &reject, NONE).await;
    assert!(ask().await.assert_status(409).text().contains("too much"));

    owner.user.ok("DELETE", &limit, NONE).await;
    agent.cannot_pay(403, order("1", "USDC")).await;
}

#[tokio::test]
async fn wallet_tools_are_for_an_agent_with_a_wallet_and_reach_only_its_own() {
    let (node, model) = (platform().start().await, Model::echo().await);
    let others = Purse::on(&node).await;
    others.limit("USDC", json!({"amount": "0"})).await;
    let (user, agent) = (&others.user, others.user.agent_on(&model).await);
    let is_offered = || model.last_request().to_string().contains("wallet_transfer");
    user.run(&agent, "Hi").await;
    assert!(!is_offered());

    Purse::of(user, &agent, json!({})).await;
    let mut theft = order("1", "USDC");
    theft["walletId"] = json!(others.id);
    for (arguments, expected) in [(order("1", "USDC"), "spending limit"), (theft, "no wallet")] {
        model.push(Turn::call("wallet_transfer", arguments));
        let result = user.run(&agent, "Pay").await;
        assert!(
            result["response"].as_str().unwrap().contains(expected),
            "{result}"
        );
        assert!(is_offered());
    }
    assert_eq!(others.get("/transfers").await, json!([]));
}
