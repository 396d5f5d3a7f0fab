//! One running server: its pipes, and the task that sees it from start to end.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc::error::{SendTimeoutError, TrySendError};
use tokio::sync::{SetOnce, mpsc};
use tokio::time::{Instant, sleep, timeout};

use super::backoff::Backoff;
use super::log::Log;
use super::pieces::Pieces;
use super::routes::Routes;
use super::stateless::Knowledge;
use crate::process::{Process, Program};
use crate::web::body::MAX_HELD_REPLY;
use crate::web::mcp::lines::{Line, Lines};
use crate::web::mcp::{self, Outline};
use crate::web::{Problem, jsonrpc};

const SESSION_IDLE: Duration = Duration::from_secs(30 * 60);
const SHARED_IDLE: Duration = Duration::from_secs(10 * 60);
/// How long one caller that does not read may hold up the child's other calls.
const MAX_STALL: Duration = Duration::from_secs(10);
/// How far apart a dying child's last output and its exit status may arrive.
const LAST_WORDS: Duration = Duration::from_millis(500);
const INPUT_QUEUE: usize = 8;

pub struct Child {
    name: String,
    log: Log,
    pub is_shared: bool,
    pub started: Instant,
    pub input: mpsc::Sender<Pieces>,
    pub routes: Mutex<Routes>,
    /// The revision of its session.
    pub version: OnceLock<String>,
    pub knowledge: Knowledge,
    usage: Mutex<Usage>,
    /// Why it serves no more.
    end: SetOnce<Problem>,
    gone: SetOnce<()>,
}

struct Usage {
    exchanges: usize,
    last: Instant,
}

impl Child {
    /// Returns at once. What is sent meanwhile waits, and a failure to start is an early end.
    pub fn start(
        name: &str,
        program: Program,
        is_shared: bool,
        backoff: Arc<Backoff>,
    ) -> Arc<Self> {
        let (input, queue) = mpsc::channel(INPUT_QUEUE);
        let child = Arc::new(Self {
            name: name.to_owned(),
            log: Log::new(name, &program),
            is_shared,
            started: Instant::now(),
            input,
            routes: Mutex::new(Routes::new(is_shared)),
            version: OnceLock::new(),
            knowledge: Knowledge::default(),
            usage: Mutex::new(Usage {
                exchanges: 0,
                last: Instant::now(),
            }),
            end: SetOnce::new(),
            gone: SetOnce::new(),
        });
        let supervised = child.clone();
        tokio::spawn(async move {
            supervised.supervise(program, queue, &backoff).await;
            let _ = supervised.gone.set(());
        });
        child
    }

    /// A dying child takes no new calls, even while the cause is still being found out.
    pub fn is_serving(&self) -> bool {
        !self.end.initialized() && !self.input.is_closed()
    }

    pub async fn ended(&self) -> Problem {
        self.end.wait().await.clone()
    }

    /// Whether its processes have been reaped.
    pub fn is_gone(&self) -> bool {
        self.gone.initialized()
    }

    pub async fn gone(&self) {
        self.gone.wait().await;
    }

    /// Why a call got no response.
    pub fn failure(&self) -> Problem {
        let stalled = || Problem::bad_gateway("the reply was not read in time");
        self.end.get().cloned().unwrap_or_else(stalled)
    }

    /// Counts an exchange as opened (1) or closed (-1).
    pub fn note_use(&self, change: isize) {
        let mut usage = self.usage.lock();
        usage.exchanges = usage.exchanges.saturating_add_signed(change);
        usage.last = Instant::now();
    }

    pub fn unused_for(&self) -> Duration {
        let usage = self.usage.lock();
        match usage.exchanges {
            0 => usage.last.elapsed(),
            _ => Duration::ZERO,
        }
    }

    /// Fails its open calls now, and ends its processes in the background.
    pub fn stop(&self, reason: &str) {
        if self.finish(&format!("was stopped: {reason}")) {
            tracing::debug!("{}", self.failure());
        }
    }

    /// Whether this is the first end.
    fn finish(&self, how: &str) -> bool {
        let problem = Problem::bad_gateway(format_args!("service {} {how}", self.name));
        let is_first = self.end.set(problem).is_ok();
        *self.routes.lock() = Routes::new(self.is_shared);
        is_first
    }

