use crate::fuzz::{Input, Parser};
use crate::identity::PeerId;
use crate::mesh::proto::beacon::{self, Beacon};
use crate::mesh::proto::hello::{self, HEADER_LEN, Hello, MAX_PASSWORD_LEN};
use crate::mesh::proto::tests::identities;

const PASSWORD: &[u8] = b"pw";

/// A hello names no key but its signer's, passes only with its password, and may hold fields that
/// we do not know.
pub const HELLOS: Parser = Parser {
    check: |bytes| {
        let [identity] = identities();
        if let Some((header, body)) = bytes.split_first_chunk()
            && hello::body_len(header).is_ok()
            && let Ok(hello) = hello::decode(body, PASSWORD)
        {
            assert_eq!(hello.key, identity.id());
            assert!(hello::decode(body, b"").is_err());
        }

        let mut input = Input(bytes);
        let (priority, tag, password) = (input.byte(), input.byte(), password(&mut input));
        let (key, value) = (identity.id(), input.piece());
        let written = hello::encode(&identity, priority, password);
        let (header, body) = written.split_first_chunk::<HEADER_LEN>().unwrap();
        assert_eq!(hello::body_len(header), Ok(body.len()));
        let extended = [&[1, tag, 0, value.len() as u8], value, body].concat();
        assert_eq!(
            hello::decode(&extended, password),
            Ok(Hello { key, priority })
        );
    },
    seeds: || {
        let [identity] = identities();
        vec![hello::encode(&identity, 7, PASSWORD)]
    },
    words: "meta",
};

/// Only what the encoder writes is a beacon, and all of that is.
pub const BEACONS: Parser = Parser {
    check: |bytes| {
        if let Some(beacon) = Beacon::decode(bytes, PASSWORD) {
            assert_eq!(beacon.encode(PASSWORD), bytes[..beacon::LEN]);
        }

        let mut input = Input(bytes);
        let (key, port) = (PeerId(input.array()), u16::from_be_bytes(input.array()));
        let (beacon, password) = (Beacon { key, port }, password(&mut input));
        let written = beacon.encode(password);
        assert_eq!(Beacon::decode(&written, password), Some(beacon));
        let passes_with_ours = Beacon::decode(&written, PASSWORD).is_some();
        assert_eq!(passes_with_ours, password == PASSWORD);
    },
    seeds: || {
        let (key, port) = (PeerId([7; 32]), 9001);
        vec![Beacon { key, port }.encode(PASSWORD)]
    },
    words: "",
};

fn password<'a>(input: &mut Input<'a>) -> &'a [u8] {
    let piece = input.piece();
    &piece[..piece.len().min(MAX_PASSWORD_LEN)]
}
