//! All the routes of a node, and the form in which each refuses.

use std::sync::{Arc, LazyLock};

use axum::response::Response;
use http::Uri;

use crate::access::Class;
use crate::openapi;
use crate::part::Part;
use crate::transport::A2A_ROUTE;
use crate::web::routing::Router;
use crate::web::{Problem, path};

type Deferred = Box<dyn FnOnce() -> axum::Router + Send>;

pub struct Routes {
    core: axum::Router,
    /// With the parts' routes too. Making those runs code from all over the program, which a node
    /// that only carries calls and messages then never loads.
    whole: LazyLock<axum::Router, Deferred>,
    refusals: Refusals,
}

impl Routes {
    pub fn new(core: Router, parts: Vec<Part>) -> Self {
        let refusals = Refusals(parts.iter().map(|it| (it.class, it.refuse)).collect());
        let makers: Vec<_> = parts.into_iter().map(|part| part.routes).collect();
        let (all, for_all) = (core.clone(), refusals.clone());
        let whole = move || {
            let all = makers.into_iter().fold(all, |all, make| all.merge(make()));
            for_all.complete(openapi::publish(all))
        };
        Self {
            core: refusals.complete(core.into_parts().0),
            whole: LazyLock::new(Box::new(whole)),
            refusals,
        }
    }

    pub fn for_path(&self, path: &str) -> axum::Router {
        let is_core = match Class::of(path) {
            Class::Bridge => true,
            // Hosted agents are below it.
            Class::Mesh => path::below(path, A2A_ROUTE).is_none(),
            _ => false,
        };
        if is_core { &self.core } else { &self.whole }.clone()
    }

    pub fn refuse(&self, path: &str, problem: Problem) -> Response {
        self.refusals.at(path, problem)
    }
}

/// Each part's form of error.
#[derive(Clone)]
struct Refusals(Arc<[(Class, Refuse)]>);

type Refuse = fn(Problem) -> Response;

impl Refusals {
    fn at(&self, path: &str, problem: Problem) -> Response {
        let class = Class::of(path);
        match self.0.iter().find(|(of, _)| *of == class) {
            Some((_, refuse)) => refuse(problem),
            None => problem.into_response_at(path),
        }
    }

    /// Adds the answers to an unknown path and to a wrong method.
    fn complete(&self, routes: axum::Router) -> axum::Router {
        let refusing = |problem: fn(&str) -> Problem| {
            let refusals = self.clone();
            move |uri: Uri| std::future::ready(refusals.at(uri.path(), problem(uri.path())))
        };
        routes
            .fallback(refusing(unknown_route))
            .method_not_allowed_fallback(refusing(|_| {
                Problem::wrong_method("method not allowed: see the Allow header")
            }))
            // This turns each handler into a service now, instead of on every request.
            .with_state(())
    }
}

fn unknown_route(path: &str) -> Problem {
    match path.trim_end_matches('/') {
        "/mcp" => Problem::bad_request("the URL must be /mcp/{peer}/{service}"),
        "/a2a" => Problem::bad_request("the URL must be /a2a/{peer}"),
        _ => Problem::not_found(format_args!("no route {path}")),
    }
}
