//! The values that pass between nodes, and the small languages that read them.

mod allowance;
mod expression;
#[cfg(test)]
pub mod fuzz;
mod path;
mod syntax;
mod template;

pub use self::allowance::{Allowance, MAX_BYTES, weigh};
pub use self::expression::Expression;
pub use self::path::Path;
pub use self::template::{Scope, around_templates, render, render_text};

#[cfg(test)]
pub mod samples {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::Value;

    pub fn seeded() -> Config {
        Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        }
    }

    pub fn json() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i32>().prop_map(Value::from),
            "[a-c{}. é]{0,8}".prop_map(Value::from),
        ];
        leaf.prop_recursive(3, 16, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec(("[a-c]", inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }
}
