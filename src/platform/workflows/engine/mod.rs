//! Runs an execution for as far as it can go. A node's result is committed before any node that
//! follows it starts.

mod journal;
mod remote;
mod step;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use self::journal::Journal;
pub use self::journal::{Entry, NodeResult};
use self::step::{Progress, Step, Turn, Work};
use super::plan::{Action, Results};
use super::{Ending, Execution, ExecutionId, archive, weigh};
use crate::platform::api::{Error, Result};
use crate::platform::db::{Json, Sql};
use crate::platform::scheduler::{Lease, Status, watch};
use crate::platform::{Platform, offload};
use crate::web::jsonrpc;

/// How many nodes may run at once, in an execution and at each level of its sub-workflows.
const WIDTHS: [usize; 3] = [32, 16, 4];

/// Of the outputs of all nodes.
const MAX_BYTES: usize = 64 << 20;

/// Of the inputs of running nodes, each of which has its own copy. Past it, no more start.
const MAX_HELD: usize = 32 << 20;
/// How long nodes that wait for nothing may keep the thread.
const TIME_SLICE: Duration = Duration::from_millis(2);

/// Gives the execution's ending, or none if all that is left waits for approval.
pub fn advance<'a>(
    platform: &'a Arc<Platform>,
    lease: &'a Lease,
    id: &'a ExecutionId,
) -> BoxFuture<'a, Result<Option<Ending>>> {
    let deleted = || Ending::deliberate(Status::Cancelled, "the workflow was deleted");
    Box::pin(async move {
        let fault = match Execution::find(&platform.db, id).await? {
            None => return Ok(Some(deleted())),
            Some(Execution {
                ending: Some(ending),
                ..
            }) => return Ok(Some(ending)),
            Some(execution) => match Driver::resume(platform, lease, execution).await {
                Ok(ending) => return Ok(ending),
                Err(fault) => fault,
            },
        };
        // Being ended from outside shows as a refused write.
        let execution = Execution::find(&platform.db, id).await?;
        let ending = execution.map_or_else(|| Some(deleted()), |it| it.ending);
        ending.map(Some).ok_or(fault)
    })
}

struct Driver {
    journal: Arc<Journal>,
    results: Results,
    /// Of the nodes that are part done, and not running now.
    progress: HashMap<usize, Progress>,
    steps: JoinSet<(Step, Result<Turn>)>,
    running: HashMap<usize, Running>,
    paused: Vec<usize>,
    /// How many have been acted on.
    pokes: u32,
    bytes: usize,
    failure: Option<Error>,
}

struct Running {
    started_at: Instant,
    /// The driver's count when it started.
    pokes: u32,
    /// Of its input.
    bytes: usize,
}

impl Driver {
    async fn resume(
        platform: &Arc<Platform>,
        lease: &Lease,
        execution: Execution,
    ) -> Result<Option<Ending>> {
        let plan = platform
            .plans
            .get(&platform.db, &execution.definition)
            .await?;
        let find = "SELECT inputs FROM executions WHERE id = $1";
        let inputs: Option<Json<Value>> = platform.db.first(find, &[&execution.id]).await?;
        let (journal, entries) = Journal::open(platform, lease, execution).await?;
        let journal = Arc::new(journal);
        let mut driver = Self {
            journal: journal.clone(),
            results: Results::new(plan, inputs.ok_or_else(Lease::lost)?.0),
            progress: HashMap::new(),
            steps: JoinSet::new(),
            running: HashMap::new(),
            paused: Vec::new(),
            pokes: 0,
            bytes: 0,
            failure: None,
        };
        entries.into_iter().for_each(|entry| driver.replay(entry));
        let Some(ending) = driver.run().await?.map(Ending::of) else {
            return journal.add(&Entry::Paused).await.map(|()| None);
        };
        let transaction = journal.begin().await?;
        journal.execution.close(&transaction, &ending).await?;
        transaction.commit().await?;
        watch::notify(platform, &lease.job);
        platform.retention.note();
        Ok(Some(ending))
    }

    fn replay(&mut self, entry: Entry) {
        match entry {
            Entry::Finished { result, .. } => {
                if let Some(node) = self.results.plan.place_of(&result.node_id) {
                    let output = result.output.as_deref().and_then(jsonrpc::view::<Value>);
                    self.bytes += output.iter().flat_map(weigh).sum::<usize>();
                    self.absorb(node, output, result.error.as_deref());
                }
            }
            Entry::Item { node, output } => self.progress.entry(node).or_default().add_item(output),
            Entry::Retry { node, at } => self.progress.entry(node).or_default().add_failure(at),
            Entry::Paused => {}
        }
    }

    /// The outer error is a fault of storage, and the inner one a failure of the execution. The
    /// nodes that are still running stop when this returns.
    async fn run(mut self) -> Result<Option<Result<Value>>> {
        let (deadline, mut pokes) = (self.journal.deadline(), self.journal.lease.pokes.clone());
        let width = WIDTHS[self.journal.execution.launch.ancestors.len()];
        let mut slice = Instant::now();
        loop {
            if let Some(failure) = self.failure {
                return Ok(Some(Err(failure)));
            }
            let is_idle = self.running.is_empty() && self.results.order.peek().is_none();
            if is_idle {
                return Ok(self.paused.is_empty().then(|| self.results.output()));
            }
            if Instant::now() >= deadline {
                let limit = self.journal.execution.time_limit().as_millis();
                let overrun = format!("the execution timed out after {limit} ms");
                return Ok(Some(Err(Error::bad_gateway(overrun))));
            }
            if slice.elapsed() > TIME_SLICE {
                tokio::task::yield_now().await;
                slice = Instant::now();
            }
            let held: usize = self.running.values().map(|it| it.bytes).sum();
            if self.running.len() < width
                && held < MAX_HELD
                && let Some(node) = self.results.order.next_ready()
            {
                self.start(node).await?;
                continue;
            }
            tokio::select! {
                Some(joined) = self.steps.join_next() => {
                    let (step, turn) = joined.map_err(Error::internal)?;
                    self.settle(step, turn?).await?;
                }
                Ok(()) = pokes.changed() => {
                    self.journal.confirm_running(&self.journal.platform.db).await?;
                    self.pokes += 1;
                    self.paused.drain(..).for_each(|node| self.results.order.put_back(node));
                }
                () = sleep_until(deadline) => {}
            }
            slice = Instant::now();
        }
    }

