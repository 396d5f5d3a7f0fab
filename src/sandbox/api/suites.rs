//! `/api/platform/testSuites` and `/api/platform/tests`.

use std::time::Instant;

use axum::Json;
use axum::response::Response;
use http::{StatusCode, Uri};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::{Call, Id, Input, to_json};
use crate::access::Principal;
use crate::sandbox::id::{SuiteId, TestId};
use crate::sandbox::service::Request;
use crate::sandbox::storage::Visibility;
use crate::sandbox::suites::{self, Suite, Test, TestKind, TestName};
use crate::sandbox::templates::Template;
use crate::sandbox::time::Time;
use crate::sandbox::{Error, Result, Sandbox, limits};
use crate::web::{self, body};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Test")]
pub struct TestReply<'a> {
    id: TestId,
    name: &'a str,
    prompt: &'a str,
    #[serde(rename = "type")]
    kind: &'a str,
    seed_template: &'a str,
    impersonate_user_id: Option<&'a str>,
    #[schemars(with = "serde_json::Value")]
    expected_output: &'a RawValue,
    #[serde(rename = "expectedOutput")]
    #[schemars(with = "serde_json::Value")]
    respelled: &'a RawValue,
    created_at: Time,
    updated_at: Time,
}

impl<'a> TestReply<'a> {
    fn of(test: &'a Test) -> Result<Self> {
        let spec = serde_json::from_str(&test.spec).map_err(anyhow::Error::from)?;
        Ok(Self {
            id: test.id,
            name: &test.name,
            prompt: &test.prompt,
            kind: &test.kind,
            seed_template: &test.schema_name,
            impersonate_user_id: test.user.as_deref(),
            expected_output: spec,
            respelled: spec,
            created_at: test.created_at,
            updated_at: test.created_at,
        })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Tests<'a> {
    #[serde(flatten)]
    suite: Option<&'a Suite>,
    tests: Vec<TestReply<'a>>,
}

fn tests_to_json(suite: Option<&Suite>, tests: &[Test]) -> Result<Vec<u8>> {
    to_json(&Tests {
        suite,
        tests: tests.iter().map(TestReply::of).collect::<Result<_>>()?,
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct Filter {
    name: Option<String>,
    id: Option<SuiteId>,
    visibility: Option<Visibility>,
}

impl Filter {
    fn admits(&self, suite: &Suite) -> bool {
        let in_name = |part: &String| suite.name.to_lowercase().contains(&part.to_lowercase());
        self.name.as_ref().is_none_or(in_name)
            && self.id.is_none_or(|id| id == suite.id)
            && self
                .visibility
                .is_none_or(|visibility| visibility == suite.visibility)
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ListedSuite")]
pub struct Listed {
    id: SuiteId,
    name: String,
    description: String,
    tests: Vec<TestName>,
}

pub async fn list(Call { sandbox, caller }: Call, uri: Uri) -> Result<Response> {
    let query = Request::parse_query(uri.query().unwrap_or_default().as_bytes());
    let query: Map<_, _> = query
        .into_iter()
        .map(|(name, value)| (name, value.into()))
        .collect();
    let filter: Filter = web::json::convert(query.into())?;
    let listed = sandbox.work(move |sandbox| {
        let db = sandbox.storage.wait();
        let mut listed = Vec::new();
        for suite in Suite::list(&db, &caller)?
            .into_iter()
            .filter(|suite| filter.admits(suite))
        {
            let tests = suite.test_names(&db)?;
            listed.push(Listed {
                id: suite.id,
                name: suite.name,
                description: suite.description,
                tests,
            });
        }
        // Agent-Diff's reference gives the bare list, and its SDKs read the object.
        match filter {
            Filter {
                name: None,
                id: None,
                visibility: None,
            } => to_json(&listed),
            _ => to_json(&json!({ "testSuites": listed })),
        }
    });
    Ok(body::json(listed.await?))
}

pub async fn show(Call { sandbox, caller }: Call, Id(id): Id<SuiteId>) -> Result<Response> {
    let shown = sandbox.work(move |sandbox| {
        let db = sandbox.storage.wait();
        let suite = Suite::by_id(&db, &caller, id)?;
        tests_to_json(Some(&suite), &suite.tests(&db)?)
    });
    Ok(body::json(shown.await?))
}

pub async fn show_test(call: Call, Id(id): Id<TestId>) -> Result<Response> {
    let test = Test::by_id(&*call.sandbox.storage.hold().await, &call.caller, id)?;
    Ok(body::json(to_json(&TestReply::of(&test)?)?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    name: String,
    prompt: String,
    #[serde(rename = "type")]
    kind: TestKind,
    #[serde(rename = "expected_output")]
    spec: Option<Value>,
    /// A test that was read from a suite has both spellings.
    #[serde(rename = "expectedOutput")]
    respelled: Option<Value>,
    environment_template: Option<String>,
    impersonate_user_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Create {
    name: String,
    description: String,
    visibility: Option<Visibility>,
    tests: Option<Vec<Item>>,
}

pub async fn create(
    Call { sandbox, caller }: Call,
    Input(input): Input<Create>,
) -> Result<(StatusCode, Json<Suite>)> {
    let visibility = input.visibility.unwrap_or_default();
    let suite = Suite::new(
        SuiteId(Uuid::new_v4()),
        input.name,
        input.description,
        caller.owner(),
        visibility,
    );
    let created = sandbox.work(move |sandbox| {
        let tests = check(
            sandbox,
            &caller,
            suite.id,
            input.tests.unwrap_or_default(),
            None,
        )?;
        let mut db = sandbox.storage.wait();
        let transaction = db.transaction()?;
        suite.insert(&transaction)?;
        suite.add_tests(&transaction, &tests)?;
        transaction.commit()?;
        Ok(suite)
    });
    Ok((StatusCode::CREATED, Json(created.await?)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AddTests {
    tests: Vec<Item>,
    default_environment_template: Option<String>,
}

pub async fn add_tests(
    Call { sandbox, caller }: Call,
    Id(id): Id<SuiteId>,
    Input(input): Input<AddTests>,
) -> Result<(StatusCode, Response)> {
    let added = sandbox.work(move |sandbox| {
        Suite::owned(&sandbox.storage.wait(), &caller, id)?;
        let tests = check(
            sandbox,
            &caller,
            id,
            input.tests,
            input.default_environment_template,
        )?;
        let mut db = sandbox.storage.wait();
        let transaction = db.transaction()?;
        Suite::owned(&transaction, &caller, id)?.add_tests(&transaction, &tests)?;
        transaction.commit()?;
        tests_to_json(None, &tests)
    });
    Ok((StatusCode::CREATED, body::json(added.await?)))
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "DeletedSuite")]
pub struct Deleted {
    test_suite_id: SuiteId,
    status: &'static str,
}

pub async fn delete(Call { sandbox, caller }: Call, Id(id): Id<SuiteId>) -> Result<Json<Deleted>> {
    let deleted = sandbox.work(move |sandbox| {
        let db = sandbox.storage.wait();
        Suite::owned(&db, &caller, id)?;
        Suite::delete(&db, id)?;
        sandbox.bases.collect(db)
    });
    deleted.await?;
    Ok(Json(Deleted {
        test_suite_id: id,
        status: "deleted",
    }))
}

/// Makes a test of each item, or names the first that is faulty.
fn check(
    sandbox: &Sandbox,
    caller: &Principal,
    suite: SuiteId,
    items: Vec<Item>,
    default_template: Option<String>,
) -> Result<Vec<Test>> {
    suites::check_count(items.len())?;
    let started = Instant::now();
    let check = |item: Item| {
        if started.elapsed() > limits::CHECKING_TESTS {
            return Err(Error::invalid(format_args!(
                "the specs take longer than {:?} to check: send fewer at a time",
                limits::CHECKING_TESTS
            )));
        }
        let reference = item
            .environment_template
            .as_ref()
            .or(default_template.as_ref());
        let reference =
            reference.ok_or_else(|| Error::invalid("environmentTemplate is required"))?;
        let template = Template::by_reference(&sandbox.storage.wait(), caller, reference)?;
        let resident = sandbox.base(template.service, template.id)?;
        let test = Test {
            id: TestId(Uuid::new_v4()),
            suite,
            template: template.id,
            schema_name: template.schema_name,
            name: item.name,
            kind: item.kind.as_str().into(),
            user: item.impersonate_user_id,
            created_at: Time::now(),
            prompt: item.prompt,
            spec: String::new(),
        };
        let spec = item.spec.or(item.respelled);
        test.checked(
            spec.ok_or_else(|| Error::invalid("expected_output is required"))?,
            &resident.base,
        )
    };
    let checked = items.into_iter().enumerate();
    checked
        .map(|(at, item)| {
            check(item).map_err(|error| error.in_body().at(format_args!("tests[{at}]")))
        })
        .collect()
}
