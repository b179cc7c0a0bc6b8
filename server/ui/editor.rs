//! One server as the form for adding it holds it.

use mcpolicy_policy::release::{Choices, Problem, freeze, thaw};
use mcpolicy_policy::snippet;
use mcpolicy_policy::text::command_line;
use serde_json::{Map, Value as Json, json};

use super::form::Fields;
use super::visit::Visit;
use crate::error::Result;
use crate::runtime::clock::Time;
use crate::supply::review::{Review, SERVERS};

/// One server as the form holds it.
pub struct Editor {
    pub alias: String,
    pub title: String,
    pub description: String,
    /// Its name in the registry that it came from.
    pub name: String,
    /// A command line or a URL.
    pub launch: String,
    /// The time at which it is frozen, which `launch` then leaves out.
    pub frozen_at: String,
    /// Variables or headers, one `NAME=value` a line.
    pub values: String,
    /// One group a line.
    pub optional_args: String,
    /// One `NAME=a b` or `NAME=*` a line.
    pub choices: String,
    /// Every other key, as JSON.
    pub more: String,
}

impl Editor {
    pub fn of(
        Review {
            alias,
            entry,
            draft,
            ..
        }: &Review,
    ) -> Self {
        let launch = &draft.spec.launch;
        let mut more = draft
            .spec
            .to_entry()
            .as_object()
            .cloned()
            .unwrap_or_default();
        let fits_a_line = launch
            .values()
            .values()
            .all(|value| !value.contains('\n') && value.trim() == value);
        more.retain(|key, value| match key.as_str() {
            "command" | "args" | "url" | "optionalArgs" | "values" => false,
            "env" | "headers" => !fits_a_line,
            "type" => *value != "http" || launch.url().is_some_and(|url| url.ends_with("/sse")),
            _ => true,
        });
        let values = launch
            .values()
            .iter()
            .filter(|_| fits_a_line)
            .map(|(name, value)| format!("{name}={value}\n"))
            .collect();
        let Choices {
            optional_args,
            lists,
            any,
            pasted_url,
        } = &draft.spec.choices;
        let lists = lists
            .iter()
            .map(|(name, list)| format!("{name}={}\n", command_line(list)));
        let more = if more.is_empty() {
            String::new()
        } else {
            format!("{:#}", Json::from(more))
        };
        let [title, description, name] = ["title", "description", "name"]
            .map(|key| entry[key].as_str().unwrap_or_default().into());
        // One that was frozen in another spelling would not come back the same.
        let is_ours =
            |time: &i64| freeze(&thaw(launch.argv()), *time).is_some_and(|it| it == launch.argv());
        let frozen_at = draft.resolution.frozen_at().filter(is_ours);
        let line = if frozen_at.is_some() {
            launch.short_line()
        } else {
            launch.line()
        };
        Self {
            frozen_at: frozen_at.map(|it| Time(it).to_string()).unwrap_or_default(),
            alias: alias.clone(),
            title,
            description,
            name,
            launch: pasted_url.clone().unwrap_or(line),
            values,
            optional_args: optional_args
                .iter()
                .map(|group| command_line(group) + "\n")
                .collect(),
            choices: lists
                .chain(any.iter().map(|name| format!("{name}=*\n")))
                .collect(),
            more,
        }
    }

    /// The servers of a posted form, without those whose launch was emptied.
    pub fn all(posted: &Fields) -> Vec<Self> {
        let editor = |at: usize| {
            let field = |name: &str| posted.text(&format!("{name}-{at}"));
            Self {
                alias: field("alias"),
                title: field("title"),
                description: field("description"),
                name: field("name"),
                launch: field("launch"),
                frozen_at: field("frozen-at"),
                values: field("values"),
                optional_args: field("optional-args"),
                choices: field("choices"),
                more: field("more"),
            }
        };
        (0..SERVERS)
            .map(editor)
            .filter(|editor| !editor.launch.is_empty())
            .collect()
    }

