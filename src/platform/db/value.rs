//! What goes into a statement, and what comes out.

use std::any::type_name;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Params;
use crate::platform::api::{Error, Result, Time};

#[derive(Debug)]
pub enum Value {
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
    Bytes(Vec<u8>),
}

/// A value kept as JSON in a `TEXT` column.
pub struct Json<T>(pub T);

pub trait Param: Sync {
    fn to_value(&self) -> Value;
}

pub trait Column: Sized {
    fn from_value(value: Value) -> Option<Self>;
}

/// A tuple of columns, or one column alone.
pub trait FromRow: Sized {
    fn from_row(row: Vec<Value>) -> Result<Self>;
}

/// The bytes of its text and blobs.
pub(super) fn size_of_row(row: &[Value]) -> usize {
    let size = |value: &Value| match value {
        Value::Text(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        _ => 0,
    };
    row.iter().map(size).sum()
}

pub(super) fn encode(params: Params<'_>) -> Result<Vec<Value>> {
    let encode = |param: &&dyn Param| match param.to_value() {
        Value::Text(text) if text.contains('\0') => {
            Err(Error::bad_request("an id or a name must not hold a NUL"))
        }
        value => Ok(value),
    };
    params.iter().map(encode).collect()
}

macro_rules! params {
    ($($type:ty => |$it:ident| $value:expr,)*) => {$(
        impl Param for $type {
            fn to_value(&self) -> Value {
                let $it = self;
                $value
            }
        }
    )*};
}

params! {
    i64 => |it| Value::Integer(*it),
    u32 => |it| Value::Integer((*it).into()),
    u64 => |it| Value::Integer((*it).try_into().unwrap_or(i64::MAX)),
    usize => |it| Value::Integer((*it).try_into().unwrap_or(i64::MAX)),
    bool => |it| Value::Integer((*it).into()),
    Time => |it| Value::Integer(it.0),
    f64 => |it| Value::Real(*it),
    str => |it| Value::Text(it.to_owned()),
    String => |it| Value::Text(it.clone()),
    Arc<str> => |it| Value::Text(it.to_string()),
    [u8] => |it| Value::Bytes(it.to_vec()),
    Vec<u8> => |it| Value::Bytes(it.clone()),
}

impl<T: Param + ?Sized> Param for &T {
    fn to_value(&self) -> Value {
        T::to_value(self)
    }
}

impl<T: Param> Param for Option<T> {
    fn to_value(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::to_value)
    }
}

impl<T: Serialize + Sync> Param for Json<T> {
    fn to_value(&self) -> Value {
        Value::Text(Box::<str>::from(crate::web::jsonrpc::raw(&self.0)).into())
    }
}

macro_rules! columns {
    ($($type:ty => $pattern:pat => $value:expr,)*) => {$(
        impl Column for $type {
            fn from_value(value: Value) -> Option<Self> {
                match value {
                    $pattern => $value,
                    _ => None,
                }
            }
        }
    )*};
}

columns! {
    i64 => Value::Integer(it) => Some(it),
    u32 => Value::Integer(it) => it.try_into().ok(),
    u64 => Value::Integer(it) => it.try_into().ok(),
    bool => Value::Integer(it) => Some(it != 0),
    Time => Value::Integer(it) => Some(Time(it)),
    f64 => Value::Real(it) => Some(it),
    String => Value::Text(it) => Some(it),
    Vec<u8> => Value::Bytes(it) => Some(it),
}

impl<T: Column> Column for Option<T> {
    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Null => Some(None),
            value => T::from_value(value).map(Some),
        }
    }
}

impl<T: DeserializeOwned> Column for Json<T> {
    fn from_value(value: Value) -> Option<Self> {
        let text = String::from_value(value)?;
        serde_json::from_str(&text).ok().map(Self)
    }
}

fn take<T: Column>(row: &mut impl Iterator<Item = Value>) -> Result<T> {
    let fault = || Error::internal(format_args!("a stored value is no {}", type_name::<T>()));
    row.next().and_then(T::from_value).ok_or_else(fault)
}

impl<T: Column> FromRow for T {
    fn from_row(row: Vec<Value>) -> Result<Self> {
        take(&mut row.into_iter())
    }
}

macro_rules! tuples {
    ($last:ident) => {};
    ($first:ident $($rest:ident)+) => {
        impl<$first: Column, $($rest: Column),+> FromRow for ($first, $($rest),+) {
            fn from_row(row: Vec<Value>) -> Result<Self> {
                let row = &mut row.into_iter();
                Ok((take::<$first>(row)?, $(take::<$rest>(row)?),+))
            }
        }
        tuples!($($rest)+);
    };
}

tuples!(A B C D E F G H I J K L);
