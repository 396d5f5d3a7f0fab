//! Scripted solutions of a suite's tasks, each with one small mistake that must be noticed.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::support::{Environment, Sandbox, public_data};

pub struct Solution {
    pub task: &'static str,
    /// One call a line. `<operation/pointer>` stands for a text in that operation's last reply.
    pub calls: &'static str,
    /// Replacing the first by the second makes the solution wrong.
    pub mistake: (&'static str, &'static str),
}

pub fn public_suite(file: &str) -> String {
    std::fs::read_to_string(public_data().join("suites").join(file)).unwrap()
}

/// Checks that doing nothing passes no task, that each solution passes and fails with its mistake,
/// and that every operation named in the suite is called in the solution of a task that names it.
/// `call` makes one call, and gives the operation's name and its reply. Gives the unsolved tasks.
pub async fn check(
    sandbox: &Sandbox,
    suite: &str,
    solutions: &[Solution],
    call: impl AsyncFn(&Environment, &str) -> (String, Value),
) -> Vec<String> {
    let suite: Value = serde_json::from_str(suite).unwrap();
    let name = suite["name"].as_str().unwrap();
    let (mut named, mut covered, mut unsolved) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    let tasks = suite["tests"].as_array().unwrap();
    for task in tasks {
        let id = task["id"].as_str().unwrap();
        let tools = task["metadata"]["tools_required"].as_array().unwrap();
        let tools: Vec<_> = tools.iter().map(|tool| tool.as_str().unwrap()).collect();
        named.extend(tools.iter().copied());
        let env = sandbox.task(name, id).await;
        env.assert_passed(false).await;
        let Some(solution) = solutions.iter().find(|solution| solution.task == id) else {
            unsolved.push(id.to_owned());
            continue;
        };
        let replies = play(&env, solution.calls, &call).await;
        env.assert_passed(true).await;
        covered.extend(tools.into_iter().filter(|tool| replies.contains_key(*tool)));

        let env = sandbox.task(name, id).await;
        let (right, wrong) = solution.mistake;
        play(&env, &solution.calls.replace(right, wrong), &call).await;
        env.assert_passed(false).await;
    }
    assert_eq!(tasks.len() - unsolved.len(), solutions.len());
    assert_eq!(covered, named);
    unsolved
}

async fn play(
    env: &Environment,
    calls: &str,
    call: &impl AsyncFn(&Environment, &str) -> (String, Value),
) -> HashMap<String, Value> {
    let mut replies = HashMap::<String, Value>::new();
    for line in calls.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let mut pieces = line.split('<');
        let mut filled = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let (reference, rest) = piece.split_once('>').unwrap();
            let (operation, pointer) = reference.split_at(reference.find('/').unwrap());
            let found = replies[operation].pointer(pointer).and_then(Value::as_str);
            filled += found.unwrap_or_else(|| panic!("no {reference} in {}", replies[operation]));
            filled += rest;
        }
        let (operation, reply) = call(env, &filled).await;
        replies.insert(operation, reply);
    }
    replies
}

/// The texts at `pointer` in each item of a list.
pub fn each<'a>(items: &'a Value, pointer: &str) -> Vec<&'a str> {
    let items = items
        .as_array()
        .unwrap_or_else(|| panic!("{items} is no list"));
    items
        .iter()
        .map(|item| item.pointer(pointer).and_then(Value::as_str).unwrap_or(""))
        .collect()
}
