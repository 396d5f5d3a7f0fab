//! The built-in agent's tasks. Each is finished by the time that its caller sees it.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::identity::PeerId;
use crate::web::a2a::Task;

const MAX_KEPT: usize = 256;
const MAX_KEPT_BYTES: usize = 4 << 20;

/// The latest tasks, for callers that ask again. Each is shown only to its owner.
#[derive(Default)]
pub struct Tasks(Mutex<VecDeque<(PeerId, Arc<Task>)>>);

impl Tasks {
    pub fn keep(&self, owner: PeerId, task: Arc<Task>) {
        if size(&task) > MAX_KEPT_BYTES {
            return;
        }
        let mut kept = self.0.lock();
        kept.push_front((owner, task));
        let mut bytes = 0;
        let fitting = kept.iter().take(MAX_KEPT).take_while(|(_, task)| {
            bytes += size(task);
            bytes <= MAX_KEPT_BYTES
        });
        let fitting = fitting.count();
        kept.truncate(fitting);
    }

    pub fn find(&self, owner: PeerId, id: &str) -> Option<Arc<Task>> {
        let kept = self.0.lock();
        let found = kept.iter().find(|(of, task)| *of == owner && task.id == id);
        found.map(|(_, task)| task.clone())
    }
}

fn size(task: &Task) -> usize {
    let turns = task.history.iter().chain(&task.remark);
    let said: usize = turns.map(|turn| turn.id.len() + turn.text.len()).sum();
    task.context_id.len() + said + task.artifact.as_ref().map_or(0, |it| it.text.len())
}
