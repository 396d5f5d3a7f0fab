//! Bounds on values. A short definition can copy a long value many times, so every copy is paid
//! for before it is made.

use serde_json::Value;

use crate::platform::api::{Error, Result};

pub const MAX_BYTES: usize = 16 << 20;

/// Well below what the JSON parser reads back, whatever the value is stored inside.
const MAX_DEPTH: usize = 64;

/// What each element counts for, besides its text: about what it takes in memory.
pub const ELEMENT: usize = 64;

/// The bytes that one value may still grow by.
pub struct Allowance(usize);

impl Default for Allowance {
    fn default() -> Self {
        Self(MAX_BYTES)
    }
}

impl Allowance {
    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        let refusal =
            || Error::bad_request(format_args!("a value is over {} MiB", MAX_BYTES >> 20));
        self.0 = self.0.checked_sub(bytes).ok_or_else(refusal)?;
        Ok(())
    }

    pub fn admit(&mut self, value: &Value) -> Result<()> {
        self.admit_at(value, 0)
    }

    pub fn copy(&mut self, value: &Value) -> Result<Value> {
        self.admit(value).map(|()| value.clone())
    }

    fn admit_at(&mut self, value: &Value, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(Error::bad_request(format_args!(
                "a value is nested more than {MAX_DEPTH} deep"
            )));
        }
        self.spend(ELEMENT)?;
        match value {
            Value::String(text) => self.spend(text.len()),
            Value::Array(items) => items.iter().try_for_each(|it| self.admit_at(it, depth + 1)),
            Value::Object(fields) => fields.iter().try_for_each(|(name, field)| {
                self.spend(name.len())?;
                self.admit_at(field, depth + 1)
            }),
            _ => Ok(()),
        }
    }
}

/// The size of a value that is within the bounds.
pub fn weigh(value: &Value) -> Result<usize> {
    let mut allowance = Allowance::default();
    allowance.admit(value)?;
    Ok(MAX_BYTES - allowance.0)
}
