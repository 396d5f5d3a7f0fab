//! When a cron expression next matches.

use chrono_tz::Tz;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};

use crate::platform::api::{Error, Result, Time};

const MAX_LENGTH: usize = 512;

/// The year 10000. At the very end of its calendar, chrono panics on a zone's offset.
const END_OF_TIME: Time = Time(253_402_300_800_000);

pub struct Cron {
    pattern: croner::Cron,
    zone: Tz,
}

impl Cron {
    /// Five fields, or six with seconds first. The zone is that of a `CRON_TZ=` or `TZ=` prefix,
    /// else `timezone`, else UTC.
    pub fn parse(expression: &str, timezone: Option<&str>) -> Result<Self> {
        let refusal = |fault: &dyn std::fmt::Display| {
            Error::bad_request(format_args!("cronExpression is not valid: {fault}"))
        };
        if expression.len() > MAX_LENGTH || !expression.is_ascii() {
            return Err(refusal(&format_args!(
                "it must be at most {MAX_LENGTH} bytes of ASCII"
            )));
        }
        let expression = expression.trim();
        let prefixed = (expression.strip_prefix("CRON_TZ="))
            .or_else(|| expression.strip_prefix("TZ="))
            .and_then(|rest| rest.split_once(char::is_whitespace));
        let (zone, fields) = match prefixed {
            Some((name, fields)) => (Self::zone(name).map_err(|fault| refusal(&fault))?, fields),
            None => (timezone.map_or(Ok(Tz::UTC), Self::zone)?, expression),
        };
        let parser = CronParser::builder()
            .seconds(Seconds::Optional)
            .year(Year::Disallowed)
            .sloppy_ranges(true)
            .fixed_time_rule(FixedTimeRule::NoWildcard);
        let pattern = parser
            .build()
            .parse(fields)
            .map_err(|fault| refusal(&fault))?;
        Ok(Self { pattern, zone })
    }

    pub fn zone(name: &str) -> Result<Tz> {
        name.parse().map_err(|_| {
            Error::bad_request(format_args!(
                "timezone must be a name such as Europe/Paris, not {name:.100}"
            ))
        })
    }

    /// The first slot that is later than `time`.
    pub fn after(&self, time: Time) -> Result<Time> {
        let time = time.min(END_OF_TIME);
        let second = Time(time.0 - time.0.rem_euclid(1000));
        let local = second.to_utc().with_timezone(&self.zone);
        match self.pattern.find_next_occurrence(&local, false) {
            Ok(slot) => Ok(slot.to_utc().into()),
            Err(_) => Err(Error::bad_request("cronExpression never matches")),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn slots(expression: &str, from: &str, count: usize) -> Vec<String> {
        let cron = Cron::parse(expression, Some("America/New_York")).unwrap();
        let from = Time::try_from(from.to_owned()).ok();
        let slots = std::iter::successors(from, |&slot| cron.after(slot).ok());
        slots
            .skip(1)
            .take(count)
            .map(|slot| slot.to_string()[5..16].to_owned())
            .collect()
    }

    #[test]
    fn a_time_that_the_clocks_skip_fires_once_when_the_gap_ends() {
        let expected = ["03-13T07:30", "03-14T07:00", "03-15T06:30"];
        assert_eq!(slots("30 2 * * *", "2027-03-13", 3), expected);
    }

    #[test]
    fn a_time_that_the_clocks_repeat_fires_once() {
        let expected = ["11-06T05:30", "11-07T05:30", "11-08T06:30"];
        assert_eq!(slots("30 1 * * *", "2027-11-06", 3), expected);
        // As after a restart during the repeated hour.
        assert_eq!(
            slots("30 1,13 * * *", "2027-11-07T06:10:00Z", 1),
            ["11-07T18:30"]
        );
    }

    #[test]
    fn an_interval_keeps_its_pace_through_the_repeated_hour() {
        let expected = ["11-07T05:00", "11-07T06:00", "11-07T07:00"];
        assert_eq!(slots("0 * * * *", "2027-11-07T04:30:00Z", 3), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_daily_time_fires_once_a_day_across_a_change(
            zone in "Europe/London|America/New_York|Australia/Lord_Howe|Asia/Kolkata",
            start in "2027-(03-08|03-25|09-28|10-28)",
            hour in 0..4,
            minute in 0..60,
        ) {
            let cron = Cron::parse(&format!("CRON_TZ={zone} {minute} {hour} * * *"), None).unwrap();
            let day = |slot: Time| slot.to_utc().with_timezone(&cron.zone).date_naive();
            let mut slot = cron.after(Time::try_from(start).unwrap()).unwrap();
            for _ in 0..14 {
                let next = cron.after(slot).unwrap();
                prop_assert_eq!(day(slot).succ_opt(), Some(day(next)));
                slot = next;
            }
        }

        #[test]
        fn whatever_parses_moves_forward(text in "(([0-9]{1,2}|[*L?])([,/#-][0-9]{1,2})? ){5,6}", at in 0..1i64 << 41) {
            if let Ok(slot) = Cron::parse(&text, None).and_then(|cron| cron.after(Time(at))) {
                prop_assert!(slot > Time(at));
            }
        }
    }
}
