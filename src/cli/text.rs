//! Values as a person reads them. A peer's text must not be able to steer the terminal.

use std::fmt::Write;

/// Control characters, and those that break a line or reorder what surrounds them.
fn steers(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The first byte of each character that [`steers`], and of a few others.
fn may_steer(byte: u8) -> bool {
    matches!(byte, ..0x20 | 0x7f | 0xc2 | 0xd8 | 0xe2)
}

/// Copies `text`, and has `show` write each character that steers.
fn rewrite(text: &str, show: impl Fn(&mut String, char)) -> String {
    let (mut shown, mut copied) = (String::with_capacity(text.len() + 1), 0);
    for (at, &byte) in text.as_bytes().iter().enumerate() {
        if may_steer(byte)
            && let Some(c) = text[at..].chars().next().filter(|&c| steers(c))
        {
            shown += &text[copied..at];
            show(&mut shown, c);
            copied = at + c.len_utf8();
        }
    }
    shown + &text[copied..]
}

fn escape(text: &str, kept: &[char]) -> String {
    rewrite(text, |shown, c| match kept.contains(&c) {
        true => shown.push(c),
        false => shown.extend(c.escape_default()),
    })
}

/// Text that stays on its line.
pub fn line(text: &str) -> String {
    escape(text, &[])
}

/// Text that keeps its lines and tabs.
pub fn block(text: &str) -> String {
    escape(text, &['\n', '\t'])
}

/// A name that someone else chose, marked off from the words around it.
pub fn quoted(name: &str) -> String {
    format!("{name:?}")
}

/// The same JSON on one line. Valid JSON has raw line breaks and tabs only between its tokens, and
/// the other characters only in its strings.
pub fn json(json: &str) -> String {
    rewrite(json, |shown, c| {
        if !matches!(c, '\n' | '\r' | '\t') {
            let _ = write!(shown, "\\u{:04x}", u32::from(c));
        }
    })
}

pub fn size(bytes: u64) -> String {
    match bytes.max(1).ilog2() / 10 {
        0 => format!("{bytes} B"),
        power => {
            let unit = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize - 1];
            format!("{:.1} {unit}", bytes as f64 / (1u64 << (10 * power)) as f64)
        }
    }
}

pub fn span(seconds: u64) -> String {
    match seconds {
        0..120 => format!("{seconds} s"),
        120..7200 => format!("{} min", seconds / 60),
        7200..172_800 => format!("{} h", seconds / 3600),
        _ => format!("{} days", seconds / 86_400),
    }
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn sizes_take_the_largest_unit_that_fits() {
        let shown = [0, 1023, 1024, 3 << 19, u64::MAX].map(size);
        assert_eq!(shown, ["0 B", "1023 B", "1.0 KiB", "1.5 MiB", "16.0 EiB"]);
    }

    #[test]
    fn no_character_that_steers_is_passed_over() {
        for c in ('\0'..=char::MAX).filter(|&c| steers(c)) {
            assert!(may_steer(c.to_string().as_bytes()[0]), "{c:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn nothing_that_steers_is_left_and_json_means_the_same(
            text in "[\\x00-\\xff\u{61c}\u{2000}-\u{2070}]{0,40}",
        ) {
            let written = json(&serde_json::to_string_pretty(&[&text]).unwrap());
            for shown in [&line(&text), &quoted(&text), &written] {
                prop_assert!(!shown.contains(steers), "{shown:?}");
            }
            prop_assert_eq!(serde_json::from_str::<[String; 1]>(&written).unwrap(), [text]);
        }
    }
}
