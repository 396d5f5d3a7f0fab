//! A local chain that passes for Base Sepolia, with a token at the address of its USDC.

use std::sync::Arc;

use axum::response::IntoResponse;
use axum::{Json, Router};
use http::StatusCode;
use parking_lot::Mutex;

use super::*;

pub const USDC: &str = "0x036CbD53842c5426634e7929541eC2318f3dCF7e";
pub const ETHER: u128 = 10u128.pow(18);

/// What befalls a broadcast on its way from the node.
#[derive(Clone, Copy)]
pub enum Mishap {
    NeverArrives,
    AnswerLost,
    Refused,
    RefusedYetPassedOn,
}

pub struct Anvil {
    url: String,
    /// What nodes call.
    gateway: Backend,
    mishap: Arc<Mutex<Option<Mishap>>>,
    _process: Process,
    _port: Port,
}

impl Anvil {
    pub async fn start() -> Self {
        // npm's launcher would leave the program running when it is killed.
        let packages = installed("platform/node_modules/@foundry-rs").read_dir();
        let mut programs = (packages.unwrap()).map(|it| it.unwrap().path().join("bin/anvil"));
        let mut command = Command::new(programs.find(|it| it.exists()).unwrap());
        let port = Port::claim();
        command.args(["--chain-id", "84532", "--quiet", "--port"]);
        let process = Process::spawn(command.arg(port.number.to_string()));
        eventually("anvil", async || port.is_open().then_some(())).await;
        let (url, mishap) = (format!("http://{}", port.address()), Arc::default());
        let anvil = Self {
            gateway: gateway(url.clone(), Arc::clone(&mishap)).await,
            url,
            mishap,
            _process: process,
            _port: port,
        };
        let code = std::fs::read_to_string(installed("platform/dist/Token_sol_Token.bin"));
        let creation = json!({"data": format!("0x{}", code.unwrap())});
        let code = anvil.call("eth_call", json!([creation, "latest"])).await;
        anvil.call("anvil_setCode", json!([USDC, code])).await;
        anvil
    }

    pub fn url(&self) -> String {
        self.gateway.url("/")
    }

    pub fn spec(&self) -> Spec {
        platform().set("chains", json!({"84532": {"rpc_url": self.url()}}))
    }

    pub fn arrange(&self, mishap: Option<Mishap>) {
        *self.mishap.lock() = mishap;
    }

    /// The signed transactions that nodes have tried to send.
    pub fn broadcasts(&self) -> Vec<Value> {
        let calls = self.gateway.requests().into_iter().map(|it| it.json());
        let sent = calls.filter(|call| call["method"] == "eth_sendRawTransaction");
        sent.map(|mut call| call["params"][0].take()).collect()
    }

    pub async fn call(&self, method: &str, params: Value) -> Value {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let mut reply = client().post(&self.url).json(&call).fetch().await.json();
        assert!(reply["error"].is_null(), "{method}: {reply}");
        reply["result"].take()
    }

    /// In each token's smallest units.
    pub async fn fund(&self, address: &str, usdc: u128, wei: u128) {
        let wei = format!("{wei:#x}");
        self.call("anvil_setBalance", json!([address, wei])).await;
        let from = self.call("eth_accounts", json!([])).await[0].take();
        let mint = format!("0x40c10f19{:0>64}{usdc:064x}", &address[2..]);
        let mint = json!([{"from": from, "to": USDC, "data": mint}]);
        self.fee(&self.call("eth_sendTransaction", mint).await)
            .await;
    }

    pub async fn usdc(&self, address: &str) -> u128 {
        let call = json!({"to": USDC, "data": format!("0x70a08231{:0>64}", &address[2..])});
        number(&self.call("eth_call", json!([call, "latest"])).await)
    }

    pub async fn wei(&self, address: &str) -> u128 {
        number(
            &self
                .call("eth_getBalance", json!([address, "latest"]))
                .await,
        )
    }

    /// Waits for a transaction to succeed, and gives what it cost.
    pub async fn fee(&self, hash: &Value) -> u128 {
        let mined = async || {
            let receipt = self.call("eth_getTransactionReceipt", json!([hash])).await;
            receipt.is_object().then_some(receipt)
        };
        let receipt = eventually("a receipt", mined).await;
        assert_eq!(receipt["status"], "0x1");
        number(&receipt["gasUsed"]) * number(&receipt["effectiveGasPrice"])
    }
}

fn number(quantity: &Value) -> u128 {
    u128::from_str_radix(&quantity.as_str().unwrap()[2..], 16).unwrap()
}

async fn gateway(url: String, mishap: Arc<Mutex<Option<Mishap>>>) -> Backend {
    let client = client();
    let relay = async move |Json(call): Json<Value>| {
        let mishap = (*mishap.lock()).filter(|_| call["method"] == "eth_sendRawTransaction");
        let pass_on = || client.post(&url).json(&call).fetch();
        if let Some(Mishap::AnswerLost | Mishap::RefusedYetPassedOn) = mishap {
            pass_on().await;
        }
        match mishap {
            None => pass_on().await.body.into_response(),
            Some(Mishap::NeverArrives) => std::future::pending().await,
            Some(Mishap::AnswerLost) => StatusCode::GATEWAY_TIMEOUT.into_response(),
            Some(Mishap::Refused | Mishap::RefusedYetPassedOn) => {
                let error = json!({"code": -32000, "message": "the pool is full"});
                Json(json!({"jsonrpc": "2.0", "id": call["id"], "error": error})).into_response()
            }
        }
    };
    Backend::serve(Router::new().fallback(relay)).await
}
