//! Secrets that several servers read from one variable.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::Release;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SharedSecret<'r> {
    pub variable: &'r str,
    pub aliases: BTreeSet<&'r str>,
}

impl<'r> SharedSecret<'r> {
    /// Among the releases that one developer may run.
    pub fn among(releases: impl IntoIterator<Item = &'r Release>) -> Vec<Self> {
        let mut readers = BTreeMap::<&str, BTreeSet<&str>>::new();
        for release in releases {
            for variable in &release.spec.secrets {
                readers.entry(variable).or_default().insert(&release.alias);
            }
        }
        let shared = readers.into_iter().filter(|(_, aliases)| aliases.len() > 1);
        shared
            .map(|(variable, aliases)| Self { variable, aliases })
            .collect()
    }
}

impl fmt::Display for SharedSecret<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut names: Vec<_> = self.aliases.iter().map(|it| format!("`{it}`")).collect();
        if names.len() > 6 {
            let more = names.split_off(5).len();
            names.push(format!("{more} more"));
        }
        let last = names.pop().unwrap_or_default();
        write!(
            formatter,
            "{} and {last} read the same secret, `${{{}}}`, so each gets the other's key; unless that is meant, give each a variable of its own",
            names.join(", "),
            self.variable
        )
    }
}
