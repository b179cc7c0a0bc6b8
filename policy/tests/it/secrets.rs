//! Credentials that are written out.
use crate::support::notes;
use crate::support::{DIGEST, draft_as, with};
use crate::support::{allowlist, catalogue, findings, line, rules, scan};
use mcpolicy_policy::clients::files::Format;
use mcpolicy_policy::snippet;
use serde_json::json;

#[test]
fn no_finding_holds_a_credential() {
    let allowlist = allowlist(&catalogue());
    for entry in [
        notes("npx -y @example/notes-mcp@2.4.0 --token=abc123def456"),
        notes("npx -y unknown --password abc123def456"),
        line("npx --registry https://u:abc123def456@x.example -y @example/notes-mcp@2.4.0"),
        json!({ "url": "https://u:abc123def456@other.example/mcp?key=abc123def456", "headers": { "X-Token": "abc123def456" } }),
    ] {
        let found = findings(&allowlist, "portable", "notes", &entry);
        assert!(rules(&found).contains(&"hardcoded-secret"), "{entry}");
        assert!(!format!("{found:?}").contains("abc123def456"), "{found:?}");
    }
}

#[test]
fn a_short_flag_is_a_password_only_beside_a_user_name() {
    for (text, is_secret) in [
        ("npx db@1.0.0 -u root -p Sekret5", true),
        ("npx db@1.0.0 -p Sekret5 --user root", true),
        ("docker run -u root -p 8080:80 image", false),
        ("python -u server.py -p reports", false),
        ("npx -p tools run", false),
    ] {
        let found = findings(&allowlist(&[]), "portable", "a", &line(text));
        assert_eq!(
            rules(&found).contains(&"hardcoded-secret"),
            is_secret,
            "{text}"
        );
        assert!(!format!("{found:?}").contains("Sekret5"));
    }
}

#[test]
fn a_credential_in_a_comment_is_found_and_prose_is_not() {
    for (path, text, expected) in [
        (
            ".vscode/mcp.json",
            "{\"servers\": {\n// \"a\": {\"env\": {\"API_KEY\": \"abc123def\"}}\n}}",
            1,
        ),
        (
            ".codex/config.toml",
            "# [mcp_servers.a]\n# args = ['postgres://app:abc123def@db/app']\n",
            1,
        ),
        (
            "a.agent.md",
            "---\nmcp-servers: {} # was ghp_EXAMPLEu7kDqcRvVwpF5WhqU37\n---\n",
            1,
        ),
        (
            ".vscode/mcp.json",
            "{\"servers\": {} // password: stored in the vault; token: user's own; \"TOKEN\": \"<yours>\"\n}",
            0,
        ),
        (
            ".vscode/settings.json",
            "{ // \"other.password\": \"abc123def\"\n}",
            0,
        ),
    ] {
        let found = scan(&allowlist(&[]), Format::at(path).unwrap(), text);
        assert_eq!(rules(&found), vec!["hardcoded-secret"; expected], "{text}");
    }
}

/// The launch and the values of an entry that is pasted as `notes`.
fn as_pasted(entry: &serde_json::Value) -> String {
    let draft = draft_as("notes", entry);
    let again = draft_as("notes", &draft.spec.to_entry());
    assert_eq!(
        (&again.spec, &again.notes),
        (&draft.spec, &Vec::new()),
        "{entry}"
    );
    let launch = &draft.spec.launch;
    let values = launch
        .values()
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    Vec::from_iter(launch.words().map(str::to_owned).chain(values)).join(" ")
}

#[test]
fn each_variable_is_named_for_its_server() {
    let remote = |header: &str, value: &str| json!({ "url": "https://h.example/", "headers": { header: value } });
    for (entry, expected) in [
        (
            remote("Authorization", "Bearer abc123def"),
            "Authorization=Bearer ${NOTES_TOKEN}",
        ),
        (
            remote("Authorization", "Bearer <your-key>"),
            "Authorization=Bearer ${NOTES_TOKEN}",
        ),
        (
            remote("X-Api-Key", "abc123def"),
            "X-Api-Key=${NOTES_API_KEY}",
        ),
        (
            line("https://h.example/?api_key=abc123def"),
            "?api_key=${NOTES_API_KEY}",
        ),
        (
            line("npx a@1.0.0 postgres://app:abc123def@db/app"),
            "postgres://app:${NOTES_PASSWORD}@db/app",
        ),
        (
            line("npx a@1.0.0 a://u:abc123def@one b://u:xyz789ghi@two"),
            "${NOTES_PASSWORD}@one b://u:${NOTES_PASSWORD_2}@two",
        ),
        (
            line("npx a@1.0.0 --notes-token abc123def"),
            "--notes-token ${NOTES_TOKEN}",
        ),
        (
            line("API_KEY=abc123def npx a@1.0.0"),
            "API_KEY=${NOTES_API_KEY}",
        ),
        (
            line("GITHUB_TOKEN=abc123def npx a@1.0.0"),
            "GITHUB_TOKEN=${GITHUB_TOKEN}",
        ),
        (
            line("A_TOKEN=abc123def COPY=abc123def npx a@1.0.0"),
            "A_TOKEN=${A_TOKEN} COPY=${COPY}",
        ),
        (
            line("'API_KEY=${API_KEY}' npx a@1.0.0"),
            "API_KEY=${API_KEY}",
        ),
    ] {
        let found = as_pasted(&entry);
        assert!(found.ends_with(expected), "{found}");
    }
    let server = json!({ "name": "com.example/notes", "version": "1", "remotes": [
        { "url": "https://h.example/", "headers": [{ "name": "Authorization", "value": "Bearer {api_key}" }] },
    ] });
    let entry = &snippet::read(&server.to_string()).unwrap()[0].1;
    assert_eq!(entry["headers"]["Authorization"], "Bearer ${NOTES_API_KEY}");
}

