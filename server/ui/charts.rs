//! The overview's two small charts. They are SVG with no inline style, which the pages' policy
//! forbids.

use std::collections::BTreeMap;

use askama::Template;

use super::parts::count;
use crate::inventory::fleet::{Compliance, Device};
use crate::runtime::clock::DAY;

const WIDTH: i64 = 440;
const HEIGHT: i64 = 100;

#[derive(Template)]
#[template(path = "parts/trend.html")]
pub struct Trend {
    first: Compliance,
    last: Compliance,
    points: String,
}

impl askama::filters::HtmlSafe for Trend {}

fn share(day: &Compliance) -> i64 {
    day.passing * 100 / day.repositories.max(1)
}

impl Trend {
    pub fn new(days: &[Compliance]) -> Option<Self> {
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
        })
    }
}

#[derive(Template)]
#[template(path = "parts/revisions.html")]
pub struct Revisions {
    total: usize,
    up_to_date: usize,
    /// Labels and numbers of devices.
    bars: Vec<(String, usize)>,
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
        let mut older = behind
            .into_iter()
            .rev()
            .map(|(revision, count)| (format!("Revision {}", revision.unwrap_or(0)), count));
        let mut bars: Vec<_> = [("Up to date".into(), up_to_date)]
            .into_iter()
            .chain(older.by_ref().take(2))
            .collect();
        let rest = [
            ("Older", older.map(|(_, count)| count).sum()),
            ("Unknown", unknown.unwrap_or(0)),
        ];
        bars.extend(
            rest.into_iter()
                .filter(|(_, count)| *count > 0)
                .map(|(label, count)| (label.into(), count)),
        );
        (!devices.is_empty()).then_some(Self {
            total: devices.len(),
            up_to_date,
            bars,
        })
    }
}
