//! `mcpolicy deploy`

use anyhow::{Context, anyhow, bail};
use mcpolicy_policy::clients::Client;
use mcpolicy_policy::judge::forbidden_definitions;
use mcpolicy_policy::text::secret;

use crate::check_in::CheckIn;
use crate::machine::{self, Deployed, Machine, Receipt, Slot};
use crate::snapshot::{PolicySource, Verified};
use crate::text_file::TextFile;
use crate::{Outcome, count, tell};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    machine: Machine,
    /// Say what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    check_in: CheckIn,
    #[command(flatten)]
    source: PolicySource,
}

/// A checked file, ready to be put in place.
struct Step {
    slot: Slot,
    /// None if the file is right as it is.
    text: Option<String>,
    deployed: Deployed,
    /// The old file, if something in it that we did not write gives way.
    original: Option<String>,
    /// What becomes of what others wrote under our keys.
    notes: Vec<String>,
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let mut policy = args.source.load(&[])?;
    let _turn = (!args.dry_run)
        .then(|| args.machine.wait_for_turn())
        .transpose()?;
    let receipt = args.machine.receipt()?;
    if let Some(why) = &receipt.damage {
        // It must not hold back a revocation.
        tell("warning", &format!("{why}, so this run starts a new one"));
    }
    if receipt.require_no_newer_than(&policy.version).is_err() {
        // Another run may have fetched later, and taken its turn first.
        policy = args.source.load(&[])?;
        receipt.require_no_newer_than(&policy.version)?;
    }
    let allowlist = &policy.allowlist;
    let mut run = Run {
        args,
        policy: &policy,
        receipt,
        lines: Vec::new(),
        failures: 0,
    };
    for (client, slots) in args.machine.clients(Some(&allowlist.settings)) {
        run.deploy(client, slots);
    }
    run.lines.push(format!(
        "policy of `{}` at revision {}, in {} mode",
        allowlist.team,
        allowlist.revision,
        allowlist.mode.as_str()
    ));
    crate::print_lines(&run.lines)?;
    if !args.dry_run && (args.check_in.report || args.machine.is_this_one()) {
        run.check_in();
    }
    if run.failures > 0 {
        bail!("{} kept the old file", count(run.failures, "client"));
    }
    // The rest is in place, since it may hold a revocation.
    if let Some(why) = allowlist.settings.locks.need_upgrade() {
        bail!(why);
    }
    Ok(Outcome::Clean)
}

struct Run<'a> {
    args: &'a Args,
    policy: &'a Verified,
    receipt: Receipt,
    lines: Vec<String>,
    failures: usize,
}

impl Run<'_> {
    /// One client's trouble must not hold back another's revocation.
    fn deploy(&mut self, client: &Client, slots: Vec<Slot>) {
        let (id, allowlist) = (client.id, &self.policy.allowlist);
        let os = self.args.machine.os();
        if client
            .policy_files
            .iter()
            .all(|file| file.paths.on(os).is_none())
        {
            let page = format!("{}/teams/{}", allowlist.service_url, allowlist.team);
            self.lines
                .push(format!("{id}: no file carries its policy here; see {page}"));
            return;
        }
        if let Err(error) = self.install(id, slots) {
            self.failures += 1;
            tell("error", &format!("{id}: {error:#}"));
        }
        for (grant, why) in client.left_out(allowlist) {
            let (alias, release) = (&grant.release.alias, grant.release.id);
            self.lines.push(format!(
                "{id}: left out `{alias}` (release {release}): {why}"
            ));
        }
        for (grant, why) in client.narrowed(allowlist) {
            self.lines.push(format!(
                "{id}: left out some choices of `{}`: {why}",
                grant.release.alias
            ));
        }
    }

    /// All files are checked first, and the main one goes in last, since it may rely on the others.
    fn install(&mut self, client: &str, slots: Vec<Slot>) -> anyhow::Result<()> {
        let mut steps = Vec::new();
        for slot in slots.into_iter().rev() {
            steps.extend(plan(slot, self.args, self.policy, &self.receipt)?);
        }
        for step in steps {
            if !self.args.dry_run {
                step.take(&self.args.machine, &mut self.receipt)?;
            }
            let (verb, path) = (step.verb(self.args.dry_run), step.slot.path.display());
            self.lines.push(format!("{client}: {verb} {path}"));
            let notes = step.notes.iter();
            self.lines
                .extend(notes.map(|note| format!("{client}: note: {note}")));
        }
        Ok(())
    }

    /// A file that was left out, or could not be replaced, keeps the device at its older revision.
    fn check_in(&self) {
        let Args {
            machine,
            check_in,
            source,
            ..
        } = self.args;
        let deployed = if self.failures == 0 && !machine.is_narrowed() {
            Some(self.policy.version.deployed())
        } else {
            crate::doctor::revision_in_force(machine, &self.receipt, self.policy)
        };
        check_in.send(&source.address, machine, &self.policy.allowlist, deployed);
    }
}

