//! Chores for messages, relayed calls, topics and discovery.

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::{Caller, Rig};
use crate::support::*;

async fn message(rig: &Rig, by: &Caller, channel: &str, size: usize, round: u64) {
    let ([from, to], body) = (rig.ends(by), noise(size, round));
    let sent = from.try_send_on(channel, to.id, body.clone()).await;
    sent.assert_status(200);
    let lease = if round.is_multiple_of(2) {
        "&lease=60"
    } else {
        ""
    };
    let path = format!("/recv?channel={channel}{lease}");
    let read = to.get(&path).fetch().await;
    assert!(read.assert_status(200).body == body, "the bytes differ");
    if !lease.is_empty() {
        let path = format!("/recv/{}", read.header("X-Message-Id"));
        to.delete(&path).fetch().await.assert_status(204);
    }
}

pub async fn small_message(rig: &Rig, by: &Caller, round: u64) {
    let size = 1 + round as usize * 37 % 4000;
    message(rig, by, &format!("small{round}"), size, round).await;
}

pub async fn large_message(rig: &Rig, by: &Caller, round: u64) {
    message(rig, by, "large", MIB, round).await;
}

pub async fn lone_calls(rig: &Rig, by: &Caller, round: u64) {
    let ([from, to], text) = (rig.ends(by), format!("call {round}"));
    from.call_echo(to.id, &text).await;
    for (service, call) in [("weather", weather(&text)), ("mirror", echo(&text))] {
        let result = from.mcp(to.id, service, &call).await.result();
        assert!(result.to_string().contains(&text), "{result}");
    }
    let reply = from.a2a(to.id, &send_message(&text)).await.result();
    assert_eq!(reply["message"]["parts"][0]["text"], text);
}

fn weather(city: &str) -> Value {
    tool_call("get_weather", json!({"city": city}))
}

/// Opens a session, leaves its stream of events, makes a call, and ends it.
async fn session([from, to]: [&Node; 2], service: &str, call: Value, expected: &str) {
    let request = |method| from.mcp_client(method, to.id, service);
    let opened = request(Method::POST).json(&initialize()).fetch().await;
    let id = opened.assert_status(200).header("Mcp-Session-Id");
    let request = |method| request(method).header("Mcp-Session-Id", id);
    let post = async |body: &Value| request(Method::POST).json(body).fetch().await;
    let initialized = notification("notifications/initialized");
    post(&initialized).await.assert_status(202);
    assert_eq!(request(Method::GET).send().await.unwrap().status(), 200);
    let called = post(&call).await;
    assert!(called.text().contains(expected), "{called:?}");
    assert!(request(Method::DELETE).fetch().await.status < 300);
}

pub async fn http_session(rig: &Rig, by: &Caller, round: u64) {
    let city = format!("City {round}");
    session(rig.ends(by), "weather", weather(&city), &city).await;
}

pub async fn stdio_session(rig: &Rig, by: &Caller, round: u64) {
    let text = format!("line {round}");
    session(rig.ends(by), "mirror", echo(&text), &text).await;
}

pub async fn topic(rig: &Rig, by: &Caller, round: u64) {
    let ([from, to], topic) = (rig.ends(by), format!("news{round}"));
    let mut subscription = to.subscribe(&topic).await;
    // What is published before the two have met is lost.
    let publish = async {
        loop {
            from.publish(&topic, topic.clone()).await;
            sleep(Duration::from_millis(250)).await;
        }
    };
    tokio::select! {
        () = subscription.expect(from.id, &topic) => {}
        never = publish => never,
    }
}

pub async fn listing(rig: &Rig, _: &Caller, round: u64) {
    let [(_, near), (_, relay), _] = rig.nodes();
    let name = format!("passing{round}");
    let backend = Backend::mcp().await;
    relay.register(&name, &backend).await;
    near.sees(relay, &[&name]).await;
    let withdrawn = relay.delete(&format!("/register/{name}")).fetch().await;
    withdrawn.assert_status(200);
}

/// Callers who leave while they wait, and half way through sending.
pub async fn hang_ups(rig: &Rig, by: &Caller, round: u64) {
    let [from, to] = rig.ends(by);
    let wait = to.get(&format!("/recv?channel=quiet{round}&wait=600"));
    assert!(
        timeout(Duration::from_millis(50), wait.send())
            .await
            .is_err()
    );

    let mut upload = TcpStream::connect(("127.0.0.1", from.api_port)).await;
    let head = format!(
        "POST /send HTTP/1.1\r\nHost: 127.0.0.1\r\nX-Destination-Peer-Id: {}\r\n\
         X-Channel: cut\r\nContent-Length: {MIB}\r\n\r\n",
        to.id
    );
    let half = [head.as_bytes(), &noise(100_000, round)].concat();
    upload.as_mut().unwrap().write_all(&half).await.unwrap();
    sleep(Duration::from_millis(50)).await;
    drop(upload);
    to.get("/recv?channel=cut").fetch().await.assert_status(204);
}
