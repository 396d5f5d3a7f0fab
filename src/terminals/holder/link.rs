//! The node's side of a holder.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::time::timeout;

use super::wire::{Request, Spec, Wire};
use super::{DETACH, EXIT_CODE, SESSION_VARIABLE, SOCKET, START_HOOK, STOP_HOOK, tree};

const PATIENCE: Duration = Duration::from_secs(15);

/// The longest path that a socket's address holds on every system.
const MAX_ADDRESS: usize = 103;

/// A session's folder, through which its holder is reached.
pub struct Link(PathBuf);

impl Link {
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// Returns once the program has been started and the holder listens.
    pub async fn start(&self, spec: &Spec) -> io::Result<()> {
        (DirBuilder::new().recursive(true).mode(0o700)).create(&self.0)?;
        for stale in [SOCKET, EXIT_CODE, START_HOOK, STOP_HOOK] {
            let _ = fs::remove_file(self.0.join(stale));
        }
        let mut command = tokio::process::Command::from(super::command());
        command.arg(DETACH).current_dir(&self.0);
        command.env_remove(SESSION_VARIABLE).stderr(Stdio::null());
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut first_step = tokio::task::spawn_blocking(move || command.spawn()).await??;
        let mut input = first_step.stdin.take().expect("stdin is piped");
        let mut output = first_step.stdout.take().expect("stdout is piped");
        let mut report = String::new();
        let started = async {
            // The holder starts nothing until it has the spec, and by then it is an orphan.
            first_step.wait().await?;
            let sent = input.write_all(&serde_json::to_vec(spec)?).await;
            drop(input);
            output.read_to_string(&mut report).await?;
            match report.is_empty() {
                true => sent,
                false => Err(io::Error::other(report)),
            }
        };
        timeout(PATIENCE, started).await?
    }

    pub async fn open(&self, request: &Request, payload: &[u8]) -> io::Result<Wire> {
        let path = self.0.join(SOCKET);
        let stream = if path.as_os_str().len() <= MAX_ADDRESS {
            UnixStream::connect(path).await?
        } else {
            let folder = File::open(&self.0)?;
            UnixStream::connect(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd())).await?
        };
        let mut wire = Wire::new(stream);
        wire.writer.send(request, payload).await?;
        Ok(wire)
    }

    pub async fn ask<T: DeserializeOwned>(
        &self,
        request: &Request,
        payload: &[u8],
    ) -> io::Result<T> {
        let exchange = async { self.open(request, payload).await?.reader.next().await };
        Ok(timeout(PATIENCE, exchange).await??.0)
    }

    /// Whether `error`, from a connection, means that no holder is there. One that is being killed
    /// may still take a connection, and then drops it.
    pub fn is_absence(error: &io::Error) -> bool {
        use io::ErrorKind::{
            BrokenPipe, ConnectionRefused, ConnectionReset, NotFound, UnexpectedEof,
        };
        matches!(
            error.kind(),
            ConnectionRefused | NotFound | ConnectionReset | BrokenPipe | UnexpectedEof
        )
    }

    /// The code that a holder recorded before it went.
    pub fn exit_code(&self) -> Option<i32> {
        fs::read_to_string(self.0.join(EXIT_CODE))
            .ok()?
            .parse()
            .ok()
    }

    /// Ends the holder with all that it started, and gives the processes that would not end.
    pub async fn stop(&self, session: &str) -> io::Result<Vec<i32>> {
        let stopped = async {
            let mut wire = self.open(&Request::Stop, b"").await?;
            let (left, _): (Vec<i32>, _) = wire.reader.next().await?;
            if left.is_empty() {
                // The connection ends with the holder.
                let _ = wire.reader.next::<()>().await;
            }
            Ok(left)
        };
        match timeout(PATIENCE, stopped).await? {
            Ok(left) if !left.is_empty() => return Ok(left),
            Err(error) if !Self::is_absence(&error) => return Err(error),
            _ => {}
        }
        // What a killed holder left behind, even an earlier one, is known only by its environment.
        let mark = format!("{SESSION_VARIABLE}={session}");
        Ok(tokio::task::spawn_blocking(move || tree::end(|| tree::marked(&mark))).await?)
    }
}
