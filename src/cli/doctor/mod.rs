//! `sapwood doctor`: what is wrong with a node, and the cure.

mod links;
#[cfg(feature = "platform")]
mod model;
#[cfg(feature = "terminals")]
mod programs;

use std::fmt::Display;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use anyhow::ensure;
use serde::Serialize;

use super::exit::Exit;
use super::output::{self, Table};
use super::{Client, text};
use crate::config::{Config, Loaded};
use crate::store::StateDir;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Ok,
    /// Nothing is broken, but something cannot be used yet.
    Note,
    Fault,
}

#[derive(Serialize)]
struct Finding {
    verdict: Verdict,
    subject: &'static str,
    finding: String,
    cure: Option<String>,
}

#[derive(Default)]
struct Report(Vec<Finding>);

impl Report {
    fn add(&mut self, verdict: Verdict, subject: &'static str, found: impl Display, cure: &str) {
        self.0.push(Finding {
            verdict,
            subject,
            finding: found.to_string(),
            cure: (!cure.is_empty()).then(|| cure.to_owned()),
        });
    }

    fn ok(&mut self, subject: &'static str, found: impl Display) {
        self.add(Verdict::Ok, subject, found, "");
    }

    fn note(&mut self, subject: &'static str, found: impl Display, cure: &str) {
        self.add(Verdict::Note, subject, found, cure);
    }

    fn fault(&mut self, subject: &'static str, found: impl Display, cure: &str) {
        self.add(Verdict::Fault, subject, format_args!("{found:#}"), cure);
    }

    fn print(&self) -> anyhow::Result<()> {
        let rows = self.0.iter().flat_map(|it| {
            let verdict = match it.verdict {
                Verdict::Ok => "ok",
                Verdict::Note => "note",
                Verdict::Fault => "FAULT",
            };
            let cure = it
                .cure
                .iter()
                .map(|cure| ["".into(), "".into(), format!("-> {cure}")]);
            [[verdict.into(), it.subject.into(), it.finding.clone()]]
                .into_iter()
                .chain(cure)
        });
        Table::plain(rows).print("")
    }
}

pub async fn run(loaded: anyhow::Result<Loaded>, json: bool) -> anyhow::Result<()> {
    let mut report = Report::default();
    match loaded {
        Ok(loaded) => examine(&mut report, loaded).await,
        Err(error) => report.fault("config", error, "Mend it there, and run this again."),
    }
    match json {
        true => report.0.iter().try_for_each(output::json)?,
        false => report.print()?,
    }
    let faults = report
        .0
        .iter()
        .filter(|it| it.verdict == Verdict::Fault)
        .count();
    ensure!(faults == 0, "found {}", text::count(faults as u64, "fault"));
    Ok(())
}

async fn examine(report: &mut Report, Loaded { config, warnings }: Loaded) {
    for warning in warnings {
        report.note("config", warning, "docs/configuration.md lists the keys.");
    }
    key(report, &config);
    let client = match Client::open(&config, false).await {
        Ok(client) => Some(client),
        Err(error) if Exit::of(&error) == Exit::NoNode && ports_are_free(report, &config) => {
            let cure = "Start it with `sapwood`, and run this again to check its links and model.";
            report.note("node", "not running", cure);
            links::listeners_are_free(report, &config).await;
            None
        }
        Err(error) => {
            let cure = "Stop the program that has the port, or set another `api_port`.";
            report.fault("node", error, cure);
            None
        }
    };
    if let Some(client) = &client {
        report.ok("node", format_args!("running at {}", client.api.url()));
        links::examine(report, &config, client).await;
        #[cfg(feature = "platform")]
        model::examine(report, &config, client).await;
    }
    #[cfg(feature = "terminals")]
    programs::examine(report).await;
}

fn key(report: &mut Report, config: &Config) {
    match StateDir::find(config) {
        Ok(Some(state)) => {
            let (id, folder) = (state.identity().id(), state.path().display());
            report.ok("key", format_args!("{id}, with its state in {folder}"));
        }
        Ok(None) => report.note(
            "key",
            format_args!("no node has run with {}", config.state_dir.display()),
            "The first start sets it up. If yours has run, name its file with --config.",
        ),
        Err(error) => report.fault("key", error, "Put it back from a backup."),
    }
    for file in [&config.private_key_path, &config.encryption_key_path] {
        if file
            .metadata()
            .is_ok_and(|it| it.permissions().mode() & 0o044 != 0)
        {
            let found = format_args!("other accounts can read {}", file.display());
            report.fault("key", found, &format!("chmod 600 {file:?}"));
        }
    }
}

/// Whether the bridge's own port is. Any other that is taken is reported.
fn ports_are_free(report: &mut Report, config: &Config) -> bool {
    let host = config.bridge_host();
    for &port in &config.also_listen {
        if let Err(error) = TcpListener::bind((host, port)) {
            let cure = "Stop the program that has it, or take it out of `also_listen`.";
            report.fault("port", format_args!("{host}:{port}: {error}"), cure);
        }
    }
    TcpListener::bind((host, config.api_port)).is_ok()
}
