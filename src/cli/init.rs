//! `sapwood init`: a first config, and how another machine joins.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, bail};
use nix::ifaddrs::getifaddrs;
use nix::net::if_::InterfaceFlags;
use serde_json::json;

use super::output;
use crate::config::{Config, DEFAULT_FILE};
use crate::mesh::LinkUri;
use crate::store::StateDir;

const USUAL: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::UNSPECIFIED), 9001);

#[derive(clap::Args)]
pub struct Init {
    /// Join the node that printed this URI
    #[arg(long, value_name = "URI")]
    peer: Option<String>,

    /// Take links here [default: 0.0.0.0:9001, and with --peer nowhere]
    #[arg(long, value_name = "IP:PORT")]
    listen: Option<SocketAddr>,

    /// What peers see this node as [default: the machine's name]
    #[arg(long)]
    name: Option<String>,

    /// The bridge's port on 127.0.0.1
    #[arg(long, value_name = "PORT", default_value_t = 9002)]
    api_port: u16,
}

impl Init {
    pub fn run(self, named: Option<&Path>, json: bool) -> anyhow::Result<()> {
        if let Some(peer) = &self.peer {
            peer.parse::<LinkUri>()?.check_as_peer()?;
        }
        let listen = self.listen.or(self.peer.is_none().then_some(USUAL));
        // Without it, anyone who can reach the port would be on the mesh.
        let password = hex::encode(rand::random::<[u8; 16]>());
        let machine = || {
            rustix::system::uname()
                .nodename()
                .to_string_lossy()
                .into_owned()
        };
        let config = json!({
            "name": self.name.unwrap_or_else(machine),
            "Peers": self.peer.as_slice(),
            "Listen": listen.map(|at| format!("tls://{at}?password={password}")).as_slice(),
            "api_port": self.api_port,
        });
        let path = named.unwrap_or(Path::new(DEFAULT_FILE));
        create(path, &format!("{config:#}\n"))?;
        let id = StateDir::open(&Config::load(Some(path))?.config)?
            .identity()
            .id();

        let places = listen.into_iter().flat_map(reachable_at);
        let uris = places.map(|at| format!("tls://{at}?key={id}&password={password}"));
        let uris: Vec<_> = uris.collect();
        if json {
            return output::json(&json!({ "config": path, "public_key": id, "join": uris }));
        }
        let flag = named.map_or_else(String::new, |path| format!(" --config {path:?}"));
        output::line(format_args!(
            "Wrote {}. This node is\n\n  {id}\n\nStart it with\n\n  sapwood{flag}",
            path.display()
        ))?;
        if !uris.is_empty() {
            output::line("\nOn another machine, join it by an address that it can reach:\n")?;
        }
        (uris.iter())
            .try_for_each(|uri| output::line(format_args!("  sapwood init --peer '{uri}'")))
    }
}

/// Only its owner can read it, as it holds passwords.
fn create(path: &Path, text: &str) -> anyhow::Result<()> {
    let name = path.display();
    let mut options = File::options();
    match options.write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{name} exists already. To link its node to another, run `sapwood peer add URI`")
        }
        file => file.and_then(|mut file| file.write_all(text.as_bytes())),
    }
    .with_context(|| format!("cannot write {name}"))
}

/// The addresses of a listener, as other machines would write them.
fn reachable_at(listener: SocketAddr) -> Vec<SocketAddr> {
    if !listener.ip().is_unspecified() {
        return vec![listener];
    }
    let interfaces = getifaddrs().into_iter().flatten();
    let mut addresses: Vec<IpAddr> = interfaces
        .filter(|it| it.flags.contains(InterfaceFlags::IFF_RUNNING))
        .filter_map(
            |it| match (it.address?.as_sockaddr_in(), it.address?.as_sockaddr_in6()) {
                (Some(v4), _) => Some(v4.ip().into()),
                (_, Some(v6)) if listener.is_ipv6() && !v6.ip().is_unicast_link_local() => {
                    Some(v6.ip().into())
                }
                _ => None,
            },
        )
        .filter(|ip: &IpAddr| !ip.is_loopback())
        .collect();
    if addresses.is_empty() {
        addresses.push(Ipv4Addr::LOCALHOST.into());
    }
    Vec::from_iter(addresses.into_iter().map(|ip| (ip, listener.port()).into()))
}
