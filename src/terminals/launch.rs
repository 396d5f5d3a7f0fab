//! Turning launch fields into a running session. A refusal leaves nothing behind.

use std::path::PathBuf;
use std::sync::Arc;

use chrono::Utc;
use schemars::JsonSchema;
use serde::Serialize;

use super::Terminals;
use super::command::Opening;
use super::error::{Error, Result};
use super::fields::{Fields, expand, given};
use super::id::{Owner, SessionId};
use super::project::Project;
use super::prompt::Submitted;
use super::record::{Activity, Placement, Progress, Receipt, Record, View};
use super::roster::{Claim, Claimed};
use super::session::Session;
use super::turn::Delivery;
use super::worktree::{self, Worktree};

#[derive(Serialize, JsonSchema)]
pub struct Launched {
    #[serde(flatten)]
    pub session: View,
    #[serde(flatten)]
    pub submitted: Option<Submitted>,
    pub placement: Option<Placement>,
    pub placement_error: Option<String>,
}

impl Terminals {
    /// Starts a session, unless its request has been seen before. `earlier` holds those that the
    /// same batch has started, which it follows if it has the same anchor.
    pub async fn launch(
        self: &Arc<Self>,
        owner: Owner,
        fields: Fields,
        earlier: &[Record],
    ) -> Result<Record> {
        fields.check()?;
        self.forget_old().await?;
        let request_id = fields.request();
        let _alone = match &request_id {
            Some(id) => Some(self.roster.claim(Claim::Request(owner, id.clone())).await),
            None => None,
        };
        if let Some(request) = &request_id
            && let Some(first) = self.store.session_by_request(owner, request).await?
        {
            return Ok(first);
        }
        self.store.check_room().await?;
        let record_of = |name| {
            self.find_named(owner, name)
                .map(|it| it.state().record.clone())
        };
        let origin = given(&fields.origin_session).map(record_of).transpose();
        let origin =
            origin.map_err(|it| Error::bad_request(format_args!("origin_session: {it}")))?;
        let (mut recipe, opening) = fields.program(origin.as_ref()).await?;

        let id = SessionId::random();
        let after = given(&fields.origin_session).or(given(&fields.after));
        let anchor = after.map(|after| record_of(after.strip_prefix("session:").unwrap_or(after)));
        let placement_error = anchor
            .as_ref()
            .and_then(|it| Some(it.as_ref().err()?.to_string()));
        let anchor = anchor.and_then(Result::ok);
        let placement = after.zip(anchor.as_ref()).map(|(after, anchor)| Placement {
            after: after.to_owned(),
            anchor: format!("session:{}", anchor.id),
            token: format!("session:{id}"),
            position: "after".into(),
        });
        let anchor_in = |it: Option<&Placement>| it.map(|it| it.anchor.clone());
        let is_sibling =
            |it: &&Record| anchor_in(it.launch.placement.as_ref()) == anchor_in(placement.as_ref());
        let previous = anchor
            .as_ref()
            .map(|anchor| earlier.iter().rfind(is_sibling).unwrap_or(anchor));

        let known = self.store.projects(owner).await?;
        let (cwd, project) = fields.whereabouts(&known, origin.as_ref(), anchor.as_ref())?;
        let existing = self
            .existing_worktree(owner, &project, given(&fields.worktree_id))
            .await?;
        let cwd = existing.as_ref().map_or(cwd, |it| it.path.clone());
        let seat = self.claim_seat(&id, &cwd)?;
        recipe.agent.require_installed().await?;
        let folder = cwd.file_name().unwrap_or(cwd.as_os_str()).to_string_lossy();
        let usual_title = format!("{} · {folder}", recipe.agent.program());
        let worktree = if fields.worktree == Some(true) {
            let names = (given(&fields.worktree_branch), given(&fields.worktree_base));
            let folder = self.worktree_folder(owner);
            let added = Worktree::add(&self.roster, &cwd, &folder, &id, names).await;
            Some(added.map_err(Error::bad_request)?)
        } else {
            let inherited = origin.as_ref().and_then(|it| it.worktree.clone());
            let inherited = inherited.filter(|it| it.path == cwd);
            existing.or(inherited.map(|it| Worktree {
                managed: false,
                ..it
            }))
        };
        let cwd = worktree.as_ref().map_or(cwd, |it| it.path.clone());
        if matches!(opening, Opening::Fork(_)) && origin.as_ref().is_some_and(|it| it.cwd != cwd) {
            recipe.stay_in_folder();
        }

        let record = Record {
            title: given(&fields.title).map_or(usual_title, String::from),
            description: given(&fields.description).unwrap_or_default().to_owned(),
            command: String::new(),
            project: project.name.clone(),
            output_path: given(&fields.output_path).map(|path| cwd.join(expand(path))),
            created_at: Utc::now(),
            closed_at: None,
            launch: Receipt {
                request_id,
                turn_id: None,
                placement,
                placement_error,
            },
            write_back: fields.write_back == Some(true)
                && origin.is_some()
                && fields.prompt.is_some(),
            progress: Progress {
                conversation: opening.conversation(recipe.agent),
                ..Progress::default()
            },
            parent: origin.map(|origin| origin.id),
            id,
            owner,
            recipe,
            opening,
            cwd,
            worktree,
        };
        let delivery = Delivery {
            waits: fields.queue == Some(true),
            bracketed: fields.bracketed != Some(false),
            request_id: None,
        };
        let first = fields.prompt.map(|prompt| (prompt, delivery));
        self.create(record, first, previous.map(|it| &it.id), project, seat)
            .await
    }

