//! What the tests of the services share: short forms of the diff, and playing a suite's tasks.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Deref;
use std::rc::Rc;

use serde_json::{Value, json};

use super::support::{Environment, Sandbox, public_data};

/// An environment that keeps its node alive, and remembers which operations were called.
#[derive(Clone)]
pub struct Replica {
    environment: Rc<Environment>,
    called: Rc<RefCell<BTreeSet<String>>>,
    _sandbox: Rc<Sandbox>,
}

impl Deref for Replica {
    type Target = Environment;

    fn deref(&self) -> &Environment {
        &self.environment
    }
}

impl Replica {
    fn new(sandbox: Rc<Sandbox>, environment: Environment) -> Self {
        Self {
            environment: environment.into(),
            called: Rc::default(),
            _sandbox: sandbox,
        }
    }

    pub async fn start(template: &str) -> Self {
        Self::on(Sandbox::start().await, template).await
    }

    pub async fn on(sandbox: Sandbox, template: &str) -> Self {
        let environment = sandbox.environment(template).await;
        Self::new(sandbox.into(), environment)
    }

    pub fn note(&self, operation: String) {
        self.called.borrow_mut().insert(operation);
    }

    /// Each row of the diff, sorted: `+table`, `-table`, or `~table` and the columns that differ.
    pub async fn changes(&self) -> Vec<String> {
        let diff = self.diff().await.0;
        let mut changes = Vec::new();
        for (sign, list) in [('+', "inserts"), ('-', "deletes"), ('~', "updates")] {
            for row in diff[list].as_array().unwrap() {
                let after = row["after"].as_object().into_iter().flatten();
                let differing = after.filter(|(column, value)| row["before"][column] != **value);
                let columns: BTreeSet<_> =
                    differing.map(|(column, _)| format!(" {column}")).collect();
                let table = row["__table__"].as_str().unwrap();
                changes.push(format!("{sign}{table}{}", String::from_iter(columns)));
            }
        }
        changes.sort();
        changes
    }

    pub async fn added(&self, table: &str) -> Vec<Value> {
        self.diff()
            .await
            .inserts(table)
            .into_iter()
            .cloned()
            .collect()
    }

    /// The names of the environment's MCP tools.
    pub async fn tools(&self) -> Vec<String> {
        pluck(&self.mcp("tools/list", json!({})).await["tools"], "name")
    }
}

/// Asserts that `object` has each field of `expected`.
#[track_caller]
pub fn assert_has(object: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(object.get(name), Some(value), "{name} in {object}");
    }
}

/// One text field of each object in a list.
#[track_caller]
pub fn pluck(list: &Value, field: &str) -> Vec<String> {
    let list = list.as_array().unwrap().iter();
    list.map(|item| item[field].as_str().unwrap().into())
        .collect()
}

/// The field `wanted` of the first object whose field `searched` holds `words`.
#[track_caller]
pub fn first_with(objects: &[Value], searched: &str, words: &str, wanted: &str) -> String {
    let holds = |object: &&Value| object[searched].as_str().unwrap().contains(words);
    let found = objects.iter().find(holds);
    let found = found.unwrap_or_else(|| panic!("no {searched} holds {words}"));
    found[wanted].as_str().unwrap().into()
}

struct Suite {
    sandbox: Rc<Sandbox>,
    file: Value,
}

impl Suite {
    fn new(sandbox: Sandbox, file: &str) -> Self {
        Self {
            sandbox: sandbox.into(),
            file: serde_json::from_str(file).unwrap(),
        }
    }

    /// Each task's id, and the operations that it names.
    fn tasks(&self) -> impl Iterator<Item = (&str, BTreeSet<String>)> {
        self.file["tests"].as_array().unwrap().iter().map(|task| {
            let named = serde_json::from_value(task["metadata"]["tools_required"].clone());
            (task["id"].as_str().unwrap(), named.unwrap())
        })
    }

    fn lenient_spec(&self, id: &str) -> Value {
        let mut tasks = self.file["tests"].as_array().unwrap().iter();
        let task = tasks.find(|task| task["id"] == id).unwrap();
        json!({ "strict": false, "assertions": task["assertions"] })
    }

    /// A new environment for a task, which doing nothing does not pass.
    async fn begin(&self, task: &str) -> Replica {
        println!("playing {task}");
        let environment = self
            .sandbox
            .task(self.file["name"].as_str().unwrap(), task)
            .await;
        environment.assert_passed(false).await;
        Replica::new(self.sandbox.clone(), environment)
    }
}

pub async fn check_built_in(file: &str, solve: impl AsyncFn(Replica, &str)) {
    let suite = Suite::new(Sandbox::start().await, file);
    assert!(suite.tasks().count() >= 6);
    for (task, _) in suite.tasks() {
        let replica = suite.begin(task).await;
        solve(replica.clone(), task).await;
        replica.assert_passed(true).await;
    }
}

pub fn public_suite(file: &str) -> String {
    std::fs::read_to_string(public_data().join("suites").join(file)).unwrap()
}

/// Solves each task in `solved` rightly and with a slip, and gives the other tasks. Every operation
/// that the suite names must be called in the solution of a task that names it. The tasks in
/// `lenient` are scored without strict mode.
pub async fn check_solutions(
    sandbox: Sandbox,
    file: &str,
    solved: &[&str],
    lenient: &[&str],
    solve: impl AsyncFn(Replica, &str, bool),
) -> Vec<String> {
    let suite = Suite::new(sandbox, file);
    let mut uncovered: BTreeSet<_> = suite.tasks().flat_map(|(_, named)| named).collect();
    for &task in solved {
        let (_, named) = suite.tasks().find(|(id, _)| *id == task).unwrap();
        for slip in [false, true] {
            let replica = suite.begin(task).await;
            solve(replica.clone(), task, slip).await;
            let spec = lenient.contains(&task).then(|| suite.lenient_spec(task));
            let result = replica.evaluate(spec.into()).await;
            assert_has(&result, json!({ "status": "completed", "passed": !slip }));
            if !slip {
                uncovered = &uncovered - &(&named & &*replica.called.borrow());
            }
        }
    }
    assert!(uncovered.is_empty(), "no solution calls {uncovered:?}");
    let unsolved = suite.tasks().filter(|(id, _)| !solved.contains(id));
    unsolved.map(|(id, _)| id.into()).collect()
}

pub async fn check_public(
    file: &str,
    solved: &[&str],
    lenient: &[&str],
    solve: impl AsyncFn(Replica, &str, bool),
) {
    check_solutions(
        Sandbox::public().await,
        &public_suite(file),
        solved,
        lenient,
        solve,
    )
    .await;
}
