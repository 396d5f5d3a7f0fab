use serde_json::{Map, Value, json};

use super::template::{Filler, has_slot};
use crate::fuzz::{Parser, seeds, texts};
use crate::web::path;

/// No argument can add to the shape of a URL, and none is read as a template.
pub const SLOTS: Parser = Parser {
    check: |bytes| {
        let [template, value] = texts(bytes);
        check_value(&value);

        let arguments = Map::from_iter([("a".into(), json!(value)), ("b".into(), json!({"c": 1}))]);
        let schema = json!({"properties": {"absent": {}}});
        let filler = || Filler::new(&arguments, &schema, bytes.len() % 2 == 0);
        if let Ok(target) = filler().target(&template) {
            for sign in ['/', '\\', '?', '#', '&', '=', '@', ':'] {
                assert!(target.matches(sign).count() <= template.matches(sign).count());
            }
        }
        let text = filler().text(&template).unwrap();
        assert!(text == template || has_slot(&template));
        assert_eq!(filler().text("<{{a}}>").unwrap(), format!("<{value}>"));
        if let Ok(body) = serde_json::from_str::<Map<_, _>>(&template) {
            let filled = filler().json(&body.clone().into()).unwrap().unwrap();
            assert!(
                filled
                    .as_object()
                    .unwrap()
                    .keys()
                    .all(|key| body.contains_key(key))
            );
        }
    },
    seeds: || {
        seeds(&[
            "/x/{a}/{{ b.c }}?q={{a}}&r=1\0a/../b?c#{{b}}",
            "{\"q\":\"query { {{a}} {absent} }\",\"n\":[\"{{b}}\",\"{{absent}}\",2]}\0%2e é",
        ])
    },
    words: "{{a}} {a} {{b.c}} {{absent}} {{ }} .. %2e %25",
};

/// A value stays one segment and one parameter, as a URL parser reads them.
pub fn check_value(value: &str) {
    let arguments = Map::from_iter([("a".into(), value.into())]);
    match Filler::new(&arguments, &Value::Null, true).target("/x/{a}/y?q={{a}}") {
        Ok(target) => {
            let url = url::Url::parse(&format!("http://h{target}")).unwrap();
            let segments = Vec::from_iter(url.path_segments().unwrap().map(path::decode));
            assert_eq!(segments, ["x", value, "y"]);
            assert_eq!(
                Vec::from_iter(url.query_pairs()),
                [("q".into(), value.into())]
            );
        }
        Err(_) => assert!(value.is_empty() || value.contains(['.', '%'])),
    }
}
