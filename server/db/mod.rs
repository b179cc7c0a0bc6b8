//! Opens and migrates the database.

#[cfg(feature = "embedded")]
mod embedded;

use std::time::Duration;

use anyhow::{Context, bail};
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{PgPool, PgTransaction};

use crate::config::DatabaseConfig;

pub static MIGRATOR: Migrator = sqlx::migrate!();

/// The embedded database has one connection: never use the pool while holding a transaction, and never hold one across
/// a network call.
pub struct Database {
    pub pool: PgPool,
    #[cfg(feature = "embedded")]
    engine: Option<embedded::Engine>,
}

impl Database {
    pub async fn open(config: &DatabaseConfig) -> anyhow::Result<Self> {
        let database = match config.database_url.as_deref().filter(|url| !url.is_empty()) {
            Some(url) => Self::connect(url).await?,
            None => Self::embed(&config.data_dir).await?,
        };
        match MIGRATOR.run(&database.pool).await {
            Err(MigrateError::VersionMissing(version)) => {
                bail!("the database has migration {version}, from a newer version of mcpolicy; upgrade this one")
            }
            result => result.context("cannot migrate the database").map(|()| database),
        }
    }

    /// For the commands to which a mistyped folder should not look like an empty instance.
    pub async fn open_existing(config: &DatabaseConfig) -> anyhow::Result<Self> {
        if config.database_url.as_deref().is_none_or(str::is_empty) && !config.data_dir.is_dir() {
            bail!("there is no data folder `{}`; set MCPOLICY_DATA_DIR or DATABASE_URL", config.data_dir.display());
        }
        Self::open(config).await
    }

    async fn connect(url: &str) -> anyhow::Result<Self> {
        let options: PgConnectOptions = url.parse().context("DATABASE_URL is not a `postgres://` address")?;
        // The pool would retry a refused connection until it times out, and then not say why.
        let mut first = sqlx::ConnectOptions::connect(&options).await.context("cannot connect to DATABASE_URL")?;
        let version = first.server_version_num().unwrap_or(u32::MAX);
        anyhow::ensure!(version >= 150_000, "PostgreSQL {} is too old; use 15 or later", version / 10_000);
        sqlx::Connection::ping(&mut first).await?;
        let pool = PgPoolOptions::new().max_connections(8).acquire_timeout(Duration::from_secs(3));
        Ok(Self {
            pool: pool.connect_lazy_with(options),
            #[cfg(feature = "embedded")]
            engine: None,
        })
    }

    #[cfg(feature = "embedded")]
    async fn embed(folder: &std::path::Path) -> anyhow::Result<Self> {
        let (engine, pool) = embedded::start(folder).await?;
        Ok(Self { pool, engine: Some(engine) })
    }

    #[cfg(not(feature = "embedded"))]
    async fn embed(_: &std::path::Path) -> anyhow::Result<Self> {
        bail!("this build has no embedded database; set DATABASE_URL")
    }

    pub fn is_embedded(&self) -> bool {
        is_embedded(&self.pool)
    }

    pub async fn close(&self) {
        let _ = tokio::time::timeout(Duration::from_secs(2), self.pool.close()).await;
        #[cfg(feature = "embedded")]
        if let Some(engine) = &self.engine {
            engine.stop().await;
        }
    }
}

fn is_embedded(pool: &PgPool) -> bool {
    pool.options().get_max_connections() == 1
}

/// A transaction that reads every table as of one moment.
pub async fn begin_reading(pool: &PgPool) -> sqlx::Result<PgTransaction<'static>> {
    pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await
}

/// A transaction that takes a lock which other replicas wait for. If this replica freezes or is cut off, the database
/// ends it, where TCP would take hours to.
pub async fn begin_exclusive(pool: &PgPool) -> sqlx::Result<PgTransaction<'static>> {
    match is_embedded(pool) {
        true => pool.begin().await,
        false => pool.begin_with("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '20s'").await,
    }
}
