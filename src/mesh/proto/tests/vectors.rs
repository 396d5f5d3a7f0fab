//! Known answers, each of which was checked against Yggdrasil 0.5.12.

use std::net::Ipv6Addr;

use super::super::address::{address_of, owns, partial_key_of, subnet_key_of};
use super::super::bloom::{Bloom, Item};
use super::super::crypto::{BoxPair, box_key_of};
use super::super::frame::Frame;
use super::super::hello::{self, Hello};
use super::super::record::{Record, Request};
use crate::identity::Identity;

struct Vector {
    seed: &'static str,
    key: &'static str,
    address: &'static str,
    subnet: &'static str,
    subnet_key_prefix: &'static str,
    bits: [usize; 8],
    x25519: &'static str,
}

/// The seeds of A and B are those of RFC 8032, section 7.1. C's key starts with 19 zero bits.
const A: Vector = Vector {
    seed: "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60",
    key: "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a",
    address: "200:514a:cffc:fa9d:ea90:5568:258:6d37",
    subnet: "300:514a:cffc:fa9d::",
    subnet_key_prefix: "d75a980182b17",
    bits: [6145, 7261, 263, 7521, 5301, 3689, 4883, 6677],
    x25519: "d85e07ec22b0ad881537c2f44d662d1a143cf830c57aca4305d85c7a90f6b62e",
};
const B: Vector = Vector {
    seed: "4ccd089b28ff96da9db6c346ec114e0f5b8a319f35aba624da8cf6ed4fb8a6fb",
    key: "3d4017c3e843895a92b70aa74d1b7ebc9c982ccf2ec4968cc0cd55f12af4660c",
    address: "202:15ff:41e0:bde3:b52b:6a47:aac5:9724",
    subnet: "302:15ff:41e0:bde3::",
    subnet_key_prefix: "3d4017c3e8439",
    bits: [3634, 6343, 6914, 2068, 5582, 4711, 5282, 4016],
    x25519: "25c704c594b88afc00a76b69d1ed2b984d7e22550f3ed0802d04fbcd07d38d47",
};
const C: Vector = Vector {
    seed: "0000000000000000000000000000000000000000000000000000000000000024",
    key: "00001f8bea42b3c74c50aa3589b1aa065f196857db97a75e4a54953f093e6772",
    address: "213:741:5bd4:c38b:3af5:5ca7:64e5:5f9a",
    subnet: "313:741:5bd4:c38b::",
    subnet_key_prefix: "00001f8bea42b3c74",
    bits: [3515, 3204, 7031, 6928, 5363, 2044, 5871, 584],
    x25519: "0d933f61a19e1c33c0dc12335418919838eebfb28642cec51cdf6701dd57333b",
};

impl Vector {
    fn identity(&self) -> Identity {
        Identity::from_hex(&format!("{}{}", self.seed, self.key)).unwrap()
    }
}

fn bytes(spaced_hex: &str) -> Vec<u8> {
    hex::decode(spaced_hex.replace(char::is_whitespace, "")).unwrap()
}

#[test]
fn addresses_subnets_and_partial_keys() {
    for vector in [A, B, C] {
        let key = vector.identity().id();
        let subnet = vector.subnet.parse::<Ipv6Addr>().unwrap().to_bits();
        assert_eq!(address_of(&key).to_string(), vector.address);
        assert!(owns(&key, (subnet + u128::from(u64::MAX)).into()));
        assert!(!owns(&key, (subnet ^ 1 << 64).into()));
        let subnet_key = format!("{:f<64}", vector.subnet_key_prefix);
        assert_eq!(subnet_key_of(&key).to_string(), subnet_key);
    }
    assert_eq!(
        partial_key_of(&A.identity().id()).to_string(),
        format!("{:f<64}", "d75a980182b10ab7d54bfed3c9647")
    );
}

#[test]
fn bloom_bits_and_encoding() {
    for vector in [A, B, C] {
        assert_eq!(Item::of(&vector.identity().id()).0, vector.bits);
    }
    let encode = |bloom: Bloom| {
        let mut body = Vec::new();
        bloom.write(&mut body);
        body
    };
    let expected = "f7ffffffffffffbffff7dfff7f7fbbff 00000000000000000000000000000000
        0000000000000080 0000020000000000 0000000000080000 0020000000000000
        0000000000000002 0000000000200000 0000000020000000 0000000200000000";
    assert_eq!(encode(Bloom::of(Item(A.bits))), bytes(expected));
    assert_eq!(encode(Bloom::default()), [[0xff; 16], [0; 16]].concat());
}

#[test]
fn x25519_keys() {
    for vector in [A, B, C] {
        let identity = vector.identity();
        let converted = box_key_of(&identity.id()).unwrap();
        assert_eq!(hex::encode(converted), vector.x25519);
        assert_eq!(BoxPair::of(&identity).public, converted);
    }
    assert_eq!(
        hex::encode(A.identity().signing_key().to_scalar_bytes()),
        "357c83864f2833cb427a2ef1c00a013cfdff2768d980c0a3a520f006904de90f"
    );
}

#[test]
fn hellos() {
    let plain = "a5eb3ccac4c178021be3e979c264c88cc4ded8c0004f9a8312841188d4e290e1
        90bf052e452667d59ccffb2319b9fdc6cc53b38b81f995d983815258f4110704";
    let keyed = "07cd7e1a9ca091833a283a00146ed1a3d0c17c0811dc333adb95f1dc658cc9a2
        af4fdeebc2446a87d02f6f5099b9a7a227d97f182a7f47542df74ac91935c709";
    for (password, signature) in [(&b""[..], plain), (b"secret", keyed)] {
        let key = A.identity().id();
        let expected = bytes(&format!(
            "6d657461 0075 000000020000 000100020005 00020020 {key} 0003000100 {signature}"
        ));
        assert_eq!(hello::encode(&A.identity(), 0, password), expected);
        let decoded = hello::decode(&expected[hello::HEADER_LEN..], password);
        assert_eq!(decoded, Ok(Hello { key, priority: 0 }));
    }
}

#[test]
fn a_root_announce() {
    let signature = "0b32a5c92e05c59877da3c2d9174710940ff4bd95ab5ea1b0a757a29aebbaf24
        da1c7ec06461a8971b66b9617164bc91c7f63b3a167ce4447ef77041620cef05";
    let key = C.key;
    let record = Record::root(&C.identity(), Request { seq: 1, nonce: 7 });
    assert!(record.is_valid());
    assert_eq!(
        Frame::Announce(record).encode(),
        bytes(&format!(
            "c401 04 {key} {key} 01 07 00 {signature} {signature}"
        ))
    );
}
