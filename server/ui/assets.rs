//! The stylesheet, the script and the icon, which are built into the binary.

use std::sync::LazyLock;

use actix_web::http::header;
use actix_web::{HttpResponse, web};

const FILES: [(&str, &str, &str); 3] = [
    (
        "/static/style.css",
        "text/css; charset=utf-8",
        include_str!("../../web/static/style.css"),
    ),
    (
        "/static/script.js",
        "text/javascript; charset=utf-8",
        include_str!("../../web/static/script.js"),
    ),
    (
        "/static/icon.svg",
        "image/svg+xml",
        include_str!("../../web/static/icon.svg"),
    ),
];

/// Goes into the assets' URLs, so that browsers can keep them until they change.
pub fn version() -> &'static str {
    static VERSION: LazyLock<String> =
        LazyLock::new(|| crate::runtime::keys::hash(&FILES.map(|(_, _, text)| text).concat()));
    &VERSION[..10]
}

pub fn configure(config: &mut web::ServiceConfig) {
    for (path, content_type, text) in FILES {
        let serve = move || async move {
            HttpResponse::Ok()
                .content_type(content_type)
                .insert_header((header::CACHE_CONTROL, "max-age=31536000, immutable"))
                .body(text)
        };
        config.route(path, web::get().to(serve));
    }
}
