use serde_json::Value;

use super::allowance::{Allowance, MAX_BYTES, weigh};
use super::{Expression, Path, render, render_text};
use crate::fuzz::{Parser, seeds, texts};

/// Little enough for a short input to use up.
const ROOM: usize = 2000;

/// A template is filled or names its fault, and never outgrows its allowance. A value is inserted
/// as it is, and is found where it was placed.
pub const TEMPLATES: Parser = Parser {
    check: |bytes| {
        let [text, scope] = texts(bytes);
        let [template, scope] = [&text, &scope].map(|it| json_or_text(it));
        check_template(&template, &scope);

        let holder = Value::from_iter([("v", text.as_str())]);
        let inserted = render_text("<{{v}}>", &holder, &mut Allowance::default());
        assert_eq!(inserted.unwrap(), format!("<{text}>"));

        let mut whole = scope;
        if let Ok(path) = Path::try_from(text)
            && let Ok(place) = path.place(&mut whole, &mut little())
        {
            *place = template.clone();
            assert_eq!(path.find(&whole), Some(&template));
        }
    },
    seeds: || {
        seeds(&[
            "{\"a\":[\"{{ n }}\",\"<{{u.tags.0}}{{result}}>\"]}\0{\"n\":1.5,\"u\":{\"tags\":[\"é\"]}}",
            "{{{0}}} {{}} {\"a\":{{1}}}\0[\"{{1}}\",{\"b\":\"\\u0001\"}]",
            "a.2.b\0{\"a\":[1]}",
            &format!("<{{{{result}}}}>\0[\"{}\"]", r"\u0001".repeat(400)),
        ])
    },
    words: r"{{ }} {{result}} result. .0 \u0001 \n null -1.5e-300",
};

pub fn check_template(template: &Value, scope: &Value) {
    match render(template, scope, &mut little()) {
        Ok(filled) => {
            assert!(weigh(&filled).ok().is_none_or(|weight| weight <= ROOM));
            assert!(filled == *template || template.to_string().contains("{{"));
        }
        Err(error) => {
            let causes = ["finds nothing", "MiB", "deep", "parts"];
            assert!(
                causes.iter().any(|it| error.message.ends_with(it)),
                "{error}"
            );
        }
    }
}

/// An expression means the same inside another, and its negation means the opposite.
pub const EXPRESSIONS: Parser = Parser {
    check: |bytes| {
        let [text, input] = texts(bytes);
        check_expression(&text, &json_or_text(&input));
    },
    seeds: || {
        let input = r#"{"n":5,"s":"5","u":{"tags":["a",2]},"none":null,"é":"😀"}"#;
        let expressions = [
            "n > 4 && -n <= .5e1 || !(s + 1 === '5\\u0031')",
            "u?.tags.includes(2) && u['tags'][0].length % 2 != none",
            "['x', s].includes(é) == undefined / input.n * \"\\n\"",
        ];
        expressions.map(|it| format!("{it}\0{input}").into()).into()
    },
    words: r"=== !== == != <= >= && || ?. .length .includes( true false null undefined result \u",
};

pub fn check_expression(text: &str, input: &Value) {
    let holds = |text: &str| Expression::parse(text)?.holds_for(input);
    let Ok(truth) = holds(text) else { return };
    for (wrapped, expected) in [
        (format!("!({text})"), !truth),
        (format!("[0, {text} ][1]"), truth),
        (format!("false || {text} "), truth),
        (format!("({text}) && 'yes'"), truth),
    ] {
        match holds(&wrapped) {
            Ok(found) => assert_eq!(found, expected, "{wrapped}"),
            Err(error) => {
                let limits = ["bytes", "deep", "its input"];
                assert!(
                    limits.iter().any(|it| error.message.ends_with(it)),
                    "{error}"
                );
            }
        }
    }
}

fn json_or_text(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

fn little() -> Allowance {
    let mut allowance = Allowance::default();
    allowance.spend(MAX_BYTES - ROOM).unwrap();
    allowance
}
