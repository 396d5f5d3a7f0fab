//! Linear's GraphQL API.

mod comments;
mod comparator;
mod connection;
mod entity;
mod error;
mod filter;
mod input;
mod issues;
mod labels;
mod limits;
mod mutation;
mod query;
mod relations;
mod resolver;
mod schema;
mod states;
mod tables;
mod teams;
mod workspace;

use apollo_compiler::parser::Parser;
use apollo_compiler::request::{RequestError, coerce_variable_values};
use apollo_compiler::resolvers::Execution;
use apollo_compiler::response::{GraphQLError, JsonMap};
use apollo_compiler::validation::{DiagnosticList, Valid};
use apollo_compiler::{ExecutableDocument, introspection};
use http::StatusCode;
use serde::Deserialize;
use serde_json::json;

use self::limits::{MAX_NESTING, MAX_QUERY_BYTES, MAX_TOKENS};
use self::resolver::Context;
use self::schema::SCHEMA;
use self::workspace::Workspace;
use crate::sandbox::rows::Transaction;
use crate::sandbox::service::{Operation, Parameter, Request, Response, Service};

pub static SERVICE: Service = Service {
    name: "linear",
    tables: tables::ALL,
    users: &tables::USERS,
    email_column: "email",
    prepare: tables::prepare,
    templates: &[("linear_default", include_str!("linear_default.json"))],
    suites: &[include_str!("suite.json")],
    max_body: 1 << 20,
    handle,
    refuse,
    operations: &[Operation::new(
        "graphql",
        "POST",
        "/graphql",
        "Runs a query or a mutation against Linear's GraphQL API. Introspection works.\n\
         Queries: viewer, organization, issues, teams, users, workflowStates, issueLabels, comments, \
         issueRelations, teamMemberships, the singular of each by id, and searchIssues(term:). Lists have \
         nodes and pageInfo, give 50 items unless `first` says otherwise, and take a filter, as in \
         issues(filter: {team: {key: {eq: \"ENG\"}}}) { nodes { id identifier title state { name } } }.\n\
         Mutations: issueCreate, issueUpdate, issueArchive, commentCreate, commentUpdate, commentDelete, \
         issueLabelCreate, issueLabelUpdate, issueRelationCreate, issueRelationDelete, teamCreate, \
         teamMembershipCreate, workflowStateCreate, workflowStateArchive and more, as in \
         issueUpdate(id: \"ENG-1\", input: {priority: 1}) { success issue { id } }.",
        &[
            Parameter::body("query", "string", "The GraphQL document.").required(),
            Parameter::body("variables", "object", "The values of its variables."),
            Parameter::body(
                "operationName",
                "string",
                "Which operation to run, if it has several.",
            ),
        ],
    )],
};

const MAX_ERRORS: usize = 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body {
    query: String,
    variables: Option<JsonMap>,
    operation_name: Option<String>,
}

/// Why a request was not run.
struct Rejection(Vec<GraphQLError>);

impl From<String> for Rejection {
    fn from(message: String) -> Self {
        Self(vec![GraphQLError::new(message, None, &Default::default())])
    }
}

impl From<RequestError> for Rejection {
    fn from(error: RequestError) -> Self {
        error.message().to_string().into()
    }
}

impl From<DiagnosticList> for Rejection {
    fn from(errors: DiagnosticList) -> Self {
        Self(
            errors
                .iter()
                .take(MAX_ERRORS)
                .map(|error| error.to_json())
                .collect(),
        )
    }
}

fn refuse(status: StatusCode, message: &str) -> Response {
    Response::json(status, &json!({"errors": [{"message": message}]}))
}

fn handle(tx: &mut Transaction, request: &Request) -> Response {
    if request.segments() != ["graphql"] {
        return refuse(StatusCode::NOT_FOUND, "Linear's API is at POST /graphql.");
    }
    if request.method != "POST" {
        return refuse(StatusCode::METHOD_NOT_ALLOWED, "Send GraphQL with POST.");
    }
    run(tx, request).unwrap_or_else(|Rejection(errors)| {
        Response::json(StatusCode::BAD_REQUEST, &json!({"errors": errors}))
    })
}

fn run(tx: &mut Transaction, request: &Request) -> Result<Response, Rejection> {
    let body: Body = serde_json::from_slice(&request.body)
        .map_err(|error| format!("The body must be a JSON object with a query: {error}."))?;
    let variables = body.variables.unwrap_or_default();
    let document = compile(body.query, &variables)?;
    let operation = document.operations.get(body.operation_name.as_deref())?;
    introspection::check_max_depth(&document, operation)?;
    let variables = coerce_variable_values(&SCHEMA.types, operation, &variables)?;
    let context = Context::new(Workspace::new(tx, &request.user), &variables);
    let mut reply = Execution::new(&SCHEMA.types, &document)
        .operation(operation)
        .implementers_map(&SCHEMA.implementers)
        .coerced_variable_values(&variables)
        .enable_schema_introspection(true)
        .execute_sync(&context.root(operation.object_type()))?;
    if reply.errors.is_empty() {
        return Ok(Response::ok(&reply));
    }
    reply.data = None;
    reply.errors.truncate(MAX_ERRORS);
    for error in &mut reply.errors {
        error.message = error
            .message
            .trim_start_matches("resolver error: ")
            .to_owned();
    }
    Ok(Response::ok(&reply).refused())
}

fn compile(query: String, variables: &JsonMap) -> Result<Valid<ExecutableDocument>, Rejection> {
    if query.len() > MAX_QUERY_BYTES {
        return Err(
            format!("The query is too long: at most {MAX_QUERY_BYTES} bytes are allowed.").into(),
        );
    }
    let mut parser = Parser::new()
        .recursion_limit(MAX_NESTING)
        .token_limit(MAX_TOKENS);
    let document = parser.parse_executable(&SCHEMA.types, query, "query");
    if parser.recursion_reached() > MAX_NESTING {
        return Err(format!(
            "The query is too deep: at most {MAX_NESTING} levels of brackets are allowed."
        )
        .into());
    }
    if parser.tokens_reached() > MAX_TOKENS {
        return Err(
            format!("The query is too wide: at most {MAX_TOKENS} tokens are allowed.").into(),
        );
    }
    let document = document.map_err(|invalid| invalid.errors)?;
    limits::check(&document, variables)?;
    Ok(document
        .validate(&SCHEMA.types)
        .map_err(|invalid| invalid.errors)?)
}
