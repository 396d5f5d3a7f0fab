//! Agent cards of every A2A version: the interfaces that they declare, and their URLs on the bridge.
//!
//! The near end maps an interface's path to a sub-path, and the far end maps it back. Both work
//! from the card alone, and only ever take a path from it: never a host.

use http::HeaderValue;
use serde_json::value::RawValue;
use url::Url;

use crate::web::jsonrpc::{self, Object};
use crate::web::path;

pub const MAX_SIZE: usize = 4 << 20;

/// The lists of interfaces, each with the member that names an entry's binding.
const LISTS: [(&str, &str); 2] = [
    ("supportedInterfaces", "protocolBinding"),
    ("additionalInterfaces", "transport"),
];

/// The card's own `url` has its binding in this member.
const PREFERRED: &str = "preferredTransport";

/// The members above as Protocol Buffers name them, which clients accept too.
const PROTO_NAMES: [(&str, &str); 4] = [
    ("supported_interfaces", LISTS[0].0),
    ("protocol_binding", LISTS[0].1),
    ("additional_interfaces", LISTS[1].0),
    ("preferred_transport", PREFERRED),
];

/// The sub-path `/agents` is reserved, so an interface there is published below this.
const ESCAPE: &str = "/_";

#[derive(Clone, Copy, PartialEq)]
enum Binding {
    JsonRpc,
    Rest,
}

struct Interface {
    binding: Binding,
    path: String,
    port: Option<u16>,
}

impl Interface {
    /// `None` for one that cannot be relayed, such as gRPC.
    fn read(entry: &Object, binding_member: &str) -> Option<Self> {
        let binding = text(entry, binding_member).map(|name| name.to_ascii_uppercase());
        let binding = match binding.as_deref() {
            None | Some("JSONRPC") => Binding::JsonRpc,
            Some("HTTP+JSON") => Binding::Rest,
            Some(_) => return None,
        };
        let url = Url::parse("http://relative")
            .ok()?
            .join(&text(entry, "url")?)
            .ok()?;
        matches!(url.scheme(), "http" | "https").then(|| Self {
            binding,
            path: url.path().to_owned(),
            port: url.port_or_known_default(),
        })
    }

    fn base(&self) -> &str {
        self.path.trim_end_matches('/')
    }
}

/// The interfaces of a card that are relayed: those on the same server as the first.
#[derive(Default)]
pub struct Layout(Vec<Interface>);

impl Layout {
    pub fn of(card: &Object) -> Self {
        let card = &with_json_names(card.clone());
        let listed = |(list, binding): (&str, &'static str)| {
            let entries = entries(card, list).unwrap_or_default().into_iter();
            entries.filter_map(move |entry| Interface::read(&entry, binding))
        };
        let mut all: Vec<_> = listed(LISTS[0])
            .chain(Interface::read(card, PREFERRED))
            .chain(listed(LISTS[1]))
            .collect();
        let port = all.first().and_then(|first| first.port);
        all.retain(|interface| interface.port == port);
        Self(all)
    }

    /// The agent's JSON-RPC path, which the bridge serves at its base URL.
    pub fn json_rpc_path(&self) -> Option<&str> {
        let mut interfaces = self.0.iter();
        Some(
            &interfaces
                .find(|interface| interface.binding == Binding::JsonRpc)?
                .path,
        )
    }

    /// The port on which the card says that the agent is.
    pub fn port(&self) -> Option<u16> {
        self.0.first()?.port
    }

    /// The agent's path for a sub-path of the bridge, if a declared interface holds it.
    pub fn agent_path<'a>(&self, sub_path: &'a str) -> Option<&'a str> {
        if is_reserved(sub_path) {
            return None;
        }
        let at = unescape(sub_path);
        let holds =
            |interface: &Interface| match (interface.binding, path::below(at, interface.base())) {
                (_, None) => false,
                (Binding::JsonRpc, Some(rest)) => matches!(rest, "" | "/"),
                // At the root of a server, an interface would otherwise open all of it.
                (Binding::Rest, Some(rest)) => {
                    !interface.base().is_empty() || is_rest_operation(rest)
                }
            };
        self.0.iter().any(holds).then_some(at)
    }

    fn sub_path(&self, interface: &Interface) -> Option<String> {
        let at = match interface.binding {
            _ if interface.port != self.port() => return None,
            Binding::JsonRpc if Some(&*interface.path) == self.json_rpc_path() => "/",
            Binding::JsonRpc => &interface.path,
            Binding::Rest => interface.base(),
        };
        Some(escape(at))
    }
}

/// The sub-path of the bridge for a path at the agent.
pub fn escape(at: &str) -> String {
    [if is_reserved(at) { ESCAPE } else { "" }, at].concat()
}

fn unescape(sub_path: &str) -> &str {
    path::below(sub_path, ESCAPE)
        .filter(|at| is_reserved(at))
        .unwrap_or(sub_path)
}

fn is_reserved(at: &str) -> bool {
    path::below(at, "/agents").is_some()
}

/// Whether a path is one of the HTTP+JSON binding's, perhaps after a tenant or a version.
fn is_rest_operation(at: &str) -> bool {
    let mut segments = at.split('/').skip(1).take(3);
    segments.any(|segment| {
        matches!(segment, "tasks" | "extendedAgentCard" | "card")
            || path::decode(segment).starts_with("message:")
    })
}

