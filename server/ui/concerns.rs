//! What the overview says needs attention.

use super::parts::*;
use super::visit::Visit;
use crate::catalogue::releases::view;
use crate::catalogue::servers;
use crate::catalogue::{alerts, shared_secrets};
use crate::inventory::fleet::Device;
use crate::inventory::groups::Group;
use crate::runtime::clock::{DAY, Time};
use crate::runtime::text;
use crate::store::model::{AlertKind, ReleaseRecord};
use crate::workflows::watch::Run;
use mcpolicy_policy::allowlist::Mode;
use mcpolicy_policy::inventory::Kind;

const SHOWN: usize = 5;

/// One kind of thing that needs attention.
pub struct Concern {
    pub title: &'static str,
    pub total: usize,
    /// Addresses and texts.
    pub items: Vec<(String, String)>,
    /// The address of the page that lists them all.
    pub list: &'static str,
}

impl Concern {
    pub fn new<T>(
        title: &'static str,
        list: &'static str,
        things: impl IntoIterator<Item = T>,
        describe: impl Fn(T) -> (String, String),
    ) -> Self {
        let mut things = things.into_iter();
        let items: Vec<_> = things.by_ref().take(SHOWN).map(describe).collect();
        Self {
            title,
            list,
            total: items.len() + things.count(),
            items,
        }
    }
}

/// It stands above all the others.
pub fn still_denied(groups: &[Group]) -> Concern {
    Concern::new(
        "Blocked or revoked, and still in use",
        "/inventory/uses?denied=true",
        groups,
        |group| {
            let places = [
                (group.repositories, "repository"),
                (group.devices, "device"),
            ]
            .into_iter();
            let places: Vec<_> = places
                .filter(|(number, _)| *number > 0)
                .map(|(number, noun)| count(number, noun))
                .collect();
            let (_, name) = super::inventory::split(group.subject);
            let fields = [
                ("subject", group.subject.into()),
                ("standing", "denied".into()),
            ];
            (
                address("/inventory/uses", fields),
                format!("`{name}` in {}", places.join(" and ")),
            )
        },
    )
}

/// The gravest first.
pub fn all(v: &Visit, devices: &[Device], runs: &[Run]) -> Vec<Concern> {
    use AlertKind::*;
    let mut concerns = vec![
        alerts(v, "Changed since they were approved", &[Drift]),
        alerts(v, "Advisories", &[Advisory]),
        alerts(
            v,
            "Changed or withdrawn packages",
            &[ChangedHash, Withdrawn],
        ),
        shared_variables(v),
        failed_watch(v, runs),
        waiting_requests(v),
        proposals(v),
        ending_grants(v),
        ending_exemptions(v),
        expiring_tokens(v),
        devices_behind(devices),
        alerts(v, "Newer versions", &[NewerVersion]),
        monitored_teams(v),
        unowned_servers(v),
    ];
    concerns.retain(|concern| concern.total > 0);
    concerns
}

fn release_page(record: &ReleaseRecord) -> String {
    format!("/releases/{}", record.id)
}

fn in_days(days: i64) -> Time {
    Time::now().plus(days * DAY)
}

fn alerts(v: &Visit, title: &'static str, kinds: &[AlertKind]) -> Concern {
    let mut alerts = alerts::open(&v.served);
    alerts.retain(|(record, alert)| kinds.contains(&alert.kind) && view::sees(&v.actor, record));
    Concern::new(title, "/servers", alerts, |(record, alert)| {
        let text = format!("{}: {alert}", record.label());
        (format!("/servers/{}", record.alias), text)
    })
}

fn failed_watch(v: &Visit, runs: &[Run]) -> Concern {
    let failures = runs.iter().flat_map(|run| &run.failure);
    let failures = failures.filter(|_| v.actor.audits());
    Concern::new("The watch is incomplete", "/sources", failures, |why| {
        ("/sources".into(), why.clone())
    })
}

