//! The node's settings. `docs/configuration.md` describes each key.

mod chains;
mod embeddings;
mod file;
#[cfg(test)]
pub(crate) mod fuzz;
mod hjson;
mod models;
mod oauth;
mod secret;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use etcetera::base_strategy::{BaseStrategy, choose_native_strategy};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

pub use self::chains::{ChainConfig, ChainId, ContractAddress};
pub use self::embeddings::{EmbeddingProvider, Embeddings};
pub(crate) use self::file::read_text;
pub use self::models::{Account, DefaultModel, Price, Provider};
pub use self::oauth::OAuthProvider;
pub use self::secret::Secret;
pub use self::values::{Cidr, HexKey, Program, ServiceConfig, Source, check_service_name};
use crate::access::{Allow, AllowedHost, Endpoint, Target};
use crate::identity::{Identity, PeerId};
use crate::mesh::{GroupPassword, LanRule, LinkUri};

/// The file that is read, if it exists, when none is named.
pub const DEFAULT_FILE: &str = "node-config.json";

/// Declares each key once: its spelling, its field and its default.
macro_rules! settings {
    ($($key:literal => $field:ident: $type:ty = $default:expr,)*) => {
        #[derive(Clone, Debug)]
        pub struct Config {
            $(#[doc = concat!("The `", $key, "` key.")] pub $field: $type,)*
        }

        impl Default for Config {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        impl Config {
            const KEYS: &[&str] = &[$($key,)*];

            /// Takes the value of `key` in. As in Yggdrasil, `null` leaves the default.
            fn read<'de, D: Deserializer<'de>>(&mut self, key: &str, from: D) -> Result<(), D::Error> {
                match key {
                    $($key => if let Some(value) = Option::<$type>::deserialize(from)? {
                        self.$field = value;
                    })*
                    _ => {}
                }
                Ok(())
            }
        }
    };
}

settings! {
    "PrivateKeyPath" => private_key_path: PathBuf = PathBuf::new(),
    "PrivateKey" => private_key: HexKey = HexKey(None),
    "Peers" => peers: Vec<LinkUri> = Vec::new(),
    "InterfacePeers" => interface_peers: BTreeMap<String, Vec<LinkUri>> = BTreeMap::new(),
    "Listen" => listen: Vec<LinkUri> = Vec::new(),
    "AllowedPublicKeys" => allowed_public_keys: Vec<PeerId> = Vec::new(),
    "MulticastInterfaces" => multicast_interfaces: Vec<LanRule> = Vec::new(),
    "GroupPassword" => group_password: GroupPassword = GroupPassword::default(),
    "NodeInfo" => node_info: Map<String, Value> = Map::new(),
    "NodeInfoPrivacy" => node_info_privacy: bool = false,
    "name" => name: String = String::new(),
    "discoverable" => discoverable: bool = true,
    "state_dir" => state_dir: PathBuf = PathBuf::new(),
    "bridge_addr" => bridge_addr: String = "127.0.0.1".into(),
    "api_port" => api_port: u16 = 9002,
    "also_listen" => also_listen: Vec<u16> = Vec::new(),
    "trusted_clients" => trusted_clients: Vec<Cidr> = Vec::new(),
    "allowed_hosts" => allowed_hosts: Vec<String> = Vec::new(),
    "outbound_allow" => outbound_allow: Vec<AllowedHost> = Vec::new(),
    "services" => services: BTreeMap<String, ServiceConfig> = BTreeMap::new(),
    "router_addr" => router_addr: String = String::new(),
    "router_port" => router_port: u16 = 9003,
    "router_allow" => router_allow: Allow = Allow::Anyone,
    "a2a_addr" => a2a_addr: String = String::new(),
    "a2a_port" => a2a_port: u16 = 9004,
    "a2a_allow" => a2a_allow: Allow = Allow::Anyone,
    "inbox_allow" => inbox_allow: Allow = Allow::Anyone,
    "inbox_max_bytes" => inbox_max_bytes: u64 = 1 << 30,
    "max_message_size" => max_message_size: u32 = 16 << 20,
    "tcp_port" => tcp_port: u16 = 7000,
    "max_concurrent_conns" => max_concurrent_conns: u16 = 128,
    "conn_read_timeout_secs" => conn_read_timeout_secs: u32 = 60,
    "conn_idle_timeout_secs" => conn_idle_timeout_secs: u32 = 300,
    "public_url" => public_url: Option<Endpoint> = None,
    "oauth_providers" => oauth_providers: BTreeMap<String, OAuthProvider> = BTreeMap::new(),
    "oauth_return_urls" => oauth_return_urls: Vec<Endpoint> = Vec::new(),
    "database_url" => database_url: Secret = Secret::default(),
    "encryption_key_path" => encryption_key_path: PathBuf = PathBuf::new(),
    "mesh_allow" => mesh_allow: BTreeMap<String, Vec<Target>> = BTreeMap::new(),
    "embeddings" => embeddings: Embeddings = Embeddings::Hub,
    "chains" => chains: BTreeMap<ChainId, ChainConfig> = BTreeMap::new(),
    "max_concurrent_jobs" => max_concurrent_jobs: u16 = 256,
    "work_quota" => work_quota: u32 = 100_000,
    "workflow_max_bytes" => workflow_max_bytes: u64 = 1 << 30,
    "history_secs" => history_secs: u32 = 90 * 86_400,
    "rate_limit" => rate_limit: u32 = 120,
    "model" => model: Option<DefaultModel> = None,
    "providers" => providers: BTreeMap<Provider, Account> = BTreeMap::new(),
    "prices" => prices: BTreeMap<String, Price> = BTreeMap::new(),
    "model_timeout_secs" => model_timeout_secs: u32 = 300,
}

/// A config with what was found amiss in its file.
pub struct Loaded {
    pub config: Config,
    pub warnings: Vec<String>,
}

impl Config {
    /// Reads the named file, or else [`DEFAULT_FILE`] if there is one, or else gives the defaults.
    pub fn load(named: Option<&Path>) -> anyhow::Result<Loaded> {
        let default = Path::new(DEFAULT_FILE);
        let path = named.or_else(|| default.symlink_metadata().is_ok().then_some(default));
        let mut loaded = match path {
            Some(path) => file::read(path)?,
            None => Loaded {
                config: Self::default(),
                warnings: Vec::new(),
            },
        };
        if loaded.config.state_dir.as_os_str().is_empty() {
            loaded.config.state_dir = match path {
                Some(path) => path.with_file_name("sapwood-state"),
                None => choose_native_strategy()
                    .context("no home folder to keep state in: set `state_dir` in a config file")?
                    .data_dir()
                    .join("sapwood"),
            };
        }
        Ok(loaded)
    }

    /// The key that the config names, if it names one.
    pub fn identity(&self) -> anyhow::Result<Option<Identity>> {
        if self.private_key_path.as_os_str().is_empty() {
            return Ok(self.private_key.0.clone());
        }
        read_key_file(&self.private_key_path).map(Some)
    }

    /// Those of `Peers`, and then those of `InterfacePeers`.
    pub fn all_peers(&self) -> Vec<LinkUri> {
        let bound = self
            .interface_peers
            .iter()
            .flat_map(|(interface, uris)| uris.iter().map(|uri| uri.clone().through(interface)));
        self.peers.iter().cloned().chain(bound).collect()
    }

    /// Where the external router takes calls, if there is one.
    pub fn router(&self) -> anyhow::Result<Option<Endpoint>> {
        sidecar(&self.router_addr, self.router_port)
    }

    /// The external A2A server, if there is one.
    pub fn a2a(&self) -> anyhow::Result<Option<Endpoint>> {
        sidecar(&self.a2a_addr, self.a2a_port)
    }

    /// How long the record of finished work is kept, unless that is for good.
    pub fn history(&self) -> Option<Duration> {
        Some(Duration::from_secs(self.history_secs.into())).filter(|it| !it.is_zero())
    }

    /// `bridge_addr` as a resolver takes it: AXL's files put an IPv6 address in brackets.
    pub fn bridge_host(&self) -> &str {
        self.bridge_addr.trim_matches(['[', ']'])
    }

    /// In AXL's files, a zero or an empty address stands for the default.
    fn fill_blanks(&mut self) {
        fn fill<T: Default + PartialEq>(value: &mut T, default: T) {
            if *value == T::default() {
                *value = default;
            }
        }
        let default = Self::default();
        macro_rules! fill {
            ($($field:ident),*) => { $(fill(&mut self.$field, default.$field);)* };
        }
        fill!(bridge_addr, api_port, router_port, a2a_port, tcp_port);
        fill!(max_message_size, max_concurrent_conns);
        fill!(conn_read_timeout_secs, conn_idle_timeout_secs);
        fill!(model_timeout_secs);
    }

    /// Checks what the type of `key` alone does not.
    fn check(&self, key: &str) -> anyhow::Result<()> {
        match key {
            "PrivateKeyPath" => self.identity().map(drop),
            "router_addr" => self.router().map(drop),
            "a2a_addr" => self.a2a().map(drop),
            "bridge_addr" if !values::is_host(self.bridge_host()) => {
                bail!("expected an IP address or a host name, with no scheme or port")
            }
            "services" => Ok(self
                .services
                .keys()
                .try_for_each(|name| values::check_service_name(name))?),
            _ => Ok(()),
        }
    }
}

/// Reads an ed25519 key from a PEM file.
pub fn read_key_file(path: &Path) -> anyhow::Result<Identity> {
    let text = file::read_text(path)?;
    Identity::from_pem(&text).with_context(|| path.display().to_string())
}

/// Joins AXL's pair of keys, such as `router_addr` and `router_port`. A port in the address wins.
fn sidecar(address: &str, port: u16) -> anyhow::Result<Option<Endpoint>> {
    if address.is_empty() {
        return Ok(None);
    }
    let scheme = if address.contains("://") {
        ""
    } else {
        "http://"
    };
    let address = format!("{scheme}{address}");
    let mut url = address.parse::<Endpoint>()?.url().clone();
    if address.parse::<http::Uri>()?.port().is_none() {
        let _ = url.set_port(Some(port));
    }
    Ok(Some(url.as_str().parse()?))
}
