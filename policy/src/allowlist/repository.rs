//! The names of repositories.

use std::borrow::Cow;

/// The hosts that serve another one's repositories over SSH.
const SSH_HOSTS: [(&str, &str); 3] = [
    ("ssh.github.com", "github.com"),
    ("altssh.gitlab.com", "gitlab.com"),
    ("altssh.bitbucket.org", "bitbucket.org"),
];

/// `host/owner/name` in lower case, from a clone URL or as it is.
pub fn repository_name(text: &str) -> String {
    let text = text.trim().to_lowercase();
    let without_user = |address: &str| address.rsplit('@').next().unwrap_or_default().to_owned();
    let name = match text.split_once("://") {
        Some((_, rest)) => {
            let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
            let host_and_port = without_user(authority);
            format!(
                "{}/{path}",
                host_and_port.split(':').next().unwrap_or_default()
            )
        }
        // As scp writes it: `git@host:owner/name`.
        None => without_user(&text).replacen(':', "/", 1),
    };
    let name = name.trim_matches('/').trim_end_matches(".git");
    let (host, path) = name.split_once('/').unwrap_or_default();
    if let Some((_, web)) = SSH_HOSTS.iter().find(|(ssh, _)| *ssh == host) {
        return format!("{web}/{path}");
    }
    match azure_parts(name) {
        Some([owner, project, name]) => format!("dev.azure.com/{owner}/{project}/_git/{name}"),
        None => name.to_owned(),
    }
}

/// The organisation, project and repository in any of Azure DevOps' addresses.
fn azure_parts(name: &str) -> Option<[&str; 3]> {
    let (host, path) = name.split_once('/')?;
    let (owner, rest) = match host {
        "ssh.dev.azure.com" | "vs-ssh.visualstudio.com" => {
            path.strip_prefix("v3/")?.split_once('/')?
        }
        "dev.azure.com" => path.split_once('/')?,
        _ => (
            host.strip_suffix(".visualstudio.com")?,
            path.trim_start_matches("defaultcollection/"),
        ),
    };
    match Vec::from_iter(rest.split('/'))[..] {
        // The project is left out where the repository has its name.
        ["_git", name] => Some([owner, name, name]),
        [project, name] | [project, "_git", name] => Some([owner, project, name]),
        _ => None,
    }
}

/// The names under which a repository may be stored: with or without its host, and as each of its
/// addresses spells it.
pub(super) fn spellings(repository: &str) -> Vec<Cow<'_, str>> {
    let mut names = vec![Cow::from(repository)];
    let Some((host, path)) = repository
        .split_once('/')
        .filter(|(host, _)| host.contains('.'))
    else {
        return names;
    };
    names.push(path.into());
    let over_ssh = SSH_HOSTS.iter().filter(|(_, web)| *web == host);
    names.extend(over_ssh.map(|(ssh, _)| format!("{ssh}/{path}").into()));
    if let Some([owner, project, name]) = azure_parts(repository) {
        let mut others = vec![
            format!("ssh.dev.azure.com/v3/{owner}/{project}/{name}"),
            format!("vs-ssh.visualstudio.com/v3/{owner}/{project}/{name}"),
            format!("{owner}.visualstudio.com/{project}/_git/{name}"),
            format!("{owner}.visualstudio.com/defaultcollection/{project}/_git/{name}"),
        ];
        others.extend((project == name).then(|| format!("dev.azure.com/{owner}/_git/{name}")));
        names.extend(others.into_iter().map(Cow::from));
    }
    names
}

/// Whether a stored name, which may leave the host off, means this repository.
pub fn names_repository(stored: &str, repository: &str) -> bool {
    spellings(repository).iter().any(|name| name == stored)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_names_one_repository() {
        for url in [
            "https://u:p@Git.Example.com:8443/Acme/App.git",
            "git@git.example.com:acme/app.git",
            "git.example.com/acme/app/",
        ] {
            assert_eq!(repository_name(url), "git.example.com/acme/app");
        }
        assert!(names_repository("acme/app", "git.example.com/acme/app"));
        assert!(!names_repository(
            "acme/app",
            "git.example.com/other/acme/app"
        ));
        assert!(!names_repository("acme/app", "other/acme/app"));
    }

    #[test]
    fn a_forges_other_hosts_name_the_same_repository() {
        let azure = "dev.azure.com/acme/shop/_git/app";
        for (url, name) in [
            ("https://acme@dev.azure.com/Acme/Shop/_git/App", azure),
            ("git@ssh.dev.azure.com:v3/acme/shop/app", azure),
            ("acme@vs-ssh.visualstudio.com:v3/acme/shop/app", azure),
            (
                "https://acme.visualstudio.com/DefaultCollection/shop/_git/app",
                azure,
            ),
            (
                "https://dev.azure.com/acme/_git/app",
                "dev.azure.com/acme/app/_git/app",
            ),
            (
                "ssh://git@ssh.github.com:443/acme/app.git",
                "github.com/acme/app",
            ),
        ] {
            assert_eq!(repository_name(url), name);
        }
        assert!(names_repository(
            "ssh.dev.azure.com/v3/acme/shop/app",
            azure
        ));
    }
}
