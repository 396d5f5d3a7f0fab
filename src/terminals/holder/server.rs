//! A holder's life: starting the program, answering the node, and ending the tree.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use rustix::process::{Signal, WaitOptions, kill_process_group};
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Mutex, mpsc};
use tokio::task::{spawn_blocking, spawn_local};
use tokio::time::sleep;

use super::console::Console;
use super::wire::{Reader, Request, Shown, Spec, Wire, Writer};
use super::{SOCKET, lookout, tree, typist};

const MAX_WAITING_INPUTS: usize = 64;

/// The least time between two frames to a viewer, which bounds what a flood costs the node.
const FRAME_GAP: Duration = Duration::from_millis(8);

struct Holder {
    console: Console,
    keys: mpsc::Sender<Bytes>,
    /// Its lock is fair, so prompts are typed in the order in which they were taken.
    typing: Mutex<()>,
    /// Held while the tree is ended, so that the program's end is not recorded as its own.
    reaping: Mutex<()>,
}

pub async fn run(spec: Spec) -> io::Result<()> {
    let listener = UnixListener::bind(SOCKET)?;
    fs::set_permissions(SOCKET, Permissions::from_mode(0o600))?;
    let mut children = signal(SignalKind::child())?;
    let mut terminate = signal(SignalKind::terminate())?;
    // A signal that the node ignores would stay ignored in the program. A handled one does not.
    for kind in [SignalKind::hangup, SignalKind::interrupt, SignalKind::quit] {
        drop(signal(kind())?);
    }
    let (keys, mut pressed) = mpsc::channel::<Bytes>(MAX_WAITING_INPUTS);
    let holder = Rc::new(Holder {
        console: Console::start(&spec)?,
        keys,
        typing: Mutex::new(()),
        reaping: Mutex::new(()),
    });
    drop(spec);
    // The end of the output, with nothing in it, tells the node that all is well.
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;

    let console = &holder.console;
    let accept = async {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(spawn_local(holder.clone().answer(Wire::new(stream)))),
                Err(_) => sleep(Duration::from_millis(100)).await,
            }
        }
    };
    let reap = async {
        while children.recv().await.is_some() {
            let _reaping = holder.reaping.lock().await;
            console.reap();
        }
    };
    let press = async {
        while let Some(keys) = pressed.recv().await {
            console.keystrokes.update(|count| count + 1);
            let _ = console.write(&keys).await;
        }
    };
    let work = async { tokio::join!(accept, reap, press, console.drain(), lookout::run(console)) };
    let dismissal = async {
        tokio::select! {
            _ = terminate.recv() => {}
            Ok(()) = socket_removed() => {}
        }
        let _reaping = holder.reaping.lock().await;
        holder.end_tree().await;
        std::process::exit(0)
    };
    tokio::select! {
        _ = work => Ok(()),
        () = dismissal => Ok(()),
    }
}

/// A holder whose socket is gone can never be reached again.
#[cfg(target_os = "linux")]
async fn socket_removed() -> io::Result<()> {
    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

    let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
    inotify::add_watch(&events, ".", WatchFlags::DELETE)?;
    let events = super::console::pollable(events)?;
    while fs::exists(SOCKET)? {
        let read = |events: &_| Ok(rustix::io::read(events, &mut [0; 512])?);
        events.async_io(tokio::io::Interest::READABLE, read).await?;
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
async fn socket_removed() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

impl Holder {
    async fn answer(self: Rc<Self>, wire: Wire) -> io::Result<()> {
        let Wire {
            mut reader,
            mut writer,
        } = wire;
        let console = &self.console;
        let (request, payload) = reader.next().await?;
        match request {
            Request::Watch => tokio::select! {
                outcome = self.report(&mut writer) => outcome,
                _ = reader.next::<()>() => Ok(()),
            },
            Request::Screen => {
                let picture = console.screen.borrow().picture();
                writer.send(&picture, b"").await
            }
            Request::Input => writer.send(&self.keys.try_send(payload).is_ok(), b"").await,
            Request::Prompt { serial, bracketed } => {
                if serial > console.status.borrow().taken {
                    console.update(|status| status.taken = serial);
                    spawn_local(self.clone().submit(serial, payload, bracketed));
                }
                writer.send(&(), b"").await
            }
            Request::Attach => tokio::select! {
                outcome = self.show(&mut writer) => outcome,
                outcome = self.obey(&mut reader) => outcome,
            },
            Request::Resize { cols, rows } => {
                console.resize(cols, rows);
                writer.send(&(), b"").await
            }
            Request::Stop => {
                let _reaping = self.reaping.lock().await;
                let left = self.end_tree().await;
                let sent = writer.send(&left, b"").await;
                if left.is_empty() {
                    std::process::exit(0);
                }
                sent
            }
        }
    }

    async fn submit(self: Rc<Self>, serial: u64, text: Bytes, bracketed: bool) {
        let _typing = self.typing.lock().await;
        let text = String::from_utf8_lossy(&text);
        self.console.trail.borrow_mut().note_prompt(&text);
        if typist::submit(&self.console, &text, bracketed)
            .await
            .is_ok()
        {
            self.console.update(|status| status.typed = serial);
        }
    }

    async fn report(&self, writer: &mut Writer) -> io::Result<()> {
        let mut status = self.console.status.subscribe();
        loop {
            let current = status.borrow_and_update().clone();
            writer.send(&current, b"").await?;
            status.changed().await.map_err(io::Error::other)?;
        }
    }

    async fn show(&self, writer: &mut Writer) -> io::Result<()> {
        let (viewer, mut status) = (self.console.watch(), self.console.status.subscribe());
        loop {
            let exit_code = status.borrow().exit_code;
            let unseen = viewer.unseen.replace(Some(Vec::new()));
            let output = unseen.unwrap_or_else(|| self.console.screen.borrow().redraw().into());
            if !output.is_empty() {
                writer.send(&Shown::Output, &output).await?;
            }
            if let Some(code) = exit_code {
                return writer.send(&Shown::Exit(code), b"").await;
            }
            sleep(FRAME_GAP).await;
            tokio::select! {
                () = viewer.stirred.notified() => {}
                _ = status.wait_for(|status| status.exit_code.is_some()) => {}
            }
        }
    }

    async fn obey(&self, reader: &mut Reader) -> io::Result<()> {
        loop {
            match reader.next().await? {
                (Request::Input, keys) => self.keys.send(keys).await.map_err(io::Error::other)?,
                (Request::Resize { cols, rows }, _) => self.console.resize(cols, rows),
                _ => return Err(io::ErrorKind::InvalidInput.into()),
            }
        }
    }

    /// Gives the processes that would not end. Output is still drained meanwhile.
    async fn end_tree(&self) -> Vec<i32> {
        let is_running = self.console.status.borrow().exit_code.is_none();
        if is_running && !cfg!(target_os = "linux") {
            let _ = kill_process_group(self.console.program, Signal::HUP);
        }
        loop {
            let left = spawn_blocking(|| tree::end(tree::descendants)).await;
            let left = left.unwrap_or_default();
            // A search can miss a process that forks and exits. The kernel knows if a child is left.
            let mut waits = std::iter::repeat_with(|| rustix::process::wait(WaitOptions::NOHANG));
            let has_children =
                matches!(waits.find(|it| !matches!(it, Ok(Some(_)))), Some(Ok(None)));
            if !left.is_empty() || !has_children {
                return left;
            }
            sleep(Duration::from_millis(5)).await;
        }
    }
}
