//! The catalogue: servers and what is said about them.

use mcpolicy_policy::allowlist::block::Trees;
use std::borrow::Cow;
use std::sync::Arc;

use super::releases::view;
use crate::change::{Actor, Change};
use crate::error::{Error, Result};
use crate::runtime::text;
use crate::store::Catalog;
use crate::store::model::{Action, Details, OWN_NAMESPACE, ReleaseRecord, Server, State};

#[derive(Default, serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Search {
    /// Words to find in an alias, title, description, owner or launch.
    pub q: Option<String>,
    /// Only what this team may run.
    pub team: Option<String>,
    pub state: Option<State>,
    /// Only what was seen to depend on this package: a name or a package URL, with or without
    /// `@VERSION`.
    pub dependency: Option<String>,
}

fn is_registry_name(name: &str) -> bool {
    let is_part = |part: &str, others: &[u8]| {
        !part.is_empty()
            && part
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || others.contains(&b))
    };
    let is_pair =
        |(space, name)| is_part(space, b".-") && space != OWN_NAMESPACE && is_part(name, b"._-");
    name.len() <= 200 && name.split_once('/').is_some_and(is_pair)
}

pub fn is_free_name(catalog: &Catalog, name: &str) -> bool {
    is_registry_name(name)
        && catalog
            .servers
            .values()
            .all(|server| server.details.registry_name != name)
}

pub fn checked(details: &Details) -> Result<Details> {
    let name = text::line("registry_name", &details.registry_name)?;
    if !name.is_empty() && !is_registry_name(&name) {
        return Err(Error::invalid(
            "registry_name",
            "write a namespace and a name, such as `com.example/notes`",
        ));
    }
    if details.links.len() > 10 {
        return Err(Error::invalid("links", "give at most 10 links"));
    }
    Ok(Details {
        title: text::line("title", &details.title)?,
        description: text::prose("description", &details.description)?,
        owner: text::line("owner", &details.owner)?,
        links: details
            .links
            .iter()
            .map(|link| text::web_link("links", link))
            .collect::<Result<_>>()?,
        registry_name: name,
    })
}

/// Whether an actor approves for every team that has or wants the server.
pub fn may_describe(catalog: &Catalog, actor: &Actor, alias: &str) -> bool {
    let mut teams = catalog
        .releases_of(alias)
        .flat_map(|r| {
            r.grants
                .keys()
                .chain(r.waiting().map(|request| &request.team))
        })
        .peekable();
    actor.is_admin() || (teams.peek().is_some() && teams.all(|team| actor.approves(team)))
}

pub fn describe(change: &mut Change, alias: &str, details: &Details) -> Result<Arc<Server>> {
    if !may_describe(change, change.actor, alias) {
        return Err(Error::forbidden(
            "only an admin, or an approver for all of its teams, may describe this server",
        ));
    }
    let details = checked(details)?;
    change.log_step(
        Action::ServerDescribed,
        format!("changed the details of `{alias}`"),
    );
    change.update::<Server>(alias, |server| server.details = details)
}

/// Takes over the details that come with a submission, and leaves the rest as they are.
pub fn fill_in(change: &mut Change, alias: &str, given: &Details) -> Result<()> {
    let (old, given) = (change.get::<Server>(alias)?, checked(given)?);
    let mut details = old.details.clone();
    for (field, text) in [
        (&mut details.title, given.title),
        (&mut details.description, given.description),
        (&mut details.owner, given.owner),
        (&mut details.registry_name, given.registry_name),
    ] {
        if !text.is_empty() {
            *field = text;
        }
    }
    if details == old.details {
        return Ok(());
    }
    if may_describe(change, change.actor, alias) {
        return describe(change, alias, &details).map(drop);
    }
    change.tell(format!(
        "`{alias}` keeps its title, description and owner; an admin can change them on its page"
    ));
    Ok(())
}

/// A server with the releases that an actor may see, newest first.
pub struct Listed<'c> {
    pub server: Cow<'c, Server>,
    pub releases: Vec<&'c Arc<ReleaseRecord>>,
}

impl<'c> Listed<'c> {
    fn new(catalog: &'c Catalog, actor: &Actor, server: &'c Server) -> Option<Self> {
        let releases: Vec<_> = catalog
            .releases_of(&server.alias)
            .rev()
            .filter(|record| view::sees(actor, record))
            .collect();
        // Until the actor's teams have a release, the details are the words of whoever asked first.
        let all = || catalog.releases_of(&server.alias);
        let shows_details = releases.iter().any(|it| !it.grants.is_empty())
            || all().next().is_some_and(|first| view::sees(actor, first));
        let server = match shows_details {
            true => Cow::Borrowed(server),
            false => Cow::Owned(Server {
                details: Details::default(),
                ..server.clone()
            }),
        };
        (!releases.is_empty()).then_some(Self { server, releases })
    }

    pub fn find(catalog: &'c Catalog, actor: &Actor, alias: &str) -> Result<Self> {
        let listed = catalog
            .servers
            .get(alias)
            .and_then(|server| Self::new(catalog, actor, server));
        listed.ok_or_else(|| Error::missing(format!("server `{alias}` that you can see")))
    }

    fn mentions(&self, word: &str) -> bool {
        let Details {
            title,
            description,
            owner,
            registry_name,
            ..
        } = &self.server.details;
        let own =
            [&self.server.alias, title, description, owner, registry_name].map(String::as_str);
        let mut texts = own.into_iter().chain(
            self.releases
                .iter()
                .flat_map(|record| record.launch().words()),
        );
        texts.any(|text| text.to_lowercase().contains(word))
    }
}

/// The matching servers whose alias sorts after `after`.
/// `holders` are the trees that hold the search's `dependency`.
pub fn search<'c>(
    catalog: &'c Catalog,
    actor: &'c Actor,
    search: &'c Search,
    holders: Option<&'c Trees>,
    after: &str,
) -> Result<impl Iterator<Item = Listed<'c>> + use<'c>> {
    search
        .team
        .iter()
        .try_for_each(|team| actor.require_reader(team))?;
    let words: Vec<_> = search
        .q
        .iter()
        .flat_map(|q| q.split_whitespace())
        .take(8)
        .map(str::to_lowercase)
        .collect();
    let fits = move |record: &&Arc<ReleaseRecord>| {
        let holds = |team: &String| {
            record.grants.contains_key(team)
                || record.grants.contains_key(mcpolicy_policy::allowlist::ORG)
        };
        search
            .state
            .is_none_or(|state| view::standing(actor, record).0 == state)
            && search.team.as_ref().is_none_or(holds)
            && holders.is_none_or(|trees| {
                record
                    .resolution()
                    .tree_key()
                    .is_some_and(|it| trees.contains_key(&it))
            })
    };
    let rest = catalog.servers.range((
        std::ops::Bound::Excluded(after.to_owned()),
        std::ops::Bound::Unbounded,
    ));
    let listed = rest.filter_map(|(_, server)| Listed::new(catalog, actor, server));
    Ok(listed.filter(move |listed| {
        listed.releases.iter().any(fits) && words.iter().all(|word| listed.mentions(word))
    }))
}