fn shared_variables(v: &Visit) -> Concern {
    let shared = shared_secrets::all(&v.served, &v.actor);
    Concern::new(
        "Servers that share a secret",
        "/servers",
        shared,
        |shared| {
            let alias = shared.aliases.first().copied().unwrap_or_default();
            let text = format!(
                "{} read `${{{}}}`",
                text::list(&shared.aliases),
                shared.variable
            );
            (format!("/servers/{alias}"), text)
        },
    )
}

fn waiting_requests(v: &Visit) -> Concern {
    let waiting = v.served.waiting().filter_map(|record| {
        let request = record
            .waiting()
            .find(|it| view::sees_request(&v.actor, it))?;
        Some((record, request))
    });
    Concern::new(
        "Waiting requests",
        "/requests",
        waiting,
        |(record, request)| {
            let since = request.made.at.date();
            let text = format!("{} for `{}`, since {since}", record.label(), request.team);
            (release_page(record), text)
        },
    )
}

fn proposals(v: &Visit) -> Concern {
    let proposals = v.served.proposals.values().filter(|_| v.actor.audits());
    Concern::new(
        "Waiting for a second admin",
        "/requests",
        proposals,
        |proposal| ("/requests".into(), proposal.summary.clone()),
    )
}

fn ending_grants(v: &Visit) -> Concern {
    let ending = v.served.expiring(in_days(30));
    let ending = ending.filter(|record| view::sees(&v.actor, record));
    Concern::new("Ending within 30 days", "/servers", ending, |record| {
        let end = record.next_expiry().unwrap_or_default().date();
        (release_page(record), format!("{} on {end}", record.label()))
    })
}

fn ending_exemptions(v: &Visit) -> Concern {
    let exemptions = v.served.exemptions.values();
    let ending = exemptions.filter(|it| v.actor.audits() && it.until < in_days(7));
    Concern::new(
        "Exemptions ending within 7 days",
        "/exemptions",
        ending,
        |it| {
            let text = format!(
                "`{:.60}` in {} on {}",
                it.launch,
                it.repository,
                it.until.date()
            );
            ("/exemptions".into(), text)
        },
    )
}

fn expiring_tokens(v: &Visit) -> Concern {
    let soon = Time::now()..in_days(30);
    let tokens = v.served.tokens.values();
    let expiring = tokens
        .filter(|token| v.actor.is_admin() || token.owner == Some(v.person.id))
        .filter(|token| soon.contains(&token.expires));
    Concern::new(
        "Tokens expiring within 30 days",
        "/tokens",
        expiring,
        |token| {
            let text = format!("`{}` on {}", token.name, token.expires.date());
            ("/tokens".into(), text)
        },
    )
}

fn devices_behind(devices: &[Device]) -> Concern {
    let behind = devices.iter().filter(|device| device.is_behind);
    Concern::new("Devices behind", "/devices?behind=on", behind, |device| {
        let text = format!("{}, last seen {}", device.name, ago(device.last_seen));
        (page_of(Kind::Device, device.name), text)
    })
}

fn monitored_teams(v: &Visit) -> Concern {
    let teams = v.served.teams.values();
    let monitored = teams.filter(|team| team.mode == Mode::Monitor && v.actor.audits());
    Concern::new("Teams in monitor mode", "/teams", monitored, |team| {
        let text = format!("`{}` is not enforced yet", team.slug);
        (format!("/teams/{}", team.slug), text)
    })
}

fn unowned_servers(v: &Visit) -> Concern {
    let is_held = |alias| v.served.releases_of(alias).any(|it| !it.grants.is_empty());
    let servers = v.served.servers.values();
    let unowned = servers
        .filter(|server| server.details.owner.is_empty() && is_held(&server.alias))
        .filter(|server| servers::may_describe(&v.served, &v.actor, &server.alias));
    Concern::new("Servers with no owner", "/servers", unowned, |server| {
        (
            format!("/servers/{}", server.alias),
            format!("`{}`", server.alias),
        )
    })
}
