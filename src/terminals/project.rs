//! Projects: names for the folders in which sessions run.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::error::{Error, Result};

#[derive(Clone, PartialEq, Deserialize)]
pub struct Project {
    pub name: String,
    pub root: PathBuf,
}

pub fn named(known: &[Project], name: &str) -> Result<Project> {
    let found = known.iter().find(|project| project.name == name).cloned();
    found.ok_or_else(|| Error::bad_request(format_args!("unknown project {name:?}")))
}

/// The project with the longest root that holds `cwd`, or else a new one.
pub fn around(known: &[Project], cwd: &Path) -> Project {
    let holding = known.iter().rev().filter(|it| cwd.starts_with(&it.root));
    if let Some(project) = holding.max_by_key(|it| it.root.as_os_str().len()) {
        return project.clone();
    }
    let folder = cwd
        .file_name()
        .map_or("root".into(), |it| it.to_string_lossy());
    let is_foreign = |c: char| !c.is_alphanumeric() && c != '-' && c != '_';
    let stem = folder.to_lowercase().replace(is_foreign, "-");
    let numbered = (2..).map(|number| format!("{stem}-{number}"));
    let mut names = std::iter::once(stem.clone()).chain(numbered);
    let name = names.find(|name| known.iter().all(|it| it.name != *name));
    Project {
        name: name.unwrap_or_default(),
        root: cwd.to_owned(),
    }
}
