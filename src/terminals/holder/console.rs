//! The pseudo-terminal and its program.

use std::cell::{Cell, RefCell};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use pty_process::Size;
use pty_process::blocking::{Command, Pty};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, WaitOptions};
use rustix::termios::{LocalModes, tcgetattr};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::{Mutex, Notify, watch};

use super::EXIT_CODE;
use super::screen::{COLS, ROWS, Screen};
use super::trail::Trail;
use super::wire::{Spec, Status};
use crate::terminals::agent::Agent;

/// How far a viewer may fall behind before it is sent the screen instead.
const MAX_UNSEEN: usize = 256 << 10;

/// For this much parsing the holder owes three times as much rest. A program that prints without
/// end is thus slowed, and takes no whole core from the node.
const BURST: Duration = Duration::from_millis(1);
/// The rest that may be owed, so that a few megabytes after a pause are not slowed at all.
const CREDIT: Duration = Duration::from_millis(400);

/// What the node's own surroundings say of a terminal or an agent's session, which would be
/// untrue in this one.
const NOT_INHERITED: &[&str] = &[
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_ENV_FILE",
    "CLAUDE_PID",
    "CLAUDE_PROJECT_DIR",
    "CODEX_THREAD_ID",
    "COLUMNS",
    "LINES",
];

pub struct Console {
    pub agent: Agent,
    pub screen: RefCell<Screen>,
    pub trail: RefCell<Trail>,
    pub status: watch::Sender<Status>,
    /// Notified of output.
    pub stirred: Notify,
    printed_at: Cell<Instant>,
    /// How many times keys have come from outside.
    pub keystrokes: Cell<u64>,
    pub program: Pid,
    master: AsyncFd<Pty>,
    /// Kept to ask what input is unread.
    slave: OwnedFd,
    /// Held for a whole write, so that nothing lands in the middle of a prompt.
    writing: Mutex<()>,
    output: Option<File>,
    viewers: RefCell<Vec<Weak<Viewer>>>,
}

/// The output that an attached terminal has yet to be sent.
#[derive(Default)]
pub struct Viewer {
    /// `None` when too much was missed.
    pub unseen: RefCell<Option<Vec<u8>>>,
    pub stirred: Notify,
}

impl Console {
    pub fn start(spec: &Spec) -> io::Result<Self> {
        let (master, slave) = pty_process::blocking::open().map_err(io::Error::other)?;
        (master.resize(Size::new(ROWS, COLS))).map_err(io::Error::other)?;
        rustix::io::ioctl_fionbio(&master, true)?;
        let mut command = Command::new(&spec.shell).args(&spec.args);
        for name in NOT_INHERITED {
            command = command.env_remove(name);
        }
        if std::env::var_os("LANG").is_none_or(|lang| lang.is_empty()) {
            command = command.env("LANG", "C.UTF-8");
        }
        let command = command.envs(spec.env.clone()).current_dir(&spec.cwd);
        let spare = slave.as_fd().try_clone_to_owned()?;
        let child = command.spawn(slave).map_err(|error| {
            io::Error::other(format!("cannot run {}: {error}", spec.shell.display()))
        })?;
        let given = spec.first_prompt.as_ref().map_or(0, |(serial, _)| *serial);
        Ok(Self {
            agent: spec.agent,
            screen: RefCell::new(Screen::new(COLS, ROWS)),
            trail: RefCell::new(Trail::new(spec)),
            status: watch::Sender::new(Status {
                taken: given,
                typed: given,
                conversation: spec.conversation.clone(),
                ..Status::default()
            }),
            stirred: Notify::new(),
            printed_at: Cell::new(Instant::now()),
            keystrokes: Cell::new(0),
            program: Pid::from_child(&child),
            master: pollable(master)?,
            slave: spare,
            writing: Mutex::new(()),
            output: spec.output.as_deref().and_then(open_output),
            viewers: RefCell::default(),
        })
    }

    pub fn update(&self, change: impl FnOnce(&mut Status)) {
        self.status.send_if_modified(|status| {
            let before = status.clone();
            change(status);
            *status != before
        });
    }

    /// How long nothing has been printed.
    pub fn quiet(&self) -> Duration {
        self.printed_at.get().elapsed()
    }

    /// Takes the program's output in, until there can be no more.
    pub async fn drain(&self) {
        let (mut worked, mut rested_at) = (Duration::ZERO, Instant::now());
        while let Ok(mut ready) = self.master.readable().await {
            let started = Instant::now();
            if let Ok(Ok(0) | Err(_)) = ready.try_io(|_| self.read()) {
                return;
            }
            worked += started.elapsed();
            if worked >= BURST {
                let now = Instant::now();
                rested_at = rested_at.max(now) + 4 * std::mem::take(&mut worked).min(5 * BURST);
                match rested_at.checked_duration_since(now + CREDIT) {
                    Some(owed) => tokio::time::sleep(owed).await,
                    None => tokio::task::yield_now().await,
                }
            }
        }
    }

