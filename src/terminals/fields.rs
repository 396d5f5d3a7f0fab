//! The fields of a launch, and what they ask for.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::agent::{Agent, home};
use super::command::{Opening, Recipe};
use super::error::{Error, Result};
use super::project::{self, Project};
use super::prompt::MAX_REQUEST_ID;
use super::record::Record;
use super::text;
use super::transcript::codex;

const MAX_NAME: usize = 1024;
const MAX_PATH: usize = 4096;
const MAX_ARGUMENTS: usize = 16 << 10;
pub const MAX_DESCRIPTION: usize = 64 << 10;

#[derive(Deserialize, JsonSchema)]
pub struct Fields {
    pub model: Option<String>,
    pub model_name: Option<String>,
    pub permission: Option<String>,
    pub additional_args: Option<String>,
    pub title: Option<String>,
    pub description: Option<String>,
    pub prompt: Option<String>,
    pub origin_session: Option<String>,
    pub session_ref: Option<String>,
    pub fork: Option<bool>,
    pub cwd: Option<String>,
    pub project: Option<String>,
    pub after: Option<String>,
    pub worktree: Option<bool>,
    pub worktree_branch: Option<String>,
    pub worktree_base: Option<String>,
    pub worktree_id: Option<String>,
    pub output_path: Option<String>,
    pub write_back: Option<bool>,
    pub queue: Option<bool>,
    pub bracketed: Option<bool>,
    pub request_id: Option<String>,
    /// Its place in a batch whose `request_id` it shares.
    #[serde(skip)]
    pub item: Option<usize>,
}

/// A field's text, unless it is absent or blank.
pub fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().map(str::trim).filter(|it| !it.is_empty())
}

pub fn expand(path: &str) -> PathBuf {
    Path::new(path)
        .strip_prefix("~")
        .map_or(path.into(), |rest| home().join(rest))
}

impl Fields {
    pub fn check_sizes(&self) -> Result<()> {
        for (name, value, limit) in [
            ("model", &self.model, MAX_NAME),
            ("model_name", &self.model_name, MAX_NAME),
            ("permission", &self.permission, MAX_NAME),
            ("additional_args", &self.additional_args, MAX_ARGUMENTS),
            ("title", &self.title, MAX_NAME),
            ("description", &self.description, MAX_DESCRIPTION),
            ("origin_session", &self.origin_session, MAX_NAME),
            ("session_ref", &self.session_ref, MAX_NAME),
            ("cwd", &self.cwd, MAX_PATH),
            ("project", &self.project, MAX_NAME),
            ("after", &self.after, MAX_NAME),
            ("worktree_branch", &self.worktree_branch, MAX_NAME),
            ("worktree_base", &self.worktree_base, MAX_NAME),
            ("worktree_id", &self.worktree_id, MAX_NAME),
            ("output_path", &self.output_path, MAX_PATH),
            ("request_id", &self.request_id, MAX_REQUEST_ID),
        ] {
            text::check_field(name, value.as_deref(), limit)?;
        }
        text::check_prompt_size(self.prompt.as_deref().unwrap_or_default())
    }

    /// As the item at `index` of a batch. A title and a `session_ref` are never shared.
    pub fn inheriting(mut self, shared: &Self, index: usize) -> Self {
        self.item = self.request_id.is_none().then_some(index);
        macro_rules! inherit {
            ($($field:ident)*) => {
                $(self.$field = self.$field.or_else(|| shared.$field.to_owned());)*
            };
        }
        inherit! {
            model model_name permission additional_args description prompt origin_session fork cwd
            project after worktree worktree_branch worktree_base worktree_id output_path write_back
            queue bracketed request_id
        }
        self
    }

    /// What tells a retry of this launch from any other.
    pub fn request(&self) -> Option<String> {
        let id = self.request_id.as_ref()?;
        Some(
            self.item
                .map_or(id.clone(), |index| format!("{id}/{index}")),
        )
    }

    pub fn check(&self) -> Result<()> {
        self.check_sizes()?;
        if given(&self.session_ref).is_some() && self.worktree == Some(true) {
            return Err(Error::bad_request(
                "a resumed conversation cannot move to a new worktree",
            ));
        }
        self.prompt.as_deref().map_or(Ok(()), text::check_prompt)
    }

    /// What to run, and in which conversation.
    pub async fn program(&self, origin: Option<&Record>) -> Result<(Recipe, Opening)> {
        if self.fork == Some(true) {
            let origin =
                origin.ok_or_else(|| Error::bad_request("fork needs an origin_session"))?;
            let copied = origin
                .resumable()
                .filter(|_| origin.recipe.agent != Agent::Agy);
            return Ok((
                origin.recipe.clone(),
                copied.map_or_else(Opening::fresh, Opening::Fork),
            ));
        }
        let agent = given(&self.model).map_or(Ok(Agent::Codex), Agent::parse)?;
        let [permission, model_name, additional] =
            [&self.permission, &self.model_name, &self.additional_args]
                .map(|it| given(it).unwrap_or_default());
        let recipe = Recipe::new(agent, permission, model_name, additional)?;
        let Some(reference) = given(&self.session_ref).map(String::from) else {
            return Ok((recipe, Opening::fresh()));
        };
        let unknown = Error::bad_request(format_args!("no conversation {reference:?} to resume"));
        let resumed = match agent {
            Agent::None => return Err(Error::bad_request("a shell takes no session_ref")),
            Agent::Codex => tokio::task::spawn_blocking(move || codex::resolve(&reference)).await?,
            Agent::Claude => Some(reference),
            Agent::Agy => Some(reference).filter(|id| uuid::Uuid::try_parse(id).is_ok()),
        };
        Ok((recipe, Opening::Resume(resumed.ok_or(unknown)?)))
    }

    /// The folder and the project, before any worktree is considered.
    pub fn whereabouts(
        &self,
        known: &[Project],
        origin: Option<&Record>,
        anchor: Option<&Record>,
    ) -> Result<(PathBuf, Project)> {
        let own = |field| given(field).filter(|_| self.fork != Some(true));
        let named = own(&self.project).or(origin.or(anchor).map(|it| it.project.as_str()));
        let project = named.map(|name| project::named(known, name)).transpose()?;
        let cwd = (own(&self.cwd).map(expand))
            .or(origin.map(|it| it.cwd.clone()))
            .or(project.as_ref().map(|it| it.root.clone()))
            .unwrap_or_else(home);
        let real = (cwd.canonicalize().ok()).filter(|it| it.is_dir() && it.to_str().is_some());
        let refusal = || Error::bad_request(format_args!("cwd {cwd:?} is not a directory"));
        let cwd = real.ok_or_else(refusal)?;
        let project = project.unwrap_or_else(|| project::around(known, &cwd));
        Ok((cwd, project))
    }
}
