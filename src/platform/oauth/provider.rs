//! The providers that the node knows, with what the operator has set or added.

use anyhow::ensure;

use crate::access::Endpoint;
use crate::config::{Config, OAuthProvider, Secret};
use crate::platform::api::{Error, Result};

const GOOGLE: &str = "google_workspace";

#[derive(Clone, Copy)]
pub struct Provider<'a> {
    pub key: &'a str,
    pub display_name: &'a str,
    pub auth_url: &'a str,
    pub token_url: &'a str,
    pub revoke_url: Option<&'a str>,
    pub userinfo_url: Option<&'a str>,
    default_scopes: &'a [&'a str],
    pub scope_separator: &'a str,
    pub pkce: bool,
    pub secret_in_body: bool,
    auth_params: &'a [(&'a str, &'a str)],
    /// Whether it has GitHub's way to revoke a token, in place of RFC 7009.
    pub revokes_by_delete: bool,
    settings: Option<&'a OAuthProvider>,
}

const STANDARD: Provider = Provider {
    key: "",
    display_name: "",
    auth_url: "",
    token_url: "",
    revoke_url: None,
    userinfo_url: None,
    default_scopes: &[],
    scope_separator: " ",
    pkce: true,
    secret_in_body: false,
    auth_params: &[],
    revokes_by_delete: false,
    settings: None,
};

const KNOWN: [Provider; 5] = [
    Provider {
        key: GOOGLE,
        display_name: "Google Workspace",
        auth_url: "https://accounts.google.com/o/oauth2/v2/auth",
        token_url: "https://oauth2.googleapis.com/token",
        revoke_url: Some("https://oauth2.googleapis.com/revoke"),
        userinfo_url: Some("https://openidconnect.googleapis.com/v1/userinfo"),
        default_scopes: &["openid", "email", "profile"],
        secret_in_body: true,
        // Without these it gives no refresh token.
        auth_params: &[("access_type", "offline"), ("prompt", "consent")],
        ..STANDARD
    },
    Provider {
        key: "github",
        display_name: "GitHub",
        auth_url: "https://github.com/login/oauth/authorize",
        token_url: "https://github.com/login/oauth/access_token",
        revoke_url: Some("https://api.github.com/applications"),
        userinfo_url: Some("https://api.github.com/user"),
        default_scopes: &["read:user", "user:email"],
        secret_in_body: true,
        revokes_by_delete: true,
        ..STANDARD
    },
    Provider {
        key: "slack",
        display_name: "Slack",
        auth_url: "https://slack.com/oauth/v2/authorize",
        token_url: "https://slack.com/api/oauth.v2.access",
        revoke_url: Some("https://slack.com/api/auth.revoke"),
        userinfo_url: Some("https://slack.com/api/auth.test"),
        default_scopes: &["channels:read", "chat:write"],
        scope_separator: ",",
        pkce: false,
        secret_in_body: true,
        ..STANDARD
    },
    Provider {
        key: "canva",
        display_name: "Canva",
        auth_url: "https://www.canva.com/api/oauth/authorize",
        token_url: "https://api.canva.com/rest/v1/oauth/token",
        revoke_url: Some("https://api.canva.com/rest/v1/oauth/revoke"),
        userinfo_url: Some("https://api.canva.com/rest/v1/users/me"),
        default_scopes: &["profile:read", "design:meta:read"],
        ..STANDARD
    },
    Provider {
        key: "x",
        display_name: "X",
        auth_url: "https://x.com/i/oauth2/authorize",
        token_url: "https://api.x.com/2/oauth2/token",
        revoke_url: Some("https://api.x.com/2/oauth2/revoke"),
        userinfo_url: Some("https://api.x.com/2/users/me"),
        default_scopes: &["tweet.read", "users.read", "offline.access"],
        ..STANDARD
    },
];

/// The key under which a provider is stored.
pub fn canonical(key: &str) -> &str {
    if key == "google" { GOOGLE } else { key }
}

pub fn check_config(config: &Config) -> anyhow::Result<()> {
    for (key, settings) in &config.oauth_providers {
        let plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
        ensure!(
            !key.is_empty() && key.chars().all(plain),
            "oauth_providers: the key {key:?} must be made of letters, digits, `_` and `-`"
        );
        let provider = Provider::find(config, key)?;
        let needed = [&settings.client_id, provider.auth_url, provider.token_url];
        ensure!(
            !needed.contains(&""),
            "oauth_providers.{key} needs a `client_id`, an `auth_url` and a `token_url`"
        );
    }
    Ok(())
}

impl<'a> Provider<'a> {
    pub fn all(config: &'a Config) -> Vec<Self> {
        let mut all: Vec<Self> = KNOWN.to_vec();
        for (key, settings) in &config.oauth_providers {
            let key = canonical(key);
            match all.iter_mut().find(|known| known.key == key) {
                Some(known) => *known = known.with(settings),
                None => {
                    let added = Self {
                        key,
                        display_name: key,
                        ..STANDARD
                    };
                    all.push(added.with(settings));
                }
            }
        }
        all
    }

    pub fn find(config: &'a Config, key: &str) -> Result<Self> {
        let mut all = Self::all(config).into_iter();
        let found = all.find(|provider| provider.key == canonical(key));
        found.ok_or_else(|| Error::not_found("OAuth provider", key))
    }

    fn with(self, settings: &'a OAuthProvider) -> Self {
        let url = |set: &'a Option<Endpoint>| set.as_ref().map(Endpoint::as_str);
        // Tokens from another server, such as a company's own, must not go to the public one.
        let is_moved = settings.token_url.is_some();
        Self {
            display_name: (settings.display_name.as_deref()).unwrap_or(self.display_name),
            auth_url: url(&settings.auth_url).unwrap_or(self.auth_url),
            token_url: url(&settings.token_url).unwrap_or(self.token_url),
            revoke_url: url(&settings.revoke_url).or(self.revoke_url.filter(|_| !is_moved)),
            userinfo_url: url(&settings.userinfo_url).or(self.userinfo_url.filter(|_| !is_moved)),
            pkce: settings.pkce.unwrap_or(self.pkce),
            secret_in_body: settings.secret_in_body.unwrap_or(self.secret_in_body),
            settings: Some(settings),
            ..self
        }
    }

    pub fn is_active(&self) -> bool {
        self.settings.is_some()
    }

    /// The client's id and secret.
    pub fn credentials(&self) -> Result<(&'a str, Option<&'a Secret>)> {
        let settings = self.settings.ok_or_else(|| {
            Error::bad_request(format_args!(
                "providerKey {0} is not set up: the operator must give `oauth_providers.{0}` a \
                 `client_id` and a `client_secret`",
                self.key
            ))
        })?;
        Ok((&settings.client_id, settings.client_secret.as_ref()))
    }

    pub fn default_scopes(&self) -> Vec<String> {
        let set = self.settings.and_then(|settings| settings.scopes.clone());
        set.unwrap_or_else(|| self.default_scopes.iter().map(|&it| it.into()).collect())
    }

    pub fn auth_params(&self) -> std::collections::BTreeMap<&'a str, &'a str> {
        let set = self.settings.into_iter().flat_map(|it| &it.auth_params);
        let set = set.map(|(name, value)| (name.as_str(), value.as_str()));
        self.auth_params.iter().copied().chain(set).collect()
    }
}
