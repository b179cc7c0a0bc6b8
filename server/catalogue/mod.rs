//! The use cases that decide what may run: releases, servers, teams, blocks, exemptions and the
//! settings.

pub mod alerts;
pub mod allowlists;
pub mod blocks;
pub mod exemptions;
pub mod releases;
pub mod servers;
pub mod settings;
pub mod shared_secrets;
pub mod teams;
