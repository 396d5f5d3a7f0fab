//! What every route does: reading its request, and shaping objects and lists for its reply.

use std::ops::Deref;

use http::StatusCode;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::error::{Error, Result};
use crate::sandbox::rows::{Cell, Fields, Row, Table, Transaction};
use crate::sandbox::service::{Request, Response};
use crate::web;

const MAX_JSON: usize = 1 << 20;

/// The size of a page: by default, and at most.
#[derive(Clone, Copy)]
pub struct PageSize(pub usize, pub usize);

pub const USUAL: PageSize = PageSize(100, 1000);

pub struct Call<'a, 't> {
    pub tx: &'a mut Transaction<'t>,
    pub request: &'a Request,
}

impl<'a> Call<'a, '_> {
    pub fn actor(&self) -> &'a str {
        &self.request.user
    }

    /// A query parameter that is not empty.
    pub fn param(&self, name: &str) -> Option<&'a str> {
        self.request.param(name)
    }

    /// The items of a comma-separated query parameter.
    pub fn params(&self, name: &str) -> Vec<&'a str> {
        let items = self.param(name).into_iter().flat_map(|all| all.split(','));
        items.map(str::trim).collect()
    }

    /// A query parameter that must be one of `words`, in any case.
    pub fn choice(&self, name: &str, words: &[&'static str]) -> Result<Option<&'static str>> {
        let known = |sent: &str| words.iter().find(|word| word.eq_ignore_ascii_case(sent));
        let wrong = || Error::bad_request(format!("{name} must be one of {}", words.join(", ")));
        self.param(name)
            .map(|sent| known(sent).copied().ok_or_else(wrong))
            .transpose()
    }

    pub fn is_descending(&self) -> Result<bool> {
        Ok(self.choice("direction", &["ASC", "DESC"])? == Some("DESC"))
    }

    fn number(&self, name: &str) -> Result<Option<usize>> {
        let number = self.param(name).map(str::parse).transpose();
        number.map_err(|_| Error::bad_request(format!("{name} must be a whole number")))
    }

    pub fn body<T: DeserializeOwned>(&self) -> Result<T> {
        parse(&self.request.body)
    }

    pub fn row(&self, table: &Table, id: &str) -> Result<Row> {
        let row = self.tx.get(table, id);
        row.ok_or_else(|| Error::not_found(noun(table), id))
    }

    /// Adds a row, with a new id.
    pub fn insert(&mut self, table: &Table, mut fields: Fields) -> Row {
        fields.set("id", self.new_id(table));
        self.tx.insert(table, fields)
    }

    pub fn new_id(&self, table: &Table) -> String {
        loop {
            let id = rand::random_range(100_000_000_000_u64..1_000_000_000_000).to_string();
            if self.tx.get(table, &id).is_none() {
                return id;
            }
        }
    }

    pub fn delete(&mut self, table: &Table, id: &str) -> Result<Response> {
        let row = self.row(table, id)?;
        self.tx.delete(&row);
        Ok(Response::empty(StatusCode::NO_CONTENT))
    }

    /// Applies `fields=`.
    pub fn narrowed(&self, mut object: Value) -> Value {
        let wanted = self.params("fields");
        if let (false, Value::Object(fields)) = (wanted.is_empty(), &mut object) {
            fields.retain(|name, _| {
                matches!(&**name, "id" | "type" | "etag") || wanted.contains(&&**name)
            });
        }
        object
    }

    pub fn ok(&self, object: Value) -> Result<Response> {
        Ok(Response::ok(&self.narrowed(object)))
    }

    pub fn created(&self, object: Value) -> Result<Response> {
        Ok(Response::json(StatusCode::CREATED, &self.narrowed(object)))
    }

    fn limit(&self, PageSize(default, most): PageSize) -> Result<usize> {
        match self.number("limit")? {
            Some(0) => Err(Error::bad_request("limit must be at least 1")),
            limit => Ok(limit.unwrap_or(default).min(most)),
        }
    }

    /// Where the page starts. A marker is an offset too, so any list can be read either way.
    fn start(&self) -> Result<usize> {
        let marker = self.number("marker");
        let marker =
            marker.map_err(|_| Error::bad_request("marker is not from an earlier page"))?;
        Ok(marker.or(self.number("offset")?).unwrap_or(0))
    }

    /// A page of a list, with its length.
    pub fn page<T>(&self, all: &[T], size: PageSize, view: impl Fn(&T) -> Value) -> Result<Value> {
        let mut page = self.marked_page(all.iter(), size, |entry| view(entry))?;
        page["total_count"] = all.len().into();
        page["offset"] = self.start()?.into();
        Ok(page)
    }

    /// A page of a list that is read no further than that.
    pub fn marked_page<T>(
        &self,
        all: impl Iterator<Item = T>,
        size: PageSize,
        view: impl Fn(&T) -> Value,
    ) -> Result<Value> {
        let (start, limit) = (self.start()?, self.limit(size)?);
        let mut rest = all.skip(start);
        let shown = rest.by_ref().take(limit);
        let entries: Value = shown.map(|entry| self.narrowed(view(&entry))).collect();
        let next = rest.next().map(|_| (start + limit).to_string());
        Ok(json!({ "entries": entries, "limit": limit, "next_marker": next }))
    }
}

/// `comment` for `box_comments`.
fn noun(table: &Table) -> &str {
    table.name.trim_start_matches("box_").trim_end_matches('s')
}

pub fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    if json.len() > MAX_JSON {
        let message = format!("JSON is limited to {MAX_JSON} bytes");
        return Err(Error::bad_request(message));
    }
    web::json::parse(json).map_err(|fault| Error::bad_request(fault.to_string()))
}

/// For a field where null means "clear it" and absence "leave it".
pub fn nullable<'de, T, D>(from: D) -> Result<Option<Option<T>>, D::Error>
where
    T: Deserialize<'de>,
    D: Deserializer<'de>,
{
    Option::deserialize(from).map(Some)
}

/// An id, which may be sent as a number.
pub struct Id(String);

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Value::deserialize(from)? {
            Value::String(id) => Ok(Self(id)),
            Value::Number(id) => Ok(Self(id.to_string())),
            _ => Err(D::Error::custom("an id must be a string")),
        }
    }
}

impl Deref for Id {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[derive(Deserialize)]
pub struct Reference {
    pub id: Id,
}

/// The stored form of a word from a closed list.
pub fn word(word: impl serde::Serialize) -> Cell {
    json!(word).into()
}
