//! Reads what only a remote server has: its URL, how it signs in, and a header helper.

use super::{Reader, is_label};
use crate::read::Role;
use crate::release::choices::Blank;
use crate::release::{Launch, OAuth, Spec, Transport, address};
use crate::text::{bounds, template};

impl Reader<'_, '_> {
    pub(super) fn remote(&mut self, url: &str, oauth: OAuth) -> Launch {
        let entry = self.entry;
        if !entry.env.is_empty() {
            self.problem("env", "a remote server has no environment; use `headers`");
        }
        let url = self.url(url);
        let transport = match entry.kind.map(|kind| kind.value) {
            Some("sse") => Transport::Sse,
            None if url.ends_with("/sse") => Transport::Sse,
            None | Some("http" | "streamable-http" | "streamableHttp" | "remote") => {
                Transport::Http
            }
            Some(_) => {
                self.problem("type", "the type of a remote server is `http` or `sse`");
                Transport::Http
            }
        };
        Launch::Remote {
            url,
            transport,
            oauth: self.oauth(oauth),
            headers: self.values("headers", &entry.headers),
        }
    }

    /// One with choices in its host or path is checked once those are known.
    fn url(&mut self, text: &str) -> String {
        let written = self.template("url", "", text.trim());
        let (base, query) = written.split_at(written.find('?').unwrap_or(written.len()));
        let url = if !template::has_reference(base) {
            address::canonical(&written).unwrap_or_else(|message| {
                self.problem("url", message);
                written.clone()
            })
        } else if address::lacks_path(base) {
            format!("{base}/{query}")
        } else {
            written.clone()
        };
        // A fragment is never sent, and may hold anything.
        self.pasted_url = Some(written).filter(|it| *it != url && !it.contains('#'));
        url
    }

    pub(super) fn check_urls(&mut self, spec: &Spec, spellings: &[Launch]) {
        let has_choice = |url: &str| url.split('?').take(1).any(template::has_reference);
        let has_list = spec
            .launch
            .parameters()
            .any(|it| spec.choices.lists.contains_key(it.name));
        if !spec
            .launch
            .url()
            .is_some_and(|url| has_list || has_choice(url))
        {
            return;
        }
        let is_open = |name: &str| spec.choices.any.contains(name);
        for spelling in spellings {
            let url = spelling.url().unwrap_or_default();
            let mut in_base = url.split('?').take(1).flat_map(template::references);
            let sample = spelling
                .url_with(Blank::sample)
                .filter(|_| in_base.all(|it| is_open(it.name)));
            let sample = sample.unwrap_or_else(|| url.into());
            let is_also_spelt = |canonical: &str| {
                spellings
                    .iter()
                    .any(|it| it.url_with(Blank::sample).as_deref() == Some(canonical))
            };
            match address::canonical(&sample) {
                Ok(canonical) if is_also_spelt(&canonical) => {}
                Ok(canonical) => return self.problem("url", format!("clients disagree on `{sample}`; spell the URL and its choices so that they give `{canonical}`")),
                Err(message) => return self.problem("url", message),
            }
        }
    }

    fn oauth(&mut self, mut oauth: OAuth) -> OAuth {
        oauth.client_id = oauth
            .client_id
            .map(|id| self.template("oauth", "client id", &id));
        oauth.client_secret = oauth
            .client_secret
            .map(|it| self.template("oauth", "client secret", &it));
        let is_fixed = |text: &String| is_label(text, 256) && !text.contains(['$', '{']);
        let is_reference = |text: &String| template::whole(text).is_some();
        if !oauth
            .client_id
            .iter()
            .all(|id| is_fixed(id) || is_reference(id))
            || !oauth.scopes.iter().all(is_fixed)
        {
            self.problem("oauth", "a scope is fixed text of up to 256 characters, and a client id is that or a reference");
        }
        if oauth
            .client_secret
            .take_if(|secret| !is_reference(secret))
            .is_some()
        {
            self.problem(
                "oauth",
                "write the client secret as a reference, such as `${NAME}`",
            );
        }
        oauth
    }

    pub(super) fn header_helper(&mut self, launch: &Launch) -> Option<String> {
        let member = self
            .entry
            .extra(Role::HeaderHelper)
            .find(|it| it.node.is_set())?;
        let line = member
            .node
            .as_str()
            .filter(|line| is_label(line, bounds::STRING_BYTES));
        let Some(line) = line.filter(|_| launch.url().is_some()) else {
            self.problem(
                &member.key,
                "a header helper is one command line, for a remote server",
            );
            return None;
        };
        let found = crate::text::secret::find("", line);
        // Its credential has been reported, and must not be passed on.
        found
            .into_iter()
            .all(|range| self.public.contains(&line[range]))
            .then(|| line.to_owned())
    }
}
