//! The frames that cross a link.

use super::bloom::Bloom;
use super::crypto::{self, Signature};
use super::handshake::{ACK, INIT};
use super::link::LinkError;
use super::record::{Offer, Record, Request};
use super::wire::{Coords, Length, Malformed, Path, Reader, Writer};
use crate::identity::{Identity, PeerId};

/// The most bytes of type and body.
pub const MAX_FRAME_LEN: usize = 131_070;

const DUMMY: u8 = 0;
const KEEP_ALIVE: u8 = 1;
const SIG_REQ: u8 = 2;
const SIG_RES: u8 = 3;
const ANNOUNCE: u8 = 4;
const BLOOM: u8 = 5;
const LOOKUP: u8 = 6;
const NOTIFY: u8 = 7;
const BROKEN: u8 = 8;
const TRAFFIC: u8 = 9;

#[derive(Clone, Debug, PartialEq)]
pub enum Frame<'a> {
    KeepAlive,
    SigReq(Request),
    SigRes(Offer),
    Announce(Record),
    Bloom(Bloom),
    Lookup(Lookup<'a>),
    Routed(Routed<'a>),
}

/// Asks, along the tree, where a full or partial key is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lookup<'a> {
    pub source: PeerId,
    pub dest: PeerId,
    pub from: Path<'a>,
}

/// A frame that travels towards coordinates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Routed<'a> {
    pub to: Path<'a>,
    /// The last hop's distance to `to`. It must fall at every hop, which rules out loops.
    pub watermark: u64,
    pub source: PeerId,
    pub dest: PeerId,
    pub cargo: Cargo<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cargo<'a> {
    Notify(Notify<'a>),
    /// Traffic hit a dead end. The keys are those of that traffic, so this is for `source`.
    Broken,
    Traffic {
        from: Path<'a>,
        payload: &'a [u8],
    },
}

/// A node's signed coordinates: the answer to a [`Lookup`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Notify<'a> {
    pub seq: u64,
    pub coords: Path<'a>,
    pub signature: Signature,
}

impl<'a> Notify<'a> {
    pub fn new(identity: &Identity, seq: u64, coords: Path<'a>) -> Self {
        Self {
            seq,
            coords,
            signature: crypto::sign(identity, &Self::signed_bytes(seq, coords)),
        }
    }

    pub fn is_from(&self, source: &PeerId) -> bool {
        let signed = Self::signed_bytes(self.seq, self.coords);
        crypto::is_sound(source) && crypto::verify(source, &signed, &self.signature)
    }

    fn signed_bytes(seq: u64, coords: Path<'_>) -> Vec<u8> {
        let mut bytes = Vec::new();
        bytes.put_varint(seq);
        bytes.put_path(Coords::from_iter(coords.ports()).path());
        bytes
    }
}

impl Routed<'_> {
    /// The node at which the frame should end.
    pub fn target(&self) -> PeerId {
        match self.cargo {
            Cargo::Broken => self.source,
            _ => self.dest,
        }
    }

    /// Whether its target will have to check a signature.
    pub fn is_costly(&self) -> bool {
        match self.cargo {
            Cargo::Notify(_) => true,
            Cargo::Broken => false,
            Cargo::Traffic { payload, .. } => matches!(payload.first(), Some(&(INIT | ACK))),
        }
    }

    fn write(&self, out: &mut impl Writer) {
        out.put(&[match self.cargo {
            Cargo::Notify(_) => NOTIFY,
            Cargo::Broken => BROKEN,
            Cargo::Traffic { .. } => TRAFFIC,
        }]);
        out.put_path(self.to);
        match self.cargo {
            Cargo::Traffic { from, .. } => out.put_path(from),
            _ => out.put_varint(self.watermark),
        }
        out.put(&self.source.0);
        out.put(&self.dest.0);
        match self.cargo {
            Cargo::Notify(notify) => {
                out.put_varint(notify.seq);
                out.put_path(notify.coords);
                out.put(&notify.signature);
            }
            Cargo::Broken => {}
            Cargo::Traffic { payload, .. } => {
                out.put_varint(self.watermark);
                out.put(payload);
            }
        }
    }
}

