use serde_json::{Map, Value};

use super::{Loaded, hjson};
use crate::fuzz::{Parser, seeds, texts};

/// JSON reads as JSON, line endings change nothing, and a fault has a place in the text.
pub const CONFIG: Parser = Parser {
    check: |bytes| {
        let [text] = texts(bytes);
        check_text(&text);
        let Ok(keys) = hjson::from_str::<Map<String, Value>>(&text) else {
            return;
        };
        // That key opens the file that it names.
        if !keys
            .keys()
            .any(|key| key.eq_ignore_ascii_case("PrivateKeyPath"))
        {
            match hjson::from_str(&text) {
                Ok(Loaded { config, .. }) => assert!(config.router().and(config.a2a()).is_ok()),
                Err(fault) => check_place(&fault, &text),
            }
        }
    },
    seeds: || {
        seeds(&[
            include_str!("../../node-config.example.json"),
            "# a node\nPeers: [\n tls://[::1]:1\n]\nAPI_PORT: 9012 // ours\nListen: null\n\
             NodeInfo: {\n a: [-1.5, true, 'b\\'', \"\\ud83d\\ude00\"] /* c */\n d:\n  '''\n  e\n   f\n  '''\n}\n",
            "services: {\n a: {\n command: ls\n args: [1.10]\n env: {}\n allow: [\"*\"]\n}\n}\n\
             router_addr: localhost\ntrusted_clients: ['10.0.0.0/8']\noutbound_allow: ['*.a.example:80']\n",
            r#"{"model":{"provider":"openai","id":"m","base_url":"http://h/v1"},"embeddings":{"folder":"a"},
                "chains":{"1":{"rpc_url":"https://h"}},"prices":{"m":{"input":1,"output":0.5}},
                "MulticastInterfaces":[{"Regex":"e.*","Port":0}],"mesh_allow":{"a":["*"]}}"#,
        ])
    },
    words: r"''' /* */ // # \u null true 1e999 PrivateKey InterfacePeers bridge_addr a2a_addr url http://",
};

pub fn check_text(text: &str) {
    let read = hjson::from_str::<Value>(text);
    match (&read, serde_json::from_str::<Map<_, _>>(text)) {
        (Ok(value), Ok(json)) => assert_eq!(*value, Value::Object(json)),
        (Err(fault), Ok(_)) => assert!(fault.ends_with("twice") || fault.ends_with("deep")),
        (Err(fault), Err(_)) => check_place(fault, text),
        (Ok(_), Err(_)) => {}
    }
    if !text.contains('\r') {
        assert_eq!(hjson::from_str(&text.replace('\n', "\r\n")).ok(), read.ok());
    }
}

fn check_place(fault: &str, text: &str) {
    let mut numbers = fault.split(':').map(|it| it.parse::<usize>().unwrap() - 1);
    let line = text.split('\n').nth(numbers.next().unwrap()).unwrap();
    assert!(numbers.next().unwrap() <= line.chars().count(), "{fault}");
}
