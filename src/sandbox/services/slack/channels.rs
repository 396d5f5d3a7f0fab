//! Conversations: finding, listing, making and editing them.

use chrono::Utc;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

use super::error::{Error, Result, ensure, within};
use super::page::Page;
use super::tables::{CHANNELS, MEMBERS};
use super::{Call, members, merged, ts, users};
use crate::sandbox::rows::{Fields, Row, Transaction, fields};

const MAX_NAME: usize = 80;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Public,
    Private,
    Direct,
    Group,
}

impl Kind {
    fn parse(name: &str) -> Result<Self> {
        match name {
            "public_channel" => Ok(Self::Public),
            "private_channel" => Ok(Self::Private),
            "im" => Ok(Self::Direct),
            "mpim" => Ok(Self::Group),
            _ => Err(Error::new("invalid_types")
                .because("the types are public_channel, private_channel, im and mpim")),
        }
    }
}

pub struct Channel(Row);

impl Channel {
    /// By id, `name` or `#name`.
    pub fn find(tx: &Transaction, reference: &str) -> Option<Self> {
        let name = reference.strip_prefix('#').unwrap_or(reference);
        let by_name = || tx.matching(&CHANNELS, "channel_name", name).next();
        tx.get(&CHANNELS, reference).or_else(by_name).map(Self)
    }

    /// The conversations that a user is in.
    pub fn joined_by<'a>(tx: &'a Transaction, user: &str) -> impl Iterator<Item = Self> + 'a {
        tx.matching(&MEMBERS, "user_id", user.to_owned())
            .filter_map(|member| tx.get(&CHANNELS, member.str("channel_id")))
            .map(Self)
    }

    /// Adds a conversation whose one member is the actor.
    pub fn add(call: &mut Call, kind: Kind, name: &str) -> Self {
        let row = fields! {
            "channel_id" => new_id(kind),
            "channel_name" => name,
            "team_id" => users::team_id(call.tx, call.actor),
            "created_at" => Utc::now(),
            "is_private" => kind != Kind::Public,
            "is_dm" => kind == Kind::Direct,
            "is_gc" => kind == Kind::Group,
        };
        let channel = Self(call.tx.insert(&CHANNELS, row));
        members::add(call.tx, &channel, call.actor);
        channel
    }

    pub fn id(&self) -> &str {
        self.0.str("channel_id")
    }

    pub fn name(&self) -> &str {
        self.0.str("channel_name")
    }

    pub fn kind(&self) -> Kind {
        match ["is_dm", "is_gc", "is_private"].map(|column| self.0.flag(column)) {
            [true, _, _] => Kind::Direct,
            [_, true, _] => Kind::Group,
            [_, _, true] => Kind::Private,
            _ => Kind::Public,
        }
    }

    pub fn is_general(&self) -> bool {
        self.name() == "general"
    }

    fn is_archived(&self) -> bool {
        self.0.flag("is_archived")
    }

    pub fn has(&self, tx: &Transaction, user: &str) -> bool {
        tx.get(&MEMBERS, [self.id(), user]).is_some()
    }

    fn is_visible(&self, call: &Call) -> bool {
        self.kind() == Kind::Public || self.has(call.tx, call.actor)
    }

    pub fn members<'a>(&self, tx: &'a Transaction) -> impl Iterator<Item = String> + 'a {
        tx.matching(&MEMBERS, "channel_id", self.id().to_owned())
            .map(|member| member.str("user_id").to_owned())
    }

    pub fn unarchived(self) -> Result<Self> {
        ensure(!self.is_archived(), "is_archived").map(|()| self)
    }

    /// Only if the actor is a member.
    pub fn joined(self, call: &Call) -> Result<Self> {
        ensure(self.has(call.tx, call.actor), "not_in_channel").map(|()| self)
    }

    /// Only if it is public, or the actor is a member.
    pub fn visible(self, call: &Call) -> Result<Self> {
        ensure(self.is_visible(call), "channel_not_found").map(|()| self)
    }

    pub fn not_direct(self) -> Result<Self> {
        let code = "method_not_supported_for_channel_type";
        ensure(self.kind() != Kind::Direct, code).map(|()| self)
    }

    pub fn view(&self, call: &Call) -> Value {
        let (kind, row) = (self.kind(), &self.0);
        let remark = |column| json!({ "value": row.str(column), "creator": "", "last_set": 0 });
        let mut view = json!({
            "id": self.id(),
            "name": self.name(),
            "name_normalized": self.name(),
            "created": ts::seconds(row, "created_at"),
            "context_team_id": row.text("team_id"),
            "is_channel": matches!(kind, Kind::Public | Kind::Private),
            "is_group": matches!(kind, Kind::Private | Kind::Group),
            "is_im": kind == Kind::Direct,
            "is_mpim": kind == Kind::Group,
            "is_private": kind != Kind::Public,
            "is_archived": self.is_archived(),
            "is_general": self.is_general(),
            "is_shared": false,
            "is_member": self.has(call.tx, call.actor),
            "num_members": call.tx.matching(&MEMBERS, "channel_id", self.id()).count(),
            "topic": remark("topic_text"),
            "purpose": remark("purpose_text"),
        });
        if kind == Kind::Direct {
            let other = self.members(call.tx).find(|user| user != call.actor);
            view["user"] = other.as_deref().unwrap_or(call.actor).into();
        }
        view
    }

    /// The reply of the methods that give the conversation back.
    pub fn reply(&self, call: &Call) -> Value {
        json!({ "channel": self.view(call) })
    }

    fn edit(&self, call: &mut Call, fields: Fields) -> Self {
        Self(call.tx.update(&self.0, fields))
    }
}

