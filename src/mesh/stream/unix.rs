//! A Unix socket that comes and goes with its file.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileTypeExt;
use std::task::{Context, Poll};

use tokio::net::{UnixListener, UnixStream};

pub struct Listener {
    socket: UnixListener,
    path: String,
}

impl Listener {
    pub async fn bind(path: &str) -> io::Result<Self> {
        if is_abandoned(path).await {
            fs::remove_file(path)?;
        }
        Ok(Self {
            socket: UnixListener::bind(path)?,
            path: path.to_owned(),
        })
    }

    pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<UnixStream>> {
        self.socket.poll_accept(cx).map_ok(|(stream, _)| stream)
    }
}

/// A node that was killed leaves its socket behind. Any other file is not ours to remove.
async fn is_abandoned(path: &str) -> bool {
    fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket())
        && (UnixStream::connect(path).await)
            .is_err_and(|it| it.kind() == ErrorKind::ConnectionRefused)
}

impl Drop for Listener {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}
