//! One copy of each distinct sighting. Most entries are pulled configs, which are alike everywhere.

use std::collections::HashSet;
use std::sync::Arc;

use mcpolicy_policy::inventory::Sighting;

use super::Reporter;

#[derive(Default)]
pub struct SharedSightings {
    all: HashSet<Arc<Sighting>>,
    size_after_pruning: usize,
}

impl SharedSightings {
    pub fn share(&mut self, reporter: &mut Reporter) {
        for seen in &mut reporter.servers {
            match self.all.get(&seen.sighting) {
                Some(known) => seen.sighting = known.clone(),
                None => drop(self.all.insert(seen.sighting.clone())),
            }
        }
    }

    /// Drops those that no reporter has any more, once there are enough to be worth a pass.
    pub fn prune(&mut self) {
        if self.all.len() > self.size_after_pruning * 5 / 4 {
            self.all.retain(|it| Arc::strong_count(it) > 1);
            self.size_after_pruning = self.all.len();
        }
    }
}
