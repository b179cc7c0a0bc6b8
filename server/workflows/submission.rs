//! Asking the sources about what a change would request or approve, before it is committed.

use super::watch;
use crate::app::App;
use crate::change::{Actor, Change};
use crate::commit::{Committed, Outcome};
use crate::error::Result;
use crate::supply::verification::{Evidence, Waivers, to_verify};

/// Commits a use case that may request or approve releases. It is tried out first, so that the
/// sources are asked only about what the actor may submit, and never while the database is locked.
pub async fn commit<T>(
    app: &App,
    actor: &Actor,
    waivers: Waivers,
    use_case: impl Fn(&mut Change) -> Result<T>,
) -> Result<Outcome<Committed<T>>> {
    let mut evidence = Evidence::default();
    if !app.replica.last_known().sources.is_empty() {
        app.replica.refresh().await?;
        let served = app.replica.last_known();
        let mut trial = Change::new(&served, actor);
        use_case(&mut trial)?;
        evidence = Evidence::gather(&app.outbound, &served, &to_verify(&trial)).await;
    }
    let checked = |change: &mut Change| {
        let value = use_case(change)?;
        for record in to_verify(change) {
            evidence.verify(change, &record, waivers)?;
        }
        Ok(value)
    };
    let committed = app.replica.change(actor, checked).await?;
    watch::hasten_advisories(app).await;
    Ok(committed)
}
