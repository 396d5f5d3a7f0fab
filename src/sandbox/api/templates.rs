//! `/api/platform/templates`.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, Id, Input};
use crate::sandbox::id::{EnvironmentId, TemplateId};
use crate::sandbox::rows::Base;
use crate::sandbox::storage::Visibility;
use crate::sandbox::templates::Template;
use crate::sandbox::{Error, Result, limits};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Template")]
struct Summary {
    id: TemplateId,
    service: &'static str,
    name: String,
    description: Option<String>,
}

impl From<Template> for Summary {
    fn from(
        Template {
            id,
            service,
            name,
            description,
            ..
        }: Template,
    ) -> Self {
        Self {
            id,
            service: service.name,
            name,
            description,
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Templates")]
pub struct List {
    templates: Vec<Summary>,
}

pub async fn list(Call { sandbox, caller }: Call) -> Result<Json<List>> {
    let templates = sandbox
        .work(move |sandbox| Template::list(&sandbox.storage.wait(), &caller))
        .await?;
    Ok(Json(List {
        templates: templates.into_iter().map(Into::into).collect(),
    }))
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "DetailedTemplate")]
pub struct Detail {
    #[serde(flatten)]
    summary: Summary,
    version: String,
    schema_name: String,
}

pub async fn show(call: Call, Id(id): Id<TemplateId>) -> Result<Json<Detail>> {
    let template = Template::by_id(&*call.sandbox.storage.hold().await, &call.caller, id)?;
    let (version, schema_name) = (template.version.clone(), template.schema_name.clone());
    Ok(Json(Detail {
        summary: template.into(),
        version,
        schema_name,
    }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Create {
    environment_id: EnvironmentId,
    service: String,
    name: String,
    description: Option<String>,
    visibility: Option<Visibility>,
    version: Option<String>,
}

/// One SDK reads the first two fields, and the other the rest.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "CreatedTemplate")]
pub struct Created {
    template_id: TemplateId,
    template_name: String,
    #[serde(flatten)]
    summary: Summary,
}

pub async fn create(call: Call, Input(input): Input<Create>) -> Result<Json<Created>> {
    let environment = call
        .sandbox
        .environment(&call.caller, input.environment_id)
        .await?;
    let service = environment.service;
    if input.service != service.name {
        return Err(Error::invalid(format_args!(
            "service must be {}, as the environment's is",
            service.name
        )));
    }
    let mut template = Template {
        description: input.description,
        owner: call.caller.owner(),
        visibility: input.visibility.unwrap_or_default(),
        ..Template::new(service, &input.name)
    };
    template.version = input.version.unwrap_or(template.version);
    let stored = environment.with(&call.sandbox, move |sandbox, _, state| {
        let base = Base::freeze(&state.begin());
        if base.weight() > limits::TEMPLATE_BYTES {
            return Err(Error::too_large(format_args!(
                "a template made from an environment holds at most {} bytes",
                limits::TEMPLATE_BYTES
            )));
        }
        let content = base.encode()?;
        template.add(&mut sandbox.storage.wait(), &content)?;
        Ok(template)
    });
    let template = stored.await?;
    Ok(Json(Created {
        template_id: template.id,
        template_name: input.name,
        summary: template.into(),
    }))
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "DeletedTemplate")]
pub struct Deleted {
    template_id: TemplateId,
    status: &'static str,
}

pub async fn delete(
    Call { sandbox, caller }: Call,
    Id(id): Id<TemplateId>,
) -> Result<Json<Deleted>> {
    let deleted = sandbox.work(move |sandbox| {
        let db = sandbox.storage.wait();
        let template = Template::load(&db, id)?;
        Visibility::Private.admit(&caller, &template.owner, "template")?;
        template.retire(&db)?;
        sandbox.bases.collect(db)
    });
    deleted.await?;
    Ok(Json(Deleted {
        template_id: id,
        status: "deleted",
    }))
}
