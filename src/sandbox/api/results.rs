//! `GET /results`: the newest runs, in brief.

use axum::Json;
use schemars::JsonSchema;
use serde::Serialize;

use super::Call;
use crate::sandbox::Result;
use crate::sandbox::id::RunId;
use crate::sandbox::storage::Sql;
use crate::sandbox::time::Time;

#[derive(Serialize, JsonSchema)]
pub struct Results {
    results: Vec<Brief>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ResultBrief")]
struct Brief {
    run_id: RunId,
    test_name: Option<String>,
    status: String,
    passed: bool,
    created_at: Time,
}

/// The caller's, or for the operator everyone's.
pub async fn list(Call { sandbox, caller }: Call) -> Result<Json<Results>> {
    let filter = match caller.is_operator() {
        true => "?1 IS NOT NULL",
        false => "runs.owner = ?1",
    };
    let sql = format!(
        "SELECT runs.id, tests.name, status, passed, runs.created_at
         FROM runs LEFT JOIN tests ON tests.id = runs.test
         WHERE {filter} ORDER BY runs.seq DESC LIMIT 200"
    );
    let results = sandbox.work(move |sandbox| {
        sandbox.storage.wait().all(&sql, [caller.owner()], |row| {
            Ok(Brief {
                run_id: row.get(0)?,
                test_name: row.get(1)?,
                status: row.get(2)?,
                passed: row.get(3)?,
                created_at: row.get(4)?,
            })
        })
    });
    let results = results.await?;
    Ok(Json(Results { results }))
}
