//! The figures in `docs/scale.md`.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::super::super::address::partial_key_of;
use super::super::super::bloom::{Bloom, Item};
use super::super::super::frame::Frame;
use super::super::network::{Network, Shape};
use super::super::{ms, secs};
use super::tables::Tables;
use super::world::World;
use super::{heap, numbers};
use crate::identity::PeerId;

/// Two seconds each, and all before the first renewal of records.
const LOOKUPS: usize = 100;
/// Two renewals of every record.
const IDLE_SECS: u64 = 480;

/// The chance that a filter of this many keys seems to hold another.
fn false_positives(keys: usize) -> f64 {
    (1.0 - (-8.0 * keys as f64 / 8192.0).exp()).powi(8)
}

fn random_item(rng: &mut StdRng) -> Item {
    Item::of(&PeerId(rng.random()))
}

/// The share of random keys that `filter` seems to hold.
fn probe(filter: &Bloom, tries: usize, rng: &mut StdRng) -> f64 {
    let hits = (0..tries).filter(|_| filter.contains(random_item(rng)));
    hits.count() as f64 / tries as f64
}

/// The mean and the worst, in `unit`s.
fn spread(values: impl IntoIterator<Item = usize>, unit: f64) -> String {
    let values: Vec<_> = values.into_iter().collect();
    let mean = values.iter().sum::<usize>() as f64 / values.len() as f64;
    let worst = *values.iter().max().unwrap() as f64;
    let digits = |value: f64| usize::from(value < 100.0 && value.fract() != 0.0);
    let [mean, worst] = [mean, worst].map(|it| format!("{:.*}", digits(it / unit), it / unit));
    format!("{mean} / {worst}")
}

/// What each host has sent since this was last asked.
fn take_sent(net: &mut Network) -> Vec<usize> {
    net.hosts
        .iter_mut()
        .map(|host| std::mem::take(&mut host.bytes_sent))
        .collect()
}

/// Has random hosts find random keys. Returns how many links each search's lookups crossed, and
/// the bytes that each host sent for all the searches.
fn look_up(net: &mut Network) -> (Vec<usize>, Vec<usize>) {
    let crossed = Rc::new(Cell::new(0));
    let sent = Rc::new(RefCell::new(vec![0; net.hosts.len()]));
    let (count, bytes) = (crossed.clone(), sent.clone());
    net.tap = Box::new(move |from, _, frame| {
        count.set(count.get() + usize::from(matches!(frame, Frame::Lookup(_))));
        if matches!(
            frame,
            Frame::Lookup(_) | Frame::Routed(_) | Frame::KeepAlive
        ) {
            bytes.borrow_mut()[from] += frame.encode().len();
        }
        true
    });
    let search = |_| {
        let [from, to] = [(); 2].map(|()| net.rng.random_range(0..net.hosts.len()));
        let (key, partial) = (net.id(to), partial_key_of(&net.id(to)));
        // In a small mesh it may have found this key before.
        net.hosts[from].node.endpoint.remotes.clear();
        net.with(from, |node, now| node.resolve(now, partial));
        net.run(secs(2));
        let found = net.with(from, |node, now| node.resolve(now, partial));
        assert_eq!(found, Some(key), "from {from} to {to}");
        crossed.take()
    };
    let crossings = (0..LOOKUPS).map(search).collect();
    net.tap = Box::new(|_, _, _| true);
    (crossings, sent.take())
}

/// How many hosts lie at or below each one.
fn subtree_sizes(net: &Network) -> Vec<usize> {
    let mut sizes = vec![0; net.hosts.len()];
    for (index, host) in net.hosts.iter().enumerate() {
        for record in host.node.router.tree.records.ancestry(&net.id(index)).0 {
            sizes[net.host_of(record.node)] += 1;
        }
    }
    sizes
}

