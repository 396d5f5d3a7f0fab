//! axum's router, which also notes how to describe each route. See [`super::openapi`].

use std::convert::Infallible;

use axum::extract::Request;
use axum::handler::Handler;
use axum::response::IntoResponse;
use axum::routing::{self, MethodFilter, Route};
use http::Method;
use tower::{Layer, Service};

use super::openapi::{Describe, Operation, RawSignature, Signature};

/// One method at one path. It holds no description, only the means to make one.
#[derive(Clone)]
pub struct Entry {
    pub pattern: Box<str>,
    pub method: Method,
    /// The handler's full name.
    pub handler: &'static str,
    inferred: fn(&mut Operation),
    stated: Option<Describe>,
    shared: Option<Describe>,
}

impl Entry {
    fn new<H>(method: Method, inferred: fn(&mut Operation), stated: Option<Describe>) -> Self {
        Self {
            pattern: Box::default(),
            method,
            handler: std::any::type_name::<H>(),
            inferred,
            stated,
            shared: None,
        }
    }

    pub fn describe(&self, operation: &mut Operation) {
        (self.inferred)(operation);
        for describe in self.shared.into_iter().chain(self.stated) {
            describe(operation);
        }
    }
}

#[derive(Clone)]
pub struct Router<S = ()> {
    inner: axum::Router<S>,
    entries: Vec<Entry>,
}

impl<S: Clone + Send + Sync + 'static> Default for Router<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Clone + Send + Sync + 'static> Router<S> {
    pub fn new() -> Self {
        Self {
            inner: axum::Router::new(),
            entries: Vec::new(),
        }
    }

    pub fn route(mut self, pattern: &str, methods: Methods<S>) -> Self {
        let placed = methods.entries.into_iter().map(|entry| Entry {
            pattern: pattern.into(),
            ..entry
        });
        self.entries.extend(placed);
        self.internal(pattern, methods.inner)
    }

    /// A route that is no part of the API, such as one that only other nodes call.
    pub fn internal(mut self, pattern: &str, methods: routing::MethodRouter<S>) -> Self {
        self.inner = self.inner.route(pattern, methods);
        self
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.inner = self.inner.merge(other.inner);
        self.entries.extend(other.entries);
        self
    }

    /// States what all the routes so far have in common, such as the form of their errors.
    pub fn sharing(mut self, describe: Describe) -> Self {
        for entry in &mut self.entries {
            entry.shared = Some(describe);
        }
        self
    }

    pub fn route_layer<L>(mut self, layer: L) -> Self
    where
        L: Layer<Route> + Clone + Send + Sync + 'static,
        L::Service: Service<Request, Error = Infallible> + Clone + Send + Sync + 'static,
        <L::Service as Service<Request>>::Response: IntoResponse + 'static,
        <L::Service as Service<Request>>::Future: Send + 'static,
    {
        self.inner = self.inner.route_layer(layer);
        self
    }

    pub fn with_state(self, state: S) -> Router {
        Router {
            inner: self.inner.with_state(state),
            entries: self.entries,
        }
    }

    pub fn into_parts(self) -> (axum::Router<S>, Vec<Entry>) {
        (self.inner, self.entries)
    }
}

/// The handlers of one path.
pub struct Methods<S> {
    inner: routing::MethodRouter<S>,
    entries: Vec<Entry>,
}

impl<S: Clone + Send + Sync + 'static> Methods<S> {
    fn new() -> Self {
        Self {
            inner: routing::MethodRouter::new(),
            entries: Vec::new(),
        }
    }

    /// Adds to the description of the method that was named last.
    pub fn with(mut self, describe: Describe) -> Self {
        if let Some(entry) = self.entries.last_mut() {
            entry.stated = Some(describe);
        }
        self
    }

    /// See [`raw`].
    pub fn raw<H, T: 'static, A>(self, method: Method, handler: H, describe: Describe) -> Self
    where
        H: Handler<T, S> + RawSignature<A>,
    {
        let entry = Entry::new::<H>(method, <H as RawSignature<A>>::describe, Some(describe));
        self.on(entry, handler)
    }

    fn on<T: 'static>(mut self, entry: Entry, handler: impl Handler<T, S>) -> Self {
        let filter = MethodFilter::try_from(entry.method.clone()).expect("a standard method");
        self.inner = self.inner.on(filter, handler);
        self.entries.push(entry);
        self
    }
}

macro_rules! methods {
    ($($name:ident: $method:ident),*) => {$(
        pub fn $name<H, T: 'static, A, S: Clone + Send + Sync + 'static>(handler: H) -> Methods<S>
        where
            H: Handler<T, S> + Signature<A>,
        {
            Methods::new().$name(handler)
        }

        impl<S: Clone + Send + Sync + 'static> Methods<S> {
            pub fn $name<H: Handler<T, S> + Signature<A>, T: 'static, A>(self, handler: H) -> Self {
                let describe = <H as Signature<A>>::describe;
                self.on(Entry::new::<H>(Method::$method, describe, None), handler)
            }
        }
    )*};
}

methods!(get: GET, post: POST, put: PUT, patch: PATCH, delete: DELETE);

/// For a handler that reads a body or makes a response by itself: `describe` says what they are.
pub fn raw<H, T: 'static, A, S>(method: Method, handler: H, describe: Describe) -> Methods<S>
where
    H: Handler<T, S> + RawSignature<A>,
    S: Clone + Send + Sync + 'static,
{
    Methods::new().raw(method, handler, describe)
}

/// As [`raw`], for a handler that is given every method, and has a use for those in `methods`.
pub fn any<H, T: 'static, A, S>(methods: &[Method], handler: H, describe: Describe) -> Methods<S>
where
    H: Handler<T, S> + RawSignature<A>,
    S: Clone + Send + Sync + 'static,
{
    let inferred = <H as RawSignature<A>>::describe;
    let entry = |method: &Method| Entry::new::<H>(method.clone(), inferred, Some(describe));
    Methods {
        inner: routing::any(handler),
        entries: methods.iter().map(entry).collect(),
    }
}

/// For [`any`], where a request is passed on whatever its method.
pub const USUAL_METHODS: &[Method] = &[
    Method::GET,
    Method::POST,
    Method::PUT,
    Method::PATCH,
    Method::DELETE,
];
