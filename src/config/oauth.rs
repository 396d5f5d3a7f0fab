//! An entry of `oauth_providers`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Secret;
use crate::access::Endpoint;

/// For a provider that the node knows, all but the client's id and secret have defaults.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OAuthProvider {
    pub client_id: String,
    pub client_secret: Option<Secret>,
    pub display_name: Option<String>,
    pub auth_url: Option<Endpoint>,
    pub token_url: Option<Endpoint>,
    pub revoke_url: Option<Endpoint>,
    pub userinfo_url: Option<Endpoint>,
    pub scopes: Option<Vec<String>>,
    pub pkce: Option<bool>,
    /// Whether the client's id and secret go in the form, and not in Basic credentials.
    pub secret_in_body: Option<bool>,
    /// More parameters for `auth_url`.
    #[serde(default)]
    pub auth_params: BTreeMap<String, String>,
}
