//! The figures of a run, as Markdown tables.

use std::collections::HashMap;

use crate::plan::{Contender, Path, Plan, Row};

/// Figures in the unit that [`show`] gives their row.
#[derive(Default)]
pub struct Report(HashMap<(Path, Contender, Row), f64>);

impl Report {
    pub fn add(&mut self, path: Path, contender: Contender, row: Row, figure: f64) {
        eprintln!("  {row}: {}", show(row, figure));
        self.0.insert((path, contender, row), figure);
    }

    pub fn get(&self, path: Path, contender: Contender, row: Row) -> Option<f64> {
        let row = row.for_contender(contender)?;
        self.0.get(&(path, contender, row)).copied()
    }

    /// How many times better Sapwood is than `rival`.
    fn ratio(&self, path: Path, rival: Contender, row: Row) -> Option<f64> {
        let ours = self.get(path, Contender::Sapwood, row)?;
        let theirs = self.get(path, rival, row)?;
        let ratio = match row {
            Row::Rate(_) | Row::Bulk(_) => ours / theirs,
            _ => theirs / ours,
        };
        ratio.is_finite().then_some(ratio)
    }

    pub fn print(&self, plan: &Plan) {
        for &path in plan.path.iter().filter(|_| !plan.rows().is_empty()) {
            let title = match path {
                Path::Direct => "Direct",
                Path::Relay => "Through one relay",
            };
            let present = |it: &&Contender| path == Path::Direct || !it.is_pipe();
            let contenders: Vec<_> = plan.with.iter().filter(present).collect();
            let names: String = contenders.iter().map(|it| format!(" {it:?} |")).collect();
            println!("\n| {title} |{names} Targets |");
            println!("|---|{}---|", "--:|".repeat(contenders.len()));
            for row in plan.rows() {
                let cells = contenders.iter().map(|&&it| self.cell(path, it, row));
                let cells: Vec<_> = cells.map(Option::unwrap_or_default).collect();
                let verdicts = self.verdicts(path, row).join(", ");
                println!("| {row} | {} | {verdicts} |", cells.join(" | "));
            }
        }
    }

    /// A figure, and after a rival's how many times better Sapwood is.
    fn cell(&self, path: Path, contender: Contender, row: Row) -> Option<String> {
        let figure = show(row, self.get(path, contender, row)?);
        Some(match self.ratio(path, contender, row) {
            Some(ratio) if contender != Contender::Sapwood => format!("{figure} ({ratio:.2}x)"),
            _ => figure,
        })
    }

    fn verdicts(&self, path: Path, row: Row) -> Vec<String> {
        use Contender::{Axl, Dumbpipe, Tunnel};
        let targets: &[(Contender, f64)] = match (path, row) {
            (Path::Relay, _) | (_, Row::First | Row::WakeUps) => &[],
            (_, Row::Latency(_)) => &[(Axl, 20.0), (Dumbpipe, 1.0)],
            (_, Row::Rate(_) | Row::Bulk(_)) => &[(Tunnel, 2.0), (Dumbpipe, 2.0)],
            (_, Row::Small(_)) => &[(Axl, 10.0)],
            (_, Row::Memory) => &[(Axl, 1.0)],
        };
        let verdict = |&(rival, wanted): &(Contender, f64)| {
            let is_met = self.ratio(path, rival, row)? >= wanted;
            let outcome = if is_met { "met" } else { "**missed**" };
            Some(format!("{wanted}x {rival:?}: {outcome}"))
        };
        targets.iter().filter_map(verdict).collect()
    }
}

fn show(row: Row, figure: f64) -> String {
    match row {
        Row::Latency(_) | Row::Small(_) => format!("{figure:.3} ms"),
        Row::First => format!("{figure:.1} ms"),
        Row::Rate(_) => format!("{figure:.0}/s"),
        Row::Bulk(_) => format!("{figure:.0} MB/s"),
        Row::Memory => format!("{figure:.1} MB"),
        Row::WakeUps => format!("{figure:.1}/s"),
    }
}
