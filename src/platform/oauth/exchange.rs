//! What the node asks of a provider. Its URLs are the operator's own, so they may be local.

use std::borrow::Cow;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderValue, Method, Request, StatusCode, header};
use oauth2::basic::{BasicClient, BasicErrorResponse, BasicErrorResponseType, BasicTokenResponse};
use oauth2::{
    AsyncHttpClient, AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl, RefreshToken, RequestTokenError, Scope, TokenResponse, TokenUrl,
};
use serde_json::{Value, json};
use url::Position;

use super::provider::Provider;
use crate::access::{Endpoint, Outbound};
use crate::config::Secret;
use crate::platform::api::{Error, Result, Time};
use crate::web::{body, path};

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REPLY: usize = 1 << 20;

/// A later end could not be written as a date.
const MAX_LIFE: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

type Client = BasicClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

pub struct Authorization {
    pub url: String,
    pub state: String,
    pub verifier: Secret,
}

pub struct Grant {
    pub access_token: Secret,
    pub refresh_token: Option<Secret>,
    pub expires_at: Option<Time>,
    pub scopes: Option<Vec<String>>,
}

pub struct Denial {
    pub error: Error,
    /// The code or the refresh token will never work.
    pub is_final: bool,
}

impl From<Error> for Denial {
    fn from(error: Error) -> Self {
        let is_final = false;
        Self { error, is_final }
    }
}

impl Provider<'_> {
    fn client(&self) -> Result<Client> {
        let (id, secret) = self.credentials()?;
        let mut client = BasicClient::new(ClientId::new(id.into()))
            .set_auth_uri(AuthUrl::new(self.auth_url.into()).map_err(Error::internal)?)
            .set_token_uri(TokenUrl::new(self.token_url.into()).map_err(Error::internal)?);
        if let Some(secret) = secret {
            client = client.set_client_secret(ClientSecret::new(secret.reveal().into()));
        }
        if self.secret_in_body {
            client = client.set_auth_type(AuthType::RequestBody);
        }
        Ok(client)
    }

    pub fn authorize(&self, callback: &str, scopes: &[String]) -> Result<Authorization> {
        let client = self.client()?;
        let request = client.authorize_url(|| CsrfToken::new_random_len(32));
        let mut request = request.set_redirect_uri(redirect(callback)?);
        if !scopes.is_empty() {
            request = request.add_scope(Scope::new(scopes.join(self.scope_separator)));
        }
        for (name, value) in self.auth_params() {
            request = request.add_extra_param(name, value);
        }
        let mut verifier = Secret::default();
        if self.pkce {
            let (challenge, made) = PkceCodeChallenge::new_random_sha256();
            request = request.set_pkce_challenge(challenge);
            verifier = Secret::new(made.into_secret());
        }
        let (url, state) = request.url();
        Ok(Authorization {
            url: url.into(),
            state: state.into_secret(),
            verifier,
        })
    }

    pub async fn redeem(
        &self,
        outbound: &Outbound,
        code: String,
        callback: &str,
        verifier: &Secret,
    ) -> Result<Grant, Denial> {
        let client = self.client()?;
        let request = client.exchange_code(AuthorizationCode::new(code));
        let mut request = request.set_redirect_uri(redirect(callback)?);
        if !verifier.is_empty() {
            request = request.set_pkce_verifier(PkceCodeVerifier::new(verifier.reveal().into()));
        }
        grant(
            request
                .request_async(&TokenEndpoint(outbound.clone()))
                .await,
        )
    }

    pub async fn refresh(&self, outbound: &Outbound, token: &Secret) -> Result<Grant, Denial> {
        let (client, token) = (self.client()?, RefreshToken::new(token.reveal().into()));
        let request = client.exchange_refresh_token(&token);
        grant(
            request
                .request_async(&TokenEndpoint(outbound.clone()))
                .await,
        )
    }

    /// What the provider says of the token's user, if it has a place to ask.
    pub async fn user(&self, outbound: &Outbound, token: &Secret) -> Result<Option<Value>> {
        let Some(url) = self.userinfo_url else {
            return Ok(None);
        };
        let bearer = format!("Bearer {}", token.reveal());
        let request = Request::get(url).header(header::AUTHORIZATION, bearer);
        let user = call(outbound, request, Vec::new()).await?;
        Ok(Some(user))
    }

    /// The library's own request refuses a provider on plain HTTP, even on this machine.
    pub async fn revoke(&self, outbound: &Outbound, token: &Secret, kind: &str) -> Result<()> {
        let Some(url) = self.revoke_url else {
            return Ok(());
        };
        let (id, secret) = self.credentials()?;
        let (token, secret) = (token.reveal(), secret.map(Secret::reveal));
        let mut form = vec![("token", token), ("token_type_hint", kind)];
        let mut request = Request::post(url);
        match secret {
            Some(secret) if self.revokes_by_delete || !self.secret_in_body => {
                let pair = format!("{}:{}", path::encode(id), path::encode(secret));
                let basic = format!("Basic {}", BASE64_STANDARD.encode(pair));
                request = request.header(header::AUTHORIZATION, basic);
            }
            Some(secret) => form.extend([("client_id", id), ("client_secret", secret)]),
            None => form.push(("client_id", id)),
        }
        let (content_type, content) = if self.revokes_by_delete {
            let url = format!("{url}/{}/token", path::encode(id));
            request = request.method(Method::DELETE).uri(url);
            (
                "application/json",
                json!({ "access_token": token }).to_string(),
            )
        } else {
            let mut encoded = url::form_urlencoded::Serializer::new(String::new());
            let content = encoded.extend_pairs(form).finish();
            ("application/x-www-form-urlencoded", content)
        };
        let request = request.header(header::CONTENT_TYPE, content_type);
        call(outbound, request, content.into()).await.map(drop)
    }
}

