use std::time::Duration;

use tokio::time::{Instant, advance};

use super::directory::Directory;
use super::listing::Listing;
use super::record::{Aged, LIFETIME, Record, Version};
use super::table::MAX_RECORDS;
use super::walk::{BURST, Finding, LONGEST_REST, MAX_NODES, Walk};
use crate::bridge::gossip::{Signed, SwarmId};
use crate::bridge::share::Acquaintances;
use crate::identity::{Identity, PeerId};
use crate::mesh::Vicinity;

const RELAY: PeerId = PeerId([9; 32]);

fn record(identity: &Identity, edition: u64, name: &str) -> Aged {
    let record = Record {
        version: Version {
            edition,
            renewal: 0,
        },
        listing: Some(Listing {
            name: name.into(),
            ..Listing::default()
        }),
        ..Record::default()
    };
    Aged {
        age_secs: 0,
        signed: Signed::make(identity, SwarmId::DIRECTORY, &record),
    }
}

fn directory() -> Directory {
    Directory::new(&Identity::generate(), Acquaintances::default())
}

#[test]
fn only_a_genuine_sound_and_newer_record_is_taken() {
    let (directory, author) = (directory(), Identity::generate());
    let mut forged = record(&Identity::generate(), 9, "forged");
    forged.signed = [&author.id().0, &forged.signed[32..]].concat().into();
    assert!(!directory.learn(RELAY, &forged));
    assert!(!directory.learn(RELAY, &record(&author, 9, "an escape: \x1b[2J")));
    assert!(!directory.learn(RELAY, &record(&author, 9, &"x".repeat(129))));
    assert!(directory.learn(RELAY, &record(&author, 2, "new")));
    assert!(!directory.learn(RELAY, &record(&author, 1, "old")));
    assert_eq!(directory.version(author.id()).unwrap().edition, 2);
}

#[test]
fn a_node_outranks_its_record_from_a_run_whose_clock_was_ahead() {
    let (other, identity) = (directory(), Identity::generate());
    let (earlier, own) = (
        record(&identity, u64::MAX / 2, ""),
        Directory::new(&identity, Acquaintances::default()),
    );
    assert!(other.learn(RELAY, &earlier));
    assert!(!other.learn(RELAY, &own.issue(Record::default())));
    own.learn(RELAY, &earlier);
    assert!(other.learn(RELAY, &own.issue(Record::default())));
}

#[tokio::test(start_paused = true)]
async fn passing_a_record_on_does_not_prolong_it_but_a_renewal_does() {
    let [dead, live, first, second] = [(); 4].map(|()| directory());
    let copy = |from: &Directory, to: &Directory| {
        let records = from.select(usize::MAX, |id, _| [dead.id, live.id].contains(&id));
        records.iter().filter(|aged| to.learn(RELAY, aged)).count()
    };
    assert_eq!(copy(&dead, &first) + copy(&live, &first), 2);
    advance(LIFETIME / 2).await;
    assert_eq!(copy(&first, &second), 2);
    live.renew();
    assert_eq!(copy(&live, &second), 0, "a renewal is no news");
    advance(LIFETIME / 2).await;
    assert!(second.members_of(SwarmId::DIRECTORY).keys().eq([&live.id]));
}

