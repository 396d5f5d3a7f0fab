use axum::Json;
use axum::body::Body;
use axum::extract::{Extension, Path, Query, Request, State};
use axum::response::Response;
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode, Uri};
use schemars::JsonSchema;

use super::Operation;

/// An extractor. One that asks nothing of the caller has nothing to say.
#[diagnostic::on_unimplemented(note = "implement `Input`, or route the handler with `raw`")]
pub trait Input {
    fn describe(_: &mut Operation) {}
}

/// What a handler returns.
#[diagnostic::on_unimplemented(note = "implement `Output`, or route the handler with `raw`")]
pub trait Output {
    fn describe(_: &mut Operation) {}
}

impl<S> Input for State<S> {}
impl<T> Input for Extension<T> {}
impl Input for HeaderMap {}
impl Input for Method {}
impl Input for Parts {}
impl Input for Uri {}

impl<T: JsonSchema> Input for Path<T> {
    fn describe(operation: &mut Operation) {
        operation.segments::<T>();
    }
}

impl<T: JsonSchema> Input for Query<T> {
    fn describe(operation: &mut Operation) {
        operation.query::<T>();
    }
}

impl Output for () {}

/// Header fields alone.
impl<K, V, const N: usize> Output for [(K, V); N] {}

impl Output for StatusCode {
    fn describe(operation: &mut Operation) {
        operation.status("204");
    }
}

impl<T: JsonSchema> Output for Json<T> {
    fn describe(operation: &mut Operation) {
        operation.replies::<T>();
    }
}

impl<T: Output> Output for (StatusCode, T) {
    fn describe(operation: &mut Operation) {
        T::describe(operation.status("2XX"));
    }
}

impl<K, V, const N: usize, T: Output> Output for ([(K, V); N], T) {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
    }
}

/// The guard refuses requests too, so errors are described for a whole API at once.
impl<T: Output, E> Output for Result<T, E> {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
    }
}

/// An [`Input`], or a body that the handler reads by itself.
pub trait RawInput {
    fn describe(_: &mut Operation) {}
}

impl<T: Input> RawInput for T {
    fn describe(operation: &mut Operation) {
        <T as Input>::describe(operation);
    }
}

impl RawInput for Body {}
impl RawInput for Request {}

/// An [`Output`], or a response that the handler makes by itself.
pub trait RawOutput {
    fn describe(_: &mut Operation) {}
}

impl<T: Output> RawOutput for T {
    fn describe(operation: &mut Operation) {
        <T as Output>::describe(operation);
    }
}

impl RawOutput for Response {}
impl<E> RawOutput for Result<Response, E> {}
impl<E> RawOutput for Result<(StatusCode, Response), E> {}

/// A handler whose types say all that it takes and returns.
pub trait Signature<Arguments> {
    fn describe(operation: &mut Operation);
}

/// A handler whose types may say only part of it.
pub trait RawSignature<Arguments> {
    fn describe(operation: &mut Operation);
}

macro_rules! signatures {
    () => { signatures!(@both); };
    ($first:ident $($rest:ident)*) => {
        signatures!(@both $first $($rest)*);
        signatures!($($rest)*);
    };
    (@both $($argument:ident)*) => {
        signatures!(@one Signature Input Output: $($argument)*);
        signatures!(@one RawSignature RawInput RawOutput: $($argument)*);
    };
    (@one $signature:ident $input:ident $output:ident: $($argument:ident)*) => {
        impl<H, R, $($argument: $input),*> $signature<($($argument,)*)> for H
        where
            H: FnOnce($($argument),*) -> R,
            R: Future<Output: $output>,
        {
            fn describe(operation: &mut Operation) {
                $(<$argument as $input>::describe(operation);)*
                <R::Output as $output>::describe(operation);
            }
        }
    };
}

signatures!(A B C D E F G);
