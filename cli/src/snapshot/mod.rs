//! Gets a team's signed policy from the service, the cache or a file, and trusts it only once it is
//! verified.

mod cache;
mod verify;

use std::path::PathBuf;

use anyhow::{Context, anyhow, bail, ensure};
use mcpolicy_policy::allowlist::snapshot::{Snapshot, TooNew};
use mcpolicy_policy::allowlist::{Allowlist, Teams};
use reqwest::Method;

pub use cache::Version;

use crate::service::{Address, Failure, Service};
use crate::text_file::TextFile;
use cache::{Cache, Saved};

#[derive(clap::Args)]
pub struct PolicySource {
    #[command(flatten)]
    pub address: Address,
    /// The team, or several as `a+b`; not needed with a token for one team
    #[arg(long, env = "MCPOLICY_TEAM", value_name = "TEAM")]
    team: Vec<String>,
    /// A snapshot in a file, in place of the service
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// A JWKS file with the only keys to trust, in place of those that the service publishes
    #[arg(long, env = "MCPOLICY_KEY", value_name = "JWKS")]
    key: Option<PathBuf>,
}

pub struct Verified {
    pub allowlist: Allowlist,
    pub version: Version,
    /// The repository that the credential names.
    pub repository: Option<String>,
}

fn read(path: &std::path::Path) -> anyhow::Result<String> {
    TextFile::read(path)
        .map(|file| file.text)
        .with_context(|| format!("cannot read `{}`", path.display()))
}

impl PolicySource {
    pub fn is_set(&self) -> bool {
        self.address.is_set() || self.policy.is_some()
    }

    /// The teams that the flags name. Without any, the service takes the token's own.
    fn teams(&self) -> anyhow::Result<Option<Teams>> {
        if self.team.concat().is_empty() {
            return Ok(None);
        }
        let teams = Teams::union(self.team.iter().flat_map(|list| list.split(',')));
        let is_slug = |slug: &str| {
            !slug.is_empty()
                && slug
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        ensure!(
            teams.slugs().all(is_slug),
            "`--team` takes slugs such as `payments` or `payments+web`"
        );
        Ok(Some(teams))
    }

    /// `scanned` are folders whose contents are not to be trusted.
    pub fn load(&self, scanned: &[PathBuf]) -> anyhow::Result<Verified> {
        let now = time::OffsetDateTime::now_utc().unix_timestamp();
        let team = self.teams()?;
        let pinned = self.key.as_deref().map(read).transpose()?;
        // A change under test could plant keys in such a cache. With pinned keys it could plant
        // nothing of use.
        let cache = Cache::open(if pinned.is_some() { &[] } else { scanned });
        let accept = |signed: &str, keys: &str| {
            let snapshot = verify::verify(signed, keys, team.as_ref(), now)?;
            cache.admit(&Version::of(&snapshot)).map(|()| snapshot)
        };
        let snapshot = match &self.policy {
            Some(file) => {
                let fetched = || {
                    Ok::<_, anyhow::Error>(
                        self.address
                            .service()
                            .context("`--policy` needs `--key`, or the service's keys")?
                            .keys()?,
                    )
                };
                accept(&read(file)?, &pinned.clone().map_or_else(fetched, Ok)?)?
            }
            None if !self.address.is_set() => {
                bail!(
                    "there is no policy to judge by; set MCPOLICY_URL and MCPOLICY_TOKEN, or give `--policy` and `--key`"
                )
            }
            None => fetch(
                &self.address.service()?,
                team.as_ref(),
                pinned.as_deref(),
                &cache,
                now,
                accept,
            )?,
        };
        Ok(Verified {
            version: Version::of(&snapshot),
            repository: snapshot.repository,
            allowlist: Allowlist::new(snapshot.policy, now),
        })
    }
}

fn fetch(
    service: &Service,
    team: Option<&Teams>,
    pinned: Option<&str>,
    cache: &Cache,
    now: i64,
    accept: impl Fn(&str, &str) -> anyhow::Result<Snapshot>,
) -> anyhow::Result<Snapshot> {
    let team = team.map(Teams::as_str);
    // A snapshot may name the repository that it was fetched for, and one runner may build many.
    let slot = [
        &*service.url,
        team.unwrap_or(&service.token),
        &crate::git::ci_repository().unwrap_or_default(),
    ]
    .join(" ");
    let saved = cache.saved(&slot);
    let download = || {
        let signed = service.send(service.api(
            Method::GET,
            &format!("/teams/{}/snapshot", team.unwrap_or("-")),
        )?)?;
        let known = saved
            .as_ref()
            .map(|saved| saved.keys.as_str())
            .filter(|keys| verify::has_key_for(&signed, keys));
        let keys = pinned
            .or(known)
            .map_or_else(|| service.keys(), |keys| Ok(keys.to_owned()))?;
        Ok(Saved { signed, keys })
    };
    match (download(), &saved) {
        (Ok(fresh), _) => {
            let snapshot = accept(&fresh.signed, &fresh.keys);
            // One that is too new is kept too, or an outage would bring back the older policy.
            let is_genuine = snapshot
                .as_ref()
                .err()
                .is_none_or(|error| error.is::<TooNew>());
            if is_genuine && saved.as_ref() != Some(&fresh) {
                cache.save(&slot, &fresh);
            }
            snapshot
        }
        (Err(Failure::Refused(error)), _) => Err(error),
        (Err(Failure::Unavailable(error)), None) => Err(anyhow!("{error}; {}", cache.why_empty())),
        (Err(Failure::Unavailable(error)), Some(saved)) => {
            let snapshot = accept(&saved.signed, pinned.unwrap_or(&saved.keys))
                .with_context(|| format!("{error}, and the cached policy is of no use"))?;
            let (revision, age) = (snapshot.policy.revision, age(now - snapshot.iat));
            crate::tell(
                "warning",
                &format!(
                    "{error}; using the cached policy of revision {revision}, which is {age} old"
                ),
            );
            Ok(snapshot)
        }
    }
}

fn age(seconds: i64) -> String {
    let seconds = usize::try_from(seconds).unwrap_or(0);
    match seconds {
        ..7_200 => crate::count(seconds / 60, "minute"),
        7_200..172_800 => crate::count(seconds / 3_600, "hour"),
        _ => crate::count(seconds / 86_400, "day"),
    }
}
