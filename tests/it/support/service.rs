//! A running `mcpolicy serve`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use super::database::Database;
use super::{Api, Browser, Value, Workspace, json};

pub const BOOTSTRAP_TOKEN: &str = "bootstrap-token-for-tests-0123456789";

pub struct Service {
    process: Child,
    pub url: String,
    pub set_up_link: Option<String>,
    pub admin: Api,
    pub database: Arc<Database>,
    log: tempfile::NamedTempFile,
}

/// The API, as the admin.
impl std::ops::Deref for Service {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.admin
    }
}

impl Service {
    /// With the teams `web` and `data`.
    pub fn start() -> Self {
        let service = Self::on(Arc::new(Database::new()), &[]);
        for slug in ["web", "data"] {
            service.post("/teams", json!({ "slug": slug })).is(201);
        }
        service
    }

    /// A command that runs where the database is.
    pub fn command(database: &Database) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mcpolicy"));
        command
            .env("MCPOLICY_DATA_DIR", database.folder.path())
            .env("DATABASE_URL", database.url.as_deref().unwrap_or_default());
        command
            .env_remove("MCPOLICY_PUBLIC_URL")
            .env("MCPOLICY_BOOTSTRAP_TOKEN", BOOTSTRAP_TOKEN);
        command
    }

    pub fn on(database: Arc<Database>, variables: &[(&str, &str)]) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut command = Self::command(&database);
        command
            .arg("serve")
            .env("MCPOLICY_LISTEN", "127.0.0.1:0")
            .env("MCPOLICY_LOG", "warn,mcpolicy=debug")
            .envs(variables.iter().copied());
        // A killed service leaves its socket's folder behind.
        command.env("TMPDIR", database.folder.path());
        let mut process = command
            .stdout(Stdio::piped())
            .stderr(log.reopen().unwrap())
            .spawn()
            .unwrap();
        let (mut url, mut set_up_link) = (None, None);
        for line in BufReader::new(process.stdout.take().unwrap())
            .lines()
            .map(Result::unwrap)
        {
            set_up_link = line
                .strip_prefix("Create the first admin at ")
                .map(str::to_owned)
                .or(set_up_link);
            if let Some(address) = line.strip_prefix("Listening on ") {
                url = Some(address.to_owned());
                break;
            }
        }
        let url = url.unwrap_or_else(|| {
            panic!(
                "the service did not start: {}",
                std::fs::read_to_string(log.path()).unwrap()
            )
        });
        Self {
            process,
            admin: Api::new(&url, BOOTSTRAP_TOKEN),
            url,
            set_up_link,
            database,
            log,
        }
    }

    /// As `kill -9` does.
    pub fn kill(&mut self) {
        let _ = self.process.kill();
        self.process.wait().unwrap();
    }

    /// Sends a signal such as `TERM`.
    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("kill")
                .args(["-s", name, &self.process.id().to_string()])
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn exits_cleanly(&mut self) -> bool {
        self.process.wait().unwrap().success()
    }

    pub fn restart(&mut self) {
        self.kill();
        *self = Self::on(self.database.clone(), &[("MCPOLICY_PUBLIC_URL", &self.url)]);
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn token(&self, scope: &str, teams: &[&str]) -> Api {
        let created = self
            .post(
                "/tokens",
                json!({ "name": scope, "scopes": [scope], "teams": teams }),
            )
            .is(201);
        Api::new(&self.url, created["token"].as_str().unwrap())
    }

    /// A person who has set a password and is signed in.
    pub fn person(&self, name: &str, role: &str, teams: &[&str]) -> Browser {
        let added: Value = self
            .post(
                "/people",
                json!({ "email": format!("{name}@example.com"), "role": role, "teams": teams }),
            )
            .is(201);
        let mut browser = Browser::new(&self.url);
        browser.id = added["id"].as_i64().unwrap();
        browser
            .submit(
                added["invitation"].as_str().unwrap(),
                "welcome",
                &[("password", Browser::PASSWORD)],
            )
            .is(303);
        browser
    }

    /// An empty folder whose commands use a `read` token for this team.
    pub fn workspace(&self, team: &str) -> Workspace {
        Workspace::using(&self.token("read", &[team]))
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.kill();
    }
}
