use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::super::Event;
use super::super::frame::Frame;
use super::network::{Network, Quality};
use super::{ms, secs};

/// Hosts 1 and 2 have just talked through host 0.
fn relayed_pair() -> Network {
    let mut net = Network::chain(&[1, 0, 2], Quality::LAN);
    net.deliver(1, 2, ms(50));
    net.deliver(2, 1, ms(50));
    net
}

#[test]
fn a_restarted_node_is_usable_again_whichever_side_speaks_first() {
    // The first uptime restarts it within the second of its last handshake.
    for uptime in [ms(1), secs(10)] {
        for (restarted, from, to) in [(0, 1, 2), (1, 1, 2), (1, 2, 1), (2, 1, 2), (2, 2, 1)] {
            let mut net = relayed_pair();
            net.run(uptime);
            net.restart(restarted);
            net.probe(from, to, ms(100), secs(2));
            net.deliver(to, from, ms(50));
        }
    }
}

#[test]
fn restarts_in_quick_succession_each_recover() {
    let mut net = relayed_pair();
    for _ in 0..20 {
        net.restart(1);
        net.probe(1, 2, ms(100), secs(5));
        net.deliver(2, 1, ms(50));
    }
}

#[test]
fn a_restart_is_hinted_to_the_other_side() {
    let mut net = relayed_pair();
    net.run(secs(5));
    net.hosts[1].events.clear();
    net.restart(2);
    net.probe(1, 2, ms(100), secs(1));
    let hint = Event::SessionStarted(net.id(2));
    assert_eq!(
        net.hosts[1].events.iter().filter(|it| **it == hint).count(),
        1
    );
}

#[test]
fn traffic_resumes_after_a_restart_with_the_clock_set_back() {
    for (from, to) in [(1, 2), (2, 1)] {
        let mut net = relayed_pair();
        net.hosts[1].clock_behind = secs(86_400);
        net.restart(1);
        net.probe(from, to, ms(100), secs(2));
        net.deliver(to, from, ms(50));
    }
}

#[test]
fn a_restart_is_survived_while_the_old_link_still_seems_open() {
    for (from, to) in [(1, 2), (2, 1)] {
        let mut net = relayed_pair();
        net.run(secs(5));
        net.wires[1].silent = true;
        net.restart(2);
        net.probe(from, to, ms(100), secs(1));
        net.deliver(to, from, ms(50));
    }
}

#[test]
fn a_parent_that_restarts_unnoticed_may_hand_out_other_ports() {
    let mut net = Network::chain(&[3, 1, 0, 2, 4], Quality::LAN);
    net.run(secs(1));
    // Host 1 keeps its old link and port 1, which the restarted root gives to host 2.
    net.wires[1].silent = true;
    net.cut(2);
    net.run(secs(1));
    let old_wires = net.reboot(0);
    net.reconnect(2);
    net.reconnect(old_wires[0]);
    net.run(secs(1));
    net.deliver(3, 4, secs(1));
    net.deliver(4, 3, secs(1));
}

#[test]
fn a_second_path_takes_over_from_any_wire_that_is_cut_or_goes_silent() {
    for silently in [false, true] {
        for wire in 0..5 {
            let mut net = Network::chain(&[0, 1, 2, 3, 4, 0], Quality::with_delay(ms(10)));
            for second in 0..10 {
                match second {
                    4 if silently => net.wires[wire].silent = true,
                    4 => net.cut(wire),
                    _ => {}
                }
                net.hosts.iter_mut().for_each(|host| host.inbox.clear());
                for _ in 0..10 {
                    net.send(1, 3, b"");
                    net.send(3, 1, b"");
                    net.run(ms(100));
                }
                let flowing = net.received(1).len() >= 9 && net.received(3).len() >= 9;
                assert!(flowing || second < 9, "wire {wire}, silently: {silently}");
            }
        }
    }
}

#[test]
fn a_black_hole_of_any_length_is_not_outlasted_by_tcps_pauses() {
    for delay in [1, 20, 50, 65, 80, 150] {
        for outage in (1..=60).map(|halves| ms(500 * halves)) {
            let mut net = Network::chain(&[0, 1], Quality::with_delay(ms(delay)));
            net.deliver(0, 1, secs(2));
            net.run(secs(2));
            net.wires[0].dark_until = net.now + outage;
            net.send(0, 1, b"");
            net.run(outage);
            // Either the packet gets through, or the link ends and can be dialled again.
            let is_over = |net: &Network| !net.hosts[1].inbox.is_empty() || !net.is_up(0);
            assert!(net.run_until(secs(6), is_over), "{delay} ms, {outage:?}");
        }
    }
}

#[test]
fn sessions_recover_from_any_mix_of_losses_and_restarts() {
    for seed in 0..30 {
        let mut rng = StdRng::seed_from_u64(seed);
        let delay = ms([1, 20, 200][seed as usize % 3]);
        let mut net = Network::chain(&[1, 0, 2], Quality::with_delay(delay));
        let mut losses = rng.fork();
        net.tap = Box::new(move |_, _, frame| {
            !matches!(frame, Frame::Routed(_)) || losses.random_bool(0.8)
        });
        for _ in 0..40 {
            match rng.random_range(0..10) {
                0 => net.restart(rng.random_range(0..3)),
                1..5 => net.send(1, 2, b""),
                _ => net.send(2, 1, b""),
            }
            net.run(ms(rng.random_range(0..300)));
        }
        net.tap = Box::new(|_, _, _| true);
        let (from, to) = [(1, 2), (2, 1)][seed as usize % 2];
        net.probe(from, to, ms(100), secs(5) + 10 * delay);

        // Once it has settled, nothing more is lost in either direction.
        net.run(secs(2));
        for _ in 0..3 {
            net.deliver(from, to, 7 * delay);
            net.deliver(to, from, 7 * delay);
        }
    }
}
