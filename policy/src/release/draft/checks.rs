//! Checks that a command fixes the code that runs.

use super::{Reader, argument_field};
use crate::release::{Launch, address};
use crate::resolve::package::{Ecosystem, Package};
use crate::resolve::{Resolution, Taint, Target, index, variables};
use crate::text::template::{self};

impl Reader<'_, '_> {
    /// The field of the first argument, as the caller wrote them, that holds this text.
    fn field_of(&self, text: &str) -> String {
        let simple = |text: &str| text.to_ascii_lowercase().replace(['_', '.'], "-");
        let position = self
            .entry
            .argv
            .iter()
            .position(|word| simple(word.value).contains(&simple(text)));
        position.map_or("args".into(), argument_field)
    }

    pub(super) fn require_pins(&mut self, resolution: &Resolution) {
        for package in resolution
            .packages
            .iter()
            .filter(|package| package.exact.is_none())
        {
            let field = self.field_of(package.id.trim_start_matches("library/"));
            self.problem(
                &field,
                format!("`{package}` is not pinned; {}", pin_advice(package)),
            );
        }
        if let Some(source) = &resolution.floating {
            self.problem(
                &self.field_of(source),
                "this source is not pinned; name a full 40-digit commit hash or an exact version",
            );
        }
        if let Some(why) = resolution.mis_start {
            self.problem("args", format!("{why}; use `run -i --rm`"));
        }
        if resolution.target == Target::NOTHING {
            self.problem(
                "args",
                "the launcher is given nothing to run; add the package or image",
            );
        }
    }

    pub(super) fn place_parameters(&mut self, launch: &Launch, resolution: &Resolution) {
        for (at, word) in launch
            .argv()
            .iter()
            .enumerate()
            .filter(|(_, word)| word.contains('$'))
        {
            if template::shape(word).replace("${}", "").contains('$') {
                self.problem(
                    &argument_field(at),
                    "clients expand `$` in a command; use it only for a `${NAME}` parameter",
                );
            } else if !resolution.open.contains(&at) {
                let places = "an argument after the package or image, a mount's source, or `env`";
                self.problem(
                    &argument_field(at),
                    format!("a variable here would let the user choose what runs; it may stand only in {places}"),
                );
            }
        }
    }

    pub(super) fn check_sources(
        &mut self,
        launch: &Launch,
        resolution: &Resolution,
        trusted_indexes: &[String],
    ) {
        for (name, _) in launch
            .values()
            .iter()
            .filter(|(_, value)| template::has_reference(value))
        {
            // A config may point a reference at any variable, so the value is judged as the worst
            // that it could be.
            if matches!(
                variables::effect(name, "${X}", resolution.fetcher),
                Some(variables::Effect::Code)
            ) {
                self.problem(
                    &format!("env.{name}"),
                    "this variable chooses code, so its value must be fixed text",
                );
            }
        }
        for taint in &resolution.taints {
            if let Taint::Index { by, url } = taint
                && !index::is_trusted(trusted_indexes, url)
            {
                let field = if launch.values().contains_key(by) {
                    format!("env.{by}")
                } else {
                    self.field_of(by)
                };
                self.problem(
                    &field,
                    format!(
                        "the index `{url}` is not trusted; remove it, or add it to the trusted indexes in the settings"
                    ),
                );
            }
        }
        if let Target::Remote(endpoint) = &resolution.target
            && !template::has_reference(&endpoint.url)
            && let Err(message) = url::Url::parse(&endpoint.url)
                .map_err(|e| e.to_string())
                .and_then(|url| address::require_tls(&url))
        {
            self.problem(
                &self.field_of(&endpoint.url),
                format!("the bridge's target is refused: {message}"),
            );
        }
    }
}

fn pin_advice(Package { ecosystem, id, .. }: &Package) -> String {
    match ecosystem {
        Ecosystem::Oci => format!("a tag can move, so write the digest, as in `{id}@sha256:…`"),
        Ecosystem::Pypi => format!("write an exact version, as in `{id}==1.2.3`"),
        Ecosystem::Go => format!("write an exact version, as in `{id}@v1.2.3`"),
        Ecosystem::Npm | Ecosystem::Nuget => format!("write an exact version, as in `{id}@1.2.3`"),
    }
}
