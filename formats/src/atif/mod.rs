//! The Agent Trajectory Interchange Format, versions 1.0 to 1.8.
//!
//! A trajectory is one document, whose members can come in any order. The format has no field for a
//! working directory or a call's success, so those come from what known producers put in `extra`.

mod calls;
mod identity;
mod metrics;
mod own;
mod steps;

use serde::{Deserialize, Serialize};
use turnseal_core::{Event, FormatCode, Outcome, Route, SessionInfo, Source, Tokens};

use crate::format::{Format, Read, Repeat};
use crate::framing::Framing;
use crate::json::Json;
use crate::sink::Sink;
use crate::text::start_of;

const TRAJECTORY: FormatCode = FormatCode(13);

pub(crate) const FORMAT: Format = Format {
    sniffer: identity::sniffer,
    repeats: |step, _| step.flag("is_copied_context").then_some(Repeat::Wholly),
    ..Format::new("atif", &[TRAJECTORY])
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reader {
    agent: String,
    /// The model of a step that names none.
    default_model: Option<String>,
    /// Whether such a step has come before the `agent` member.
    lacks_model: bool,
    last_model: Option<String>,
    cwd: Option<String>,
    /// Whether this reads a subagent's trajectory within another.
    is_embedded: bool,
    has_metrics: bool,
    /// The totals, which count only if no step has figures of its own.
    totals: Option<Tokens>,
}

impl Read for Reader {
    fn new(_code: FormatCode, source: Option<&Source>) -> Self {
        let agent = source.map(|source| source.agent.clone()).unwrap_or_default();
        Self { agent, ..Self::default() }
    }

    fn framing(&self) -> Framing {
        Framing::Document
    }

    fn line(&mut self, piece: Json, sink: &mut Sink) {
        if piece.fields().count() > 1 {
            sink.unknown = Some("a second document".to_owned());
        } else {
            self.members(piece, sink);
        }
    }

    fn finish(&mut self, sink: &mut Sink) {
        if let Some(totals) = self.totals.take().filter(|_| !self.has_metrics) {
            sink.usage(None, self.last_model.as_deref(), totals);
        }
    }
}

impl Reader {
    fn members(&mut self, members: Json, sink: &mut Sink) {
        if members.get("agent").is_object() {
            self.describe(members.get("agent"), sink);
        }
        for step in members.get("steps").items().filter(|step| !step.flag("is_copied_context")) {
            self.step(step, sink);
        }
        for trajectory in members.get("subagent_trajectories").items() {
            self.subagent(trajectory, sink);
        }
        self.totals = metrics::totals(members.get("final_metrics")).or(self.totals);
    }

    fn describe(&mut self, agent: Json, sink: &mut Sink) {
        if let Some(name) = agent.text("name") {
            self.agent = start_of(name.trim(), 60).to_owned();
        }
        self.default_model = model_of(agent);
        if std::mem::take(&mut self.lacks_model) {
            self.route(self.default_model.clone(), sink);
        }
        let extra = agent.get("extra");
        self.work_in(extra.text("cwd").or(extra.get("cwds").items().find_map(Json::str)), sink);
    }

    /// The first folder that is named is the session's.
    fn work_in(&mut self, folder: Option<&str>, sink: &mut Sink) {
        if self.cwd.is_none() && folder.is_some() {
            self.cwd = folder.map(str::to_owned);
            let info = SessionInfo { cwd: self.cwd.clone(), ..SessionInfo::default() };
            sink.events.extend((!self.is_embedded).then_some(Event::SessionInfo(info)));
        }
    }

    /// Names a model that has answered without a count of tokens.
    fn route(&mut self, model: Option<String>, sink: &mut Sink) {
        if model.is_some() && model != self.last_model {
            self.last_model.clone_from(&model);
            sink.events.push(Event::Route(Route { model, ..Route::default() }));
        }
    }

    /// An embedded trajectory is a sidechain in a turn of its own.
    fn subagent(&mut self, trajectory: Json, sink: &mut Sink) {
        if !self.is_embedded {
            sink.date(trajectory.get("steps").items().find_map(steps::time));
            sink.start_turn(None);
        }
        let mut reader = Self { is_embedded: true, cwd: self.cwd.clone(), ..Self::default() };
        reader.members(trajectory, sink);
        self.has_metrics |= reader.has_metrics;
        if !self.is_embedded {
            sink.end_turn(Outcome::Completed, None);
        }
    }
}

/// The model's name as agents' own files give it, without the `provider/` before it.
fn model_of(holder: Json) -> Option<String> {
    let name = holder.text("model_name")?;
    Some(name.split_once('/').map_or(name, |(_, model)| model).to_owned())
}
