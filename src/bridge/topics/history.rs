//! Which messages have been seen, so that none is delivered or passed on twice. It needs no clock.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use crate::bridge::gossip::SwarmId;
use crate::identity::PeerId;

const MAX_SERIES: usize = 8192;
/// Past this, the oldest gap in a series is closed, and what was missing there is refused.
const MAX_RUNS: usize = 512;

/// The messages that one node numbers in sequence, during one stay in a topic.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Series {
    pub topic: SwarmId,
    pub from: PeerId,
    pub id: u64,
}

#[derive(Default)]
struct Seen {
    /// In order, with a gap between each and the next.
    runs: Vec<RangeInclusive<u64>>,
    last_used: u64,
}

#[derive(Default)]
pub struct History {
    series: HashMap<Series, Seen>,
    uses: u64,
}

impl History {
    pub fn contains(&self, series: &Series, number: u64) -> bool {
        self.series.get(series).is_some_and(|Seen { runs, .. }| {
            let run = runs.get(runs.partition_point(|run| *run.end() < number));
            run.is_some_and(|run| run.contains(&number))
        })
    }

    pub fn insert(&mut self, series: Series, number: u64) {
        if self.series.len() >= MAX_SERIES && !self.series.contains_key(&series) {
            self.forget_stalest();
        }
        self.uses += 1;
        let Seen { runs, last_used } = self.series.entry(series).or_default();
        *last_used = self.uses;

        let first = runs.partition_point(|run| run.end().saturating_add(1) < number);
        let after = runs.partition_point(|run| run.start().saturating_sub(1) <= number);
        let touching = runs[first..after].iter();
        let joined = touching.fold(number..=number, |joined, run| {
            *joined.start().min(run.start())..=*joined.end().max(run.end())
        });
        runs.splice(first..after, [joined]);
        if runs.len() > MAX_RUNS {
            let oldest = runs.remove(0);
            runs[0] = *oldest.start()..=*runs[0].end();
        }
    }

    /// Frees part of the busiest topic's share, so that a flood in one spares the others.
    fn forget_stalest(&mut self) {
        let mut by_topic = HashMap::<_, Vec<_>>::new();
        for (series, seen) in &self.series {
            let uses = by_topic.entry(series.topic).or_default();
            uses.push((seen.last_used, *series));
        }
        let mut busiest = (by_topic.into_values().max_by_key(Vec::len)).unwrap_or_default();
        busiest.sort_unstable_by_key(|(last_used, _)| *last_used);
        for (_, series) in &busiest[..busiest.len().div_ceil(8)] {
            self.series.remove(series);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn series(topic: &str, id: u64) -> Series {
        Series {
            topic: SwarmId::of_topic(topic),
            from: PeerId([1; 32]),
            id,
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_holds_exactly_what_was_inserted(
            base in prop::sample::select(vec![0, u64::MAX - 39]),
            offsets in prop::collection::vec(0u64..40, 0..60),
        ) {
            let (mut history, series) = (History::default(), series("t", 1));
            for offset in &offsets {
                history.insert(series, base + offset);
            }
            for offset in 0..40 {
                prop_assert_eq!(history.contains(&series, base + offset), offsets.contains(&offset));
            }
        }
    }

    #[test]
    fn floods_stay_within_bounds_and_spare_other_topics() {
        let (mut history, quiet) = (History::default(), series("quiet", 0));
        let numbers = (0..4 * MAX_RUNS as u64).step_by(2);
        numbers.clone().for_each(|it| history.insert(quiet, it));
        (0..2 * MAX_SERIES as u64).for_each(|id| history.insert(series("loud", id), 0));

        assert!(history.series.len() <= MAX_SERIES);
        assert_eq!(history.series[&quiet].runs.len(), MAX_RUNS);
        assert!(numbers.into_iter().all(|it| history.contains(&quiet, it)));
    }
}
