//! For clients whose policy has one pattern for each name. Two releases fit into it only if one
//! word differs: with two alternations, a mix of the releases would pass too.

use crate::allowlist::Grant;
use crate::clients::interface::LeftOut;
use crate::release::Release;

/// The grants of one server, current first, that one pattern can admit.
fn merged(grants: &[Grant], can_run: fn(&Release) -> bool) -> Vec<&Grant> {
    let mut runnable = grants.iter().filter(|grant| can_run(&grant.release));
    let Some(first) = runnable.next() else {
        return Vec::new();
    };
    let base = first.release.launch();
    let mut varying = None;
    let fits = |grant: &&Grant| {
        let other = grant.release.launch();
        let differing: Vec<_> = base
            .words()
            .zip(other.words())
            .enumerate()
            .filter(|(_, (a, b))| a != b)
            .map(|(at, _)| at)
            .collect();
        base.argv().len() == other.argv().len()
            && match differing[..] {
                [] => true,
                [0] if base.url().is_none() => false,
                [at] => *varying.get_or_insert(at) == at,
                _ => false,
            }
    };
    [first].into_iter().chain(runnable.filter(fits)).collect()
}

/// For each word of the launch, the values that it may have. Empty if the client can run no release
/// of the server.
pub(crate) fn alternatives(grants: &[Grant], can_run: fn(&Release) -> bool) -> Vec<Vec<&str>> {
    let mut words: Vec<Vec<&str>> = Vec::new();
    for (at, word) in merged(grants, can_run)
        .into_iter()
        .flat_map(|grant| grant.release.launch().words().enumerate())
    {
        match words.get_mut(at) {
            Some(values) if values.contains(&word) => {}
            Some(values) => values.push(word),
            None => words.push(vec![word]),
        }
    }
    words
}

pub(crate) fn admits(
    grants: &[Grant],
    grant: &Grant,
    can_run: fn(&Release) -> bool,
) -> Result<(), LeftOut> {
    if merged(grants, can_run).iter().any(|other| {
        other
            .release
            .launch()
            .words()
            .eq(grant.release.launch().words())
    }) {
        Ok(())
    } else if can_run(&grant.release) {
        Err(
            "it holds one launch for a name, and this release differs from the current one in more than one argument",
        )
    } else {
        Err("it cannot express this release, so its policy leaves it out")
    }
}

/// A text as a regular expression that matches only itself, in every common syntax.
pub(crate) fn escape(text: &str) -> String {
    text.chars().fold(String::new(), |mut pattern, c| {
        pattern.extend(r"\.+*?()|[]{}^$".contains(c).then_some('\\'));
        pattern.push(c);
        pattern
    })
}

pub(crate) fn either(patterns: impl Iterator<Item = String>) -> String {
    let patterns: Vec<_> = patterns.collect();
    if patterns.len() == 1 {
        patterns.concat()
    } else {
        format!("(?:{})", patterns.join("|"))
    }
}
