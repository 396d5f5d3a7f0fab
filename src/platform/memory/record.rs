//! One memory, and the rules for its fields.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::platform::agents::AgentId;
use crate::platform::api::{Error, Result, Time, new_id};
use crate::platform::sessions::SessionId;

pub const MAX_CONTENT: usize = 64 << 10;
const MAX_SUMMARY: usize = 4096;
const MAX_TAGS: usize = 64;
const MAX_TAG: usize = 256;

/// In characters.
const DEFAULT_SUMMARY: usize = 200;

/// In bytes. Encoders read only so far, and providers refuse more.
pub const MAX_EMBEDDED: usize = 4096;

#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "MemoryType")]
pub enum Kind {
    #[default]
    Semantic,
    Episodic,
    Procedural,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Semantic => "semantic",
            Self::Episodic => "episodic",
            Self::Procedural => "procedural",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "MemorySource")]
pub enum Source {
    Manual,
    Auto,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    #[serde(flatten)]
    pub details: Details,
    pub access_count: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_accessed_at: Option<Time>,
}

/// All that a search leaves unchanged.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    pub memory_id: String,
    pub agent_id: AgentId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<SessionId>,
    pub memory_type: Kind,
    pub content: String,
    pub summary: String,
    pub importance_score: f64,
    pub tags: Vec<String>,
    pub source_type: Source,
    pub is_active: bool,
    pub created_at: Time,
    pub updated_at: Time,
}

/// What a request may set.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Fields {
    pub agent_id: Option<AgentId>,
    pub session_id: Option<SessionId>,
    pub memory_type: Option<Kind>,
    pub content: Option<String>,
    pub summary: Option<String>,
    pub importance_score: Option<f64>,
    pub tags: Option<Vec<String>>,
    pub is_active: Option<bool>,
}

impl Memory {
    pub fn new(agent_id: AgentId, fields: Fields, source_type: Source) -> Result<Self> {
        let now = Time::now();
        let mut details = Details {
            memory_id: new_id(),
            agent_id,
            session_id: None,
            memory_type: Kind::default(),
            content: String::new(),
            summary: String::new(),
            importance_score: 0.5,
            tags: Vec::new(),
            source_type,
            is_active: true,
            created_at: now,
            updated_at: now,
        };
        details.set(fields)?;
        Ok(Self {
            details,
            access_count: 0,
            last_accessed_at: None,
        })
    }
}

impl Details {
    /// A summary that was only the start of the content follows the content.
    pub fn set(&mut self, fields: Fields) -> Result<()> {
        if self.has_default_summary() {
            self.summary.clear();
        }
        macro_rules! take {
            ($($field:ident),*) => {$(if let Some(value) = fields.$field {
                self.$field = value;
            })*};
        }
        take!(
            memory_type,
            content,
            summary,
            importance_score,
            tags,
            is_active
        );
        self.session_id = fields.session_id.or(self.session_id.take());
        if self.summary.trim().is_empty() {
            self.summary = self.default_summary().to_owned();
        }
        self.check().map_err(Error::bad_request)
    }

    fn check(&self) -> Result<(), String> {
        if self.content.trim().is_empty() {
            Err("content is required".into())
        } else if self.content.len() > MAX_CONTENT {
            Err(format!("content must be at most {MAX_CONTENT} bytes"))
        } else if self.summary.len() > MAX_SUMMARY {
            Err(format!("summary must be at most {MAX_SUMMARY} bytes"))
        } else if !(0.0..=1.0).contains(&self.importance_score) {
            Err("importanceScore must be from 0 to 1".into())
        } else if self.tags.len() > MAX_TAGS || self.tags.iter().any(|tag| tag.len() > MAX_TAG) {
            Err(format!(
                "tags must be at most {MAX_TAGS}, of {MAX_TAG} bytes each"
            ))
        } else {
            Ok(())
        }
    }

    fn default_summary(&self) -> &str {
        let end = self.content.char_indices().nth(DEFAULT_SUMMARY);
        end.map_or(&self.content, |(end, _)| &self.content[..end])
    }

    fn has_default_summary(&self) -> bool {
        self.summary == self.default_summary()
    }

    /// What a search looks at. The summary comes first, since an encoder may not reach the end.
    pub fn text(&self) -> String {
        let summary = (!self.has_default_summary()).then_some(&self.summary);
        let parts = summary.into_iter().chain([&self.content]).chain(&self.tags);
        Vec::from_iter(parts.map(String::as_str)).join("\n")
    }
}
