use std::net::{IpAddr, SocketAddr};

use tokio::sync::OnceCell;

/// What the system says of the account behind a connection.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Account {
    /// The one that runs the node. The number identifies the caller's socket.
    Same {
        inode: u32,
    },
    Other,
    /// The system cannot tell.
    Unknown,
}

/// The other end of one connection to the HTTP listener.
pub struct LocalClient {
    local: SocketAddr,
    remote: SocketAddr,
    account: Account,
    operator: OnceCell<bool>,
}

impl LocalClient {
    pub fn new(local: SocketAddr, remote: SocketAddr) -> Self {
        let canonical = |a: SocketAddr| SocketAddr::new(a.ip().to_canonical(), a.port());
        let (local, remote) = (canonical(local), canonical(remote));
        let account = if remote.ip().is_loopback() {
            system::account(remote, local)
        } else {
            Account::Other
        };
        Self {
            local,
            remote,
            account,
            operator: OnceCell::new(),
        }
    }

    pub(super) fn local_ip(&self) -> IpAddr {
        self.local.ip()
    }

    pub(super) fn remote_ip(&self) -> IpAddr {
        self.remote.ip()
    }

    /// Whether it is on loopback and not known to be another account's.
    pub fn may_be_user(&self) -> bool {
        self.account != Account::Other
    }

    /// Whether it is known to be the node's account, and is neither the node nor a program that
    /// a node or `sapwood eval` started.
    pub(super) async fn is_operator(&self) -> bool {
        let (local, remote, account) = (self.local, self.remote, self.account);
        let Account::Same { inode } = account else {
            return false;
        };
        // A socket that was closed during the search would be found in no process.
        let search =
            move || !system::held_by_our_family(inode) && system::account(remote, local) == account;
        let ask = || async { tokio::task::spawn_blocking(search).await.unwrap_or(false) };
        *self.operator.get_or_init(ask).await
    }
}

#[cfg(target_os = "linux")]
use super::socket_owner as system;

#[cfg(not(target_os = "linux"))]
mod system {
    use super::{Account, SocketAddr};

    pub fn account(_from: SocketAddr, _to: SocketAddr) -> Account {
        Account::Unknown
    }

    pub fn held_by_our_family(_inode: u32) -> bool {
        true
    }
}
