//! What a node offers, as one caller may see it.

use serde::{Deserialize, Serialize};

use super::record::MAX_GOSSIPED_LISTING;
use crate::access::{Allow, Caller, Scope};
use crate::bridge::Bridge;
use crate::bridge::gossip::wire;
use crate::config::check_service_name;

/// Room for the most services that a node can publish, with the longest names.
pub const MAX_LISTING: usize = 160 << 10;
const MAX_ITEMS: usize = 1024;
const MAX_LABEL: usize = 128;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Listing {
    /// A label that the node chose. Any other node can choose the same.
    pub name: String,
    pub services: Vec<String>,
    pub agents: Vec<Agent>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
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
    /// Hosted agents belong here and in [`Offer::of`], filtered as services are.
    fn new(bridge: &Bridge, services: Vec<String>) -> Self {
        let mut name = bridge.config.name.replace(char::is_control, " ");
        name.truncate(name.floor_char_boundary(MAX_LABEL));
        Self {
            name,
            services,
            agents: Vec::new(),
        }
    }

    pub fn for_caller(bridge: &Bridge, caller: Caller) -> Self {
        Self::new(bridge, bridge.services.usable_by(caller, &bridge.grants))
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
        Self {
            partial: listing.services.len() < services.len(),
            listing: Some(listing),
            terms: wire::encode(&(lists, &grants)).into(),
        }
    }
}
