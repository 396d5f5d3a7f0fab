//! Scripted solutions of a suite's tasks, each with one small mistake that must be noticed.

use std::collections::HashMap;

use serde_json::Value;

use super::replica::{self, Replica};
use super::support::{Environment, Sandbox};

pub struct Solution {
    pub task: &'static str,
    /// One call a line. `<operation/pointer>` stands for a text in that operation's last reply.
    pub calls: &'static str,
    /// Replacing the first by the second makes the solution wrong.
    pub mistake: (&'static str, &'static str),
}

/// Plays the solutions, as [`replica::check_solutions`] says. `call` makes one call, and gives the
/// operation's name and its reply.
pub async fn check(
    sandbox: Sandbox,
    suite: &str,
    solutions: &[Solution],
    call: impl AsyncFn(&Environment, &str) -> (String, Value),
) -> Vec<String> {
    let solved: Vec<_> = solutions.iter().map(|solution| solution.task).collect();
    let solve = async |replica: Replica, task: &str, slip: bool| {
        let solution = solutions.iter().find(|it| it.task == task).unwrap();
        let (right, wrong) = solution.mistake;
        let calls = solution
            .calls
            .replace(right, if slip { wrong } else { right });
        for operation in play(&replica, &calls, &call).await.into_keys() {
            replica.note(operation);
        }
    };
    replica::check_solutions(sandbox, suite, &solved, &[], solve).await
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
