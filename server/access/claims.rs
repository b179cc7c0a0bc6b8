//! What ID tokens say. A claim of an unexpected type counts as absent, since providers differ in
//! the ones that they add.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(T::deserialize(Json::deserialize(deserializer)?).unwrap_or_default())
}

/// The texts of a claim that is one text or a list.
fn texts(claim: &Json) -> Vec<String> {
    let items = claim
        .as_array()
        .map_or(std::slice::from_ref(claim), Vec::as_slice);
    items
        .iter()
        .filter_map(Json::as_str)
        .map(str::to_owned)
        .collect()
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(texts(&Json::deserialize(deserializer)?))
}

/// Of a CI job. GitHub Actions and GitLab each have their own name for a fact.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct JobClaims {
    #[serde(rename = "iss")]
    pub issuer: String,
    #[serde(rename = "aud", deserialize_with = "one_or_many")]
    pub audiences: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    repository: Option<String>,
    #[serde(deserialize_with = "or_default")]
    project_path: Option<String>,
    #[serde(deserialize_with = "or_default")]
    repository_owner_id: Option<String>,
    #[serde(deserialize_with = "or_default")]
    namespace_id: Option<String>,
    #[serde(deserialize_with = "or_default")]
    event_name: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pipeline_source: Option<String>,
}

impl JobClaims {
    /// `owner/name`, in lower case.
    pub fn path(&self) -> String {
        self.repository
            .as_deref()
            .or(self.project_path.as_deref())
            .unwrap_or_default()
            .to_lowercase()
    }

    pub fn owner_id(&self) -> Option<&str> {
        self.repository_owner_id
            .as_deref()
            .or(self.namespace_id.as_deref())
    }

    pub fn is_pull_request(&self) -> bool {
        let event = self
            .event_name
            .as_deref()
            .or(self.pipeline_source.as_deref());
        event.is_some_and(|event| event.contains("pull_request") || event.starts_with("merge_"))
    }
}

/// Of someone who signs in.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PersonClaims {
    #[serde(rename = "sub")]
    pub subject: String,
    #[serde(rename = "aud", deserialize_with = "one_or_many")]
    audiences: Vec<String>,
    #[serde(rename = "azp")]
    authorised_party: Option<String>,
    nonce: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub email: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub email_verified: bool,
    #[serde(deserialize_with = "or_default")]
    pub name: Option<String>,
    /// None if the claim that lists them is absent.
    #[serde(skip)]
    pub groups: Option<Vec<String>>,
}

impl PersonClaims {
    /// None if they name nobody.
    pub fn read(claims: &Json, groups_claim: &str) -> Option<Self> {
        let known = Self::deserialize(claims)
            .ok()
            .filter(|known| !known.subject.is_empty())?;
        Some(Self {
            groups: claims.get(groups_claim).map(texts),
            ..known
        })
    }

    /// Whether the token was made for this client, and for the sign-in that sent this nonce.
    pub fn is_for(&self, client_id: &str, nonce: &str) -> bool {
        let is_ours = match &self.authorised_party {
            Some(party) => party == client_id,
            None => self.audiences.len() <= 1,
        };
        is_ours && self.nonce.as_deref() == Some(nonce)
    }

    pub fn is_complete(&self) -> bool {
        self.email.is_some() && self.groups.is_some()
    }

    /// Fills the gaps from the provider's userinfo, if that is about the same person.
    pub fn add(&mut self, userinfo: Self) {
        if userinfo.subject != self.subject {
            return;
        }
        self.email = self.email.take().or(userinfo.email.clone());
        self.email_verified |= userinfo.email_verified && userinfo.email == self.email;
        self.name = self.name.take().or(userinfo.name);
        self.groups = self.groups.take().or(userinfo.groups);
    }
}
