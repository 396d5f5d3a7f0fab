use http::StatusCode;
use tempfile::TempDir;

use super::*;

const NOW: Duration = Duration::ZERO;

async fn open(folder: &TempDir, max_bytes: u64) -> Arc<Inbox> {
    let database = Database::open(&folder.path().join("db"), crate::store::NODE_FORMAT).unwrap();
    let spool = folder.path().join("inbox");
    Inbox::open(database, spool, max_bytes).await.unwrap()
}

fn arrival(stranger: bool, sequence: Option<i64>) -> Arrival<'static> {
    Arrival {
        sender: Holder {
            peer: PeerId([1; 32]),
            stranger,
        },
        channel: "",
        receipt: sequence.map(|sequence| Receipt { lane: 7, sequence }),
        patient: false,
    }
}

async fn read(inbox: &Arc<Inbox>, wait: Duration, lease: Option<Duration>) -> Option<Vec<u8>> {
    let delivery = inbox.take("", wait, lease).await.unwrap()?;
    let content = body::read_reply(delivery.body, usize::MAX).await;
    Some(content.unwrap().into())
}

#[tokio::test]
async fn a_retry_is_stored_once_even_after_it_was_read_and_the_node_restarted() {
    for message in [vec![], vec![1; 100], vec![2; 2_000_000]] {
        let folder = TempDir::new().unwrap();
        let mut delivered = Vec::new();
        for _ in 0..2 {
            let inbox = open(&folder, 1 << 30).await;
            let put = inbox.put(arrival(true, Some(1)), message.clone().into());
            put.await.unwrap();
            delivered.extend(read(&inbox, NOW, None).await);
        }
        assert_eq!(delivered, [message]);
    }
}

#[tokio::test]
async fn a_reader_that_stops_halfway_loses_nothing() {
    let folder = TempDir::new().unwrap();
    let inbox = open(&folder, 1 << 30).await;
    let message = vec![3; 2_000_000];
    inbox
        .put(arrival(true, None), message.clone().into())
        .await
        .unwrap();
    let mut delivery = inbox.take("", NOW, None).await.unwrap().unwrap();
    body::next_chunk(&mut delivery.body).await.unwrap().unwrap();
    drop(delivery);
    assert_eq!(read(&inbox, NOW, None).await, Some(message));
    assert_eq!(read(&inbox, NOW, None).await, None);
}

#[tokio::test]
async fn strangers_leave_room_and_the_count_survives_a_restart() {
    let folder = TempDir::new().unwrap();
    let mut outcomes = Vec::new();
    for stranger in [true, true, true, true, false, false] {
        let inbox = open(&folder, 400).await;
        let put = inbox.put(arrival(stranger, None), vec![0; 100].into());
        outcomes.push(put.await.err().map(|refusal| refusal.status));
    }
    let full = Some(StatusCode::SERVICE_UNAVAILABLE);
    assert_eq!(outcomes, [None, None, None, full, None, full]);
}

#[test]
fn empty_messages_are_limited_by_their_number() {
    let quota = Quota::new(1 << 30);
    let from = |number, stranger| Charge {
        size: 0,
        sender: Holder {
            peer: PeerId([number; 32]),
            stranger,
        },
    };
    (1..750_000).for_each(|_| quota.count(from(1, true)));
    assert!(quota.reserve(from(1, true)).is_none());
    let _last = quota.reserve(from(2, true)).unwrap();
    assert!(quota.reserve(from(3, true)).is_none() && quota.reserve(from(4, false)).is_some());
}

#[tokio::test]
async fn messages_in_flight_together_do_not_share_the_last_channel() {
    let folder = TempDir::new().unwrap();
    let inbox = open(&folder, 1 << 30).await;
    let names: Vec<_> = (1..1024).map(|number| number.to_string()).collect();
    let _readers: Vec<_> = names.iter().map(|name| inbox.queues.watch(name)).collect();
    let put = |channel| {
        let arrival = Arrival {
            channel,
            ..arrival(true, None)
        };
        inbox.put(arrival, vec![0; 2_000_000].into())
    };
    let (first, second) = tokio::join!(put("a"), put("b"));
    assert_eq!((first.is_ok(), second.is_ok()), (true, false));
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_ends_wakes_a_waiting_reader() {
    let folder = TempDir::new().unwrap();
    let inbox = open(&folder, 400).await;
    inbox.put(arrival(true, None), "job".into()).await.unwrap();
    let lease = Duration::from_secs(30);
    assert!(read(&inbox, NOW, Some(lease)).await.is_some());
    assert_eq!(read(&inbox, lease / 2, None).await, None);
    assert_eq!(read(&inbox, lease, None).await.unwrap(), b"job");
}

#[tokio::test]
async fn a_purge_takes_only_what_matches() {
    let folder = TempDir::new().unwrap();
    let inbox = open(&folder, 1 << 20).await;
    for channel in ["a", "b"].repeat(PAGE) {
        let arrival = Arrival {
            channel,
            ..arrival(true, None)
        };
        inbox.put(arrival, "x".into()).await.unwrap();
    }
    let only_a = Filter {
        channel: Some("a".into()),
        sender: None,
    };
    assert_eq!(inbox.purge(&only_a).await.unwrap(), PAGE);
    let left = inbox.list(&Filter::default()).await.unwrap();
    let left: Vec<_> = left
        .iter()
        .map(|group| (&*group.channel, group.messages))
        .collect();
    assert_eq!(left, [("b", PAGE as u64)]);
}

#[tokio::test]
async fn a_start_deletes_what_a_crash_left_and_nothing_else() {
    let folder = TempDir::new().unwrap();
    let spool = folder.path().join("inbox");
    std::fs::create_dir_all(spool.join("archive")).unwrap();
    let names = [
        "1800000000000000",
        "9f3c.draft",
        "7",
        "letter.draft",
        "a.txt",
    ];
    for name in names {
        std::fs::write(spool.join(name), "").unwrap();
    }
    open(&folder, 400).await;
    let kept = names.map(|name| spool.join(name).exists());
    assert_eq!(kept, [false, false, true, true, true]);
}

#[tokio::test]
async fn a_body_in_tiny_chunks_is_not_held_whole() {
    let folder = TempDir::new().unwrap();
    let spool = Spool::open(folder.path().into(), &HashSet::new()).unwrap();
    let packet: Arc<[u8]> = Arc::new([1]);
    let chunks = (0..5000).map(move |_| {
        assert!(Arc::strong_count(&packet) < 1000);
        Ok::<_, Problem>(bytes::Bytes::from_owner(packet.clone()))
    });
    let content = Body::from_stream(futures_util::stream::iter(chunks));
    spool.keep(&spool.write(content).await.unwrap(), 1).unwrap();
    assert!(spool.read(1, 5000).unwrap().is_some());
}
