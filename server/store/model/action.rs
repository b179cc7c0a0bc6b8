//! What a step of a change does. The audit log and webhooks know each by its name.

use serde::{Deserialize, Serialize};

macro_rules! actions {
    ($($action:ident = $name:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Action {
            $(#[serde(rename = $name)] $action,)*
        }

        impl Action {
            pub const ALL: &[Self] = &[$(Self::$action),*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$action => $name,)*
                }
            }
        }
    };
}

actions! {
    ReleaseApproved = "release.approved",
    ReleaseDeprecated = "release.deprecated",
    ReleaseExamined = "release.examined",
    ReleaseKept = "release.kept",
    ReleasePromoted = "release.promoted",
    ReleaseReinstated = "release.reinstated",
    ReleaseRejected = "release.rejected",
    ReleaseRequested = "release.requested",
    ReleaseRetired = "release.retired",
    ReleaseRevoked = "release.revoked",
    ReleaseUnverified = "release.unverified",
    ReleaseVerified = "release.verified",
    ReleaseYoung = "release.young",
    RequestWithdrawn = "request.withdrawn",
    GrantExpired = "grant.expired",
    GrantWithdrawn = "grant.withdrawn",
    BlockCreated = "block.created",
    BlockExtended = "block.extended",
    BlockLifted = "block.lifted",
    AlertAdvisory = "alert.advisory",
    AlertChangedHash = "alert.changed-hash",
    AlertCleared = "alert.cleared",
    AlertDismissed = "alert.dismissed",
    AlertDrift = "alert.drift",
    AlertNewerVersion = "alert.newer-version",
    AlertWithdrawn = "alert.withdrawn",
    ExemptionCreated = "exemption.created",
    ExemptionEnded = "exemption.ended",
    ExemptionExpired = "exemption.expired",
    ServerDescribed = "server.described",
    TeamChanged = "team.changed",
    TeamCreated = "team.created",
    TeamDeleted = "team.deleted",
    TeamModeChanged = "team.mode-changed",
    SettingsChanged = "settings.changed",
    SourceChanged = "source.changed",
    SourceRemoved = "source.removed",
    PolicyApplied = "policy.applied",
    ProposalCreated = "proposal.created",
    ProposalDiscarded = "proposal.discarded",
    PersonAdded = "person.added",
    PersonChanged = "person.changed",
    PersonDisabled = "person.disabled",
    PersonEnabled = "person.enabled",
    PersonInvited = "person.invited",
    PersonPasswordSet = "person.password-set",
    PersonRecovered = "person.recovered",
    PersonSynced = "person.synced",
    TokenCreated = "token.created",
    TokenDeleted = "token.deleted",
    LinkCreated = "link.created",
    LinkDeleted = "link.deleted",
    TrustRuleCreated = "trust-rule.created",
    TrustRuleDeleted = "trust-rule.deleted",
    WebhookCreated = "webhook.created",
    WebhookDeleted = "webhook.deleted",
    KeyCreated = "key.created",
    KeyDeleted = "key.deleted",
    SsoChanged = "sso.changed",
    SsoRemoved = "sso.removed",
    InstanceCreated = "instance.created",
    InventoryMoved = "inventory.moved",
    InventoryForgotten = "inventory.forgotten",
    InstanceRestored =  "instance.restored",
}

impl Action {
    /// Those that a webhook can listen for.
    pub const ANNOUNCED: [Self; 13] = [
        Self::ReleaseRequested,
        Self::ReleaseApproved,
        Self::ReleaseRejected,
        Self::ReleaseRevoked,
        Self::BlockCreated,
        Self::BlockExtended,
        Self::BlockLifted,
        Self::ProposalCreated,
        Self::AlertAdvisory,
        Self::AlertDrift,
        Self::AlertChangedHash,
        Self::AlertWithdrawn,
        Self::AlertNewerVersion,
    ];

    /// None for a name from a newer version.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|action| action.as_str() == name)
    }

    /// What it is about, such as `release`.
    pub fn kind(self) -> &'static str {
        self.as_str().split('.').next().unwrap_or_default()
    }

    /// Whether it can end a team's grants without banning anything.
    pub fn may_end_grants(self) -> bool {
        matches!(
            self,
            Self::ReleaseRetired | Self::GrantWithdrawn | Self::TeamDeleted | Self::PolicyApplied
        )
    }

    /// Whether undoing it could allow something, or let someone in, again.
    pub fn may_take_away(self) -> bool {
        self.may_end_grants()
            || matches!(
                self,
                Self::ReleaseRevoked
                    | Self::BlockCreated
                    | Self::BlockExtended
                    | Self::PersonDisabled
                    | Self::TokenDeleted
                    | Self::LinkDeleted
                    | Self::TrustRuleDeleted
                    | Self::WebhookDeleted
                    | Self::KeyDeleted
            )
    }

    /// Whether someone now has something to decide.
    pub fn asks_for_decision(self) -> bool {
        matches!(self, Self::ReleaseRequested | Self::ProposalCreated)
    }
}
