//! The records that decide who may do what, and where the service calls.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Stamp, is_default};
use crate::runtime::clock::Time;
use crate::runtime::secret::Secret;

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Reads their teams' files, and asks for servers.
    #[default]
    Member,
    /// Reads everything, the audit log too, and changes nothing.
    Auditor,
    /// A member who also decides requests for their teams.
    Approver,
    Admin,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Member, Self::Auditor, Self::Approver, Self::Admin];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Member => "member",
            Self::Auditor => "auditor",
            Self::Approver => "approver",
            Self::Admin => "admin",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Person {
    pub id: i64,
    /// In lower case.
    pub email: String,
    pub name: String,
    pub role: Role,
    /// The teams that they belong to.
    pub teams: BTreeSet<String>,
    /// The teams for which an approver decides.
    pub approves: BTreeSet<String>,
    pub disabled: bool,
    /// Sign-ins and invitations carry it, so raising it ends them all.
    pub generation: i64,
    /// The issuer and subject of their single sign-on.
    pub identity: Option<(String, String)>,
    /// Who has had a link to set their password while the two-person rule was on, and so could act
    /// as them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub invited_by: BTreeSet<i64>,
    /// Set by `mcpolicy recover`: their password works, in spite of single sign-on, until they next
    /// use that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_recovered: bool,
    /// The hash of their password.
    pub secret: Option<Secret>,
}

impl Person {
    pub fn is_active_admin(&self) -> bool {
        self.role == Role::Admin && !self.disabled
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = Scope)]
pub enum TokenScope {
    /// Checks, configs, managed settings and snapshots. Every scope includes it.
    Read,
    /// Also files requests and reports.
    Report,
    /// Also reads the audit log.
    Audit,
    /// Also takes every team's launches to examine, and uploads the results.
    Examine,
    /// Also decides requests for the named teams, and nothing else of an admin's.
    Approve,
    /// Everything or, if the token names teams but not `org`, the same as `approve`.
    Admin,
}

impl TokenScope {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Report => "report",
            Self::Audit => "audit",
            Self::Examine => "examine",
            Self::Approve => "approve",
            Self::Admin => "admin",
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Token {
    pub id: i64,
    pub name: String,
    pub scopes: BTreeSet<TokenScope>,
    /// `*` stands for every team.
    pub teams: BTreeSet<String>,
    /// For a personal token, the person whose rights cap it and with whom it ends.
    pub owner: Option<i64>,
    /// The person who made it or, failing that, the first token of its line. The two-person rule
    /// goes by this.
    pub maker: i64,
    pub expires: Time,
    pub made: Stamp,
    /// The hash of the token.
    pub secret: Secret,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Link {
    pub id: i64,
    pub name: String,
    pub team: String,
    pub made: Stamp,
    /// The hash of the key in its URL.
    pub secret: Secret,
}

/// Lets the CI jobs of an owner's repositories read one team's policy with their ID token.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct TrustRule {
    pub id: i64,
    pub issuer: String,
    pub audience: String,
    pub owner: String,
    pub owner_id: Option<String>,
    pub repository: String,
    pub team: String,
    pub made: Stamp,
}

/// What the members of one of the identity provider's groups are.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GroupRule {
    /// `*` stands for everyone who can sign in.
    pub group: String,
    pub role: Role,
    #[serde(default)]
    pub teams: BTreeSet<String>,
}

/// The one record of the identity provider.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SingleSignOn {
    pub issuer: String,
    pub client_id: String,
    pub scopes: String,
    pub groups_claim: String,
    pub groups: Vec<GroupRule>,
    /// The client secret.
    pub secret: Option<Secret>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum WebhookFormat {
    /// JSON, signed per Standard Webhooks.
    #[default]
    Standard,
    Slack,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Webhook {
    pub id: i64,
    pub name: String,
    /// The scheme and host. The rest of the address is often a credential.
    pub origin: String,
    pub format: WebhookFormat,
    pub events: BTreeSet<String>,
    pub made: Stamp,
    pub secret: Secret<WebhookSecret>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct WebhookSecret {
    pub url: String,
    /// In base64.
    pub key: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SigningKey {
    pub id: i64,
    pub public: jsonwebtoken::jwk::Jwk,
    /// It is published at once, and signs from this time until a newer key takes over.
    pub signs_from: Time,
    /// PKCS #8, in base64.
    pub secret: Secret,
}
