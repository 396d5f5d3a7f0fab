use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::fuzz::{check_escaped, check_pattern};
use super::predicate::{Budget, Predicate};

fn holds(predicate: Value, value: &Value) -> bool {
    let mut budget = Budget::start();
    Predicate::parse(&predicate, &mut budget)
        .unwrap()
        .holds(value, &budget)
        .unwrap()
}

fn any_json() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-2..3).prop_map(Value::from),
        (-4..5).prop_map(|half| Value::from(f64::from(half) / 2.0)),
        "[01é]{0,2}".prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map("[ab]", inner, 0..3).prop_map(|members| json!(members)),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_operators_on_equality_agree(a in any_json(), b in any_json()) {
        let equal = holds(json!({ "eq": a }), &b);
        let agreed = [
            holds(json!({ "eq": b }), &a),
            !holds(json!({ "ne": a }), &b),
            holds(json!({ "in": [a] }), &b),
            !holds(json!({ "not_in": [a] }), &b),
            holds(json!({ "has_all": [a] }), &json!([b])),
        ];
        prop_assert_eq!(agreed, [equal; 5]);
        prop_assert!(equal || a != b);
    }

    #[test]
    fn escaped_text_matches_only_itself(text in "[ -~é\n]{1,12}") {
        check_escaped(&text);
    }

    #[test]
    fn any_pattern_compiles_or_is_named_in_a_fault(written in r"[\[\]()\\?*+|^$={},0-2aZP<>!-]{0,10}") {
        check_pattern(&written, "a1 [Z]");
    }
}
