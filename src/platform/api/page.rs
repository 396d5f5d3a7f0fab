use schemars::JsonSchema;
use serde::Deserialize;

/// The `limit` and `offset` of a list that has no bound of its own.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
pub struct Page {
    pub limit: Option<u32>,
    pub offset: Option<u32>,
}

impl Page {
    pub const MAX: u32 = 10_000;
    const USUAL: u32 = 1000;

    pub fn limit(self) -> u32 {
        self.limit_or(Self::USUAL)
    }

    pub fn limit_or(self, usual: u32) -> u32 {
        self.limit.unwrap_or(usual).min(Self::MAX)
    }

    pub fn offset(self) -> u32 {
        self.offset.unwrap_or(0)
    }
}
