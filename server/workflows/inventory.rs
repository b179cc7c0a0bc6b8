//! An admin's step on a repository or device: first its audit event, and then the step itself.

use mcpolicy_policy::inventory::Kind;

use crate::app::App;
use crate::change::Actor;
use crate::commit::Committed;
use crate::error::Result;
use crate::inventory::upkeep::Step;

pub async fn take_step(
    app: &App,
    actor: &Actor,
    kind: Kind,
    name: &str,
    step: Step,
    reason: &str,
) -> Result<Committed<()>> {
    actor.require_admin()?;
    let inventory = app.inventory().await?;
    let reporter = inventory.find(actor, kind, name)?;
    let done = app
        .replica
        .change_at_once(actor, |change| step.record(change, reporter, reason))
        .await?;
    step.take(&app.database, reporter).await?;
    Ok(done)
}
