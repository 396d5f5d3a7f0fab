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
        move_thread(None).expect("a network namespace needs root");
        ip("link set lo up");
        Self::current()
    }

    fn current() -> Self {
        Self(File::open("/proc/thread-self/ns/net").expect("namespaces need Linux"))
    }

    #[must_use]
    pub fn enter(&self) -> Inside {
        let previous = Self::current();
        move_thread(Some(self)).unwrap();
        Inside { previous }
    }

    /// Joins two namespaces with a virtual cable, giving each end its IPv4 address.
    pub fn connect(ends: [(&Self, &str); 2]) {
        let [(near, _), (far, _)] = ends;
        let _inside = near.enter();
        far.lay_cable("eth0");
        for (namespace, address) in ends {
            let _inside = namespace.enter();
            ip(&format!("address add {address}/24 dev eth0"));
            ip("link set eth0 up");
        }
    }

    /// Gives this namespace a bridge, for [`Self::plug_in`].
    pub fn make_switch(&self) {
        let _inside = self.enter();
        ip("link add switch up type bridge mcast_snooping 0");
    }

    /// Joins the `eth0` of `host`, with only its link-local address, to a port of the bridge.
    pub fn plug_in(&self, host: &Self, port: usize) {
        let _inside = self.enter();
        host.lay_cable(&format!("port{port}"));
        ip(&format!("link set port{port} master switch up"));
        let _inside = host.enter();
        ip("link set eth0 up");
    }

    /// From a new interface in the thread's namespace to `eth0` in this one.
    fn lay_cable(&self, from: &str) {
        let to = format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd());
        ip(&format!("link add {from} type veth peer eth0 netns {to}"));
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        // Without root the thread never left, and the failure to leave has been reported.
        let _ = move_thread(Some(&self.previous));
    }
}

pub(super) fn ip(arguments: &str) {
    let status = Command::new("ip").args(arguments.split(' ')).status();
    assert!(status.expect("needs `ip`").success(), "ip {arguments}");
}

/// Moves this thread to the given network, or to a new one.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn move_thread(to: Option<&Namespace>) -> io::Result<()> {
    // SAFETY: neither call takes a pointer, and each changes only this thread's network.
    let outcome = unsafe {
        match to {
            Some(Namespace(file)) => libc::setns(file.as_raw_fd(), libc::CLONE_NEWNET),
            None => libc::unshare(libc::CLONE_NEWNET),
        }
    };
    match outcome {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

#[cfg(not(target_os = "linux"))]
fn move_thread(_: Option<&Namespace>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
