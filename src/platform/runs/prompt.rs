//! The texts that a run derives: its system prompt, and its session's title.

use crate::platform::agents::Profile;
use crate::platform::sessions::{Message, Role};

const TITLE_LENGTH: usize = 60;

/// What changes least comes first, for the providers that cache a prompt's beginning.
pub fn system(agent: &Profile, memories: &[String]) -> String {
    let filled = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
    let mut parts = vec![format!("Your name is {}.", agent.name)];
    parts.extend(filled(&agent.persona).map(|persona| format!("Your persona: {persona}")));
    parts.extend(filled(&agent.instructions));
    if !memories.is_empty() {
        let list = memories.join("\n- ");
        parts.push(format!("What you remember that may be relevant:\n- {list}"));
    }
    parts.join("\n\n")
}

pub fn with_summary(system: &str, summary: &str) -> String {
    match summary {
        "" => system.to_owned(),
        _ => format!("{system}\n\nA summary of the earlier part of this conversation:\n{summary}"),
    }
}

pub fn user_texts(messages: &[Message]) -> impl DoubleEndedIterator<Item = &str> {
    let asked = messages.iter().filter(|it| it.role == Role::User);
    asked.map(|it| it.text.trim()).filter(|it| !it.is_empty())
}

/// The first words of the first user message.
pub fn title(messages: &[Message]) -> String {
    let text = user_texts(messages).next().unwrap_or("New conversation");
    let words = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    let mut letters = words.flat_map(str::chars);
    let title: String = letters.by_ref().take(TITLE_LENGTH).collect();
    match letters.next() {
        None => title,
        Some(' ') => format!("{title}…"),
        Some(_) => format!("{}…", title.rsplit_once(' ').map_or(&*title, |it| it.0)),
    }
}
