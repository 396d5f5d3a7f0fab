//! Whose program has the node's port. While the node is down, any account can take it.

use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::bail;

/// Fails if an account that cannot read the state folder listens at `url`. Only Linux can tell.
pub fn check(url: &str, state: &Path) -> anyhow::Result<()> {
    let targets = url.parse::<url::Url>()?.socket_addrs(|| None);
    let targets = targets.unwrap_or_default();
    let is_target = |at: SocketAddr| {
        let takes = |ip| at.ip().is_unspecified() || at.ip() == ip;
        (targets.iter()).any(|target| target.port() == at.port() && takes(target.ip()))
    };
    let own = rustix::process::geteuid().as_raw();
    let entitled = [0, own, state.metadata()?.uid()];
    // The tables are for a node that is down, for naming a stranger, and for a kernel that has
    // nothing quicker.
    #[cfg(target_os = "linux")]
    {
        let account = |&target| crate::access::sock_diag::listening_account(target);
        let is_entitled = |uid: Option<u32>| uid.is_some_and(|uid| entitled.contains(&uid));
        if targets.iter().map(account).all(is_entitled) {
            return Ok(());
        }
    }
    for table in ["/proc/net/tcp", "/proc/net/tcp6"] {
        let table = fs::read_to_string(table).unwrap_or_default();
        let mut listeners = table.lines().filter_map(listener);
        if let Some((_, uid)) =
            listeners.find(|(at, uid)| is_target(*at) && !entitled.contains(uid))
        {
            bail!(
                "the program at {url} belongs to another account (uid {uid}), so it was not sent \
                 the operator's key: give this node another `api_port`"
            );
        }
    }
    Ok(())
}

/// The address and the owner in a row of the kernel's table, if its socket listens.
fn listener(row: &str) -> Option<(SocketAddr, u32)> {
    let fields: Vec<_> = row.split_whitespace().take(8).collect();
    let [_, local, _, "0A", _, _, _, uid] = fields[..] else {
        return None;
    };
    let (address, port) = local.split_once(':')?;
    let words = hex::decode(address).ok()?;
    let words = words.as_chunks::<4>().0.iter();
    let octets = Vec::from_iter(words.flat_map(|word| u32::from_be_bytes(*word).to_ne_bytes()));
    let ip = match <[u8; 4]>::try_from(&octets[..]) {
        Ok(v4) => IpAddr::from(v4),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(&octets[..]).ok()?),
    };
    let port = u16::from_str_radix(port, 16).ok()?;
    Some(((ip.to_canonical(), port).into(), uid.parse().ok()?))
}
