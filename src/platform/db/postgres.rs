use std::error::Error as StdError;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use bytes::BytesMut;
use deadpool_postgres::{Manager, Object, Pool, Runtime};
use futures_util::TryStreamExt;
use http::StatusCode;
use tokio::sync::{mpsc, watch};
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{AsyncMessage, Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::value::size_of_row;
use super::{Bus, FORMAT, Room, Rows, Value};
use crate::config::Secret;
use crate::part::Context;
use crate::platform::api::{Error, Result};
use crate::platform::offload;
use crate::web::causes;

const MAX_CONNECTIONS: usize = 16;
const PATIENCE: Duration = Duration::from_secs(10);
const RECONNECT_PAUSE: Duration = Duration::from_millis(500);
const MAX_UNSENT_NOTICES: usize = 65_536;

pub struct Server {
    pool: Pool,
    /// The connection that listens for notices and holds this node's locks, while there is one.
    session: watch::Sender<Option<Arc<Client>>>,
}

pub async fn open(url: &Secret, context: &Context<'_>) -> anyhow::Result<(Arc<Server>, Bus)> {
    let config = configure(url)?;
    let tls = MakeRustlsConnect::new((*context.outbound.tls().await?).clone());
    let pool = Pool::builder(Manager::new(config.clone(), tls.clone()))
        .max_size(MAX_CONNECTIONS)
        .runtime(Runtime::Tokio1)
        .wait_timeout(Some(PATIENCE))
        .create_timeout(Some(PATIENCE))
        .build()?;
    let connection = pool.get().await;
    migrate(connection.context("cannot connect to `database_url`")?).await?;

    let server = Arc::new(Server {
        pool,
        session: watch::Sender::new(None),
    });
    let (outbox, unsent) = mpsc::channel(MAX_UNSENT_NOTICES);
    let bus = Bus::shared(outbox);
    let tasks = futures_util::future::join(
        server.clone().listen(config, tls, bus.clone()),
        server.clone().announce(unsent),
    );
    tokio::spawn(context.stop.clone().run_until_cancelled_owned(tasks));
    server.session().await?;
    Ok((server, bus))
}

fn configure(url: &Secret) -> anyhow::Result<Config> {
    let parsed = url.reveal().parse();
    let mut config: Config =
        parsed.context("`database_url` must be such as postgres://USER:PASSWORD@HOST/DATABASE")?;
    let is_here = |host: &Host| match host {
        Host::Tcp(name) => matches!(name.as_str(), "localhost" | "127.0.0.1" | "::1"),
        Host::Unix(_) => true,
    };
    // The default of "prefer" would let anyone on the path turn TLS off.
    if config.get_ssl_mode() == SslMode::Prefer {
        let is_local = config.get_hosts().iter().all(is_here);
        config.ssl_mode(if is_local {
            SslMode::Disable
        } else {
            SslMode::Require
        });
    }
    config.connect_timeout(PATIENCE).keepalives_idle(PATIENCE);
    // Keepalives do not cover a statement that the server has yet to acknowledge.
    config.tcp_user_timeout(3 * PATIENCE);
    Ok(config)
}

async fn migrate(mut connection: Object) -> anyhow::Result<()> {
    let transaction = connection.transaction().await?;
    // The lock is for nodes that start together.
    let prepare = "SELECT pg_advisory_xact_lock(1, 1);
                   CREATE TABLE IF NOT EXISTS format (version BIGINT PRIMARY KEY)";
    transaction.batch_execute(prepare).await?;
    let count = "SELECT count(*) FROM format";
    let version: i64 = transaction.query_one(count, &[]).await?.get(0);
    ensure!(
        version <= FORMAT.len() as i64,
        "the format of `database_url`, version {version}, is from a later release of Sapwood"
    );
    for (next, migration) in (1i64..).zip(FORMAT).skip(version as usize) {
        transaction.batch_execute(migration).await?;
        let record = "INSERT INTO format VALUES ($1)";
        transaction.execute(record, &[&next]).await?;
    }
    Ok(transaction.commit().await?)
}

impl Server {
    pub async fn run(&self, sql: &str, values: &[Value], room: Room) -> Result<(Rows, u64)> {
        run(
            &self.pool.get().await.map_err(unreachable)?,
            sql,
            values,
            room,
        )
        .await
    }

    pub async fn begin(&self) -> Result<Transaction> {
        let transaction = Transaction(Some(self.pool.get().await.map_err(unreachable)?));
        // A node that freezes or is cut off in a transaction would otherwise keep its rows locked,
        // and its jobs from being taken over, until the server found the connection dead.
        let begin = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '8s'";
        let begun = transaction.connection().batch_execute(begin).await;
        begun.map(|()| transaction).map_err(failure)
    }

    pub async fn session(&self) -> Result<Arc<Client>> {
        let mut changes = self.session.subscribe();
        let _ = tokio::time::timeout(PATIENCE, changes.wait_for(Option::is_some)).await;
        let session = self.session.borrow().clone();
        session.ok_or_else(|| unreachable(std::io::Error::other("no connection")))
    }

    async fn listen(self: Arc<Self>, config: Config, tls: MakeRustlsConnect, bus: Bus) {
        loop {
            if let Err(error) = self.listen_once(&config, tls.clone(), &bus).await {
                let was_up = self.session.send_replace(None).is_some();
                if was_up {
                    tracing::warn!("lost the database: {}", causes(&error));
                }
            }
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    }

    async fn listen_once(
        &self,
        config: &Config,
        tls: MakeRustlsConnect,
        bus: &Bus,
    ) -> Result<(), tokio_postgres::Error> {
        let (client, mut connection) = config.connect(tls).await?;
        let subscribe = async {
            // The keepalives let the server free the locks of a machine that has vanished.
            let setup = "LISTEN sapwood; SET tcp_keepalives_idle = 10;
                         SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3";
            client.batch_execute(setup).await?;
            self.session.send_replace(Some(Arc::new(client)));
            bus.report_gap();
            Ok(())
        };
        let receive = async {
            while let Some(message) = std::future::poll_fn(|cx| connection.poll_message(cx)).await {
                if let AsyncMessage::Notification(notice) = message? {
                    bus.receive(notice.payload());
                }
            }
            Ok(())
        };
        tokio::try_join!(subscribe, receive).map(drop)
    }

    async fn announce(self: Arc<Self>, mut unsent: mpsc::Receiver<String>) {
        let mut batch = Vec::new();
        while unsent.recv_many(&mut batch, 256).await > 0 {
            let notify = "SELECT pg_notify('sapwood', notice) FROM unnest($1::text[]) AS notice";
            if let Ok(connection) = self.pool.get().await
                && let Err(error) = connection.execute(notify, &[&batch]).await
            {
                tracing::warn!("cannot notify the other nodes: {}", causes(&error));
            }
            batch.clear();
        }
    }
}

/// A connection that is in a transaction.
pub struct Transaction(Option<Object>);

impl Transaction {
    pub async fn run(&self, sql: &str, values: &[Value]) -> Result<(Rows, u64)> {
        run(self.connection(), sql, values, Room::ANY).await
    }

    fn connection(&self) -> &Object {
        self.0.as_ref().expect("taken only at the end")
    }

    pub fn give_back(mut self) {
        self.0 = None;
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if let Some(connection) = self.0.take() {
            tokio::spawn(async move {
                if connection.batch_execute("ROLLBACK").await.is_err() {
                    drop(Object::take(connection));
                }
            });
        }
    }
}

async fn run(
    connection: &Object,
    sql: &str,
    values: &[Value],
    mut room: Room,
) -> Result<(Rows, u64)> {
    let statement = connection.prepare_cached(sql).await.map_err(failure)?;
    let found = connection.query_raw(&statement, values).await;
    let mut found = std::pin::pin!(found.map_err(failure)?);
    let mut rows = Vec::new();
    while let Some(row) = found.try_next().await.map_err(failure)? {
        let values = (0..row.len()).map(|at| row.try_get(at).map_err(failure));
        let values: Vec<Value> = values.collect::<Result<_>>()?;
        room.admit_row(&values)?;
        offload::take_in(size_of_row(&values)).await;
        rows.push(values);
    }
    Ok((rows, found.rows_affected().unwrap_or(0)))
}

pub fn failure(error: tokio_postgres::Error) -> Error {
    match (error.code(), error.as_db_error()) {
        (Some(&SqlState::UNIQUE_VIOLATION), _) => super::duplicate(),
        (Some(&SqlState::FOREIGN_KEY_VIOLATION), _) => super::dangling(),
        (Some(&SqlState::PROGRAM_LIMIT_EXCEEDED), _) => Error::bad_request("a name is too long"),
        (Some(&SqlState::DISK_FULL), _) => Error::new(
            StatusCode::INSUFFICIENT_STORAGE,
            "the database server's disk is full",
        ),
        // The rest of such an error quotes the row.
        (_, Some(error)) => Error::internal(format_args!("storage failed: {}", error.message())),
        _ if error.is_closed() => unreachable(error),
        _ => Error::internal(format_args!("storage failed: {}", causes(&error))),
    }
}

fn unreachable(error: impl StdError) -> Error {
    Error::new(
        StatusCode::SERVICE_UNAVAILABLE,
        format_args!("cannot reach the database: {}", causes(&error)),
    )
}

type Fault = Box<dyn StdError + Sync + Send>;

impl ToSql for Value {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Fault> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            // A parameter beside a literal takes the literal's type.
            Self::Integer(number) if *kind == Type::INT4 => {
                i32::try_from(*number)?.to_sql(kind, out)
            }
            Self::Integer(number) => number.to_sql_checked(kind, out),
            Self::Real(number) => number.to_sql_checked(kind, out),
            Self::Text(text) => text.to_sql_checked(kind, out),
            Self::Bytes(bytes) => bytes.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl FromSql<'_> for Value {
    fn from_sql(kind: &Type, raw: &[u8]) -> Result<Self, Fault> {
        Ok(match *kind {
            Type::BOOL => Self::Integer(bool::from_sql(kind, raw)?.into()),
            Type::INT4 => Self::Integer(i32::from_sql(kind, raw)?.into()),
            Type::INT8 => Self::Integer(i64::from_sql(kind, raw)?),
            Type::FLOAT8 => Self::Real(f64::from_sql(kind, raw)?),
            Type::TEXT => Self::Text(String::from_sql(kind, raw)?),
            Type::BYTEA => Self::Bytes(raw.to_vec()),
            _ => return Err(format!("a column of type {kind} must be cast").into()),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, Fault> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}
