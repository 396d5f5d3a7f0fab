//! An agent's command line.

use std::borrow::Cow;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::agent::Agent;
use super::error::{Error, Result};
use super::holder::{START_HOOK, STOP_HOOK};
use super::text;

/// A longer first prompt is typed instead of being passed as an argument.
const MAX_ARGUMENT: usize = 16 << 10;

const PERMISSION: &str = "permission";

/// What a caller chose of a command line. A fork and a relaunch use it again.
#[derive(Clone, Deserialize, Serialize)]
pub struct Recipe {
    pub agent: Agent,
    /// Each is an option with its value.
    options: Vec<Vec<String>>,
    additional: Vec<String>,
}

/// Which conversation a process starts in.
#[derive(Clone, Deserialize, Serialize)]
pub enum Opening {
    /// With the id to give it, where the agent takes one.
    Fresh(String),
    Resume(String),
    Fork(String),
}

impl Opening {
    pub fn fresh() -> Self {
        Self::Fresh(uuid::Uuid::new_v4().to_string())
    }

    /// The conversation's id, if it is known before the agent starts.
    pub fn conversation(&self, agent: Agent) -> Option<String> {
        match self {
            Self::Fresh(id) if agent == Agent::Claude => Some(id.clone()),
            Self::Resume(id) if uuid::Uuid::try_parse(id).is_ok() => Some(id.clone()),
            _ => None,
        }
    }
}

impl Recipe {
    pub fn new(agent: Agent, permission: &str, model_name: &str, additional: &str) -> Result<Self> {
        let mut options = Vec::from_iter(permission_option(agent, permission)?);
        options.extend(model_options(agent, model_name.trim())?);
        let additional = shlex::split(additional)
            .ok_or_else(|| Error::bad_request("additional_args has unbalanced quotes"))?;
        Ok(Self {
            agent,
            options,
            additional,
        })
    }

    /// For a conversation that began in another folder. Codex would ask which of the two to use.
    pub fn stay_in_folder(&mut self) {
        let stay = option("--cd", ".");
        if self.agent == Agent::Codex && !self.options.contains(&stay) {
            self.options.push(stay);
        }
    }

    /// Whether a first prompt can go last on the command line. A lone word there could be taken
    /// for a subcommand, and marks at the start are read differently than when typed.
    pub fn takes_as_argument(&self, typed: &str) -> bool {
        matches!(self.agent, Agent::Codex | Agent::Claude)
            && typed.len() <= MAX_ARGUMENT
            && typed.contains(char::is_whitespace)
            && !typed.starts_with([' ', '/'])
            && !self.additional.iter().any(|word| word == "--")
    }

    /// The line for the shell, which is empty for a plain one. `folder` is the session's own.
    pub fn line(&self, title: &str, opening: &Opening, folder: &Path) -> String {
        let (fixed, conversation) = match (self.agent, opening) {
            (Agent::None, _) => return String::new(),
            (Agent::Codex, opening) => (
                vec![words(["--no-alt-screen"]), words(["--no-daemon"])],
                match opening {
                    Opening::Fresh(_) => vec![],
                    Opening::Resume(id) => vec![words(["resume", id])],
                    Opening::Fork(id) => vec![words(["fork", id])],
                },
            ),
            (Agent::Claude, opening) => {
                let name = text::inert(title).replace(['\n', '\t'], " ");
                let mut fixed = vec![
                    option("--name", &name),
                    option("--settings", &hooks(folder)),
                ];
                let conversation = match opening {
                    Opening::Fresh(id) => {
                        fixed.insert(0, option("--session-id", id));
                        vec![]
                    }
                    Opening::Resume(id) => vec![option("--resume", id)],
                    Opening::Fork(id) => vec![option("--resume", id), words(["--fork-session"])],
                };
                (fixed, conversation)
            }
            (Agent::Agy, Opening::Resume(id)) => (vec![], vec![option("--conversation", id)]),
            (Agent::Agy, _) => (vec![], vec![]),
        };
        let replaced = subjects(self.agent, &self.additional);
        let generated = [fixed, self.options.clone(), conversation].concat();
        let kept = (generated.into_iter()).filter(|it| {
            !(subjects(self.agent, it).first()).is_some_and(|it| replaced.contains(it))
        });
        let all = ([self.agent.program()].into_iter().chain(kept.flatten()))
            .chain(self.additional.iter().cloned());
        Vec::from_iter(all.map(|word| quote(&word).into_owned())).join(" ")
    }
}

/// One shell word. Whatever comes here has been checked for NUL, the only thing that none can hold.
pub fn quote(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or("''".into())
}

fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(String::from).into()
}

/// A value that starts with a dash is joined to its option, so that it is not taken for one.
fn option(name: &str, value: &str) -> Vec<String> {
    match value.starts_with('-') {
        true => vec![format!("{name}={value}")],
        false => words([name, value]),
    }
}

