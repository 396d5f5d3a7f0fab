//! What a node offers, as one caller may see it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::record::MAX_GOSSIPED_LISTING;
use crate::access::{Allow, Caller, Scope};
use crate::bridge::Bridge;
use crate::bridge::gossip::wire;
use crate::config::check_service_name;

/// Room for the most services and agents that a node can list, with the longest names.
pub const MAX_LISTING: usize = 384 << 10;
const MAX_ITEMS: usize = 1024;
const MAX_LABEL: usize = 128;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Listing {
    /// A label that the node chose. Any other node can choose the same.
    pub name: String,
    pub services: Vec<String>,
    pub agents: Vec<Agent>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "ListedAgent")]
pub struct Agent {
    pub id: String,
    pub name: String,
}

/// The part of a node's record that follows from its services and grants.
#[derive(Default, PartialEq)]
pub struct Offer {
    pub listing: Option<Listing>,
    pub partial: bool,
    /// Who may call what. It is never sent, but a change of it makes a new edition.
    terms: Vec<u8>,
}

impl Listing {
    fn new(bridge: &Bridge, services: Vec<String>) -> Self {
        Self {
            name: label(&bridge.config.name),
            services,
            agents: Vec::new(),
        }
    }

    pub fn for_caller(bridge: &Bridge, caller: Caller) -> Self {
        let (agents, nobody) = (bridge.agents.lock(), Allow::Only(Default::default()));
        let granted = (agents.iter())
            .filter(|(id, _)| (bridge.grants).permit(caller, &Scope::Agent((*id).clone()), &nobody))
            .map(|(id, name)| Agent {
                id: id.clone(),
                name: label(name),
            });
        Self {
            agents: granted.take(MAX_ITEMS).collect(),
            ..Self::new(bridge, bridge.services.usable_by(caller, &bridge.grants))
        }
    }

    /// Whether another node's listing keeps to the limits that ours does.
    pub fn is_sound(&self) -> bool {
        let is_label = |text: &str| text.len() <= MAX_LABEL && !text.contains(char::is_control);
        is_label(&self.name)
            && self.services.len().max(self.agents.len()) <= MAX_ITEMS
            && (self.services.iter()).all(|name| check_service_name(name).is_ok())
            && (self.agents.iter()).all(|agent| is_label(&agent.id) && is_label(&agent.name))
    }
}

fn label(name: &str) -> String {
    let mut label = name.replace(char::is_control, " ");
    label.truncate(label.floor_char_boundary(MAX_LABEL));
    label
}

impl Offer {
    pub fn of(bridge: &Bridge) -> Self {
        if !bridge.config.discoverable {
            return Self::default();
        }
        let (services, grants) = (bridge.services.all(), bridge.grants.list());
        let is_revoked = |name: &String| {
            let scope = Scope::Service(name.clone());
            grants.iter().any(|it| !it.granted && it.scope == scope)
        };
        let lists: Vec<_> = (services.iter())
            .map(|(name, service)| (name, &service.config.allow))
            .collect();
        let open = lists
            .iter()
            .filter(|(name, allow)| **allow == Allow::Anyone && !is_revoked(name));
        let mut listing = Listing::new(bridge, open.map(|(name, _)| (*name).clone()).collect());
        if wire::encode(&listing).len() > MAX_GOSSIPED_LISTING {
            listing.services.clear();
        }
        let agents = bridge.agents.lock();
        Self {
            partial: listing.services.len() < services.len() || !agents.is_empty(),
            listing: Some(listing),
            terms: wire::encode(&(lists, &grants, &*agents)).into(),
        }
    }
}
