//! Figures that carry their own name, unit and target, as a Markdown table.

use std::collections::HashMap;
use std::fmt;

use indexmap::IndexMap;

use crate::plan::{Contender, Path};

pub struct Figure {
    row: String,
    value: f64,
    unit: &'static str,
    decimals: usize,
    limit: Option<f64>,
}

impl Figure {
    pub fn cost(row: String, value: f64, unit: &'static str) -> Self {
        Self {
            row,
            value,
            unit,
            decimals: 1,
            limit: None,
        }
    }

    pub fn time(row: String, milliseconds: f64) -> Self {
        Self {
            decimals: 3,
            ..Self::cost(row, milliseconds, " ms")
        }
    }

    pub fn rate(row: String, value: f64, unit: &'static str) -> Self {
        Self {
            decimals: 0,
            ..Self::cost(row, value, unit)
        }
    }

    pub fn under(mut self, limit: f64) -> Self {
        self.limit = Some(limit);
        self
    }

    fn verdict(&self) -> Option<String> {
        let limit = self.limit?;
        let met = self.value < limit;
        let outcome = if met { "met" } else { "**missed**" };
        Some(format!("under {limit}{}: {outcome}", self.unit))
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.*}{}", self.decimals, self.value, self.unit)
    }
}

#[derive(Default)]
pub struct Table(IndexMap<String, HashMap<Contender, Figure>>);

impl Table {
    pub fn add(&mut self, contender: Contender, figures: Vec<Figure>) {
        for figure in figures {
            eprintln!("  {}: {figure}", figure.row);
            let row = self.0.entry(figure.row.clone()).or_default();
            row.insert(contender, figure);
        }
    }

    pub fn print(&self, path: Path) {
        println!("\n| Workloads ({path:?}) | Sapwood | AXL | Tunnel | Target |");
        println!("|---|--:|--:|--:|---|");
        for (row, figures) in &self.0 {
            let cells = [Contender::Sapwood, Contender::Axl, Contender::Tunnel]
                .map(|contender| figures.get(&contender).map(Figure::to_string));
            let verdict = figures.get(&Contender::Sapwood).and_then(Figure::verdict);
            let cells = cells.map(Option::unwrap_or_default).join(" | ");
            println!("| {row} | {cells} | {} |", verdict.unwrap_or_default());
        }
    }
}