fn hooks(folder: &Path) -> String {
    let hook = |file| {
        let command = format!("cat > {}", quote(&folder.join(file).to_string_lossy()));
        json!([{ "hooks": [{ "type": "command", "command": command }] }])
    };
    json!({ "hooks": { "SessionStart": hook(START_HOOK), "Stop": hook(STOP_HOOK) } }).to_string()
}

fn permission_option(agent: Agent, permission: &str) -> Result<Option<Vec<String>>> {
    let mode = permission.trim().to_lowercase();
    let claude = |mode| option("--permission-mode", mode);
    Ok(Some(match (agent, mode.as_str()) {
        (_, "" | "default") => return Ok(None),
        (Agent::Codex, "full-access") => words(["--dangerously-bypass-approvals-and-sandbox"]),
        (Agent::Codex, "read-only" | "workspace-write") => option("--sandbox", &mode),
        (Agent::Claude | Agent::Agy, "full-access") | (Agent::Claude, "bypasspermissions") => {
            words(["--dangerously-skip-permissions"])
        }
        (Agent::Claude, "accept-edits" | "acceptedits") => claude("acceptEdits"),
        (Agent::Claude, "dont-ask" | "dontask") => claude("dontAsk"),
        (Agent::Claude, "auto" | "manual" | "plan") => claude(&mode),
        (Agent::Agy, "accept-edits" | "plan") => option("--mode", &mode),
        (Agent::Agy, "sandbox") => words(["--sandbox"]),
        _ => {
            let others = match agent {
                Agent::Codex => ", full-access, read-only, workspace-write",
                Agent::Claude => ", full-access, accept-edits, dont-ask, auto, manual, plan",
                Agent::Agy => ", full-access, accept-edits, plan, sandbox",
                Agent::None => "",
            };
            return Err(Error::bad_request(format_args!(
                "unknown permission {permission:?} for this model: expected default{others}"
            )));
        }
    }))
}

fn model_options(agent: Agent, model_name: &str) -> Result<Vec<Vec<String>>> {
    let efforts: &[&str] = match agent {
        _ if model_name.is_empty() => return Ok(Vec::new()),
        Agent::Codex => &["low", "medium", "high", "xhigh", "max", "ultra"],
        Agent::Claude => &["low", "medium", "high", "xhigh", "max"],
        Agent::Agy => &["low", "medium", "high"],
        Agent::None => return Err(Error::bad_request("a shell takes no model_name")),
    };
    let split = model_name.rsplit_once(char::is_whitespace);
    let split = split.map(|(model, last)| (model.trim_end(), last.to_lowercase()));
    Ok(
        match split.filter(|(_, last)| efforts.contains(&last.as_str())) {
            None => vec![option("--model", model_name)],
            Some((model, effort)) if agent == Agent::Codex => vec![
                option("--model", model),
                option("-c", &format!("model_reasoning_effort=\"{effort}\"")),
            ],
            Some((model, effort)) => vec![option("--model", model), option("--effort", &effort)],
        },
    )
}

/// What each option among `words` sets. Of two that set the same thing, the caller's stays.
fn subjects(agent: Agent, words: &[String]) -> Vec<String> {
    let mut words = words
        .iter()
        .map(String::as_str)
        .take_while(|it| *it != "--");
    let mut subjects = Vec::new();
    while let Some(word) = words.next() {
        let (name, value) = match (word.split_once('='), word.split_at_checked(2)) {
            _ if !word.starts_with('-') => continue,
            (Some((name, value)), _) if word.starts_with("--") => (name, value),
            (_, Some((name, value))) if name != "--" => (name, value.trim_start_matches('=')),
            _ => (word, ""),
        };
        let subject = match (agent, name) {
            (Agent::Codex, "-c" | "--config") => {
                let setting = Some(value)
                    .filter(|it| !it.is_empty())
                    .or_else(|| words.next());
                let key = setting
                    .and_then(|it| it.split('=').next())
                    .unwrap_or_default();
                subjects.push(format!("--config {}", key.trim()));
                continue;
            }
            (Agent::Codex | Agent::Agy, "-m") => "--model",
            (Agent::Codex, "-C") => "--cd",
            (Agent::Claude, "-n") => "--name",
            (Agent::Claude, "-r" | "-c" | "--continue" | "--resume" | "--session-id") => "--resume",
            (Agent::Codex, "-s" | "-a" | "--ask-for-approval" | "--full-auto" | "--yolo")
            | (_, "--sandbox" | "--mode" | "--permission-mode")
            | (_, "--dangerously-skip-permissions")
            | (_, "--dangerously-bypass-approvals-and-sandbox") => PERMISSION,
            _ => name,
        };
        subjects.push(subject.to_owned());
    }
    subjects
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_words_come_through_last(given in prop::collection::vec("[-=cmé'\"$ \\\\]{0,6}", 0..5)) {
            let additional = shlex::try_join(given.iter().map(String::as_str)).unwrap();
            let recipe = Recipe::new(Agent::Codex, "read-only", "m high", &additional).unwrap();
            let line = recipe.line("title", &Opening::fresh(), Path::new("/"));
            prop_assert!(shlex::split(&line).unwrap().ends_with(&given));
        }
    }
}