    /// Sends a message of the node's own, from where it cannot wait.
    pub fn tell(&self, json: Bytes) {
        let mut line = Pieces::from(json);
        line.push("\n");
        if let Err(TrySendError::Full(line)) = self.input.try_send(line)
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let input = self.input.clone();
            runtime.spawn(async move { input.send_timeout(line, MAX_STALL).await.is_ok() });
        }
    }

    async fn supervise(&self, program: Program, queue: mpsc::Receiver<Pieces>, backoff: &Backoff) {
        let crashed = |how: &str| {
            if self.finish(how) {
                tracing::warn!("{}", self.failure());
                // Some servers that know only sessions exit when they are probed.
                if !self.is_shared || self.knowledge.is_stateless() {
                    backoff.note_crash(self.failure());
                }
            }
        };
        let (mut process, pipes) = match Process::start(program).await {
            Ok(started) => started,
            Err(error) => {
                tracing::warn!("service {}: {error}", self.name);
                return crashed(&format!("could not be started: {}", error.kind()));
            }
        };
        let log = self.log.clone();
        let logging = tokio::spawn(async move { log.follow(pipes.stderr).await });
        let mut reading = pin!(self.read(pipes.stdout));
        let mut is_read = false;
        let exit = |status: std::io::Result<_>| match status {
            Ok(status) => format!("ended ({status})"),
            Err(error) => format!("ended: {error}"),
        };
        tokio::select! {
            biased;
            _ = self.end.wait() => {}
            _ = write(pipes.stdin, queue) => {
                is_read = timeout(LAST_WORDS, &mut reading).await.is_ok();
                let status = timeout(LAST_WORDS, process.exited()).await;
                crashed(&status.map_or("closed its input".into(), exit));
            }
            () = &mut reading => {
                is_read = true;
                let status = timeout(LAST_WORDS, process.exited()).await;
                crashed(&status.map_or("closed its output".into(), exit));
            }
            status = process.exited() => {
                is_read = timeout(LAST_WORDS, &mut reading).await.is_ok();
                crashed(&exit(status));
            }
            () = self.idle() => self.stop("it was idle"),
        }
        // Its output is still read, so that it is not stuck writing when it should exit.
        let mut stopping = pin!(process.stop());
        tokio::select! {
            () = &mut stopping => {}
            _ = reading, if !is_read => stopping.await,
        }
        let abort = logging.abort_handle();
        let _ = timeout(LAST_WORDS, logging).await;
        abort.abort();
    }

    async fn idle(&self) {
        let limit = if self.is_shared {
            SHARED_IDLE
        } else {
            SESSION_IDLE
        };
        while self.unused_for() < limit {
            sleep(limit.saturating_sub(self.unused_for())).await;
        }
    }

    async fn read(&self, stdout: ChildStdout) {
        let mut lines = Lines::new(stdout, MAX_HELD_REPLY);
        loop {
            match lines.next().await {
                Ok(Some(Line::Whole(line))) => {
                    for json in mcp::unbatch(&line) {
                        self.deliver(json).await;
                    }
                }
                Ok(Some(Line::Part(_))) => {
                    self.finish(&format!("wrote a line of over {MAX_HELD_REPLY} bytes"));
                    return tracing::warn!("{}", self.failure());
                }
                Ok(None) | Err(_) => return,
            }
        }
    }

    async fn deliver(&self, json: Bytes) {
        let message = Outline::parse(&json);
        let Some(message) = message.filter(|it| it.method.is_some() || it.id.is_some()) else {
            return self.log.write("stdout", &json);
        };
        if self.is_shared && message.request_id().is_some() {
            let reason = "this revision has no requests from the server";
            return self.tell(jsonrpc::error(
                message.id,
                jsonrpc::METHOD_NOT_FOUND,
                reason,
            ));
        }
        if message.is("notifications/tools/list_changed") {
            self.knowledge.forget_tools();
        }
        let Some((stream, item)) = self.routes.lock().route(&json, &message) else {
            return;
        };
        if let Err(SendTimeoutError::Timeout(_)) = stream.send_timeout(item, MAX_STALL).await {
            self.routes.lock().cut(&stream);
        }
    }
}

/// Writing is left to the child's task, so that a caller who leaves cannot leave half a line.
async fn write(mut stdin: ChildStdin, mut queue: mpsc::Receiver<Pieces>) -> std::io::Result<()> {
    while let Some(lines) = queue.recv().await {
        for piece in lines.compact() {
            stdin.write_all(&piece).await?;
        }
    }
    Ok(())
}
