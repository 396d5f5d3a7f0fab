//! When a repeating event happens: RFC 5545's RRULE, RDATE and EXDATE.

use std::collections::HashSet;

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone};
use chrono_tz::Tz;
use rrule::{Frequency, RRule, RRuleSet, Unvalidated};

use super::error::{Error, Result};
use super::moment::{Instant, Moment, Window, has_plain_year, localize, parse_zone};
use crate::sandbox::service::Budget;

const MAX_RULES: usize = 4;
const MAX_RULE_BYTES: usize = 500;
const MAX_DATES: usize = 1000;
/// How far a series without an end is followed when the caller names no end either.
const HORIZON: TimeDelta = TimeDelta::days(2 * 366);
/// How many instances any series gives when the caller names no end.
const MAX_UNBOUNDED: usize = 730;
/// What keeping an instance costs, where stepping over a day costs 1.
const INSTANCE_COST: usize = 10;

/// A series of events, from its first one on.
pub struct Series {
    start: Moment,
    end: Moment,
    rules: Vec<Rule>,
    added: Vec<Instant>,
    excluded: HashSet<Instant>,
}

/// A rule over clock times, which are given their zone afterwards: `rrule` would drop an instance
/// that falls in a skipped hour, and refuses the UNTIL dates that Google takes.
struct Rule {
    clock_times: RRuleSet,
    until: Option<Instant>,
    count: Option<u32>,
    days_per_step: i64,
}

impl Series {
    pub fn parse<'a>(
        lines: impl IntoIterator<Item = &'a str>,
        start: Moment,
        end: Moment,
    ) -> Result<Self> {
        let mut series = Self {
            start,
            end,
            rules: Vec::new(),
            added: Vec::new(),
            excluded: HashSet::new(),
        };
        for line in lines {
            let (head, value) = line
                .trim()
                .split_once(':')
                .ok_or_else(|| invalid("a line needs a name, as in RRULE:FREQ=DAILY"))?;
            let mut parameters = head.split(';');
            let name = parameters.next().unwrap_or_default().to_ascii_uppercase();
            let zone = parameters.find_map(|parameter| parameter.strip_prefix("TZID="));
            let zone = zone.map_or(Ok(start.zone), parse_zone)?;
            let clock = start.local().time();
            let dates = value
                .split(',')
                .take(MAX_DATES + 1)
                .map(|date| parse_date(date, zone, clock));
            match name.as_str() {
                "RRULE" => series.rules.push(Rule::parse(value, start)?),
                "RDATE" => series.added.extend(dates.collect::<Result<Vec<_>>>()?),
                "EXDATE" => series.excluded.extend(dates.collect::<Result<Vec<_>>>()?),
                _ => return Err(invalid("only RRULE, RDATE and EXDATE lines are supported")),
            }
            if series.rules.len() > MAX_RULES
                || series.added.len() + series.excluded.len() > MAX_DATES
            {
                return Err(invalid(format!(
                    "at most {MAX_RULES} rules and {MAX_DATES} dates are allowed"
                )));
            }
        }
        Ok(series)
    }

    /// Refuses a rule that never applies, since every reader would search it to the end.
    pub fn check(&self, budget: &Budget) -> Result<()> {
        for rule in &self.rules {
            budget.spend(1)?;
            let Some(first) = (&rule.clock_times).into_iter().next() else {
                budget.exhaust();
                return Err(invalid("the rule never produces a date"));
            };
            budget.spend(rule.steps(self.start.local(), first.naive_utc()))?;
        }
        Ok(())
    }

    /// The start and end of the instance that starts `at`.
    pub fn span(&self, at: Instant) -> (Moment, Moment) {
        let start = self.start.with(at);
        let end = if start.all_day {
            localize(
                start.local() + (self.end.local() - self.start.local()),
                self.end.zone,
            )
        } else {
            at + (self.end.at - self.start.at)
        };
        (start, self.end.with(end))
    }

    pub fn includes(&self, at: Instant, budget: &Budget) -> Result<bool> {
        let window = Window {
            from: Some(at),
            to: Some(at + TimeDelta::seconds(1)),
        };
        Ok(self.starts(window, usize::MAX, budget)?.contains(&at))
    }

    /// The starts of the first `limit` instances that overlap `window`, in order.
    pub fn starts(&self, window: Window, limit: usize, budget: &Budget) -> Result<Vec<Instant>> {
        let limit = if window.to.is_some() {
            limit
        } else {
            limit.min(MAX_UNBOUNDED)
        };
        let horizon = window
            .from
            .map_or(self.start.at, |from| from.max(self.start.at))
            + HORIZON;
        let wanted =
            |at: &Instant| window.overlaps(*at, self.span(*at).1.at) && !self.excluded.contains(at);
        budget.spend(self.added.len() + self.excluded.len())?;
        // The event's own start is an instance even where no rule gives it.
        let mut starts: Vec<_> = self
            .added
            .iter()
            .copied()
            .chain([self.start.at])
            .filter(wanted)
            .collect();
        for rule in &self.rules {
            let endless = rule.until.is_none() && rule.count.is_none();
            let stop = window
                .to
                .or(endless.then_some(horizon))
                .into_iter()
                .chain(rule.until)
                .min();
            let (mut previous, mut seen, mut kept) = (self.start.local(), 0, 0);
            let mut clock_times = (&rule.clock_times).into_iter();
            while kept < limit && rule.count.is_none_or(|count| seen < count) {
                let Some(local) = clock_times.next().map(|time| time.naive_utc()) else {
                    budget.spend(rule.steps(previous, LAST_DAY))?;
                    break;
                };
                budget.spend(rule.steps(previous, local))?;
                (previous, seen) = (local, seen + 1);
                let at = localize(local, self.start.zone);
                if stop.is_some_and(|stop| at > stop) {
                    break;
                }
                if wanted(&at) {
                    budget.spend(INSTANCE_COST)?;
                    starts.push(at);
                    kept += 1;
                }
            }
        }
        starts.sort_unstable();
        starts.dedup();
        starts.truncate(limit);
        Ok(starts)
    }
}

