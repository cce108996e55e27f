//! The extractor for a route's parameters. A handler declares them as a struct, whose JSON Schema
//! says how each is parsed and gives its OpenAPI description.
//!
//! axum's own `Query` cannot read a number in a flattened struct or a repeated parameter, and
//! checks no range.

use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::failure::{Code, Failure, Result};

/// The parameters that the fields of `T` name. A field is in the path if the route has a segment of
/// its name, a header if it has `#[schemars(extend("in" = "header"))]`, and else in the query.
pub(super) struct Params<T>(pub(super) T);

/// No further parameters.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Nothing {}

/// The parameters of a request, once [`parse`] has checked them.
#[derive(Clone)]
struct Parsed(Value);

impl<T: DeserializeOwned> FromRequestParts<()> for Params<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Result<Self> {
        let values = parts.extensions.get().map_or(&Value::Null, |Parsed(values)| values);
        T::deserialize(values)
            .map(Self)
            .map_err(|cause| Code::Invalid.with(cause.to_string().replace("field", "parameter")))
    }
}

/// The schema of `T`, without references.
pub(super) fn inline<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        (settings.inline_subschemas, settings.meta_schema) = (true, None);
    });
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// An OpenAPI parameter for each field of the struct that `schema` describes.
pub(super) fn describe(schema: &Value, path: &str) -> Vec<Value> {
    let each = schema["properties"].as_object().into_iter().flatten().map(|(name, own)| {
        let (mut own, is_in_path) = (own.clone(), path.contains(&format!("{{{name}}}")));
        // An optional parameter is left out, and never null.
        if let Some(kind) = own["type"].get(0).cloned() {
            own["type"] = kind;
        }
        let place = own.as_object_mut().and_then(|own| own.shift_remove("in"));
        let place = place.unwrap_or(json!(if is_in_path { "path" } else { "query" }));
        let is_required =
            schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
        json!({"name": name, "in": place, "required": is_required || is_in_path,
            "description": own["description"].as_str().unwrap_or(name), "schema": own})
    });
    each.collect()
}

/// Checks a request against the `described` parameters, and keeps their values for [`Params`].
/// An unknown parameter is refused, as a misspelt filter would widen the answer.
pub(super) async fn parse(described: &[Value], parts: &mut Parts) -> Result<()> {
    let in_path = RawPathParams::from_request_parts(parts, &()).await;
    let in_path = in_path.map_err(|cause| Code::Invalid.with(cause.body_text()))?;
    let in_path = in_path.iter().map(|(name, text)| ("path", (name.into(), text.into())));
    let in_query = form_urlencoded::parse(parts.uri.query().unwrap_or("").as_bytes());
    let in_query = in_query.filter(|(name, _)| name != "token").map(|pair| ("query", pair));
    let mut values = Map::new();
    for (place, (name, text)) in in_path.chain(in_query) {
        let known = described.iter().find(|one| one["name"] == *name && one["in"] == place);
        let unknown = || Code::Invalid.with(format_args!("unknown parameter `{name}`"));
        add(&name, &text, &known.ok_or_else(unknown)?["schema"], &mut values)?;
    }
    let headers = described.iter().filter(|one| one["in"] == "header");
    for name in headers.filter_map(|one| one["name"].as_str()) {
        if let Some(value) = parts.headers.get(name).filter(|value| !value.is_empty()) {
            let invalid = |_| Code::Invalid.with(format_args!("{name} must be ASCII"));
            values.insert(name.to_owned(), value.to_str().map_err(invalid)?.into());
        }
    }
    parts.extensions.insert(Parsed(values.into()));
    Ok(())
}

fn add(name: &str, text: &str, schema: &Value, values: &mut Map<String, Value>) -> Result<()> {
    let invalid = |cause: &str| Code::Invalid.with(format_args!("`{name}` {cause}"));
    let value = match schema["type"].as_str() {
        Some("integer") => {
            let least = schema["minimum"].as_u64().unwrap_or(0);
            let most = schema["maximum"].as_u64().unwrap_or(u64::MAX);
            let number = text.parse().ok().filter(|number| (least..=most).contains(number));
            json!(number.ok_or_else(|| invalid(&format!("takes a number from {least} to {most}")))?)
        }
        Some("boolean") => json!(text.parse::<bool>().map_err(|_| invalid("takes true or false"))?),
        Some("array") => {
            let list = values.entry(name).or_insert_with(|| json!([])).as_array_mut();
            list.into_iter().for_each(|list| list.push(json!(text)));
            return Ok(());
        }
        _ => json!(text),
    };
    values.insert(name.to_owned(), value).map_or(Ok(()), |_| Err(invalid("is given twice")))
}
