//! `mcpolicy serve`

use std::io::IsTerminal;
use std::net::TcpListener;

use actix_web::middleware::from_fn;
use actix_web::{HttpServer, web};
use anyhow::{Context, ensure};
use mcpolicy_policy::allowlist::ORG;
use tracing_subscriber::EnvFilter;

use super::config::{DatabaseConfig, LogFormat, ServeConfig};
use super::{demo, jobs};
use crate::access::signing_keys;
use crate::access::ticket::Ticket;
use crate::access::tokens::{self, NewToken};
use crate::app::App;
use crate::change::{Actor, Change};
use crate::commit::Replica;
use crate::error::Result;
use crate::http::observe;
use crate::runtime::clock::DAY;
use crate::store::model::{Action, Team, TokenScope};
use crate::{api, ui};

pub async fn run(mut config: ServeConfig) -> anyhow::Result<()> {
    start_logging(config.log_format);
    let bootstrap_token = config
        .bootstrap_token
        .as_deref()
        .map(str::trim)
        .filter(|token| !token.is_empty());
    let is_usable =
        |token: &str| token.len() >= 32 && token.bytes().all(|byte| byte.is_ascii_graphic());
    ensure!(
        bootstrap_token.is_none_or(is_usable),
        "MCPOLICY_BOOTSTRAP_TOKEN must have 32 characters or more, with no spaces"
    );
    let listen = &config.address.listen;
    let listener = TcpListener::bind(listen)
        .with_context(|| format!("cannot listen on {listen}; choose another with `--listen`"))?;
    let bound = listener.local_addr()?;
    let public_url = config.address.public_url(bound);

    let demo_folder = config.demo.then(tempfile::tempdir).transpose()?;
    if let Some(folder) = &demo_folder {
        config.database = DatabaseConfig {
            database_url: None,
            data_dir: folder.path().into(),
        };
    } else {
        config.database.require_private(cfg!(unix))?;
    }
    let database = config.database.open().await?;
    let replica = Replica::open(database.clone(), &public_url).await?;
    replica
        .change_at_once(&Actor::System("first start"), |change| {
            initialise(change, bootstrap_token)
        })
        .await?;
    let (inventory, passwords, issuers, outbound, metrics) = Default::default();
    let trusted_proxies = config.trusted_proxies;
    let app: &App = Box::leak(Box::new(App {
        replica,
        inventory,
        database,
        is_demo: config.demo,
        public_url,
        trusted_proxies,
        passwords,
        issuers,
        outbound,
        metrics,
    }));

    if app.is_demo {
        println!("{}", demo::fill(app).await?);
    }

    let server = HttpServer::new(move || {
        actix_web::App::new()
            .app_data(app)
            .wrap(from_fn(observe::watch))
            .configure(api::configure)
            .configure(ui::configure)
            .default_service(web::to(ui::not_found))
    });
    let server = server
        .tcp_nodelay(true)
        .shutdown_timeout(20)
        .listen(listener)?
        .run();
    jobs::start(app);
    if app.database.is_embedded() && !app.is_demo {
        let folder = config.database.data_dir.display();
        println!(
            "Using the embedded PostgreSQL in `{folder}`. It suits trials and one small instance; for more, set DATABASE_URL."
        );
    }
    if app.replica.last_known().admins().next().is_none() {
        println!(
            "Create the first admin at {}/welcome/{}",
            app.public_url,
            Ticket::SetUp.issue(&app.database.pool).await?
        );
    }
    println!("Listening on http://{bound}");
    let stopped = server.await;
    app.database.close().await;
    Ok(stopped?)
}

/// Replicas that start together take turns here, so only the first finds the database empty.
fn initialise(change: &mut Change, bootstrap_token: Option<&str>) -> Result<()> {
    if !change.teams.is_empty() {
        return Ok(());
    }
    change.log_step(Action::InstanceCreated, "created the instance".into());
    change.put(Team {
        slug: ORG.into(),
        title: "Everyone".into(),
        ..Team::default()
    });
    signing_keys::rotate(change, None)?;
    if let Some(key) = bootstrap_token {
        let expires = Some(change.now.plus(365 * DAY));
        let new = NewToken {
            name: "bootstrap".into(),
            scopes: [TokenScope::Admin].into(),
            expires,
            ..NewToken::default()
        };
        tokens::create_with_key(change, &new, key)?;
    }
    Ok(())
}

fn start_logging(format: LogFormat) {
    let filter =
        EnvFilter::try_from_env("MCPOLICY_LOG").unwrap_or_else(|_| "warn,mcpolicy=info".into());
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_target(false);
    match format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
    }
}
