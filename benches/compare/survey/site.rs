//! The two nodes, and what each step of a scene does to them.

use std::ops::AddAssign;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http::HeaderMap;
use memchr::memmem;
use reqwest::{Client, RequestBuilder, Response};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::mock::Mock;
use super::scene::{Interface, Step, counted};
use super::stall::Watch;
use super::template::Variables;
use crate::idle::cpu_time;
use crate::support::{Node, PATIENCE, Process, client, line, sapwood, seconds};
use crate::workloads::child;

/// What some steps took, and what they had to do.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub time: Duration,
    pub cpu: Duration,
    pub stall: Duration,
    pub processes: u32,
    pub trips: u32,
    pub bytes: usize,
    /// Spent in the mock servers.
    pub elsewhere: Duration,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, more: Self) {
        self.time += more.time;
        self.cpu += more.cpu;
        self.stall = self.stall.max(more.stall);
        self.processes += more.processes;
        self.trips += more.trips;
        self.bytes += more.bytes;
        self.elsewhere += more.elsewhere;
    }
}

pub struct Site {
    pub variables: Variables,
    /// Home, and its peer.
    nodes: [Node; 2],
    keys: [String; 2],
    mock: Mock,
    client: Client,
    stream: Option<Response>,
}

#[derive(Default)]
struct Answer {
    headers: HeaderMap,
    body: Bytes,
}

impl Site {
    pub async fn start() -> Self {
        let mock = Mock::start().await;
        let url = format!("http://127.0.0.1:{}", mock.port);
        let spec = || {
            (sapwood().set("rate_limit", u32::MAX))
                .set(
                    "model",
                    json!({"provider": "custom", "id": "mock", "base_url": url}),
                )
                .set("embeddings", json!({"url": url, "model": "mock"}))
                .set("outbound_allow", [format!("127.0.0.1:{}", mock.port)])
        };
        // Home dials, so that the link is back as soon as it has restarted.
        let [peer, home] = line([spec(), spec()]).await;
        for node in [&home, &peer] {
            let (dir, program) = (node.dir(), node.command().get_program().to_owned());
            std::fs::create_dir(dir.join("bin")).unwrap();
            symlink(program, dir.join("bin/sapwood")).unwrap();
            symlink("config.json", dir.join("node-config.json")).unwrap();
        }
        let mut variables = Variables::new();
        variables.set("home", home.id);
        variables.set("peer", peer.id);
        variables.set("mock", url);
        variables.set("dir", home.dir().display());
        let driver = std::env::current_exe().unwrap();
        variables.set("child", format!("{} {}", driver.display(), child::FLAG));
        let mut site = Self {
            keys: [home.operator_key().await, peer.operator_key().await],
            nodes: [home, peer],
            client: client(),
            stream: None,
            variables,
            mock,
        };
        for line in [
            "STOP",
            "START",
            "$ sapwood grant ${peer} platform sandbox terminals",
            "@peer until GET /peer/${home}/v1/auth/me",
        ] {
            let step = Step::parse(line);
            site.perform(&step, Interface::Http, false).await.unwrap();
        }
        site
    }

    /// With `watch`, it also measures the stall.
    pub async fn perform(&mut self, step: &Step, via: Interface, watch: bool) -> Result<Cost> {
        let count = self
            .variables
            .number(step.count.as_deref().unwrap_or("1"))?;
        let mut orders = Vec::new();
        for index in 0..count {
            self.variables.set_index(index);
            let action = self.variables.expand(&step.action)?;
            let checks = step.checks.iter().map(|it| self.variables.expand(it));
            orders.push((action, checks.collect::<Result<Vec<_>>>()?));
        }
        let restarts = matches!(&*step.action, "STOP" | "START");
        let watch = (watch && !restarts).then(|| Watch::start(&self.nodes[0]));
        let cpu = |nodes: &[Node; 2]| match restarts {
            true => Duration::ZERO,
            false => {
                nodes
                    .iter()
                    .map(|it| cpu_time(it.process.pid()))
                    .sum::<Duration>()
                    + commands_cpu_time()
            }
        };
        self.mock.take();
        let (before, mut cost) = (cpu(&self.nodes), Cost::default());
        for (action, checks) in orders {
            let done = self.complete(step, via, &action, &checks).await;
            cost += done.with_context(|| format!("{:.90}", step.action))?;
        }
        cost.cpu = cpu(&self.nodes).saturating_sub(before);
        cost.stall = watch.map_or(Duration::ZERO, Watch::longest);
        cost += self.mock.take();
        Ok(cost)
    }

