//! Private Linux networks, for TUN devices and fixed port numbers. They need root and `ip`.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::process::Command;

/// A network namespace. It has no name, so it vanishes with its last process and handle.
pub struct Namespace(File);

/// While this lives, the sockets and processes that this thread makes are in a namespace.
pub struct Inside {
    previous: Namespace,
}

impl Namespace {
    /// Makes a network that has only loopback.
    pub fn new() -> Self {
        let _restore = Inside {
            previous: Self::current(),
        };
        #[allow(unsafe_code)]
        // SAFETY: the call takes no pointer, and changes only this thread's network.
        let made = unsafe { libc::unshare(libc::CLONE_NEWNET) };
        let error = io::Error::last_os_error();
        assert_eq!(made, 0, "a network namespace needs root: {error}");
        ip("link set lo up");
        Self::current()
    }

    fn current() -> Self {
        Self(File::open("/proc/thread-self/ns/net").unwrap())
    }

    #[must_use]
    pub fn enter(&self) -> Inside {
        let previous = Self::current();
        self.switch_to().unwrap();
        Inside { previous }
    }

    fn switch_to(&self) -> io::Result<()> {
        #[allow(unsafe_code)]
        // SAFETY: the descriptor is open, and the call changes only this thread's network.
        match unsafe { libc::setns(self.0.as_raw_fd(), libc::CLONE_NEWNET) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Joins two namespaces with a virtual cable, giving each end its IPv4 address.
    pub fn connect(ends: [(&Self, &str); 2]) {
        let [(near, _), (far, _)] = ends;
        let _inside = near.enter();
        let far = format!("/proc/{}/fd/{}", std::process::id(), far.0.as_raw_fd());
        ip(&format!("link add eth0 type veth peer eth0 netns {far}"));
        for (namespace, address) in ends {
            let _inside = namespace.enter();
            ip(&format!("address add {address}/24 dev eth0"));
            ip("link set eth0 up");
        }
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        // Without root the thread never left, and the failure to leave has been reported.
        let _ = self.previous.switch_to();
    }
}

fn ip(arguments: &str) {
    let status = Command::new("ip").args(arguments.split(' ')).status();
    assert!(status.expect("needs `ip`").success(), "ip {arguments}");
}
