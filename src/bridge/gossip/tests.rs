//! Swarms joined in memory, in virtual time.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;

use super::recruiter::{Members, Recruiter};
use super::swarm::{Output, Spread, Swarm, Verdict};
use super::wire::{self, Broadcast, Reach, View};
use crate::identity::PeerId;

struct Node {
    swarm: Swarm,
    recruiter: Recruiter,
    members: Members,
    delivered: Vec<Bytes>,
}

struct Network {
    now: Instant,
    nodes: BTreeMap<PeerId, Node>,
}

fn id(number: u8) -> PeerId {
    PeerId([number; 32])
}

impl Network {
    /// `size` nodes, of which those that `know` each other are in one swarm.
    fn new(size: u8, know: impl Fn(u8, u8) -> bool) -> Self {
        let node = |number| Node {
            swarm: Swarm::new(id(number), Spread::Tree, [number; 32]),
            recruiter: Recruiter::new(id(number), [number; 32]),
            members: Members::new(),
            delivered: Vec::new(),
        };
        let mut network = Self {
            now: Instant::now(),
            nodes: (0..size).map(|number| (id(number), node(number))).collect(),
        };
        network.introduce(know);
        network
    }

    fn introduce(&mut self, know: impl Fn(u8, u8) -> bool) {
        let all: Vec<_> = self.nodes.keys().copied().collect();
        for (own, node) in &mut self.nodes {
            let others = all
                .iter()
                .filter(|it| *it != own && know(own.0[0], it.0[0]));
            node.members = others.map(|other| (*other, 1)).collect();
        }
        self.run_until_silent();
    }

    fn run_until_silent(&mut self) {
        for _ in 0..1000 {
            self.exchange();
            let deadlines =
                (self.nodes.values()).flat_map(|it| [it.swarm.deadline(), it.recruiter.deadline()]);
            let Some(next) = deadlines.flatten().min() else {
                return;
            };
            self.now = next;
            (self.nodes.values_mut()).for_each(|node| node.swarm.handle_timeout(next));
        }
        panic!("the timers never stop");
    }

    fn exchange(&mut self) {
        let (now, mut in_flight) = (self.now, VecDeque::new());
        for _ in 0..1000 {
            for (own, node) in &mut self.nodes {
                let neighbours = node.swarm.neighbours().collect();
                for peer in node.recruiter.choose(now, &node.members, &neighbours) {
                    node.swarm.join(now, peer);
                }
                for output in node.swarm.outputs.drain(..) {
                    match output {
                        Output::Send(to, message) => in_flight.push_back((*own, to, message)),
                        Output::Deliver(content) => node.delivered.push(content),
                    }
                }
            }
            if in_flight.is_empty() {
                return;
            }
            for (from, to, message) in in_flight.drain(..) {
                if let Some(node) = self.nodes.get_mut(&to) {
                    let known = |content: &[u8]| node.delivered.iter().any(|it| it == content);
                    let judge = |it: &[u8]| {
                        if known(it) {
                            Verdict::Known
                        } else {
                            Verdict::Fresh
                        }
                    };
                    node.swarm.receive(now, from, &message, judge);
                } else {
                    let node = self.nodes.get_mut(&from).unwrap();
                    node.recruiter.lose(now, to, node.swarm.is_neighbour(to));
                    node.swarm.forget(now, to);
                }
            }
        }
        panic!("the messages never stop");
    }

    fn assert_reaches_all(&mut self, from: u8, content: &'static str) {
        let node = self.nodes.get_mut(&id(from)).unwrap();
        node.delivered.push(content.into());
        node.swarm.broadcast(self.now, content.into());
        self.run_until_silent();
        for (own, node) in &self.nodes {
            let copies = node.delivered.iter().filter(|it| *it == content);
            assert_eq!(copies.count(), 1, "{content} at {own:?}");
        }
    }

    fn take(mut self, number: u8) -> (Swarm, Instant) {
        (self.nodes.remove(&id(number)).unwrap().swarm, self.now)
    }
}

