//! The pages. They are rendered here and work without scripts.
//!
//! A page is a `show` function and, if it has forms, an `act` function. Forms post to their own
//! page, so that one which fails is shown again with its error and with what was typed.

mod account;
mod add;
mod assets;
mod audit;
mod blocks;
mod charts;
mod concerns;
mod editor;
mod examination;
mod exemptions;
mod form;
mod gate;
mod get_config;
mod grant_forms;
mod guest;
mod history;
mod integrations;
mod inventory;
mod overview;
mod parts;
mod people;
mod release;
mod reporters;
mod requests;
mod servers;
mod settings;
mod sources;
mod teams;
mod tokens;
mod uses;
mod visit;
mod would_pass;

use actix_web::{HttpRequest, HttpResponse, web};

use crate::error::Error;

macro_rules! pages {
    ($($path:literal => $show:path $(, $act:path)?;)*) => {
        /// Every page that needs a sign-in.
        pub fn page_paths() -> &'static [&'static str] {
            &[$($path),*]
        }

        const PAGES: &[gate::Page] = &[$(gate::Page {
            path: $path,
            show: |visit| Box::pin($show(visit)),
            act: pages!(@act $($act)?),
        }),*];
    };
    (@act $act:path) => { |visit| Box::pin($act(visit)) };
    (@act) => { |_| Box::pin(async { Err(Error::malformed("this page has no form")) }) };
}

pages! {
    "/" => overview::show, overview::act;
    "/add" => add::show, add::act;
    "/servers" => servers::list;
    "/servers/{alias}" => servers::show, servers::act;
    "/releases/{id}" => release::show, release::act;
    "/requests" => requests::show, requests::act;
    "/discover" => sources::discover;
    "/inventory" => inventory::show, inventory::act;
    "/inventory/uses" => uses::show;
    "/repositories" => reporters::repositories;
    "/repositories/one" => reporters::show, reporters::act;
    "/devices" => reporters::devices;
    "/devices/one" => reporters::show, reporters::act;
    "/use" => get_config::show;
    "/try" => would_pass::show, would_pass::act;
    "/teams" => teams::list, teams::create;
    "/teams/{team}" => teams::show, teams::act;
    "/history" => history::show;
    "/blocks" => blocks::show, blocks::act;
    "/exemptions" => exemptions::show, exemptions::act;
    "/tokens" => tokens::show, tokens::act;
    "/people" => people::list, people::add;
    "/people/{id}" => people::show, people::act;
    "/settings" => settings::show, settings::act;
    "/sources" => sources::show, sources::act;
    "/integrations" => integrations::show, integrations::act;
    "/audit" => audit::list, audit::act;
    "/audit/{revision}" => audit::show;
    "/account" => account::show, account::act;
}

pub fn configure(config: &mut web::ServiceConfig) {
    for &page in PAGES {
        let serve = move |request, payload| gate::serve(page, request, payload);
        config.service(web::resource(page.path).to(serve));
    }
    config
        .route("/use/download", web::get().to(get_config::download))
        .configure(guest::configure)
        .configure(assets::configure);
}

pub async fn not_found(request: HttpRequest) -> HttpResponse {
    let error = Error::missing("page at this address");
    let wants_page = request
        .headers()
        .get("accept")
        .and_then(|types| types.to_str().ok())
        .is_some_and(|types| types.contains("html"));
    if wants_page {
        guest::failure(&error)
    } else {
        actix_web::ResponseError::error_response(&error)
    }
}
