//! Making a caller's text safe to type.

use http::StatusCode;

use super::agent::Agent;
use super::error::{Error, Result};

pub const MAX_PROMPT: usize = 1 << 20;

/// Text with no character that a terminal would act on, other than line breaks and tabs. Paste
/// markers are dropped, and other control characters become their pictures, such as `␛`.
pub fn inert(text: &str) -> String {
    let text = text.replace("\x1b[200~", "").replace("\x1b[201~", "");
    let text = text.replace("\r\n", "\n");
    let picture = |c: char| match c {
        '\n' | '\r' => '\n',
        '\t' => c,
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(c)).unwrap_or('\u{fffd}'),
        _ if c.is_control() => '\u{fffd}',
        _ => c,
    };
    text.chars().map(picture).collect()
}

/// What is typed for a prompt.
pub fn typed(agent: Agent, prompt: &str) -> String {
    let text = inert(prompt);
    match agent {
        Agent::None => text.trim_end_matches('\n').to_owned(),
        // At the very start, this mark would have the agent run the rest as a shell command.
        _ if text.trim_start().starts_with('!') => format!(" {}", text.trim()),
        _ => text.trim().to_owned(),
    }
}

/// For comparing a prompt with its record: agents trim text and expand its tabs.
pub fn squeeze(text: &str) -> String {
    text.split_whitespace().collect()
}

pub fn check_prompt_size(prompt: &str) -> Result<()> {
    if prompt.len() > MAX_PROMPT {
        let message = format!("the prompt is over the limit of {MAX_PROMPT} bytes");
        return Err(Error::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    Ok(())
}

pub fn check_prompt(prompt: &str) -> Result<()> {
    check_prompt_size(prompt)?;
    match inert(prompt).trim().is_empty() {
        true => Err(Error::bad_request("the prompt is blank")),
        false => Ok(()),
    }
}

/// Refuses a field that is too long, or that no argument or variable could hold.
pub fn check_field(name: &str, value: Option<&str>, limit: usize) -> Result<()> {
    match value {
        Some(value) if value.len() > limit => Err(Error::bad_request(format_args!(
            "{name} is over the limit of {limit} bytes"
        ))),
        Some(value) if value.contains('\0') => Err(Error::bad_request(format_args!(
            "{name} must not hold a NUL"
        ))),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn nothing_typed_is_a_key(text in "(\\x1b\\[20|[01]~|[\\x00-\\xa0]|!){0,30}") {
            let typed = typed(Agent::Codex, &text);
            prop_assert!(!typed.contains(|c: char| c.is_control() && !"\n\t".contains(c)));
            prop_assert!(!typed.starts_with('!'));
        }
    }
}
