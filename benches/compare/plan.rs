//! What to measure: the rows, and the options that choose among them.

use std::fmt;

use clap::{Parser, ValueEnum};

/// Measures Sapwood beside AXL, a Yggdrasil tunnel and dumbpipe. Lists are separated by commas.
#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
pub struct Plan {
    /// The rows to measure
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "calls,messages,first,idle,events,stdio,results,streams,contention,paths,topics,chatter,workflows,schedules,sandbox,recall,runs,lists,terminals,survey"
    )]
    only: Vec<Group>,
    /// The contenders
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "sapwood,axl,tunnel,dumbpipe,tcp"
    )]
    pub with: Vec<Contender>,
    /// The way between the two nodes
    #[arg(long, value_delimiter = ',', default_value = "direct,relay")]
    pub path: Vec<Path>,
    /// How the far node reaches nginx
    #[arg(long, value_delimiter = ',', default_value = "service,router")]
    backend: Vec<Backend>,
    /// How messages are read
    #[arg(long, value_delimiter = ',', default_value = "polling,waiting")]
    reader: Vec<Reader>,
    /// The length of each timed run
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=30))]
    pub seconds: u64,
    /// How long the traffic of an idle mesh is counted. 900 takes in its rarest regular exchange
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..))]
    pub idle_seconds: u64,
    /// How many memories `recall` searches
    #[cfg(feature = "platform")]
    #[arg(long, default_value = "100000")]
    pub memories: std::num::NonZeroUsize,
    /// The scenes of `survey` to play, if not all
    #[cfg(all(feature = "platform", feature = "sandbox", feature = "terminals"))]
    #[arg(long, value_delimiter = ',', value_parser = crate::survey::SCENES)]
    pub scenes: Vec<String>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Group {
    /// `latency` and `rate`
    Calls,
    /// MCP calls, one at a time
    Latency,
    /// MCP calls on 32 connections
    Rate,
    /// `bulk` and `small`
    Messages,
    /// 8 MiB messages
    Bulk,
    /// 256-byte messages
    Small,
    /// The first call to a peer
    First,
    /// Memory and wake-ups at rest
    Idle,
    /// The delay of each event of a slow stream
    Events,
    /// Calls to a stdio server
    Stdio,
    /// Results of 1 KB to 16 MB
    Results,
    /// Memory with 1,000 open streams
    Streams,
    /// Small calls beside a bulk transfer to another peer
    Contention,
    /// Bulk and calls on slow and lossy paths, beside plain TCP
    Paths,
    /// Latency and rate of a topic, among 2 and 30 Sapwood nodes
    Topics,
    /// Traffic on the links of 30 Sapwood nodes at rest
    Chatter,
    /// Starting shells, ending turns, and the cost of 100 terminals
    Terminals,
    /// Durable workflow steps, beside LangGraph
    Workflows,
    /// What 10,000 waiting schedules cost
    Schedules,
    /// A test cycle in a sandbox, and the memory of 10,000 environments
    Sandbox,
    /// Searching, listing and counting an agent's memories
    Recall,
    /// What an agent's run adds to its model, and memory with 1,000 at once
    Runs,
    /// The platform's lists at 100,000 rows
    Lists,
    /// Every feature through each interface, ranked against what the job needs
    Survey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub enum Contender {
    Sapwood,
    Axl,
    Tunnel,
    Dumbpipe,
    Tcp,
}

impl Contender {
    /// Whether it joins two ends and no more, and so is only in the first table.
    pub fn is_pipe(self) -> bool {
        matches!(self, Self::Dumbpipe | Self::Tcp)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub enum Path {
    Direct,
    Relay,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, ValueEnum)]
pub enum Backend {
    Service,
    Router,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, ValueEnum)]
pub enum Reader {
    Polling,
    Waiting,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Row {
    Latency(Backend),
    Rate(Backend),
    Bulk(Reader),
    Small(Reader),
    First,
    Memory,
    WakeUps,
}

impl Row {
    /// The row that stands for this one with a contender that lacks some of Sapwood's choices.
    pub fn for_contender(self, contender: Contender) -> Option<Self> {
        let backend = match contender {
            Contender::Sapwood => return Some(self),
            Contender::Axl => Backend::Router,
            _ => Backend::Service,
        };
        match self {
            Self::Latency(_) => Some(Self::Latency(backend)),
            Self::Rate(_) => Some(Self::Rate(backend)),
            Self::Bulk(_) => Some(Self::Bulk(Reader::Polling)),
            Self::Small(_) => (contender == Contender::Axl).then_some(Self::Small(Reader::Polling)),
            Self::First => Some(self),
            Self::Memory | Self::WakeUps => (contender != Contender::Tcp).then_some(self),
        }
    }

    fn is_in(self, group: Group) -> bool {
        matches!(
            (self, group),
            (Self::Latency(_), Group::Latency | Group::Calls)
                | (Self::Rate(_), Group::Rate | Group::Calls)
                | (Self::Bulk(_), Group::Bulk | Group::Messages)
                | (Self::Small(_), Group::Small | Group::Messages)
                | (Self::First, Group::First)
                | (Self::Memory | Self::WakeUps, Group::Idle)
        )
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Latency(_) => "MCP call, one at a time",
            Self::Rate(_) => "MCP calls, 32 connections",
            Self::Bulk(_) => "8 MiB messages",
            Self::Small(_) => "256-byte message",
            Self::First => "First call to a peer",
            Self::Memory => "Idle memory",
            Self::WakeUps => "Idle wake-ups",
        })?;
        f.write_str(match self {
            Self::Latency(Backend::Service) | Self::Rate(Backend::Service) => " (service)",
            Self::Latency(Backend::Router) | Self::Rate(Backend::Router) => " (router)",
            Self::Bulk(Reader::Polling) | Self::Small(Reader::Polling) => " (polling)",
            Self::Bulk(Reader::Waiting) | Self::Small(Reader::Waiting) => " (waiting)",
            Self::First | Self::Memory | Self::WakeUps => "",
        })
    }
}

