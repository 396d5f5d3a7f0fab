//! Template and suite files, loaded together or not at all.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::bases::Resident;
use super::id::{SuiteId, TestId};
use super::rows::{Base, Fields};
use super::service::{Seed, Service};
use super::storage::Visibility;
use super::suites::{Suite, Test, TestKind};
use super::templates::{Origin, Template};
use super::time::Time;
use super::{Error, Result, Sandbox, services};
use crate::access::Principal;
use crate::web::json;

/// By path: `seeds/{service}/{name}.json`, whatever lies beside those, and `suites/{any}.json`.
pub type Files = BTreeMap<String, Bytes>;

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Imported")]
pub struct Summary {
    templates: Vec<LoadedTemplate>,
    suites: Vec<LoadedSuite>,
}

#[derive(Serialize, JsonSchema)]
struct LoadedTemplate {
    service: &'static str,
    name: String,
    rows: usize,
}

#[derive(Serialize, JsonSchema)]
struct LoadedSuite {
    id: SuiteId,
    name: String,
    tests: usize,
}

#[derive(Deserialize)]
struct SuiteFile {
    name: String,
    description: Option<String>,
    service: Option<String>,
    ignore_fields: Option<BTreeMap<String, Vec<String>>>,
    tests: Vec<TestEntry>,
}

#[derive(Deserialize)]
struct TestEntry {
    id: String,
    name: String,
    prompt: String,
    #[serde(rename = "type")]
    kind: Option<TestKind>,
    seed_template: String,
    impersonate_user_id: Option<String>,
    assertions: Option<Value>,
    expected_output: Option<Map<String, Value>>,
}

/// For a worker. An error names the file and the place in it.
pub fn load(sandbox: &Sandbox, files: Files, origin: Origin) -> Result<Summary> {
    let mut bundle = Bundle {
        sandbox,
        templates: HashMap::new(),
        suites: Vec::new(),
    };
    // In the order of their paths, seeds come before the suites that use them.
    for (path, content) in &files {
        let Some(stem) = path.strip_suffix(".json") else {
            continue;
        };
        let read = match stem.split('/').collect::<Vec<_>>()[..] {
            ["seeds", service, name] => bundle.read_seed(service, name, content, &files),
            ["suites", _] => bundle.read_suite(content),
            _ => Ok(()),
        };
        read.map_err(|error| error.in_body().at(path))?;
    }
    if bundle.templates.is_empty() && bundle.suites.is_empty() {
        return Err(Error::invalid(
            "there is no seeds/{service}/*.json and no suites/*.json",
        ));
    }
    drop(files);
    bundle.store(origin)
}

struct Bundle<'a> {
    sandbox: &'a Sandbox,
    templates: HashMap<String, (Template, Arc<Resident>)>,
    suites: Vec<(Suite, Vec<Test>)>,
}

