//! `startRun`, `diffRun`, `evaluateRun` and `results`.

use axum::Json;
use axum::response::Response;
use http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::{Call, Id, Input, diff_to_json, to_json};
use crate::access::Principal;
use crate::sandbox::assertions::{Fault, Spec, Verdict};
use crate::sandbox::id::{EnvironmentId, RunId, SuiteId, TestId};
use crate::sandbox::rows::Diff;
use crate::sandbox::runs::Run;
use crate::sandbox::suites::{Suite, Test};
use crate::sandbox::time::Time;
use crate::sandbox::{Error, Result, Sandbox};
use crate::web::body;

#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "RunStatus")]
enum Status {
    Running,
    Completed,
    Error,
}

impl Status {
    fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Completed => "completed",
            Self::Error => "error",
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Start {
    env_id: EnvironmentId,
    test_id: Option<TestId>,
    test_suite_id: Option<SuiteId>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "StartedRun")]
pub struct Started {
    run_id: RunId,
    status: Status,
    before_snapshot: String,
}

pub async fn start(
    Call { sandbox, caller }: Call,
    Input(input): Input<Start>,
) -> Result<(StatusCode, Json<Started>)> {
    let environment = sandbox.environment(&caller, input.env_id).await?;
    let run = Run {
        id: RunId(Uuid::new_v4()),
        environment: environment.id,
        test: input.test_id,
        owner: caller.owner(),
        position: environment.position(&sandbox).await?,
        created_at: Time::now(),
    };
    let db = sandbox.storage.hold().await;
    input
        .test_id
        .map(|id| Test::by_id(&db, &caller, id))
        .transpose()?;
    input
        .test_suite_id
        .map(|id| Suite::by_id(&db, &caller, id))
        .transpose()?;
    run.insert(&db)?;
    let started = Started {
        run_id: run.id,
        status: Status::Running,
        before_snapshot: run.snapshot(),
    };
    Ok((StatusCode::CREATED, Json(started)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Selector {
    run_id: Option<RunId>,
    env_id: Option<EnvironmentId>,
    before_suffix: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Comparison")]
pub struct Compared {
    before_snapshot: String,
    after_snapshot: String,
    diff: Diff,
}

pub async fn diff(
    Call { sandbox, caller }: Call,
    Input(input): Input<Selector>,
) -> Result<Response> {
    let run = match (input.run_id, input.env_id, input.before_suffix) {
        (Some(id), None, None) => Run::by_id(&*sandbox.storage.hold().await, &caller, id)?,
        (None, Some(environment), Some(name)) => {
            sandbox.environment(&caller, environment).await?;
            Run::by_snapshot(&*sandbox.storage.hold().await, &caller, environment, &name)?
        }
        _ => {
            return Err(Error::invalid(
                "give either runId, or both envId and beforeSuffix",
            ));
        }
    };
    let environment = sandbox.environment(&caller, run.environment).await?;
    let compared = environment.with(&sandbox, move |_, environment, state| {
        diff_to_json(&Compared {
            before_snapshot: run.snapshot(),
            after_snapshot: format!("after_{}_{}", environment.id, state.overlay.position()),
            diff: Diff::since(&state.overlay, run.position),
        })
    });
    Ok(body::json(compared.await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Evaluate {
    run_id: RunId,
    expected_output: Option<Value>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Evaluation")]
pub struct Outcome<'a> {
    run_id: RunId,
    status: Status,
    #[serde(flatten)]
    verdict: Verdict<'a>,
    created_at: Time,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "RunResult")]
pub struct Stored<'a> {
    #[serde(flatten)]
    outcome: &'a Outcome<'a>,
    diff: Option<&'a Diff>,
}

impl<'a> Outcome<'a> {
    fn new(run: &Run, status: Status, verdict: Verdict<'a>) -> Self {
        Self {
            run_id: run.id,
            status,
            verdict,
            created_at: run.created_at,
        }
    }
}

pub async fn evaluate(
    Call { sandbox, caller }: Call,
    Input(input): Input<Evaluate>,
) -> Result<Response> {
    let run = Run::by_id(&*sandbox.storage.hold().await, &caller, input.run_id)?;
    let environment = sandbox.environment(&caller, run.environment).await?;
    let evaluated = environment.with(&sandbox, move |sandbox, _, state| {
        let diff = Diff::since(&state.overlay, run.position);
        let spec = match input.expected_output {
            Some(spec) => Ok(spec),
            None => spec_of_test(sandbox, &caller, &run)?,
        };
        let verdict = (spec.and_then(Spec::unquote))
            .and_then(|spec| Spec::parse(&spec, &state.template.base))
            .and_then(|spec| spec.score(&diff));
        let outcome = match verdict {
            Ok(verdict) => Outcome::new(&run, Status::Completed, verdict),
            Err(fault) => Outcome::new(&run, Status::Error, fault.into()),
        };
        let stored = diff_to_json(&Stored {
            outcome: &outcome,
            diff: Some(&diff),
        })?;
        let (status, passed) = (outcome.status.as_str(), outcome.verdict.passed);
        run.set_result(&sandbox.storage.wait(), status, passed, &stored)?;
        to_json(&outcome)
    });
    Ok(body::json(evaluated.await?))
}

fn spec_of_test(
    sandbox: &Sandbox,
    caller: &Principal,
    run: &Run,
) -> Result<std::result::Result<Value, Fault>> {
    let Some(id) = run.test else {
        return Ok(Err(Fault::new(
            "there is no spec: send expectedOutput, or give startRun a testId",
        )));
    };
    match Test::by_id(&sandbox.storage.wait(), caller, id) {
        Ok(test) => Ok(Ok(test.spec.into())),
        Err(error) if error.status == StatusCode::NOT_FOUND => Ok(Err(Fault::new(error))),
        Err(error) => Err(error),
    }
}

pub async fn result(Call { sandbox, caller }: Call, Id(id): Id<RunId>) -> Result<Response> {
    let result = sandbox.work(move |sandbox| {
        let db = sandbox.storage.wait();
        let run = Run::by_id(&db, &caller, id)?;
        let outcome = Outcome::new(&run, Status::Running, Verdict::default());
        run.result(&db)?.map_or_else(
            || {
                to_json(&Stored {
                    outcome: &outcome,
                    diff: None,
                })
            },
            Ok,
        )
    });
    Ok(body::json(result.await?))
}