fn redirect(callback: &str) -> Result<Cow<'static, RedirectUrl>> {
    let url = RedirectUrl::new(callback.into()).map_err(Error::bad_request)?;
    Ok(Cow::Owned(url))
}

/// Only the error's code is quoted: its description may repeat a token.
fn grant(
    outcome: Result<BasicTokenResponse, RequestTokenError<Error, BasicErrorResponse>>,
) -> Result<Grant, Denial> {
    let reply = outcome.map_err(|failure| match failure {
        RequestTokenError::Request(error) => error.into(),
        RequestTokenError::ServerResponse(refusal) => {
            let code: &str = refusal.error().as_ref();
            Denial {
                error: Error::bad_gateway(format_args!("the provider refused: {code:.60}")),
                is_final: *refusal.error() == BasicErrorResponseType::InvalidGrant
                    || matches!(code, "bad_refresh_token" | "invalid_refresh_token"),
            }
        }
        _ => Denial::from(Error::bad_gateway("the provider's answer holds no token")),
    })?;
    // GitHub and Slack put commas between scopes.
    let scopes = reply.scopes().map(|scopes| {
        let each = scopes.iter().flat_map(|scope| scope.split(','));
        each.filter(|it| !it.is_empty()).map(Into::into).collect()
    });
    Ok(Grant {
        access_token: Secret::new(reply.access_token().secret()),
        refresh_token: reply.refresh_token().map(|it| Secret::new(it.secret())),
        expires_at: (reply.expires_in()).map(|life| Time::now() + life.min(MAX_LIFE)),
        scopes,
    })
}

struct TokenEndpoint(Outbound);

impl<'c> AsyncHttpClient<'c> for TokenEndpoint {
    type Error = Error;
    type Future = BoxFuture<'c, Result<HttpResponse>>;

    /// Mends the ways in which providers depart from RFC 6749.
    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let (mut status, mut reply) = send(&self.0, request).await?;
            if reply["error"].is_string() {
                status = StatusCode::BAD_REQUEST;
            } else if !status.is_success() {
                return Err(answered(status));
            } else if let Some(fields) = reply.as_object_mut() {
                status = StatusCode::OK;
                fields.entry("token_type").or_insert("bearer".into());
                let life = fields.get("expires_in").and_then(Value::as_str);
                if let Some(life) = life.and_then(|text| text.parse::<u64>().ok()) {
                    fields.insert("expires_in".into(), life.into());
                }
            }
            let mut response = HttpResponse::new(reply.to_string().into());
            *response.status_mut() = status;
            Ok(response)
        })
    }
}

fn answered(status: StatusCode) -> Error {
    Error::bad_gateway(format_args!("the provider answered {status}"))
}

/// Slack says `"ok": false` where others give a status.
async fn call(
    outbound: &Outbound,
    head: http::request::Builder,
    content: Vec<u8>,
) -> Result<Value> {
    let invalid = |_| Error::bad_gateway("the provider's token cannot go in a header");
    match send(outbound, head.body(content).map_err(invalid)?).await? {
        (status, _) if !status.is_success() => Err(answered(status)),
        (_, reply) if reply["ok"] == false => Err(Error::bad_gateway("the provider refused")),
        (_, reply) => Ok(reply),
    }
}

/// The reply is null unless it is JSON.
async fn send(outbound: &Outbound, mut request: HttpRequest) -> Result<(StatusCode, Value)> {
    let endpoint: Endpoint = request.uri().to_string().parse()?;
    let target = &endpoint.url()[Position::BeforePath..Position::AfterQuery];
    *request.uri_mut() = path::to_uri(target.into())?;
    let agent = HeaderValue::from_static("sapwood");
    request.headers_mut().insert(header::USER_AGENT, agent);
    let exchange = async {
        let response = outbound.send(&endpoint, request.map(Bytes::from)).await;
        let response = response.map_err(|error| {
            Error::bad_gateway(format_args!("the provider at {endpoint:?}: {error}"))
        })?;
        let status = response.status();
        let content = body::read_reply(response.into_body(), MAX_REPLY).await?;
        Ok((status, serde_json::from_slice(&content).unwrap_or_default()))
    };
    let late = |_| Error::bad_gateway(format_args!("the provider gave no answer in {TIMEOUT:?}"));
    tokio::time::timeout(TIMEOUT, exchange)
        .await
        .map_err(late)?
}
