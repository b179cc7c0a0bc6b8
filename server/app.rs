//! What all requests share.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use actix_web::HttpRequest;

use crate::access::issuers::Issuers;
use crate::access::password::Passwords;
use crate::commit::Replica;
use crate::error::{Error, Result};
use crate::inventory::{Inventory, Mirror};
use crate::runtime::metrics::Metrics;
use crate::runtime::outbound::Outbound;
use crate::store::database::Database;

/// It lives as long as the process, so handlers hold a plain `&'static App`.
pub struct App {
    pub replica: Replica,
    pub inventory: Mirror,
    pub database: Database,
    /// Whether this is a throw-away instance with example data.
    pub is_demo: bool,
    /// With no final slash.
    pub public_url: String,
    pub trusted_proxies: Vec<ipnet::IpNet>,
    pub passwords: Passwords,
    pub issuers: Issuers,
    pub outbound: Outbound,
    pub metrics: Metrics,
}

impl App {
    pub fn of(request: &HttpRequest) -> Result<&'static Self> {
        request
            .app_data::<&'static Self>()
            .copied()
            .ok_or_else(|| Error::internal("the app is not registered"))
    }

    pub async fn inventory(&self) -> Result<Arc<Inventory>> {
        self.inventory.read(&self.database.pool).await
    }

    /// The last address on the way here that is not a trusted proxy's. Anything before it, the
    /// client could have made up.
    pub fn client_address(&self, request: &HttpRequest) -> IpAddr {
        let mut client = request
            .peer_addr()
            .map_or(Ipv4Addr::UNSPECIFIED.into(), |peer| {
                peer.ip().to_canonical()
            });
        let forwarded = request
            .headers()
            .get_all("x-forwarded-for")
            .filter_map(|value| value.to_str().ok());
        for hop in forwarded
            .flat_map(|value| value.split(','))
            .rev()
            .map(str::trim)
        {
            let address = hop.parse().or_else(|_| {
                hop.parse::<std::net::SocketAddr>()
                    .map(|address| address.ip())
            });
            match address {
                Ok(address)
                    if self
                        .trusted_proxies
                        .iter()
                        .any(|proxy| proxy.contains(&client)) =>
                {
                    client = address
                }
                _ => break,
            }
        }
        client
    }
}
