//! The built-in agent's tasks. Each is finished by the time that its caller sees it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::bridge::share::Holder;
use crate::identity::PeerId;
use crate::web::a2a::Task;

const MAX_KEPT: usize = 256;
const ROOM: usize = 4 << 20;
/// Those who hold more than this are the first to make room.
const MODEST: usize = ROOM / 16;

/// The latest tasks, oldest first, for callers that ask again. Each is shown only to its owner.
#[derive(Default)]
pub struct Tasks(Mutex<VecDeque<Kept>>);

struct Kept {
    owner: Holder,
    room: usize,
    task: Arc<Task>,
}

impl Tasks {
    pub fn keep(&self, owner: Holder, task: Arc<Task>) {
        let room = size(&task).max(ROOM / MAX_KEPT);
        if room > ROOM {
            return;
        }
        let mut kept = self.0.lock();
        kept.push_back(Kept { owner, room, task });
        while kept.iter().map(|it| it.room).sum::<usize>() > ROOM {
            let mut held = HashMap::<_, usize>::new();
            for it in &*kept {
                *held.entry(it.owner.peer).or_default() += it.room;
            }
            let excess = |it: &Kept| {
                let held = held[&it.owner.peer];
                (held > MODEST, it.owner.stranger, held)
            };
            let oldest = (0..kept.len()).rev().max_by_key(|&at| excess(&kept[at]));
            kept.remove(oldest.unwrap_or(0));
        }
    }

    pub fn find(&self, owner: PeerId, id: &str) -> Option<Arc<Task>> {
        let kept = self.0.lock();
        let found = (kept.iter()).find(|it| it.owner.peer == owner && it.task.id == id);
        found.map(|it| it.task.clone())
    }
}

fn size(task: &Task) -> usize {
    let turns = task.history.iter().chain(&task.remark);
    let said: usize = turns.map(|turn| turn.id.len() + turn.text.len()).sum();
    task.context_id.len() + said + task.artifact.as_ref().map_or(0, |it| it.text.len())
}
