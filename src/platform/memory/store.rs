//! Memories in the database. Each write takes its agent's next revision, and so its lock, first.

use ring::digest::{SHA256, digest};
use schemars::JsonSchema;
use serde::Serialize;

use super::record::{Details, Fields, Kind, Memory, Source};
use crate::platform::Platform;
use crate::platform::agents::AgentId;
use crate::platform::api::{Error, Result, Time};
use crate::platform::db::{Json, Param, Params, Sql, Transaction};

const MAX_MEMORIES_EACH: i64 = 250_000;

/// For how many revisions a deletion stays on record.
pub const DELETIONS_KEPT: i64 = 20_000;

/// A list of rows is asked for in pieces of one length, so that one prepared statement serves all.
const PIECE: usize = 16;
const ONE_OF_PIECE: &str =
    "serial IN ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)";

const COLUMNS: &str = "details, access_count, accessed_at";
type Row = (Json<Details>, u64, Option<Time>);

impl From<Row> for Memory {
    fn from((Json(details), access_count, last_accessed_at): Row) -> Self {
        Self {
            details,
            access_count,
            last_accessed_at,
        }
    }
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "MemoryStats")]
pub struct Stats {
    total: u64,
    episodic: u64,
    semantic: u64,
    procedural: u64,
    avg_importance: f64,
}

/// A memory as a search needs it.
pub struct Stored {
    pub serial: i64,
    pub revision: i64,
    pub memory: Memory,
    pub model: String,
    pub vector: Option<Vec<u8>>,
}

/// The agent's revision, if it has any memories.
pub async fn revision(platform: &Platform, agent: &AgentId) -> Result<Option<i64>> {
    let find = "SELECT revision FROM memory_banks WHERE agent_id = $1 AND size > 0";
    platform.db.first(find, &[agent]).await
}

/// Gives the last of `revisions` new revisions, and the number of memories after `growth`.
async fn advance(
    transaction: &Transaction,
    agent: &AgentId,
    revisions: usize,
    growth: i64,
) -> Result<(i64, i64)> {
    let advance = "
        INSERT INTO memory_banks AS b VALUES ($1, $2, $3) ON CONFLICT (agent_id)
        DO UPDATE SET revision = b.revision + $2, size = b.size + $3 RETURNING revision, size";
    let bank = (transaction.first(advance, &[agent, &revisions, &growth])).await?;
    bank.ok_or_else(|| Error::internal("an upsert gave no row"))
}

fn digest_of(details: &Details) -> Vec<u8> {
    digest(&SHA256, details.content.trim().as_bytes()).as_ref()[..16].to_vec()
}

/// For an automatic memory that the agent has already, gives that one instead. If the owner has
/// turned it off, it stays off.
pub async fn add(platform: &Platform, memory: Memory) -> Result<Memory> {
    let details = &memory.details;
    let (agent, digest) = (&details.agent_id, digest_of(details));
    let transaction = platform.db.begin().await?;
    let (revision, size) = advance(&transaction, agent, 1, 1).await?;
    if details.source_type == Source::Auto {
        let find =
            format!("SELECT {COLUMNS} FROM memories WHERE agent_id = $1 AND digest = $2 LIMIT 1");
        if let Some(known) = transaction.first::<Row>(&find, &[agent, &digest]).await? {
            return Ok(known.into());
        }
    }
    if size > MAX_MEMORIES_EACH {
        return Err(Error::conflict(format_args!(
            "an agent can have {MAX_MEMORIES_EACH} memories: delete some"
        )));
    }
    let insert = "
        INSERT INTO memories
            (id, agent_id, revision, active, kind, importance, digest, details, access_count, model)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0, '')";
    let row: Params = &[
        &details.memory_id,
        agent,
        &revision,
        &details.is_active,
        &details.memory_type.name(),
        &details.importance_score,
        &digest,
        &Json(details),
    ];
    transaction.execute(insert, row).await?;
    transaction.commit().await?;
    platform.memories.backlog.notify_one();
    Ok(memory)
}

pub async fn get(db: &impl Sql, id: &str) -> Result<Memory> {
    let find = format!("SELECT {COLUMNS} FROM memories WHERE id = $1");
    let row: Option<Row> = db.first(&find, &[&id]).await?;
    row.map(Memory::from)
        .ok_or_else(|| Error::not_found("memory", id))
}

pub async fn change(
    platform: &Platform,
    agent: &AgentId,
    id: &str,
    fields: Fields,
) -> Result<Memory> {
    let transaction = platform.db.begin().await?;
    let (revision, _) = advance(&transaction, agent, 1, 0).await?;
    let mut memory = get(&transaction, id).await?;
    let details = &mut memory.details;
    let old_text = details.text();
    details.set(fields)?;
    details.updated_at = Time::now();
    let update = "
        UPDATE memories
        SET revision = $2, active = $3, kind = $4, importance = $5, digest = $6, details = $7
        WHERE id = $1";
    let row: Params = &[
        &id,
        &revision,
        &details.is_active,
        &details.memory_type.name(),
        &details.importance_score,
        &digest_of(details),
        &Json(&*details),
    ];
    transaction.execute(update, row).await?;
    if details.text() != old_text {
        let forget = "UPDATE memories SET model = '', vector = NULL WHERE id = $1";
        transaction.execute(forget, &[&id]).await?;
    }
    transaction.commit().await?;
    platform.memories.backlog.notify_one();
    Ok(memory)
}

