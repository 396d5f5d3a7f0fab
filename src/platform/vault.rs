//! Encrypting secrets for storage.

use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};

use super::api::{Error, Result};
use super::db::{Db, Sql};
use crate::config::{self, Config, Secret};
use crate::store::{ENCRYPTION_KEY, StateDir};

pub struct Vault {
    key: LessSafeKey,
    path: PathBuf,
}

impl Vault {
    pub fn open(config: &Config, state: &StateDir) -> anyhow::Result<Self> {
        let (path, text) = match &config.encryption_key_path {
            path if path.as_os_str().is_empty() => {
                let make = || hex::encode(rand::random::<[u8; 32]>()) + "\n";
                (
                    state.path().join(ENCRYPTION_KEY),
                    state.secret(ENCRYPTION_KEY, make)?,
                )
            }
            path => (path.clone(), config::read_text(path)?),
        };
        let key = hex::decode(text.trim()).ok();
        let key = key.and_then(|key| UnboundKey::new(&CHACHA20_POLY1305, &key).ok());
        let key = key.ok_or_else(|| anyhow!("{} must hold 64 hex digits", path.display()))?;
        let key = LessSafeKey::new(key);
        Ok(Self { key, path })
    }

    /// Refuses a key other than the one with which the database was made.
    pub async fn check(&self, db: &Db) -> anyhow::Result<()> {
        let proof = self.seal("proof", &Secret::default());
        let keep = "INSERT INTO vault VALUES (1, $1) ON CONFLICT DO NOTHING";
        db.execute(keep, &[&proof]).await?;
        let proof: Option<Vec<u8>> = db.first("SELECT proof FROM vault", &[]).await?;
        ensure!(
            self.try_open("proof", &proof.context("no proof")?)
                .is_some(),
            "{} is not the key with which the platform's database was made: set \
             `encryption_key_path` to a copy of the first node's {ENCRYPTION_KEY}",
            self.path.display()
        );
        Ok(())
    }

    /// `place` names what the secret is for, such as its row's id. It opens only under that name,
    /// so it cannot be moved to another row.
    pub fn seal(&self, place: &str, secret: &Secret) -> Vec<u8> {
        let nonce: [u8; NONCE_LEN] = rand::random();
        let mut sealed = secret.reveal().as_bytes().to_vec();
        let once = Nonce::assume_unique_for_key(nonce);
        (self.key)
            .seal_in_place_append_tag(once, Aad::from(place), &mut sealed)
            .expect("far below the cipher's limit");
        [&nonce[..], &sealed].concat()
    }

    pub fn unseal(&self, place: &str, sealed: &[u8]) -> Result<Secret> {
        let damaged = || Error::internal(format_args!("the stored secret of {place} is damaged"));
        self.try_open(place, sealed).ok_or_else(damaged)
    }

    fn try_open(&self, place: &str, sealed: &[u8]) -> Option<Secret> {
        let (nonce, sealed) = sealed.split_first_chunk()?;
        let (nonce, mut sealed) = (Nonce::assume_unique_for_key(*nonce), sealed.to_vec());
        let text = self.key.open_in_place(nonce, Aad::from(place), &mut sealed);
        Some(Secret::new(str::from_utf8(text.ok()?).ok()?))
    }
}
