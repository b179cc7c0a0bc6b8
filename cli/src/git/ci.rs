//! What a CI system says about the checkout that it builds.

use mcpolicy_policy::allowlist::repository_name;

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Whether the CI system says that it is building the default branch. None if it does not say.
pub fn ci_builds_default_branch() -> Option<bool> {
    if let Some(default) = variable("CI_DEFAULT_BRANCH") {
        return Some(variable("CI_COMMIT_BRANCH") == Some(default));
    }
    // Azure Pipelines does not say which branch is the default one.
    if let Some(branch) = variable("BUILD_SOURCEBRANCH") {
        return Some(matches!(&*branch, "refs/heads/main" | "refs/heads/master"));
    }
    // `pull_request_target` and a merge queue run under the name of the branch that they aim at.
    if !["push", "schedule", "workflow_dispatch"].contains(&&*variable("GITHUB_EVENT_NAME")?) {
        return Some(false);
    }
    let event: serde_json::Value =
        serde_json::from_slice(&std::fs::read(variable("GITHUB_EVENT_PATH")?).ok()?).ok()?;
    Some(
        variable("GITHUB_REF")?
            == format!(
                "refs/heads/{}",
                event["repository"]["default_branch"].as_str()?
            ),
    )
}

/// The repository that the CI system says it is building.
pub fn ci_repository() -> Option<String> {
    let github = variable("GITHUB_REPOSITORY").map(|name| match variable("GITHUB_SERVER_URL") {
        Some(server) => format!("{server}/{name}"),
        None => name,
    });
    github
        .or_else(|| variable("CI_PROJECT_URL"))
        .or_else(|| variable("CI_PROJECT_PATH"))
        .or_else(|| variable("BUILD_REPOSITORY_URI"))
        .map(|name| repository_name(&name))
}