pub async fn delete(platform: &Platform, agent: &AgentId, id: &str) -> Result<()> {
    let transaction = platform.db.begin().await?;
    let (revision, _) = advance(&transaction, agent, 1, -1).await?;
    let delete = "DELETE FROM memories WHERE id = $1 RETURNING serial";
    let serial: Option<i64> = transaction.first(delete, &[&id]).await?;
    let serial = serial.ok_or_else(|| Error::not_found("memory", id))?;
    let record = "INSERT INTO memory_deletions VALUES ($1, $2, $3)";
    (transaction.execute(record, &[agent, &revision, &serial])).await?;
    let prune = "DELETE FROM memory_deletions WHERE agent_id = $1 AND revision < $2";
    (transaction.execute(prune, &[agent, &(revision - DELETIONS_KEPT)])).await?;
    transaction.commit().await
}

/// Gives memories of one agent their vectors, unless they have changed since they were read.
pub async fn attach(
    platform: &Platform,
    agent: &AgentId,
    model: &str,
    mut vectors: Vec<(&Stored, Option<Vec<u8>>)>,
) -> Result<()> {
    // Rows are always locked in this order.
    vectors.sort_by_key(|(stored, _)| stored.serial);
    let transaction = platform.db.begin().await?;
    let (last, _) = advance(&transaction, agent, vectors.len(), 0).await?;
    let update = "
        UPDATE memories SET revision = $3, model = $4, vector = $5
        WHERE serial = $1 AND revision = $2";
    for ((stored, vector), back) in vectors.iter().zip(0..) {
        let revision = last - back;
        let row: Params = &[&stored.serial, &stored.revision, &revision, &model, vector];
        transaction.execute(update, row).await?;
    }
    transaction.commit().await
}

/// Active memories, the most important first, and then the newest.
pub async fn list(
    platform: &Platform,
    agent: &AgentId,
    kind: Option<Kind>,
    limit: usize,
    offset: usize,
) -> Result<Vec<Memory>> {
    let kind = kind.map(Kind::name);
    let mut params: Vec<&dyn Param> = vec![agent, &limit, &offset];
    params.extend(kind.as_ref().map(|kind| kind as &dyn Param));
    let of_kind = kind.map_or("", |_| "AND kind = $4");
    let list = format!(
        "SELECT {COLUMNS} FROM memories WHERE agent_id = $1 AND active = 1 {of_kind}
         ORDER BY importance DESC, serial DESC LIMIT $2 OFFSET $3"
    );
    let rows: Vec<Row> = platform.db.page(&list, &params).await?;
    Ok(rows.into_iter().map(Memory::from).collect())
}

pub async fn stats(platform: &Platform, agent: &AgentId) -> Result<Stats> {
    let count = "
        SELECT kind, count(*), sum(importance) FROM memories
        WHERE agent_id = $1 AND active = 1 GROUP BY kind";
    let kinds: Vec<(String, u64, f64)> = platform.db.all_long(count, &[agent]).await?;
    let count = |kind: Kind| {
        let row = kinds.iter().find(|(name, ..)| name == kind.name());
        row.map_or(0, |(_, count, _)| *count)
    };
    let total: u64 = kinds.iter().map(|(_, count, _)| count).sum();
    let importance = kinds.iter().fold(0.0, |all, (.., sum)| all + sum);
    Ok(Stats {
        total,
        episodic: count(Kind::Episodic),
        semantic: count(Kind::Semantic),
        procedural: count(Kind::Procedural),
        avg_importance: (importance / total.max(1) as f64 * 1e6).round() / 1e6,
    })
}

/// `clauses` is what follows `WHERE`. Only a `long` selection is worth another thread.
pub async fn select(
    platform: &Platform,
    clauses: &str,
    params: Params<'_>,
    long: bool,
) -> Result<Vec<Stored>> {
    let find =
        format!("SELECT serial, revision, model, vector, {COLUMNS} FROM memories WHERE {clauses}");
    let rows = match long {
        true => platform.db.all_long(&find, params).await?,
        false => platform.db.all(&find, params).await?,
    };
    let stored = |(serial, revision, model, vector, details, count, time)| Stored {
        serial,
        revision,
        memory: Memory::from((details, count, time)),
        model,
        vector,
    };
    Ok(rows.into_iter().map(stored).collect())
}

fn padded(piece: &[i64]) -> Vec<&dyn Param> {
    let serials = piece.iter().cycle().take(PIECE);
    serials.map(|serial| serial as &dyn Param).collect()
}

/// In no order, and without any that have been deleted.
pub async fn fetch(platform: &Platform, serials: &[i64]) -> Result<Vec<Stored>> {
    let mut found = Vec::with_capacity(serials.len());
    for piece in serials.chunks(PIECE) {
        found.extend(select(platform, ONE_OF_PIECE, &padded(piece), false).await?);
    }
    Ok(found)
}

pub async fn count_access(platform: &Platform, serials: &[i64], now: Time) -> Result<()> {
    let count = format!(
        "UPDATE memories SET access_count = access_count + 1, accessed_at = $17 WHERE serial IN
         (SELECT serial FROM memories WHERE {ONE_OF_PIECE} ORDER BY serial FOR UPDATE)"
    );
    for piece in serials.chunks(PIECE) {
        let mut params = padded(piece);
        params.push(&now);
        platform.db.execute(&count, &params).await?;
    }
    Ok(())
}
