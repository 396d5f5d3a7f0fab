//! The fuzz targets. `cargo test` tries each for a moment, and `scripts/fuzz` runs them under
//! libFuzzer. What each one checks is in a `fuzz.rs` beside its parser.

mod input;
#[cfg(fuzzing)]
mod libfuzzer;
mod mutation;

pub use self::input::{Input, chunks, step, texts};
use crate::{bridge, config, mesh, transport, web};

/// What must hold of one parser, whatever it is given.
pub struct Parser {
    /// Panics if it does not hold.
    pub check: fn(&[u8]),
    /// Inputs to start from, among them every one that has shown a fault.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Pieces of its syntax, with spaces between them.
    pub words: &'static str,
}

/// Parsers that are fuzzed in one run. An input's first byte says which gets the rest.
#[derive(Clone, Copy)]
struct Target(&'static [Parser]);

impl Target {
    fn check(self, input: &[u8]) {
        if let [choice, rest @ ..] = input {
            (self.0[usize::from(*choice) % self.0.len()].check)(rest);
        }
    }

    fn seeds(self) -> impl Iterator<Item = Vec<u8>> {
        (0..).zip(self.0).flat_map(|(choice, parser)| {
            let seeds = (parser.seeds)().into_iter();
            seeds.map(move |seed| [vec![choice], seed].concat())
        })
    }

    fn words(self) -> impl Iterator<Item = &'static str> {
        let words = self.0.iter().flat_map(|parser| parser.words.split(' '));
        words.filter(|word| !word.is_empty())
    }
}

macro_rules! targets {
    ($($(#[$condition:meta])? $name:ident: $parsers:expr,)*) => {
        #[cfg(fuzzing)]
        const TARGETS: &[(&str, Target)] =
            &[$($(#[$condition])? (stringify!($name), Target(&$parsers)),)*];

        $($(#[$condition])? #[test] fn $name() {
            mutation::try_for_a_moment(Target(&$parsers));
        })*
    };
}

targets! {
    hello: [mesh::fuzz::HELLOS, mesh::fuzz::BEACONS, mesh::fuzz::URIS],
    frames: [mesh::fuzz::FRAMES, mesh::fuzz::LINK, mesh::fuzz::SIGNED_FRAMES],
    sessions: [mesh::fuzz::SESSION],
    envelopes: [transport::fuzz::ENVELOPES, transport::fuzz::HEADS, bridge::fuzz::GOSSIP],
    events: [web::sse::fuzz::EVENTS],
    #[cfg(feature = "platform")]
    templates: [crate::platform::fuzz::TEMPLATES, crate::platform::fuzz::SLOTS],
    #[cfg(feature = "platform")]
    expressions: [crate::platform::fuzz::EXPRESSIONS],
    #[cfg(feature = "sandbox")]
    assertions: [crate::sandbox::fuzz::SPECS, crate::sandbox::fuzz::PATTERNS],
    #[cfg(feature = "terminals")]
    transcripts: [crate::terminals::fuzz::TRANSCRIPTS],
    config: [config::fuzz::CONFIG],
}

pub fn seeds(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().to_vec()).collect()
}
