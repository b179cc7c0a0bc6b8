//! The verdict on one entry or artifact.

use actix_web::web::{self, Json, Path, Query};
use actix_web::{HttpRequest, get, post};
use mcpolicy_policy::allowlist::{Allowlist, repository_name};
use mcpolicy_policy::clients::{self, portable, read_entry};
use mcpolicy_policy::finding::{Finding, Level, Rule};
use mcpolicy_policy::judge::{Context, Verdict, judge, judge_package, judge_url};
use mcpolicy_policy::read::document::{Node, Value};
use mcpolicy_policy::resolve::package::Package;
use mcpolicy_policy::text::Span;
use serde::{Deserialize, Serialize};
use utoipa_actix_web::service_config::ServiceConfig;

use crate::error::{Error, Result};
use crate::http::bearer::Caller;
use crate::http::body::read_body;
use crate::runtime::input;

pub fn routes(config: &mut ServiceConfig) {
    config.service(check_entry).service(check_artifact);
}

/// Read from the parsed body without a copy.
#[derive(utoipa::ToSchema)]
struct Question<'a> {
    /// The entry's key in its config.
    name: &'a str,
    #[schema(value_type = Object)]
    entry: &'a Node<'a>,
    /// The client whose file it is from; `portable` by default.
    client: Option<&'a str>,
    /// For exemptions and for grants that name repositories. A CI job's ID token overrides it.
    repository: Option<&'a str>,
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct Artifact {
    /// A package URL, such as `pkg:npm/name@1.2.3`.
    package: Option<String>,
    url: Option<String>,
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Verdict)]
struct Answer {
    allowed: bool,
    revision: i64,
    findings: Vec<FindingView>,
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Finding)]
struct FindingView {
    rule: Rule,
    level: Level,
    /// What is wrong, and what to write instead.
    message: String,
    /// A page that helps, such as the filled-in form.
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
}

fn answer(allowlist: &Allowlist, verdict: &Verdict) -> Json<Answer> {
    let view = |finding: &Finding| FindingView {
        rule: finding.rule,
        level: finding.level,
        message: finding.message(),
        url: finding.link(&allowlist.service_url),
    };
    Json(Answer {
        allowed: verdict.is_allowed(),
        revision: allowlist.revision,
        findings: verdict.findings.iter().map(view).collect(),
    })
}

impl<'a> Question<'a> {
    fn read(body: &'a Node<'a>) -> Result<Self> {
        let is_known = |key: &str| ["name", "entry", "client", "repository"].contains(&key);
        let stray = body
            .members()
            .iter()
            .find(|member| !is_known(&member.key))
            .or(body.repeated().first().copied());
        if let Some(member) = stray {
            return Err(Error::invalid(
                &member.key,
                "give `name` and `entry`, and optionally `client` and `repository`, once each",
            ));
        }
        let text = |key| match body.get(key).map(|node| &node.value) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) if text.len() <= 1024 && !text.contains('\0') => {
                Ok(Some(&**text))
            }
            Some(_) => Err(Error::invalid(
                key,
                "write a string of at most 1024 bytes, with no NUL",
            )),
        };
        let entry = body.get("entry").filter(|entry| entry.is_object());
        Ok(Self {
            name: text("name")?
                .ok_or_else(|| Error::invalid("name", "give the entry's key in its config"))?,
            entry: entry.ok_or_else(|| {
                Error::invalid(
                    "entry",
                    "give the entry as an object, with a `command` or a `url`",
                )
            })?,
            client: text("client")?,
            repository: text("repository")?,
        })
    }
}

/// Judge a config entry
#[utoipa::path(tag = "Verdicts", request_body = Question, responses((status = OK, body = Answer)))]
#[post("/teams/{team}/check")]
async fn check_entry(
    caller: Caller,
    team: Path<String>,
    request: HttpRequest,
    payload: web::Payload,
) -> Result<Json<Answer>> {
    let view = caller.served.view_for(&caller.actor, &team)?;
    let bytes = read_body(&request, &mut payload.into_inner(), 1).await?;
    let body = input::document(&bytes)?;
    let question = Question::read(&body)?;
    let client = question
        .client
        .map_or(Some(&portable::CLIENT), clients::by_id);
    let client = client.ok_or_else(|| Error::invalid("client", clients::unknown_id()))?;
    let named = question.repository.map(repository_name);
    let context = Context {
        repository: caller.actor.repository().or(named.as_deref()),
        ..Context::bare(client)
    };
    let entry = read_entry(question.name, Span::default(), question.entry);
    Ok(answer(
        &view.allowlist,
        &judge(&view.allowlist, &entry, context),
    ))
}

/// Judge a package or URL, however it would be launched
#[utoipa::path(tag = "Verdicts", params(Artifact), responses((status = OK, body = Answer)))]
#[get("/teams/{team}/check")]
async fn check_artifact(
    caller: Caller,
    team: Path<String>,
    artifact: Query<Artifact>,
) -> Result<Json<Answer>> {
    let view = caller.served.view_for(&caller.actor, &team)?;
    let verdict = match (&artifact.package, &artifact.url) {
        (Some(purl), None) => judge_package(
            &view.allowlist,
            &Package::from_purl(purl).map_err(|why| Error::invalid("package", why))?,
        ),
        (None, Some(url)) if url.contains("://") => judge_url(&view.allowlist, url),
        (None, Some(_)) => {
            return Err(Error::invalid(
                "url",
                "write a whole URL, such as `https://mcp.example.com/mcp`",
            ));
        }
        _ => return Err(Error::invalid("package", "give either `package` or `url`")),
    };
    Ok(answer(&view.allowlist, &verdict))
}
