//! The language of `search.messages`.

use chrono::NaiveDate;

const MAX_TERMS: usize = 64;

/// A parsed query. Its words are in lower case.
#[derive(Debug, Default, PartialEq)]
pub struct Query {
    /// A message must hold one word of each group. `OR` joins a word to the group before it.
    wanted: Vec<Vec<String>>,
    unwanted: Vec<String>,
    /// The values of `in:` and `from:`, as they were written.
    pub places: Vec<String>,
    pub authors: Vec<String>,
    /// The first day that counts, and the first that no longer does.
    pub since: Option<NaiveDate>,
    pub until: Option<NaiveDate>,
}

impl Query {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut query = Self::default();
        let mut joining = false;
        for (count, term) in terms(text).enumerate() {
            if count == MAX_TERMS {
                return Err(format!("a query has at most {MAX_TERMS} terms"));
            }
            match term.split_once(':') {
                _ if term == "OR" => {}
                Some(("in", place)) => query.places.push(place.replace('"', "")),
                Some(("from", author)) => query.authors.push(author.replace('"', "")),
                Some(("before", day)) => query.until = Some(date(day)?),
                Some(("after", day)) => query.since = date(day)?.succ_opt(),
                Some(("on", day)) => {
                    query.since = Some(date(day)?);
                    query.until = date(day)?.succ_opt();
                }
                _ => query.add_word(term, joining),
            }
            joining = term == "OR";
        }
        Ok(query)
    }

    fn add_word(&mut self, term: &str, joining: bool) {
        let negated = term.strip_prefix('-').filter(|rest| !rest.is_empty());
        // Every word matches as a substring, so a trailing wildcard adds nothing.
        let word = negated.unwrap_or(term).trim_end_matches('*');
        let word = word.replace('"', "").to_lowercase();
        match self.wanted.last_mut() {
            _ if word.is_empty() => {}
            _ if negated.is_some() => self.unwanted.push(word),
            Some(group) if joining => group.push(word),
            _ => self.wanted.push(vec![word]),
        }
    }

    /// How often the wanted words occur in `text`, or `None` if it does not match.
    pub fn score(&self, text: &str) -> Option<usize> {
        let text = text.to_lowercase();
        if self.unwanted.iter().any(|word| text.contains(word)) {
            return None;
        }
        let hits = |group: &Vec<String>| {
            let hits: usize = group.iter().map(|word| text.matches(word).count()).sum();
            (hits > 0).then_some(hits)
        };
        self.wanted.iter().map(hits).sum()
    }
}

/// Splits at spaces that are outside quotes.
fn terms(text: &str) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    text.split(move |letter: char| {
        quoted ^= letter == '"';
        letter.is_whitespace() && !quoted
    })
    .filter(|term| !term.is_empty())
}

fn date(text: &str) -> Result<NaiveDate, String> {
    text.parse()
        .map_err(|_| format!("{text:?} is not a date of the form YYYY-MM-DD"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Query;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..Default::default() })]

        #[test]
        fn any_text_parses_or_is_refused(query in r#"((in|on|after):|OR|[-"*é a1]){0,20}"#, text in ".*") {
            if let Ok(query) = Query::parse(&query) {
                query.score(&text);
            }
        }

        #[test]
        fn a_phrase_and_its_negation_split_all_texts(phrase in "[aB ]{1,3}", text in "[Ab ]{0,8}") {
            let finds = |sign| {
                let query = Query::parse(&format!("{sign}\"{phrase}\"")).unwrap();
                query.score(&text).is_some()
            };
            prop_assert_eq!(finds(""), text.to_lowercase().contains(&phrase.to_lowercase()));
            prop_assert_ne!(finds(""), finds("-"));
        }
    }
}
