//! A service's calls, described so that they can be offered to a model as tools.

use serde_json::{Map, Value};

/// Makes a request's body from the tool's body arguments, or says what is wrong with them.
type Encode = fn(&Map<String, Value>) -> Result<Encoded, String>;

pub struct Encoded {
    pub content_type: String,
    pub body: Vec<u8>,
}

pub struct Operation {
    /// The tool's name: at most 64 letters, digits, `_` and `-`.
    pub name: &'static str,
    pub method: &'static str,
    /// Below the service, with `{name}` for each path parameter.
    pub path: &'static str,
    pub description: &'static str,
    /// Arguments that are not listed go into the query of a GET or DELETE, else into the body.
    pub parameters: &'static [Parameter],
    pub headers: &'static [(&'static str, &'static str)],
    /// Without one, the body is the body arguments as a JSON object.
    pub encode: Option<Encode>,
}

impl Operation {
    pub const fn new(
        name: &'static str,
        method: &'static str,
        path: &'static str,
        description: &'static str,
        parameters: &'static [Parameter],
    ) -> Self {
        Self {
            name,
            method,
            path,
            description,
            parameters,
            headers: &[],
            encode: None,
        }
    }

    pub const fn with_headers(self, headers: &'static [(&'static str, &'static str)]) -> Self {
        Self { headers, ..self }
    }

    pub const fn encoded_by(self, encode: Encode) -> Self {
        Self {
            encode: Some(encode),
            ..self
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Path,
    Query,
    Body,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    pub name: &'static str,
    pub place: Place,
    /// `string`, `integer`, `number`, `boolean` or `object`; one of those and `[]` for a list; or
    /// a JSON Schema.
    pub kind: &'static str,
    pub description: &'static str,
    pub required: bool,
}

impl Parameter {
    pub const fn path(name: &'static str, description: &'static str) -> Self {
        Self {
            place: Place::Path,
            ..Self::body(name, "string", description).required()
        }
    }

    pub const fn query(name: &'static str, kind: &'static str, description: &'static str) -> Self {
        Self {
            place: Place::Query,
            ..Self::body(name, kind, description)
        }
    }

    pub const fn body(name: &'static str, kind: &'static str, description: &'static str) -> Self {
        Self {
            name,
            place: Place::Body,
            kind,
            description,
            required: false,
        }
    }

    pub const fn required(self) -> Self {
        Self {
            required: true,
            ..self
        }
    }
}
