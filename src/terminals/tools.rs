//! The API as MCP tools. Each tool is a call to a route, made as the tool's caller.

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use http::{HeaderMap, Method};
use serde_json::{Map, Value, json};
use tower::ServiceExt;

use super::id::Owner;
use crate::access::Caller;
use crate::web::mcp::toolbox::{self, Tool, Toolbox};
use crate::web::{self, body, jsonrpc, path};

/// A caller that gives up on a call never learns its turn's id, and would send the prompt again.
/// The MCP SDKs give up after 60 s, and hosted agents after 120 s.
const DEFAULT_WAIT: f64 = 45.0;
const MAX_WAIT: f64 = 100.0;

/// A tool's name, its route, its arguments, and what it does. `!` marks a required argument, and
/// `launch` stands for [`LAUNCH`].
type Operation = (&'static str, &'static str, &'static str, &'static str);

const RUN: &str = "run_task";

#[rustfmt::skip]
const OPERATIONS: &[Operation] = &[
    (RUN, "", "prompt! session_id wait launch",
     "Give a coding agent a task and wait for its answer. Starts a terminal, or continues the one in session_id. If the turn is still open after `wait`, call wait_for_turn. If it needs attention, answer the dialog on the screen with send_input."),
    ("start_task", "POST /api/terminals/task", "prompt! launch",
     "Start a coding agent with a first prompt. Returns a turn_id, without waiting for the answer."),
    ("start_session", "POST /api/sessions", "launch",
     "Open a terminal with no prompt. Without `model` it is a shell."),
    ("start_batch", "POST /api/terminals/batch", "terminals! prompt launch",
     "Start up to 32 terminals. Each item may override the shared fields."),
    ("send_prompt", "POST /api/sessions/{session_id}/prompt", "session_id! text! automatically_queue_when_busy request_id",
     "Send a prompt to a terminal. Returns a turn_id, without waiting for the answer."),
    ("wait_for_turn", "GET /api/sessions/{session_id}/turns/{turn_id}", "session_id! turn_id! wait",
     "Wait until a turn ends or comes to need a person, and give its state and answer."),
    ("list_turns", "GET /api/sessions/{session_id}/turns", "session_id! last", "List a session's prompts with their answers."),
    ("list_sessions", "GET /api/sessions", "project worktree_id", "List the open sessions."),
    ("get_session", "GET /api/sessions/{session_id}", "session_id!", "Give a session's state."),
    ("read_transcript", "GET /api/sessions/{session_id}/task", "session_id! before", "Give a session with its latest messages and tool calls."),
    ("read_screen", "GET /api/sessions/{session_id}/screen", "session_id!", "Give the text that a terminal shows."),
    ("send_input", "POST /api/sessions/{session_id}/input", "session_id! data!", "Press keys in a terminal, as to answer a dialog."),
    ("interrupt", "POST /api/sessions/{session_id}/interrupt", "session_id!", "Interrupt the turn that is under way."),
    ("describe_session", "POST /api/sessions/{session_id}/description", "session_id! description! append", "Set or extend a session's note for people."),
    ("list_worktrees", "GET /api/worktrees", "project", "List a project's git worktrees."),
    ("review_worktree", "GET /api/sessions/{session_id}/worktree/review", "session_id!", "Give the commits, changed files and diff of a session's worktree."),
    ("finish_worktree", "POST /api/sessions/{session_id}/worktree/finish", "session_id! action! target_branch", "Keep, merge or discard a session's worktree. Merging and discarding close the session."),
    ("close_session", "DELETE /api/sessions/{session_id}", "session_id!", "End a terminal with all its processes."),
    ("list_closed", "GET /api/closed", "project", "List the closed sessions."),
    ("reopen_session", "POST /api/closed/{session_id}/reopen", "session_id!", "Start a closed session again. An agent resumes its conversation."),
    ("forget_session", "DELETE /api/closed/{session_id}", "session_id!", "Delete a closed session's record and turns."),
];

const LAUNCH: &str = "model model_name permission additional_args title description cwd project \
    origin_session session_ref fork after worktree worktree_branch worktree_base worktree_id \
    output_path write_back request_id";

fn argument(name: &str) -> Value {
    let (kind, description) = match name {
        "action" => ("string", "keep, merge or discard"),
        "additional_args" => ("string", "More arguments for the agent, as shell words"),
        "after" => ("string", "The title of the session to list this one after"),
        "append" => ("boolean", "Add a line instead of replacing the note"),
        "automatically_queue_when_busy" => (
            "boolean",
            "False joins a running turn instead of waiting for it",
        ),
        "before" => (
            "integer",
            "The cursor from an earlier call, for older entries",
        ),
        "cwd" => ("string", "The folder to work in, on the terminal's machine"),
        "data" => (
            "string",
            "Raw keys: \\r is Enter, \\u001b is Esc, \\u001b[B is Down",
        ),
        "fork" => ("boolean", "Start from a copy of the origin's conversation"),
        "last" => ("integer", "Only this many, the newest"),
        "model" => ("string", "codex, claude, agy, or none for a shell"),
        "model_name" => (
            "string",
            "A model id, optionally followed by a space and an effort",
        ),
        "origin_session" => ("string", "The parent session's id"),
        "output_path" => ("string", "A file to append the terminal's raw output to"),
        "permission" => (
            "string",
            "default, full-access, or one of the agent's own modes",
        ),
        "request_id" => ("string", "Makes a retry return the first result"),
        "session_ref" => (
            "string",
            "The id or name of a conversation of the agent's to resume",
        ),
        "terminals" => {
            let item = json!({ "type": "object", "properties": { "name": { "type": "string" } }, "required": ["name"] });
            return json!({ "type": "array", "items": item });
        }
        "wait" => (
            "number",
            "The most seconds to wait: 45 unless given, and at most 100",
        ),
        "worktree" => ("boolean", "Work in a new git worktree, on a new branch"),
        "write_back" => ("boolean", "Send the first answer to the origin as a prompt"),
        _ => return json!({ "type": "string" }),
    };
    json!({ "type": kind, "description": description })
}