    async fn complete(
        &mut self,
        step: &Step,
        via: Interface,
        action: &str,
        checks: &[String],
    ) -> Result<Cost> {
        let (verb, rest) = action.split_once(' ').unwrap_or((action, ""));
        let started = Instant::now();
        loop {
            let mut cost = Cost {
                trips: 1,
                bytes: rest.len(),
                processes: matches!(verb, "$" | "START").into(),
                ..Cost::default()
            };
            let answer = self.act(step, via, verb, rest, checks).await;
            cost.time = started.elapsed();
            match answer.and_then(|answer| self.check(&answer, checks, &mut cost)) {
                Err(_) if step.until && cost.time < seconds(10) => pause().await,
                outcome => return outcome.map(|()| cost),
            }
        }
    }

    async fn act(
        &mut self,
        step: &Step,
        via: Interface,
        verb: &str,
        rest: &str,
        checks: &[String],
    ) -> Result<Answer> {
        let mut answer = Answer::default();
        match verb {
            "$" => answer.body = shell(&self.nodes[usize::from(step.on_peer)], rest).await?,
            "LET" => {
                let (name, value) = rest.split_once(' ').context("no value")?;
                self.variables.set(name, value);
            }
            "STOP" => self.stop().await?,
            "START" => self.restart().await?,
            "OPEN" => self.stream = Some(self.request(step, via, "GET", rest)?.send().await?),
            "READ" => {
                // The first check names the end.
                let (stream, end) = (self.stream.as_mut().context("no stream")?, &checks[0]);
                let (mut read, mut searched) = (Vec::new(), 0);
                while memmem::find(&read[searched..], end.as_bytes()).is_none() {
                    searched = read.len().saturating_sub(end.len());
                    read.extend_from_slice(&stream.chunk().await?.context("it has ended")?);
                }
                answer.body = read.into();
            }
            method => {
                let mut response = self.request(step, via, method, rest)?.send().await?;
                let status = response.status();
                answer.headers = std::mem::take(response.headers_mut());
                answer.body = response.bytes().await?;
                ensure!(status.is_success(), "{status}: {}", start_of(&answer.body));
            }
        }
        Ok(answer)
    }

    fn request(
        &self,
        step: &Step,
        via: Interface,
        method: &str,
        rest: &str,
    ) -> Result<RequestBuilder> {
        let (target, mut rest) = rest.split_once(' ').unwrap_or((rest, ""));
        let [home, peer] = &self.nodes;
        let (at, url) = match via {
            Interface::Peer if step.is_open_to_peers() => {
                (1, peer.url(&format!("/peer/{}{target}", home.id)))
            }
            _ if !target.starts_with('/') => (0, target.to_owned()),
            _ if step.on_peer => (1, peer.url(target)),
            _ => (0, home.url(target)),
        };
        let mut headers = HeaderMap::new();
        headers.insert("content-type", "application/json".parse()?);
        headers.insert("x-api-key", self.keys[at].parse()?);
        if at == 0 && step.is_open_to_peers() {
            headers.insert("x-initiator", peer.id.to_string().parse()?);
        }
        while rest.starts_with(|first: char| first.is_ascii_uppercase()) {
            let (header, after) = rest.split_once(' ').unwrap_or((rest, ""));
            let (name, value) = header.split_once(':').context("no header")?;
            headers.insert(name.parse::<http::HeaderName>()?, value.parse()?);
            rest = after;
        }
        let request = self.client.request(method.parse()?, url);
        Ok(request.headers(headers).body(rest.to_owned()))
    }

