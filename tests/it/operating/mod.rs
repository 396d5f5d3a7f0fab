//! What an operator runs: set-up, the doctor, backups and monitoring.

mod accounts;
mod backup;
mod monitoring;
mod quick_start;
mod setup;
