//! As much as the rude peer can send.

use std::time::Instant;

use super::*;

async fn repeat<F: Future>(count: usize, act: impl Fn(usize) -> F) {
    let acts = stream::iter(0..count).map(act);
    acts.buffer_unordered(64).count().await;
}

#[tokio::test]
async fn floods_of_calls_messages_publishes_and_discovery_hurt_nobody_else() {
    let street = Street::start().await;
    let Street {
        rude,
        server,
        polite,
        ..
    } = &street;
    let _unread = [server.subscribe("din").await, polite.subscribe("din").await];
    let mut news = server.subscribe("news").await;
    let flood = async {
        tokio::join!(
            repeat(1000, async |_| rude.call_echo(server.id, "again").await),
            repeat(1000, async |_| rude.send(server.id, "again").await),
            repeat(1000, async |_| rude.publish("din", vec![0; 4096]).await),
            repeat(1000, async |number| {
                let route = ["directory", "listing"][number % 2];
                let reply = street.behind_the_bridge(route).body(vec![0, 0]);
                assert!([200, 429].contains(&reply.fetch().await.status));
            }),
            async {
                for _ in 0..20 {
                    polite.publish("news", "calm").await;
                    news.expect(polite.id, "calm").await;
                }
            },
        );
    };
    street.be_polite_during(flood).await;
    street.settles().await;
}

#[tokio::test]
async fn a_sender_of_gossip_is_held_to_its_rate() {
    let (street, start) = (Street::start().await, Instant::now());
    let ask = async |()| {
        for _ in 0..200 {
            let reply = street.behind_the_bridge("listing").fetch().await;
            reply.assert_status(200);
        }
    };
    let flood = async {
        futures_util::future::join_all([(); 4].map(ask)).await;
        // A hundred a second, after a first hundred at once.
        assert!(start.elapsed() > seconds(68) / 10);
    };
    street.be_polite_during(flood).await;
}

#[tokio::test]
async fn a_flood_of_tasks_leaves_another_peers_task() {
    let street = Street::start().await;
    let (call, far) = (skill_call("echo", &tools_list()), street.server.id);
    let task = street.polite.a2a(far, &call).await.result();
    repeat(300, async |_| {
        drop(street.rude.a2a(far, &call).await.result())
    })
    .await;
    let large = skill_call("echo", &echo(&"x".repeat(MIB)));
    for _ in 0..3 {
        street.rude.a2a(far, &large).await.result();
    }
    let again = rpc("GetTask", json!({"id": task["task"]["id"]}));
    assert_eq!(street.polite.a2a(far, &again).await.result(), task["task"]);
}