impl<'a> Frame<'a> {
    /// Takes one frame off the front of `input`, or nothing if it is not all there yet.
    pub fn take(input: &mut &'a [u8]) -> Result<Option<Self>, LinkError> {
        let mut reader = Reader(input);
        let len = match reader.partial_varint() {
            Ok(None) => return Ok(None),
            Ok(Some(len)) if (1..=MAX_FRAME_LEN as u64).contains(&len) => len as usize,
            _ => return Err(LinkError::FrameLength),
        };
        let Ok([kind, body @ ..]) = reader.bytes(len) else {
            return Ok(None);
        };
        let frame = Self::read(*kind, Reader(body)).map_err(|_| LinkError::Malformed(*kind))?;
        *input = reader.0;
        Ok(Some(frame))
    }

    fn read(kind: u8, mut body: Reader<'a>) -> Result<Self, Malformed> {
        let frame = match kind {
            DUMMY | KEEP_ALIVE => return Ok(Self::KeepAlive),
            SIG_REQ => Self::SigReq(Request::read(&mut body)?),
            SIG_RES => Self::SigRes(Offer::read(&mut body)?),
            ANNOUNCE => Self::Announce(Record::read(&mut body)?),
            BLOOM => Self::Bloom(Bloom::read(&mut body)?),
            LOOKUP => Self::Lookup(Lookup {
                source: body.key()?,
                dest: body.key()?,
                from: body.path()?,
            }),
            NOTIFY | BROKEN => Self::Routed(Routed {
                to: body.path()?,
                watermark: body.varint()?,
                source: body.key()?,
                dest: body.key()?,
                cargo: match kind {
                    BROKEN => Cargo::Broken,
                    _ => Cargo::Notify(Notify {
                        seq: body.varint()?,
                        coords: body.path()?,
                        signature: body.array()?,
                    }),
                },
            }),
            TRAFFIC => {
                let (to, from) = (body.path()?, body.path()?);
                Self::Routed(Routed {
                    to,
                    source: body.key()?,
                    dest: body.key()?,
                    watermark: body.varint()?,
                    cargo: Cargo::Traffic {
                        from,
                        payload: body.rest(),
                    },
                })
            }
            _ => return Err(Malformed),
        };
        body.finish()?;
        Ok(frame)
    }

    pub fn encode(&self) -> Vec<u8> {
        self.encode_start(0)
    }

    /// Encodes a frame to which the caller will append exactly `rest` more bytes.
    pub fn encode_start(&self, rest: usize) -> Vec<u8> {
        let mut len = Length(rest);
        self.write(&mut len);
        let mut bytes = Vec::with_capacity(len.0 + 3);
        bytes.put_varint(len.0 as u64);
        self.write(&mut bytes);
        bytes
    }

    fn write(&self, out: &mut impl Writer) {
        match self {
            Self::KeepAlive => out.put(&[KEEP_ALIVE]),
            Self::SigReq(request) => {
                out.put(&[SIG_REQ]);
                request.write(out);
            }
            Self::SigRes(offer) => {
                out.put(&[SIG_RES]);
                offer.write(out);
            }
            Self::Announce(record) => {
                out.put(&[ANNOUNCE]);
                record.write(out);
            }
            Self::Bloom(bloom) => {
                out.put(&[BLOOM]);
                bloom.write(out);
            }
            Self::Lookup(lookup) => {
                out.put(&[LOOKUP]);
                out.put(&lookup.source.0);
                out.put(&lookup.dest.0);
                out.put_path(lookup.from);
            }
            Self::Routed(routed) => routed.write(out),
        }
    }
}
