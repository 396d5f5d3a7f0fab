//! A node's signed statement of who its parent is, and the request and offer that lead to one.

use std::cmp::Reverse;

use super::crypto::{self, Signature};
use super::wire::{Malformed, Reader, Writer};
use crate::identity::{Identity, PeerId};

/// Asks a peer to sign as the parent in our next record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Request {
    pub seq: u64,
    pub nonce: u64,
}

impl Request {
    pub fn write(&self, out: &mut impl Writer) {
        out.put_varint(self.seq);
        out.put_varint(self.nonce);
    }

    pub fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            seq: reader.varint()?,
            nonce: reader.varint()?,
        })
    }
}

/// The parent's half of a record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Offer {
    pub request: Request,
    pub port: u64,
    pub signature: Signature,
}

impl Offer {
    pub fn new(parent: &Identity, node: &PeerId, request: Request, port: u64) -> Self {
        let mut offer = Self {
            request,
            port,
            signature: [0; 64],
        };
        offer.signature = crypto::sign(parent, &offer.signed_bytes(node, &parent.id()));
        offer
    }

    pub fn is_valid(&self, node: &PeerId, parent: &PeerId) -> bool {
        crypto::verify(parent, &self.signed_bytes(node, parent), &self.signature)
    }

    fn signed_bytes(&self, node: &PeerId, parent: &PeerId) -> Vec<u8> {
        let mut bytes = [node.0, parent.0].concat();
        self.request.write(&mut bytes);
        bytes.put_varint(self.port);
        bytes
    }

    pub fn write(&self, out: &mut impl Writer) {
        self.request.write(out);
        out.put_varint(self.port);
        out.put(&self.signature);
    }

    pub fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            request: Request::read(reader)?,
            port: reader.varint()?,
            signature: reader.array()?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record {
    pub node: PeerId,
    pub parent: PeerId,
    pub offer: Offer,
    pub signature: Signature,
}

impl Record {
    pub fn countersign(identity: &Identity, parent: PeerId, offer: Offer) -> Self {
        let node = identity.id();
        Self {
            node,
            parent,
            offer,
            signature: crypto::sign(identity, &offer.signed_bytes(&node, &parent)),
        }
    }

    pub fn root(identity: &Identity, request: Request) -> Self {
        let id = identity.id();
        Self::countersign(identity, id, Offer::new(identity, &id, request, 0))
    }

    pub fn seq(&self) -> u64 {
        self.offer.request.seq
    }

    pub fn is_root(&self) -> bool {
        self.node == self.parent
    }

    pub fn is_valid(&self) -> bool {
        let signed = self.offer.signed_bytes(&self.node, &self.parent);
        (self.offer.port != 0 || self.is_root())
            && crypto::verify(&self.node, &signed, &self.signature)
            && crypto::verify(&self.parent, &signed, &self.offer.signature)
    }

    /// Every node must use exactly this order, or peers correct each other for ever.
    pub fn beats(&self, other: &Self) -> bool {
        let rank = |r: &Self| (r.seq(), Reverse(r.parent), Reverse(r.offer.request.nonce));
        rank(self) > rank(other)
    }

    pub fn write(&self, out: &mut impl Writer) {
        out.put(&self.node.0);
        out.put(&self.parent.0);
        self.offer.write(out);
        out.put(&self.signature);
    }

    pub fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            node: reader.key()?,
            parent: reader.key()?,
            offer: Offer::read(reader)?,
            signature: reader.array()?,
        })
    }
}
