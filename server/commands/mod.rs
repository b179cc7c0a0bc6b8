//! The commands that run where the database is, and the jobs that `serve` keeps running.

mod backup;
mod carry_over;
mod config;
mod demo;
mod demo_examinations;
mod jobs;
mod recover;
mod restore;
mod serve;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the service
    Serve(config::ServeConfig),
    /// Make someone an admin and print a link that sets their password; run it on the server
    Recover(recover::Args),
    /// Write the whole database into one file
    Backup(backup::Args),
    /// Fill a database from a backup, all or not at all
    Restore(restore::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        actix_web::rt::System::new().block_on(async {
            match self {
                Self::Serve(config) => serve::run(config).await,
                Self::Recover(args) => recover::run(args).await,
                Self::Backup(args) => backup::run(args).await,
                Self::Restore(args) => restore::run(args).await,
            }
        })
    }
}