    async fn create(
        self: &Arc<Self>,
        record: Record,
        first: Option<(String, Delivery)>,
        anchor: Option<&SessionId>,
        project: Project,
        seat: Claimed<'_>,
    ) -> Result<Record> {
        let session = Arc::new(Session::new(record, Vec::new(), &self.folder));
        {
            let state = &mut *session.state();
            let turn = first.map(|(prompt, delivery)| state.ledger.add(prompt, delivery));
            let record = &mut state.record;
            record.launch.turn_id = turn.map(|it| it.turn.turn_id.clone());
            record.command =
                record
                    .recipe
                    .line(&record.title, &record.opening, session.link.folder());
        }
        let _life = session.life.lock().await;
        let started = async {
            let project = self.store.add_project(session.owner, project).await?;
            session.state().record.project = project.name;
            self.enlist(&session, anchor, seat).await?;
            self.start(&session).await
        };
        let started = started.await;
        let record = session.state().record.clone();
        if started.is_err() {
            self.delist(&session);
            session.state().record.closed_at = Some(Utc::now());
            let _ = std::fs::remove_dir_all(session.link.folder());
            let _ = self.store.forget(&session.id).await;
            if let Some(made) = record.worktree.as_ref().filter(|it| it.managed) {
                let _ = made.remove(&self.roster, true).await;
            }
        }
        started.map(|()| record)
    }

    /// The reply to a launch, once its prompt has been delivered.
    pub async fn launched(&self, record: Record) -> Result<Launched> {
        let Receipt {
            turn_id,
            placement,
            placement_error,
            ..
        } = record.launch.clone();
        let submitted = match turn_id {
            Some(turn) => Some(self.delivery(&record.id, turn).await?),
            None => None,
        };
        let session = match self.find(record.owner, record.id.as_str()) {
            Ok(session) => self.view(&session),
            Err(_) => record.view(&self.url, Activity::default()),
        };
        Ok(Launched {
            session,
            submitted,
            placement,
            placement_error,
        })
    }

    fn worktree_folder(&self, owner: Owner) -> PathBuf {
        self.folder
            .join("worktrees")
            .join(format!("{:.16}", owner.to_string()))
    }

    /// A peer sees the project's own folder, and the worktrees that were made for its sessions.
    pub async fn worktrees(&self, asker: Owner, project: &Project) -> Vec<worktree::Listed> {
        let (mut listed, own) = (worktree::list(project).await, self.worktree_folder(asker));
        listed.retain(|it| asker == Owner::Operator || it.is_root || it.path.starts_with(&own));
        listed
    }

    async fn existing_worktree(
        &self,
        asker: Owner,
        project: &Project,
        id: Option<&str>,
    ) -> Result<Option<Worktree>> {
        let Some(id) = id.filter(|id| *id != worktree::ROOT) else {
            return Ok(None);
        };
        let mut listed = self.worktrees(asker, project).await.into_iter();
        let listed = listed
            .find(|it| it.id == id && it.available)
            .ok_or_else(|| {
                Error::bad_request(format_args!(
                    "no worktree {id:?} in the project {}",
                    project.name
                ))
            })?;
        let existing = Worktree::existing(project, listed).await;
        existing.map(Some).map_err(Error::bad_request)
    }
}