#[test]
fn a_swarm_delivers_once_survives_deaths_and_falls_silent() {
    let mut network = Network::new(60, |_, _| true);
    network.assert_reaches_all(0, "first");
    network.assert_reaches_all(7, "along the tree");
    network.nodes.retain(|id, _| id.0[0] % 3 != 2);
    network.assert_reaches_all(1, "after the deaths");
}

#[test]
fn groups_that_formed_apart_merge_once_they_know_of_each_other() {
    let mut network = Network::new(40, |a, b| a / 20 == b / 20);
    network.introduce(|_, _| true);
    network.assert_reaches_all(0, "across");
}

pub fn payload(content: &[u8], hops: u16) -> Bytes {
    wire::encode(&View::Broadcast(Broadcast::Payload {
        id: blake3::hash(content).into(),
        content,
        reach: Reach::Swarm { hops },
    }))
}

#[test]
fn only_a_fresh_payload_is_delivered_passed_on_or_announced() {
    for (verdict, hops, passes) in [
        (Verdict::Fresh, 0, true),
        (Verdict::Fresh, u16::MAX, false),
        (Verdict::Known, 0, false),
        (Verdict::Invalid, 0, false),
    ] {
        let (mut swarm, now) = Network::new(3, |_, _| true).take(0);
        swarm.receive(now, id(1), &payload(b"text", hops), |_| verdict);
        swarm.handle_timeout(now + Duration::from_secs(1));
        let onward = |output: &&Output| !matches!(output, Output::Send(to, _) if *to == id(1));
        let count = swarm.outputs.iter().filter(onward).count();
        assert_eq!(count, if passes { 2 } else { 0 }, "{verdict:?}");
    }
}

#[test]
fn two_paths_that_overtake_each_other_are_not_both_pruned() {
    let (mut swarm, now) = Network::new(3, |_, _| true).take(0);
    for (number, first, second) in [(0, 1, 2), (1, 2, 1), (2, 1, 2)] {
        swarm.receive(now, id(first), &payload(&[number], 0), |_| Verdict::Fresh);
        swarm.receive(now, id(second), &payload(&[number], 0), |_| Verdict::Known);
    }
    let prune = wire::encode(&View::Broadcast(Broadcast::Prune));
    swarm
        .outputs
        .retain(|output| matches!(output, Output::Send(_, message) if *message == prune));
    assert_eq!(swarm.outputs, [Output::Send(id(2), prune)]);
}

#[test]
fn a_neighbour_that_announces_without_end_is_dropped() {
    let (mut swarm, now) = Network::new(3, |_, _| true).take(0);
    let ids = wire::encode(&View::Broadcast(Broadcast::IHave(vec![([9; 32], 0); 4000])));
    for _ in 0..9 {
        assert!(swarm.is_neighbour(id(1)));
        swarm.receive(now, id(1), &ids, |_| Verdict::Invalid);
    }
    assert!(swarm.neighbours().eq([id(2)]));
}

#[test]
fn the_cache_is_bounded_in_bytes_however_little_time_passes() {
    let (mut swarm, now) = Network::new(2, |_, _| true).take(0);
    let content = |number: u8| vec![number; 1 << 20];
    (0..80).for_each(|number| swarm.broadcast(now, content(number).into()));
    let mut is_cached = |number| {
        let graft = Broadcast::Graft(Some(blake3::hash(&content(number)).into()), 0);
        swarm.outputs.clear();
        swarm.receive(now, id(1), &wire::encode(&View::Broadcast(graft)), |_| {
            Verdict::Invalid
        });
        !swarm.outputs.is_empty()
    };
    assert!(!is_cached(0) && is_cached(40));
}

#[test]
fn dead_members_are_each_asked_and_then_given_up() {
    let (mut recruiter, mut now) = (Recruiter::new(id(0), [0; 32]), Instant::now());
    let members: Members = (1..20).map(|number| (id(number), 1)).collect();
    let mut asked = BTreeSet::new();
    for _ in 0..100 {
        for peer in recruiter.choose(now, &members, &BTreeSet::new()) {
            recruiter.lose(now, peer, false);
            asked.insert(peer);
        }
        now = recruiter.deadline().unwrap_or(now);
    }
    assert!(asked.iter().eq(members.keys()));
    assert!(recruiter.deadline().is_none() && !recruiter.has_hope(now, &members));
}
