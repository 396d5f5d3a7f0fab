use std::sync::LazyLock;

use serde_json::{Value, json};

use super::pattern::Pattern;
use super::{Spec, excerpt};
use crate::fuzz::{Parser, seeds, texts};
use crate::sandbox::rows::{Base, Column, Diff, Overlay, Quota, Table, Transaction, fields};

static NOTES: Table = Table::new(
    "notes",
    &["id"],
    &[
        Column::integer("id"),
        Column::text("text"),
        Column::float("size"),
        Column::json("tags"),
    ],
);

/// Three notes, and a diff that adds a fourth, changes the second and removes the first.
static WORLD: LazyLock<(Base, Diff)> = LazyLock::new(|| {
    let note = |id: i64| {
        let tags = json!({"all": ["a", id], "none": null});
        fields! { "id" => id, "text" => format!("Note É{id}\n"), "size" => 0.5, "tags" => tags }
    };
    let rows = [("notes".into(), (0..3).map(note).collect())];
    let (base, mut overlay) = (
        Base::build(&[&NOTES], rows.into()).unwrap(),
        Overlay::default(),
    );
    let (changes, bytes) = (10, 1 << 20);
    let mut tx = Transaction::begin(&base, &mut overlay, Quota { changes, bytes });
    let [first, second] = [0, 1].map(|id: i64| tx.get(&NOTES, id).unwrap());
    tx.insert(&NOTES, note(3));
    tx.update(&second, fields! { "text" => "new", "size" => 2.0 });
    tx.delete(&first);
    tx.commit(|_, _| anyhow::Ok(())).unwrap();
    let diff = Diff::since(&overlay, 0);
    (base, diff)
});

/// A spec's score is the sum of what its assertions score alone, and it passes only with no failure.
pub const SPECS: Parser = Parser {
    check: |bytes| {
        let (base, diff) = &*WORLD;
        let score = |spec: &Value| Some(json!(Spec::parse(spec, base).ok()?.score(diff).ok()?));
        let written = serde_json::from_slice(bytes).map(Spec::unquote);
        let Ok(Ok(spec)) = written else { return };
        let Some(verdict) = score(&spec) else { return };
        let failures = verdict["failures"].as_array().unwrap();
        assert_eq!(verdict["passed"], failures.is_empty());
        assert!(failures.iter().all(|it| it.as_str().unwrap().len() < 1000));

        let assertions = spec["assertions"].as_array().unwrap();
        let passes_alone = |assertion: &&Value| {
            let mut alone = spec.clone();
            alone["assertions"] = json!([assertion]);
            score(&alone).unwrap()["score"]["passed"] == 1
        };
        assert_eq!(verdict["score"]["total"], assertions.len());
        assert_eq!(
            verdict["score"]["passed"],
            assertions.iter().filter(passes_alone).count()
        );
    },
    seeds: || {
        let assertions = [
            json!({"diff_type": "added", "entity": "notes", "expected_count": 1, "where":
                {"text": {"i_contains": "é3", "regex": "^N.*\\d$"}, "size": {"gt": 0, "lte": 0.5}}}),
            json!({"diff_type": "removed", "entity": "notes", "expected_count": {"min": 0, "max": 1},
                "where": {"tags.all": {"has_all": ["a", 0.0]}, "id": {"in": [0, {"a": []}]}}}),
            json!({"diff_type": "changed", "entity": "notes", "ignore": ["size"],
                "expected_changes": {"text": {"from": {"starts_with": "N"}, "to": "new"}}}),
        ];
        let all = json!({"assertions": assertions, "strict": false, "forbid_other_changes": true,
            "ignore_fields": {"global": ["tags"]}});
        let each = assertions.map(|it| json!({ "assertions": [it] }));
        each.iter()
            .chain([&all])
            .map(|spec| spec.to_string().into())
            .collect()
    },
    words: "eq ne not_in contains not_contains ends_with i_starts_with i_ends_with gte lt exists \
            has_any true null 1e308 -1 18446744073709551615",
};

/// A pattern compiles or is named in a fault, and any text can be escaped into one.
pub const PATTERNS: Parser = Parser {
    check: |bytes| {
        let [pattern, text] = texts(bytes);
        check_pattern(&pattern, &text);
        check_escaped(&text[..text.floor_char_boundary(100)]);
    },
    seeds: || {
        seeds(&[
            "(?i)^(?P<a>[^]a-c&]+?)\\1{1,2}\\012|\\.$\0xX\n",
            "(?m)(?<!\\d)(?>é|b*)(?=\\s$)\\Z\0b é \n",
            r"()a{18446744073709551615}b\1",
            r"(a{9999999})(\1{9999999})(\2{9999999})",
        ])
    },
    words: r"(?: (?= (?! (?<= (?P=a) (?(1) (?x) (?# [^ {2,} *+ \b \w \x41 \u00e9 \0 \1",
};

pub fn check_pattern(written: &str, text: &str) {
    let found = Pattern::parse(written).and_then(|pattern| pattern.is_found_in(text));
    assert!(
        found
            .err()
            .is_none_or(|fault| fault.0.contains(&excerpt(written)))
    );
}

/// Python lets any character but a letter or a digit be escaped.
pub fn check_escaped(text: &str) {
    let escape = |next: char| match next.is_alphanumeric() {
        true => next.into(),
        false => format!("\\{next}"),
    };
    let escaped = String::from_iter(text.chars().map(escape));
    let pattern = Pattern::parse(&format!(r"\A{escaped}\Z")).unwrap();
    let found = [text, &format!("{text}\n")].map(|text| pattern.is_found_in(text).unwrap());
    assert_eq!(found, [true, false]);
}
