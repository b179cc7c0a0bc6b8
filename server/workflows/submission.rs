//! Asking the indexes about what a change would request or approve, before it is committed.

use super::watch;
use crate::app::App;
use crate::change::{Actor, Change};
use crate::commit::{Committed, Outcome};
use crate::error::Result;
use crate::supply::lookup::{Lookups, Purpose};
use crate::supply::verification::{advancing, hold};

/// Commits a use case that may request or approve releases. It is tried out first, so that the
/// indexes are asked only about what the actor may submit, and never while the database is locked.
pub async fn commit<T>(
    app: &App,
    actor: &Actor,
    accept_young: bool,
    use_case: impl Fn(&mut Change) -> Result<T>,
) -> Result<Outcome<Committed<T>>> {
    let mut lookups = Lookups::default();
    if app.replica.last_known().has_index() {
        app.replica.refresh().await?;
        let served = app.replica.last_known();
        let mut trial = Change::new(&served, actor);
        use_case(&mut trial)?;
        lookups = Lookups::of(
            &app.outbound,
            &served,
            advancing(&trial).iter().map(|record| record.resolution()),
            Purpose::Review,
        )
        .await;
    }
    let checked = |change: &mut Change| {
        let value = use_case(change)?;
        advancing(change)
            .iter()
            .try_for_each(|record| hold(change, record, &lookups, accept_young))
            .map(|()| value)
    };
    let committed = app.replica.change(actor, checked).await?;
    watch::hasten_advisories(app).await;
    Ok(committed)
}
