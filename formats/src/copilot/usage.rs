//! Tokens. New versions record each request's. Old ones give only totals as a run ends, which in
//! some versions cover that run and in others the whole session.

use serde::{Deserialize, Serialize};
use turnseal_core::{Dollars, Tokens};

use crate::counts::{self, INPUT_UNKNOWN};
use crate::json::Json;
use crate::sink::Sink;

const MODELS_MAX: usize = 64;
const NANO_CREDITS_PER_DOLLAR: f64 = 1e11;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Meter {
    model: Option<String>,
    /// Each model's totals at the last shutdown.
    totals: Vec<(String, Total)>,
    /// The last request's tokens, and whether a compaction reported them.
    last: Option<(Tokens, bool)>,
    run: Run,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Run {
    /// The id of its first reply, by which the run's tokens are known.
    first: Option<String>,
    replies: u64,
    output: u64,
    has_records: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Total {
    requests: u64,
    tokens: Tokens,
    credits: u64,
}

fn tokens(usage: Json) -> Tokens {
    counts::cache_included(
        ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"]
            .map(|key| usage.count(key)),
    )
}

fn dollars(nano_credits: u64) -> Option<Dollars> {
    Dollars::try_from(nano_credits as f64 / NANO_CREDITS_PER_DOLLAR)
        .ok()
        .filter(|_| nano_credits > 0)
}

impl Meter {
    pub(super) fn choose(&mut self, model: Option<&str>) {
        if let Some(model) = model {
            self.model = (model != "auto").then(|| model.to_owned());
        }
    }

    pub(super) fn name_model(&self, sink: &mut Sink) {
        sink.model(self.model.as_deref());
    }

    pub(super) fn reply(&mut self, id: &str, data: Json, sink: &mut Sink) {
        sink.model(data.text("model").or(self.model.as_deref()));
        self.run.first.get_or_insert_with(|| id.to_owned());
        self.run.replies += 1;
        self.run.output = self.run.output.saturating_add(data.count("outputTokens"));
    }

    /// One request. Totals leave a compaction's out, but it can have a record as well.
    pub(super) fn request(&mut self, id: &str, usage: Json, is_compaction: bool, sink: &mut Sink) {
        let tokens = tokens(usage);
        self.run.has_records |= !is_compaction;
        if tokens.total() > 0
            && self.last.replace((tokens, is_compaction)) != Some((tokens, !is_compaction))
        {
            sink.usage(
                Some(format!("copilot/{id}")),
                usage.text("model").or(self.model.as_deref()),
                tokens,
            );
            sink.bill(None, dollars(usage.get("copilotUsage").count("totalNanoAiu")));
        }
    }

    pub(super) fn shutdown(&mut self, id: &str, metrics: Json, sink: &mut Sink) {
        let total = |(model, own): (&str, Json)| {
            let (requests, credits) =
                (own.get("requests").count("count"), own.count("totalNanoAiu"));
            (model.to_owned(), Total { requests, tokens: tokens(own.get("usage")), credits })
        };
        let totals = Vec::from_iter(metrics.fields().take(MODELS_MAX).map(total));
        if totals.is_empty() {
            return self.abandon(sink);
        }
        let (run, earlier) =
            (std::mem::take(&mut self.run), std::mem::replace(&mut self.totals, totals));
        if run.has_records {
            return;
        }
        let of = |totals: &[(String, Total)], model: &str| {
            totals.iter().find(|own| own.0 == model).map(|own| own.1).unwrap_or_default()
        };
        let requests = |totals: &[(String, Total)]| {
            totals.iter().map(|own| own.1.requests).fold(0, u64::saturating_add)
        };
        let (now, before) = (requests(&self.totals), requests(&earlier));
        let has_grown = earlier.iter().all(|(model, old)| {
            let new = of(&self.totals, model).tokens;
            new.larger(old.tokens) == new
        });
        let is_running_total = has_grown
            && now.saturating_sub(before).abs_diff(run.replies) <= now.abs_diff(run.replies);
        for (model, new) in &self.totals {
            let old = if is_running_total { of(&earlier, model) } else { Total::default() };
            if new.tokens != old.tokens {
                let response = format!("copilot/{}/{model}", run.first.as_deref().unwrap_or(id));
                sink.usage(Some(response), Some(model), new.tokens.minus(old.tokens));
                sink.bill(None, dollars(new.credits.saturating_sub(old.credits)));
            }
        }
    }

    /// Ends a run that has no totals, so that only its output is known.
    pub(super) fn abandon(&mut self, sink: &mut Sink) {
        if let Run { first: Some(first), output: output @ 1.., has_records: false, .. } =
            std::mem::take(&mut self.run)
        {
            let response = format!("copilot/{first}/{}", self.model.as_deref().unwrap_or(""));
            sink.usage(
                Some(response),
                self.model.as_deref(),
                Tokens { output, ..Tokens::default() },
            );
            sink.bill(Some(INPUT_UNKNOWN), None);
        }
    }
}
