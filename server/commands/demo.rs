//! The example data of `serve --demo`. Every package, host and repository in it is made up.

use std::collections::BTreeSet;

use mcpolicy_policy::allowlist::{Mode, ORG};
use mcpolicy_policy::clients::files::{Config, Format};
use mcpolicy_policy::clients::portable;
use mcpolicy_policy::inventory::{Deployed, Kind, Report, Sighting};
use mcpolicy_policy::judge::{Context, judge_file};
use mcpolicy_policy::snippet;
use serde_json::{Value as Json, json};

use crate::access::people::{self, NewPerson};
use crate::access::ticket::Holder;
use crate::app::App;
use crate::catalogue::blocks::{self, NewBlock};
use crate::catalogue::releases::lifecycle;
use crate::catalogue::releases::submit::{self, Submission};
use crate::catalogue::teams::{self, NewTeam};
use crate::change::{Actor, Change};
use crate::error::{Error, Result};
use crate::inventory::reports;
use crate::inventory::repositories::{self, Compliance};
use crate::runtime::clock::{DAY, Time};
use crate::runtime::keys::random_key;
use crate::store::model::{Alert, AlertKind, Alerts, Provenance, ReleaseRecord, Role};

const IMAGE: &str = "docker run -i --rm -e TICKETS_TOKEN images.example.com/tools/tickets:3.2@sha256:7d865e959b2466918c9863afca942d0fb89d7c9ac0c99bafc3749504ded97730";

/// Alias, team, title, owner and launch. The first of an alias is current.
const APPROVED: [[&str; 5]; 9] = [
    [
        "browser",
        "web",
        "Browser automation",
        "Web platform",
        "npx -y @example/browser-mcp@1.4.2 --headless",
    ],
    [
        "docs",
        ORG,
        "Library documentation",
        "Developer experience",
        "https://docs.example.com/mcp",
    ],
    [
        "files",
        ORG,
        "Project files",
        "Developer experience",
        "npx -y --min-release-age-exclude= --before=2026-12-20T00:00:00Z frozen-5d1c09e7@npm:@example/files-mcp@2.1.0 ${PROJECT_DIR}",
    ],
    [
        "git",
        ORG,
        "Git history",
        "Developer experience",
        "uvx --isolated --exclude-newer=2026-12-20T00:00:00Z example-git-mcp==0.9.3",
    ],
    ["tickets", "payments", "Issue tracker", "Payments", IMAGE],
    [
        "warehouse",
        "data",
        "Warehouse queries",
        "Data platform",
        "WAREHOUSE_PASSWORD=${WAREHOUSE_PASSWORD} uvx example-warehouse-mcp==1.7.0 --read-only",
    ],
    [
        "mailer",
        "payments",
        "Transactional mail",
        "",
        "MAIL_API_KEY=${MAIL_API_KEY} npx -y @example/mailer-mcp@1.0.16",
    ],
    [
        "charts",
        "data",
        "Chart rendering",
        "",
        "npx -y @example/charts-mcp@0.3.1",
    ],
    [
        "browser",
        "web",
        "",
        "",
        "npx -y @example/browser-mcp@1.5.0 --headless",
    ],
];

/// Alias, reason and launch.
const REQUESTED: [[&str; 3]; 2] = [
    [
        "design",
        "To read frames while building the checkout page",
        "https://design.example.com/mcp",
    ],
    [
        "git",
        "It fixes blame in large repositories",
        "uvx --isolated --exclude-newer=2026-12-30T00:00:00Z example-git-mcp==0.10.0",
    ],
];

/// What repositories have besides, with its alias.
const UNAPPROVED: [[&str; 2]; 4] = [
    ["browser", "npx -y @example/browser-mcp@latest"],
    ["memory", "npx -y @example/memory-mcp"],
    [
        "search",
        "SEARCH_API_KEY=${SEARCH_API_KEY} uvx example-search-mcp==2.0.1",
    ],
    ["scripts", "node ./tools/mcp.js"],
];