    fn read(&self) -> io::Result<usize> {
        let mut buffer = [0; 4096];
        let length = rustix::io::read(&self.master, &mut buffer)?;
        let output = &buffer[..length];
        if let Some(mut file) = self.output.as_ref() {
            let _ = file.write_all(output);
        }
        let replies = self.screen.borrow_mut().process(output);
        let mut viewers = self.viewers.borrow_mut();
        viewers.retain(|viewer| viewer.upgrade().map(|it| it.show(output)).is_some());
        // An attached terminal answers for itself.
        if !replies.is_empty() && viewers.is_empty() && self.writing.try_lock().is_ok() {
            let _ = rustix::io::write(&self.master, replies.as_bytes());
        }
        self.printed_at.set(Instant::now());
        self.stirred.notify_one();
        Ok(length)
    }

    /// Collects the processes that have ended, and records the program's own end.
    pub fn reap(&self) {
        while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
            if pid != self.program {
                continue;
            }
            let by_signal = status.terminating_signal().map(|signal| 128 + signal);
            let code = status.exit_status().or(by_signal).unwrap_or(1);
            // Its last words are still in the terminal's buffer, but an orphan's may have no end.
            let _ = (0..64).try_for_each(|_| self.read().map(drop));
            let _ = fs::write(EXIT_CODE, code.to_string());
            self.follow_trail();
            let has_failed = code != 0 && self.agent != Agent::None;
            let words = (self.screen.borrow().last_words()).filter(|_| has_failed);
            self.update(|status| (status.exit_code, status.last_words) = (Some(code), words));
        }
    }

    pub fn follow_trail(&self) {
        let mut trail = self.trail.borrow_mut();
        let found = trail.follow();
        self.update(|status| {
            (status.transcript, status.stamp) = found;
            status.conversation.clone_from(&trail.conversation);
        });
    }

    /// Returns when the terminal has taken all of `input`.
    pub async fn write(&self, mut input: &[u8]) -> io::Result<()> {
        let _writing = self.writing.lock().await;
        while !input.is_empty() {
            let write = |master: &Pty| Ok(rustix::io::write(master, input)?);
            input = &input[self.master.async_io(Interest::WRITABLE, write).await?..];
        }
        Ok(())
    }

    /// Whether the kernel gathers input into lines, as it does while no line editor runs.
    pub fn is_cooked(&self) -> bool {
        tcgetattr(&self.master).is_ok_and(|it| it.local_modes.contains(LocalModes::ICANON))
    }

    pub fn has_unread_input(&self) -> bool {
        rustix::io::ioctl_fionread(&self.slave).is_ok_and(|count| count > 0)
    }

    pub fn takes_pastes(&self) -> bool {
        self.screen.borrow().grid().bracketed_paste()
    }

    pub fn resize(&self, cols: u16, rows: u16) {
        let mut screen = self.screen.borrow_mut();
        screen.resize(cols, rows);
        let (cols, rows) = screen.size();
        let _ = self.master.get_ref().resize(Size::new(rows, cols));
    }

    /// A viewer whose first output restores the screen.
    pub fn watch(&self) -> Rc<Viewer> {
        let (viewer, screen) = (Rc::<Viewer>::default(), self.screen.borrow());
        (viewer.unseen).replace(Some((screen.history() + &screen.redraw()).into()));
        let mut viewers = self.viewers.borrow_mut();
        viewers.retain(|viewer| viewer.strong_count() > 0);
        viewers.push(Rc::downgrade(&viewer));
        viewer
    }
}

impl Viewer {
    fn show(&self, output: &[u8]) {
        let mut unseen = self.unseen.borrow_mut();
        unseen.take_if(|unseen| unseen.len() > MAX_UNSEEN);
        unseen.iter_mut().for_each(|unseen| unseen.extend(output));
        self.stirred.notify_one();
    }
}

#[expect(
    deprecated,
    reason = "its successor is unsafe, and these descriptors are owned"
)]
pub fn pollable<T: std::os::fd::AsRawFd>(owned: T) -> io::Result<AsyncFd<T>> {
    AsyncFd::new(owned)
}

/// A pipe that nobody reads must not stop the terminal, so writes never wait.
fn open_output(path: &Path) -> Option<File> {
    let _ = fs::create_dir_all(path.parent()?);
    let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE | OFlags::NONBLOCK;
    let flags = flags | OFlags::NOCTTY | OFlags::CLOEXEC;
    let opened = rustix::fs::open(path, flags, Mode::RUSR | Mode::WUSR);
    opened.ok().map(File::from)
}