#[tokio::test(start_paused = true)]
async fn a_copy_with_a_false_age_does_not_shut_out_the_true_one() {
    let (directory, author) = (directory(), Identity::generate());
    let fresh = record(&author, 1, "");
    let aged = Aged {
        age_secs: LIFETIME.as_secs() as u32 - 1,
        ..fresh.clone()
    };
    for copy in [&aged, &fresh, &aged] {
        directory.learn(RELAY, copy);
    }
    advance(LIFETIME / 2).await;
    assert!(directory.version(author.id()).is_some());
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_new_keys_displaces_no_earlier_node() {
    let (directory, early) = (directory(), Identity::generate());
    directory.learn(RELAY, &record(&early, 1, ""));
    advance(Duration::from_secs(1)).await;
    for _ in 0..MAX_RECORDS + 50 {
        directory.learn(RELAY, &record(&Identity::generate(), 1, ""));
    }
    let members = directory.members_of(SwarmId::DIRECTORY);
    assert!(members.len() == MAX_RECORDS && members.contains_key(&early.id()));
}

#[tokio::test(start_paused = true)]
async fn a_full_directory_takes_known_and_live_nodes_in_place_of_hearsay() {
    let (directory, [friend, live, next]) = (directory(), [(); 3].map(|()| Identity::generate()));
    let friends_id = friend.id();
    directory.known.define(move |peer| peer == friends_id);
    for _ in 0..MAX_RECORDS {
        directory.learn(RELAY, &record(&Identity::generate(), 1, ""));
    }
    advance(SECOND).await;
    assert!(directory.learn(RELAY, &record(&friend, 1, "")));
    for newcomer in [&live, &next] {
        assert!(!directory.learn(RELAY, &record(newcomer, 1, "")));
        assert!(directory.learn(newcomer.id(), &record(newcomer, 1, "")));
        directory.vouch_for(newcomer.id());
    }
    let members = directory.members_of(SwarmId::DIRECTORY);
    assert_eq!(members.len(), MAX_RECORDS);
    assert!(
        [friend, live, next]
            .iter()
            .all(|it| members.contains_key(&it.id()))
    );
}

fn key(number: u64) -> PeerId {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&number.to_le_bytes());
    PeerId(key)
}

/// Who is asked when, in `length`, by node 0 with a link to node 1.
fn walk(length: Duration, answer: impl Fn(u64) -> Finding) -> Vec<(Duration, u64)> {
    let start = Instant::now();
    let (mut walk, mut now, mut asked) = (Walk::new(key(0), start), start, Vec::new());
    let vicinity = |peers: &[PeerId]| Vicinity {
        peers: peers.iter().copied().collect(),
        root: key(0),
    };
    assert_eq!(walk.next(now, false, SECOND, |_| false), Err(None));
    walk.follow(&vicinity(&[]), &vicinity(&[key(1)]));
    while now < start + length {
        match walk.next(now, false, SECOND, |_| false) {
            Ok(peer) => {
                let number = u64::from_le_bytes(*peer.0.first_chunk().unwrap());
                asked.push((now - start, number));
                walk.record(peer, answer(number));
            }
            Err(Some(at)) => now = at,
            Err(None) => break,
        }
    }
    asked
}

const SECOND: Duration = Duration::from_secs(1);
const DAY: Duration = Duration::from_secs(24 * 3600);

#[test]
fn the_walk_ends_for_good_at_a_sapwood_peer() {
    assert_eq!(walk(DAY, |_| Finding::Sapwood), [(Duration::ZERO, 1)]);
}

#[test]
fn the_walk_through_relays_is_repeated_ever_more_rarely() {
    let asked = walk(DAY, |number| match number {
        1 | 2 => Finding::Relay(vec![key(number - 1), key(number + 1)]),
        _ => Finding::Silent,
    });
    let far = asked.iter().filter(|(_, number)| *number == 3);
    let times: Vec<_> = far.map(|(at, _)| *at).collect();
    assert_eq!(times[..4], [0, 1, 3, 7].map(Duration::from_secs));
    assert_eq!(
        times[times.len() - 1] - times[times.len() - 2],
        LONGEST_REST
    );
}

#[test]
fn the_walk_of_an_endless_mesh_is_slow_and_bounded() {
    let asked = walk(DAY, |number| {
        Finding::Relay((0..3).map(|it| key(number * 3 + it)).collect())
    });
    for (count, (at, _)) in asked.iter().enumerate() {
        assert!(count as u64 <= u64::from(BURST) + at.as_secs());
    }
    let second_pass = asked.iter().skip(1).position(|(_, number)| *number == 1);
    assert_eq!(second_pass, Some(MAX_NODES - 1));
}
