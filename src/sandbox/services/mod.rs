//! The replicas.

use super::service::Service;

pub static ALL: &[&Service] = &[];

pub fn named(name: &str) -> Option<&'static Service> {
    ALL.iter().copied().find(|service| service.name == name)
}