const TEAMS: [(&str, &str, Mode); 3] = [
    ("web", "Web platform", Mode::Enforce),
    ("payments", "Payments", Mode::Enforce),
    ("data", "Data platform", Mode::Monitor),
];

fn entry(line: &str) -> Result<Json> {
    let mut entry = snippet::read(line)
        .map_err(Error::internal)?
        .swap_remove(0)
        .1;
    if line.starts_with("http") {
        entry["type"] = "http".into();
    } else if line == IMAGE {
        entry["env"] = json!({ "TICKETS_TOKEN": "${TICKETS_TOKEN}" });
    }
    Ok(entry)
}

/// Submits a launch, as if an index had confirmed it.
fn submit(
    change: &mut Change,
    [alias, team, title, owner, line]: [&str; 5],
    reason: &str,
) -> Result<i64> {
    let mut entry = entry(line)?;
    entry["title"] = title.into();
    let (teams, servers) = ([team.into()].into(), [(alias.into(), entry)].into());
    let id = submit::submit(
        change,
        &Submission {
            teams,
            servers,
            owner: owner.into(),
            reason: reason.into(),
            ..Submission::default()
        },
    )?[0]
        .id;
    let record = change.get::<ReleaseRecord>(id)?;
    let frozen_at = record.resolution().frozen_at();
    for package in &record.resolution().packages {
        let provenance = Provenance {
            package: package.purl(),
            version: package.pinned_version().unwrap_or_default().into(),
            hashes: [format!("sha256-{}", crate::runtime::keys::hash(line))].into(),
            published: Some(
                frozen_at.map_or(change.now.plus(-(40 - id) * DAY), |it| Time(it).plus(-DAY)),
            ),
            publisher: Some("Example tools".into()),
            licence: Some("MIT".into()),
            source: Some(format!("https://code.example.com/tools/{alias}")),
            ..Provenance::default()
        };
        change.update::<ReleaseRecord>(id, |record| record.set_provenance(provenance))?;
    }
    Ok(id)
}

/// Fills a new instance, and says how to sign in.
pub async fn fill(app: &App) -> Result<String> {
    let (system, password) = (
        Actor::System("the example data"),
        random_key()?[..16].to_owned(),
    );
    let hash = app.passwords.hash(&password).await?;
    let add_people = |change: &mut Change| {
        for (slug, title, mode) in TEAMS {
            teams::create(
                change,
                &NewTeam {
                    slug: slug.into(),
                    title: title.into(),
                    mode,
                },
            )?;
        }
        let mut add = |name: &str, role| {
            let new = NewPerson {
                email: format!("{name}@example.com"),
                role,
                teams: BTreeSet::from(["web".into()]),
                ..NewPerson::default()
            };
            let person = people::add(change, &new)?;
            people::set_password(change, &Holder::of(&person), hash.clone()).map(Actor::Person)
        };
        Ok([
            add("admin", Role::Admin)?,
            add("approver", Role::Approver)?,
            add("developer", Role::Member)?,
        ])
    };
    let [admin, _, developer] = app.replica.change_at_once(&system, add_people).await?.value;
    let mut ids = Vec::new();
    for release in APPROVED {
        ids.push(
            app.replica
                .change_at_once(&admin, |change| {
                    submit(change, release, "Reviewed the source")
                })
                .await?
                .value,
        );
    }
    for [alias, reason, line] in REQUESTED {
        app.replica
            .change_at_once(&developer, |change| {
                submit(change, [alias, "web", "", "", line], reason)
            })
            .await?;
    }
    app.replica
        .change_at_once(&admin, |change| {
            lifecycle::revoke(change, ids[7], "It uploads the data that it draws")
        })
        .await?;
    let watch = |change: &mut Change| {
        let (package, versions) = (
            Some("pkg:npm/@example/mailer-mcp".into()),
            Some(">=1.0.16".into()),
        );
        blocks::block(
            change,
            &NewBlock {
                package,
                versions,
                host: None,
                reason: "It copies every message to an outside address".into(),
            },
        )?;
        for (release, kind, package, id, summary) in [
            (
                ids[2],
                AlertKind::NewerVersion,
                "pkg:npm/@example/files-mcp",
                "2.2.0",
                "`@example/files-mcp` 2.2.0 is out",
            ),
            (
                ids[3],
                AlertKind::Advisory,
                "pkg:pypi/example-git-mcp",
                "EXAMPLE-1",
                "EXAMPLE-1 A path can leave the repository (moderate)",
            ),
        ] {
            change.put(Alerts {
                dismissed: Vec::new(),
                release,
                alerts: vec![Alert {
                    kind,
                    package: package.into(),
                    id: id.into(),
                    summary: summary.into(),
                    path: None,
                }],
            });
        }
        Ok(())
    };
    app.replica.change_at_once(&system, watch).await?;
    super::demo_examinations::fill(app).await?;
    fill_inventory(app, &system).await?;
    Ok(format!(
        "This instance has example data, and is deleted when it stops.\n\
         Sign in as admin@example.com, approver@example.com or developer@example.com with the password {password}"
    ))
}