/// Points a card's URLs below `base`, and removes what cannot be reached there. With
/// `json_rpc_only`, that is everything but JSON-RPC calls with one reply.
pub fn rewrite(card: Object, base: &str, json_rpc_only: bool) -> Object {
    let mut card = with_json_names(card);
    let layout = Layout::of(&card);
    let relocate = |entry: &Object, binding| {
        let interface = Interface::read(entry, binding)?;
        let sub_path = layout.sub_path(&interface)?;
        (!json_rpc_only || sub_path == "/").then(|| jsonrpc::raw(&format!("{base}{sub_path}")))
    };
    let mut first: Option<(Box<RawValue>, Option<Box<RawValue>>)> = None;
    for (list, binding) in LISTS.into_iter().rev() {
        if let Some(mut entries) = entries(&card, list) {
            entries.retain_mut(|entry| {
                relocate(entry, binding)
                    .is_some_and(|url| entry.insert("url".into(), url).is_some())
            });
            first = first.or(entries
                .first()
                .map(|entry| (entry["url"].clone(), entry.get(binding).cloned())));
            card[list] = jsonrpc::raw(&entries);
        }
    }
    if card.contains_key("url") {
        match (relocate(&card, PREFERRED), first) {
            (Some(url), _) => card["url"] = url,
            (None, Some((url, binding))) => {
                card["url"] = url;
                card.insert(
                    PREFERRED.into(),
                    binding.unwrap_or_else(|| jsonrpc::raw(&"JSONRPC")),
                );
            }
            (None, None) => card.retain(|member, _| member != "url" && member != PREFERRED),
        }
    }
    let capabilities = card
        .get("capabilities")
        .and_then(|json| jsonrpc::view::<Object>(json));
    if let Some(mut capabilities) = capabilities.filter(|_| json_rpc_only) {
        capabilities.insert("streaming".into(), jsonrpc::raw(&false));
        card["capabilities"] = jsonrpc::raw(&capabilities);
    }
    // A signature covers the URLs.
    card.shift_remove("signatures");
    card
}

pub fn etag(card: &[u8]) -> HeaderValue {
    let digest = ring::digest::digest(&ring::digest::SHA256, card);
    let tag = format!("\"{}\"", hex::encode(&digest.as_ref()[..16]));
    HeaderValue::try_from(tag).expect("hex digits are valid in a header")
}

fn text(entry: &Object, member: &str) -> Option<String> {
    jsonrpc::view(entry.get(member)?)
}

/// The objects in a list, if the card has that member at all.
fn entries(card: &Object, list: &str) -> Option<Vec<Object>> {
    let items: Vec<&RawValue> = jsonrpc::view(card.get(list)?).unwrap_or_default();
    let objects = items.into_iter().filter_map(jsonrpc::view);
    Some(objects.map(with_json_names).collect())
}

fn with_json_names(mut object: Object) -> Object {
    for (proto, json) in PROTO_NAMES {
        if let Some(value) = object.shift_remove(proto) {
            object.entry(json.into()).or_insert(value);
        }
    }
    object
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn card() -> Object {
        let card = json!({
            "url": "agent:50051", "preferredTransport": "GRPC", "signatures": [{}], "x": 1,
            "additionalInterfaces": [{ "url": "http://agent:1/rpc", "transport": "JSONRPC" }],
            "supportedInterfaces": [
                { "url": "agent:50051", "protocolBinding": "GRPC" },
                { "url": "http://agent:1/agents/rest/", "protocolBinding": "HTTP+JSON", "tenant": "t" },
                { "url": "http://agent:1/rpc", "protocolBinding": "JSONRPC" },
                { "url": "http://agent:1", "protocolBinding": "HTTP+JSON" },
                { "url": "http://agent:2/other", "protocolBinding": "HTTP+JSON" },
            ],
        });
        jsonrpc::view(&jsonrpc::raw(&card)).unwrap()
    }

    #[test]
    fn a_card_keeps_only_what_is_relayed() {
        let rewritten: Value = jsonrpc::view(&jsonrpc::raw(&rewrite(card(), "B", false))).unwrap();
        let expected = json!({
            "url": "B/", "preferredTransport": "JSONRPC", "x": 1,
            "additionalInterfaces": [{ "url": "B/", "transport": "JSONRPC" }],
            "supportedInterfaces": [
                { "url": "B/_/agents/rest", "protocolBinding": "HTTP+JSON", "tenant": "t" },
                { "url": "B/", "protocolBinding": "JSONRPC" },
                { "url": "B", "protocolBinding": "HTTP+JSON" },
            ],
        });
        assert_eq!(rewritten, expected);
    }

    #[test]
    fn a_card_in_proto_spelling_is_rewritten_too() {
        let interface = json!({ "url": "http://agent/rest", "protocol_binding": "HTTP+JSON" });
        let card = jsonrpc::raw(&json!({ "supported_interfaces": [interface] }));
        let rewritten = rewrite(jsonrpc::view(&card).unwrap(), "B", false);
        assert_eq!(
            jsonrpc::raw(&rewritten).get(),
            r#"{"supportedInterfaces":[{"url":"B/rest","protocolBinding":"HTTP+JSON"}]}"#
        );
    }

    #[test]
    fn only_declared_paths_reach_the_agent() {
        let layout = Layout::of(&card());
        for (sub_path, reached) in [
            (
                "/_/agents/rest/tasks/1:cancel",
                Some("/agents/rest/tasks/1:cancel"),
            ),
            ("/message:send", Some("/message:send")),
            ("/rpc", Some("/rpc")),
            ("/rpc/more", None),
            ("/agents/rest/tasks", None),
            ("/admin", None),
            ("/other/x", None),
        ] {
            assert_eq!(layout.agent_path(sub_path), reached, "{sub_path}");
        }
    }
}
