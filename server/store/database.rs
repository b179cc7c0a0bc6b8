//! Opens and migrates the database.

use std::path::Path;
#[cfg(feature = "embedded")]
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{PgPool, PgTransaction};

use super::Format;

pub static MIGRATOR: Migrator = sqlx::migrate!();

/// The embedded database has one connection: never use the pool while holding a transaction, and
/// never hold one across a network call.
#[derive(Clone)]
pub struct Database {
    pub pool: PgPool,
    engine: Engine,
}

#[derive(Clone)]
enum Engine {
    /// A PostgreSQL server, which other replicas may share.
    Server,
    #[cfg(feature = "embedded")]
    Embedded(Arc<super::embedded::Engine>),
}

impl Database {
    pub async fn connect(url: &str) -> anyhow::Result<Self> {
        let options: PgConnectOptions = url
            .parse()
            .context("DATABASE_URL is not a `postgres://` address")?;
        // The pool would retry a refused connection until it times out, and then not say why.
        let mut first = sqlx::ConnectOptions::connect(&options)
            .await
            .context("cannot connect to DATABASE_URL")?;
        let version = first.server_version_num().unwrap_or(u32::MAX);
        ensure!(
            version >= 150_000,
            "PostgreSQL {} is too old; use 15 or later",
            version / 10_000
        );
        sqlx::Connection::ping(&mut first).await?;
        Self::unconnected(options).migrated().await
    }

    /// A server, to which it connects on first use.
    pub fn unconnected(options: PgConnectOptions) -> Self {
        let pool = PgPoolOptions::new()
            .max_connections(8)
            .acquire_timeout(Duration::from_secs(3));
        Self {
            pool: pool.connect_lazy_with(options),
            engine: Engine::Server,
        }
    }

    #[cfg(feature = "embedded")]
    pub async fn embed(folder: &Path) -> anyhow::Result<Self> {
        let (engine, pool) = super::embedded::start(folder).await?;
        Self {
            pool,
            engine: Engine::Embedded(Arc::new(engine)),
        }
        .migrated()
        .await
    }

    #[cfg(not(feature = "embedded"))]
    pub async fn embed(_: &Path) -> anyhow::Result<Self> {
        bail!("this build has no embedded database; set DATABASE_URL")
    }

    async fn migrated(self) -> anyhow::Result<Self> {
        match MIGRATOR.run(&self.pool).await {
            Err(MigrateError::VersionMissing(version)) => {
                bail!(
                    "the database has migration {version}, from a newer version of mcpolicy; upgrade this one"
                )
            }
            result => result.context("cannot migrate the database")?,
        }
        Format::announce(&mut *self.pool.acquire().await?).await?;
        Ok(self)
    }

    pub fn is_embedded(&self) -> bool {
        !matches!(self.engine, Engine::Server)
    }

    /// A transaction that takes a lock which other replicas wait for. If this replica freezes or is
    /// cut off, the database ends it, where TCP would take hours to.
    pub async fn begin_exclusive(&self) -> sqlx::Result<PgTransaction<'static>> {
        if self.is_embedded() {
            return self.pool.begin().await;
        }
        self.pool
            .begin_with("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '20s'")
            .await
    }

    pub async fn close(&self) {
        let _ = tokio::time::timeout(Duration::from_secs(2), self.pool.close()).await;
        #[cfg(feature = "embedded")]
        if let Engine::Embedded(engine) = &self.engine {
            engine.stop().await;
        }
    }
}

/// A transaction that reads every table as of one moment.
pub async fn begin_reading(pool: &PgPool) -> sqlx::Result<PgTransaction<'static>> {
    pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        .await
}
