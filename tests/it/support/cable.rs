//! A cable between two namespaces that delays, loses and queues packets as a real path does.
//!
//! It is two TUN devices and a thread, so it needs no netem in the kernel.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::Namespace;
use super::namespace::ip;

const MTU: usize = 1500;
/// What the bottleneck queues before it drops new packets, as a home router might.
const BUFFER: Duration = Duration::from_millis(100);
/// How soon an idle thread sees that its cable is gone.
const LONGEST_SLEEP: Duration = Duration::from_millis(50);

/// What a cable does to packets, in each direction.
#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    pub round_trip: Duration,
    /// The chance that a packet is lost.
    pub loss: f64,
    pub megabits: f64,
}

impl Conditions {
    pub const PERFECT: Self = Self {
        round_trip: Duration::ZERO,
        loss: 0.0,
        megabits: f64::INFINITY,
    };
    /// What each impairment starts from. With no delay and no limit, rates and round trips would
    /// be those of the machine's scheduler.
    pub const SOUND: Self = Self {
        round_trip: Duration::from_millis(10),
        loss: 0.0,
        megabits: 100.0,
    };
    pub const DELAYED: Self = Self {
        round_trip: Duration::from_millis(50),
        ..Self::SOUND
    };
    pub const LOSSY: Self = Self {
        loss: 0.01,
        ..Self::SOUND
    };
    pub const NARROW: Self = Self {
        megabits: 20.0,
        ..Self::SOUND
    };
    pub const DELAYED_LOSSY_AND_NARROW: Self = Self {
        round_trip: Self::DELAYED.round_trip,
        loss: Self::LOSSY.loss,
        megabits: Self::NARROW.megabits,
    };
}

pub struct Cable {
    /// The address of each end.
    pub addresses: [Ipv4Addr; 2],
    state: Arc<State>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct State {
    cut: AtomicBool,
    removed: AtomicBool,
    carried: AtomicUsize,
}

impl Cable {
    /// Cables that meet in a namespace need different numbers. The number also seeds the losses.
    pub fn lay(number: u8, ends: [&Namespace; 2], conditions: Conditions) -> Self {
        // From a block reserved for benchmarks.
        let addresses = [1, 2].map(|host| Ipv4Addr::new(198, 18, number, host));
        let devices = [0, 1].map(|end| {
            let _inside = ends[end].enter();
            let name = format!("cable{number}");
            let device = open_tun(&name).expect("a cable needs root and /dev/net/tun");
            ip(&format!("address add {}/24 dev {name}", addresses[end]));
            ip(&format!("link set {name} mtu {MTU} txqueuelen 10000 up"));
            device
        });
        let state = Arc::new(State::default());
        let shared = state.clone();
        let carry = move || carry(&devices, conditions, number.into(), &shared);
        Self {
            addresses,
            state,
            thread: Some(std::thread::spawn(carry)),
        }
    }

    /// Packets vanish from now on, and neither end is told.
    pub fn cut(&self) {
        self.state.cut.store(true, Relaxed);
    }

    pub fn mend(&self) {
        self.state.cut.store(false, Relaxed);
    }

    /// The bytes delivered so far, in both directions.
    pub fn carried(&self) -> usize {
        self.state.carried.load(Relaxed)
    }
}

impl Drop for Cable {
    fn drop(&mut self) {
        self.state.removed.store(true, Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// One direction of a cable.
struct Strand {
    conditions: Conditions,
    rng: SmallRng,
    /// When the bottleneck will have sent all that it has queued.
    free_at: Instant,
    /// Packets, with their times of arrival.
    on_the_way: VecDeque<(Instant, Vec<u8>)>,
}

impl Strand {
    fn accept(&mut self, now: Instant, packet: &[u8]) {
        if self.free_at > now + BUFFER {
            return;
        }
        let seconds = packet.len() as f64 * 8.0 / (self.conditions.megabits * 1e6);
        self.free_at = self.free_at.max(now) + Duration::from_secs_f64(seconds);
        if !self.rng.random_bool(self.conditions.loss) {
            let arrival = self.free_at + self.conditions.round_trip / 2;
            self.on_the_way.push_back((arrival, packet.to_vec()));
        }
    }
}

fn carry(devices: &[File; 2], conditions: Conditions, seed: u64, state: &State) {
    let mut strands = [0, 1].map(|direction| Strand {
        conditions,
        rng: SmallRng::seed_from_u64(2 * seed + direction),
        free_at: Instant::now(),
        on_the_way: VecDeque::new(),
    });
    let mut buffer = [0; MTU];
    while !state.removed.load(Relaxed) {
        let mut wake_at = Instant::now() + LONGEST_SLEEP;
        for (from, strand) in strands.iter_mut().enumerate() {
            while let Ok(length) = (&devices[from]).read(&mut buffer) {
                strand.accept(Instant::now(), &buffer[..length]);
            }
            let (now, packets) = (Instant::now(), &mut strand.on_the_way);
            while let Some((_, packet)) = packets.pop_front_if(|(arrival, _)| *arrival <= now) {
                if !state.cut.load(Relaxed) {
                    let written = (&devices[1 - from]).write(&packet);
                    state.carried.fetch_add(written.unwrap_or(0), Relaxed);
                }
            }
            wake_at = wake_at.min(packets.front().map_or(wake_at, |(arrival, _)| *arrival));
        }
        let pause = Timespec::try_from(wake_at.saturating_duration_since(Instant::now()));
        let mut readable = [0, 1].map(|end| PollFd::new(&devices[end], PollFlags::IN));
        let _ = poll(&mut readable, Some(&pause.unwrap()));
    }
}

/// Makes a device in this thread's namespace, which lasts until the file is closed.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn open_tun(name: &str) -> io::Result<File> {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;

    let mut options = File::options();
    options.read(true).write(true);
    let file = options
        .custom_flags(libc::O_NONBLOCK)
        .open("/dev/net/tun")?;
    // SAFETY: all zeros is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    for (to, from) in request.ifr_name.iter_mut().zip(name.bytes()) {
        *to = from as libc::c_char;
    }
    request.ifr_ifru.ifru_flags = (libc::IFF_TUN | libc::IFF_NO_PI) as libc::c_short;
    // SAFETY: TUNSETIFF takes an `ifreq`, and this one outlives the call.
    match unsafe { libc::ioctl(file.as_raw_fd(), libc::TUNSETIFF, &raw mut request) } {
        0 => Ok(file),
        _ => Err(io::Error::last_os_error()),
    }
}

#[cfg(not(target_os = "linux"))]
fn open_tun(_: &str) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}
