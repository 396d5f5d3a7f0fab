//! The replicas.

mod r#box;
mod calendar;
mod linear;
mod slack;

use super::service::Service;

pub static ALL: &[&Service] = &[
    &slack::SERVICE,
    &r#box::SERVICE,
    &calendar::SERVICE,
    &linear::SERVICE,
];

pub fn named(name: &str) -> Option<&'static Service> {
    ALL.iter().copied().find(|service| service.name == name)
}
