//! Scoring a diff against a spec.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::predicate::{Budget, Lowercase};
use super::spec::{Assertion, Condition, Kind};
use super::{Fault, Result, Spec, excerpt};
use crate::sandbox::rows::{Diff, Entry, Row, Update};

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verdict<'a> {
    pub passed: bool,
    score: Option<Score>,
    failures: Vec<String>,
    unexpected_changes: Vec<Change<'a>>,
}

#[derive(Default, Serialize, JsonSchema)]
struct Score {
    passed: usize,
    total: usize,
    percent: f64,
}

impl From<Fault> for Verdict<'_> {
    fn from(fault: Fault) -> Self {
        Self {
            score: Some(Score::default()),
            failures: vec![fault.0],
            ..Self::default()
        }
    }
}

/// A row as the diff shows it, with the kind of its change.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "UnexpectedChange")]
struct Change<'a> {
    #[serde(rename = "__diff_type__")]
    kind: Kind,
    #[serde(flatten)]
    rows: Rows<'a>,
    #[serde(skip)]
    selected: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Rows<'a> {
    One(&'a Entry),
    Both(&'a Update),
}

impl Change<'_> {
    fn row(&self) -> &Row {
        match self.rows {
            Rows::One(Entry(row)) | Rows::Both(Update { after: row, .. }) => row,
        }
    }

    fn table(&self) -> &'static str {
        self.row().layout().table.name
    }
}

impl Spec {
    pub fn score<'a>(&self, diff: &'a Diff) -> Result<Verdict<'a>> {
        let change = |kind, rows| Change {
            kind,
            rows,
            selected: false,
        };
        let mut changes: Vec<_> = (diff
            .inserts
            .iter()
            .map(|row| change(Kind::Added, Rows::One(row))))
        .chain(
            diff.updates
                .iter()
                .map(|rows| change(Kind::Changed, Rows::Both(rows))),
        )
        .chain(
            diff.deletes
                .iter()
                .map(|row| change(Kind::Removed, Rows::One(row))),
        )
        .collect();

        // For each change, of its row before and after.
        let lower = Vec::from_iter(changes.iter().map(|_| Default::default()));
        let budget = Budget::start();
        let mut failures = Vec::new();
        for (number, assertion) in (1..).zip(&self.assertions) {
            let name = |text| format!("assertion#{number} {}: {text}", assertion.table);
            let failure = self.check(assertion, &mut changes, &lower, &budget);
            failures.extend(failure.map_err(|fault| Fault(name(fault.0)))?.map(name));
        }
        let total = self.assertions.len();
        let passed = total - failures.len();

        changes.retain(|change| match change.rows {
            Rows::Both(update) if !change.selected => update
                .columns()
                .any(|column| !self.ignores(change.table(), column)),
            _ => !change.selected,
        });
        if self.forbid_other_changes && !changes.is_empty() {
            failures.push(format!(
                "forbid_other_changes: no assertion selects {}",
                tally(&changes)
            ));
        }
        Ok(Verdict {
            passed: failures.is_empty(),
            score: Some(Score {
                passed,
                total,
                percent: 100.0 * passed as f64 / total as f64,
            }),
            failures,
            unexpected_changes: changes,
        })
    }

    /// Marks the rows that `assertion` selects, and says why it fails, if it does.
    fn check(
        &self,
        assertion: &Assertion,
        changes: &mut [Change],
        lower: &[[Lowercase; 2]],
        budget: &Budget,
    ) -> Result<Option<String>> {
        budget.check()?;
        let (mut candidates, mut found) = (0, 0);
        let mut forbidden = BTreeSet::new();
        for (change, [before, after]) in (changes.iter_mut().zip(lower))
            .filter(|(it, _)| it.kind == assertion.kind && it.table() == assertion.table)
        {
            candidates += 1;
            let selects = |row, lower| assertion.selects(row, lower, budget);
            let selected = match change.rows {
                Rows::One(Entry(row)) => selects(row, after)?,
                Rows::Both(update) => {
                    selects(&update.before, before)? || selects(&update.after, after)?
                }
            };
            if !selected {
                continue;
            }
            change.selected = true;
            let Rows::Both(update) = change.rows else {
                found += 1;
                continue;
            };
            let heeded = |column: &&str| {
                !self.ignores(assertion.table, column) && !assertion.ignored.contains(*column)
            };
            let differing: Vec<_> = update.columns().filter(heeded).collect();
            let expected = |column: &str| {
                assertion
                    .changes
                    .iter()
                    .any(|change| change.column == column)
            };
            let others: Vec<_> = differing
                .iter()
                .copied()
                .filter(|column| !expected(column))
                .collect();
            if self.strict && !others.is_empty() {
                forbidden.extend(others);
            } else if assertion.is_met_by(update, &differing, budget)? {
                found += 1;
            }
        }

        let Assertion {
            count,
            kind,
            wording,
            ..
        } = assertion;
        let wanted = format!("wanted {count} {kind}{wording}");
        Ok(if !forbidden.is_empty() {
            let columns = excerpt(Vec::from_iter(forbidden).join(", "));
            Some(format!(
                "{wanted}, but found changes to {columns}, which strict mode forbids"
            ))
        } else if !count.admits(found) {
            Some(format!(
                "{wanted}, but found {found} among the table's {candidates} {kind}"
            ))
        } else {
            None
        })
    }
}

impl Assertion {
    fn selects(&self, row: &Row, lower: &Lowercase, budget: &Budget) -> Result<bool> {
        for Condition {
            column,
            path,
            predicate,
        } in &self.conditions
        {
            let whole = row.value(column);
            let value = path.iter().try_fold(&whole, |value, name| value.get(name));
            if !predicate.holds_with(value.unwrap_or(&Value::Null), lower, budget)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn is_met_by(&self, update: &Update, differing: &[&str], budget: &Budget) -> Result<bool> {
        for change in &self.changes {
            if !differing.contains(&change.column.as_str()) {
                return Ok(false);
            }
            for (predicate, row) in [(&change.from, &update.before), (&change.to, &update.after)] {
                if let Some(predicate) = predicate
                    && !predicate.holds(&row.value(&change.column), budget)?
                {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

/// Such as `2 added in messages, 1 changed in channels`.
fn tally(changes: &[Change]) -> String {
    let mut counts = BTreeMap::new();
    for change in changes {
        *counts
            .entry((change.table(), change.kind.to_string()))
            .or_insert(0) += 1;
    }
    let parts = counts
        .iter()
        .map(|((table, kind), count)| format!("{count} {kind} in {table}"));
    parts.collect::<Vec<_>>().join(", ")
}