impl Bundle<'_> {
    fn read_seed(
        &mut self,
        service: &str,
        name: &str,
        content: &[u8],
        files: &Files,
    ) -> Result<()> {
        let service = services::named(service).ok_or_else(|| {
            let known: Vec<_> = services::ALL.iter().map(|service| service.name).collect();
            Error::invalid(format_args!(
                "{service} is not one of the services {}",
                known.join(", ")
            ))
        })?;
        let base = build(service, content, files)?;
        let mut template = Template::new(service, name);
        template.description = Some(format!("{} rows of {}", base.row_count(), service.name));
        match self.templates.insert(
            name.into(),
            (template, Resident::new(base, &self.sandbox.memory)),
        ) {
            Some((other, _)) => Err(Error::invalid(format_args!(
                "{} has a template of this name too",
                other.service.name
            ))),
            None => Ok(()),
        }
    }

    fn read_suite(&mut self, content: &[u8]) -> Result<()> {
        let mut file: SuiteFile = parse(content)?;
        let suite = Suite::new(
            SuiteId::of_file(&file.name),
            file.name.clone(),
            file.description.take().unwrap_or_default(),
            Principal::OPERATOR.into(),
            Visibility::Public,
        );
        super::storage::check_name(&suite.name)?;
        if self.suites.iter().any(|(other, _)| other.id == suite.id) {
            return Err(Error::invalid("another file has a suite of this name"));
        }
        let mut seen = HashSet::new();
        let mut tests = Vec::new();
        for (at, entry) in std::mem::take(&mut file.tests).into_iter().enumerate() {
            let place = format!("tests[{at}] ({})", entry.id);
            if !seen.insert(entry.id.clone()) {
                return Err(Error::invalid("an earlier test has this id").at(place));
            }
            tests.push(
                self.read_test(&file, entry)
                    .map_err(|error| error.at(place))?,
            );
        }
        self.suites.push((suite, tests));
        Ok(())
    }

    fn read_test(&self, file: &SuiteFile, entry: TestEntry) -> Result<Test> {
        let (template, resident) = self.template(&entry.seed_template)?;
        if let Some(service) = file
            .service
            .as_ref()
            .filter(|service| *service != template.service.name)
        {
            return Err(Error::invalid(format_args!(
                "{} is not a template of {service}",
                template.name
            )));
        }
        let mut spec = match (entry.expected_output, entry.assertions) {
            (Some(spec), _) => spec,
            (None, Some(assertions)) => Map::from_iter([("assertions".into(), assertions)]),
            (None, None) => {
                return Err(Error::invalid("assertions or expected_output is required"));
            }
        };
        for (table, columns) in file.ignore_fields.iter().flatten() {
            ignore(&mut spec, table, columns);
        }
        let test = Test {
            id: TestId::of_file(&file.name, &entry.id),
            suite: SuiteId::of_file(&file.name),
            template: template.id,
            schema_name: template.schema_name,
            name: entry.name,
            kind: entry.kind.unwrap_or_default().as_str().into(),
            user: entry.impersonate_user_id,
            created_at: Time::now(),
            prompt: entry.prompt,
            spec: String::new(),
        };
        test.checked(spec.into(), &resident.base)
    }

    /// One of this bundle's, or else one that the node has.
    fn template(&self, name: &str) -> Result<(Template, Arc<Resident>)> {
        if let Some(own) = self.templates.get(name) {
            return Ok(own.clone());
        }
        let Self { sandbox, .. } = self;
        let template =
            Template::by_reference(&sandbox.storage.wait(), &Principal::operator(), name)?;
        let resident = sandbox.base(template.service, template.id)?;
        Ok((template, resident))
    }

    fn store(self, origin: Origin) -> Result<Summary> {
        let mut summary = Summary::default();
        let mut encoded = Vec::new();
        for (template, resident) in self.templates.into_values() {
            summary.templates.push(LoadedTemplate {
                service: template.service.name,
                name: template.name.clone(),
                rows: resident.base.row_count(),
            });
            encoded.push((template, resident.base.encode()?));
        }
        summary
            .templates
            .sort_by(|a, b| (a.service, &a.name).cmp(&(b.service, &b.name)));

        let mut db = self.sandbox.storage.wait();
        let transaction = db.transaction()?;
        for (template, content) in &encoded {
            template
                .supersede(&transaction, origin, content)
                .map_err(|error| error.at(&template.name))?;
        }
        for (suite, tests) in self.suites {
            Suite::delete(&transaction, suite.id)?;
            let stored = suite
                .insert(&transaction)
                .and_then(|()| suite.add_tests(&transaction, &tests));
            stored.map_err(|error| error.at(&suite.name))?;
            summary.suites.push(LoadedSuite {
                id: suite.id,
                name: suite.name,
                tests: tests.len(),
            });
        }
        transaction.commit()?;
        self.sandbox.bases.collect(db)?;
        Ok(summary)
    }
}

fn build(service: &Service, content: &[u8], files: &Files) -> Result<Base> {
    let tables: BTreeMap<String, Vec<Map<String, Value>>> = parse(content)?;
    let typed = |rows: Vec<Map<String, Value>>| rows.into_iter().map(Fields::from_iter).collect();
    let folder = format!("seeds/{}/", service.name);
    let beside = files.iter().filter_map(|(path, content)| {
        Some((path.strip_prefix(&folder)?.to_owned(), content.clone()))
    });
    let mut seed = Seed {
        tables: tables
            .into_iter()
            .map(|(name, rows)| (name, typed(rows)))
            .collect(),
        files: &beside.collect(),
    };
    (service.prepare)(&mut seed).map_err(Error::invalid)?;
    Base::build(service.tables, seed.tables)
        .map_err(|error| Error::invalid(format_args!("{error:#}")))
}

/// Reads UTF-8, or whatever a byte order mark names.
fn parse<T: DeserializeOwned>(content: &[u8]) -> Result<T> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(content);
    if malformed {
        let line = text
            .split('\u{fffd}')
            .next()
            .unwrap_or_default()
            .split('\n')
            .count();
        return Err(Error::invalid(format_args!("line {line} is not UTF-8")));
    }
    if text.trim_start().starts_with('{')
        && let Ok(parsed) = serde_json::from_str(&text)
    {
        return Ok(parsed);
    }
    // This way takes twice the work, but names the faulty field.
    match serde_json::from_str(&text) {
        Ok(object @ Value::Object(_)) => Ok(json::convert(object)?),
        Ok(_) => Err(Error::invalid("the file must hold a JSON object")),
        Err(error) => Err(Error::invalid(format_args!("invalid JSON: {error}"))),
    }
}

/// Adds to one of a spec's `ignore_fields`. A list of the wrong shape is left to be refused.
fn ignore(spec: &mut Map<String, Value>, table: &str, columns: &[String]) {
    let lists = spec.entry("ignore_fields").or_insert(Value::Null);
    if lists.is_null() {
        *lists = Map::new().into();
    }
    let list = lists
        .as_object_mut()
        .map(|lists| lists.entry(table).or_insert(Value::Array(Vec::new())));
    if let Some(Value::Array(list)) = list {
        let held: HashSet<_> = list
            .iter()
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect();
        list.extend(
            columns
                .iter()
                .filter(|column| !held.contains(*column))
                .map(|column| column.as_str().into()),
        );
    }
}
