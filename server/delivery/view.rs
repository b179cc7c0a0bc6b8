//! One team's allowlist, and the files that have been rendered from it.

use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwapOption;
use mcpolicy_policy::allowlist::Allowlist;
use mcpolicy_policy::clients::{Client, ConfigOptions, Os, managed};

use super::download::Download;
use super::registry::Registry;
use crate::error::{Error, Result};
use crate::runtime::cache::Cache;
use crate::runtime::clock::Time;
use crate::runtime::text;

/// One team's allowlist and files.
pub struct View {
    pub allowlist: Allowlist,
    /// When something in it runs out. That takes effect on time even if the database is away and
    /// cannot record it.
    until: Option<Time>,
    files: Cache<Key, Download>,
    pub(super) registry: OnceLock<Registry>,
    /// With its date of issue.
    pub(super) snapshot: ArcSwapOption<(Time, Arc<Download>)>,
}

#[derive(PartialEq, Eq, Hash)]
pub enum Key {
    Config(&'static str, ConfigOptions),
    Managed(&'static str, Os, Option<String>),
    Bundle,
    /// A path and query.
    Registry(String),
}

impl View {
    pub(super) fn new(allowlist: Allowlist) -> Self {
        let grant_ends = allowlist.grants.iter().filter_map(|grant| grant.until);
        let exemption_ends = allowlist.exemptions.iter().map(|exemption| exemption.until);
        let until = grant_ends.chain(exemption_ends).min().map(Time);
        Self {
            allowlist,
            until,
            files: Cache::new(256),
            registry: OnceLock::new(),
            snapshot: ArcSwapOption::empty(),
        }
    }

    pub(super) fn is_current(&self) -> bool {
        self.until.is_none_or(|until| Time::now() < until)
    }

    pub(super) fn cached(
        &self,
        key: Key,
        render: impl FnOnce() -> Result<Download>,
    ) -> Result<Arc<Download>> {
        self.files
            .get(&key)
            .map_or_else(|| Ok(self.files.put(key, render()?)), Ok)
    }

    /// A client's config with the named servers or, with no names, all that are not optional.
    pub fn config(
        &self,
        client: &'static Client,
        names: &[String],
        options: ConfigOptions,
    ) -> Result<Arc<Download>> {
        let render = || {
            let unknown = |alias| {
                Error::missing(format!(
                    "server `{alias}` for the team `{}`",
                    self.allowlist.team
                ))
            };
            let selection = client
                .select(&self.allowlist, names, options)
                .map_err(unknown)?;
            Download::new(
                client.file_name,
                client.render(&selection).into_bytes(),
                self.allowlist.revision,
                &selection.left_out,
            )
        };
        if names.is_empty() {
            self.cached(Key::Config(client.id, options), render)
        } else {
            render().map(Arc::new)
        }
    }

    /// One of a client's policy files; the main one by default.
    pub fn managed(
        &self,
        client: &'static Client,
        os: Os,
        file: Option<&str>,
    ) -> Result<Arc<Download>> {
        self.cached(Key::Managed(client.id, os, file.map(str::to_owned)), || {
            let mut outputs =
                managed::outputs(client, &self.allowlist, os).map_err(Error::conflict)?;
            let Some(at) = outputs
                .iter()
                .position(|output| file.is_none_or(|name| name == output.name))
            else {
                let others = text::list(outputs.iter().map(|output| &output.name));
                let hint = if others.is_empty() {
                    others
                } else {
                    format!("; it has {others}")
                };
                return Err(Error::missing(format!(
                    "such managed policy for `{}` on {}{hint}",
                    client.id,
                    os.title()
                )));
            };
            let output = outputs.swap_remove(at);
            Download::new(
                &output.name,
                output.bytes,
                self.allowlist.revision,
                &client.left_out(&self.allowlist),
            )
        })
    }
}
