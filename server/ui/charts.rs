//! The overview's two small charts. They are SVG with no inline style, which the pages' policy
//! forbids.

use std::collections::BTreeMap;

use askama::Template;

use super::parts::count;
use crate::inventory::fleet::Device;
use crate::inventory::repositories::{Compliance, Tally};
use crate::runtime::clock::DAY;

const WIDTH: i64 = 440;
const HEIGHT: i64 = 100;

#[derive(Template)]
#[template(path = "parts/trend.html")]
pub struct Trend {
    first: Compliance,
    last: Compliance,
    points: String,
    today: Tally,
}

impl askama::filters::HtmlSafe for Trend {}

fn share(day: &Compliance) -> i64 {
    day.passing * 100 / day.repositories.max(1)
}

impl Trend {
    /// How many stand in each other way today.
    fn others(&self) -> impl Iterator<Item = (i64, &'static str)> {
        let Tally {
            failing,
            exempt,
            unknown,
            ..
        } = self.today;
        let all = [
            (failing, "failing"),
            (exempt, "exempt"),
            (unknown, "unknown"),
        ];
        all.into_iter().filter(|(number, _)| *number > 0)
    }
    pub fn new(days: &[Compliance], today: Tally) -> Option<Self> {
        let (first, last) = (*days.first()?, *days.last()?);
        let span = (last.day.0 - first.day.0).max(DAY);
        let point = |day: &Compliance| {
            format!(
                "{},{} ",
                WIDTH - (last.day.0 - day.day.0) * WIDTH / span,
                HEIGHT - share(day)
            )
        };
        let points = [format!("0,{} ", HEIGHT - share(&first))]
            .into_iter()
            .chain(days.iter().map(point))
            .collect();
        Some(Self {
            first,
            last,
            points,
            today,
        })
    }
}

#[derive(Template)]
#[template(path = "parts/revisions.html")]
pub struct Revisions {
    total: usize,
    up_to_date: usize,
    bars: Vec<Bar>,
}

struct Bar {
    label: String,
    devices: usize,
    /// The query that lists them.
    query: String,
}

impl askama::filters::HtmlSafe for Revisions {}

impl Revisions {
    pub fn new(devices: &[Device]) -> Option<Self> {
        let mut behind = BTreeMap::<_, usize>::new();
        devices
            .iter()
            .filter(|device| device.is_behind)
            .for_each(|device| *behind.entry(device.revision).or_default() += 1);
        let (up_to_date, unknown) = (
            devices.len() - behind.values().sum::<usize>(),
            behind.remove(&None),
        );
        let bar = |label: &str, devices, query: &str| Bar {
            label: label.into(),
            devices,
            query: query.into(),
        };
        let mut bars = vec![bar("Up to date", up_to_date, "behind=no")];
        let mut last_shown = 0;
        while bars.len() < 3
            && let Some((Some(revision), devices)) = behind.pop_last()
        {
            bars.push(bar(
                &format!("Revision {revision}"),
                devices,
                &format!("behind=on&revision={revision}"),
            ));
            last_shown = revision;
        }
        let rest = [
            bar(
                "Older",
                behind.values().sum(),
                &format!("behind=on&before={last_shown}"),
            ),
            bar("Unknown", unknown.unwrap_or(0), "revision=none"),
        ];
        bars.extend(rest.into_iter().filter(|it| it.devices > 0));
        (!devices.is_empty()).then_some(Self {
            total: devices.len(),
            up_to_date,
            bars,
        })
    }
}