    async fn start(&mut self, node: usize) -> Result<()> {
        let started_at = Instant::now();
        let work = match self.prepare(node) {
            Ok(Prepared::Work(work)) => work,
            Ok(Prepared::Output(output)) => return self.finish(node, Ok(output), started_at).await,
            Err(error) => return self.finish(node, Err(error), started_at).await,
        };
        let mut step = Step {
            journal: self.journal.clone(),
            plan: self.results.plan.clone(),
            node,
            progress: self.progress.remove(&node).unwrap_or_default(),
        };
        let running = Running {
            started_at,
            pokes: self.pokes,
            bytes: work.bytes(),
        };
        offload::take_in(running.bytes).await;
        self.running.insert(node, running);
        // A task of its own goes on while the driver waits for the database, which it may hold.
        self.steps.spawn(offload::movable(async move {
            let turn = step.run(&work).await;
            (step, turn)
        }));
        Ok(())
    }

    fn prepare(&self, node: usize) -> Result<Prepared> {
        let (results, input) = (&self.results, self.results.input_of(node)?);
        Ok(match &results.plan.nodes[node].action {
            Action::Unfinished(error) => return Err(error.clone()),
            Action::Input | Action::Output => Prepared::Output(input),
            Action::Condition(expression) => {
                Prepared::Output(json!({"result": expression.holds_for(&input)?, "inputs": input}))
            }
            Action::Transform { mapping, constants } => {
                Prepared::Output(Results::transform(mapping.as_ref(), constants, input)?)
            }
            Action::Loop { items, call } => {
                match (results.turns(items, call.as_ref(), &input)?, call) {
                    (items, None) => Prepared::Output(step::loop_output(items)),
                    (calls, Some(call)) => Prepared::Work(Work::Loop {
                        tool: call.tool.clone(),
                        calls,
                    }),
                }
            }
            Action::Tool(call) => Prepared::Work(Work::Tool {
                tool: call.tool.clone(),
                arguments: results.arguments(call, input)?,
            }),
            Action::Agent { prompt, agent } => Prepared::Work(Work::Agent {
                agent: agent.clone(),
                message: format!("{}\n\n{input}", results.prompt(prompt, &input)?),
            }),
            Action::Workflow { id, timeout_ms } => Prepared::Work(Work::Workflow {
                id: id.clone(),
                timeout_ms: *timeout_ms,
                inputs: input,
            }),
            Action::Approval { prompt } => Prepared::Work(Work::Approval {
                prompt: results.prompt(prompt, &input)?,
            }),
        })
    }

    async fn settle(&mut self, step: Step, turn: Turn) -> Result<()> {
        let Step { node, progress, .. } = step;
        let Some(Running {
            started_at, pokes, ..
        }) = self.running.remove(&node)
        else {
            return Ok(());
        };
        match turn {
            Turn::Done(outcome) => return self.finish(node, outcome, started_at).await,
            // It may have looked just before its approval was given.
            Turn::Paused if pokes != self.pokes => self.results.order.put_back(node),
            Turn::Paused => self.paused.push(node),
        }
        self.progress.insert(node, progress);
        Ok(())
    }

    async fn finish(
        &mut self,
        node: usize,
        outcome: Result<Value>,
        started_at: Instant,
    ) -> Result<()> {
        let bytes_before = self.bytes;
        let outcome = outcome.and_then(|output| self.admit(output));
        offload::take_in(self.bytes - bytes_before).await;
        let plan = self.results.plan.clone();
        let id = |node: usize| plan.nodes[node].id.clone();
        let result = NodeResult::new(id(node), &outcome, started_at.elapsed());
        let skipped = self.absorb(node, outcome.ok(), result.error.as_deref());
        let others = self.running.keys().chain(&self.paused).min().copied();
        let failed = self.failure.is_some().then_some(node);
        let entry = Entry::Finished {
            result,
            skipped: skipped.into_iter().map(id).collect(),
            current: failed.or(self.results.order.peek()).or(others).map(id),
        };
        self.journal.add(&entry).await?;
        archive::count(&self.journal.platform, self.bytes - bytes_before);
        Ok(())
    }

    fn admit(&mut self, output: Value) -> Result<Value> {
        let bytes = self.bytes + weigh(&output)?;
        if bytes > MAX_BYTES {
            return Err(Error::bad_request(format_args!(
                "the outputs of the execution's nodes are over {} MiB",
                MAX_BYTES >> 20
            )));
        }
        self.bytes = bytes;
        Ok(output)
    }

    /// Gives the nodes that are now skipped.
    fn absorb(&mut self, node: usize, output: Option<Value>, error: Option<&str>) -> Vec<usize> {
        self.progress.remove(&node);
        let finished = &self.results.plan.nodes[node];
        match error.filter(|_| !finished.continues_on_error) {
            None => self.results.finish(node, output),
            Some(error) => {
                let message = format!("the node {} failed: {error}", finished.id);
                self.failure = Some(Error::bad_gateway(message));
                Vec::new()
            }
        }
    }
}

enum Prepared {
    Output(Value),
    Work(Work),
}
