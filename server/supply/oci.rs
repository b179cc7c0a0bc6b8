//! An image registry, per the OCI distribution specification.

use mcpolicy_policy::resolve::package::Package;
use mcpolicy_policy::text::sha256;
use reqwest::{Method, RequestBuilder, Response};
use serde_json::Value as Json;
use url::Url;

use super::lookup::{Miss, Purpose, Versions, present};
use super::sources::{first_text, line, split_image};
use crate::runtime::outbound::{self, ANSWER_BYTES, Outbound};
use crate::store::model::{Provenance, Source};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";

struct Repository<'a> {
    outbound: &'a Outbound,
    registry: &'a Source,
    name: &'a str,
    token: Option<String>,
}

pub(super) async fn versions(
    outbound: &Outbound,
    registry: &Source,
    image: &Package,
    purpose: Purpose,
) -> Result<Versions, Miss> {
    let mut repository = Repository {
        outbound,
        registry,
        name: split_image(image).1,
        token: None,
    };
    let written = image.version.as_deref().unwrap_or("latest");
    let tag = written.split('@').next().filter(|tag| !tag.contains(':'));
    let provenance = repository
        .describe(image.exact.as_deref().unwrap_or(written), purpose)
        .await?;
    if image
        .exact
        .as_ref()
        .is_some_and(|digest| *digest != provenance.version)
    {
        return Err("it gave a manifest with another digest".into());
    }
    let tagged = match (tag, &image.exact, purpose) {
        (_, None, _) => Some(provenance.version.clone()),
        (Some(tag), _, Purpose::Watch) => repository
            .describe(tag, purpose)
            .await
            .ok()
            .map(|it| it.version),
        _ => None,
    };
    Ok(Versions {
        tags: tag.map(str::to_owned).zip(tagged).into_iter().collect(),
        all: vec![provenance],
    })
}

impl Repository<'_> {
    async fn describe(&mut self, reference: &str, purpose: Purpose) -> Result<Provenance, Miss> {
        let with_digest = |digest: String| Provenance {
            hashes: [digest.clone()].into(),
            version: digest,
            ..Provenance::default()
        };
        // A GET counts against a registry's pull limit, and a HEAD does not.
        if purpose == Purpose::Watch {
            let response = self.manifest(Method::HEAD, reference).await?;
            if let Some(digest) = response
                .headers()
                .get("docker-content-digest")
                .and_then(|it| it.to_str().ok())
            {
                return Ok(with_digest(line(digest)));
            }
        }
        let bytes =
            outbound::read(self.manifest(Method::GET, reference).await?, ANSWER_BYTES).await?;
        let manifest = serde_json::from_slice::<Json>(&bytes)
            .ok()
            .filter(|manifest| manifest["schemaVersion"] == 2);
        let manifest = manifest.ok_or("its answer is not a manifest")?;
        let note = |name: &str| {
            first_text([&manifest["annotations"][format!("org.opencontainers.image.{name}")]])
        };
        Ok(Provenance {
            published: note("created").and_then(|time| time.parse().ok()),
            publisher: note("vendor").or_else(|| note("authors")),
            licence: note("licenses"),
            source: note("source"),
            ..with_digest(format!("sha256:{}", sha256(&bytes)))
        })
    }

    async fn manifest(&mut self, method: Method, reference: &str) -> Result<Response, Miss> {
        let url = self.registry.at(["v2"]
            .into_iter()
            .chain(self.name.split('/'))
            .chain(["manifests", reference]))?;
        let mut response = self
            .outbound
            .query(method.clone(), url.clone(), |it| self.sign(it))
            .await?;
        let challenge = response
            .headers()
            .get("www-authenticate")
            .and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
        if let Some(challenge) = challenge.filter(|_| response.status() == 401) {
            self.token = Some(self.token_for(challenge, &url).await?);
            response = self.outbound.query(method, url, |it| self.sign(it)).await?;
        }
        Ok(outbound::successful(present(response)?)?)
    }

    fn sign(&self, request: RequestBuilder) -> RequestBuilder {
        let request = request.header("accept", MANIFEST_TYPES);
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => self.registry.sign(request),
        }
    }

    async fn token_for(&self, challenge: &str, registry: &Url) -> Result<String, String> {
        let parameter = |name: &str| {
            challenge
                .split_once(&format!("{name}=\""))?
                .1
                .split('"')
                .next()
        };
        let mut realm = parameter("realm")
            .and_then(|realm| Url::parse(realm).ok())
            .ok_or("it names no token service")?;
        // The other side chooses this address, and would get the credential.
        let origin = realm.origin().ascii_serialization();
        if realm.origin() != registry.origin()
            && Some(&origin) != self.registry.token_origin.as_ref()
        {
            return Err(format!(
                "it gets its tokens from `{}`; set that as its token address",
                line(&origin)
            ));
        }
        let scope = format!("repository:{}:pull", self.name);
        realm
            .query_pairs_mut()
            .extend_pairs(parameter("service").map(|it| ("service", it)))
            .append_pair("scope", &scope);
        let response = self
            .outbound
            .query(Method::GET, realm, |it| self.registry.sign(it))
            .await?;
        let answer: Json = outbound::json(response, ANSWER_BYTES).await?;
        let token = answer["token"].as_str().or(answer["access_token"].as_str());
        token
            .map(str::to_owned)
            .ok_or_else(|| "its token service gave no token".into())
    }
}
