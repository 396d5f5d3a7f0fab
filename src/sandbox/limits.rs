//! The bounds that `docs/sandbox.md` states.

use std::time::Duration;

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
pub const TESTS: i64 = 100_000;
/// Of templates, suites and environments' changes.
pub const STORED_BYTES: i64 = 4 << 30;
/// Of runs and their results. Beyond it, the oldest are forgotten.
pub const RUN_BYTES: i64 = 512 << 20;

pub const TESTS_IN_SUITE: usize = 10_000;
/// Of a suite's prompts and specs, which one reply holds.
pub const SUITE_BYTES: usize = 32 << 20;
/// For the specs in one request.
pub const CHECKING_TESTS: Duration = Duration::from_secs(30);
/// Of a template that is made from an environment, or else each could be larger than the last.
pub const TEMPLATE_BYTES: usize = 128 << 20;
/// Of a diff as JSON, with the rest of its result.
pub const DIFF_BYTES: usize = 64 << 20;
pub const ASSERTIONS: usize = 1000;
pub const NAME_BYTES: usize = 255;
pub const DESCRIPTION_BYTES: usize = 10_000;

/// A request to `/api/platform`.
pub const REQUEST_BYTES: usize = 8 << 20;
/// The files of one import.
pub const IMPORT_BYTES: usize = 256 << 20;

/// Of templates and changes in memory, besides those of the latest call.
pub const RESIDENT_BYTES: usize = 128 << 20;
/// Templates that stay in memory, if there is room, although no environment there uses them.
pub const SPARE_TEMPLATES: usize = 12;
/// Calls that run at once, each on a thread.
pub const WORKERS: usize = 8;
