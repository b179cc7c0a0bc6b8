//! Credentials for remote servers. Each comes from the examiner's own environment with the one address
//! that it is for, so that no release can name a variable and have it sent somewhere.

use anyhow::Context;
use reqwest::header::{HeaderName, HeaderValue};
use url::Url;

const PREFIX: &str = "MCPOLICY_CREDENTIAL_";

pub struct Credential {
    pub address: Url,
    pub header: HeaderName,
    pub value: HeaderValue,
}

impl Credential {
    fn read(text: &str) -> Option<Self> {
        let (address, header) = text.trim().split_once(' ')?;
        let (name, value) = header
            .split_once(':')
            .filter(|(_, value)| !value.trim().is_empty())?;
        let mut value = HeaderValue::try_from(value.trim()).ok()?;
        value.set_sensitive(true);
        Some(Self {
            address: address.parse().ok()?,
            header: name.trim().parse().ok()?,
            value,
        })
    }

    /// Without a scheme such as `Bearer`.
    pub fn secret(&self) -> &str {
        self.value
            .to_str()
            .unwrap_or_default()
            .rsplit(' ')
            .next()
            .unwrap_or_default()
    }
}

pub fn from_environment() -> anyhow::Result<Vec<Credential>> {
    let mut credentials = Vec::new();
    for (name, value) in std::env::vars_os() {
        if name.to_string_lossy().starts_with(PREFIX) && !value.is_empty() {
            let credential = value
                .to_str()
                .filter(|it| it.is_ascii())
                .and_then(Credential::read);
            credentials.push(credential.with_context(|| {
                format!(
                    "write {} as `https://mcp.example.com/mcp Authorization: Bearer TOKEN`",
                    name.display()
                )
            })?);
        }
    }
    Ok(credentials)
}
