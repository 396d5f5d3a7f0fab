//! One agent's active memories, in a form that is quick to rank. It knows no database.

use std::collections::HashMap;

use super::store::Stored;
use super::vector::{Sketch, Vector};
use super::words::{self, Word};
use crate::platform::api::Time;

/// The most that importance and age add to a score, which is otherwise at most 1.
const IMPORTANCE_WEIGHT: f32 = 0.015;
const RECENCY_WEIGHT: f32 = 0.005;
const WEEK_MILLIS: f32 = 7.0 * 24.0 * 3600.0 * 1000.0;

/// The cosine credited to a memory with no vector that has every word of the query.
const ALL_WORDS: f32 = 0.7;

/// What the hash tables spend on an entry or on a word, roughly.
const OVERHEAD: usize = 64;

#[derive(Default)]
pub struct Index {
    /// The model whose vectors it holds.
    pub model: Option<String>,
    /// It has every change up to this one, and maybe some later ones.
    pub revision: i64,
    /// A place is never used again, so that `holders` need not be searched at a removal.
    entries: Vec<Option<Entry>>,
    places: HashMap<i64, u32>,
    holders: HashMap<Word, Vec<u32>>,
    waiting: usize,
    bytes: usize,
}

struct Entry {
    serial: i64,
    importance: f32,
    created_at: Time,
    /// A hash of all its words.
    wording: u64,
    meaning: Meaning,
}

enum Meaning {
    Waiting,
    /// The model would not take the text.
    Refused,
    Known(Sketch),
}

pub struct Query {
    pub words: Vec<Word>,
    pub sketch: Option<Sketch>,
    pub now: Time,
}

pub struct Hit {
    pub serial: i64,
    pub fit: f32,
    /// From importance and age.
    pub bonus: f32,
}

impl Index {
    pub fn new(model: Option<String>) -> Self {
        Self {
            model,
            ..Self::default()
        }
    }

    /// The memory in use, roughly.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// How many memories the model has yet to see.
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    /// Whether most of its places are those of removed memories.
    pub fn is_worn(&self) -> bool {
        self.entries.len() > 2 * self.places.len() + 1000
    }

    pub fn put(&mut self, stored: &Stored) {
        let details = &stored.memory.details;
        let old = self.remove(stored.serial);
        if !details.is_active {
            return;
        }
        let words = words::words(&details.text());
        let entry = Entry {
            serial: stored.serial,
            importance: details.importance_score as f32,
            created_at: details.created_at,
            wording: words::hash(&words),
            meaning: match &stored.vector {
                _ if self.model.as_ref() != Some(&stored.model) => Meaning::Waiting,
                Some(bytes) => Meaning::Known(Vector::from_bytes(bytes).sketch()),
                None => Meaning::Refused,
            },
        };
        let place = match old {
            Some((place, wording)) if wording == entry.wording => place,
            _ => self.new_place(&words),
        };
        self.waiting += usize::from(entry.is_waiting());
        self.bytes += entry.sketch().map_or(0, Sketch::bytes);
        self.places.insert(entry.serial, place);
        self.entries[place as usize] = Some(entry);
    }

    fn new_place(&mut self, words: &[Word]) -> u32 {
        let place = self.entries.len() as u32;
        self.entries.push(None);
        self.bytes += size_of::<Entry>() + OVERHEAD + size_of_val(words);
        for word in words {
            let holders = self.holders.entry(*word).or_default();
            self.bytes += if holders.is_empty() { OVERHEAD } else { 0 };
            holders.push(place);
        }
        place
    }

    /// Gives the place and the wording that it had.
    pub fn remove(&mut self, serial: i64) -> Option<(u32, u64)> {
        let place = self.places.remove(&serial)?;
        let entry = self.entries[place as usize].take()?;
        self.waiting -= usize::from(entry.is_waiting());
        self.bytes -= entry.sketch().map_or(0, Sketch::bytes);
        Some((place, entry.wording))
    }

    /// The `count` best, in no order.
    pub fn rank(&self, query: &Query, count: usize) -> Vec<Hit> {
        let mut shares = None;
        let hits = self.live().map(|(place, entry)| {
            let sketches = query.sketch.as_ref().zip(entry.sketch());
            let cosine = sketches.and_then(|(asked, held)| asked.cosine(held));
            let by_words = || shares.get_or_insert_with(|| self.shares(query))[place];
            entry.hit(cosine.unwrap_or_else(by_words), query.now)
        });
        best(hits.collect(), count)
    }

    /// The memories whose vectors this query most needs: all that wait if they are few, and
    /// otherwise those that share the most words with it.
    pub fn most_wanted(&self, query: &Query, count: usize) -> Vec<i64> {
        let shares = self.shares(query);
        let hits = self.live().filter(|(place, entry)| {
            entry.is_waiting() && (self.waiting <= count || shares[*place] > 0.0)
        });
        let hits = hits.map(|(place, entry)| entry.hit(shares[place], query.now));
        Vec::from_iter(best(hits.collect(), count).iter().map(|hit| hit.serial))
    }

    fn live(&self) -> impl Iterator<Item = (usize, &Entry)> {
        let entries = self.entries.iter().enumerate();
        entries.filter_map(|(place, entry)| Some((place, entry.as_ref()?)))
    }

    /// For each place, how much of the query's words it has. Rare words weigh more.
    fn shares(&self, query: &Query) -> Vec<f32> {
        let mut shares = vec![0.0; self.entries.len()];
        let mut whole = 0.0;
        for word in &query.words {
            let holders = self.holders.get(word).into_iter().flatten();
            let holders = holders.map(|place| *place as usize);
            let holders = holders.filter(|place| self.entries[*place].is_some());
            let weight = (self.places.len() as f32 / holders.clone().count().max(1) as f32).ln_1p();
            holders.for_each(|place| shares[place] += weight);
            whole += weight;
        }
        // Beside cosines a share is of the whole query. Alone, the best match sets the scale, so
        // that a long query does not leave all to importance.
        let unit = match query.sketch {
            Some(_) => whole / ALL_WORDS,
            None => shares.iter().copied().fold(0.0, f32::max),
        };
        if unit > 0.0 {
            shares.iter_mut().for_each(|share| *share /= unit);
        }
        shares
    }
}

impl Entry {
    fn is_waiting(&self) -> bool {
        matches!(self.meaning, Meaning::Waiting)
    }

    fn sketch(&self) -> Option<&Sketch> {
        match &self.meaning {
            Meaning::Known(sketch) => Some(sketch),
            Meaning::Waiting | Meaning::Refused => None,
        }
    }

    fn hit(&self, fit: f32, now: Time) -> Hit {
        let weeks = (now.0 - self.created_at.0).max(0) as f32 / WEEK_MILLIS;
        Hit {
            serial: self.serial,
            fit,
            bonus: IMPORTANCE_WEIGHT * self.importance + RECENCY_WEIGHT / (1.0 + weeks),
        }
    }
}

impl Hit {
    /// The better comes first, and of equals the newer.
    pub fn order(&self, other: &Self) -> std::cmp::Ordering {
        let by_score = (other.fit + other.bonus).total_cmp(&(self.fit + self.bonus));
        by_score.then(other.serial.cmp(&self.serial))
    }
}

fn best(mut hits: Vec<Hit>, count: usize) -> Vec<Hit> {
    if hits.len() > count {
        hits.select_nth_unstable_by(count, Hit::order);
        hits.truncate(count);
    }
    hits
}