fn plan(
    slot: Slot,
    args: &Args,
    policy: &Verified,
    receipt: &Receipt,
) -> anyhow::Result<Option<Step>> {
    let shown = || format!("`{}`", slot.path.display());
    let document = slot.file.document(&policy.allowlist, args.machine.os());
    let existing = TextFile::read_if_present(&slot.path).with_context(shown)?;
    let earlier = receipt
        .files
        .get(slot.name)
        .map_or(&[][..], |deployed| &deployed.added);
    if slot.file.is_optional && document.is_empty() && (existing.is_none() || earlier.is_empty()) {
        return Ok(None);
    }
    let old = existing.as_ref().map_or("", |file| &file.text);
    let ours: Vec<_> = earlier.iter().chain([&document]).collect();
    let forbidden = forbidden_definitions(&policy.allowlist, slot.file, old, &ours);
    let parts = forbidden.iter().map(|it| it.part.clone());
    let to_remove: Vec<_> = earlier.iter().cloned().chain(parts).collect();
    let new = slot
        .file
        .install(old, &to_remove, &document)
        .map_err(|why| anyhow!(why))
        .with_context(shown)?;
    let is_same = slot.file.check(old).is_ok() && slot.file.read(old) == slot.file.read(&new.text);
    let copy = args.machine.copy_of(&slot);
    let replaced = new.replaced.iter().map(|key| {
        format!(
            "this replaces what others wrote under `{key}`; the old file goes to {}",
            copy.display()
        )
    });
    let kept = new
        .kept
        .iter()
        .map(|key| format!("what others wrote under `{key}` stays in force"));
    let removed = forbidden.iter().map(|it| {
        let (name, rule, copy) = (secret::mask(&it.name), it.rule.id(), copy.display());
        format!("this removes the server `{name}` ({rule}), which others defined; the old file goes to {copy}")
    });
    let notes = replaced.chain(removed).chain(kept).collect();
    let original = (!new.replaced.is_empty() || !forbidden.is_empty()).then(|| old.to_owned());
    let is_sound = existing.is_some_and(|file| file.mark.is_none())
        && machine::access_problem(&slot.path).is_none();
    let deployed = Deployed {
        team: policy.allowlist.team.clone(),
        version: policy.version.clone(),
        document,
        added: vec![new.added],
    };
    Ok(Some(Step {
        text: (!is_same || !is_sound).then_some(new.text),
        slot,
        deployed,
        original,
        notes,
    }))
}

impl Step {
    fn verb(&self, is_dry_run: bool) -> &'static str {
        match (&self.text, is_dry_run) {
            (None, _) => "unchanged",
            (Some(_), true) => "would write",
            (Some(_), false) => "wrote",
        }
    }

    fn take(&self, machine: &Machine, receipt: &mut Receipt) -> anyhow::Result<()> {
        if let Some(text) = &self.text {
            if let Some(original) = &self.original {
                machine.keep_copy(&self.slot, original)?;
            }
            // Noted first, so that the next run can take it back even if this one is cut off.
            let earlier = receipt
                .files
                .entry(self.slot.name.into())
                .or_insert_with(|| Deployed {
                    added: Vec::new(),
                    ..self.deployed.clone()
                });
            earlier
                .added
                .retain(|added| !self.deployed.added.contains(added));
            earlier.added.extend(self.deployed.added.iter().cloned());
            machine.save(receipt)?;
            machine::install(&self.slot.path, text.as_bytes())?;
        }
        receipt
            .files
            .insert(self.slot.name.into(), self.deployed.clone());
        machine.save(receipt)
    }
}
