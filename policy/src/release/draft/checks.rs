//! Checks that a command fixes the code that runs.

use super::{Reader, argument_field};
use crate::release::{Launch, Pin, Spec, address};
use crate::resolve::package::{Ecosystem, Package};
use crate::resolve::without_substitutions;
use crate::resolve::{Resolution, Shell, Taint, Target, folders, index, split_line, variables};
use crate::text::template::{self, Reference, Spelling};

impl Reader<'_, '_> {
    pub(super) fn check(
        &mut self,
        spec: &Spec,
        resolution: &Resolution,
        trusted_indexes: &[String],
    ) {
        let spellings = spec.spellings();
        if spec.choices.widen() {
            self.check_choices(spec, &spellings);
        }
        self.check_urls(spec, &spellings);
        if spec.launch.argv().is_empty() && spec.header_helper.is_none() {
            return;
        }
        self.require_pins(resolution);
        self.check_sources(&spec.launch, resolution, trusted_indexes);
        self.place_parameters(&spellings[0], resolution);
        for spelling in &spellings[1..] {
            let resolution = spelling.resolve();
            self.check_sources(&spec.launch, &resolution, trusted_indexes);
            self.place_parameters(spelling, &resolution);
        }
    }
    /// The field of the first argument, as the caller wrote them, that holds this text.
    fn field_of(&self, text: &str) -> String {
        let simple = |text: &str| text.to_ascii_lowercase().replace(['_', '.'], "-");
        let holds_it = |at: &usize| simple(self.entry.argv[*at].value).contains(&simple(text));
        // The command comes last, since `npx` holds the name of the package `x`.
        let words = self.entry.argv.len();
        let position = (1..words).chain(0..words.min(1)).find(holds_it);
        position.map_or("args".into(), argument_field)
    }

    fn require_pins(&mut self, resolution: &Resolution) {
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

    fn place_parameters(&mut self, launch: &Launch, resolution: &Resolution) {
        let is_command = Pin::of(resolution) == Pin::Command;
        let is_folder = |it: &Reference| folders::is_home(it.name) || folders::is_plugins(it.name);
        let words = launch.argv().iter().enumerate();
        for (at, word) in words.filter(|(_, word)| word.contains('$')) {
            if resolution.shell_lines.contains(word) {
                self.check_shell_line(&argument_field(at), word, is_folder);
            } else if template::shape(word).replace("${}", "").contains('$') {
                self.problem(
                    &argument_field(at),
                    "clients expand `$` in a command; use it only for a `${NAME}` parameter",
                );
            } else if !(resolution.open.contains(&at)
                || is_command && template::references(word).all(|it| is_folder(&it)))
            {
                let places = "an argument after the package or image, a mount's source, or `env`";
                self.problem(
                    &argument_field(at),
                    format!("a variable here would let the user choose what runs; it may stand only in {places}"),
                );
            }
        }
    }

    fn check_shell_line(
        &mut self,
        field: &str,
        line: &str,
        is_folder: impl Fn(&Reference) -> bool,
    ) {
        let is_clients = |it: Reference| {
            it.spelling != Spelling::Bare && !(is_folder(&it) && it.default.is_none())
        };
        let commands = split_line(&without_substitutions(line), Shell::Posix);
        let is_program = |word: &&String| !word.contains('=') && *word != "exec";
        let mut programs = commands
            .iter()
            .filter_map(|words| words.iter().find(is_program));
        let is_left_open =
            |program: &String| template::references(program).any(|it| !is_folder(&it));
        if template::references(line).any(is_clients) || programs.any(is_left_open) {
            self.problem(field, "a variable here would let the user choose what runs; in a shell line, write `$NAME`, and not for a program");
        }
    }

    fn check_sources(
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
            && launch.url().is_none()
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
