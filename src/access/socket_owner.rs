//! Asking Linux whose socket is at the other end of a loopback connection.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::MetadataExt;

use rustix::io::Errno;

use super::local::Account;
use super::sock_diag::{self, Socket};
use crate::process::{Mark, WATCHDOG_NAME};

/// The account whose socket is connected from `from` to `to`.
pub fn account(from: SocketAddr, to: SocketAddr) -> Account {
    // Some kernels and sandboxes have only one of the two sources.
    let owner = match ask_sock_diag(from, to) {
        Ok(Some(owner)) => Ok(Some(owner)),
        Ok(None) => Ok(search_proc(from, to).unwrap_or(None)),
        Err(_) => search_proc(from, to),
    };
    match owner {
        // A socket that its process has closed has no inode, and reads as root's.
        Ok(Some(Owner { uid, inode })) if inode != 0 => {
            if uid == rustix::process::geteuid().as_raw() {
                Account::Same { inode }
            } else {
                Account::Other
            }
        }
        Ok(_) => Account::Other,
        Err(error) if error.kind() == io::ErrorKind::NotFound => Account::Unknown,
        Err(_) => Account::Other,
    }
}

#[derive(Debug, PartialEq)]
struct Owner {
    uid: u32,
    inode: u32,
}

/// With no such connection, the kernel answers with an error, or with a listener on that port.
fn ask_sock_diag(from: SocketAddr, to: SocketAddr) -> Result<Option<Owner>, Errno> {
    let connected = sock_diag::find(from, to)?.filter(|socket| !socket.listens);
    Ok(connected.map(|Socket { uid, inode, .. }| Owner { uid, inode }))
}

/// The same answer by reading the whole table, which takes a thousand times as long.
fn search_proc(from: SocketAddr, to: SocketAddr) -> io::Result<Option<Owner>> {
    let spell = |at: SocketAddr, as_v6: bool| {
        let octets = match at.ip() {
            IpAddr::V4(ip) if as_v6 => ip.to_ipv6_mapped().octets().to_vec(),
            IpAddr::V4(ip) => ip.octets().to_vec(),
            IpAddr::V6(ip) => ip.octets().to_vec(),
        };
        let words = octets.as_chunks().0.iter().copied().map(u32::from_ne_bytes);
        let address: String = words.map(|word| format!("{word:08X}")).collect();
        format!("{address}:{:04X}", at.port())
    };
    let search = |table: &str, as_v6| {
        let pair = format!("{} {}", spell(from, as_v6), spell(to, as_v6));
        let line = table.lines().find(|line| line.contains(&pair))?;
        let mut fields = line.split_whitespace();
        Some(Owner {
            uid: fields.nth(7)?.parse().ok()?,
            inode: fields.nth(1)?.parse().ok()?,
        })
    };
    let v4 = search(&fs::read_to_string("/proc/net/tcp")?, false);
    Ok(v4.or_else(|| search(&fs::read_to_string("/proc/net/tcp6").ok()?, true)))
}

/// Whether a process of our [`family`] holds the socket. When in doubt, it does.
pub fn held_by_our_family(inode: u32) -> bool {
    let socket = format!("socket:[{inode}]");
    // A descriptor or a process may go at any moment. Any other failure hides what it holds.
    let is_doubt = |error: io::Error| error.kind() != io::ErrorKind::NotFound;
    let is_socket = |fd: io::Result<fs::DirEntry>| {
        let target = fd.and_then(|fd| fs::read_link(fd.path()));
        target.map_or_else(is_doubt, |target| target.as_os_str() == &*socket)
    };
    let holds = |pid: &u32| {
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd"));
        descriptors.map_or_else(is_doubt, |mut descriptors| descriptors.any(is_socket))
    };
    family().map_or(true, |family| family.iter().any(holds))
}

/// This process and the watchdogs, with their descendants, and the orphans that are still in a
/// descendant's group or bear a watchdog's mark. The watchdogs bring in what `sapwood eval` starts.
fn family() -> io::Result<HashSet<u32>> {
    let lineage = |entry: fs::DirEntry| {
        let pid: u32 = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        // A zombie holds nothing, and only root may look.
        fields.next().filter(|state| *state != "Z")?;
        let (parent, group): (u32, u32) =
            (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        Some((pid, parent, group))
    };
    let processes: Vec<_> = fs::read_dir("/proc")?
        .flatten()
        .filter_map(lineage)
        .collect();
    let own = std::process::id();
    let leaders = processes.iter().filter(|(pid, _, group)| pid == group);
    let watchdogs = leaders.filter_map(|&(pid, ..)| Some((pid, watched_by(pid)?)));
    let (mut family, marks): (HashSet<_>, Vec<_>) = watchdogs.unzip();
    if !marks.is_empty() {
        let is_marked =
            |&pid: &u32| Mark::of(pid).is_some_and(|mark| marks.contains(&mark)) && is_ours(pid);
        family.extend(processes.iter().map(|(pid, ..)| *pid).filter(is_marked));
    }
    family.insert(own);
    loop {
        let known = family.len();
        for (pid, parent, group) in &processes {
            if family.contains(parent) || *group != own && family.contains(group) {
                family.insert(*pid);
            }
        }
        if family.len() == known {
            return Ok(family);
        }
    }
}

/// The mark that a process looks after, if it is a watchdog.
fn watched_by(pid: u32) -> Option<Mark> {
    let words = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let mut words = words.split(|&byte| byte == 0).skip(3);
    let is_watchdog = words.next()? == WATCHDOG_NAME.as_bytes() && is_ours(pid);
    Mark::parse(str::from_utf8(words.next()?).ok()?).filter(|_| is_watchdog)
}

/// Anybody can take a watchdog's name or its mark. Another account's process must not count for
/// that: its descriptors are hidden, which would put every caller in doubt.
fn is_ours(pid: u32) -> bool {
    let own = rustix::process::geteuid().as_raw();
    fs::metadata(format!("/proc/{pid}")).is_ok_and(|process| process.uid() == own)
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn an_open_socket_has_an_owner_and_a_closed_one_has_none() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let to = listener.local_addr().unwrap();
        let client = TcpStream::connect(to).unwrap();
        let (_accepted, from) = listener.accept().unwrap();

        let Account::Same { inode } = account(from, to) else {
            panic!("our own socket is not ours");
        };
        assert_eq!(search_proc(from, to).unwrap().unwrap().inode, inode);
        assert!(held_by_our_family(inode));

        drop(client);
        assert!(account(from, to) == Account::Other);
    }
}
