//! A network together with what surrounds real nodes: diallers that redial, and programs that talk.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use rand::RngExt;

use super::super::network::{Network, Shape};
use super::super::{ms, secs};
use super::tables::{Tables, needed_records};

/// How soon after a fault has ended the tree must be whole and every pair be talking.
const RECOVERY: Duration = secs(10);
const STEP: Duration = ms(100);
const CALL_EVERY: Duration = ms(500);
const FIRST_REDIAL: Duration = ms(100);
/// The dialler's longest pause in the first minutes of an outage.
const REDIAL_PAUSE: Duration = secs(2);
/// In a black hole, an attempt also spends this long between its last SYN and giving up.
const LAST_SYN_WAIT: Duration = secs(2);
const ASK: u8 = 0;
const ANSWER: u8 = 1;

/// One host's wish for a link to another.
pub struct Edge {
    hosts: [usize; 2],
    /// The latest wire that served it.
    wire: usize,
    /// No dial gets through before this.
    blocked_until: Instant,
    redial_at: Option<Instant>,
}

struct Call {
    hosts: [usize; 2],
    /// Goes on through the faults, where the others fall silent once they are answered.
    constant: bool,
    answered: bool,
}

pub struct World {
    pub net: Network,
    pub edges: Vec<Edge>,
    name: String,
    /// When the last of the faults so far ends.
    healed_at: Instant,
    calls: Vec<Call>,
    /// Carried by each datagram, so that one from before a heal proves nothing.
    round: u8,
    calls_due_at: Instant,
    wires_at: Vec<usize>,
    partners: Vec<BTreeSet<usize>>,
    most_records: usize,
}

impl World {
    pub fn new(shape: Shape, hosts: usize, seed: u64) -> Self {
        let net = Network::shaped(shape, hosts, seed);
        let edges = net.wires.iter().enumerate().map(|(index, wire)| Edge {
            hosts: wire.hosts,
            wire: index,
            blocked_until: net.now,
            redial_at: None,
        });
        Self {
            edges: edges.collect(),
            name: format!("{shape:?}, {hosts} nodes, seed {seed}"),
            healed_at: net.now,
            calls: Vec::new(),
            round: 0,
            calls_due_at: net.now,
            wires_at: net.hosts.iter().map(|it| it.node.peers().count()).collect(),
            partners: vec![BTreeSet::new(); hosts],
            most_records: 0,
            net,
        }
    }

    fn block(&mut self, edge: usize, time: Duration) {
        let until = &mut self.edges[edge].blocked_until;
        *until = (self.net.now + time).max(*until);
        self.healed_at = self.healed_at.max(*until);
    }

    /// Closes a link, and keeps it from coming back for a time.
    pub fn cut(&mut self, edge: usize, time: Duration) {
        self.block(edge, time);
        self.net.cut(self.edges[edge].wire);
    }

    /// Loses all packets of a link for a time, and tells neither end.
    pub fn darken(&mut self, edge: usize, time: Duration) {
        self.block(edge, time);
        self.net.wires[self.edges[edge].wire].dark_until = self.edges[edge].blocked_until;
    }

    /// Stops a host, which comes back after `time` with nothing but its key.
    pub fn take_down(&mut self, host: usize, time: Duration) {
        self.net.reboot(host);
        for edge in 0..self.edges.len() {
            if self.edges[edge].hosts.contains(&host) {
                self.block(edge, time);
            }
        }
    }

    /// Stops a host for good.
    pub fn remove(&mut self, host: usize) {
        self.take_down(host, Duration::ZERO);
        self.edges.retain(|edge| !edge.hosts.contains(&host));
    }

    /// The edges that lead out of the half of the hosts which is nearest to a random one.
    pub fn border(&mut self) -> Vec<usize> {
        let start = self.net.rng.random_range(0..self.net.hosts.len());
        let nearest = reach(&self.neighbours(|_| true), start);
        let half: BTreeSet<_> = nearest[..nearest.len() / 2].iter().collect();
        let crosses = |edge: &Edge| half.contains(&edge.hosts[0]) != half.contains(&edge.hosts[1]);
        (0..self.edges.len())
            .filter(|it| crosses(&self.edges[*it]))
            .collect()
    }