impl Call<'_, '_> {
    /// The conversation that the `channel` argument names.
    pub(super) fn channel(&self) -> Result<Channel> {
        let reference = self.arguments.text("channel")?;
        let channel = reference.and_then(|reference| Channel::find(self.tx, reference));
        Ok(channel.ok_or("channel_not_found")?)
    }
}

fn new_id(kind: Kind) -> String {
    const LETTERS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    let first = match kind {
        Kind::Public | Kind::Private => 'C',
        Kind::Direct => 'D',
        Kind::Group => 'G',
    };
    let rest = (0..10).filter_map(|_| LETTERS.choose(&mut rand::rng()));
    std::iter::once(first)
        .chain(rest.map(|&letter| letter.into()))
        .collect()
}

/// The `name` argument, if a channel other than `own` does not have it.
fn free_name<'a>(call: &Call<'a, '_>, own: Option<&Channel>) -> Result<&'a str> {
    let name = call.arguments.required("name")?;
    let allowed = |letter: char| letter.is_lowercase() || matches!(letter, '0'..='9' | '-' | '_');
    ensure(!name.is_empty(), "invalid_name_required")?;
    within(
        name.chars().count(),
        MAX_NAME,
        "characters",
        "invalid_name_maxlength",
    )?;
    ensure(name.chars().all(allowed), "invalid_name_specials")?;
    let mut holders = call.tx.matching(&CHANNELS, "channel_name", name);
    let own = own.map(Channel::id);
    ensure(
        holders.all(|row| row.text("channel_id") == own),
        "name_taken",
    )?;
    Ok(name)
}

pub fn create(call: &mut Call) -> Result<Value> {
    let name = free_name(call, None)?;
    let kind = match call.arguments.flag("is_private")? {
        true => Kind::Private,
        false => Kind::Public,
    };
    let mut reply = Channel::add(call, kind, name).reply(call);
    reply["channel"]["creator"] = call.actor.into();
    Ok(reply)
}

pub fn rename(call: &mut Call) -> Result<Value> {
    let channel = call.channel()?.not_direct()?.unarchived()?;
    ensure(!channel.is_general(), "not_authorized")?;
    let name = free_name(call, Some(&channel))?;
    let renamed = channel.edit(call, fields! { "channel_name" => name });
    Ok(renamed.reply(call))
}

pub fn set_topic(call: &mut Call) -> Result<Value> {
    let channel = call.channel()?.unarchived()?.joined(call)?;
    let topic = call.arguments.required("topic")?;
    let edited = channel.edit(call, fields! { "topic_text" => topic });
    Ok(merged(json!({ "topic": topic }), edited.reply(call)))
}

pub fn archive(call: &mut Call) -> Result<Value> {
    let channel = call.channel()?.not_direct()?;
    ensure(!channel.is_archived(), "already_archived")?;
    ensure(!channel.is_general(), "cant_archive_general")?;
    channel.edit(call, fields! { "is_archived" => true });
    Ok(json!({}))
}

pub fn unarchive(call: &mut Call) -> Result<Value> {
    let channel = call.channel()?;
    ensure(channel.is_archived(), "not_archived")?;
    channel.edit(call, fields! { "is_archived" => false });
    Ok(json!({}))
}

pub fn info(call: &mut Call) -> Result<Value> {
    Ok(call.channel()?.visible(call)?.reply(call))
}

pub fn list(call: &mut Call) -> Result<Value> {
    let kinds = kinds(call)?;
    if kinds.contains(&Kind::Public) {
        page(call, &kinds, call.tx.scan(&CHANNELS).map(Channel))
    } else {
        page(call, &kinds, Channel::joined_by(call.tx, call.actor))
    }
}

pub fn of_user(call: &mut Call) -> Result<Value> {
    let user = call.arguments.text("user")?.unwrap_or(call.actor);
    users::find(call.tx, user)?;
    page(call, &kinds(call)?, Channel::joined_by(call.tx, user))
}

fn kinds(call: &Call) -> Result<Vec<Kind>> {
    match call.arguments.list("types")? {
        names if names.is_empty() => Ok(vec![Kind::Public]),
        names => names.into_iter().map(Kind::parse).collect(),
    }
}

fn page(call: &Call, kinds: &[Kind], channels: impl Iterator<Item = Channel>) -> Result<Value> {
    let exclude_archived = call.arguments.flag("exclude_archived")?;
    let listed = channels.filter(|channel| {
        kinds.contains(&channel.kind())
            && !(exclude_archived && channel.is_archived())
            && channel.is_visible(call)
    });
    Ok(Page::of(call.arguments, listed)?.reply("channels", |channel| channel.view(call)))
}
