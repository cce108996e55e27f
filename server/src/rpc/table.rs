//! The table of methods, from which both the calls and the schema are made.

use std::collections::BTreeSet;
use std::pin::Pin;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use super::PROTOCOL;
use super::connection::Call;
use super::error::{Error, Kind, Result};

type Answer = Pin<Box<dyn Future<Output = Result<Box<RawValue>>> + Send>>;
type Start = dyn Fn(Call, &str) -> Result<Answer> + Send + Sync;

/// No parameters, or no result.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Empty {}

#[derive(Default)]
pub(super) struct Table(Vec<Method>);

struct Method {
    name: &'static str,
    description: &'static str,
    params: fn(&mut SchemaGenerator) -> Schema,
    result: fn(&mut SchemaGenerator) -> Schema,
    start: Box<Start>,
}

impl Table {
    pub(super) fn add<P, R, F>(
        &mut self,
        name: &'static str,
        description: &'static str,
        handler: fn(Call, P) -> F,
    ) where
        P: DeserializeOwned + JsonSchema + 'static,
        R: Serialize + JsonSchema,
        F: Future<Output = Result<R>> + Send + 'static,
    {
        let start = Box::new(move |call, params: &str| -> Result<Answer> {
            let answer = handler(call, parse(params)?);
            Ok(Box::pin(async {
                to_raw_value(&answer.await?).map_err(|cause| Kind::Failed.with(cause))
            }))
        });
        let (params, result) =
            (SchemaGenerator::subschema_for::<P>, SchemaGenerator::subschema_for::<R>);
        self.0.push(Method { name, description, params, result, start });
    }

    /// Parses the parameters, and returns the call's work.
    pub(super) fn start(&self, name: &str, call: Call, params: &str) -> Result<Answer> {
        let method = self.0.iter().find(|method| method.name == name);
        (method.ok_or_else(|| Error::no_method(name))?.start)(call, params)
    }

    pub(super) fn schema(&self) -> Value {
        let mut reader = SchemaSettings::draft2020_12().for_deserialize().into_generator();
        let mut writer = SchemaSettings::draft2020_12().for_serialize().into_generator();
        let mut params =
            Vec::from_iter(self.0.iter().map(|method| (method.params)(&mut reader).to_value()));
        let results = Vec::from_iter(self.0.iter().map(|method| (method.result)(&mut writer)));
        let (mut read, mut definitions) =
            (reader.take_definitions(true), writer.take_definitions(true));
        // A type that is both taken and given has two schemas if it has optional fields.
        let mut renamed = BTreeSet::new();
        while let Some(name) = read
            .keys()
            .find(|name| {
                !renamed.contains(*name)
                    && definitions.get(*name).is_some_and(|given| *given != read[*name])
            })
            .cloned()
        {
            let (from, to) = (format!("#/$defs/{name}"), format!("#/$defs/{name}Input"));
            read.values_mut().chain(&mut params).for_each(|schema| redirect(schema, &from, &to));
            renamed.insert(name);
        }
        definitions.extend(read.into_iter().map(|(name, schema)| {
            (if renamed.contains(&name) { name + "Input" } else { name }, schema)
        }));
        let each = self.0.iter().zip(params).zip(results).map(|((method, params), result)| {
            (
                method.name.to_owned(),
                json!({"description": method.description, "params": params, "result": result}),
            )
        });
        json!({"protocol": PROTOCOL, "methods": Map::from_iter(each), "$defs": definitions})
    }
}

/// Half a surrogate pair becomes U+FFFD, unless it lies in an event, where it may yet be joined.
fn parse<P: DeserializeOwned>(params: &str) -> Result<P> {
    serde_json::from_str(params).or_else(|_| {
        let mut whole = params.as_bytes().to_vec();
        turnseal_core::json::replace_lone_surrogates(&mut whole);
        serde_json::from_slice(&whole).map_err(|cause| Kind::Invalid.with(cause))
    })
}

fn redirect(schema: &mut Value, from: &str, to: &str) {
    match schema {
        Value::String(reference) if reference == from => to.clone_into(reference),
        Value::Array(parts) => parts.iter_mut().for_each(|part| redirect(part, from, to)),
        Value::Object(parts) => parts.values_mut().for_each(|part| redirect(part, from, to)),
        _ => {}
    }
}
