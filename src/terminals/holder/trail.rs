//! Finding which conversation an agent is in, and the file that records it.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use serde::Deserialize;

use super::wire::Spec;
use super::{START_HOOK, STOP_HOOK, tree};
use crate::terminals::agent::Agent;
use crate::terminals::transcript::{agy, claude, codex};

/// The least time between two searches of all processes.
const SEARCH_GAP: Duration = Duration::from_millis(150);

pub struct Trail {
    agent: Agent,
    pub conversation: Option<String>,
    file: Option<PathBuf>,
    cwd: PathBuf,
    /// Codex's descriptor for its conversation's lock, and the lock.
    lock: Option<(PathBuf, PathBuf)>,
    searched: Option<Instant>,
    started: SystemTime,
    first_prompt: Option<String>,
}

impl Trail {
    pub fn new(spec: &Spec) -> Self {
        let mut trail = Self {
            agent: spec.agent,
            conversation: spec.conversation.clone(),
            file: None,
            cwd: spec.cwd.clone(),
            lock: None,
            searched: None,
            started: SystemTime::now(),
            first_prompt: None,
        };
        (spec.first_prompt.iter()).for_each(|(_, text)| trail.note_prompt(text));
        trail
    }

    pub fn note_prompt(&mut self, text: &str) {
        (self.first_prompt).get_or_insert_with(|| text.trim().chars().take(200).collect());
    }

    /// Codex shows an input box before it has asked whether to trust the folder.
    pub fn is_starting(&self) -> bool {
        self.agent == Agent::Codex && self.lock.is_none()
    }

    /// The transcript if it exists, and a number that changes with it and with the stop hook.
    pub fn follow(&mut self) -> (Option<PathBuf>, u64) {
        match self.agent {
            Agent::Codex => self.follow_codex(),
            Agent::Claude => self.follow_claude(),
            Agent::Agy => self.follow_agy(),
            Agent::None => {}
        }
        let file = self.file.clone().filter(|file| file.exists());
        let mut stamp = DefaultHasher::new();
        for path in [file.as_deref(), Some(Path::new(STOP_HOOK))] {
            let facts = path.and_then(|path| path.metadata().ok());
            (facts.map(|facts| (facts.len(), facts.modified().ok()))).hash(&mut stamp);
        }
        (file, stamp.finish())
    }

    fn may_search(&mut self) -> bool {
        let due = self.searched.is_none_or(|at| at.elapsed() >= SEARCH_GAP);
        due.then(|| self.searched = Some(Instant::now())).is_some()
    }

    fn follow_codex(&mut self) {
        let is_held =
            |(fd, lock): &(PathBuf, PathBuf)| fs::read_link(fd).is_ok_and(|it| it == *lock);
        if !self.lock.as_ref().is_some_and(is_held) && self.may_search() {
            let in_locks = |it: &Path| it.parent().is_some_and(|it| it.ends_with(codex::LOCKS));
            let named = |it: &Path| stem(it).is_some_and(|id| uuid::Uuid::try_parse(&id).is_ok());
            let found = open_files().find(|(_, file)| in_locks(file) && named(file));
            if let Some((_, lock)) = &found {
                self.conversation = stem(lock);
                self.file = self.rollout(lock, usize::MAX);
                self.lock = found;
            }
        }
        if let (None, Some((_, lock))) = (&self.file, &self.lock) {
            // A conversation that had no file at first can only get a recent one.
            self.file = self.rollout(lock, 7);
        }
    }

    fn rollout(&self, lock: &Path, days: usize) -> Option<PathBuf> {
        codex::find(lock.parent()?.parent()?, self.conversation.as_ref()?, days)
    }

    fn follow_claude(&mut self) {
        #[derive(Deserialize)]
        struct Started {
            session_id: String,
            transcript_path: PathBuf,
        }
        let hook = fs::read(START_HOOK).ok();
        if let Some(started) = hook.and_then(|it| serde_json::from_slice::<Started>(&it).ok()) {
            self.conversation = Some(started.session_id);
            self.file = Some(started.transcript_path);
        } else if self.file.is_none() {
            self.file = (self.conversation.as_ref()).map(|id| claude::path(&self.cwd, id));
        }
    }

    fn follow_agy(&mut self) {
        if self.conversation.is_none() && self.first_prompt.is_some() && self.may_search() {
            let held = open_files().find_map(|(_, file)| agy::conversation_of(&file));
            let prompt = self.first_prompt.as_deref().unwrap_or_default();
            self.conversation = held.or_else(|| agy::find_new(self.started, prompt));
        }
        if self.file.is_none() {
            self.file = self.conversation.as_deref().and_then(agy::find);
        }
    }
}

fn stem(file: &Path) -> Option<String> {
    Some(file.file_stem()?.to_str()?.to_owned())
}

/// The descriptors of the terminal's processes, with what each is open on.
fn open_files() -> impl Iterator<Item = (PathBuf, PathBuf)> {
    let folders = tree::descendants().into_iter();
    let folders = folders.filter_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).ok());
    let descriptors = folders.flatten().flatten().map(|entry| entry.path());
    descriptors.filter_map(|fd| fs::read_link(&fd).ok().map(|file| (fd, file)))
}
