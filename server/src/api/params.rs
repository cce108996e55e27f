//! A route's parameters, read from a request as their JSON Schema says.

use std::sync::Arc;

use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::failure::{Code, Result};

/// For a route without parameters.
#[derive(Deserialize, JsonSchema)]
pub(super) struct None {}

/// The parameters of a route that reads: its own, and the one that all such take.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Reading<Q> {
    #[serde(flatten)]
    pub(super) question: Q,
    /// Whether secrets are masked. By default they are, except in an export as `native`.
    pub(super) mask: Option<bool>,
}

#[derive(Clone)]
pub(super) struct Params(Arc<[Param]>);

struct Param {
    name: String,
    schema: Value,
    is_in_path: bool,
    is_required: bool,
}

/// The schema of what a request may hold, without references.
pub(super) fn inline<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        (settings.inline_subschemas, settings.meta_schema) = (true, Option::None);
    });
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

impl Params {
    pub(super) fn of<Q: JsonSchema>(path: &str) -> Self {
        let schema = inline::<Q>();
        let each = schema["properties"].as_object().into_iter().flatten().map(|(name, own)| {
            let mut own = own.clone();
            // An optional parameter is left out, and never null.
            if let Some(kind) = own["type"].get(0).cloned() {
                own["type"] = kind;
            }
            Param {
                is_in_path: path.contains(&format!("{{{name}}}")),
                is_required: schema["required"]
                    .as_array()
                    .is_some_and(|all| all.contains(&json!(name))),
                name: name.clone(),
                schema: own,
            }
        });
        Self(each.collect())
    }

    pub(super) fn described(&self) -> Vec<Value> {
        let each = self.0.iter().map(|Param { name, schema, is_in_path, is_required }| {
            let place = if *is_in_path { "path" } else { "query" };
            let description = schema["description"].as_str().unwrap_or(name);
            json!({"name": name, "in": place, "required": *is_required || *is_in_path,
                "description": description, "schema": schema})
        });
        each.collect()
    }

    /// A parameter that is not known is refused, as a misspelt filter would widen the answer.
    pub(super) async fn parse<Q: DeserializeOwned>(&self, parts: &mut Parts) -> Result<Q> {
        let in_path = RawPathParams::from_request_parts(parts, &()).await;
        let in_path = in_path.map_err(|cause| Code::Invalid.with(cause.body_text()))?;
        let in_path = in_path.iter().map(|(name, text)| (true, name.into(), text.into()));
        let in_query = form_urlencoded::parse(parts.uri.query().unwrap_or("").as_bytes());
        let in_query = in_query.filter(|(name, _)| name != "token");
        let mut values = Map::new();
        for (is_in_path, name, text) in
            in_path.chain(in_query.map(|(name, text)| (false, name, text)))
        {
            let known = self.0.iter().find(|one| one.name == name && one.is_in_path == is_in_path);
            let unknown = || Code::Invalid.with(format_args!("unknown parameter `{name}`"));
            known.ok_or_else(unknown)?.take(&text, &mut values)?;
        }
        serde_json::from_value(values.into())
            .map_err(|cause| Code::Invalid.with(cause.to_string().replace("field", "parameter")))
    }
}

impl Param {
    fn take(&self, text: &str, values: &mut Map<String, Value>) -> Result<()> {
        let invalid = |cause: &str| Code::Invalid.with(format_args!("`{}` {cause}", self.name));
        let value =
            match self.schema["type"].as_str() {
                Some("integer") => {
                    let least = self.schema["minimum"].as_u64().unwrap_or(0);
                    let most = self.schema["maximum"].as_u64().unwrap_or(u64::MAX);
                    let number = text.parse().ok().filter(|number| (least..=most).contains(number));
                    json!(number.ok_or_else(|| invalid(&format!(
                        "takes a number from {least} to {most}"
                    )))?)
                }
                Some("boolean") => {
                    json!(text.parse::<bool>().map_err(|_| invalid("takes true or false"))?)
                }
                Some("array") => {
                    let list = values.entry(&self.name).or_insert_with(|| json!([])).as_array_mut();
                    list.into_iter().for_each(|list| list.push(json!(text)));
                    return Ok(());
                }
                _ => json!(text),
            };
        values.insert(self.name.clone(), value).map_or(Ok(()), |_| Err(invalid("is given twice")))
    }
}
