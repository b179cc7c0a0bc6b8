//! Whom the two-person rule holds responsible. A principal is a person's id or, for a token that no
//! person made, its own.

use std::collections::BTreeSet;

use crate::store::Catalog;

/// A principal, and the admins who have had a link that sets their password.
pub fn who_can_act_as(catalog: &Catalog, principal: i64) -> BTreeSet<i64> {
    let person = catalog.people.get(&principal);
    let mut principals = person
        .map(|person| person.invited_by.clone())
        .unwrap_or_default();
    principals.insert(principal);
    principals
}

/// Whether the two-person rule must take two principals for one.
pub fn could_be_one(catalog: &Catalog, a: i64, b: i64) -> bool {
    a == b
        || (catalog.settings().second_person
            && !who_can_act_as(catalog, a).is_disjoint(&who_can_act_as(catalog, b)))
}
