//! The time that a quickAdd sentence names.

use std::sync::LazyLock;

use chrono::{Datelike, Days, Month, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Weekday};
use regex_lite::{Captures, Regex};

const MONTH: &str = "(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)";
const DAY: &str = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?";
const YEAR: &str = r"(?:,? +(?P<year>\d{4})\b)?";
const CLOCK: &str = r"(\d{1,2})(?::(\d\d))? ?(?:([ap])\.?m\b\.?)?";

/// When an event starts whose sentence names a day but no time.
const MORNING: NaiveTime = NaiveTime::from_hms_opt(9, 0, 0).unwrap();

struct Patterns {
    dates: [Regex; 4],
    relative_day: Regex,
    length: Regex,
    clock: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let regex = |pattern: &str| Regex::new(pattern).expect("the patterns are fixed");
    Patterns {
        dates: [
            regex(r"\b(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)\b"),
            regex(&format!(r"\b{MONTH}\.? +{DAY}\b{YEAR}")),
            regex(&format!(r"\b{DAY} +(?:of +)?{MONTH}\b{YEAR}")),
            regex(r"\b(?P<month>\d{1,2})/(?P<day>\d{1,2})(?:/(?P<year>\d{4}))?\b"),
        ],
        relative_day: regex(
            r"\b(?:today|tonight|tomorrow|in (\d{1,3}) (day|week)s?|(next )?((?:mon|tues|wednes|thurs|fri|satur|sun)day))\b",
        ),
        length: regex(
            r"\bfor +(\d{1,4}(?:\.\d+)?|half an|an?) ?(d|h|m)(?:ays?|ours?|rs?|inutes?|ins?)?\b(?: +(?:and +)?(\d{1,2}) ?m(?:inutes?|ins?)?\b)?",
        ),
        clock: regex(&format!(
            r"(\bat +|\bfrom +|@ *)?\b{CLOCK}(?: *(?:-|–|to|until) *{CLOCK})?"
        )),
    }
});

/// The clock times at which the event starts and ends, for a sentence said at `now`.
pub fn read(text: &str, now: NaiveDateTime) -> (NaiveDateTime, NaiveDateTime) {
    let mut text = spell_out(&text.to_lowercase());
    // Each part is cut out once read, so that its digits are not taken for a time.
    let length = cut(&mut text, &PATTERNS.length, length);
    let today = now.date();
    let date = PATTERNS
        .dates
        .iter()
        .find_map(|pattern| cut(&mut text, pattern, |found| date(found, today)));
    let date = date.or_else(|| {
        cut(&mut text, &PATTERNS.relative_day, |found| {
            relative_day(found, today)
        })
    });
    let clocks = cut(&mut text, &PATTERNS.clock, clocks);
    let start = match (date, clocks) {
        (None, None) => now,
        (Some(date), None) => date.and_time(MORNING),
        (date, Some((from, _))) => date.unwrap_or(today).and_time(from),
    };
    let range = clocks.and_then(|(from, to)| Some(to? - from));
    let range = range.map(|range| {
        if range > TimeDelta::zero() {
            range
        } else {
            range + TimeDelta::days(1)
        }
    });
    (
        start,
        start + range.or(length).unwrap_or(TimeDelta::hours(1)),
    )
}

/// Writes noon and midnight in digits where they are used as times, and not as part of a title.
fn spell_out(text: &str) -> String {
    let mut text = text.to_owned();
    for lead in ["at", "from", "to", "until"] {
        for (word, digits) in [("noon", "12pm"), ("midnight", "12am")] {
            text = text.replace(&format!("{lead} {word}"), &format!("{lead} {digits}"));
        }
    }
    text
}

/// Removes the first match that `read` can make sense of.
fn cut<T>(text: &mut String, pattern: &Regex, read: impl Fn(&Captures) -> Option<T>) -> Option<T> {
    let (range, value) = pattern
        .captures_iter(text)
        .find_map(|found| Some((found.get(0)?.range(), read(&found)?)))?;
    text.replace_range(range, ";");
    Some(value)
}

fn number(found: &Captures, group: usize) -> Option<u32> {
    found.get(group)?.as_str().parse().ok()
}

fn date(found: &Captures, today: NaiveDate) -> Option<NaiveDate> {
    let month = &found["month"];
    let month = month
        .parse()
        .ok()
        .or_else(|| Some(month.get(..3)?.parse::<Month>().ok()?.number_from_month()))?;
    let day = found["day"].parse().ok()?;
    let in_year = |year| NaiveDate::from_ymd_opt(year, month, day);
    match found.name("year") {
        Some(year) => in_year(year.as_str().parse().ok()?),
        None => in_year(today.year())
            .filter(|date| *date >= today)
            .or_else(|| in_year(today.year() + 1)),
    }
}

fn relative_day(found: &Captures, today: NaiveDate) -> Option<NaiveDate> {
    let days = if let Some(name) = found.get(4) {
        let ahead = name
            .as_str()
            .parse::<Weekday>()
            .ok()?
            .days_since(today.weekday());
        if ahead == 0 && found.get(3).is_some() {
            7
        } else {
            ahead
        }
    } else if let Some(count) = number(found, 1) {
        count * if &found[2] == "week" { 7 } else { 1 }
    } else {
        u32::from(&found[0] == "tomorrow")
    };
    today.checked_add_days(Days::new(days.into()))
}

fn length(found: &Captures) -> Option<TimeDelta> {
    let amount = match &found[1] {
        "a" | "an" => 1.0,
        "half an" => 0.5,
        digits => digits.parse().ok()?,
    };
    let unit = match &found[2] {
        "d" => 1440.0,
        "h" => 60.0,
        _ => 1.0,
    };
    let minutes: f64 = amount * unit + f64::from(number(found, 3).unwrap_or(0));
    Some(TimeDelta::minutes(minutes.round() as i64))
}

/// A time, and the end of its range. A bare number is a time only after `at`.
fn clocks(found: &Captures) -> Option<(NaiveTime, Option<NaiveTime>)> {
    let afternoon = |group: usize| found.get(group).map(|half| half.as_str() == "p");
    let clock = |group: usize, afternoon: Option<bool>| {
        let hour = number(found, group)?;
        let hour = match afternoon {
            Some(_) if hour > 12 => hour,
            Some(afternoon) => hour % 12 + 12 * u32::from(afternoon),
            // Nobody who says "at 3" means the night.
            None if (1..8).contains(&hour) && found.get(group + 1).is_none() => hour + 12,
            None => hour,
        };
        NaiveTime::from_hms_opt(hour, number(found, group + 1).unwrap_or(0), 0)
    };
    [1, 3, 4, 7].iter().find_map(|group| found.get(*group))?;
    let to = clock(5, afternoon(7).or(afternoon(4)));
    let from = clock(2, afternoon(4).or(afternoon(7)))?;
    // In "11-1pm" and "11am-1" the two ends lie in different halves of the day.
    let half_day = TimeDelta::hours(12);
    Some(match (to, afternoon(4), afternoon(7)) {
        (Some(to), None, Some(_)) if from > to => (from - half_day, Some(to)),
        (Some(to), Some(_), None) if from > to => (from, Some(to + half_day)),
        _ => (from, to),
    })
}
