//! The real all-MiniLM-L6-v2, fetched from its hub.

use super::*;

const WANTED: &str = "prefers short bullet lists";
const QUESTION: &str = "how does she like answers laid out?";

/// A thousand facts about other things.
fn unrelated() -> impl Iterator<Item = String> {
    let things = "The warehouse roof,Her brother's bicycle,The staging database,The kitchen boiler,\
        The company van,A cracked laptop screen,The garden fence,Her passport,The office printer,\
        The piano,The fire alarm,The sailing boat,His wristwatch,The solar inverter,The tractor,\
        The payroll server,The espresso machine,The telescope,Her winter coat,The harbour crane";
    let events = "was repaired,gets inspected,was insured,went missing,needs cleaning,was sold,\
        arrived,will be replaced,was photographed,was damaged by a flood";
    let times = "in March,last Tuesday,before the trip to Lisbon,in 2019,after the wedding";
    things.split(',').flat_map(move |thing| {
        let facts = move |event| {
            times
                .split(',')
                .map(move |time| [thing, event, time].join(" "))
        };
        events.split(',').flat_map(facts)
    })
}

/// The start of each text's vector, as ONNX Runtime 1.32 computes it from the model's ONNX export.
fn references() -> [(String, [f32; 4]); 3] {
    let too_long = "the river rose again ".repeat(150);
    [
        (WANTED.into(), [-0.025053, 0.080582, 0.02046, 0.076286]),
        (
            "Café in 東京, naïvely!".into(),
            [0.103691, 0.016471, 0.046282, 0.012277],
        ),
        (too_long, [-0.103972, -0.01073, 0.044693, -0.052073]),
    ]
}

/// Kills the node, and gives the vectors of its memories, oldest first.
fn stored_vectors(node: &mut Node) -> Vec<Option<Vec<u8>>> {
    node.kill();
    let folder = node.dir().join("state").read_dir().unwrap();
    let mut files = folder.map(|entry| entry.unwrap().path().join("platform.db"));
    let database = rusqlite::Connection::open(files.find(|it| it.exists()).unwrap()).unwrap();
    let all = database.prepare("SELECT vector FROM memories ORDER BY serial");
    let mut all = all.unwrap();
    let rows = all.query_map([], |row| row.get(0)).unwrap();
    rows.map(Result::unwrap).collect()
}

#[tokio::test]
#[ignore = "needs the Hugging Face Hub"]
async fn the_default_model_finds_a_memory_by_its_meaning() {
    let spec = platform().set("database_url", Value::Null);
    let mut node = spec.start().await;
    let mind = Mind::on(&node).await;
    for (text, _) in references() {
        mind.keep(&text).await;
    }
    for fact in unrelated() {
        mind.keep(&fact).await;
    }
    assert_eq!(mind.get("/stats").await["total"], 1003);
    assert_ne!(mind.best(QUESTION).await, WANTED);
    // This is embedded last, and nothing but its vector can bring it to the top.
    let last = json!({"content": "owns a golden retriever", "importanceScore": 0});
    mind.keep_with(last).await;

    restart_with(&mut node, Value::Null).await;
    let mind = mind.at(&node);
    within(seconds(600), "all vectors", async {
        while mind.best("pet dog").await != "owns a golden retriever" {
            tokio::time::sleep(seconds(1)).await;
        }
    })
    .await;
    assert!(node.process.log().contains("fetched 50 of 90 MB"));
    let found = mind.find(QUESTION).await;
    assert_eq!(found[0], WANTED, "{found:#?}");

    let vectors = stored_vectors(&mut node);
    assert!(vectors.iter().all(Option::is_some));
    for ((text, reference), stored) in references().into_iter().zip(vectors) {
        for (expected, part) in reference.into_iter().zip(stored.unwrap().as_chunks().0) {
            let part = f32::from_le_bytes(*part);
            assert!((part - expected).abs() < 1e-4, "{part} for {text:.30}");
        }
    }

    // From the cache, and then from a folder, the very first search is by meaning.
    let log = node.process.log();
    let folder = log.lines().find_map(|line| line.split_once("-v2 into "));
    for setting in [Value::Null, json!({"folder": folder.unwrap().1})] {
        restart_with(&mut node, setting).await;
        assert_eq!(mind.at(&node).best(QUESTION).await, WANTED);
        assert!(!node.process.log().contains("fetching"));
    }

    let mind = mind.at(&node);
    let homes = [("she", "She lives in Porto"), ("he", "He lives in Leeds")];
    for (_, home) in homes {
        mind.keep(home).await;
    }
    for (who, home) in homes {
        assert_eq!(mind.best(&format!("where does {who} live?")).await, home);
    }
}
