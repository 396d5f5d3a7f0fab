use std::ops::Deref;

use axum::extract::FromRequestParts;
use http::StatusCode;
use http::request::Parts;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, Result};
use crate::access::{Principal, PrincipalKind};
use crate::web::headers;
use crate::web::openapi::Input;

const MAX_PRINCIPAL_ID: usize = 256;

/// The principal for whom a request acts.
#[derive(Clone, Debug)]
pub struct Actor(pub Principal);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OwnerType {
    #[default]
    User,
    Agent,
}

/// The principal that a resource belongs to.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Owner {
    #[serde(rename = "ownerId")]
    pub id: String,
    #[serde(rename = "ownerType")]
    pub kind: OwnerType,
}

impl Owner {
    pub fn named(id: &str, kind: OwnerType) -> Result<Self> {
        if id.trim().is_empty() || id.len() > MAX_PRINCIPAL_ID || id.contains(char::is_control) {
            return Err(Error::bad_request(format_args!(
                "a principal's id must be 1 to {MAX_PRINCIPAL_ID} bytes of printable text"
            )));
        }
        Ok(Self {
            id: id.to_owned(),
            kind,
        })
    }

    /// The form of the id for an `owner` column.
    pub fn key(&self) -> String {
        self.id.to_lowercase()
    }

    pub fn is_operator(&self) -> bool {
        self.id.eq_ignore_ascii_case(Principal::OPERATOR)
    }

    /// For work that goes on without a request, with the owner's rights.
    pub fn actor(&self) -> Actor {
        Actor(match self.kind {
            _ if self.is_operator() => Principal::operator(),
            OwnerType::User => Principal::new(&self.id, PrincipalKind::User),
            OwnerType::Agent => Principal::new(&self.id, PrincipalKind::Agent),
        })
    }
}

impl Actor {
    pub fn as_owner(&self) -> Owner {
        Owner {
            id: self.id.to_string(),
            kind: match self.kind {
                PrincipalKind::Agent => OwnerType::Agent,
                _ => OwnerType::User,
            },
        }
    }

    /// Who owns what this request makes. The owner that it names counts only from the operator.
    pub fn creating_for(&self, id: Option<&str>, kind: Option<OwnerType>) -> Result<Owner> {
        match id {
            Some(id) if self.is_operator() => Owner::named(id, kind.unwrap_or_default()),
            _ => Ok(self.as_owner()),
        }
    }

    /// The `owner` column that a list is confined to. Only the operator may name another's, or none.
    pub fn listing_for(&self, named: Option<&str>) -> Option<String> {
        match named {
            _ if !self.is_operator() => Some(self.owner()),
            named => named.map(str::to_lowercase),
        }
    }

    /// Refuses what belongs to another. `what` is such as "agent".
    pub fn check(&self, owner: &str, what: &str) -> Result<()> {
        let refusal = || Error::forbidden(format_args!("this {what} belongs to another principal"));
        self.reaches(owner).then_some(()).ok_or_else(refusal)
    }

    pub fn of(request: &Parts) -> Result<Self> {
        let unknown = || Error::new(StatusCode::UNAUTHORIZED, "this route needs a key");
        let principal = Principal::of(&request.extensions).ok_or_else(unknown)?;
        match headers::text(&request.headers, "x-initiator") {
            Some(id) if principal.is_operator() && !id.is_empty() => {
                Ok(Owner::named(id, OwnerType::User)?.actor())
            }
            _ => Ok(Self(principal)),
        }
    }
}

impl Deref for Actor {
    type Target = Principal;

    fn deref(&self) -> &Principal {
        &self.0
    }
}

impl<S: Sync> FromRequestParts<S> for Actor {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self> {
        Self::of(request)
    }
}

impl Input for Actor {}
