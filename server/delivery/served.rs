//! The state that reads are answered from, with each team's files rendered once.

use std::sync::Arc;

use mcpolicy_policy::allowlist::{ORG, Policy, Teams};
use mcpolicy_policy::clients::copilot;
use mcpolicy_policy::clients::files::bundle;

use super::download::{Download, zip};
use super::registry::Registry;
use super::view::Key;
use super::{View, snapshot};
use crate::catalogue::allowlists;
use crate::change::Actor;
use crate::error::{Error, Result};
use crate::inventory::forecast::Forecast;
use crate::runtime::cache::Cache;
use crate::runtime::clock::Time;
use crate::store::Catalog;

pub struct Served {
    catalog: Catalog,
    pub public_url: Arc<str>,
    views: Cache<Teams, View>,
    pub forecast: Forecast,
}

impl std::ops::Deref for Served {
    type Target = Catalog;

    fn deref(&self) -> &Catalog {
        &self.catalog
    }
}

impl Served {
    pub fn new(catalog: Catalog, public_url: Arc<str>) -> Self {
        let views = Cache::new(catalog.teams.len() + 256);
        Self {
            forecast: Forecast::new(catalog.clone()),
            catalog,
            public_url,
            views,
        }
    }

    /// The view of a team, or of a union.
    pub fn view(&self, teams: impl Into<Teams>) -> Result<Arc<View>> {
        let teams = teams.into();
        if let Some(view) = self.views.get(&teams).filter(|view| view.is_current()) {
            return Ok(view);
        }
        let allowlist = allowlists::of(self, &teams, &self.public_url, Time::now())?;
        Ok(self.views.put(teams, View::new(allowlist)))
    }

    /// The same, if the actor may read each of the teams. `-` is the actor's own.
    pub fn view_for(&self, actor: &Actor, name: &str) -> Result<Arc<View>> {
        let teams = actor.teams_named(name)?;
        teams
            .slugs()
            .try_for_each(|team| actor.require_reader(team))?;
        self.view(teams)
    }

    pub fn snapshot(
        &self,
        view: &View,
        confirmed: Time,
        repository: Option<&str>,
    ) -> Result<Arc<Download>> {
        let issued = snapshot::issue_time(self, confirmed);
        if let Some((_, signed)) = view
            .snapshot
            .load()
            .as_deref()
            .filter(|(time, _)| *time == issued && repository.is_none())
        {
            return Ok(signed.clone());
        }
        let signed = snapshot::sign(self, Policy::clone(&view.allowlist), issued, repository)?;
        let signed = Arc::new(Download::new(
            "snapshot.jws",
            signed.into_bytes(),
            self.head.revision,
            &[],
        )?);
        if repository.is_none() {
            view.snapshot
                .store(Some(Arc::new((issued, signed.clone()))));
        }
        Ok(signed)
    }

    pub fn bundle(&self, view: &View) -> Result<Arc<Download>> {
        view.cached(Key::Bundle, || {
            let teams = view
                .allowlist
                .team
                .slugs()
                .map(|team| self.view(team))
                .collect::<Result<Vec<_>>>()?;
            let teams: Vec<_> = teams.iter().map(|team| &team.allowlist).collect();
            let files = bundle::files(&view.allowlist, &self.view(ORG)?.allowlist, &teams)
                .map_err(Error::conflict)?;
            Download::new(
                &format!("mcpolicy-{}.zip", view.allowlist.team),
                zip(files)?,
                self.head.revision,
                &[],
            )
        })
    }

    pub fn registry<'v>(&self, view: &'v View) -> &'v Registry {
        view.registry
            .get_or_init(|| Registry::new(self, &view.allowlist))
    }

    pub fn registry_page(
        &self,
        view: &View,
        address: String,
        render: impl FnOnce(&Registry) -> Result<String>,
    ) -> Result<Arc<Download>> {
        view.cached(Key::Registry(address), || {
            let page = render(self.registry(view))?.into_bytes();
            Ok(Download::new("servers.json", page, self.head.revision, &[])?.inline())
        })
    }

    /// The `.github-private` tree with a file for every team.
    pub fn github_private(&self) -> Result<Download> {
        let teams = self
            .teams
            .keys()
            .map(|team| self.view(team.as_str()))
            .collect::<Result<Vec<_>>>()?;
        let teams: Vec<_> = teams.iter().map(|team| &team.allowlist).collect();
        let files =
            copilot::github_private(&self.view(ORG)?.allowlist, &teams).map_err(Error::conflict)?;
        Download::new(
            "github-private.zip",
            zip(files.into_iter().map(|file| (file.name, file.bytes)))?,
            self.head.revision,
            &[],
        )
    }
}
