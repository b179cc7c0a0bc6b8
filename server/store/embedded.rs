//! PostgreSQL inside this process, for trials, tests and one small instance.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail};
use oliphaunt_pgwire_server::{AsyncOliphauntServer, DatabaseStorage, ServerListen};
use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;

pub struct Engine {
    server: AsyncOliphauntServer,
    _socket_folder: tempfile::TempDir,
    _lock: File,
}

/// There while the engine makes a new database, which holds nothing yet.
const FIRST_START: &str = "first-start";
/// The engine writes this last, and refuses a database without it.
const FINISHED: &str = ".oliphaunt.json";

fn lock(folder: &Path) -> anyhow::Result<File> {
    let shown = folder.display();
    let file = File::create(folder.join("lock"));
    let file = file.with_context(|| format!("cannot write in the data folder `{shown}`"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            bail!("another mcpolicy is using the data folder `{shown}`; stop that first")
        }
        Err(TryLockError::Error(error)) => {
            Err(error).context(format!("cannot lock the data folder `{shown}`"))
        }
    }
}

/// Clears away what a first start left when it was cut off. Data that has only lost the engine's
/// mark, as in a copy without hidden files, stays.
fn begin_first_start(folder: &Path, root: &Path) -> io::Result<()> {
    let has_data = root.join("pgdata").exists() && !folder.join(FIRST_START).exists();
    if root.join(FINISHED).exists() || has_data {
        return Ok(());
    }
    if root.exists() {
        fs::remove_dir_all(root)?;
    }
    fs::write(folder.join(FIRST_START), "")
}

pub async fn start(folder: &Path) -> anyhow::Result<(Engine, PgPool)> {
    let mut folders = std::fs::DirBuilder::new();
    // It holds the signing key.
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders
        .recursive(true)
        .create(folder)
        .with_context(|| format!("cannot create `{}`", folder.display()))?;

    // The engine has no authentication, so only a private folder guards its socket. A fresh one,
    // because a socket left by a crash would block the start.
    let mut private = tempfile::Builder::new();
    #[cfg(unix)]
    private.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let socket_folder = private.prefix("mcpolicy-").tempdir()?;
    let (lock, root) = (lock(folder)?, folder.join("postgres"));
    begin_first_start(folder, &root)
        .with_context(|| format!("cannot write in the data folder `{}`", folder.display()))?;
    let builder = AsyncOliphauntServer::builder().storage(DatabaseStorage::Directory(root));
    #[cfg(unix)]
    let builder = builder.listen(ServerListen::unix(socket_folder.path()));

    let server = builder.start().await.map_err(|error| {
        // Each of the engine's errors already repeats its causes.
        anyhow::anyhow!(
            "cannot start the embedded database: {error}. It needs free space and the right to write, in `{}` and in the user's cache folder, which XDG_CACHE_HOME moves", folder.display()) })?;
    if folder.join(FIRST_START).exists() {
        fs::remove_file(folder.join(FIRST_START))?;
    }

    let pool = PgPoolOptions::new()
        .max_connections(1)
        .idle_timeout(None)
        .max_lifetime(None)
        .test_before_acquire(false)
        .acquire_timeout(Duration::from_secs(30))
        // Each SQL error leaks some of the engine's stack, until every query fails. Reconnecting
        // cures that.
        .after_release(|connection, _| {
            Box::pin(async { Ok(sqlx::query("SELECT 1").execute(connection).await.is_ok()) })
        })
        .connect(server.connection_string())
        .await?;
    Ok((
        Engine {
            server,
            _socket_folder: socket_folder,
            _lock: lock,
        },
        pool,
    ))
}

impl Engine {
    pub async fn stop(&self) {
        if let Err(error) = self.server.close().await {
            tracing::warn!(%error, "the embedded database did not stop cleanly");
        }
    }
}

#[cfg(test)]
mod tests {
    #[actix_web::test]
    async fn thousands_of_sql_errors_leave_it_working() {
        let folder = tempfile::tempdir().unwrap();
        let (engine, pool) = super::start(folder.path()).await.unwrap();
        sqlx::raw_sql("CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (1)")
            .execute(&pool)
            .await
            .unwrap();
        for _ in 0..5_000 {
            sqlx::query("INSERT INTO t VALUES (1)")
                .execute(&pool)
                .await
                .unwrap_err();
        }
        sqlx::query("INSERT INTO t VALUES (2)")
            .execute(&pool)
            .await
            .unwrap();
        pool.close().await;
        engine.stop().await;
    }
}
