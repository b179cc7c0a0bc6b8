//! A database of its own for each test.

use sqlx::{AssertSqlSafe, Connection, PgConnection};

pub struct Database {
    /// The embedded database's folder.
    pub folder: tempfile::TempDir,
    pub url: Option<String>,
}

fn execute(url: &str, sql: &str) -> Result<(), sqlx::Error> {
    actix_web::rt::System::new().block_on(async {
        sqlx::raw_sql(AssertSqlSafe(sql))
            .execute(&mut PgConnection::connect(url).await?)
            .await
            .map(drop)
    })
}

impl Database {
    pub fn embedded() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            url: None,
        }
    }

    pub fn new() -> Self {
        let mut database = Self::embedded();
        if let Ok(server) = std::env::var("TEST_DATABASE_URL") {
            let mut url = url::Url::parse(&server).unwrap();
            url.set_path(&database.name());
            execute(&server, &format!("CREATE DATABASE {}", database.name())).unwrap();
            database.url = Some(url.into());
        }
        database
    }

    fn name(&self) -> String {
        format!(
            "test_{}",
            self.folder
                .path()
                .file_name()
                .unwrap()
                .to_str()
                .unwrap()
                .trim_start_matches('.')
                .to_lowercase()
        )
    }

    /// Runs SQL behind the service's back.
    pub fn execute(&self, sql: &str) -> Result<(), sqlx::Error> {
        execute(
            self.url
                .as_ref()
                .unwrap_or_else(|| panic!("this test needs TEST_DATABASE_URL")),
            sql,
        )
    }

    /// Cuts every connection, and says whether new ones are taken.
    pub fn cut_connections(&self, accepts_new: bool) {
        let (server, name) = (std::env::var("TEST_DATABASE_URL").unwrap(), self.name());
        execute(
            &server,
            &format!("ALTER DATABASE {name} ALLOW_CONNECTIONS {accepts_new}"),
        )
        .unwrap();
        execute(
            &server,
            &format!(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
            ),
        )
        .unwrap();
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let (Some(_), Ok(server)) = (&self.url, std::env::var("TEST_DATABASE_URL")) {
            let _ = execute(
                &server,
                &format!("DROP DATABASE {} WITH (FORCE)", self.name()),
            );
        }
    }
}
