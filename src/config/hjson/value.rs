//! Filling typed values from the tree, with faults in a user's words.

use std::slice;

use serde::de::value::StrDeserializer;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde::forward_to_deserialize_any;
use serde_json::Value;

use super::Fault;
use super::syntax::{Kind, Member, Node};

impl Node {
    fn read<'de, S: DeserializeSeed<'de>>(&self, seed: S) -> Result<S::Value, Fault> {
        seed.deserialize(self).map_err(|fault| fault.at(self.at))
    }

    fn literal(&self) -> Option<&Value> {
        match &self.kind {
            Kind::Literal(value, _) => Some(value),
            _ => None,
        }
    }
}

/// Also one that is written as `9002.0` or `1e9`, if no digit of it can have been lost.
fn whole_number(value: &Value) -> Option<u64> {
    let is_exact = |number: &f64| number.fract() == 0.0 && (0.0..9e15).contains(number);
    (value.as_u64()).or_else(|| value.as_f64().filter(is_exact).map(|number| number as u64))
}

macro_rules! whole_numbers {
    ($($method:ident: $type:ty,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
            let most = u64::from(<$type>::MAX);
            match self.literal().and_then(whole_number) {
                Some(number) if number <= most => visitor.visit_u64(number),
                _ => Err(Fault::custom(format_args!(
                    "expected a whole number from 0 to {most}, without quotes"
                ))),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for &Node {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match &self.kind {
            Kind::Text(text) => visitor.visit_str(text),
            Kind::Literal(value, _) => {
                (value.clone().deserialize_any(visitor)).map_err(Fault::custom)
            }
            Kind::List(_) => self.deserialize_seq(visitor),
            Kind::Map(_) => self.deserialize_map(visitor),
        }
    }

    whole_numbers! {
        deserialize_u8: u8,
        deserialize_u16: u16,
        deserialize_u32: u32,
        deserialize_u64: u64,
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.literal().and_then(Value::as_f64) {
            Some(number) => visitor.visit_f64(number),
            None => Err(Fault::custom("expected a number, without quotes")),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.literal().and_then(Value::as_bool) {
            Some(value) => visitor.visit_bool(value),
            None => Err(Fault::custom("expected true or false, without quotes")),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match &self.kind {
            Kind::Text(text) | Kind::Literal(_, text) => visitor.visit_str(text),
            _ => Err(Fault::custom("expected text")),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.literal() {
            Some(Value::Null) => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match &self.kind {
            Kind::List(items) => visitor.visit_seq(Items(items.iter())),
            _ => Err(Fault::custom("expected a list in [brackets]")),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_struct("", &[], visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let Kind::Map(members) = &self.kind else {
            return Err(Fault::custom("expected keys and values in {braces}"));
        };
        let mut members = Members {
            rest: members.iter(),
            current: None,
            fields,
        };
        let read = visitor.visit_map(&mut members);
        read.map_err(|fault| fault.at(members.current.map_or(self.at, |member| member.at)))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match &self.kind {
            Kind::Text(name) => visitor.visit_enum(StrDeserializer::new(name)),
            _ => Err(Fault::custom("expected text")),
        }
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 f32 char bytes byte_buf unit unit_struct tuple tuple_struct identifier
        ignored_any
    }
}

struct Items<'a>(slice::Iter<'a, Node>);

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        self.0.next().map(|item| item.read(seed)).transpose()
    }
}

struct Members<'a> {
    rest: slice::Iter<'a, Member>,
    current: Option<&'a Member>,
    /// A struct's own keys, which match in any case.
    fields: &'static [&'static str],
}

impl<'de> MapAccess<'de> for Members<'_> {
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        self.current = self.rest.next();
        let Some(Member { key, .. }) = self.current else {
            return Ok(None);
        };
        let mut fields = self.fields.iter().copied();
        let field = fields.find(|field| field.eq_ignore_ascii_case(key));
        (seed.deserialize(StrDeserializer::new(field.unwrap_or(key)))).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        let Member { key, value, .. } = self.current.expect("serde asks for a key first");
        value.read(seed).map_err(|fault| fault.under(key))
    }
}
