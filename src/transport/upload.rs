//! A message on its way from a local caller to a peer.

use axum::body::Body;
use bytes::Bytes;
use http_body::Body as _;

use super::Error;
use crate::web::{Problem, body};

/// What is left of a large body, passed on as it arrives and kept in case it must be sent again.
#[derive(Default)]
pub struct Upload {
    size: usize,
    arrived: Vec<Bytes>,
    source: Body,
}

impl Upload {
    /// Reads the start of a message. All of it is read if its length is unknown, or if it may be
    /// JSON and so an envelope.
    pub async fn begin(mut source: Body, limit: usize) -> Result<(Bytes, Self), Problem> {
        let Some(size) = source
            .size_hint()
            .exact()
            .filter(|&size| size <= limit as u64)
        else {
            return Ok((body::read_request(source, limit).await?, Self::default()));
        };
        let start = body::next_chunk_within(&mut source, body::MAX_PAUSE).await?;
        let start = start.unwrap_or_default();
        let mut rest = Self {
            size: size as usize - start.len(),
            arrived: Vec::new(),
            source,
        };
        match start.trim_ascii_start().first() {
            None | Some(b'{') => Ok((rest.join(start).await?, Self::default())),
            Some(_) => Ok((start, rest)),
        }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// The piece at `index`. Pieces must be asked for in order.
    pub async fn piece(&mut self, index: usize) -> Result<Option<Bytes>, Error> {
        if index == self.arrived.len() && self.size > 0 {
            let next = body::next_chunk_within(&mut self.source, body::MAX_PAUSE).await;
            self.arrived.extend(next.map_err(Problem::from)?);
        }
        Ok(self.arrived.get(index).cloned())
    }

    /// The whole body, given its start.
    pub async fn join(&mut self, start: Bytes) -> Result<Bytes, Error> {
        if self.size == 0 {
            return Ok(start);
        }
        while self.piece(self.arrived.len()).await?.is_some() {}
        let pieces = [vec![start], std::mem::take(self).arrived];
        Ok(pieces.concat().concat().into())
    }
}
