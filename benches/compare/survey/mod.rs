//! Times every feature through each interface, and ranks the rows by how far they are from what the
//! job needs.
//!
//! The rows are in `scenes/`, in the notation of [`scene`]. All scenes are played in order on one
//! pair of nodes with small inputs, and then on a new pair with large ones. A wrong answer fails
//! the run.
//!
//! | Column | Method |
//! |---|---|
//! | Time | The fastest of 2 to 9 tries |
//! | Need | For each request, a bare round trip on that interface; for each command, that of `sapwood --version` too. For each byte that is sent, received or has to be searched, the time in which the node reads a byte of JSON that it ignores. Calls to the mock servers count likewise, with the time that those take |
//! | CPU | Of both nodes and the commands, without terminals, in the try that used least |
//! | Stall | The longest that the node's thread worked while a health call waited, in the second try |

mod mock;
mod scene;
mod site;
mod stall;
mod template;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::plan::{Group, Plan};
use scene::{Interface, Item, Row, Step};
use site::{Cost, Site};

pub const SCENES: [&str; 6] = ["bridge", "agents", "work", "sandbox", "terminals", "node"];
const SIZES: [&str; 2] = ["small", "large"];
const TRIES: usize = 9;
/// No third or later try starts after this long.
const ROW_LENGTH: Duration = Duration::from_millis(80);
/// A quicker row cannot stall the node for long enough to measure.
const SHORTEST_STALL: Duration = Duration::from_millis(2);

pub async fn measure(plan: &Plan) {
    if !plan.includes(Group::Survey) {
        return;
    }
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("benches/compare/survey/scenes");
    let chosen = |name: &&str| plan.scenes.is_empty() || plan.scenes.iter().any(|it| it == name);
    let (mut findings, mut failures) = (Vec::new(), 0);
    for (size, size_name) in SIZES.into_iter().enumerate() {
        let mut site = Site::start().await;
        let floor = Floor::measure(&mut site).await.unwrap();
        for name in SCENES.into_iter().filter(chosen) {
            let started = Instant::now();
            let text = std::fs::read_to_string(folder.join(name).with_extension("txt")).unwrap();
            for item in scene::parse(&text, size) {
                match play(&mut site, &item, size_name, &floor).await {
                    Ok(found) => findings.extend(found),
                    Err(error) => {
                        eprintln!("{name}, {size_name}: {error:#}");
                        failures += 1;
                    }
                }
            }
            eprintln!("  {name}, {size_name}: {:.1?}", started.elapsed());
        }
    }
    print(findings);
    assert_eq!(failures, 0, "some answers were wrong");
}

struct Finding {
    name: String,
    size: &'static str,
    interface: Interface,
    cost: Cost,
    need: Duration,
}

async fn play(
    site: &mut Site,
    item: &Item,
    size: &'static str,
    floor: &Floor,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    match item {
        Item::SetUp(step) => drop(site.perform(step, step.set_up_interface(), false).await?),
        Item::Row(row) => {
            for interface in row.interfaces() {
                let cost = best(site, row, interface).await;
                let cost = cost.with_context(|| format!("{}, {interface}", row.name))?;
                findings.push(Finding {
                    name: site.variables.expand(&row.name)?,
                    need: floor.need(&cost, interface),
                    size,
                    interface,
                    cost,
                });
            }
        }
    }
    Ok(findings)
}

async fn best(site: &mut Site, row: &Row, interface: Interface) -> Result<Cost> {
    let (started, mut tries) = (Instant::now(), Vec::<Cost>::new());
    while tries.len() < 2 || tries.len() < TRIES && started.elapsed() < ROW_LENGTH {
        let watch = matches!(&tries[..], [first] if first.time > SHORTEST_STALL);
        let mut total = Cost::default();
        for step in row.steps_on(interface) {
            let cost = site.perform(step, interface, watch && step.timed).await?;
            if step.timed {
                total += cost;
            }
        }
        tries.push(total);
    }
    Ok(Cost {
        cpu: tries.iter().map(|it| it.cpu).min().unwrap(),
        stall: tries[1].stall,
        ..*tries.iter().min_by_key(|it| it.time).unwrap()
    })
}

/// The least that anything costs.
struct Floor {
    process: Duration,
    http: Link,
    peer: Link,
}

struct Link {
    trip: Duration,
    seconds_per_byte: f64,
}

impl Floor {
    async fn measure(site: &mut Site) -> Result<Self> {
        let mut fastest = async |line: &str, interface| {
            let (step, mut costs) = (Step::parse(line), Vec::new());
            for _ in 0..2 * TRIES {
                costs.push(site.perform(&step, interface, false).await?);
            }
            anyhow::Ok(costs.into_iter().min_by_key(|it| it.time).unwrap())
        };
        let process = fastest("$ sapwood --version", Interface::Cli).await?.time;
        let padded = r#"POST /api/platform/initEnv {"templateSchema": "slack_base",
            "ignored": [${each 4000 {"id": ${i}, "text": "${text 200}"}}]}"#;
        let mut link = async |interface| {
            let trip = fastest("GET /v1/auth/me", interface).await?.time;
            let bulk = fastest(padded, interface).await?;
            let seconds_per_byte = bulk.time.as_secs_f64() / bulk.bytes as f64;
            let rate = 1e-6 / seconds_per_byte;
            eprintln!("{interface}: {trip:.0?} and {rate:.0} MB/s");
            anyhow::Ok(Link {
                trip,
                seconds_per_byte,
            })
        };
        eprintln!("A process: {process:.1?}");
        Ok(Self {
            process,
            http: link(Interface::Http).await?,
            peer: link(Interface::Peer).await?,
        })
    }

    fn need(&self, cost: &Cost, interface: Interface) -> Duration {
        let link = match interface {
            Interface::Peer => &self.peer,
            Interface::Http | Interface::Cli => &self.http,
        };
        self.process * cost.processes
            + link.trip * cost.trips
            + Duration::from_secs_f64(link.seconds_per_byte * cost.bytes as f64)
            + cost.elsewhere
    }
}

fn print(mut findings: Vec<Finding>) {
    findings.sort_by_key(|it| std::cmp::Reverse(it.cost.time.saturating_sub(it.need)));
    println!("\n| Survey, in ms | Input | Interface | Time | Need | Ratio | CPU | Stall |");
    println!("|---|---|---|--:|--:|--:|--:|--:|");
    for found in findings {
        let Cost {
            time, cpu, stall, ..
        } = found.cost;
        let ratio = time.div_duration_f64(found.need);
        let [time, need, cpu, stall] =
            [time, found.need, cpu, stall].map(|it| it.as_secs_f64() * 1e3);
        println!(
            "| {} | {} | {} | {time:.2} | {need:.2} | {ratio:.1}x | {cpu:.2} | {stall:.0} |",
            found.name, found.size, found.interface
        );
    }
}
