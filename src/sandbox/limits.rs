//! The bounds that `docs/sandbox.md` states.

use super::rows::Quota;

pub const ENVIRONMENT: Quota = Quota {
    changes: 100_000,
    bytes: 128 << 20,
};

pub const DEFAULT_TTL_SECONDS: i64 = 1800;
pub const MAX_TTL_SECONDS: i64 = 366 * 86_400;

// For each owner.
pub const ENVIRONMENTS: i64 = 50_000;
pub const TEMPLATES: i64 = 1000;
pub const SUITES: i64 = 1000;
/// Of templates, suites and environments' changes.
pub const STORED_BYTES: i64 = 4 << 30;
/// Of runs and their results. Beyond it, the oldest are forgotten.
pub const RUN_BYTES: i64 = 512 << 20;

pub const TESTS_IN_SUITE: usize = 10_000;
pub const ASSERTIONS: usize = 1000;
pub const NAME_BYTES: usize = 255;
pub const DESCRIPTION_BYTES: usize = 10_000;

/// A request to `/api/platform`, or to an environment's MCP server.
pub const REQUEST_BYTES: usize = 8 << 20;
/// The files of one import.
pub const IMPORT_BYTES: usize = 256 << 20;

/// Beyond this, idle environments leave memory until their next call.
pub const RESIDENT_BYTES: usize = 512 << 20;
/// Templates that stay in memory although no environment there uses them.
pub const IDLE_TEMPLATES: usize = 12;
/// Calls that run at once, each on a thread.
pub const WORKERS: usize = 8;
