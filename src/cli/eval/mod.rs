//! `sapwood eval`.

mod agent;
mod gateway;
mod report;
mod sandboxes;

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use anyhow::ensure;
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use tokio_util::sync::CancellationToken;

use self::agent::Agent;
use self::report::{Attempt, Format, Report};
use self::sandboxes::{Environment, Sandboxes, Test};
use super::exit::Exit;
use super::{Client, aliases, run};

/// An environment outlives its agent's time by this much, should this program not get to delete it.
const SPARE_TIME: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true).args(["agent", "command"]))]
pub struct Eval {
    /// The suite's name, a part of it, or its id
    suite: String,

    /// The id of the hosted agent to test
    #[arg(long, value_name = "ID")]
    agent: Option<String>,

    /// How many tests run at once
    #[arg(long, short, value_name = "N", default_value = "4")]
    jobs: NonZeroUsize,

    /// How often each test runs
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,

    /// Run only the tests with this text in their name, or with this id. May be given again
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,

    /// How long the agent has for one test
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,

    /// Use this peer's sandboxes, suite and hosted agent
    #[arg(long)]
    peer: Option<String>,

    /// The form of the results
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// Succeed if at least this share of the attempts passes
    #[arg(long, value_name = "PERCENT", default_value_t = 100, value_parser = clap::value_parser!(u8).range(..=100))]
    min_pass: u8,

    /// The program to test. It gets the prompt on stdin, and SANDBOX_PROMPT, SANDBOX_URL,
    /// SANDBOX_MCP_URL and SANDBOX_TOKEN in its environment
    #[arg(last = true)]
    command: Vec<String>,
}

impl Eval {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let peer = match &self.peer {
            Some(peer) => Some(aliases::resolve(&client.api, peer).await?),
            None => None,
        };
        let sandboxes = Sandboxes::new(client.api.clone(), peer.filter(|peer| *peer != client.id));
        let mut suite = sandboxes.suite(&self.suite).await?;
        suite.tests.retain(|test| self.selects(test));
        ensure!(
            !suite.tests.is_empty(),
            "{} has no such test to run",
            suite.name
        );
        let runner = Runner {
            agent: match &self.agent {
                Some(id) => Agent::hosted(&sandboxes, id).await?,
                None => Agent::command(&self.command)?,
            },
            sandboxes,
            timeout: Duration::from_secs(self.timeout),
            stop: CancellationToken::new(),
        };
        let (interrupted, stop) = (run::interrupted()?, runner.stop.clone());
        tokio::spawn(async move {
            interrupted.await;
            stop.cancel();
        });

        let attempts = runner.run_all(&suite.tests, self.repeat, self.jobs).await?;
        let report = Report::new(suite.name, attempts);
        report.print(if client.json {
            Format::Json
        } else {
            self.format
        })?;
        ensure!(!runner.stop.is_cancelled(), "interrupted");
        match report.passed * 100 >= report.total * usize::from(self.min_pass) {
            true => Ok(()),
            false => Err(Exit::NotPassed.because(format_args!(
                "{} of {} did not pass",
                report.total - report.passed,
                report.total
            ))),
        }
    }

    fn selects(&self, test: &Test) -> bool {
        let name = test.name.to_lowercase();
        let matches = |filter: &String| test.id == *filter || name.contains(&filter.to_lowercase());
        self.filter.is_empty() || self.filter.iter().any(matches)
    }
}

struct Runner {
    sandboxes: Sandboxes,
    agent: Agent,
    timeout: Duration,
    stop: CancellationToken,
}

impl Runner {
    /// Gives the attempts in the suite's order. The bar shows only on a terminal.
    async fn run_all(
        &self,
        tests: &[Test],
        repeat: u16,
        jobs: NonZeroUsize,
    ) -> anyhow::Result<Vec<Attempt>> {
        let bar = ProgressBar::new(tests.len() as u64 * u64::from(repeat));
        bar.set_style(ProgressStyle::with_template(
            "{wide_bar} {pos}/{len}, {msg}{elapsed}",
        )?);
        bar.enable_steady_tick(Duration::from_millis(500));
        let planned = tests
            .iter()
            .flat_map(|test| (1..=repeat).map(move |number| (test, number)));
        let mut failed = 0;
        let attempts = stream::iter(planned.enumerate())
            .take_until(self.stop.cancelled())
            .map(async |(order, (test, number))| {
                anyhow::Ok((order, self.attempt(test, number).await?))
            })
            .buffer_unordered(jobs.get())
            .inspect_ok(|(_, attempt)| {
                failed += usize::from(!attempt.passed);
                bar.set_message(format!("{failed} failed, "));
                bar.inc(1);
            })
            .try_collect::<Vec<_>>()
            .await;
        bar.finish_and_clear();
        let mut attempts = attempts?;
        attempts.sort_by_key(|(order, _)| *order);
        Ok(attempts.into_iter().map(|(_, attempt)| attempt).collect())
    }

    /// An agent's failure is the attempt's. Only the node's ends the evaluation.
    async fn attempt(&self, test: &Test, number: u16) -> anyhow::Result<Attempt> {
        let environment = self
            .sandboxes
            .create(test, self.timeout + SPARE_TIME)
            .await?;
        let attempt = self.attempt_in(&environment, test, number).await;
        self.sandboxes.delete(&environment).await?;
        attempt
    }

    async fn attempt_in(
        &self,
        environment: &Environment,
        test: &Test,
        number: u16,
    ) -> anyhow::Result<Attempt> {
        let run = self.sandboxes.start(environment, test).await?;
        let started = Instant::now();
        let cut_short = async {
            match self
                .stop
                .run_until_cancelled(tokio::time::sleep(self.timeout))
                .await
            {
                Some(()) => format!("the agent took longer than {:?}", self.timeout),
                None => "interrupted".into(),
            }
        };
        let conduct = self
            .agent
            .run(&self.sandboxes, environment, &test.prompt, cut_short)
            .await;
        let took = started.elapsed();
        Ok(Attempt::new(
            test,
            number,
            self.sandboxes.evaluate(&run).await?,
            conduct,
            took,
        ))
    }
}
