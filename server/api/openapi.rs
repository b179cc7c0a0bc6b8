//! The OpenAPI document, put together from the handlers' annotations.

use std::sync::LazyLock;

use actix_web::HttpResponse;
use serde_json::{Value as Json, json};
use utoipa::OpenApi;
use utoipa_actix_web::{AppExt, scope};

use crate::error::Document;

#[derive(OpenApi)]
#[openapi(
    info(title = "mcpolicy", license(name = "Apache-2.0")),
    components(schemas(
        Document,
        crate::audit::export::Format,
        crate::runtime::clock::Time,
        crate::store::model::State,
        mcpolicy_policy::clients::Os
    ))
)]
struct Base;

const FAILURES: [(&str, &str); 8] = [
    ("400", "The request cannot be read"),
    ("401", "No valid credential"),
    ("403", "The credential may not do this"),
    ("404", "No such record"),
    ("409", "The present state does not allow it"),
    ("413", "The body is too large"),
    ("422", "A field is wrong"),
    ("503", "The database, or a service that this needs, is away"),
];

static DOCUMENT: LazyLock<Json> = LazyLock::new(|| {
    let app = actix_web::App::new()
        .into_utoipa_app()
        .openapi(Base::openapi());
    let (_, document) = app
        .service(scope(super::PREFIX).configure(super::routes))
        .configure(super::status::routes)
        .split_for_parts();
    let mut document = json!(document);
    let problem = |description| json!({ "description": description, "content": { "application/problem+json": { "schema": { "$ref": "#/components/schemas/Problem" } } } });
    let held = (
        "202",
        "Nothing has changed yet: it waits for a second admin",
    );
    document["components"]["responses"] = FAILURES
        .into_iter()
        .chain([held])
        .map(|(code, text)| (code, problem(text)))
        .collect();
    document["components"]["securitySchemes"] =
        json!({ "token": { "type": "http", "scheme": "bearer" } });
    for (path, operations) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in operations.as_object_mut().into_iter().flatten() {
            let is_gated = path.starts_with(super::PREFIX);
            let is_write = method != "get"
                && !["/check", "/reviews", "/reports", "/preview"]
                    .iter()
                    .any(|end| path.ends_with(end));
            let codes = FAILURES
                .iter()
                .map(|(code, _)| *code)
                .filter(|code| is_gated || ["400", "404", "503"].contains(code));
            for code in codes.chain(is_write.then_some("202")) {
                operation["responses"][code] =
                    json!({ "$ref": format!("#/components/responses/{code}") });
            }
            operation["security"] = if is_gated {
                json!([{ "token": [] }])
            } else {
                json!([])
            };
        }
    }
    document
});

pub async fn serve() -> HttpResponse {
    HttpResponse::Ok()
        .content_type("application/json")
        .body(format!("{:#}\n", *DOCUMENT))
}

/// Such as `GET, POST`.
pub fn methods_of(route: &str) -> String {
    let methods = DOCUMENT["paths"][route]
        .as_object()
        .into_iter()
        .flat_map(|operations| operations.keys());
    methods
        .map(|method| method.to_uppercase())
        .collect::<Vec<_>>()
        .join(", ")
}
