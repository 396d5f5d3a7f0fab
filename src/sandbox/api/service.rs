//! `/api/env/{id}/services/{service}/…` and `/api/env/{id}/mcp`.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;

use super::Call;
use crate::sandbox::environment::Environment;
use crate::sandbox::tools::Tools;
use crate::sandbox::{Error, Result, Sandbox, service};
use crate::web::mcp::toolbox;
use crate::web::{body, headers, path};

pub async fn handle(Call { sandbox, caller }: Call, request: Request) -> Result<Response> {
    let uri = request.uri().clone();
    let (id, rest) = path::shift(path::below(uri.path(), "/api/env").unwrap_or_default());
    let id = id.parse().map_err(|_| Error::invalid_path())?;
    let environment = sandbox.environment(&caller, id).await?;

    let (kind, rest) = path::shift(rest);
    match (kind, path::shift(rest)) {
        ("services", (name, rest)) if name == environment.service.name => {
            let mut response = call(&sandbox, &environment, rest, request).await?;
            // What an agent uploaded must not run as a page of this node.
            headers::sandbox(&mut response.headers);
            let mut sent = Response::new(response.body.into());
            (*sent.status_mut(), *sent.headers_mut()) = (response.status, response.headers);
            Ok(sent)
        }
        ("mcp", ("", "")) => {
            let tools = Tools {
                sandbox,
                environment,
            };
            Ok(toolbox::serve(tools, request).await)
        }
        _ => Err(Error::not_found(uri.path()).at(format_args!(
            "this environment serves {}",
            environment.url()
        ))),
    }
}

async fn call(
    sandbox: &Arc<Sandbox>,
    environment: &Arc<Environment>,
    path: &str,
    request: Request,
) -> Result<service::Response> {
    let (head, content) = request.into_parts();
    let body = match body::read_request(content, environment.service.max_body).await {
        Ok(body) => body,
        Err(problem) => {
            return Ok((environment.service.refuse)(
                problem.status,
                &problem.message,
            ));
        }
    };
    let request = service::Request {
        method: head.method,
        path: path.into(),
        query: service::Request::parse_query(head.uri.query().unwrap_or_default().as_bytes()),
        headers: head.headers,
        body,
        user: environment.user.clone(),
        base: environment.url(),
    };
    environment.call(sandbox, request).await
}