    /// One that cannot be frozen yet, such as `@latest`, is left to the review.
    fn words(&self) -> Result<Vec<String>, Problem> {
        let words = snippet::words(&self.launch).map_err(|why| Problem::new("command", why))?;
        if self.frozen_at.is_empty() {
            return Ok(words);
        }
        let time: Time = self
            .frozen_at
            .parse()
            .map_err(|why: &str| Problem::new("frozen-at", why))?;
        let variables = words.iter().take_while(|it| it.contains('=')).count();
        Ok(
            freeze(&words[variables..], time.0).map_or(words.clone(), |frozen| {
                [&words[..variables], &frozen].concat()
            }),
        )
    }

    fn entry(&self) -> Result<Json, Problem> {
        let problem = |field: &str, message: String| Problem {
            field: field.into(),
            message,
        };
        let is_url = self
            .launch
            .split_whitespace()
            .next()
            .is_some_and(|word| word.contains("://"));
        let mut entry = match is_url {
            true => json!({ "url": self.launch, "headers": {} }),
            false => snippet::entry_of(&self.words()?),
        };
        let group = if is_url { "headers" } else { "env" };
        for line in self.values.lines().filter(|line| !line.trim().is_empty()) {
            let separators: &[char] = if is_url { &['=', ':'] } else { &['='] };
            let (name, value) = line
                .split_once(separators)
                .ok_or_else(|| problem(group, "write one `NAME=value` on each line".into()))?;
            if entry[group].get(name.trim()).is_some() {
                return Err(problem(group, "a name is given twice; keep one".into()));
            }
            entry[group][name.trim()] = value.trim().into();
        }
        self.add_choices(&mut entry)?;
        let more: Map<String, Json> = crate::runtime::input::read(self.more.as_bytes())
            .map_err(|error| problem("more", error.detail))?;
        for (key, value) in more {
            if entry.get(&key).is_some_and(|own| *own != json!({})) {
                return Err(problem(
                    "more",
                    format!("`{key}` is also given above; keep one"),
                ));
            }
            entry[key] = value;
        }
        for (key, text) in [
            ("title", &self.title),
            ("description", &self.description),
            ("name", &self.name),
        ] {
            entry[key] = text.as_str().into();
        }
        Ok(entry)
    }

    fn add_choices(&self, entry: &mut Json) -> Result<(), Problem> {
        let lines = |text: &str| {
            Vec::from_iter(
                text.lines()
                    .filter(|it| !it.trim().is_empty())
                    .map(str::to_owned),
            )
        };
        let groups = lines(&self.optional_args)
            .into_iter()
            .map(|line| snippet::words(&line));
        let groups: Vec<_> = groups
            .collect::<Result<_, _>>()
            .map_err(|why| Problem::new("optionalArgs", why))?;
        if !groups.is_empty() {
            entry["optionalArgs"] = json!(groups);
        }
        for line in lines(&self.choices) {
            let read = line
                .split_once('=')
                .and_then(|(name, list)| Some((name.trim(), snippet::words(list).ok()?)));
            let (name, list) = read
                .filter(|(name, _)| entry["values"].get(name).is_none())
                .ok_or_else(|| {
                    Problem::new(
                        "values",
                        "write each name once, on a line such as `REGION=eu us` or `PROFILE=*`",
                    )
                })?;
            if list.iter().any(|value| value.ends_with(',')) {
                return Err(Problem::new(
                    "values",
                    "set values apart by spaces, not by commas",
                ));
            }
            entry["values"][name] = if list == ["*"] {
                json!("*")
            } else {
                json!(list)
            };
        }
        Ok(())
    }

    pub fn review(&self, v: &Visit) -> Result<Review, Problem> {
        Ok(Review {
            wants_freezing: !self.frozen_at.is_empty(),
            ..Review::new(&v.served, self.alias.clone(), self.entry()?)
        })
    }
}
