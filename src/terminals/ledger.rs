//! A session's open turns, and the rules that move them. It does no I/O.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use super::agent::Agent;
use super::holder::wire::{Face, Status};
use super::id::TurnId;
use super::text;
use super::transcript::{Event, Key, Located, Outcome, claude};
use super::turn::{Delivery, Evidence, Phase, Tracked, Turn, TurnState};

/// How long an agent may sit idle before a turn that it has not recorded, or not ended, is given up.
const PATIENCE: Duration = Duration::from_secs(20);
/// The same, where the screen or the transcript hints that the turn is over.
const HINTED: Duration = Duration::from_millis(700);

pub struct Ledger {
    agent: Agent,
    /// Oldest first. A turn that is over stays until it has been saved.
    pub turns: Vec<Tracked>,
    pub last_serial: u64,
    idle_since: Option<Instant>,
}

impl Ledger {
    pub fn new(agent: Agent, turns: Vec<Tracked>, last_serial: u64) -> Self {
        Self {
            agent,
            turns,
            last_serial,
            idle_since: None,
        }
    }

    pub fn open(&self) -> impl Iterator<Item = &Tracked> {
        self.turns.iter().filter(|it| it.phase != Phase::Over)
    }

    fn first(&self, phase: Phase) -> Option<usize> {
        self.turns.iter().position(|it| it.phase == phase)
    }

    fn edit(&mut self, index: usize) -> &mut Tracked {
        let tracked = &mut self.turns[index];
        tracked.unsaved = true;
        tracked
    }

    pub fn add(&mut self, prompt: String, delivery: Delivery) -> &mut Tracked {
        self.last_serial += 1;
        let turn = Turn {
            turn_id: TurnId::random(),
            state: TurnState::Queued,
            prompt,
            answer: None,
            error: None,
            submitted_at: Utc::now(),
            started_at: None,
            ended_at: None,
            merged_into: None,
            evidence: None,
        };
        self.turns.push(Tracked {
            turn,
            serial: self.last_serial,
            phase: Phase::Held,
            delivery,
            key: None,
            place: None,
            said: None,
            interrupted: false,
            unsaved: true,
        });
        self.edit(self.turns.len() - 1)
    }

    /// Whether the turn with this serial is held until another ends.
    pub fn must_wait(&self, serial: u64) -> bool {
        let mut so_far = self.open().filter(|it| it.serial <= serial).skip(1);
        self.agent != Agent::None && so_far.any(|it| it.phase == Phase::Held && it.delivery.waits)
    }

    /// The prompt to type now, if there is one. It counts as sent from here on.
    pub fn take_next(&mut self, status: &Status) -> Option<&Tracked> {
        let next = self.first(Phase::Held)?;
        let (sent, running) = (self.first(Phase::Sent), self.first(Phase::Running));
        let may_join = running.is_some() && !self.turns[next].delivery.waits;
        let is_free = sent.is_none() && running.is_none() || may_join;
        let takes_text = self.agent == Agent::None || status.face.takes_text();
        let is_typing = |it: &Tracked| it.phase == Phase::Sent && it.serial > status.typed;
        let is_ready = is_free && takes_text && !self.turns.iter().any(is_typing);
        is_ready.then(|| self.mark_sent(next))
    }

    pub fn mark_sent(&mut self, index: usize) -> &Tracked {
        self.idle_since = None;
        let tracked = self.edit(index);
        (tracked.phase, tracked.turn.state) = (Phase::Sent, TurnState::Sent);
        tracked
    }

    /// Holds again whatever was marked as sent, but never reached the holder.
    pub fn recall(&mut self, taken: u64) {
        let missed = |it: &&mut Tracked| it.phase == Phase::Sent && it.serial > taken;
        for tracked in self.turns.iter_mut().filter(missed) {
            (tracked.phase, tracked.unsaved) = (Phase::Held, true);
        }
    }

    /// Ends a turn whose caller has been told that it was refused, and may try again.
    pub fn withdraw(&mut self, id: &TurnId, reason: &str) {
        if let Some(index) = self.turns.iter().position(|it| it.turn.turn_id == *id) {
            self.turns[index].delivery.request_id = None;
            self.end(
                index,
                TurnState::Undelivered,
                Some(reason),
                Evidence::Heuristic,
                Utc::now(),
            );
        }
    }

    pub fn note_interrupt(&mut self) {
        let under_way = |it: &&mut Tracked| matches!(it.phase, Phase::Sent | Phase::Running);
        for tracked in self.turns.iter_mut().filter(under_way) {
            (tracked.interrupted, tracked.unsaved) = (true, true);
        }
    }

