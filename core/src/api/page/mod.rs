//! The status page and the metrics of `serve`.

mod figures;
mod metrics;
mod table;

use std::sync::{Arc, Mutex, PoisonError};

use chrono::TimeDelta;
use minijinja::{Environment, context};
use serde::Serialize;

use self::figures::Figures;
use crate::Result;
use crate::catalog::{Client, Page, Pages};
use crate::error::Doing;
use crate::table::Lake;

/// Reading a lake's state costs requests for each table, so all visitors share one reading.
const MAX_AGE: TimeDelta = TimeDelta::seconds(10);
/// The library escapes every value in a template whose name ends in `.html`.
const TEMPLATES: [(&str, &str); 3] = [
    ("frame.html", include_str!("frame.html")),
    ("lake.html", include_str!("lake.html")),
    ("table.html", include_str!("table.html")),
];

pub(super) struct StatusPages {
    lake: Lake,
    /// Where engines reach this server, if that is known. The lake's `rest.url` comes before it.
    own_url: Option<String>,
    templates: Environment<'static>,
    last: Mutex<Option<Arc<Figures>>>,
}

impl StatusPages {
    pub fn new(lake: Lake, own_url: Option<String>) -> Result<Self> {
        let mut templates = Environment::new();
        for (name, text) in TEMPLATES {
            templates.add_template(name, text).doing("reading the page's templates")?;
        }
        templates
            .add_filter("size", |bytes: u64| bytesize::ByteSize(bytes).display().si().to_string());
        templates.add_filter("grouped", grouped);
        templates.add_filter("age", |seconds: u64| {
            let text =
                humantime::format_duration(std::time::Duration::from_secs(seconds)).to_string();
            text.split(' ').take(2).collect::<Vec<_>>().join(" ")
        });
        templates.add_filter("time", |time: &str| {
            time.chars().take(19).collect::<String>().replace('T', " ")
        });
        Ok(Self { lake, own_url, templates, last: Mutex::default() })
    }

    fn figures(&self) -> Result<Arc<Figures>> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        match last.as_ref().filter(|it| (self.lake.host.now() - it.time).abs() < MAX_AGE) {
            Some(fresh) => Ok(fresh.clone()),
            None => Ok(last.insert(Figures::of(&self.lake)?.into()).clone()),
        }
    }

    fn render(&self, name: &str, values: impl Serialize) -> Result<Page> {
        let text = self.templates.get_template(name).and_then(|it| it.render(values));
        Ok(Page { content_type: "text/html; charset=utf-8", text: text.doing("making the page")? })
    }
}

impl Pages for StatusPages {
    fn page(&self, path: &[&str], client: Option<&Client>) -> Result<Option<Page>> {
        let lake = self.figures()?.seen_by(client);
        match path {
            ["metrics"] => Ok(Some(metrics::page(&lake))),
            ["tables", name] => {
                match lake.tables.iter().find(|it| it.status.table.to_string() == *name) {
                    Some(table) => {
                        let details =
                            table::details(&self.lake, table, client, self.own_url.as_deref())?;
                        self.render("table.html", context! { lake, table, details }).map(Some)
                    }
                    None => Ok(None),
                }
            }
            _ => self.render("lake.html", context! { lake }).map(Some),
        }
    }
}

/// As in `1,234,567`.
fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
