//! What each repository's next scan would say, and how many have passed over time.

use mcpolicy_policy::allowlist::Mode;
use mcpolicy_policy::inventory::Kind;
use serde::{Deserialize, Serialize};
use sqlx::PgPool;

use super::forecast::{Forecast, Standing};
use super::{Inventory, Reporter};
use crate::change::Actor;
use crate::error::Result;
use crate::runtime::clock::{DAY, Time};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum NextScan {
    Passes,
    Fails,
    Unknown,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Repository<'i> {
    pub name: &'i str,
    pub team: &'i str,
    pub mode: Mode,
    /// What a scan of the reported commit would say, in its team's mode.
    pub scan: NextScan,
    /// How it stands while its team is enforced.
    pub standing: Standing,
    /// Why either of those is unknown.
    pub unknown: Option<&'static str>,
    pub servers: usize,
    /// How many of its entries and files fail while its team is enforced.
    pub failing: usize,
    pub commit: Option<&'i str>,
    pub last_seen: Time,
}

impl<'i> Repository<'i> {
    pub fn new(forecast: &Forecast, reporter: &'i Reporter) -> Self {
        let judged = forecast.judge(reporter);
        let mode = judged.predictor.mode;
        let [scan, enforced] = [mode, Mode::Enforce].map(|mode| forecast.scan_fails(&judged, mode));
        Self {
            name: &reporter.name,
            team: reporter.team.as_str(),
            mode,
            scan: match scan {
                Ok(false) => NextScan::Passes,
                Ok(true) => NextScan::Fails,
                Err(_) => NextScan::Unknown,
            },
            standing: forecast.standing(&judged),
            unknown: scan.err().or(enforced.err()),
            servers: reporter
                .current()
                .iter()
                .filter(|it| it.sighting.is_server())
                .count(),
            failing: judged
                .predictions
                .iter()
                .filter(|it| Standing::of(it) == Standing::Failing)
                .count(),
            commit: reporter.commit.as_deref(),
            last_seen: reporter.last_seen,
        }
    }
}

#[derive(Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Part of a name.
    pub q: Option<String>,
    pub team: Option<String>,
    #[param(inline)]
    pub standing: Option<Standing>,
}

/// By name.
pub fn list<'i>(
    inventory: &'i Inventory,
    forecast: &Forecast,
    actor: &'i Actor,
    filter: &Filter,
) -> Vec<Repository<'i>> {
    let wanted = filter
        .q
        .as_deref()
        .unwrap_or_default()
        .trim()
        .to_lowercase();
    let is_wanted = |it: &&Reporter| {
        it.kind == Kind::Repository
            && it.name.contains(&wanted)
            && filter.team.as_ref().is_none_or(|team| it.team.names(team))
    };
    let found = inventory
        .visible_to(actor)
        .filter(is_wanted)
        .map(|it| Repository::new(forecast, it));
    found
        .filter(|it| {
            filter
                .standing
                .is_none_or(|standing| it.standing == standing)
        })
        .collect()
}

#[derive(Clone, Copy, Serialize, utoipa::ToSchema)]
pub struct Compliance {
    pub day: Time,
    pub repositories: i64,
    /// Those in which every entry is known to be allowed, with no need of an exemption or of monitor
    /// mode.
    pub passing: i64,
}

/// How many repositories stand in each way today.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub allowed: i64,
    pub exempt: i64,
    pub unknown: i64,
    pub failing: i64,
}

impl Tally {
    pub fn of(inventory: &Inventory, forecast: &Forecast) -> Self {
        let mut tally = Self::default();
        for reporter in inventory.all().filter(|it| it.kind == Kind::Repository) {
            match forecast.standing(&forecast.judge(reporter)) {
                Standing::Allowed => tally.allowed += 1,
                Standing::Exempt => tally.exempt += 1,
                Standing::Unknown => tally.unknown += 1,
                Standing::Failing => tally.failing += 1,
            }
        }
        tally
    }

    pub fn today(self) -> Compliance {
        Compliance {
            day: Time::now().start_of_day(),
            repositories: self.allowed + self.exempt + self.unknown + self.failing,
            passing: self.allowed,
        }
    }
}

/// The last 90 days, oldest first. Today is as of now.
pub async fn trend(pool: &PgPool, tally: Tally) -> Result<Vec<Compliance>> {
    let today = tally.today();
    let earlier = sqlx::query_as!(
        Compliance,
        "SELECT day, repositories, passing FROM compliance WHERE day >= $1 AND day < $2 ORDER BY day",
        today.day.plus(-89 * DAY).sql(),
        today.day.sql(),
    );
    Ok(earlier
        .fetch_all(pool)
        .await?
        .into_iter()
        .chain([today])
        .filter(|day| day.repositories > 0)
        .collect())
}

pub async fn save(
    pool: &PgPool,
    Compliance {
        day,
        repositories,
        passing,
    }: Compliance,
) -> Result<()> {
    sqlx::query!(
        "INSERT INTO compliance VALUES ($1, $2, $3) ON CONFLICT (day) DO UPDATE SET repositories = $2, passing = $3",
        day.sql(),
        repositories,
        passing,
    )
    .execute(pool)
    .await?;
    Ok(())
}
