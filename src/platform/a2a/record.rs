//! Tasks as they are stored.

use serde::{Deserialize, Serialize};

use super::Desk;
use crate::platform::Platform;
use crate::platform::agents::AgentId;
use crate::platform::api::{Result, new_id};
use crate::platform::db::{Json, Params, Sql};
use crate::platform::sessions::SessionId;
use crate::web::a2a::{Artifact, Role, State, Task, Turn, Version};

const DEFAULT_PAGE: u32 = 50;
const MAX_PAGE: u32 = 1000;

#[derive(Clone, Deserialize, Serialize)]
pub struct Record {
    pub agent_id: AgentId,
    pub caller: String,
    pub session_id: SessionId,
    /// Rises with time.
    pub place: String,
    /// That of the request which made it.
    pub version: Version,
    pub task: Task,
}

pub struct Page {
    pub records: Vec<Record>,
    pub total: u64,
    /// Where the next one starts, if there may be one.
    pub next: Option<String>,
}

/// The name of a task's topic, and of the lock that is held for as long as it runs.
pub fn name(agent: &AgentId, caller: &str, id: &str) -> String {
    format!("a2a {agent} {caller:?} {id:?}")
}

impl Record {
    pub fn name(&self) -> String {
        name(&self.agent_id, &self.caller, &self.task.id)
    }

    pub async fn insert(&self, platform: &Platform) -> Result<()> {
        let insert = "
            INSERT INTO a2a_tasks VALUES ($1, $2, $3, $4, $5, $6, 0, $7)
            ON CONFLICT (agent_id, id, caller)
            DO UPDATE SET session_id = $5, place = $6, is_over = 0, details = $7";
        let row: Params = &[
            &self.agent_id,
            &self.caller,
            &self.task.id,
            &self.task.context_id,
            &self.session_id,
            &self.place,
            &Json(self),
        ];
        platform.db.execute(insert, row).await.map(drop)
    }

    /// Ends the task, unless it is over already. Says whether this call ended it.
    pub async fn end(&mut self, platform: &Platform, state: State, text: String) -> Result<bool> {
        self.conclude(state, text);
        let end = "UPDATE a2a_tasks SET is_over = 1, details = $4
                   WHERE agent_id = $1 AND id = $2 AND place = $3 AND is_over = 0";
        let row: Params = &[&self.agent_id, &self.task.id, &self.place, &Json(&*self)];
        let has_ended = platform.db.execute(end, row).await? > 0;
        platform.bus.publish(&self.name(), "");
        Ok(has_ended)
    }

    fn conclude(&mut self, state: State, text: String) {
        let remark = Turn {
            id: new_id(),
            role: Role::Agent,
            text,
        };
        if state == State::Completed {
            self.task.artifact = Some(self.answer(remark.text.clone()));
            self.task.history.push(remark.clone());
        }
        self.task.state = state;
        self.task.changed_at = chrono::Utc::now();
        self.task.remark = Some(remark);
    }

    pub fn answer(&self, text: String) -> Artifact {
        Artifact {
            id: self.place.clone(),
            name: "answer".into(),
            text,
        }
    }

    /// As it is now. One whose session or agent has been deleted has failed.
    pub async fn reload(mut self, platform: &Platform) -> Result<Self> {
        match load(platform, &self.agent_id, &self.caller, &self.task.id).await? {
            Some(record) => self = record,
            None => self.conclude(State::Failed, "the task's session was deleted".into()),
        }
        Ok(self)
    }

    /// Fails a task that reads as running though no node runs it.
    pub async fn settled(mut self, platform: &Platform) -> Result<Self> {
        if !self.task.is_over()
            && let Some(_lock) = platform.locks.try_acquire(&self.name()).await?
        {
            let reason = "the node stopped before the task ended".into();
            if !self.end(platform, State::Failed, reason).await? {
                return self.reload(platform).await;
            }
        }
        Ok(self)
    }
}

pub async fn load(
    platform: &Platform,
    agent: &AgentId,
    caller: &str,
    id: &str,
) -> Result<Option<Record>> {
    let find = "SELECT details FROM a2a_tasks WHERE agent_id = $1 AND id = $2 AND caller = $3";
    let found = platform.db.first(find, &[agent, &id, &caller]).await?;
    Ok(found.map(|Json(record)| record))
}

impl Desk {
    /// The caller's own task with this id, or for the owner, anyone's.
    pub(super) async fn find(&self, id: &str) -> Result<Option<Record>> {
        let (platform, agent) = (&self.platform, &self.agent.id);
        let mut found = load(platform, agent, &self.caller.owner(), id).await?;
        if found.is_none() && self.confined_to().is_none() {
            let any = "SELECT details FROM a2a_tasks WHERE agent_id = $1 AND id = $2
                       ORDER BY place DESC LIMIT 1";
            let row = platform.db.first(any, &[agent, &id]).await?;
            found = row.map(|Json(record)| record);
        }
        match found {
            Some(record) => record.settled(platform).await.map(Some),
            None => Ok(None),
        }
    }

    /// The session in which the caller's earlier tasks of this context ran.
    pub(super) async fn session_of(&self, context: &str) -> Result<Option<SessionId>> {
        let find =
            "SELECT session_id FROM a2a_contexts WHERE agent_id = $1 AND caller = $2 AND id = $3";
        let key: Params = &[&self.agent.id, &self.caller.owner(), &context];
        self.platform.db.first(find, key).await
    }

    pub(super) async fn bind(&self, context: &str, session: &SessionId) -> Result<()> {
        let insert = "INSERT INTO a2a_contexts VALUES ($1, $2, $3, $4)";
        let row: Params = &[&self.agent.id, &self.caller.owner(), &context, session];
        self.platform.db.execute(insert, row).await.map(drop)
    }

    /// Newest first. A context is always the caller's own.
    pub(super) async fn list(
        &self,
        context: Option<&str>,
        limit: Option<u32>,
        from: Option<&str>,
    ) -> Result<Page> {
        let caller = self.caller.owner();
        let (filter, mut params): (_, Vec<&dyn crate::platform::db::Param>) = match &context {
            Some(context) => (
                "agent_id = $1 AND caller = $2 AND context_id = $3",
                vec![&self.agent.id, &caller, context],
            ),
            None if self.confined_to().is_some() => (
                "agent_id = $1 AND caller = $2",
                vec![&self.agent.id, &caller],
            ),
            None => ("agent_id = $1", vec![&self.agent.id]),
        };
        let count = format!("SELECT count(*) FROM a2a_tasks WHERE {filter}");
        let total: Vec<u64> = self.platform.db.all_long(&count, &params).await?;

        let limit = limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE);
        let before = from.map_or_else(|| "z".repeat(8), str::to_owned);
        params.push(&before);
        let page = format!(
            "SELECT details FROM a2a_tasks WHERE {filter} AND place < ${}
             ORDER BY place DESC LIMIT {limit}",
            params.len()
        );
        let mut records = Vec::new();
        for Json::<Record>(record) in self.platform.db.page(&page, &params).await? {
            records.push(record.settled(&self.platform).await?);
        }
        let last = records.get(limit as usize - 1);
        Ok(Page {
            next: last.map(|record| record.place.clone()),
            total: total.first().copied().unwrap_or(0),
            records,
        })
    }
}
