//! One page of a list. A cursor is the id of a row.

use std::cmp::Ordering;

use super::comparator::compare;
use super::entity::Entity;
use super::error::{Error, Result};
use super::filter::Filter;
use super::input::Input;
use super::workspace::{Workspace, is_live};
use crate::sandbox::rows::{Cell, Row};

const DEFAULT_SIZE: usize = 50;
/// Linear's own limit is 250, but agents often ask for more in order to get everything.
const MAX_SIZE: usize = 1000;

#[derive(Clone, Default)]
pub struct Page {
    pub rows: Vec<Row>,
    pub has_next: bool,
    pub has_previous: bool,
}

pub struct Connection<'a> {
    pub entity: Entity,
    pub arguments: Input<'a>,
}

impl Connection<'_> {
    /// The page of `among`, or of the whole table.
    pub fn page(&self, workspace: &Workspace, among: Option<Vec<Row>>) -> Result<Page> {
        let filter = Filter::parse(workspace, self.entity, self.arguments.at("filter").0)?;
        let order = Order::read(self.arguments);
        let (first, last) = (self.size("first")?, self.size("last")?);
        let (after, before) = (
            self.cursor(workspace, "after")?,
            self.cursor(workspace, "before")?,
        );
        let among = match among {
            Some(rows) => Some(rows),
            None => filter.candidates(workspace, self.entity)?,
        };
        let backwards =
            first.is_none() && (last.is_some() || (before.is_some() && after.is_none()));
        let rows: Box<dyn Iterator<Item = Row>> = match among {
            None if order.is_stored() && !backwards => {
                Box::new(stored(workspace, self.entity, &order))
            }
            among => {
                let mut rows =
                    among.unwrap_or_else(|| workspace.tx.scan(self.entity.table()).collect());
                workspace.budget.spend(2 * rows.len())?;
                rows.sort_by(|a, b| {
                    if backwards {
                        order.compare(b, a)
                    } else {
                        order.compare(a, b)
                    }
                });
                rows.dedup_by(|a, b| a.str("id") == b.str("id"));
                Box::new(rows.into_iter())
            }
        };
        let size = first.or(last).unwrap_or(DEFAULT_SIZE);
        let (mut kept, mut has_more) = (Vec::new(), false);
        for row in rows {
            workspace.budget.spend(1)?;
            let is_between = after
                .as_ref()
                .is_none_or(|after| order.compare(&row, after).is_gt())
                && before
                    .as_ref()
                    .is_none_or(|before| order.compare(&row, before).is_lt());
            if is_between && self.shows(&row) && filter.passes(workspace, &row)? {
                has_more = kept.len() == size;
                if has_more {
                    break;
                }
                kept.push(row);
            }
        }
        if backwards {
            kept.reverse();
            return Ok(Page {
                rows: kept,
                has_next: before.is_some(),
                has_previous: has_more,
            });
        }
        let skipped = last.map_or(0, |last| kept.len().saturating_sub(last));
        Ok(Page {
            rows: kept.split_off(skipped),
            has_next: has_more,
            has_previous: after.is_some() || skipped > 0,
        })
    }

    pub fn shows(&self, row: &Row) -> bool {
        (is_live(row) || self.arguments.flag("includeArchived") == Some(true))
            && (self.arguments.flag("includeDisabled") != Some(false) || row.flag("active"))
    }

    fn size(&self, name: &str) -> Result<Option<usize>> {
        let size = self
            .arguments
            .at(name)
            .0
            .as_i64()
            .map(|size| usize::try_from(size).ok().filter(|size| *size <= MAX_SIZE));
        size.map(|size| {
            size.ok_or_else(|| Error::invalid(format!("{name} must be from 0 to {MAX_SIZE}")))
        })
        .transpose()
    }

    fn cursor(&self, workspace: &Workspace, name: &str) -> Result<Option<Row>> {
        let row = self
            .arguments
            .text(name)
            .filter(|id| !id.is_empty())
            .map(|id| workspace.tx.get(self.entity.table(), id));
        row.map(|row| {
            row.ok_or_else(|| Error::invalid(format!("{name} is not a cursor of this list")))
        })
        .transpose()
    }
}

/// A table is stored in the default order, but for its first row (see `tables::prepare`).
fn stored<'a>(
    workspace: &'a Workspace,
    entity: Entity,
    order: &'a Order,
) -> impl Iterator<Item = Row> {
    let mut rows = workspace.tx.scan(entity.table()).peekable();
    let mut first = rows.next();
    std::iter::from_fn(move || {
        let is_due = |first: &mut Row| {
            rows.peek()
                .is_none_or(|next| order.compare(first, next).is_lt())
        };
        first.take_if(is_due).or_else(|| rows.next())
    })
}

/// Columns, each with whether it descends. `createdAt` and the id break ties.
struct Order<'a>(Vec<(&'a str, bool)>);

impl<'a> Order<'a> {
    fn read(arguments: Input<'a>) -> Self {
        let sorts = arguments
            .list("sort")
            .iter()
            .filter_map(|sort| sort.as_object())
            .flatten();
        let mut keys: Vec<(&str, bool)> = Vec::new();
        for (column, sort) in sorts {
            if keys.iter().all(|(known, _)| known != column) {
                keys.push((column, sort["order"] == "Descending"));
            }
        }
        keys.extend(
            arguments
                .text("orderBy")
                .filter(|column| *column != "createdAt")
                .map(|column| (column, false)),
        );
        Self(keys)
    }

    fn is_stored(&self) -> bool {
        self.0.is_empty()
    }

    fn compare(&self, a: &Row, b: &Row) -> Ordering {
        let by = |(column, descends): &(&str, bool)| {
            // Rows without a value, such as issues of no priority, come last either way.
            let is_unset = |cell: &Cell| {
                cell.is_null() || (*column == "priority" && *cell == Cell::Float(0.0))
            };
            let (a, b) = (a.cell(column), b.cell(column));
            let order = compare(a, b).unwrap_or(Ordering::Equal);
            is_unset(a)
                .cmp(&is_unset(b))
                .then(if *descends { order.reverse() } else { order })
        };
        let chosen = self.0.iter().map(by).find(|order| order.is_ne());
        chosen.unwrap_or_else(|| {
            a.timestamp("createdAt")
                .cmp(&b.timestamp("createdAt"))
                .then_with(|| a.str("id").cmp(b.str("id")))
        })
    }
}
