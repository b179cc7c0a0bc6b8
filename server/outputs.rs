//! The state that reads are answered from, with each team's files rendered once.

use std::collections::HashMap;
use std::hash::Hash;
use std::io::{Cursor, Write};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use actix_web::http::header::{self, HeaderName, HeaderValue};
use actix_web::web::Bytes;
use actix_web::{HttpRequest, HttpResponse};
use mcpolicy_policy::allowlist::{Allowlist, Grant, ORG, Policy, Teams};
use mcpolicy_policy::clients::files::bundle;
use mcpolicy_policy::clients::{Client, ConfigOptions, LeftOut, Os, copilot, managed};
use sha2::{Digest, Sha256};

use crate::auth::Actor;
use crate::clock::Time;
use crate::error::{Error, Result};
use crate::inventory::standing::Yardstick;
use crate::registry::Registry;
use crate::store::Catalog;
use crate::{signing, text};

/// A map that is filled on demand, and starts over when callers have made up too many keys.
pub struct Cache<K, V>(RwLock<HashMap<K, Arc<V>>>, usize);

impl<K: Hash + Eq, V> Cache<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self(RwLock::default(), capacity)
    }

    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<Arc<V>>
    where
        K: std::borrow::Borrow<Q>,
    {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(key).cloned()
    }

    pub fn put(&self, key: K, value: V) -> Arc<V> {
        let mut entries = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if entries.len() >= self.1 {
            entries.clear();
        }
        entries.entry(key).insert_entry(Arc::new(value)).get().clone()
    }
}

pub struct Served {
    catalog: Catalog,
    pub public_url: Arc<str>,
    views: Cache<Teams, View>,
    /// Built when the inventory is first compared with this revision.
    pub yardstick: OnceLock<Yardstick>,
}

impl std::ops::Deref for Served {
    type Target = Catalog;

    fn deref(&self) -> &Catalog {
        &self.catalog
    }
}

/// One team's allowlist and files.
pub struct View {
    pub allowlist: Allowlist,
    /// When something in it runs out. That takes effect on time even if the database is away and cannot record it.
    until: Option<Time>,
    files: Cache<Key, Download>,
    registry: OnceLock<Registry>,
    snapshot: arc_swap::ArcSwapOption<(Time, Arc<Download>)>,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Config(&'static str, ConfigOptions),
    Managed(&'static str, Os, Option<String>),
    Bundle,
    /// A path and query.
    Registry(String),
}

pub struct Download {
    pub bytes: Bytes,
    etag: HeaderValue,
    headers: Vec<(HeaderName, HeaderValue)>,
}

impl Served {
    pub fn new(catalog: Catalog, public_url: Arc<str>) -> Self {
        let views = Cache::new(catalog.teams.len() + 256);
        Self { catalog, public_url, views, yardstick: OnceLock::new() }
    }

    /// The view of a team, or of a union.
    pub fn view(&self, teams: impl Into<Teams>) -> Result<Arc<View>> {
        let teams = teams.into();
        if let Some(view) = self.views.get(&teams).filter(|view| view.until.is_none_or(|until| Time::now() < until)) {
            return Ok(view);
        }
        let allowlist = self.allowlist(&teams, &self.public_url, Time::now())?;
        let ends = allowlist.grants.iter().filter_map(|grant| grant.until);
        let until = ends.chain(allowlist.exemptions.iter().map(|exemption| exemption.until)).min().map(Time);
        Ok(self.views.put(
            teams,
            View { allowlist, until, files: Cache::new(256), registry: OnceLock::new(), snapshot: Default::default() },
        ))
    }

    /// The same, if the actor may read each of the teams. `-` is the actor's own.
    pub fn view_for(&self, actor: &Actor, name: &str) -> Result<Arc<View>> {
        let teams = actor.teams_named(name)?;
        teams.slugs().try_for_each(|team| actor.require_reader(team))?;
        self.view(teams)
    }

    pub fn snapshot(&self, view: &View, confirmed: Time, repository: Option<&str>) -> Result<Arc<Download>> {
        let issued = signing::issue_time(self, confirmed);
        if let Some((_, signed)) =
            view.snapshot.load().as_deref().filter(|(time, _)| *time == issued && repository.is_none())
        {
            return Ok(signed.clone());
        }
        let signed = signing::sign(self, Policy::clone(&view.allowlist), issued, repository)?;
        let signed = Arc::new(Download::new("snapshot.jws", signed.into_bytes(), self.head.revision, &[])?);
        if repository.is_none() {
            view.snapshot.store(Some(Arc::new((issued, signed.clone()))));
        }
        Ok(signed)
    }

    pub fn bundle(&self, view: &View) -> Result<Arc<Download>> {
        view.cached(Key::Bundle, || {
            let teams = view.allowlist.team.slugs().map(|team| self.view(team)).collect::<Result<Vec<_>>>()?;
            let teams: Vec<_> = teams.iter().map(|team| &team.allowlist).collect();
            let files = bundle::files(&view.allowlist, &self.view(ORG)?.allowlist, &teams).map_err(Error::conflict)?;
            Download::new(&format!("mcpolicy-{}.zip", view.allowlist.team), zip(files)?, self.head.revision, &[])
        })
    }

    pub fn registry<'v>(&self, view: &'v View) -> &'v Registry {
        view.registry.get_or_init(|| Registry::new(self, &view.allowlist))
    }

