//! The rights of people, tokens and CI jobs.

use std::collections::BTreeSet;
use std::sync::Arc;

use mcpolicy_policy::allowlist::{ORG, Teams};

use crate::error::{Error, Result};
use crate::store::Catalog;
use crate::store::model::{Person, Role, Token, TokenScope};

/// In a token's teams.
pub const EVERY_TEAM: &str = "*";

#[derive(Debug, Clone)]
pub enum Actor {
    Person(Arc<Person>),
    /// A personal token comes with its owner.
    Token(Arc<Token>, Option<Arc<Person>>),
    Ci(Arc<CiJob>),
    /// The service itself, under this name in the audit log.
    System(&'static str),
}

/// Something that is done for one team.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Read,
    Report,
    Approve,
}

impl Person {
    fn may(&self, usage: Use, team: &str) -> bool {
        let approves = self.role == Role::Approver && self.approves.contains(team);
        match (self.role, usage) {
            (Role::Admin, _) | (Role::Auditor, Use::Read) => true,
            (Role::Auditor, _) => false,
            (_, Use::Approve) => approves,
            _ => approves || team == ORG || self.teams.contains(team),
        }
    }
}

impl Token {
    pub fn is_admin(&self) -> bool {
        self.scopes.contains(&TokenScope::Admin) && (self.teams.is_empty() || self.names(ORG))
    }

    fn names(&self, team: &str) -> bool {
        self.teams.contains(team) || self.teams.contains(EVERY_TEAM)
    }

    fn may(&self, usage: Use, team: &str) -> bool {
        let has = |scope| self.scopes.contains(&scope);
        let approves = has(TokenScope::Approve) || has(TokenScope::Admin);
        self.is_admin()
            || match usage {
                Use::Read => team == ORG || self.names(team),
                Use::Report => {
                    (has(TokenScope::Report) || approves) && (team == ORG || self.names(team))
                }
                Use::Approve => approves && self.names(team),
            }
    }
}

impl Actor {
    /// A token's holder, unless its owner has been disabled.
    pub fn of_token(catalog: &Catalog, token: &Arc<Token>) -> Option<Self> {
        let owner = match token.owner {
            Some(id) => Some(
                catalog
                    .people
                    .get(&id)
                    .filter(|person| !person.disabled)?
                    .clone(),
            ),
            None => None,
        };
        Some(Self::Token(token.clone(), owner))
    }

    /// The same actor with the rights that a newer catalog gives them.
    pub fn refreshed(&self, catalog: &Catalog) -> Result<Self> {
        let actor = match self {
            Self::Person(known) => catalog
                .people
                .get(&known.id)
                .filter(|p| !p.disabled)
                .cloned()
                .map(Self::Person),
            Self::Token(known, _) => catalog
                .tokens
                .get(&known.id)
                .and_then(|token| Self::of_token(catalog, token)),
            other => Some(other.clone()),
        };
        actor.ok_or_else(|| Error::unauthenticated("this credential has just been taken away"))
    }

    /// As the audit log shows it.
    pub fn name(&self) -> String {
        match self {
            Self::Person(person) => person.email.clone(),
            Self::Token(token, Some(owner)) => format!("{} (token {})", owner.email, token.id),
            Self::Token(token, None) => format!("token {} ({})", token.id, token.name),
            Self::Ci(job) => format!("CI of {}", job.repository),
            Self::System(name) => (*name).into(),
        }
    }

    /// Whom the two-person rule holds responsible: a person, also for every token that they made.
    pub fn principal(&self) -> i64 {
        match self {
            Self::Person(person) => person.id,
            Self::Token(token, _) => token.maker,
            Self::Ci(_) | Self::System(_) => 0,
        }
    }

    /// The person who is signed in, or whose personal token this is.
    pub fn person(&self) -> Option<&Arc<Person>> {
        match self {
            Self::Person(person) | Self::Token(_, Some(person)) => Some(person),
            _ => None,
        }
    }

    /// The repository that the credential names.
    pub fn repository(&self) -> Option<&str> {
        if let Self::Ci(job) = self {
            Some(&job.repository)
        } else {
            None
        }
    }