impl Plan {
    pub fn rows(&self) -> Vec<Row> {
        let (backends, readers) = (self.backend.iter().copied(), self.reader.iter().copied());
        (backends.clone().map(Row::Latency))
            .chain(backends.map(Row::Rate))
            .chain(readers.clone().map(Row::Bulk))
            .chain(readers.map(Row::Small))
            .chain([Row::First, Row::Memory, Row::WakeUps])
            .filter(|row| self.only.iter().any(|&group| row.is_in(group)))
            .collect()
    }

    pub fn selects(&self, group: Group) -> bool {
        self.only.contains(&group)
    }

    /// Whether to measure a group that only Sapwood has.
    pub fn includes(&self, group: Group) -> bool {
        self.only.contains(&group) && self.with.contains(&Contender::Sapwood)
    }

    pub fn missing_tools(&self) -> Vec<&'static str> {
        let axl = self.with.contains(&Contender::Axl);
        let tunnel = self.with.contains(&Contender::Tunnel);
        let dumbpipe = self.with.contains(&Contender::Dumbpipe);
        let networks = tunnel || self.with.iter().any(|it| it.is_pipe());
        let unset = |variable| std::env::var_os(variable).is_none();
        let absent = |program| {
            let path = std::env::var_os("PATH").unwrap_or_default();
            !std::env::split_paths(&path).any(|dir| dir.join(program).is_file())
        };
        let not_root = !rustix::process::geteuid().is_root();
        let paths = self.includes(Group::Paths);
        [
            (
                paths && (not_root || absent("ip") || absent("iperf3") || unset("YGGDRASIL_BIN")),
                "root, ip, iperf3 and YGGDRASIL_BIN, for the paths",
            ),
            (absent("nginx"), "nginx (Debian package nginx-light)"),
            (absent("wrk"), "wrk"),
            (absent("curl"), "curl"),
            (axl && unset("AXL_BIN"), "AXL_BIN, the path of an AXL node"),
            (networks && absent("iperf3"), "iperf3"),
            (networks && absent("ip"), "ip (iproute2)"),
            (networks && not_root, "root, to make network namespaces"),
            (
                dumbpipe && unset("DUMBPIPE_BIN"),
                "DUMBPIPE_BIN, the path of dumbpipe (`cargo install dumbpipe`)",
            ),
            (
                tunnel && unset("YGGDRASIL_BIN"),
                "YGGDRASIL_BIN, for the tunnel (scripts/unpack-yggdrasil gets one)",
            ),
        ]
        .into_iter()
        .filter_map(|(missing, tool)| missing.then_some(tool))
        .collect()
    }
}