    pub fn registry_page(
        &self,
        view: &View,
        address: String,
        render: impl FnOnce(&Registry) -> Result<String>,
    ) -> Result<Arc<Download>> {
        view.cached(Key::Registry(address), || {
            let mut page =
                Download::new("servers.json", render(self.registry(view))?.into_bytes(), self.head.revision, &[])?;
            page.headers.retain(|(name, _)| name != header::CONTENT_DISPOSITION);
            Ok(page)
        })
    }

    /// The `.github-private` tree with a file for every team.
    pub fn github_private(&self) -> Result<Download> {
        let teams = self.teams.keys().map(|team| self.view(team.as_str())).collect::<Result<Vec<_>>>()?;
        let teams: Vec<_> = teams.iter().map(|team| &team.allowlist).collect();
        let files = copilot::github_private(&self.view(ORG)?.allowlist, &teams).map_err(Error::conflict)?;
        Download::new(
            "github-private.zip",
            zip(files.into_iter().map(|file| (file.name, file.bytes)))?,
            self.head.revision,
            &[],
        )
    }
}

impl View {
    fn cached(&self, key: Key, render: impl FnOnce() -> Result<Download>) -> Result<Arc<Download>> {
        self.files.get(&key).map_or_else(|| Ok(self.files.put(key, render()?)), Ok)
    }

    /// A client's config with the named servers or, with no names, all that are not optional.
    pub fn config(&self, client: &'static Client, names: &[String], options: ConfigOptions) -> Result<Arc<Download>> {
        let render = || {
            let unknown = |alias| Error::missing(format!("server `{alias}` for the team `{}`", self.allowlist.team));
            let selection = client.select(&self.allowlist, names, options).map_err(unknown)?;
            Download::new(
                client.file_name,
                client.render(&selection).into_bytes(),
                self.allowlist.revision,
                &selection.left_out,
            )
        };
        if names.is_empty() { self.cached(Key::Config(client.id, options), render) } else { render().map(Arc::new) }
    }

    /// One of a client's policy files; the main one by default.
    pub fn managed(&self, client: &'static Client, os: Os, file: Option<&str>) -> Result<Arc<Download>> {
        self.cached(Key::Managed(client.id, os, file.map(str::to_owned)), || {
            let mut outputs = managed::outputs(client, &self.allowlist, os).map_err(Error::conflict)?;
            let Some(at) = outputs.iter().position(|output| file.is_none_or(|name| name == output.name)) else {
                let others = text::list(outputs.iter().map(|output| &output.name));
                let hint = if others.is_empty() { others } else { format!("; it has {others}") };
                return Err(Error::missing(format!("such managed policy for `{}` on {}{hint}", client.id, os.title())));
            };
            let output = outputs.swap_remove(at);
            Download::new(&output.name, output.bytes, self.allowlist.revision, &client.left_out(&self.allowlist))
        })
    }
}

/// With fixed dates, so that a revision always gives the same bytes.
fn zip(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Result<Vec<u8>> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(name, zip::write::SimpleFileOptions::DEFAULT.unix_permissions(0o644))?;
        archive.write_all(&bytes)?;
    }
    Ok(archive.finish()?.into_inner())
}

impl Download {
    pub fn new(name: &str, bytes: Vec<u8>, revision: i64, left_out: &[(&Grant, LeftOut)]) -> Result<Self> {
        let value = |text: String| HeaderValue::try_from(text).map_err(Error::internal);
        let content_type = match name.rsplit('.').next() {
            Some("json") => "application/json",
            Some("toml") => "application/toml",
            Some("zip") => "application/zip",
            Some("jws") => "application/jose",
            Some("mobileconfig") => "application/x-apple-aspen-config",
            Some("reg") => "application/octet-stream",
            _ => "text/plain; charset=utf-8",
        };
        let mut headers = vec![
            (header::CONTENT_TYPE, HeaderValue::from_static(content_type)),
            (header::CONTENT_DISPOSITION, value(format!("attachment; filename=\"{name}\""))?),
            (header::CACHE_CONTROL, HeaderValue::from_static("private, no-cache")),
            (HeaderName::from_static("mcpolicy-revision"), revision.into()),
        ];
        // Proxies refuse long headers. The enforcement table has the whole list.
        let mut aliases: Vec<_> = left_out.iter().map(|(grant, _)| grant.release.alias.as_str()).take(32).collect();
        aliases.dedup();
        if !aliases.is_empty() {
            headers.push((HeaderName::from_static("mcpolicy-left-out"), value(aliases.join(", "))?));
        }
        Ok(Self { etag: value(format!("\"{:.32x}\"", Sha256::digest(&bytes)))?, bytes: bytes.into(), headers })
    }

    pub fn respond(&self, request: &HttpRequest) -> HttpResponse {
        let offered = request.headers().get(header::IF_NONE_MATCH).and_then(|tags| tags.to_str().ok());
        let is_known =
            offered.is_some_and(|tags| tags.split(',').any(|tag| self.etag == tag.trim().trim_start_matches("W/")));
        let mut response =
            if is_known { HttpResponse::NotModified().finish() } else { HttpResponse::Ok().body(self.bytes.clone()) };
        response.headers_mut().insert(header::ETAG, self.etag.clone());
        for (name, value) in &self.headers {
            response.headers_mut().insert(name.clone(), value.clone());
        }
        response
    }
}
