//! Every file of a team, with a page on where each goes.

use std::fmt::Write;

use crate::allowlist::Allowlist;
use crate::clients::ALL;
use crate::clients::interface::managed::{self, Output};
use crate::clients::interface::{Client, ConfigOptions, Os};

/// Paths and contents, `README.md` first. `teams` are the single teams that make up the allowlist.
pub fn files(
    allowlist: &Allowlist,
    org: &Allowlist,
    teams: &[&Allowlist],
) -> Result<Vec<(String, Vec<u8>)>, String> {
    let mut page = format!(
        "# MCP policy for {}\n\nRevision {}, in {} mode.\n\n",
        allowlist.team,
        allowlist.revision,
        allowlist.mode.as_str()
    );
    page.push_str(
        "Give each client its policy through one channel only: a file, MDM or `.github-private`.\n",
    );
    if !allowlist.is_enforced() {
        page.push_str(
            "In monitor mode these files hold only denials, which another spelling of a command gets past.\n",
        );
    }
    let mut files = Vec::new();
    for client in ALL
        .iter()
        .filter(|client| client.is_in_use(&allowlist.settings))
    {
        let _ = write!(
            page,
            "\n## {}\n\n| File | Goes to |\n| --- | --- |\n",
            client.title
        );
        let mut add = |folder: String, Output { name, place, bytes }| {
            let _ = writeln!(page, "| `{}/{folder}/{name}` | {place} |", client.id);
            files.push((format!("{}/{folder}/{name}", client.id), bytes));
        };
        add("config".into(), config(client, allowlist));
        for os in Os::ALL {
            managed::outputs(client, allowlist, os)?
                .into_iter()
                .for_each(|output| add(os.as_str().into(), output));
        }
        if let Some(tree) = &client.team_tree {
            for output in (tree.files)(org, teams)? {
                add(tree.folder.into(), output);
            }
        }
        page.push('\n');
        for gap in client.gaps {
            let _ = writeln!(page, "- {gap}");
        }
        for (grant, why) in client.left_out(allowlist) {
            let _ = writeln!(
                page,
                "- Left out: `{}`, release {}: {why}.",
                grant.release.alias, grant.release.id
            );
        }
    }
    files.insert(0, ("README.md".into(), page.into_bytes()));
    Ok(files)
}

fn config(client: &Client, allowlist: &Allowlist) -> Output {
    let place = client.config_place();
    let text = client
        .select(allowlist, &[], ConfigOptions::default())
        .map(|selection| client.render(&selection))
        .unwrap_or_default();
    Output {
        name: client.file_name.into(),
        place: format!(
            "{place}; `mcpolicy pull --client {}` merges it in",
            client.id
        ),
        bytes: text.into_bytes(),
    }
}
