//! Password sign-in.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Arc;

use actix_web::http::StatusCode;
use actix_web::web;
use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use tokio::sync::Semaphore;

use crate::error::{Error, Result};
use crate::runtime::secret::Secret;
use crate::store::Catalog;
use crate::store::model::Person;

const fn per_minute(attempts: u32) -> Quota {
    Quota::per_minute(NonZeroU32::MIN.saturating_add(attempts - 1))
}

pub struct Passwords {
    by_address: DefaultKeyedRateLimiter<IpAddr>,
    by_address_and_email: DefaultKeyedRateLimiter<(IpAddr, String)>,
    /// Looser than the limit for one address, so that one stranger cannot lock a person out.
    by_email: DefaultKeyedRateLimiter<String>,
    /// One hash at a time, so that guessing cannot starve the checks.
    hashing: Semaphore,
}

impl Default for Passwords {
    fn default() -> Self {
        Self {
            by_address: RateLimiter::keyed(per_minute(60)),
            by_address_and_email: RateLimiter::keyed(per_minute(8)),
            by_email: RateLimiter::keyed(per_minute(30)),
            hashing: Semaphore::new(1),
        }
    }
}

fn too_many() -> Error {
    Error::new(
        StatusCode::TOO_MANY_REQUESTS,
        "too many attempts; wait a minute and try again",
    )
}

impl Passwords {
    /// Counts an attempt to sign in, by any means.
    pub fn admit(&self, address: IpAddr) -> Result<()> {
        self.by_address.check_key(&address).map_err(|_| too_many())
    }

    async fn in_turn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let turn =
            tokio::time::timeout(std::time::Duration::from_secs(10), self.hashing.acquire()).await;
        let _turn = turn.map_err(|_| too_many())?;
        Ok(web::block(work).await?)
    }

    pub async fn hash(&self, password: &str) -> Result<Secret> {
        if !(12..=256).contains(&password.chars().count()) {
            return Err(Error::invalid(
                "password",
                "choose a password of 12 to 256 characters",
            ));
        }
        let password = password.to_owned();
        let hash = self.in_turn(move || {
            Argon2::default()
                .hash_password(password.as_bytes())
                .map(|hash| hash.to_string())
        });
        hash.await?.map(Secret::new).map_err(Error::internal)
    }

    pub async fn verify(
        &self,
        catalog: &Catalog,
        address: IpAddr,
        email: &str,
        password: &str,
    ) -> Result<Arc<Person>> {
        let email = email.trim().to_lowercase();
        self.admit(address)?;
        self.by_address_and_email
            .check_key(&(address, crate::runtime::keys::hash(&email)))
            .map_err(|_| too_many())?;
        self.by_email
            .check_key(&crate::runtime::keys::hash(&email))
            .map_err(|_| too_many())?;
        let person = catalog
            .person_by_email(&email)
            .filter(|person| !person.disabled);
        let (stored, password) = (
            person.and_then(|person| person.secret.clone()),
            password.to_owned(),
        );
        let is_right = self.in_turn(move || {
            match stored.and_then(|stored| PasswordHash::new(stored.expose()).ok()) {
                Some(hash) => Argon2::default()
                    .verify_password(password.as_bytes(), &hash)
                    .is_ok(),
                None => {
                    // An unknown address takes as long as a known one.
                    let _ = Argon2::default().hash_password(password.as_bytes());
                    false
                }
            }
        });
        let is_right = is_right.await?;
        match person.filter(|_| is_right) {
            None => Err(Error::unauthenticated(
                "the email address or the password is wrong",
            )),
            Some(person) if catalog.must_use_sso(person) => Err(Error::unauthenticated(
                "this account uses single sign-on, so its password no longer works",
            )),
            Some(person) => Ok(person.clone()),
        }
    }

    pub fn forget_old_attempts(&self) {
        self.by_address.retain_recent();
        self.by_address_and_email.retain_recent();
        self.by_email.retain_recent();
    }
}
