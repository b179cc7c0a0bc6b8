//! What handlers take from a request.

use std::future::{Ready, ready};

use actix_web::dev::Payload;
use actix_web::http::StatusCode;
use actix_web::{FromRequest, HttpMessage, HttpRequest};
use futures_util::future::LocalBoxFuture;
use mcpolicy_policy::allowlist::ORG;
use mcpolicy_policy::clients::{self, Client};
use serde::de::DeserializeOwned;

use crate::change::Change;
use crate::commit::{Committed, Outcome};
use crate::error::{Error, Result};
use crate::http::bearer::Caller;
use crate::http::body::read_body;

impl FromRequest for Caller {
    type Error = Error;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(
            request
                .extensions_mut()
                .remove()
                .ok_or_else(|| Error::internal("a route is outside the gate")),
        )
    }
}

impl Caller {
    pub async fn change<T>(
        &self,
        use_case: impl FnOnce(&mut Change) -> Result<T>,
    ) -> Result<Outcome<Committed<T>>> {
        self.app.replica.change(&self.actor, use_case).await
    }
}

/// Callers with a kind of right. As a handler's first argument, each refuses the rest before any
/// body is read. The use case then decides for the teams and records in question.
macro_rules! callers {
    ($($name:ident: $require:expr;)*) => {$(
        pub struct $name(pub Caller);

        impl FromRequest for $name {
            type Error = Error;
            type Future = Ready<Result<Self>>;

            fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
                let require: fn(&Caller) -> Result<()> = $require;
                ready(Caller::from_request(request, payload).into_inner().and_then(|caller| require(&caller).map(|()| Self(caller))))
            }
        }
    )*};
}

callers! {
    Admin: |caller| caller.actor.require_admin();
    Auditor: |caller| caller.actor.require_auditor();
    Reporter: |caller| caller.actor.require_reporter(ORG);
    Uploader: |caller| if caller.actor.repository().is_some() { Ok(()) } else { caller.actor.require_reporter(ORG) };
    Examiner: |caller| match caller.actor.examines() {
        true => Ok(()),
        false => Err(Error::forbidden("this needs a token with the scope `examine`")),
    };
    Overseer: |caller| caller.actor.require_overseer(&caller.served);
    Approver: |caller| match caller.actor.approves_any(&caller.served) {
        true => Ok(()),
        false => Err(Error::forbidden("only an admin or an approver may do this")),
    };
}

/// A JSON body of at most this many MiB.
pub struct Body<T, const MIB: usize = 1>(pub T);

impl<T: DeserializeOwned, const MIB: usize> FromRequest for Body<T, MIB> {
    type Error = Error;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let (request, mut payload) = (request.clone(), payload.take());
        Box::pin(async move {
            crate::runtime::input::read(&read_body(&request, &mut payload, MIB).await?).map(Self)
        })
    }
}

/// The client that a path names.
pub fn client(id: &str) -> Result<&'static Client> {
    clients::by_id(id).ok_or_else(|| Error::new(StatusCode::NOT_FOUND, clients::unknown_id()))
}

/// A step's reason, where the method has no body.
#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReasonQuery {
    #[serde(default)]
    pub reason: String,
}

#[derive(Default, serde::Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Reason {
    pub reason: String,
}
