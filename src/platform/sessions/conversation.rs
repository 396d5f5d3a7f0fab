//! The part of a session that a run works with: its summary, and the turns since.

use super::{Message, SessionId};
use crate::platform::api::Result;
use crate::platform::db::{Db, Json, Sql};

/// Only for the holder of the session's lock.
pub struct Conversation {
    id: SessionId,
    pub summary: String,
    messages: Vec<Message>,
    /// Where each of `messages` stands in the whole history.
    places: Vec<u64>,
    next_place: u64,
    /// How many of the last messages are new or changed.
    unsaved: usize,
}

impl Conversation {
    pub fn empty(id: SessionId) -> Self {
        Self {
            id,
            summary: String::new(),
            messages: Vec::new(),
            places: Vec::new(),
            next_place: 0,
            unsaved: 0,
        }
    }

    pub async fn load(&mut self, db: &Db) -> Result<()> {
        let find = "SELECT upto, summary FROM summaries WHERE session_id = $1";
        if let Some((upto, Json(summary))) = db.first(find, &[&self.id]).await? {
            (self.next_place, self.summary) = (upto, summary);
        }
        let find = "SELECT place, coalesce(abridged, details) FROM turns
            WHERE session_id = $1 AND place >= $2 ORDER BY place";
        let turns: Vec<(u64, Json<Message>)> = db.all(find, &[&self.id, &self.next_place]).await?;
        for (place, Json(message)) in turns {
            self.next_place = place + 1;
            if !message.is_unanswered {
                self.places.push(place);
                self.messages.push(message);
            }
        }
        Ok(())
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub fn push(&mut self, message: Message) {
        self.messages.push(message);
        self.places.push(self.next_place);
        self.next_place += 1;
        self.unsaved += 1;
    }

    /// The last `count` messages, for a change that is to be stored.
    pub fn amend(&mut self, count: usize) -> &mut [Message] {
        let count = count.min(self.messages.len());
        self.unsaved = self.unsaved.max(count);
        let start = self.messages.len() - count;
        &mut self.messages[start..]
    }

    /// The messages that have been stored, for a change that only the model is to see.
    pub fn stored_mut(&mut self) -> &mut [Message] {
        let end = self.messages.len() - self.unsaved;
        &mut self.messages[..end]
    }

    /// Lets go of the first `count` messages, which have been stored, and are not all.
    pub fn forget(&mut self, count: usize) -> Vec<Message> {
        self.places.drain(..count);
        self.messages.drain(..count).collect()
    }

    /// Has `summary` stand for all that has been forgotten, in later runs too.
    pub async fn summarise(&mut self, db: &Db, summary: String) -> Result<()> {
        self.summary = summary;
        let upto = self.places.first().unwrap_or(&self.next_place);
        let store = "INSERT INTO summaries VALUES ($1, $2, $3) ON CONFLICT (session_id)
                     DO UPDATE SET upto = excluded.upto, summary = excluded.summary";
        db.execute(store, &[&self.id, upto, &Json(&self.summary)])
            .await
            .map(drop)
    }

    /// Writes what is unsaved, and gives the session `title` unless it has one. Gives its title,
    /// or none if it has been deleted. Call [`Self::mark_saved`] after the commit.
    pub async fn write(&self, to: &impl Sql, title: &str) -> Result<Option<String>> {
        let find = "SELECT title FROM sessions WHERE id = $1 FOR UPDATE";
        let title = match to.first(find, &[&self.id]).await? {
            None => return Ok(None),
            Some(Some(Json(title))) => title,
            Some(None) => {
                let name = "UPDATE sessions SET title = $2 WHERE id = $1";
                to.execute(name, &[&self.id, &Json(title)]).await?;
                title.to_owned()
            }
        };
        let store = "INSERT INTO turns VALUES ($1, $2, $3, $4) ON CONFLICT (session_id, place)
            DO UPDATE SET abridged = excluded.abridged, details = excluded.details";
        let turns = self.places.iter().zip(&self.messages);
        for (place, message) in turns.skip(self.messages.len() - self.unsaved) {
            let abridged = message.abridged().map(Json);
            to.execute(store, &[&self.id, place, &abridged, &Json(message)])
                .await?;
        }
        Ok(Some(title))
    }

    pub fn mark_saved(&mut self) {
        self.unsaved = 0;
    }
}