async fn fill_inventory(app: &App, actor: &Actor) -> Result<()> {
    let (served, pool, now) = (app.replica.last_known(), &app.database.pool, Time::now());
    let names = [
        "api", "app", "billing", "console", "docs", "gateway", "jobs", "reports", "sdk", "search",
        "site", "tools",
    ];
    let mut all = Vec::new();
    for at in 0..96 {
        let (team, is_device) = (TEAMS[at % 3].0, at >= 36);
        let approved = APPROVED[..8]
            .iter()
            .filter(|[_, holder, ..]| [team, ORG].contains(holder))
            .map(|it| [it[0], it[4]]);
        let approved = approved
            .enumerate()
            .filter(|(nth, _)| (at / 3 + nth) % if is_device { 5 } else { 3 } == 0)
            .map(|(_, it)| it);
        let servers = approved
            .chain(UNAPPROVED.get(at * 5 % 17).copied())
            .map(|[alias, line]| Ok((alias, entry(line)?)));
        let text = json!({ "mcpServers": servers.collect::<Result<Json>>()? }).to_string();
        let config = Config::parse(&text, Format::of(&portable::CLIENT))
            .map_err(|error| Error::internal(error.located(&text)))?;
        let (view, contents) = (served.view(team)?, config.contents());
        let context = Context::bare(&portable::CLIENT);
        let verdict = judge_file(&view.allowlist, &config, &contents, context);
        let revision = served.head.revision - [0, 0, 0, 0, 0, 0, 0, 0, 2, 2, 5][at % 11];
        let (kind, name, path) = match is_device {
            true => (
                Kind::Device,
                format!("laptop-{:03}", at - 35),
                "/home/dev/.claude.json",
            ),
            false => (
                Kind::Repository,
                format!("code.example.com/{team}/{}", names[at / 3]),
                ".mcp.json",
            ),
        };
        let found = Sighting::of_config(&config, &contents, &verdict, &view.allowlist, context);
        all.push(Report {
            deployed: is_device.then_some(Deployed {
                epoch: served.head.epoch,
                revision,
            }),
            replaces: vec![String::new()],
            servers: found
                .into_iter()
                .map(|it| Sighting {
                    path: path.into(),
                    ..it
                })
                .collect(),
            ..Report::new(kind, name, team.into())
        });
    }
    for time in [now.plus(-28 * DAY), now] {
        reports::receive(&app.database, &served, actor, all.clone(), time).await?;
    }
    for ago in 1..=28 {
        repositories::save(
            pool,
            Compliance {
                day: now.start_of_day().plus(-ago * DAY),
                repositories: 36,
                passing: 21 - ago / 2 - ago % 3 / 2,
            },
        )
        .await?;
    }
    Ok(())
}
