//! The server's Prometheus metrics. No label holds a name, or any text of a session.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Route = [(&'static str, &'static str); 1];

pub(crate) struct Metrics {
    registry: Registry,
    requests: Family<[(&'static str, String); 2], Counter>,
    durations: Family<Route, Histogram, fn() -> Histogram>,
    pub(crate) connections: Gauge,
    pub(crate) records: Counter,
    pub(crate) bytes: Counter,
    pub(crate) refusals: Counter,
    pub(crate) refreshed: Counter,
    pub(crate) refresh_failures: Counter,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let mut registry = Registry::with_prefix("turnseal");
        let mut counter = |name, help: &str| {
            let counter = Counter::default();
            registry.register(name, help, counter.clone());
            counter
        };
        let records = counter("pushed_records", "Records that pushes have added");
        let bytes = counter("pushed_bytes", "Bytes that pushes have brought");
        let refusals = counter("refusals", "Checkpoints and sessions that were refused");
        let refreshed =
            counter("refreshed_sessions", "Sessions brought up to date in the SQL views");
        let refresh_failures =
            counter("refresh_failures", "Refreshes of the SQL views that failed");
        let buckets: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 9));
        let (requests, durations) = (Family::default(), Family::new_with_constructor(buckets));
        let connections = Gauge::default();
        registry.register("requests", "Requests by route and status", requests.clone());
        registry.register(
            "request_duration_seconds",
            "Time to an answer's head",
            durations.clone(),
        );
        registry.register("connections", "Open connections", connections.clone());
        Self {
            registry,
            requests,
            durations,
            connections,
            records,
            bytes,
            refusals,
            refreshed,
            refresh_failures,
        }
    }

    pub(crate) fn count(&self, route: &'static str, status: u16, took: Duration) {
        self.requests
            .get_or_create(&[("route", route.to_owned()), ("status", status.to_string())])
            .inc();
        self.durations.get_or_create(&[("route", route)]).observe(took.as_secs_f64());
    }

    pub(crate) fn text(&self) -> String {
        let mut text = String::new();
        // A string takes any write.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}