#[test]
fn a_placeholder_becomes_a_reference() {
    let docker = |flags: &str| format!("docker run -i {flags} a@{DIGEST}");
    for (text, expected) in [
        (
            "npx a@1.0.0 --figma-api-key=YOUR-KEY".into(),
            "--figma-api-key=${NOTES_FIGMA_API_KEY}",
        ),
        (
            "npx a@1.0.0 --project-ref=<project-ref>".into(),
            "--project-ref=${NOTES_PROJECT_REF}",
        ),
        (
            "npx a@1.0.0 {project_ref} {{TEAM_NAME}} --org xxxxxxxx --project my-project-id".into(),
            "1.0.0 ${NOTES_PROJECT_REF} ${NOTES_TEAM_NAME} --org ${NOTES_ORG} --project ${NOTES_PROJECT}",
        ),
        (
            "npx a@1.0.0 postgresql://user:password@localhost/db".into(),
            "user:${NOTES_PASSWORD}@",
        ),
        (
            "npx a@1.0.0 '<project ref>'".into(),
            "1.0.0 ${NOTES_PROJECT_REF}",
        ),
        (
            "npx a@1.0.0 /Users/username/Desktop /path/to/other".into(),
            "1.0.0 ${NOTES_FOLDER} ${NOTES_FOLDER_2}",
        ),
        (
            r"npx a@1.0.0 C:\Users\YourName\a.db".into(),
            "1.0.0 ${NOTES_FILE}",
        ),
        (
            "uvx a==1 --repository path/to/git/repo".into(),
            "--repository ${NOTES_REPOSITORY}",
        ),
        (
            "AWS_PROFILE=your-aws-profile npx a@1.0.0".into(),
            "AWS_PROFILE=${AWS_PROFILE}",
        ),
        (
            "JIRA_URL=https://your-company.example.com npx a@1.0.0".into(),
            "JIRA_URL=${JIRA_URL}",
        ),
        (
            r#"'H={"Authorization": "Bearer ntn_****", "V": "1"}' npx a@1.0.0"#.into(),
            r#"H={"Authorization": "Bearer ${NOTES_TOKEN}", "V": "1"}"#,
        ),
        (
            "npx a@1.0.0 postgres://app:<password>@db/app".into(),
            "postgres://app:${NOTES_PASSWORD}@db/app",
        ),
        (
            "https://h.example/mcp?ref=<project-ref>&a=1".into(),
            "?ref=${NOTES_REF}&a=1",
        ),
        (docker("-v /path/to/data:/data"), "-v ${NOTES_FOLDER}:/data"),
        (
            docker("--mount type=bind,src=/Users/username/Desktop,dst=/d"),
            "src=${NOTES_FOLDER},dst=/d",
        ),
        (docker("-e GITHUB_TOKEN"), "GITHUB_TOKEN=${GITHUB_TOKEN}"),
        (docker("-e AWS_PROFILE=your-profile"), "-e AWS_PROFILE a@"),
        (docker("'--env=K=${V}'"), " K=${V}"),
    ] {
        let (found, draft) = (as_pasted(&line(&text)), draft_as("notes", &line(&text)));
        assert!(found.contains(expected), "{found}");
        assert!(
            draft.problems.is_empty() && !draft.notes.is_empty(),
            "{draft:?}"
        );
    }
}

#[test]
fn a_real_value_is_not_taken_for_a_placeholder() {
    for text in [
        "npx know-your-customer@1.0.0 --your-turn",
        "npx a@1.0.0 /home/user/data /srv/path /Users/sam/notes",
        "uvx a[cli]==1 --format {name} --filter a<b <b>bold</b>",
        "MODE=here npx youtube@1.0.0 https://youtube.example/here",
        "npx a@1.0.0 --tools=replace_with_regex,read_file --endpoint /v1/users/me",
        "npx a@1.0.0 '(?<name>[a-z]+)' 'List<String>' {{name}}",
    ] {
        assert_eq!(draft_as("notes", &line(text)).notes, [""; 0], "{text}");
    }
    let kept = with(
        line("npx a@1.0.0 --tag <b>"),
        json!({ "public": ["args[2]"] }),
    );
    assert_eq!(as_pasted(&kept), "npx a@1.0.0 --tag <b>");
}

#[test]
fn a_credential_is_hidden_where_it_is_repeated() {
    let file = json!({ "mcpServers": {
        "a": line(r#"DB_PASSWORD='Tr0ub"4dor' 'OTHER=x Tr0ub"4dor' npx a@1.0.0 'Tr0ub"4dor'"#),
        "b": line(r#"npx b@1.0.0 '--login=Tr0ub"4dor'"#),
    } });
    let found = scan(
        &allowlist(&[]),
        Format::at(".mcp.json").unwrap(),
        &file.to_string(),
    );
    assert_eq!(found.iter().filter(|it| it.help.is_some()).count(), 2);
    assert!(!format!("{found:?}").contains("4dor"), "{found:?}");
}