    fn may(&self, usage: Use, team: &str) -> bool {
        match self {
            Self::Person(person) => person.may(usage, team),
            Self::Token(token, owner) => {
                token.may(usage, team) && owner.as_ref().is_none_or(|owner| owner.may(usage, team))
            }
            Self::Ci(job) => usage == Use::Read && (team == ORG || job.teams.contains(team)),
            Self::System(_) => true,
        }
    }

    pub fn reads(&self, team: &str) -> bool {
        self.may(Use::Read, team)
    }

    pub fn reads_every_team(&self) -> bool {
        self.reads(EVERY_TEAM)
    }

    /// Whether it may file requests and reports for a team.
    pub fn reports(&self, team: &str) -> bool {
        self.may(Use::Report, team)
    }

    pub fn approves(&self, team: &str) -> bool {
        self.may(Use::Approve, team)
    }

    pub fn approves_any(&self, catalog: &Catalog) -> bool {
        catalog.teams.keys().any(|team| self.approves(team))
    }

    pub fn is_admin(&self) -> bool {
        match self {
            Self::Person(person) => person.role == Role::Admin,
            Self::Token(token, owner) => {
                token.is_admin() && owner.as_ref().is_none_or(|owner| owner.role == Role::Admin)
            }
            Self::Ci(_) => false,
            Self::System(_) => true,
        }
    }

    pub fn audits(&self) -> bool {
        let may = |person: &Arc<Person>| matches!(person.role, Role::Admin | Role::Auditor);
        match self {
            Self::Person(person) => may(person),
            Self::Token(token, owner) => {
                (token.is_admin() || token.scopes.contains(&TokenScope::Audit))
                    && owner.as_ref().is_none_or(may)
            }
            other => other.is_admin(),
        }
    }

    pub fn examines(&self) -> bool {
        match self {
            Self::Token(token, owner) if token.scopes.contains(&TokenScope::Examine) => {
                owner.as_ref().is_none_or(|it| it.role == Role::Admin)
            }
            other => other.is_admin(),
        }
    }

    /// The teams that a name stands for. `-` is the actor's own.
    pub fn teams_named(&self, name: &str) -> Result<Teams> {
        let own = match self {
            _ if name != "-" => return Ok(name.into()),
            Self::Token(token, _) => &token.teams,
            Self::Person(person) => &person.teams,
            Self::Ci(job) => &job.teams,
            Self::System(_) => return Ok(Teams::org()),
        };
        let mut own = own.iter().filter(|team| *team != ORG);
        match (own.next(), own.next()) {
            (None, _) => Ok(Teams::org()),
            (Some(team), None) if team != EVERY_TEAM => Ok(team.as_str().into()),
            _ => Err(Error::malformed(
                "this credential is for several teams; name one, as with `--team`",
            )),
        }
    }

    pub fn require_admin(&self) -> Result<()> {
        require(self.is_admin(), || "only an admin may do this".into())
    }

    pub fn require_auditor(&self) -> Result<()> {
        require(self.audits(), || {
            "only an admin or an auditor may see this".into()
        })
    }

    /// Whether it sees the inventory, or its teams' part of it.
    pub fn oversees(&self, catalog: &Catalog) -> bool {
        self.audits() || self.approves_any(catalog)
    }

    pub fn require_overseer(&self, catalog: &Catalog) -> Result<()> {
        require(self.oversees(catalog), || {
            "only an admin, an auditor or an approver may see this".into()
        })
    }

    pub fn require_reader(&self, team: &str) -> Result<()> {
        require(self.reads(team), || {
            format!("this credential is not for the team `{team}`")
        })
    }

    pub fn require_reporter(&self, team: &str) -> Result<()> {
        require(self.reports(team), || {
            format!("this needs a member of `{team}`, or a token for it with the scope `report`")
        })
    }

    pub fn require_approver(&self, team: &str) -> Result<()> {
        require(self.approves(team), || {
            format!("only an admin or an approver for `{team}` may do this")
        })
    }
}

fn require(is_allowed: bool, refusal: impl FnOnce() -> String) -> Result<()> {
    if is_allowed {
        Ok(())
    } else {
        Err(Error::forbidden(refusal()))
    }
}

/// A CI job that has shown its ID token.
#[derive(Debug)]
pub struct CiJob {
    /// `host/owner/name`
    pub repository: String,
    pub teams: BTreeSet<String>,
    pub is_pull_request: bool,
}
