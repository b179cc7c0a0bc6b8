//! Servers' tools by name and size, and the limits that name them.

use std::collections::{BTreeMap, HashMap};

use mcpolicy_policy::examination::{Examination, launch_key};
use mcpolicy_policy::release::Release;
use sqlx::PgExecutor;

use crate::change::Change;
use crate::error::{Error, Result};
use crate::store::model::ReleaseRecord;

/// The most tools that VS Code puts into one request.
pub const VS_CODE_LIMIT: usize = 128;

/// Each tool's size in bytes, by its name.
pub type Tools = BTreeMap<String, usize>;

pub fn of(examination: &Examination) -> Tools {
    examination
        .tools
        .iter()
        .map(|it| (it.name().to_owned(), it.size()))
        .collect()
}

pub(super) fn stored(examination: &Examination) -> Option<String> {
    examination
        .started
        .then(|| serde_json::json!(of(examination)).to_string())
}

/// Each release with its tools, if they have been seen.
pub async fn of_each<'r>(
    database: impl PgExecutor<'_>,
    releases: impl Iterator<Item = &'r Release>,
) -> Result<Vec<(&'r Release, Option<Tools>)>> {
    let (releases, keys): (Vec<_>, Vec<_>) = releases.map(|it| (it, launch_key(it))).collect();
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let rows = sqlx::query!(
        r#"SELECT launch, tools AS "tools!" FROM examinations WHERE launch = ANY($1) AND tools IS NOT NULL"#,
        &keys
    );
    let rows: HashMap<_, _> = rows
        .fetch_all(database)
        .await?
        .into_iter()
        .map(|it| (it.launch, it.tools))
        .collect();
    let tools = keys
        .iter()
        .map(|key| serde_json::from_str(rows.get(key)?).ok());
    Ok(releases.into_iter().zip(tools).collect())
}

/// What a set of servers takes of a model's context.
#[derive(Default)]
pub struct Budget {
    pub tools: usize,
    pub bytes: usize,
    pub examined: usize,
    pub unexamined: usize,
}

impl Budget {
    pub async fn of<'r>(
        database: impl PgExecutor<'_>,
        releases: impl Iterator<Item = &'r Release>,
    ) -> Result<Self> {
        let mut budget = Self::default();
        for (release, tools) in of_each(database, releases).await? {
            let Some(tools) = tools else {
                budget.unexamined += 1;
                continue;
            };
            budget.examined += 1;
            for (_, size) in tools
                .iter()
                .filter(|(name, _)| release.spec.limits.allow(name))
            {
                budget.tools += 1;
                budget.bytes += size;
            }
        }
        Ok(budget)
    }
}

/// Refuses a limit that names a tool which the server does not have. Where the list `may_vary`, as
/// with a user's credential, only a name that is close to a real one is refused.
pub(super) fn check_names(
    change: &mut Change,
    release: &Release,
    tools: &Tools,
    may_vary: bool,
) -> Result<()> {
    let limits = &release.spec.limits;
    let real = Vec::from_iter(tools.keys().map(String::as_str));
    let allowed = limits
        .allowed_tools
        .iter()
        .flatten()
        .map(|it| ("tools", it));
    let named = allowed.chain(limits.denied_tools.iter().map(|it| ("deniedTools", it)));
    for (key, name) in named.filter(|(_, name)| !tools.contains_key(*name)) {
        let problem = format!("`{}` was seen to have no tool `{name}`", release.alias);
        let remedy = match similar::get_close_matches(name.as_str(), &real, 1, 0.8).first() {
            Some(near) => format!("it has `{near}`"),
            None if may_vary => {
                change.tell(problem);
                continue;
            }
            None => "pick from the list on the page of its release".into(),
        };
        return Err(Error::invalid(
            format!("mcpServers.{}.{key}", release.alias),
            format!("{problem}; {remedy}"),
        ));
    }
    Ok(())
}

/// Records the tools that a list of allowed ones leaves out, and says whether any was new.
pub fn complement(change: &mut Change, id: i64, tools: &Tools) -> Result<bool> {
    let Some(release) = change
        .get::<ReleaseRecord>(id)?
        .knowing_tools(tools.keys().map(String::as_str))
    else {
        return Ok(false);
    };
    change.update::<ReleaseRecord>(id, |record| record.release = release.into())?;
    Ok(true)
}