    fn neighbours(&self, counts: impl Fn(&Edge) -> bool) -> Vec<Vec<usize>> {
        let mut neighbours = vec![Vec::new(); self.net.hosts.len()];
        for &Edge { hosts: [a, b], .. } in self.edges.iter().filter(|edge| counts(edge)) {
            neighbours[a].push(b);
            neighbours[b].push(a);
        }
        neighbours
    }

    /// For each host, the lowest one that it could be linked with now.
    fn rightful_roots(&self) -> Vec<usize> {
        let neighbours = self.neighbours(|edge| edge.blocked_until <= self.net.now);
        let mut roots = vec![usize::MAX; neighbours.len()];
        for root in 0..roots.len() {
            if roots[root] == usize::MAX {
                reach(&neighbours, root)
                    .into_iter()
                    .for_each(|host| roots[host] = root);
            }
        }
        roots
    }

    /// A host that has the wrong root, or is not where one of its peers believes it to be.
    pub fn misplaced(&self) -> Option<usize> {
        let (net, roots) = (&self.net, self.rightful_roots());
        let router = |host: usize| &net.hosts[host].node.router;
        (0..roots.len()).find(|&host| {
            let (id, place) = (net.id(host), &router(host).tree.place);
            let parent = router(host).tree.records.own().parent;
            let is_known_to = |peer| {
                let view = router(net.host_of(peer)).peers.get(&id);
                view.is_some_and(|it| {
                    it.place.as_ref() == Some(place) && (it.on_tree || peer != parent)
                })
            };
            place.root != net.id(roots[host])
                || (parent != id && !router(host).peers.contains_key(&parent))
                || !net.hosts[host].node.peers().all(is_known_to)
        })
    }

    pub fn run(&mut self, time: Duration) {
        let end = self.net.now + time;
        while self.net.now < end {
            self.redial();
            self.answer();
            if self.net.now >= self.calls_due_at {
                self.calls_due_at = self.net.now + CALL_EVERY;
                self.ask();
                self.check_tables();
            }
            self.net.run(STEP.min(end - self.net.now));
        }
    }

    fn redial(&mut self) {
        let net = &mut self.net;
        for edge in &mut self.edges {
            let wire = &net.wires[edge.wire];
            if wire.links[0].is_some() {
                continue;
            }
            let due_at = *edge.redial_at.get_or_insert(net.now + FIRST_REDIAL);
            if due_at <= edge.blocked_until {
                let is_dark = wire.dark_until == edge.blocked_until;
                let pause = REDIAL_PAUSE + LAST_SYN_WAIT * u32::from(is_dark);
                edge.redial_at = Some(edge.blocked_until + pause.mul_f64(net.rng.random()));
            } else if due_at <= net.now {
                (edge.wire, edge.redial_at) = (net.reconnect(edge.wire), None);
            }
        }
    }

    fn ask(&mut self) {
        for (index, call) in self.calls.iter().enumerate() {
            if call.constant || !call.answered {
                let [from, to] = call.hosts;
                self.net.send(from, to, &[ASK, self.round, index as u8]);
            }
        }
    }

    fn answer(&mut self) {
        for host in 0..self.net.hosts.len() {
            for (sender, payload) in std::mem::take(&mut self.net.hosts[host].inbox) {
                let sender = self.net.host_of(sender);
                let [kind, round, index] = payload[..].try_into().unwrap();
                if kind == ASK {
                    self.net.send(host, sender, &[ANSWER, round, index]);
                } else if round == self.round {
                    let call = &mut self.calls[usize::from(index)];
                    assert_eq!(call.hosts, [host, sender]);
                    call.answered = true;
                }
            }
        }
    }

    fn check_tables(&mut self) {
        for (index, host) in self.net.hosts.iter_mut().enumerate() {
            host.events.clear();
            let tables = Tables::of(&host.node);
            let bounded = tables.are_bounded(self.wires_at[index], self.partners[index].len());
            assert!(bounded, "{}: host {index} holds {tables:?}", self.name);
            self.most_records = self.most_records.max(tables.records);
        }
    }

