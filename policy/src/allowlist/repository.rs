//! The names of repositories.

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
    name.trim_matches('/').trim_end_matches(".git").to_owned()
}

/// Whether a stored name, which may leave the host off, means this repository.
pub fn names_repository(stored: &str, repository: &str) -> bool {
    stored == repository
        || repository
            .split_once('/')
            .is_some_and(|(host, path)| host.contains('.') && path == stored)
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
}