    pub fn apply(&mut self, conversation: &str, located: Located) {
        self.idle_since = None;
        let time = located.time.unwrap_or_else(Utc::now);
        let running = self.first(Phase::Running);
        match (located.event, running) {
            (Event::Prompt { text, key }, _) => {
                self.start(text, key, (conversation.to_owned(), located.offset), time);
            }
            (Event::Said { text, last, .. }, Some(at)) => self.edit(at).said = Some((text, last)),
            (Event::Tool { .. }, Some(at)) if self.turns[at].said.is_some() => {
                self.edit(at).said = None
            }
            (Event::End { key, outcome }, Some(at))
                if key.is_none() || key == self.turns[at].key =>
            {
                self.end_running(outcome, Evidence::Transcript, time);
            }
            // A turn can fail before its prompt is recorded.
            (
                Event::End {
                    key: Some(_),
                    outcome: Outcome::Failed(error),
                },
                None,
            ) => {
                if let Some(at) = self.first(Phase::Sent) {
                    self.end(
                        at,
                        TurnState::Failed,
                        Some(&error),
                        Evidence::Transcript,
                        time,
                    );
                }
            }
            _ => {}
        }
    }

    fn start(&mut self, text: String, key: Key, place: (String, u64), time: DateTime<Utc>) {
        let running = self.first(Phase::Running);
        let mut leader = running.filter(|&at| match &key {
            Key::Named(key) => self.turns[at].key.as_ref() == Some(key),
            Key::Running => true,
            Key::New => false,
        });
        if running.is_some() && leader.is_none() {
            self.guess_end();
        }
        let mut recorded = self.sent_in(&text);
        // A person typed it in the terminal, or the agent prompted itself.
        if recorded.is_empty() && leader.is_none() {
            self.add(text, Delivery::default());
            recorded.push(self.turns.len() - 1);
        }
        for index in recorded {
            let joined = leader.map(|at| self.turns[at].turn.turn_id.clone());
            let key = match (leader, &key) {
                (Some(at), _) => self.turns[at].key.clone(),
                (None, Key::Named(key)) => Some(key.clone()),
                (None, _) => None,
            };
            let tracked = self.edit(index);
            (tracked.phase, tracked.key, tracked.place) =
                (Phase::Running, key, Some(place.clone()));
            let turn = &mut tracked.turn;
            (turn.state, turn.started_at) = (TurnState::Working, Some(time));
            (turn.merged_into, turn.evidence) = (joined, Some(Evidence::Transcript));
            leader.get_or_insert(index);
        }
    }

    /// The sent prompts that a record holds. Texts can repeat, so each part counts once, oldest first.
    fn sent_in(&self, record: &str) -> Vec<usize> {
        let sent = self
            .turns
            .iter()
            .enumerate()
            .filter(|(_, it)| it.phase == Phase::Sent);
        let squeezed = text::squeeze(record);
        let (mut rest, mut found) = (squeezed.as_str(), Vec::new());
        for (index, tracked) in sent.clone() {
            let prompt = text::squeeze(&text::inert(&tracked.turn.prompt));
            if let Some((_, after)) = rest.split_once(&prompt) {
                found.push(index);
                rest = after;
            }
        }
        // Agents expand their own commands, and turn the path of an image into an attachment.
        let is_rewritten = |it: &Tracked| is_command(it) || record.contains("[Image #");
        if found.is_empty() {
            found.extend(
                sent.take(1)
                    .filter(|(_, it)| is_rewritten(it))
                    .map(|it| it.0),
            );
        }
        found
    }

    /// A prompt that is still unrecorded may yet prove to have joined the turn, so then the
    /// transcript decides.
    pub fn apply_stop(&mut self, stop: claude::Stop) {
        let running = self.first(Phase::Running).map(|at| &self.turns[at]);
        let is_its = running.is_some_and(|it| it.key.as_ref() == Some(&stop.prompt_id));
        if is_its && self.first(Phase::Sent).is_none() {
            let outcome = Outcome::Completed(stop.last_assistant_message);
            self.end_running(outcome, Evidence::Hook, Utc::now());
        }
    }

    fn end_running(&mut self, outcome: Outcome, evidence: Evidence, time: DateTime<Utc>) {
        let leader = self.first(Phase::Running);
        let said = leader.and_then(|at| self.turns[at].said.take());
        let (state, answer, error) = match outcome {
            Outcome::Completed(text) => (TurnState::Completed, text.or(said.map(|it| it.0)), None),
            Outcome::Failed(error) => (TurnState::Failed, None, Some(error)),
            Outcome::Interrupted => (TurnState::Interrupted, None, None),
        };
        while let Some(index) = self.first(Phase::Running) {
            self.end(index, state, error.as_deref(), evidence, time);
            self.turns[index].turn.answer.clone_from(&answer);
        }
    }

