//! Slack's methods, as tools. Each is named after its method.

use crate::sandbox::service::{Operation, Parameter};

const fn text(name: &'static str, description: &'static str) -> Parameter {
    Parameter::body(name, "string", description)
}

const fn flag(name: &'static str, description: &'static str) -> Parameter {
    Parameter::body(name, "boolean", description)
}

const fn number(name: &'static str, description: &'static str) -> Parameter {
    Parameter::body(name, "integer", description)
}

const CHANNEL: Parameter = text("channel", "A conversation's id, or a channel's name.").required();
const NAME: Parameter = text("name", "Up to 80 lower-case letters, digits, - and _.").required();
const USER: Parameter = text("user", "A user's id.");
const USERS: Parameter = text("users", "User ids, separated by commas.").required();
const TS: Parameter = text("ts", "The message's ts.").required();
const TIMESTAMP: Parameter = text("timestamp", "The message's ts.").required();
const EMOJI: Parameter = text("name", "The emoji's name, such as thumbsup.").required();
const TEXT: Parameter = text("text", "The message, in mrkdwn.");
const BLOCKS: Parameter = Parameter::body("blocks", "object[]", "Up to 50 Block Kit blocks.");
const TYPES: Parameter = text(
    "types",
    "Any of public_channel (the default), private_channel, im and mpim, separated by commas.",
);
const EXCLUDE_ARCHIVED: Parameter = flag("exclude_archived", "Leaves out archived channels.");
const OLDEST: Parameter = text("oldest", "Only messages after this ts.");
const LATEST: Parameter = text("latest", "Only messages before this ts.");
const INCLUSIVE: Parameter = flag("inclusive", "Includes messages at oldest and latest.");
const LIMIT: Parameter = number("limit", "The size of a page: 100 by default, at most 1000.");
const CURSOR: Parameter = text(
    "cursor",
    "response_metadata.next_cursor of the page before.",
);
const SEARCH: &[Parameter] = &[
    text("query", "Words that must all occur. Also \"a phrase\", OR, -word, in:channel, from:user, before:YYYY-MM-DD and after:YYYY-MM-DD.").required(),
    number("count", "The size of a page: 20 by default, at most 100."),
    number("page", "The page's number, from 1."),
    text("sort", "score (the default) or timestamp."),
    text("sort_dir", "desc (the default) or asc."),
];

pub static ALL: &[Operation] = &[
    Operation::new(
        "auth_test",
        "POST",
        "/auth.test",
        "Says who the acting user is, and in which team.",
        &[],
    ),
    Operation::new(
        "chat_postMessage",
        "POST",
        "/chat.postMessage",
        "Posts a message, or a reply in a thread. Needs text or blocks, and membership.",
        &[
            CHANNEL,
            TEXT,
            BLOCKS,
            text("thread_ts", "The ts of the message to reply to."),
        ],
    ),
    Operation::new(
        "chat_update",
        "POST",
        "/chat.update",
        "Replaces the text of one of your own messages, and its blocks if they are given.",
        &[CHANNEL, TS, TEXT, BLOCKS],
    ),
    Operation::new(
        "chat_delete",
        "POST",
        "/chat.delete",
        "Deletes one of your own messages.",
        &[CHANNEL, TS],
    ),
    Operation::new(
        "conversations_list",
        "POST",
        "/conversations.list",
        "Lists the public channels, and the private conversations that you are in.",
        &[TYPES, EXCLUDE_ARCHIVED, LIMIT, CURSOR],
    ),
    Operation::new(
        "conversations_info",
        "POST",
        "/conversations.info",
        "Describes one conversation.",
        &[CHANNEL],
    ),
    Operation::new(
        "conversations_members",
        "POST",
        "/conversations.members",
        "Lists the ids of a conversation's members.",
        &[CHANNEL, LIMIT, CURSOR],
    ),
    Operation::new(
        "conversations_history",
        "POST",
        "/conversations.history",
        "Reads a conversation that you are in, newest message first.",
        &[CHANNEL, OLDEST, LATEST, INCLUSIVE, LIMIT, CURSOR],
    ),
    Operation::new(
        "conversations_replies",
        "POST",
        "/conversations.replies",
        "Reads a thread: its first message, then the replies.",
        &[CHANNEL, TS, OLDEST, LATEST, INCLUSIVE, LIMIT, CURSOR],
    ),
    Operation::new(
        "conversations_create",
        "POST",
        "/conversations.create",
        "Creates a channel, with you as its member.",
        &[NAME, flag("is_private", "Whether only members can see it.")],
    ),
    Operation::new(
        "conversations_open",
        "POST",
        "/conversations.open",
        "Finds or starts a direct conversation with one user, or a group with 2 to 8.",
        &[USERS],
    ),
    Operation::new(
        "conversations_invite",
        "POST",
        "/conversations.invite",
        "Adds users to a channel that you are in.",
        &[
            CHANNEL,
            USERS,
            flag(
                "force",
                "Adds those who can be added, even if others cannot.",
            ),
        ],
    ),
    Operation::new(
        "conversations_join",
        "POST",
        "/conversations.join",
        "Joins a public channel.",
        &[CHANNEL],
    ),
    Operation::new(
        "conversations_leave",
        "POST",
        "/conversations.leave",
        "Leaves a channel.",
        &[CHANNEL],
    ),
    Operation::new(
        "conversations_kick",
        "POST",
        "/conversations.kick",
        "Removes a user from a channel.",
        &[CHANNEL, USER.required()],
    ),
    Operation::new(
        "conversations_setTopic",
        "POST",
        "/conversations.setTopic",
        "Sets the topic of a conversation that you are in.",
        &[CHANNEL, text("topic", "The new topic.").required()],
    ),
    Operation::new(
        "conversations_rename",
        "POST",
        "/conversations.rename",
        "Renames a channel.",
        &[CHANNEL, NAME],
    ),
    Operation::new(
        "conversations_archive",
        "POST",
        "/conversations.archive",
        "Archives a channel.",
        &[CHANNEL],
    ),
    Operation::new(
        "conversations_unarchive",
        "POST",
        "/conversations.unarchive",
        "Restores an archived channel, without joining it.",
        &[CHANNEL],
    ),
    Operation::new(
        "reactions_add",
        "POST",
        "/reactions.add",
        "Reacts to a message with an emoji.",
        &[CHANNEL, TIMESTAMP, EMOJI],
    ),
    Operation::new(
        "reactions_remove",
        "POST",
        "/reactions.remove",
        "Removes your reaction from a message.",
        &[CHANNEL, TIMESTAMP, EMOJI],
    ),
    Operation::new(
        "reactions_get",
        "POST",
        "/reactions.get",
        "Gives a message with its reactions.",
        &[CHANNEL, TIMESTAMP],
    ),
    Operation::new(
        "search_messages",
        "POST",
        "/search.messages",
        "Searches the messages of the conversations that you are in.",
        SEARCH,
    ),
    Operation::new(
        "search_all",
        "POST",
        "/search.all",
        "Searches messages and files.",
        SEARCH,
    ),
    Operation::new(
        "users_list",
        "POST",
        "/users.list",
        "Lists the workspace's users, with their names, time zones and roles.",
        &[LIMIT, CURSOR],
    ),
    Operation::new(
        "users_info",
        "POST",
        "/users.info",
        "Describes one user.",
        &[USER.required()],
    ),
    Operation::new(
        "users_conversations",
        "POST",
        "/users.conversations",
        "Lists the conversations that a user is in, by default you.",
        &[USER, TYPES, EXCLUDE_ARCHIVED, LIMIT, CURSOR],
    ),
];
