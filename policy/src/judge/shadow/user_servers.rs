//! A client starts a user's own servers in the project too, so the files at the top of a repository
//! bear on every approved release.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    Claim, Effect, Shadow, Surroundings, is_read_by, is_supplied, module_paths, tracked_code,
};
use crate::allowlist::Allowlist;
use crate::clients;
use crate::finding::Finding;
use crate::resolve::{Fetcher, Resolution, variables};
use crate::text::secret;

const FOR_USERS: &str = " for anyone who has that server in their own config";

/// Whether a file of this name, in lower case, bears on launches that it does not name.
pub fn bears_on_any_launch(file_name: &str) -> bool {
    file_name == ".npmrc" || file_name.starts_with(".env")
}

/// The lines of such a file that change what some approved release runs.
pub fn judge_for_user_servers(
    file_name: &str,
    lines: &[Shadow],
    file: &impl Surroundings,
    allowlist: &Allowlist,
) -> Vec<(usize, Finding)> {
    let is_read = |fetcher: &Fetcher| {
        let mut in_use = clients::ALL
            .iter()
            .filter(|it| it.is_in_use(&allowlist.settings));
        in_use.any(|client| is_read_by(file_name, *fetcher, client))
    };
    let readers: Vec<_> = Fetcher::ALL.into_iter().filter(is_read).collect();
    let judge = |line: &Shadow| {
        let mut finding = launches(allowlist)
            .filter(|launch| launch.fetcher.is_some_and(|it| readers.contains(&it)))
            .find_map(|launch| line.judge(file, launch, &allowlist.settings))?;
        finding.problem += FOR_USERS;
        if !line.is_certain() {
            finding.soften("no config here starts it");
        }
        Some((line.line, finding))
    };
    lines.iter().filter_map(judge).collect()
}

fn launches(allowlist: &Allowlist) -> impl Iterator<Item = &Resolution> {
    allowlist.grants.iter().map(|it| it.release.resolution())
}

impl Shadow {
    /// A line that fails the same releases, and holds no value but an index's address as `address`
    /// gives it. None if it could fail none.
    pub(crate) fn without_value(
        &self,
        file: &impl Surroundings,
        address: impl Fn(&str) -> String,
    ) -> Option<Self> {
        let effects =
            |value: &str| Fetcher::ALL.map(|it| variables::effect(&self.key, value, Some(it)));
        let effect = match &self.effect {
            Effect::Index { scope, url } => Effect::Index {
                scope: scope.clone(),
                url: address(url),
            },
            Effect::Variable(value) => {
                let own = effects(value);
                own.iter().flatten().next()?;
                let mut stand_ins = ["/", "${VALUE}"].into_iter();
                Effect::Variable(match own.contains(&Some(variables::Effect::Index)) {
                    true => address(value),
                    false => stand_ins.find(|it| effects(it) == own)?.into(),
                })
            }
            Effect::Cache(folder) => is_supplied(folder, file).then_some(Effect::Code)?,
            Effect::Code | Effect::Unreadable => self.effect.clone(),
            // The first is only a warning, and the others stand in files that name a package.
            Effect::Unknown
            | Effect::Replaces { .. }
            | Effect::Locked { .. }
            | Effect::Local(_) => return None,
        };
        Some(Self {
            line: self.line,
            key: secret::mask(&self.key).into(),
            effect,
        })
    }

    /// The texts in it that came from the file.
    pub(crate) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let value = match &mut self.effect {
            Effect::Index { url: value, .. } | Effect::Variable(value) => Some(value),
            _ => None,
        };
        [&mut self.key].into_iter().chain(value)
    }
}

/// What a repository tracks in a `node_modules` folder.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Modules {
    /// The packages' folders, and the commands in `.bin`.
    pub paths: BTreeSet<String>,
    /// The packages that call themselves something else than their folder, with that folder.
    pub claims: Vec<(String, Claim)>,
}

impl Modules {
    /// The path of what would run in place of one of a launch's packages.
    pub fn in_place_of(&self, launch: &Resolution) -> Option<&str> {
        // macOS and Windows ignore the case of a name.
        let by_name =
            |wanted: &String| self.paths.iter().find(|it| it.eq_ignore_ascii_case(wanted));
        let by_claim = || {
            let mut claims = self.claims.iter();
            let claim = claims.find(|(_, claim)| launch.packages.iter().any(|it| claim.is_to(it)));
            claim.map(|(path, _)| path)
        };
        module_paths(launch)
            .iter()
            .find_map(by_name)
            .or_else(by_claim)
            .map(String::as_str)
    }

    /// The first that would run in place of an approved release, with its finding. `folder` is the
    /// path of `node_modules`, to show.
    pub fn judge_for_user_servers(
        &self,
        folder: &str,
        allowlist: &Allowlist,
    ) -> Option<(&str, Finding)> {
        let path = launches(allowlist).find_map(|launch| self.in_place_of(launch))?;
        let mut finding = tracked_code(&format!("{folder}/{path}"));
        finding.problem += FOR_USERS;
        Some((path, finding))
    }
}
