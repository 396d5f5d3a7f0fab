use bytes::Bytes;
use smoltcp::wire::Icmpv6Message;

use crate::fuzz::{Input, Parser, step};
use crate::mesh::proto::address::address_of;
use crate::mesh::proto::frame::Frame;
use crate::mesh::proto::handshake::PublicKeys;
use crate::mesh::proto::ratchet::{DATA, OwnKeys, Ratchet};
use crate::mesh::proto::tests::ms;
use crate::mesh::proto::tests::puppet::Puppet;
use crate::mesh::proto::{Event, Protocol, ipv6};

/// An authentic datagram is delivered once, whatever came before it, and nothing else is. A new
/// handshake mends whatever odd ones have done.
pub const SESSION: Parser = Parser {
    check: |bytes| {
        let mut talk = Talk::start();
        for (action, input) in Input(bytes).steps().take(12) {
            talk.act(action, input);
        }
        if !talk.in_step {
            talk.wait(30_000);
            talk.shake_hands();
        }
        talk.say(&[Protocol::Sapwood.type_byte(), 1]);
    },
    seeds: || {
        let plaintexts: [&[u8]; 4] = [b"Shi", &[2, 1], b"\x02\x02{}", &[2, 0xff, 3]];
        let others = [
            step(0, &[DATA, 1, 1, 9, 0]),
            step(2, &[128, 0, 0, 0, 0, 0, 1, 0, 1]),
            step(3, &[0, 1, 1, 0]),
            step(4, &[1, 255, 255, 9]),
            // An Ack whose two keys are the same.
            [step(4, &[0, 1, 1, 0, 0]), step(1, b"Sonce")].concat(),
            [step(5, &[255]), step(0, &[DATA, 7, 7, 7])].concat(),
        ];
        let said = plaintexts.map(|plaintext| step(1, plaintext));
        [&said[..], &others].concat()
    },
    words: "",
};

/// The puppet's half of a session with its node.
struct Talk {
    puppet: Puppet,
    ratchet: Ratchet,
    /// Whether the node still has the keys that `ratchet` is for.
    in_step: bool,
}

impl Talk {
    fn start() -> Self {
        let mut puppet = Puppet::parent();
        Self {
            ratchet: open(&mut puppet),
            puppet,
            in_step: true,
        }
    }

    fn shake_hands(&mut self) {
        (self.ratchet, self.in_step) = (open(&mut self.puppet), true);
    }

    fn act(&mut self, action: u8, mut input: Input<'_>) {
        match action % 6 {
            0 => assert!(self.feed(input.0).is_empty()),
            1 => self.say(input.0),
            2 => {
                let [from, to] = [self.puppet.own.id, self.puppet.node_id()];
                let kind = Icmpv6Message::from(input.byte());
                let message = [input.0, &[0; 4]].concat();
                let packet = ipv6::icmp(address_of(&from), address_of(&to), kind, &message);
                self.say(&[&[Protocol::Ipv6.type_byte()], &packet[..]].concat());
            }
            3 => {
                let mut packet = self.seal(&[Protocol::Sapwood.type_byte()]);
                let at = usize::from(input.byte()) % packet.len();
                packet[at] ^= input.byte().max(1);
                // A key that was announced twice has two numbers, and the header may give either.
                assert!(self.feed(&packet).is_empty() || !self.in_step);
            }
            4 => {
                let (is_init, stamp, seq) = (input.byte() % 2 == 1, input.number(), input.number());
                let ours = self.ratchet.public();
                let known = [ours.current, ours.next, [0; 32], [9; 32]];
                let [current, next] = [(); 2].map(|()| *input.choose(&known));
                let keys = PublicKeys { current, next, seq };
                self.puppet.feed_handshake(is_init, keys, stamp);
                self.in_step = false;
            }
            _ => self.wait(16 * u64::from(input.byte())),
        }
    }

    fn say(&mut self, plaintext: &[u8]) {
        let packet = self.seal(plaintext);
        let delivered = self.feed(&packet);
        match plaintext {
            [kind, payload @ ..] if self.in_step && *kind == Protocol::Sapwood.type_byte() => {
                assert_eq!(delivered, [Bytes::copy_from_slice(payload)]);
            }
            _ => assert!(delivered.iter().all(|payload| *payload == plaintext[1..])),
        }
        for reply in self.puppet.traffic().iter().filter(|it| it[0] == DATA) {
            let (now, rng) = (self.puppet.now, &mut self.puppet.own.rng);
            assert!(self.ratchet.open(now, reply, rng).is_ok() || !self.in_step);
        }
        assert!(self.feed(&packet).is_empty(), "a replay was delivered");
    }

    fn seal(&mut self, plaintext: &[u8]) -> Vec<u8> {
        let sealed = self.ratchet.seal((plaintext, &[]), Vec::with_capacity);
        sealed.unwrap()
    }

    /// The datagrams that `packet` delivers.
    fn feed(&mut self, packet: &[u8]) -> Vec<Bytes> {
        self.puppet.feed_traffic(self.puppet.own.id, packet);
        let payload = |event| match event {
            Event::Datagram { payload, .. } => Some(payload),
            Event::Closed(..) => panic!("{event:?}"),
            _ => None,
        };
        let events = self.puppet.events();
        events.into_iter().filter_map(payload).collect()
    }

    fn wait(&mut self, millis: u64) {
        self.puppet.feed(Frame::KeepAlive);
        self.puppet.wait(ms(millis));
    }
}

fn open(puppet: &mut Puppet) -> Ratchet {
    puppet.output();
    let ours = OwnKeys::generate(&mut puppet.own.rng);
    puppet.feed_handshake(true, ours.public(), 50);
    let ack = puppet.handshakes().pop().expect("an Init is answered");
    Ratchet::new(ours, ack.keys, &mut puppet.own.rng)
}
