//! Telling discovery of the agents that peers have been granted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::access::Scope;
use crate::platform::Platform;
use crate::platform::agents::{self, CHANGES};

pub(in crate::platform) async fn keep_listed(platform: Arc<Platform>) {
    let grants = platform.bridge.grants();
    let (mut decisions, mut agents) = (grants.watch(), platform.bus.subscribe(CHANGES));
    loop {
        let granted = grants.list().into_iter().filter_map(|it| match it.scope {
            Scope::Agent(id) if it.granted => Some(id),
            _ => None,
        });
        let mut names = BTreeMap::new();
        for id in BTreeSet::from_iter(granted) {
            if let Ok(agent) = agents::get(&platform, &id.as_str().into()).await {
                names.insert(id, agent.profile.name);
            }
        }
        platform.bridge.list_agents(names);
        tokio::select! {
            _ = decisions.changed() => {}
            () = agents.changed() => {}
        }
    }
}
