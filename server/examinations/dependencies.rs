//! Which trees hold which packages.

use std::collections::HashSet;
use std::sync::Arc;

use mcpolicy_policy::allowlist::block::{BlockTarget, Coverage, Trees};
use mcpolicy_policy::examination::Examination;
use mcpolicy_policy::resolve::package::{Ecosystem, Package};
use sqlx::{PgConnection, PgExecutor, PgPool};

use crate::catalogue::servers::Search;
use crate::error::{Error, Result};
use crate::store::Catalog;
use crate::store::model::ReleaseRecord;

/// One package in one tree.
pub struct Held {
    pub tree: String,
    pub package: Package,
    pub path: String,
    pub is_current: bool,
}

fn package(purl: &str, version: &str) -> Option<Package> {
    let bare = Package::from_purl(purl).ok()?;
    Some(Package::new(bare.ecosystem, &bare.id, Some(version)))
}

pub(super) async fn replace(
    connection: &mut PgConnection,
    tree: &str,
    examination: &Examination,
) -> Result<()> {
    let roots = examination.packages.iter().filter(|it| it.is_root);
    let roots = roots.filter_map(|it| Some((it.package()?, String::new())));
    let rows = roots
        .chain(examination.dependencies())
        .map(|(it, path)| (it.purl(), it.version.unwrap_or_default(), path));
    let (packages, versions, paths): (Vec<_>, Vec<_>, Vec<_>) = rows.collect();
    sqlx::query!(
        "UPDATE dependencies SET is_current = false WHERE tree = $1 AND is_current",
        tree
    )
    .execute(&mut *connection)
    .await?;
    let insert = sqlx::query!(
        "INSERT INTO dependencies SELECT DISTINCT ON (package, version) $1, package, version, path
         FROM unnest($2::text[], $3::text[], $4::text[]) AS seen (package, version, path)
         ON CONFLICT (tree, package, version) DO UPDATE SET path = excluded.path, is_current = true",
        tree,
        &packages,
        &versions,
        &paths,
    );
    insert.execute(connection).await?;
    Ok(())
}

/// Every version of these packages that is or was a dependency in some tree.
pub async fn holding(
    database: impl PgExecutor<'_>,
    purls: impl Iterator<Item = String>,
) -> Result<Vec<Held>> {
    let purls = Vec::from_iter(purls.map(|it| it.to_ascii_lowercase()));
    let rows = sqlx::query!(
        "SELECT * FROM dependencies WHERE lower(package) = ANY($1) AND path <> ''",
        &purls
    );
    let rows = rows.fetch_all(database).await?.into_iter();
    Ok(rows
        .filter_map(|row| {
            Some(Held {
                package: package(&row.package, &row.version)?,
                tree: row.tree,
                path: row.path,
                is_current: row.is_current,
            })
        })
        .collect())
}

/// The dependencies in these trees, each once.
pub async fn within(pool: &PgPool, trees: &[String]) -> Result<Vec<Package>> {
    let rows = sqlx::query!(
        "SELECT DISTINCT package, version FROM dependencies WHERE tree = ANY($1) AND path <> ''",
        trees
    );
    let rows = rows.fetch_all(pool).await?;
    Ok(rows
        .iter()
        .filter_map(|row| package(&row.package, &row.version))
        .collect())
}

/// The trees that hold what a block names, or once did.
pub async fn trees_under(database: impl PgExecutor<'_>, coverage: &Coverage) -> Result<Trees> {
    let held = holding(database, coverage.target().package.iter().cloned()).await?;
    Ok(held
        .into_iter()
        .filter(|it| coverage.covers_package(&it.package))
        .map(|it| (it.tree, it.path))
        .collect())
}

/// What a block would cover if it were made now.
pub async fn with_trees(pool: &PgPool, mut coverage: Coverage) -> Result<Coverage> {
    coverage.reach(trees_under(pool, &coverage).await?);
    Ok(coverage)
}

/// The trees that a block of the search's dependency would reach: a package URL, or an npm or PyPI
/// package of that name. Either may have a version or a range after an `@`.
pub async fn search(pool: &PgPool, search: &Search) -> Result<Option<Trees>> {
    let Some(text) = search.dependency.as_deref().map(str::trim) else {
        return Ok(None);
    };
    let purls = match text.starts_with("pkg:") {
        true => vec![text.to_owned()],
        false => vec![format!("pkg:npm/{text}"), format!("pkg:pypi/{text}")],
    };
    let target = |purl| BlockTarget {
        package: Some(purl),
        versions: None,
        host: None,
    };
    let coverages = Vec::from_iter(
        purls
            .into_iter()
            .filter_map(|it| Coverage::try_from(target(it)).ok()),
    );
    if coverages.is_empty() {
        return Err(Error::invalid(
            "dependency",
            "write a package's name, such as `axios` or `axios@1.14.1`",
        ));
    }
    let mut trees = Trees::new();
    for coverage in coverages {
        trees.extend(trees_under(pool, &coverage).await?);
    }
    Ok(Some(trees))
}

pub(super) async fn is_known(database: impl PgExecutor<'_>, tree: &str) -> Result<bool> {
    let found = sqlx::query_scalar!(
        r#"SELECT EXISTS (SELECT FROM dependencies WHERE tree = $1) AS "found!""#,
        tree
    );
    Ok(found.fetch_one(database).await?)
}

/// The releases that could hold a blocked package without anyone knowing.
pub async fn never_examined<'c>(
    pool: &PgPool,
    catalog: &'c Catalog,
    coverage: &Coverage,
) -> Result<Vec<&'c Arc<ReleaseRecord>>> {
    let Some(blocked) = coverage
        .target()
        .package
        .as_ref()
        .and_then(|it| Package::from_purl(it).ok())
    else {
        return Ok(Vec::new());
    };
    if blocked.ecosystem == Ecosystem::Oci {
        return Ok(Vec::new());
    }
    let known = sqlx::query_scalar!("SELECT tree FROM dependencies WHERE path = ''");
    let known: HashSet<_> = known.fetch_all(pool).await?.into_iter().collect();
    let is_unknown = |record: &&Arc<ReleaseRecord>| {
        let launch = record.resolution();
        let could_hold_it = launch
            .packages
            .iter()
            .any(|it| it.ecosystem == blocked.ecosystem);
        let is_examined =
            || !known.is_empty() && launch.tree_key().is_some_and(|it| known.contains(&it));
        could_hold_it && record.is_live() && !is_examined() && !coverage.covers(launch)
    };
    Ok(catalog.releases.values().filter(is_unknown).collect())
}
