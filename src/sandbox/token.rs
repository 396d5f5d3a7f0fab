//! The `agentToken`: `ak_{environment's id}_{secret}`. Only its hash is kept.

use futures_util::future::BoxFuture;
use ring::digest::{SHA256, digest};
use subtle::ConstantTimeEq;

use super::LazySandbox;
use super::id::EnvironmentId;
use crate::access::{Keyring, Principal, PrincipalKind};
use crate::web::Problem;

pub type Hash = [u8; 32];

pub fn generate(environment: EnvironmentId) -> String {
    format!(
        "ak_{environment}_{}",
        hex::encode(rand::random::<[u8; 24]>())
    )
}

pub fn hash(token: &str) -> Hash {
    let digest = digest(&SHA256, token.as_bytes());
    digest.as_ref().try_into().expect("SHA-256 has 32 bytes")
}

impl Keyring for LazySandbox {
    fn holder<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Option<Principal>, Problem>> {
        Box::pin(async move {
            let id = key
                .split('_')
                .nth(1)
                .and_then(|id| id.parse::<EnvironmentId>().ok());
            let (Some(sandbox), Some(id)) = (self.opened.get(), id) else {
                return Ok(None);
            };
            let environment = sandbox.find_environment(id).await?;
            let holds = environment.is_some_and(|it| it.token_hash.ct_eq(&hash(key)).into());
            Ok(holds.then(|| Principal::new(&id.to_string(), PrincipalKind::Environment)))
        })
    }
}
