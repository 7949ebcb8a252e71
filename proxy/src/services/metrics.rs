//! Counts for Prometheus. A label is only ever one of fillgate's own constants, so no metric can
//! name an item, an origin or a client.

use fillgate_rules::Code;
use hyper::StatusCode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

#[derive(Default)]
pub struct Metrics {
    pub clients: Gauge,
    pub browsers: Gauge,
    pub connections: Counter,
    pub dropped_clients: Counter,
    pub fills: Counter,
    pub reconnects: Counter,
    refusals: Family<[(&'static str, String); 1], Counter>,
    turned_away: Family<[(&'static str, u16); 1], Counter>,
}

/// The state that is read at each scrape.
pub struct Health {
    pub browser_up: bool,
    pub vault_up: bool,
    pub draining: bool,
}

impl Metrics {
    pub fn count_refusal(&self, code: Code) {
        self.refusals.get_or_create(&[("code", code.to_string())]).inc();
    }

    pub fn count_rejected(&self, status: StatusCode) {
        self.turned_away.get_or_create(&[("status", status.as_u16())]).inc();
    }

    /// Returns all metrics in the OpenMetrics text format.
    pub fn encode(&self, now: Health) -> String {
        let mut all = Registry::with_prefix("fillgate");
        all.register("build", "The version", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
        for (name, help, is_so) in [
            ("browser_up", "Whether the link to the browser is open", now.browser_up),
            ("vault_up", "Whether the vault can be read", now.vault_up),
            ("draining", "Whether new clients are turned away before a stop", now.draining),
        ] {
            let gauge: Gauge = Gauge::default();
            gauge.set(is_so.into());
            all.register(name, help, gauge);
        }
        all.register(
            "browsers",
            "Browsers that were launched on demand and still run",
            self.browsers.clone(),
        );
        all.register("clients", "Clients that are connected", self.clients.clone());
        let lost: Counter = Counter::default();
        lost.inc_by(crate::os::outlet::lost_lines());
        for (name, help, counter) in [
            ("connections", "Clients that were admitted", &self.connections),
            ("dropped_clients", "Clients that were dropped for a fault", &self.dropped_clients),
            ("fills", "Values that were released to a page", &self.fills),
            ("lost_log_lines", "Log lines that were dropped, since nothing read them", &lost),
            ("reconnects", "Links to the browser that were made anew", &self.reconnects),
        ] {
            all.register(name, help, counter.clone());
        }
        all.register("refusals", "Refusals, without retries", self.refusals.clone());
        all.register("http_errors", "Requests that were turned away", self.turned_away.clone());
        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode(&mut text, &all);
        text
    }
}
