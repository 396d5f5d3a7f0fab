//! The words of a text, for finding memories that have no vector.

use std::hash::{DefaultHasher, Hash, Hasher};

/// A hash of a word's stem.
pub type Word = u64;

/// Words that say nothing about a subject. Among many memories their frequency would show that,
/// but most agents have few.
const FILLERS: [&str; 40] = [
    "a", "an", "and", "are", "as", "at", "be", "by", "did", "do", "does", "for", "from", "has",
    "have", "he", "her", "his", "how", "i", "in", "is", "it", "my", "of", "on", "or", "s", "she",
    "that", "the", "this", "to", "was", "what", "when", "where", "which", "who", "with",
];

/// Sorted, each once.
pub fn words(text: &str) -> Vec<Word> {
    let mut spaced = String::with_capacity(text.len());
    for letter in text.chars().flat_map(char::to_lowercase) {
        match letter {
            _ if !letter.is_alphanumeric() => spaced.push(' '),
            // Chinese, Japanese and Thai are written without spaces, so each sign counts alone.
            '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{9fff}' => spaced.extend([' ', letter, ' ']),
            _ => spaced.push(letter),
        }
    }
    let kept = spaced.split_ascii_whitespace();
    let kept = kept.filter(|word| FILLERS.binary_search(word).is_err());
    let mut words = Vec::from_iter(kept.map(|word| hash(stem(word))));
    words.sort_unstable();
    words.dedup();
    words
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Drops English endings, so that "like", "likes", "liked" and "liking" meet.
fn stem(word: &str) -> &str {
    let steps: [&[&str]; 3] = [&["s"], &["ing", "ed", "ence", "ie", "y"], &["e"]];
    if word.ends_with("ss") {
        return word;
    }
    steps.iter().fold(word, |word, endings| {
        let rest = endings.iter().find_map(|ending| word.strip_suffix(ending));
        rest.filter(|rest| rest.len() >= 3).unwrap_or(word)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn forms_of_a_word_meet() {
        assert!(FILLERS.is_sorted());
        assert_eq!(words("like Likes, liked; the liking").len(), 1);
        assert_eq!(
            words("preferences cities classes"),
            words("prefers city class")
        );
        assert_eq!(words("喜欢咖啡").len(), 4);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn order_does_not_matter(a in ".{0,40}", b in ".{0,40}") {
            prop_assert_eq!(words(&format!("{a} {b}")), words(&format!("{b} {a} {b}")));
        }
    }
}
