//! The durable scheduler under heartbeats, tasks and workflow executions.
//!
//! A job is only a reminder to look at its subject. Its handler reads what is to be done from the
//! subject's own rows, so running a job early, or again after a crash, does no harm. No job waits
//! for another while it holds a slot: it gives the slot up until it is poked.
//!
//! Whoever changes a subject locks its job's row first. That one order keeps transactions from
//! deadlocking, and puts a cancellation wholly before or wholly after each step.

mod cron;
mod dispatcher;
pub mod errand;
pub mod job;
mod lease;
mod presence;

mod status;
pub mod watch;

pub use self::cron::Cron;
pub use self::dispatcher::start;
pub use self::job::{Job, Kind, Next};
pub use self::lease::Lease;

pub use self::status::{Status, time_limit};