pub async fn serve(api: Router, asker: Owner, request: Request) -> Response {
    let caller = match asker {
        Owner::Operator => Caller::Operator,
        Owner::Peer(peer) => Caller::Peer(peer),
    };
    toolbox::serve(Tools { api, caller }, request).await
}

struct Tools {
    api: Router,
    caller: Caller,
}

type Arguments = Map<String, Value>;

impl Toolbox for Tools {
    const NAME: &str = "sapwood-terminals";
    const KEY_ARGUMENT: Option<&str> = Some("request_id");

    fn tools(&self) -> Vec<Tool> {
        let describe = |&(name, _, arguments, description): &Operation| {
            let arguments = arguments.replace("launch", LAUNCH);
            let names = arguments.split_whitespace();
            let required = Vec::from_iter(names.clone().filter_map(|it| it.strip_suffix('!')));
            let names = names.map(|it| it.trim_end_matches('!'));
            let properties = Map::from_iter(names.map(|it| (it.to_owned(), argument(it))));
            let schema =
                json!({ "type": "object", "properties": properties, "required": required });
            toolbox::tool(name, description, schema)
        };
        OPERATIONS.iter().map(describe).collect()
    }

    async fn call(&self, name: &str, mut arguments: Arguments) -> Result<String, String> {
        arguments.retain(|_, value| !value.is_null());
        let wait = (arguments
            .get("wait")
            .map_or(Some(DEFAULT_WAIT), Value::as_f64))
        .filter(|wait| *wait >= 0.0)
        .ok_or("wait must be a number of seconds")?
        .min(MAX_WAIT);
        arguments.insert("wait".into(), json!(wait));
        let reply = match name {
            RUN => self.run(arguments, wait).await,
            name => self.perform(name, &arguments).await,
        };
        reply.map(|reply| reply.to_string())
    }
}

impl Tools {
    async fn run(&self, mut arguments: Arguments, wait: f64) -> Result<Value, String> {
        let started = std::time::Instant::now();
        let is_new = arguments.get("session_id").is_none_or(|id| id == "");
        let prompt = arguments.get("prompt").ok_or("prompt is required")?;
        arguments.insert("text".into(), prompt.clone());
        let operation = if is_new { "start_task" } else { "send_prompt" };
        let sent = self.perform(operation, &arguments).await?;
        let session_id = sent.get("session").unwrap_or(&sent)["session_id"].clone();
        arguments.insert("session_id".into(), session_id.clone());
        arguments.insert("turn_id".into(), sent["turn_id"].clone());
        let is_stuck = sent.get("session").unwrap_or(&sent)["needs_attention"] == true;
        let left = (wait - started.elapsed().as_secs_f64()).max(0.0);
        arguments.insert("wait".into(), json!(if is_stuck { 0.0 } else { left }));
        let mut turn = self.perform("wait_for_turn", &arguments).await?;
        turn["session_id"] = session_id;
        if is_stuck || turn["state"] == "needs_attention" {
            turn["screen"] = self.perform("read_screen", &arguments).await?["text"].take();
        }
        Ok(turn)
    }

    async fn perform(&self, name: &str, arguments: &Arguments) -> Result<Value, String> {
        let operation = OPERATIONS.iter().find(|operation| operation.0 == name);
        let route = operation.and_then(|operation| operation.1.split_once(' '));
        let (method, pattern) = route.ok_or_else(|| format!("no tool {name:?}"))?;
        let text = |name: &str| {
            let value = arguments.get(name)?;
            let text = value
                .as_str()
                .map_or_else(|| value.to_string(), String::from);
            Some(path::encode(&text).into_owned()).filter(|text| !text.is_empty())
        };
        let fill = |segment: &str| match segment
            .strip_prefix('{')
            .and_then(|it| it.strip_suffix('}'))
        {
            Some(name) => text(name).ok_or_else(|| format!("{name} is required")),
            None => Ok(segment.to_owned()),
        };
        let segments: Vec<_> = pattern.split('/').map(fill).collect::<Result<_, _>>()?;
        let query = ["project", "worktree_id", "before", "last", "wait"].into_iter();
        let query = query.filter_map(|name| Some(format!("{name}={}", text(name)?)));
        let target = format!("{}?{}", segments.join("/"), Vec::from_iter(query).join("&"));

        let method = Method::from_bytes(method.as_bytes()).expect("the table's methods are valid");
        let uri = path::to_uri(target).map_err(|problem| problem.message)?;
        let content = Body::from(jsonrpc::to_bytes(arguments));
        let mut request = web::request(method, uri, HeaderMap::new(), content);
        request.extensions_mut().insert(self.caller);
        let Ok(response) = self.api.clone().oneshot(request).await;
        let succeeded = response.status().is_success();
        let reply = body::read_reply(response.into_body(), body::MAX_HELD_REPLY).await;
        let reply = reply.map_err(|problem| problem.message)?;
        match serde_json::from_slice(&reply) {
            Ok(reply) if succeeded => Ok(reply),
            _ => Err(String::from_utf8_lossy(&reply).into_owned()),
        }
    }
}