/// One row of each of the three tables.
fn measure(shape: Shape, hosts: usize) -> [String; 3] {
    let mut world = World::new(shape, hosts, 1);
    let start = world.net.now;
    while world.misplaced().is_some() {
        assert!(world.net.now < start + secs(10));
        world.net.run(ms(50));
    }
    let (took, mut net) = (world.net.now - start, world.net);
    net.run(secs(10) - took);
    let (crossings, lookup_bytes) = look_up(&mut net);
    let links_crossed = spread(crossings, 1.0);
    // Stale bits leave the filters at one hop a second, which goes on during the searches.
    let sent = take_sent(&mut net).into_iter().zip(&lookup_bytes);
    let converging = spread(sent.map(|(all, lookups)| all - lookups), 1e3);
    let all_bytes = lookup_bytes.iter().sum::<usize>() / LOOKUPS;
    let lookup_bytes = spread(lookup_bytes, LOOKUPS as f64);
    net.run(secs(400));
    take_sent(&mut net);
    net.run(secs(IDLE_SECS));
    let idle = spread(take_sent(&mut net), IDLE_SECS as f64);
    let seconds = took.as_secs_f64();
    let traffic = format!(
        "{seconds:.2} s | {converging} | {idle} | {links_crossed} | {all_bytes} | {lookup_bytes}"
    );

    // A leaf's parent sends it a filter of all the other keys.
    let sizes = subtree_sizes(&net);
    let rates = (1..hosts).filter(|host| sizes[*host] == 1).map(|leaf| {
        let router = &net.hosts[leaf].node.router;
        let parent = &router.peers[&router.tree.records.own().parent];
        probe(&parent.filters.received, 1000, &mut net.rng)
    });
    let rates: Vec<f64> = rates.collect();
    let measured = 100.0 * rates.iter().sum::<f64>() / rates.len() as f64;
    let [ten, hundred] = [10, 100].map(|least| sizes.iter().filter(|it| **it >= least).count());
    let expected = 100.0 * false_positives(hosts - 1);
    let filters = format!("{measured:.2}% | {expected:.2}% | {ten} | {hundred}");

    let nodes: Vec<_> = net.hosts.into_iter().map(|host| host.node).collect();
    let depth = spread(
        nodes.iter().map(|it| it.router.coords().ports().count()),
        1.0,
    );
    let count = |table: fn(Tables) -> usize| spread(nodes.iter().map(Tables::of).map(table), 1.0);
    let entries = [
        count(|it| it.links),
        count(|it| it.records),
        count(|it| it.marks),
    ]
    .join(" | ");
    let bytes = spread(nodes.into_iter().map(heap::weigh), 1e3);
    [format!("{depth} | {entries} | {bytes}"), traffic, filters]
        .map(|row| format!("| {shape:?} | {hosts} | {row} |"))
}

#[test]
#[ignore = "needs a minute"]
fn figures() {
    let sizes = numbers("SIM_NODES", "10,100,1000");
    let sizes = &sizes;
    let rows_of = |shape| -> Vec<_> {
        sizes
            .iter()
            .map(|it| measure(shape, *it as usize))
            .collect()
    };
    let rows = std::thread::scope(|scope| {
        let threads = Shape::ALL.map(|shape| scope.spawn(move || rows_of(shape)));
        threads.map(|thread| thread.join().unwrap()).concat()
    });
    let headings = [
        "Depth | Links | Records | Marks | Memory, kB",
        "Converges in | kB to converge | Idle, B/s | Links a search crosses | Its bytes in all | Its bytes a node",
        "False positives | By formula | Subtrees of 10 or more | Of 100 or more",
    ];
    for (table, heading) in headings.iter().enumerate() {
        println!("\n| Shape | Nodes | {heading} |");
        println!("|{}", "---|".repeat(heading.split('|').count() + 2));
        rows.iter().for_each(|row| println!("{}", row[table]));
    }
}

#[test]
fn filters_err_as_often_as_the_formula_says() {
    let rng = &mut StdRng::seed_from_u64(1);
    for keys in [1000, 2000, 3000, 5000, 10_000] {
        let add = |filter: Bloom, _| filter.union(&Bloom::of(random_item(rng)));
        let filter = (0..keys).fold(Bloom::default(), add);
        let (measured, expected) = (probe(&filter, 20_000, rng), false_positives(keys));
        println!("{keys} keys: {measured:.4} measured, {expected:.4} by formula");
        assert!((0.8..1.25).contains(&(measured / expected)));
    }
}
