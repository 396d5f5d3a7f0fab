//! The replicas.

mod r#box;
mod slack;

use super::service::Service;

pub static ALL: &[&Service] = &[&slack::SERVICE, &r#box::SERVICE];

pub fn named(name: &str) -> Option<&'static Service> {
    ALL.iter().copied().find(|service| service.name == name)
}