    /// Ends the running turn, of whose end there is no record.
    fn guess_end(&mut self) {
        let running = self.first(Phase::Running).map(|at| &self.turns[at]);
        let outcome = match running.map(|it| (it, &it.said)) {
            Some((it, _)) if it.interrupted => Outcome::Interrupted,
            Some((_, Some((_, last)))) if *last || self.agent == Agent::Agy => {
                Outcome::Completed(None)
            }
            Some((it, _)) if is_command(it) => Outcome::Completed(None),
            _ => Outcome::Interrupted,
        };
        self.end_running(outcome, Evidence::Heuristic, Utc::now());
    }

    fn end(
        &mut self,
        index: usize,
        state: TurnState,
        error: Option<&str>,
        evidence: Evidence,
        time: DateTime<Utc>,
    ) {
        let tracked = self.edit(index);
        (tracked.phase, tracked.said) = (Phase::Over, None);
        let turn = &mut tracked.turn;
        (turn.state, turn.error) = (state, error.map(str::to_owned));
        (turn.ended_at, turn.evidence) = (Some(time), Some(evidence));
    }

    /// Ends every open turn, as the process has gone. `state` is for those that were running.
    pub fn end_all(&mut self, state: TurnState, reason: &str) {
        let running = self.first(Phase::Running).map(|at| &self.turns[at]);
        if running.is_some_and(|it| matches!(it.said, Some((_, true)))) {
            self.guess_end();
        }
        for index in 0..self.turns.len() {
            let state = match self.turns[index].phase {
                Phase::Over => continue,
                Phase::Running => state,
                Phase::Held | Phase::Sent => TurnState::Undelivered,
            };
            self.end(index, state, Some(reason), Evidence::Heuristic, Utc::now());
        }
    }

    /// Takes in what only the terminal can tell.
    pub fn observe(&mut self, status: &Status, now: Instant) {
        if self.agent == Agent::None {
            // A shell's turn goes no further than being sent.
            let has_gone = |it: &Tracked| {
                let was_taken = status.exit_code.is_some() && it.serial <= status.taken;
                it.phase == Phase::Sent && (it.serial <= status.typed || was_taken)
            };
            while let Some(index) = self.turns.iter().position(has_gone) {
                self.edit(index).phase = Phase::Over;
            }
            return;
        }
        let is_idle = status.still && !status.busy && status.face.takes_text();
        let idle_for = now - *self.idle_since.get_or_insert(now);
        match is_idle {
            true => self.give_up(status, idle_for),
            false => self.idle_since = None,
        }
        let mut is_foremost = true;
        for tracked in &mut self.turns {
            let is_stuck =
                status.face == Face::Dialog && (is_foremost || tracked.phase == Phase::Running);
            let state = match tracked.phase {
                Phase::Over => continue,
                _ if is_stuck => TurnState::NeedsAttention,
                Phase::Held => TurnState::Queued,
                Phase::Sent => TurnState::Sent,
                Phase::Running => TurnState::Working,
            };
            is_foremost = false;
            tracked.unsaved |= std::mem::replace(&mut tracked.turn.state, state) != state;
        }
    }

    fn give_up(&mut self, status: &Status, idle_for: Duration) {
        let Some(index) = self.first(Phase::Running).or(self.first(Phase::Sent)) else {
            return;
        };
        let tracked = &self.turns[index];
        let is_running = tracked.phase == Phase::Running;
        // Claude records no interrupt that comes before its first output, but gives the prompt back.
        let is_given_back = is_running && self.agent == Agent::Claude && status.face == Face::Draft;
        let is_answered = matches!(tracked.said, Some((_, true)));
        let is_hinted = tracked.interrupted || is_given_back || is_answered || is_command(tracked);
        if idle_for < if is_hinted { HINTED } else { PATIENCE } {
            return;
        }
        let (state, error) = match tracked {
            // Codex records every end, and agy may be silent for as long as a tool runs.
            _ if is_running && self.agent == Agent::Codex => return,
            _ if is_running && self.agent == Agent::Agy && !is_hinted && tracked.said.is_none() => {
                return;
            }
            _ if is_running => return self.guess_end(),
            _ if tracked.serial > status.typed => return,
            _ if tracked.interrupted => (TurnState::Interrupted, None),
            _ if is_command(tracked) && status.face == Face::Input => (TurnState::Completed, None),
            _ => (
                TurnState::Undelivered,
                Some("the prompt was typed, but the agent did not record it"),
            ),
        };
        self.end(index, state, error, Evidence::Heuristic, Utc::now());
    }
}

/// Whether the prompt is one of the agent's own commands, such as `/compact`.
fn is_command(tracked: &Tracked) -> bool {
    let word = tracked
        .turn
        .prompt
        .split_whitespace()
        .next()
        .unwrap_or_default();
    word.starts_with("<command-") || word.strip_prefix('/').is_some_and(|it| !it.contains('/'))
}
