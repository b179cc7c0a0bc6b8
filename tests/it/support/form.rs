//! A form as a browser holds it, with the values that its page gave.

use super::browser::between;

#[derive(Clone)]
pub struct Form {
    pub address: String,
    pub fields: Vec<(String, String)>,
}

fn unescaped(text: &str) -> String {
    let entities = [
        ("&#34;", "\""),
        ("&#39;", "'"),
        ("&#60;", "<"),
        ("&#62;", ">"),
        ("&#38;", "&"),
    ];
    entities
        .iter()
        .fold(text.into(), |text, (entity, c)| text.replace(entity, c))
}

/// The name and value that an element sends, given the text from just after its `<`.
fn sent_by(element: &str) -> Option<(String, String)> {
    let (tag, inside) = element.split_once('>')?;
    let attribute = |tag, name: &str| between(tag, &format!(" {name}=\""), "\"");
    let value = match tag.split(' ').next()? {
        "input" if tag.contains("type=\"checkbox\"") && !tag.ends_with(" checked") => return None,
        "input" => attribute(tag, "value").unwrap_or("on"),
        "textarea" => inside.split('<').next()?.strip_prefix('\n')?,
        "select" => {
            let options = || {
                inside
                    .split("</select>")
                    .take(1)
                    .flat_map(|it| it.split("<option").skip(1))
            };
            let selected = options().find(|option| option.contains(" selected>"));
            attribute(selected.or(options().next())?, "value")?
        }
        _ => return None,
    };
    Some((attribute(tag, "name")?.into(), unescaped(value)))
}

impl Form {
    #[track_caller]
    pub fn in_page(address: &str, page: &str, action: &str) -> Self {
        let mark = format!("name=\"do\" value=\"{action}\"");
        let mut forms = page
            .split("<form")
            .filter_map(|it| it.split("</form>").next());
        let form = forms.find(|form| form.contains(&mark));
        let form = form.unwrap_or_else(|| panic!("no form `{action}` in {page}"));
        let elements = form.match_indices('<').map(|(at, _)| &form[at + 1..]);
        Self {
            address: address.into(),
            fields: elements.filter_map(sent_by).collect(),
        }
    }

    /// A field's values, joined by commas.
    pub fn get(&self, name: &str) -> String {
        let values = self.fields.iter().filter(|it| it.0 == name);
        Vec::from_iter(values.map(|it| it.1.as_str())).join(",")
    }

    /// With a field filled in anew. An empty value unticks a box.
    pub fn set(mut self, name: &str, value: &str) -> Self {
        self.fields.retain(|it| it.0 != name);
        self.fields.push((name.into(), value.into()));
        self
    }
}
