//! A wallet, and the user who calls for it.

use http::Method;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{Node, User};

#[derive(Clone)]
pub struct Purse {
    pub user: User,
    pub agent: String,
    pub id: String,
    pub address: String,
}

impl Purse {
    /// A new wallet of a new agent of the principal "user".
    pub async fn on(node: &Node) -> Self {
        let user = User::operator(node).await.admit("user").await;
        let agent = user.post("/v1/agents", json!({"name": "Payer"})).await;
        Self::of(&user, agent["agentId"].as_str().unwrap(), json!({})).await
    }

    pub async fn of(user: &User, agent: &str, mut fields: Value) -> Self {
        fields["agentId"] = json!(agent);
        let made = user.post("/v1/wallets", fields).await;
        let text = |field: &str| made[field].as_str().unwrap().to_owned();
        Self {
            user: user.clone(),
            agent: agent.to_owned(),
            id: text("id"),
            address: text("address"),
        }
    }

    /// The same, through new connections to `node`.
    pub fn at(&self, node: &Node) -> Self {
        let user = User::new(node.url(""), self.user.key.clone());
        Self {
            user,
            ..self.clone()
        }
    }

    /// The same, with a key that reaches the wallet but is an agent's.
    pub async fn as_agent(&self, node: &Node) -> Self {
        let new = json!({"principalId": "user", "principalType": "agent"});
        let operator = User::operator(node).await;
        let made = operator.post("/v1/auth/api-keys", new).await;
        let user = User::new(node.url(""), made["key"].as_str().unwrap().to_owned());
        Self {
            user,
            ..self.clone()
        }
    }

    pub fn path(&self, rest: &str) -> String {
        format!("/v1/wallets/{}{rest}", self.id)
    }

    /// The path of the transfer that `reply` describes, and then `rest`.
    pub fn path_of(&self, reply: &Value, rest: &str) -> String {
        let id = reply["transferId"].as_str().unwrap();
        self.path(&format!("/transfers/{id}{rest}"))
    }

    pub async fn get(&self, rest: &str) -> Value {
        self.user.get(&self.path(rest)).await
    }

    pub async fn limit(&self, token: &str, limit: Value) -> Value {
        let path = self.path(&format!("/limits/{token}"));
        self.user.ok("PUT", &path, limit).await
    }

    pub async fn pay(&self, order: Value) -> Value {
        self.user.post(&self.path("/transfer"), order).await
    }

    /// The message with which a transfer is refused.
    pub async fn cannot_pay(&self, status: u16, order: Value) -> String {
        let path = self.path("/transfer");
        self.user.refused(status, "POST", &path, order).await
    }

    pub fn pay_once(&self, key: &str, order: &Value) -> RequestBuilder {
        let request = self.user.request(Method::POST, &self.path("/transfer"));
        request.header("Idempotency-Key", key).json(order)
    }
}

pub const PAYEE: &str = "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed";

pub fn order(amount: &str, token: &str) -> Value {
    json!({"to": PAYEE, "amount": amount, "token": token})
}