/// Where `rrule` gives up its search.
const LAST_DAY: NaiveDateTime = NaiveDate::from_ymd_opt(10_000, 1, 1)
    .unwrap()
    .and_time(NaiveTime::MIN);

impl Rule {
    fn parse(text: &str, start: Moment) -> Result<Self> {
        if text.len() > MAX_RULE_BYTES {
            return Err(invalid(format!(
                "a rule may have at most {MAX_RULE_BYTES} characters"
            )));
        }
        let text = text.to_ascii_uppercase();
        let (until, rest): (Vec<_>, Vec<_>) = text
            .split(';')
            .filter(|part| !part.is_empty())
            .partition(|part| part.starts_with("UNTIL="));
        let day_end = NaiveTime::MIN - TimeDelta::seconds(1);
        let until = until
            .first()
            .map(|part| parse_date(&part["UNTIL=".len()..], start.zone, day_end))
            .transpose()?;
        let rule: RRule<Unvalidated> = rest.join(";").parse().map_err(invalid)?;
        let times_a_day = [
            rule.get_by_hour(),
            rule.get_by_minute(),
            rule.get_by_second(),
        ];
        let days_per_step = match rule.get_freq() {
            _ if times_a_day.iter().any(|values| values.len() > 1) => None,
            Frequency::Daily => Some(1),
            Frequency::Weekly | Frequency::Monthly | Frequency::Yearly => Some(7),
            Frequency::Hourly | Frequency::Minutely | Frequency::Secondly => None,
        };
        let days_per_step =
            days_per_step.ok_or_else(|| invalid("an event may repeat at most once a day"))?;
        let count = rule.get_count();
        if rule.get_interval() == 0 || count == Some(0) {
            return Err(invalid("INTERVAL and COUNT must be at least 1"));
        }
        let first = rrule::Tz::UTC.from_utc_datetime(&start.local());
        let clock_times = rule.build(first).map_err(invalid)?.limit();
        Ok(Self {
            clock_times,
            until,
            count,
            days_per_step,
        })
    }

    /// About how much searching it took to get from one date to the next.
    fn steps(&self, from: NaiveDateTime, to: NaiveDateTime) -> usize {
        usize::try_from((to - from).num_days() / self.days_per_step)
            .unwrap_or(0)
            .max(1)
    }
}

/// Reads `20180622T180000Z`, the same without `Z` as a time in `zone`, or a bare date at `clock`.
pub fn parse_date(text: &str, zone: Tz, clock: NaiveTime) -> Result<Instant> {
    let text = text.trim();
    let (text, zone) = text
        .strip_suffix('Z')
        .map_or((text, zone), |text| (text, Tz::UTC));
    NaiveDateTime::parse_from_str(text, "%Y%m%dT%H%M%S")
        .or_else(|_| NaiveDate::parse_from_str(text, "%Y%m%d").map(|date| date.and_time(clock)))
        .ok()
        .filter(has_plain_year)
        .map(|local| localize(local, zone))
        .ok_or_else(|| invalid("dates are written YYYYMMDD or YYYYMMDDTHHMMSS[Z]"))
}

fn invalid(reason: impl std::fmt::Display) -> Error {
    Error::invalid(format!("Invalid recurrence: {reason}."))
}