    /// Starts a round in which all earlier pairs that can still be joined call again, and new ones.
    fn start_calls(&mut self) {
        let roots = self.rightful_roots();
        let is_possible = |[a, b]: [usize; 2]| a != b && roots[a] == roots[b];
        self.calls.retain(|call| is_possible(call.hosts));
        let wanted = self.calls.len() + (roots.len() / 10).clamp(2, 30);
        while self.calls.len() < wanted {
            let [a, b] = [(); 2].map(|()| self.net.rng.random_range(0..roots.len()));
            if is_possible([a, b]) {
                self.partners[a].insert(b);
                self.partners[b].insert(a);
                let constant = self.calls.len().is_multiple_of(2);
                self.calls.push(Call {
                    hosts: [a, b],
                    constant,
                    answered: false,
                });
            }
        }
        self.calls.iter_mut().for_each(|call| call.answered = false);
        (self.round, self.calls_due_at) = (self.round + 1, self.net.now);
    }

    pub fn expect_trees(&self, of: &str) {
        if let Some(host) = self.misplaced() {
            let place = &self.net.hosts[host].node.router.tree.place;
            panic!(
                "{}: in {of}, host {host} is out of place at {place:?}",
                self.name
            );
        }
    }

    /// Waits for the faults to end, and then for the tree and for an answer to every call.
    pub fn expect_recovery(&mut self, fault: &str) {
        self.run(self.healed_at.saturating_duration_since(self.net.now));
        self.start_calls();
        let healed_at = self.net.now;
        let (mut tree_took, mut calls_took) = (Duration::ZERO, Duration::ZERO);
        while self.net.now < healed_at + RECOVERY {
            let unanswered = self.calls.iter().any(|call| !call.answered);
            let misplaced = self.misplaced().is_some();
            self.run(STEP);
            for (goes_on, took) in [(misplaced, &mut tree_took), (unanswered, &mut calls_took)] {
                if goes_on {
                    *took = self.net.now - healed_at;
                }
            }
        }
        let depths = self
            .net
            .hosts
            .iter()
            .map(|it| it.node.router.coords().ports().count());
        println!(
            "{}: {fault:18} tree {:4.1} s, {:3} pairs {:4.1} s, depth {}",
            self.name,
            tree_took.as_secs_f64(),
            self.calls.len(),
            calls_took.as_secs_f64(),
            depths.max().unwrap(),
        );
        self.expect_trees(&format!("the mesh after {fault}"));
        let unanswered = self.calls.iter().filter(|call| !call.answered);
        let unanswered: Vec<_> = unanswered.map(|call| call.hosts).collect();
        assert!(
            unanswered.is_empty(),
            "{}: after {fault}, no answer for {unanswered:?}",
            self.name
        );
    }

    /// After a quiet time, a node holds only the records that it has needed during that time.
    pub fn expect_tables_to_shrink(&mut self) {
        let mut needed = vec![BTreeSet::new(); self.net.hosts.len()];
        for _ in 0..11 {
            self.net.run(secs(30));
            for (host, needed) in self.net.hosts.iter().zip(&mut needed) {
                needed.extend(needed_records(&host.node));
            }
        }
        self.expect_trees("the quiet mesh");
        let (mut most, mut held, mut wanted) = (0, 0, 0);
        for (host, needed) in self.net.hosts.iter().zip(&needed) {
            let tables = Tables::of(&host.node);
            let idle = tables.are_bounded(tables.peers, 0) && tables.queued_bytes == 0;
            assert!(
                idle && tables.links == tables.peers,
                "{}: {tables:?}",
                self.name
            );
            (most, held, wanted) = (
                most.max(tables.records),
                held + tables.records,
                wanted + needed.len(),
            );
        }
        println!(
            "{}: most records {} under faults, {most} after; {held} in all, of {wanted} needed",
            self.name, self.most_records,
        );
        // A few were needed only between two looks, while nodes took better parents.
        assert!(held <= wanted + wanted / 10, "{}", self.name);
    }
}

/// The hosts that can be reached from `start`, nearest first.
fn reach(neighbours: &[Vec<usize>], start: usize) -> Vec<usize> {
    let mut seen = vec![false; neighbours.len()];
    let (mut queue, mut order) = (VecDeque::from([start]), Vec::new());
    while let Some(host) = queue.pop_front() {
        if !std::mem::replace(&mut seen[host], true) {
            order.push(host);
            queue.extend(&neighbours[host]);
        }
    }
    order
}