    fn check(&mut self, answer: &Answer, checks: &[String], cost: &mut Cost) -> Result<()> {
        let body = &answer.body;
        cost.bytes += body.len();
        for check in checks {
            let (first, rest) = check.split_once(' ').unwrap_or((check, ""));
            if first == "reads" {
                cost.bytes += self.variables.number(rest)?;
            } else if first == "trips" {
                cost.trips += self.variables.number(rest)? as u32;
            } else if first == "processes" {
                cost.processes += self.variables.number(rest)? as u32;
            } else if let Some(part) = rest.strip_prefix("<- ") {
                let value = part_of(answer, part);
                let value = value.with_context(|| format!("no {part} in {}", start_of(body)))?;
                self.variables.set(first, value);
            } else {
                let (count, text) = counted(check).unzip();
                let found = memmem::find_iter(body, text.unwrap_or(check)).count();
                let holds = match count {
                    Some(count) => found == self.variables.number(count)?,
                    None => found > 0,
                };
                ensure!(holds, "{found} of {check:.80} in {}", start_of(body));
            }
        }
        Ok(())
    }

    async fn stop(&mut self) -> Result<()> {
        let pid = self.nodes[0].process.pid();
        kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::TERM)?;
        let started = Instant::now();
        while !std::fs::read_to_string(format!("/proc/{pid}/stat"))?.contains(") Z") {
            ensure!(started.elapsed() < PATIENCE, "the node goes on");
            pause().await;
        }
        // Its other threads, and so its lock on the state folder, may last a moment longer.
        while std::fs::read_dir(format!("/proc/{pid}/task"))?.count() > 1 {
            pause().await;
        }
        Ok(())
    }

    async fn restart(&mut self) -> Result<()> {
        let home = &mut self.nodes[0];
        let process = Process::spawn(confine(&mut home.command(), home));
        home.process = process;
        let started = Instant::now();
        while self.client.get(home.url("/health")).send().await.is_err() {
            home.process.assert_running();
            ensure!(started.elapsed() < PATIENCE, "the node does not start");
            pause().await;
        }
        Ok(())
    }
}

/// Of the children that have ended. `/proc` has it only in hundredths of a second.
#[allow(unsafe_code)]
fn commands_cpu_time() -> Duration {
    // SAFETY: zeros are a valid `rusage`, and the call writes nothing else.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let microseconds = |time: libc::timeval| time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64;
    Duration::from_micros(microseconds(usage.ru_utime) + microseconds(usage.ru_stime))
}

/// Shorter than the runtime's timers can be.
async fn pause() {
    let sleep = || std::thread::sleep(Duration::from_micros(300));
    tokio::task::spawn_blocking(sleep).await.unwrap();
}

/// Keeps the user's programs and start-up files out of commands and terminals.
fn confine<'a>(command: &'a mut Command, node: &Node) -> &'a mut Command {
    let dir = node.dir();
    (command.current_dir(dir).env_clear())
        .env("HOME", dir)
        .env("PATH", format!("{}/bin:/usr/bin:/bin", dir.display()))
        .envs([
            ("SHELL", "/bin/bash"),
            ("HISTFILE", ""),
            ("LANG", "C.UTF-8"),
        ])
}

async fn shell(node: &Node, rest: &str) -> Result<Bytes> {
    let split = memmem::find(rest.as_bytes(), b" <<< ");
    let (script, input) = split.map_or((rest, ""), |at| (&rest[..at], &rest[at + 5..]));
    let mut command = Command::new("sh");
    confine(command.args(["-ec", script]), node);
    let piped = std::process::Stdio::piped;
    command.stdin(piped()).stdout(piped()).stderr(piped());
    let mut child = tokio::process::Command::from(command).spawn()?;
    let mut stdin = child.stdin.take().unwrap();
    let feed =
        async move { tokio::io::AsyncWriteExt::write_all(&mut stdin, input.as_bytes()).await };
    let (_, output) = tokio::join!(feed, child.wait_with_output());
    let output = output?;
    if !output.status.success() {
        let said = [output.stderr, output.stdout].concat();
        bail!("{}: {}", output.status, start_of(&said));
    }
    Ok(output.stdout.into())
}

fn part_of(answer: &Answer, part: &str) -> Option<String> {
    let text = str::from_utf8(&answer.body).ok()?;
    Some(match part {
        "." => text.trim().into(),
        pointer if pointer.starts_with('/') => {
            let value = text.parse::<Value>().ok()?.pointer_mut(pointer)?.take();
            value.as_str().map_or_else(|| value.to_string(), Into::into)
        }
        header => answer.headers.get(header)?.to_str().ok()?.into(),
    })
}

fn start_of(text: &[u8]) -> String {
    String::from_utf8_lossy(&text[..text.len().min(400)]).into()
}
