//! Derives a route's OpenAPI description from the signature of its handler.

use axum::body::Body;
use axum::extract::{Extension, FromRequest, FromRequestParts};
use axum::routing::{MethodFilter, MethodRouter, on};
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::params::{self, Params, inline};
use crate::answer::{Answer, BINARY};
use crate::app::App;
use crate::failure::Result;

/// What a route takes, in OpenAPI's terms.
#[derive(Default)]
pub(super) struct Inputs<'a> {
    pub(super) path: &'a str,
    pub(super) parameters: Vec<Value>,
    /// The map from media type to schema, if the route takes a body.
    pub(super) body: Option<Value>,
}

/// An axum extractor that can say what it takes from a request.
pub(super) trait Input {
    fn describe(_: &mut Inputs) {}
}

impl Input for App {}

impl<T> Input for Extension<T> {}

impl<T: JsonSchema> Input for Params<T> {
    fn describe(inputs: &mut Inputs) {
        inputs.parameters.extend(params::describe(&inline::<T>(), inputs.path));
    }
}

impl Input for Body {
    fn describe(inputs: &mut Inputs) {
        inputs.body = Some(json!({ BINARY: {"schema": {"type": "string", "format": "binary"}} }));
    }
}

/// An async function that takes [`Input`]s and returns an [`Answer`].
pub(super) trait Handler<Args> {
    /// Fills in `inputs`, and returns the content of the response.
    fn describe(inputs: &mut Inputs, schemas: &mut SchemaGenerator) -> Value;
    fn on(self, method: MethodFilter) -> MethodRouter;
}

/// Implements [`Handler`] for one number of arguments. As in axum, only the last can read the body.
macro_rules! handler {
    ($($name:ident: $Part:ident),*) => {
        impl<F, Fut, A, M, $($Part,)* Last> Handler<(M, $($Part,)* Last)> for F
        where
            F: Fn($($Part,)* Last) -> Fut + Copy + Send + Sync + 'static,
            Fut: Future<Output = Result<A>> + Send,
            A: Answer,
            M: 'static,
            $($Part: Input + FromRequestParts<()> + Send + 'static,)*
            Last: Input + FromRequest<(), M> + Send + 'static,
        {
            fn describe(inputs: &mut Inputs, schemas: &mut SchemaGenerator) -> Value {
                $($Part::describe(inputs);)*
                Last::describe(inputs);
                A::content(schemas)
            }

            fn on(self, method: MethodFilter) -> MethodRouter {
                on::<_, (M, $($Part,)* Last), ()>(method, move |$($name: $Part,)* last: Last| async move {
                    self($($name,)* last).await.map(Answer::respond)
                })
            }
        }
    };
}

handler!();
handler!(first: First);
handler!(first: First, second: Second);
handler!(first: First, second: Second, third: Third);
