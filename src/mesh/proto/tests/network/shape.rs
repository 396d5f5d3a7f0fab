//! The graphs that whole networks are built on.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;

use super::super::ms;

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// A random tree with as many wires again, each 1 to 40 ms long.
    Sparse,
    /// A few hubs, all joined. Each other host dials one, and every fifth a second; 5 to 80 ms.
    Hubs,
    /// A ring of sites of ten hosts, each joined only to the next, by wires of 1 to 5 ms.
    Ring,
}

impl Shape {
    pub const ALL: [Self; 3] = [Self::Sparse, Self::Hubs, Self::Ring];

    /// Each wire's dialler, listener and delay.
    pub fn wires(self, hosts: usize, rng: &mut StdRng) -> Vec<([usize; 2], Duration)> {
        let mut pairs = BTreeSet::new();
        let delays = match self {
            Self::Sparse => {
                for host in (1..hosts).chain(1..hosts) {
                    pairs.insert([host, rng.random_range(0..host)]);
                }
                1..=40
            }
            Self::Hubs => {
                let hubs = 2 + hosts / 500;
                pairs.extend((0..hubs).flat_map(|hub| (0..hub).map(move |other| [hub, other])));
                for leaf in (hubs..hosts).chain((hubs..hosts).step_by(5)) {
                    pairs.insert([leaf, rng.random_range(0..hubs)]);
                }
                5..=80
            }
            Self::Ring => {
                for host in 0..hosts {
                    let site = host - host % 10;
                    match host - site {
                        0 | 1 => pairs.insert([host, (host + 10) % hosts]),
                        rank => pairs.insert([host, site + rng.random_range(0..rank)]),
                    };
                    if host == site {
                        pairs.insert([host + 1, host]);
                    }
                }
                1..=5
            }
        };
        pairs.retain(|[a, b]| a != b);
        let with_delay = |pair| (pair, ms(rng.random_range(delays.clone())));
        pairs.into_iter().map(with_delay).collect()
    }
}
