//! The results of an evaluation, as a table, JSON or JUnit.

use std::fmt::{self, Display, Formatter, Write};
use std::time::Duration;

use serde::Serialize;
use serde_json::value::RawValue;

use super::agent::Conduct;
use super::sandboxes::{Evaluation, Score, Test};
use crate::cli::output::{self, Table};
use crate::cli::text;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Junit,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    test_id: String,
    name: String,
    /// From 1.
    attempt: u16,
    run_id: String,
    pub passed: bool,
    score: Score,
    failures: Vec<String>,
    unexpected_changes: Vec<Box<RawValue>>,
    /// Why the agent did not finish, or the run could not be scored.
    error: Option<String>,
    seconds: f64,
    stdout: String,
    stderr: String,
}

impl Attempt {
    pub fn new(
        test: &Test,
        attempt: u16,
        mut evaluation: Evaluation,
        conduct: Conduct,
        took: Duration,
    ) -> Self {
        let unscored = evaluation.failures.pop_if(|_| evaluation.status == "error");
        let error = conduct.error.or(unscored);
        Self {
            test_id: test.id.clone(),
            name: test.name.clone(),
            attempt,
            run_id: evaluation.run_id,
            passed: evaluation.passed && error.is_none(),
            score: evaluation.score,
            failures: evaluation.failures,
            unexpected_changes: evaluation.unexpected_changes,
            error,
            seconds: took.as_millis() as f64 / 1e3,
            stdout: conduct.output,
            stderr: conduct.log,
        }
    }

    fn reasons(&self) -> impl Iterator<Item = &String> {
        self.error.iter().chain(&self.failures)
    }
}

#[derive(Serialize)]
pub struct Report {
    suite: String,
    pub passed: usize,
    pub total: usize,
    percent: f64,
    results: Vec<Attempt>,
}

impl Report {
    pub fn new(suite: String, results: Vec<Attempt>) -> Self {
        let (passed, total) = (results.iter().filter(|it| it.passed).count(), results.len());
        Self {
            suite,
            passed,
            total,
            percent: 100.0 * passed as f64 / total.max(1) as f64,
            results,
        }
    }

    pub fn print(&self, format: Format) -> anyhow::Result<()> {
        match format {
            Format::Table => output::line(fmt::from_fn(|f| self.write_table(f))),
            Format::Json => output::json(self),
            Format::Junit => {
                output::bytes(fmt::from_fn(|f| self.write_junit(f)).to_string().as_bytes())
            }
        }
    }

    /// A test's name, with the attempt's number if tests were repeated.
    fn labels(&self) -> impl Iterator<Item = (String, &Attempt)> {
        let repeated = self.results.iter().any(|it| it.attempt > 1);
        self.results.iter().map(move |it| match repeated {
            true => (format!("{} #{}", it.name, it.attempt), it),
            false => (it.name.clone(), it),
        })
    }

    fn write_table(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let rows = self
            .results
            .chunk_by(|a, b| a.test_id == b.test_id)
            .map(|attempts| {
                let sum = |of: fn(&Attempt) -> usize| attempts.iter().map(of).sum::<usize>();
                let passed = sum(|it| it.passed.into());
                let result = match passed {
                    _ if passed == attempts.len() => "pass",
                    0 if attempts.iter().all(|it| it.error.is_some()) => "ERROR",
                    0 => "FAIL",
                    _ => "FLAKY",
                };
                let seconds =
                    attempts.iter().map(|it| it.seconds).sum::<f64>() / attempts.len() as f64;
                [
                    result.into(),
                    format!("{passed}/{}", attempts.len()),
                    format!("{}/{}", sum(|it| it.score.passed), sum(|it| it.score.total)),
                    sum(|it| it.unexpected_changes.len()).to_string(),
                    format!("{seconds:.1} s"),
                    attempts[0].name.clone(),
                ]
            });
        let heading = [
            "RESULT",
            "PASSED",
            "ASSERTIONS",
            "UNEXPECTED",
            "TIME",
            "TEST",
        ];
        writeln!(f, "{}", Table::new(heading, rows).render())?;
        for (label, attempt) in self.labels().filter(|(_, it)| !it.passed) {
            writeln!(
                f,
                "\n{} (run {})",
                text::line(&label),
                text::line(&attempt.run_id)
            )?;
            attempt
                .reasons()
                .try_for_each(|reason| writeln!(f, "  {}", text::line(reason)))?;
            if let (Some(_), Some(last)) = (
                &attempt.error,
                attempt.stderr.trim_end().lines().next_back(),
            ) {
                writeln!(f, "  stderr ends: {}", text::line(last))?;
            }
        }
        write!(
            f,
            "\n{}: {} of {} passed ({:.1}%)",
            text::line(&self.suite),
            self.passed,
            self.total,
            self.percent
        )
    }

    fn write_junit(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let errors = self.results.iter().filter(|it| it.error.is_some()).count();
        let seconds: f64 = self.results.iter().map(|it| it.seconds).sum();
        let (suite, total, failures) = (
            Xml(&self.suite),
            self.total,
            self.total - self.passed - errors,
        );
        let counts = format!(
            r#"tests="{total}" failures="{failures}" errors="{errors}" time="{seconds:.3}""#
        );
        writeln!(f, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        writeln!(
            f,
            "<testsuites {counts}>\n  <testsuite name=\"{suite}\" {counts}>"
        )?;
        for (label, attempt) in self.labels() {
            let (name, seconds) = (Xml(&label), attempt.seconds);
            writeln!(
                f,
                r#"    <testcase classname="{suite}" name="{name}" time="{seconds:.3}">"#
            )?;
            let reasons: Vec<_> = attempt.reasons().map(String::as_str).collect();
            if let Some(first) = reasons.first() {
                let tag = if attempt.error.is_some() {
                    "error"
                } else {
                    "failure"
                };
                writeln!(
                    f,
                    r#"      <{tag} message="{}">{}</{tag}>"#,
                    Xml(first),
                    Xml(&reasons.join("\n"))
                )?;
            }
            for (tag, text) in [
                ("system-out", &attempt.stdout),
                ("system-err", &attempt.stderr),
            ] {
                if !text.is_empty() {
                    writeln!(f, "      <{tag}>{}</{tag}>", Xml(text))?;
                }
            }
            writeln!(f, "    </testcase>")?;
        }
        writeln!(f, "  </testsuite>\n</testsuites>")
    }
}

/// Text for an element or a quoted attribute.
struct Xml<'a>(&'a str);

impl Display for Xml<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|next| match next {
            '&' | '<' | '>' | '"' => write!(f, "&#{};", u32::from(next)),
            '\n' | '\t' => f.write_char(next),
            // XML has no way to write most of these.
            _ if next.is_control() || matches!(next, '\u{fffe}' | '\u{ffff}') => {
                f.write_char('\u{fffd}')
            }
            _ => f.write_char(next),
        })
    }
}
