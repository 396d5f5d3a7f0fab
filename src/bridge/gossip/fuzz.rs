use std::time::Duration;

use tokio::time::Instant;

use super::swarm::{MAX_NEIGHBOURS, Output, Spread, Swarm, Verdict};
use super::tests::payload;
use super::wire::{self, Broadcast, Membership, View};
use crate::fuzz::{Input, Parser, step};
use crate::identity::PeerId;

/// Our view of a message is the library's. Whatever peers say, a swarm delivers only what was
/// judged fresh, keeps to its number of neighbours, and comes to rest.
pub const GOSSIP: Parser = Parser {
    check: |bytes| {
        let mut swarm = Swarm::new(PeerId([0; 32]), Spread::Tree, [0; 32]);
        let mut now = Instant::now();
        for (action, Input(message)) in Input(bytes).steps() {
            if let Some(view) = wire::decode::<View<'_>>(message)
                && let Some(theirs) = wire::decode::<wire::Message>(message)
            {
                assert_eq!(wire::encode(&view), wire::encode(&theirs));
            }
            let (from, mut fresh) = (PeerId([1 + action % 16; 32]), None);
            now += Duration::from_millis(u64::from(action / 16).pow(4));
            swarm.handle_timeout(now);
            swarm.receive(now, from, message, |content| match content.first() {
                Some(b'k') => Verdict::Known,
                Some(b'i') => Verdict::Invalid,
                _ => {
                    fresh = Some(content.to_vec());
                    Verdict::Fresh
                }
            });
            assert!(swarm.neighbours().count() <= MAX_NEIGHBOURS);
            for output in swarm.outputs.drain(..) {
                match output {
                    Output::Deliver(content) => assert_eq!(fresh.take(), Some(content.into())),
                    Output::Send(to, _) => assert_ne!(to, PeerId([0; 32])),
                }
            }
        }
        let wakings = std::iter::from_fn(|| swarm.deadline().map(|at| swarm.handle_timeout(at)));
        assert!(wakings.take(10_000).count() < 10_000);
    },
    seeds: || {
        let join = wire::encode(&View::Membership(Membership::Join(None)));
        let joined = |count| Vec::from_iter((0..count).flat_map(|peer| step(peer, &join)));
        let id = blake3::hash(b"fresh").into();
        let views = [
            View::Membership(Membership::ForwardJoin([9; 32], None, 2)),
            View::Membership(Membership::Neighbour(0, None)),
            View::Membership(Membership::Disconnect(true, false)),
            View::Broadcast(Broadcast::Prune),
            View::Broadcast(Broadcast::Graft(Some(id), 1)),
            View::Broadcast(Broadcast::IHave(vec![(id, 1)])),
        ];
        let payloads = [b"fresh", b"known"].map(|content| step(1, &payload(content, 9)));
        let seed = |view| [joined(3), step(0, &wire::encode(&view)), payloads.concat()].concat();
        views.map(seed).into_iter().chain([joined(9)]).collect()
    },
    words: "",
};
