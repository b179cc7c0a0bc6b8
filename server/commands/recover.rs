//! `mcpolicy recover`

use std::net::ToSocketAddrs;

use anyhow::{Context, ensure};

use super::config::{AddressConfig, DatabaseConfig};
use crate::access::people;
use crate::change::Actor;
use crate::commit::Replica;
use crate::store::model::{Action, Role};

#[derive(clap::Args)]
pub struct Args {
    /// Who gets the link; they are added or enabled if need be
    email: String,
    /// Keep their role instead of making them an admin
    #[arg(long)]
    keep_role: bool,
    #[command(flatten)]
    address: AddressConfig,
    #[command(flatten)]
    database: DatabaseConfig,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let listen = args
        .address
        .listen
        .to_socket_addrs()?
        .next()
        .context("`--listen` names no address")?;
    let public_url = args.address.public_url(listen);
    let database = args.database.open_existing().await?;
    let replica = Replica::open(database.clone(), &public_url).await?;
    ensure!(
        !replica.last_known().teams.is_empty(),
        "this database is empty; `mcpolicy serve` prints a set-up link for it"
    );
    let role = if args.keep_role {
        Role::Member
    } else {
        Role::Admin
    };
    let actor = Actor::System("`mcpolicy recover` on the server");
    let person = replica
        .change_at_once(&actor, |change| {
            people::recover(change, &args.email, role, Action::PersonRecovered)
        })
        .await?
        .value;
    let link = people::invitation(&database.pool, &public_url, &person).await?;
    database.close().await;
    println!(
        "{} is {}, and can set a password at {link}",
        person.email,
        people::standing(&person)
    );
    Ok(())
}
