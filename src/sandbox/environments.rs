//! Making, finding and deleting environments.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::TimeDelta;
use parking_lot::Mutex;
use rusqlite::{Connection, params};

use super::bases::Bases;
use super::environment::{Environment, State};
use super::expiry::Alarm;
use super::id::EnvironmentId;
use super::rows::{Row, Transaction};
use super::service::Service;
use super::storage::{self, Sql};
use super::templates::Template;
use super::time::Time;
use super::{Error, Result, Sandbox, limits, token};
use crate::access::{Principal, PrincipalKind};

#[derive(Default)]
pub struct Environments {
    /// Those that have been used since the node started. An entry comes and goes only while the
    /// database is held, so the two agree.
    known: Mutex<HashMap<EnvironmentId, Arc<Environment>>>,
    pub alarm: Alarm,
}

/// Who is to act in a new environment.
pub enum Actor {
    Id(String),
    Email(String),
    First,
}

impl Actor {
    fn resolve(self, service: &Service, rows: &Transaction) -> Result<String> {
        let id_of = |user: Row| user.str(service.users.key[0]).to_owned();
        match self {
            Self::Id(id) => {
                storage::check_length("impersonateUserId", &id, limits::NAME_BYTES).map(|()| id)
            }
            Self::First => Ok(rows
                .scan(service.users)
                .next()
                .map(id_of)
                .unwrap_or_default()),
            Self::Email(email) => {
                let exact = rows
                    .find(service.users, service.email_column, &email)
                    .into_iter()
                    .next();
                let has_it =
                    |user: &Row| user.str(service.email_column).eq_ignore_ascii_case(&email);
                let user = exact.or_else(|| rows.scan(service.users).find(has_it));
                user.map(id_of).ok_or_else(|| {
                    Error::invalid("no user of the template has this impersonateEmail")
                })
            }
        }
    }
}

impl Environments {
    pub fn all(&self) -> Vec<Arc<Environment>> {
        self.known.lock().values().cloned().collect()
    }
}

impl Sandbox {
    /// Gives the environment and its agent's token.
    pub async fn create_environment(
        self: &Arc<Self>,
        owner: &Principal,
        template: &Template,
        actor: Actor,
        lifetime: TimeDelta,
    ) -> Result<(Arc<Environment>, String)> {
        let (service, template) = (template.service, template.id);
        let base = match self.bases.peek(template) {
            Some(base) => base,
            None => self.work(move |it| it.base(service, template)).await?,
        };
        let mut state = State::new(self, base);
        let user = actor.resolve(service, &state.begin())?;
        let id = EnvironmentId::generate();
        let token = token::generate(id);

        let db = self.storage.hold().await;
        let environment = Arc::new(Environment {
            id,
            template,
            service,
            owner: owner.owner(),
            user,
            token_hash: token::hash(&token),
            expires_at: Time(Time::now().0 + lifetime),
            state: Arc::new(Some(state).into()),
        });
        let Environment {
            owner,
            user,
            token_hash,
            expires_at,
            ..
        } = &*environment;
        let count = "SELECT environments FROM usage WHERE owner = ?";
        storage::check_count(&db, owner, count, limits::ENVIRONMENTS, "environments")?;
        storage::make_room(&db, owner, 0)?;
        let sql = "INSERT INTO environments SELECT ?, id, service, ?, ?, ?, ? FROM templates WHERE id = ?";
        if db.run(
            sql,
            params![id, owner, user, token_hash, expires_at, template],
        )? == 0
        {
            return Err(Error::not_found(format_args!("template {template}")));
        }
        self.environments
            .known
            .lock()
            .insert(id, environment.clone());
        self.environments.alarm.set(*expires_at);
        Ok((environment, token))
    }

    /// Whoever's it is, unless it has expired.
    pub async fn find_environment(&self, id: EnvironmentId) -> Result<Option<Arc<Environment>>> {
        let known = &self.environments.known;
        let mut found = known.lock().get(&id).cloned();
        if found.is_none() {
            let db = self.storage.hold().await;
            let stored = db.one(
                "SELECT * FROM environments WHERE id = ?",
                [id],
                Environment::read,
            )?;
            found = stored.map(|stored| known.lock().entry(id).or_insert(Arc::new(stored)).clone());
        }
        Ok(found.filter(|environment| Time::now() < environment.expires_at))
    }

    /// For its owner, or for the holder of its token.
    pub async fn environment(
        &self,
        caller: &Principal,
        id: EnvironmentId,
    ) -> Result<Arc<Environment>> {
        let has_token = caller.kind == PrincipalKind::Environment;
        if has_token && *caller.id != id.to_string() {
            return Err(Error::not_yours("environment"));
        }
        let environment = self
            .find_environment(id)
            .await?
            .ok_or_else(Error::no_environment)?;
        match has_token || caller.reaches(&environment.owner) {
            true => Ok(environment),
            false => Err(Error::not_yours("environment")),
        }
    }

    /// Deletes an environment, and frees whatever only it kept.
    pub async fn discard(self: &Arc<Self>, environment: Arc<Environment>) -> Result<()> {
        if environment.is_light() {
            let db = self.storage.hold().await;
            self.delete_environment(&db, environment.id)?;
            if !Bases::has_garbage(&db)? {
                return Ok(());
            }
        }
        self.work(move |sandbox| {
            let db = sandbox.storage.wait();
            sandbox.delete_environment(&db, environment.id)?;
            sandbox.bases.collect(db)
        })
        .await
    }

    /// For a worker, unless the environment is light.
    pub fn delete_environment(&self, db: &Connection, id: EnvironmentId) -> Result<()> {
        db.run("DELETE FROM environments WHERE id = ?", [id])?;
        let removed = self.environments.known.lock().remove(&id);
        drop(removed);
        Ok(())
    }
}
