use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

static ITEMS: Table = Table::new(
    "items",
    &["id"],
    &[
        Column::integer("id"),
        Column::integer("group"),
        Column::boolean("done").default("false"),
    ],
)
.indexed(&["group"]);

const ROOMY: Quota = Quota {
    changes: 1000,
    bytes: 1 << 20,
};

/// Each item's group, by its id.
type Model = BTreeMap<i64, i64>;

fn base() -> Base {
    let rows = (0..4).map(|id| fields! { "id" => id, "group" => id % 2 });
    Base::build(&[&ITEMS], [("items".into(), rows.collect())].into()).unwrap()
}

fn pair(row: &Row) -> (i64, i64) {
    (row.integer("id").unwrap(), row.integer("group").unwrap())
}

/// Reads every row, and checks that each way of reading agrees.
fn read(tx: &Transaction) -> Model {
    let all: Vec<_> = tx.scan(&ITEMS).collect();
    for value in 0..8 {
        let having = |column| {
            all.iter()
                .filter(move |row| row.integer(column) == Some(value))
                .cloned()
        };
        assert_eq!(tx.get(&ITEMS, value), having("id").next());
        assert_eq!(
            tx.find(&ITEMS, "group", value),
            having("group").collect::<Vec<_>>()
        );
    }
    let model: Model = all.iter().map(pair).collect();
    assert_eq!(model.len(), all.len());
    model
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    /// A call is some writes, where no group means deletion, and whether it is kept.
    #[test]
    fn the_store_agrees_with_a_map(
        calls in prop::collection::vec((prop::collection::vec((0..8i64, prop::option::of(0..3i64)), 0..6), any::<bool>()), 0..12),
    ) {
        let (base, mut overlay, mut restored) = (base(), Overlay::default(), Overlay::default());
        let mut snapshots = vec![(0, read(&Transaction::begin(&base, &mut overlay, ROOMY)))];
        for (writes, kept) in calls {
            let mut model = snapshots.last().unwrap().1.clone();
            let mut tx = Transaction::begin(&base, &mut overlay, ROOMY);
            for (id, group) in writes {
                match (tx.get(&ITEMS, id), group) {
                    (Some(row), Some(group)) => drop(tx.update(&row, fields! { "group" => group })),
                    (None, Some(group)) => drop(tx.insert(&ITEMS, fields! { "id" => id, "group" => group })),
                    (Some(row), None) => tx.delete(&row),
                    (None, None) => {}
                }
                model.remove(&id);
                model.extend(group.map(|group| (id, group)));
                prop_assert_eq!(&read(&tx), &model);
            }
            if kept {
                tx.commit(|_, changes| restored.replay(&base, &changes)).unwrap();
                snapshots.push((overlay.position(), model));
            }
        }

        let present = snapshots.last().unwrap().1.clone();
        for overlay in [&mut overlay, &mut restored] {
            prop_assert_eq!(&read(&Transaction::begin(&base, overlay, ROOMY)), &present);
            for (position, mut model) in snapshots.clone() {
                let diff = Diff::since(overlay, position);
                let differing = (0..8).filter(|id| model.get(id) != present.get(id)).count();
                prop_assert_eq!(diff.inserts.len() + diff.updates.len() + diff.deletes.len(), differing);
                for row in diff.deletes.iter().map(|it| &it.0).chain(diff.updates.iter().map(|it| &it.before)) {
                    prop_assert_eq!(model.remove(&pair(row).0), Some(pair(row).1));
                }
                model.extend(diff.inserts.iter().map(|it| &it.0).chain(diff.updates.iter().map(|it| &it.after)).map(pair));
                prop_assert_eq!(&model, &present);
            }
        }
    }
}

#[test]
fn a_write_that_cannot_be_done_spoils_the_transaction() {
    let (base, mut overlay) = (base(), Overlay::default());
    for (fields, reason) in [
        (fields! { "id" => 1 }, "already has a row"),
        (fields! { "group" => 1 }, "needs its id"),
        (
            fields! { "id" => 9, "done" => "yes" },
            "must be of type boolean",
        ),
        (fields! { "id" => 9, "size" => 1 }, "no column size"),
        (fields! { "id" => 9 }, "at most 1 changes"),
    ] {
        let mut tx = Transaction::begin(
            &base,
            &mut overlay,
            Quota {
                changes: 1,
                ..ROOMY
            },
        );
        tx.insert(&ITEMS, fields! { "id" => 8 });
        tx.insert(&ITEMS, fields);
        let error = tx.commit(|_, _| unreachable!()).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
        assert_eq!((overlay.position(), overlay.weight()), (0, 0));
    }
}

#[test]
fn writes_that_storage_refuses_are_undone() {
    let (base, mut overlay) = (base(), Overlay::default());
    let mut tx = Transaction::begin(&base, &mut overlay, ROOMY);
    tx.insert(&ITEMS, fields! { "id" => 8 });
    assert!(tx.commit(|_, _| anyhow::bail!("the disk is full")).is_err());
    assert_eq!(overlay.position(), 0);
}

#[test]
fn counters_last_but_never_show() {
    let (base, mut overlay) = (base(), Overlay::default());
    let mut tx = Transaction::begin(&base, &mut overlay, ROOMY);
    assert_eq!([tx.next_number("n", 5), tx.next_number("n", 0)], [5, 6]);
    let parts = Base::freeze(&tx).encode().unwrap();
    let frozen = Base::decode(&[&ITEMS], parts.into_iter().map(Ok)).unwrap();
    tx.commit(|_, _| Ok(())).unwrap();
    assert_eq!(json!(Diff::since(&overlay, 0)), json!(Diff::default()));
    assert_eq!(
        Transaction::begin(&frozen, &mut Overlay::default(), ROOMY).next_number("n", 0),
        7
    );
}
