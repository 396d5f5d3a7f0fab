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
            println!("\n| {title} | Sapwood | AXL | Tunnel | vs AXL | vs tunnel | Target |");
            println!("|---|--:|--:|--:|--:|--:|---|");
            for row in plan.rows() {
                let figures = [Contender::Sapwood, Contender::Axl, Contender::Tunnel]
                    .map(|contender| self.get(path, contender, row).map(|f| show(row, f)));
                let ratios = [Contender::Axl, Contender::Tunnel]
                    .map(|rival| self.ratio(path, rival, row).map(|r| format!("{r:.2}x")));
                let cells = figures.into_iter().chain(ratios);
                let cells = cells.chain([self.verdict(path, row)]);
                let cells: Vec<_> = cells.map(Option::unwrap_or_default).collect();
                println!("| {row} | {} |", cells.join(" | "));
            }
        }
    }

    fn verdict(&self, path: Path, row: Row) -> Option<String> {
        let (rival, wanted, target) = match (path, row) {
            (Path::Relay, _) | (_, Row::First | Row::WakeUps) => return None,
            (_, Row::Latency(_)) => (Contender::Axl, 20.0, "20x AXL"),
            (_, Row::Rate(_) | Row::Bulk(_)) => (Contender::Tunnel, 2.0, "2x the tunnel"),
            (_, Row::Small(_)) => (Contender::Axl, 10.0, "10x AXL"),
            (_, Row::Memory) => (Contender::Axl, 1.0, "no more than AXL"),
        };
        let outcome = match self.ratio(path, rival, row) {
            Some(ratio) if ratio >= wanted => "met",
            Some(_) => "**missed**",
            None => "not compared",
        };
        Some(format!("{target}: {outcome}"))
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
