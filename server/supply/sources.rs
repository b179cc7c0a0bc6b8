//! The package indexes, advisory endpoint and upstream registry that an admin has set. None is set
//! by default.

use std::sync::Arc;

use mcpolicy_policy::resolve::package::Package;
use mcpolicy_policy::text::secret;
use reqwest::RequestBuilder;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use url::Url;

use crate::change::Change;
use crate::error::{Error, Result};
use crate::runtime::outbound;
use crate::runtime::secret::Secret;
use crate::store::Catalog;
use crate::store::model::{Action, Credential, Source, SourceKind, Stamp};

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSource {
    pub kind: SourceKind,
    pub url: String,
    /// For an image registry that mirrors another, the host in the images' names. By default, that
    /// of `url`.
    pub images: Option<String>,
    /// For an image registry whose tokens come from another host, that host's address.
    pub token_url: Option<String>,
    pub username: Option<String>,
    /// Sent with the user name or, without one, as a bearer token. Never shown again. Left out, it
    /// stays as it is, unless the host changes. `""` removes it.
    #[schema(write_only)]
    pub password: Option<String>,
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Source)]
pub struct SourceView {
    pub id: i64,
    pub kind: SourceKind,
    pub url: String,
    /// For an image registry, the host in the names of its images. Empty for images that name none.
    pub images: String,
    pub has_credential: bool,
    pub made: Stamp,
}

impl From<&Source> for SourceView {
    fn from(source: &Source) -> Self {
        let Source {
            id,
            kind,
            url,
            images,
            made,
            secret,
            ..
        } = source.clone();
        Self {
            id,
            kind,
            url,
            images,
            has_credential: secret.is_some(),
            made,
        }
    }
}

/// An image's host with any port, and the rest of its name.
pub(super) fn split_image(image: &Package) -> (&str, &str) {
    image
        .id
        .split_once('/')
        .filter(|_| image.host().is_some())
        .unwrap_or(("", &image.id))
}

/// Replaces the source of the same kind, or for the same images.
pub fn set(change: &mut Change, new: &NewSource) -> Result<SourceView> {
    change.actor.require_admin()?;
    let url = outbound::address("url", &new.url)?;
    if url.query().is_some() || url.fragment().is_some() {
        return Err(Error::invalid(
            "url",
            "write the address with no query; a credential goes into `password`",
        ));
    }
    let host = new.images.as_deref().unwrap_or(url.authority()).trim();
    let images = if new.kind == SourceKind::Oci {
        split_image(&Package::image(&format!("{host}/a/b")))
            .0
            .into()
    } else {
        String::new()
    };
    let is_same_slot = |old: &&Arc<Source>| old.kind == new.kind && old.images == images;
    let earlier = change.sources.values().find(is_same_slot).cloned();
    // A credential is never sent to another host than the one that it was given for.
    let at_same_host = earlier
        .as_deref()
        .filter(|old| outbound::is_same_origin(&old.url, url.as_str()));
    let token_origin = match new.token_url.as_deref() {
        None => at_same_host.and_then(|old| old.token_origin.clone()),
        Some("") => None,
        Some(address) => Some(
            outbound::address("token_url", address)?
                .origin()
                .ascii_serialization(),
        ),
    };
    let at_same_hosts =
        at_same_host.filter(|old| token_origin.is_none() || old.token_origin == token_origin);
    let secret = credential(new, at_same_hosts.and_then(|old| old.secret.as_ref()))?;
    let loses_credential =
        secret.is_none() && earlier.as_ref().is_some_and(|it| it.secret.is_some());
    let source = Source {
        id: earlier
            .map(|earlier| earlier.id)
            .unwrap_or_else(|| change.next_id()),
        kind: new.kind,
        url: url.as_str().trim_end_matches('/').into(),
        images,
        token_origin,
        made: change.stamp(),
        secret,
    };
    change.log_step(
        Action::SourceChanged,
        format!("set `{}` as the {}", source.url, source.kind.title()),
    );
    if loses_credential {
        change.log_step(Action::SourceChanged, "removed its credential".into());
    }
    let view = (&source).into();
    change.put(source);
    Ok(view)
}

fn credential(
    new: &NewSource,
    stored: Option<&Secret<Credential>>,
) -> Result<Option<Secret<Credential>>> {
    let stored = stored.map(Secret::expose);
    let username = new.username.clone();
    let credential = match (new.password.clone(), stored) {
        (Some(password), _) if password.is_empty() => return Ok(None),
        (Some(password), _) if !password.contains(char::is_control) => {
            Credential { username, password }
        }
        (None, Some(stored)) => Credential {
            username: username.or(stored.username.clone()),
            password: stored.password.clone(),
        },
        (None, None) if username.is_none() => return Ok(None),
        _ => {
            return Err(Error::invalid(
                "password",
                "give the password or token, on one line",
            ));
        }
    };
    Ok(Some(Secret::new(credential)))
}

pub fn remove(change: &mut Change, id: i64) -> Result<()> {
    change.actor.require_admin()?;
    let source = change.remove::<Source>(id)?;
    change.log_step(
        Action::SourceRemoved,
        format!("removed the {} `{}`", source.kind.title(), source.url),
    );
    Ok(())
}

impl Source {
    /// An address below this one. Each segment is escaped, so that no name from a request can lead
    /// elsewhere.
    pub(super) fn at<'s>(
        &self,
        segments: impl IntoIterator<Item = &'s str>,
    ) -> Result<Url, String> {
        let mut url = Url::parse(&self.url).map_err(|error| error.to_string())?;
        url.path_segments_mut()
            .map_err(|()| "its address has no path")?
            .pop_if_empty()
            .extend(segments);
        Ok(url)
    }

    pub(super) fn sign(&self, request: RequestBuilder) -> RequestBuilder {
        match self.secret.as_ref().map(Secret::expose) {
            Some(Credential {
                username: Some(username),
                password,
            }) => request.basic_auth(username, Some(password)),
            Some(Credential {
                username: None,
                password,
            }) => request.bearer_auth(password),
            None => request,
        }
    }
}

/// Another service's text as one short line that can be stored.
pub(super) fn line(text: &str) -> String {
    text.trim()
        .chars()
        .map(|c| if c.is_control() { ' ' } else { c })
        .take(200)
        .collect()
}

/// The first of these that is a text. A publisher's prose or address may hold a credential.
pub(super) fn first_text<'j>(values: impl IntoIterator<Item = &'j Json>) -> Option<String> {
    values
        .into_iter()
        .filter_map(Json::as_str)
        .map(|text| line(&secret::mask(text)))
        .find(|text| !text.is_empty())
}

/// The source that has a package.
pub(super) fn index_of<'c>(catalog: &'c Catalog, package: &Package) -> Option<&'c Arc<Source>> {
    let serves = |source: &&Arc<Source>| {
        source.kind != SourceKind::Oci || source.images == split_image(package).0
    };
    catalog
        .sources
        .values()
        .filter(|source| source.kind.ecosystem() == Some(package.ecosystem))
        .find(serves)
}
