//! The service's flags and variables.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use anyhow::bail;

use crate::store::database::Database;

#[derive(clap::Args)]
#[command(next_help_heading = "Database")]
pub struct DatabaseConfig {
    /// PostgreSQL 15 or later [default: the embedded PostgreSQL]
    #[arg(long, env = "DATABASE_URL", value_name = "URL", hide_env_values = true)]
    pub database_url: Option<String>,
    /// Where the embedded PostgreSQL keeps its data
    #[arg(
        long,
        env = "MCPOLICY_DATA_DIR",
        value_name = "DIR",
        default_value = "mcpolicy-data"
    )]
    pub data_dir: PathBuf,
}

#[derive(clap::Args)]
pub struct AddressConfig {
    /// The address to listen on
    #[arg(
        long,
        env = "MCPOLICY_LISTEN",
        value_name = "HOST:PORT",
        default_value = "127.0.0.1:8080"
    )]
    pub listen: String,
    /// The address at which people reach the service [default: the one it listens on]
    #[arg(long, env = "MCPOLICY_PUBLIC_URL", value_name = "URL", value_parser = origin)]
    public_url: Option<String>,
}

#[derive(clap::Args)]
pub struct ServeConfig {
    /// Start a throw-away instance with example data; no database of yours is opened
    #[arg(long)]
    pub demo: bool,
    #[command(flatten)]
    pub address: AddressConfig,
    /// On an empty database, this becomes an admin token; 32 characters or more
    #[arg(
        long,
        env = "MCPOLICY_BOOTSTRAP_TOKEN",
        value_name = "TOKEN",
        hide_env_values = true
    )]
    pub bootstrap_token: Option<String>,
    /// The proxies, as addresses or networks, whose X-Forwarded-For names the client
    #[arg(long, env = "MCPOLICY_TRUSTED_PROXIES", value_name = "CIDR", value_delimiter = ',', value_parser = network)]
    pub trusted_proxies: Vec<ipnet::IpNet>,
    #[arg(long, env = "MCPOLICY_LOG_FORMAT", value_enum, default_value = "text")]
    pub log_format: LogFormat,
    #[command(flatten)]
    pub database: DatabaseConfig,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl DatabaseConfig {
    fn url(&self) -> Option<&str> {
        self.database_url.as_deref().filter(|url| !url.is_empty())
    }

    pub async fn open(&self) -> anyhow::Result<Database> {
        match self.url() {
            Some(url) => Database::connect(url).await,
            None => Database::embed(&self.data_dir).await,
        }
    }

    /// Without Unix sockets the embedded database listens on a port, and it has no passwords.
    pub fn require_private(&self, has_unix_sockets: bool) -> anyhow::Result<()> {
        if self.url().is_none() && !has_unix_sockets {
            bail!(
                "on this system every local user could reach the embedded database, and so sign policies; set DATABASE_URL, and move any data there with `mcpolicy backup` and `mcpolicy restore`"
            );
        }
        Ok(())
    }

    /// For the commands to which a mistyped folder should not look like an empty instance.
    pub async fn open_existing(&self) -> anyhow::Result<Database> {
        if self.url().is_none() && !self.data_dir.is_dir() {
            bail!(
                "there is no data folder `{}`; set MCPOLICY_DATA_DIR or DATABASE_URL",
                self.data_dir.display()
            );
        }
        self.open().await
    }
}

impl AddressConfig {
    /// With no final slash.
    pub fn public_url(&self, bound: SocketAddr) -> String {
        match self.public_url.as_deref().filter(|url| !url.is_empty()) {
            Some(url) => url.to_owned(),
            None if bound.ip().is_unspecified() => format!("http://localhost:{}", bound.port()),
            None => format!("http://{bound}"),
        }
    }
}

fn origin(text: &str) -> Result<String, &'static str> {
    if text.is_empty() {
        return Ok(String::new());
    }
    let url = url::Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && url.path() == "/");
    url.map(|url| url.origin().ascii_serialization())
        .ok_or("write an address with no path, such as `https://mcpolicy.example.com`")
}

fn network(text: &str) -> Result<ipnet::IpNet, &'static str> {
    let text = text.trim();
    text.parse()
        .or_else(|_| text.parse::<IpAddr>().map(Into::into))
        .map_err(|_| "write an address, or a network such as `10.0.0.0/8`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_embedded_database_is_not_served_where_every_user_could_reach_it() {
        let config = |url: &str| DatabaseConfig {
            database_url: Some(url.into()),
            data_dir: "data".into(),
        };
        assert!(config("").require_private(false).is_err());
        assert!(config("").require_private(true).is_ok());
        assert!(config("postgres://db/app").require_private(false).is_ok());
    }
}
