//! The Slack replica.

mod chat;
mod client;
mod conversations;
mod public;
mod reading;
mod requests;
mod starter;

use std::ops::Deref;

use serde_json::{Value, json};

use super::replica::{self, Replica, assert_has, first_with, pluck};
use crate::support::Fetch;

// In `slack_default`.
const AGENT: &str = "U01AGENBOT9";
const OLIVE: &str = "U02OTTER001";
const BASIL: &str = "U03BADGER01";
const HAZEL: &str = "U04HERON001";
const FERRET: &str = "U05FERRET01";
const FINCH: &str = "U06FINCH001";
const GENERAL: &str = "C01GENERAL1";
/// Archived.
const FESTIVAL: &str = "C05FESTIVAL";
/// With Olive.
const DIRECT: &str = "D01OLIVE001";
/// Olive's, in #general. The next two are the agent's.
const WELCOME: &str = "1767258000.000100";
const REMINDER: &str = "1767279600.000100";
const AIRLOCK: &str = "1767301200.000100";
/// In #ovens.
const THREAD: &str = "1767366000.000100";
const THREAD_REPLY: &str = "1767387600.000100";

struct Slack(Replica);

impl Deref for Slack {
    type Target = Replica;

    fn deref(&self) -> &Replica {
        &self.0
    }
}

impl Slack {
    async fn start() -> Self {
        Self(Replica::start("slack_default").await)
    }

    async fn call(&self, method: &str, arguments: &Value) -> Value {
        self.note(method.into());
        let request = self.0.post(&format!("/{method}")).json(arguments);
        request.fetch().await.assert_status(200).json()
    }

    async fn ok(&self, method: &str, arguments: Value) -> Value {
        let reply = self.call(method, &arguments).await;
        assert_eq!(reply["ok"], true, "{method} {arguments}: {reply}");
        reply
    }

    /// Asserts that each call fails with its error, and that none leaves a trace.
    async fn refuses<const N: usize>(&self, method: &str, cases: [(&str, Value); N]) {
        let before = self.changes().await;
        for (error, arguments) in cases {
            let reply = self.call(method, &arguments).await;
            let found = (&reply["ok"], &reply["error"]);
            assert_eq!(
                found,
                (&json!(false), &json!(error)),
                "{method} {arguments}"
            );
        }
        assert_eq!(self.changes().await, before);
    }

    /// A whole list, read in small pages.
    async fn pages(&self, method: &str, mut arguments: Value, list: &str) -> Vec<Value> {
        let mut items = Vec::new();
        arguments["limit"] = 3.into();
        while arguments["cursor"] != "" {
            let mut page = self.ok(method, arguments.clone()).await;
            arguments["cursor"] = page["response_metadata"]["next_cursor"]
                .as_str()
                .unwrap()
                .into();
            let page = page[list].as_array_mut().unwrap();
            assert!(page.len() <= 3 && items.len() < 1000);
            items.append(page);
        }
        items
    }

    async fn all(&self, method: &str, arguments: Value, list: &str, field: &str) -> Vec<String> {
        pluck(&self.pages(method, arguments, list).await.into(), field)
    }

    async fn channel_id(&self, name: &str) -> String {
        let channels = self
            .pages("conversations.list", json!({}), "channels")
            .await;
        let found = channels.iter().find(|channel| channel["name"] == name);
        found.unwrap()["id"].as_str().unwrap().into()
    }

    async fn user_id(&self, name: &str) -> String {
        let users = self.pages("users.list", json!({}), "members").await;
        first_with(&users, "real_name", name, "id")
    }

    /// Of the channel's newest message that holds `words`.
    async fn ts(&self, channel: &str, words: &str) -> String {
        let history = self.pages(
            "conversations.history",
            json!({ "channel": channel }),
            "messages",
        );
        first_with(&history.await, "text", words, "ts")
    }

    async fn user(&self, id: &str) -> Value {
        self.ok("users.info", json!({ "user": id })).await["user"].take()
    }

    async fn members(&self, channel: &str) -> Vec<String> {
        let members = self.pages(
            "conversations.members",
            json!({ "channel": channel }),
            "members",
        );
        serde_json::from_value(members.await.into()).unwrap()
    }

    async fn search(&self, query: &str) -> Vec<Value> {
        let found = self.ok("search.messages", json!({ "query": query })).await;
        found["messages"]["matches"].as_array().unwrap().clone()
    }

    async fn post(&self, channel: &str, text: &str) -> String {
        let posted = self.ok(
            "chat.postMessage",
            json!({ "channel": channel, "text": text }),
        );
        posted.await["ts"].as_str().unwrap().into()
    }

    async fn react(&self, channel: &str, ts: &str, name: &str) {
        self.ok(
            "reactions.add",
            json!({ "channel": channel, "timestamp": ts, "name": name }),
        )
        .await;
    }

    async fn unreact(&self, channel: &str, ts: &str, name: &str) {
        self.ok(
            "reactions.remove",
            json!({ "channel": channel, "timestamp": ts, "name": name }),
        )
        .await;
    }

    async fn create(&self, name: &str) -> String {
        let created = self
            .ok("conversations.create", json!({ "name": name }))
            .await;
        created["channel"]["id"].as_str().unwrap().into()
    }

    async fn open(&self, users: &str) -> String {
        let opened = self
            .ok("conversations.open", json!({ "users": users }))
            .await;
        opened["channel"]["id"].as_str().unwrap().into()
    }

    async fn act(&self, verb: &str, channel: &str) {
        self.ok(
            &format!("conversations.{verb}"),
            json!({ "channel": channel }),
        )
        .await;
    }

    async fn invite(&self, channel: &str, users: &[String]) {
        self.ok(
            "conversations.invite",
            json!({ "channel": channel, "users": users.join(",") }),
        )
        .await;
    }

    async fn kick(&self, channel: &str, user: &str) {
        self.ok(
            "conversations.kick",
            json!({ "channel": channel, "user": user }),
        )
        .await;
    }

    async fn rename(&self, channel: &str, name: &str) {
        self.ok(
            "conversations.rename",
            json!({ "channel": channel, "name": name }),
        )
        .await;
    }

    async fn set_topic(&self, channel: &str, topic: &str) {
        self.ok(
            "conversations.setTopic",
            json!({ "channel": channel, "topic": topic }),
        )
        .await;
    }
}
