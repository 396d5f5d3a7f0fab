use std::collections::VecDeque;
use std::io::Write;

use serde_json::json;
use tempfile::NamedTempFile;

use super::{Entry, Located, MAX_EVENT_TEXT, PAGE, add_entry, follow, page};
use crate::fuzz::{Input, Parser, chunks};
use crate::terminals::agent::Agent;

/// A transcript says the same when it is followed as it grows, read whole, or paged from its end.
pub const TRANSCRIPTS: Parser = Parser {
    check: |bytes| {
        let mut input = Input(bytes);
        let agent = *input.choose(&[Agent::Claude, Agent::Codex, Agent::Agy]);
        let (cuts, copies) = (input.byte() | 0xc0, input.byte());
        let (mut file, mut offset) = (NamedTempFile::new().unwrap(), 0);
        let mut followed = Vec::new();
        let most = (16 << 10) / input.0.len().max(1);
        let more = input.0.repeat(most.min(copies.into()));
        for chunk in chunks(input.0, cuts).chain([&more[..]]) {
            file.write_all(chunk).unwrap();
            let (events, end) = follow(agent, file.path(), offset).unwrap();
            followed.extend(events);
            offset = end;
        }
        let (whole, end) = follow(agent, file.path(), 0).unwrap();
        assert_eq!(end, offset);
        assert!(whole.iter().map(outline).eq(followed.iter().map(outline)));

        let (mut paged, mut before) = (Vec::new(), None);
        loop {
            let page = page(agent, file.path(), before).unwrap();
            paged.splice(..0, page.tail);
            if !page.has_more {
                break;
            }
            assert!(page.before.unwrap() < before.unwrap_or(u64::MAX));
            before = page.before;
        }
        let mut entries = VecDeque::new();
        whole.into_iter().for_each(|it| add_entry(&mut entries, it));
        assert!(entries.iter().map(content).eq(paged.iter().map(content)));
        assert!(
            paged
                .iter()
                .all(|it| it.kind.is_none() || it.text.len() <= MAX_EVENT_TEXT)
        );
    },
    seeds: || {
        let call = json!({"type": "tool_use", "name": "Bash", "input": {"command": "ls"}});
        let claude = json!([
            {"type": "user", "promptId": "p", "message": {"content": "é"}, "timestamp": "2026-01-02T03:04:05Z"},
            {"type": "assistant", "message": {"content": [{"text": "a"}, call], "stop_reason": "end_turn"}},
            {"type": "user", "message": {"content": [{"type": "tool_result", "content": "b"}]}},
            {"type": "system", "subtype": "turn_duration"},
        ]);
        let codex = json!([
            {"type": "event_msg", "payload": {"type": "item_completed", "item": {"type": "AgentMessage", "content": "a"}}},
            {"type": "response_item", "payload": {"type": "function_call", "name": "sh", "arguments": "{}"}},
            {"type": "event_msg", "payload": {"type": "task_complete", "turn_id": "t", "error": {"message": 1}}},
        ]);
        let agy = json!([
            {"type": "USER_INPUT", "content": "é"},
            {"tool_calls": [{"name": "run", "args": {}}]},
            {"status": "DONE", "content": "a"},
        ]);
        let seed = |(agent, records): (u8, serde_json::Value)| {
            let lines = records
                .as_array()
                .unwrap()
                .iter()
                .map(|it| format!("{it}\n"));
            [0, 90].map(|copies| {
                [
                    vec![agent, 7, copies],
                    String::from_iter(lines.clone()).into(),
                ]
                .concat()
            })
        };
        let crowded = json!([{"tool_calls": vec![json!({}); PAGE + 1]}, {"content": "a"}]);
        let all = [(0, claude), (1, codex), (2, agy), (2, crowded)];
        all.into_iter().flat_map(seed).collect()
    },
    words: "\"isMeta\":true, \"isApiErrorMessage\":true, attachment queued_command <bash- \
            UserMessage custom_tool_call function_call_output turn_aborted ERROR CANCELLED {},",
};

fn outline(located: &Located) -> impl PartialEq {
    (located.offset, located.time, &located.event)
}

fn content(entry: &Entry) -> impl PartialEq {
    (entry.offset, entry.role, &entry.text, entry.last)
}
