//! Exit codes. `docs/cli.md` lists them for scripts.

use std::fmt::Display;
use std::process::ExitCode;

use http::StatusCode;

use super::{output, text};

pub const HELP: &str = "\
Exit codes: 1 refused or failed, 2 bad arguments, 3 no node is running, 4 the peer was not reached,
5 no message, 6 busy, so try again, 7 the agent did not pass its evaluation.";

/// Why a command failed. Clap exits with 2 for a mistake in the arguments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Failed = 1,
    NoNode = 3,
    Unreached = 4,
    NoMessage = 5,
    Busy = 6,
    #[cfg(feature = "sandbox")]
    NotPassed = 7,
    /// What a shell reports of a program that SIGPIPE ended.
    ClosedPipe = 141,
}

#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
struct Failure {
    exit: Exit,
    reason: String,
}

impl Exit {
    /// An error that ends the command with this code. The reason may quote a peer.
    pub fn because(self, reason: impl Display) -> anyhow::Error {
        let reason = text::line(&reason.to_string());
        Failure { exit: self, reason }.into()
    }

    pub fn of(error: &anyhow::Error) -> Self {
        let failure = error.downcast_ref::<Failure>();
        failure.map_or(Self::Failed, |failure| failure.exit)
    }

    pub fn for_status(status: StatusCode) -> Self {
        match status {
            StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT => Self::Unreached,
            StatusCode::SERVICE_UNAVAILABLE => Self::Busy,
            _ => Self::Failed,
        }
    }
}

pub fn report(outcome: anyhow::Result<()>) -> ExitCode {
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    let exit = Exit::of(&error);
    match exit {
        Exit::ClosedPipe => {}
        Exit::NoMessage => output::note(error),
        _ => output::note(format_args!("error: {error:#}")),
    }
    ExitCode::from(exit as u8)
}
