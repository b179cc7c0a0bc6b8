use serde_json::{Map, Value as Json};
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use super::{Edit, EditError, line_end};

/// Enough for `[mcp_servers.NAME.identity]`.
const SECTIONS: usize = 3;

pub(super) fn apply(text: &str, edits: &[Edit]) -> Result<String, EditError> {
    let mut document: DocumentMut = text
        .parse()
        .map_err(|e: toml_edit::TomlError| EditError::unreadable(e.message()))?;
    for edit in edits {
        match edit {
            Edit::Set(path, value) => match (path.split_last(), value) {
                (Some((key, parents)), _) => set(descend(&mut document, parents)?, key, value, 1),
                (None, Json::Object(members)) => {
                    update_table(document.as_table_mut(), members, SECTIONS)
                }
                (None, _) => {}
            },
            Edit::Rename(path, name) => {
                let Some((key, parents)) = path.split_last() else {
                    continue;
                };
                rename(descend(&mut document, parents)?, key, name);
            }
            Edit::Move(from, to) => {
                let Some(source) = document.remove(from) else {
                    continue;
                };
                let source = source
                    .into_table()
                    .map_err(|_| EditError::not_an_object(from))?;
                let target = descend(&mut document, to)?;
                for (key, item) in source
                    .iter()
                    .filter_map(|(key, _)| source.get_key_value(key))
                {
                    target.entry_format(key).or_insert(item.clone());
                }
            }
        }
    }
    // The library writes every line end as LF.
    Ok(document
        .to_string()
        .replace("\r\n", "\n")
        .replace('\n', line_end(text)))
}

pub(super) fn render(value: &Json) -> String {
    DocumentMut::from(
        value
            .as_object()
            .map(|members| table(members, SECTIONS))
            .unwrap_or_default(),
    )
    .to_string()
}

fn descend<'d>(
    document: &'d mut DocumentMut,
    path: &[String],
) -> Result<&'d mut dyn TableLike, EditError> {
    path.iter().try_fold(
        document.as_table_mut() as &mut dyn TableLike,
        |parent, key| {
            let mut implicit = Table::new();
            implicit.set_implicit(true);
            parent
                .entry(key)
                .or_insert(Item::Table(implicit))
                .as_table_like_mut()
                .ok_or(EditError::not_an_object(key))
        },
    )
}

fn rename(parent: &mut dyn TableLike, from: &str, to: &str) {
    let keys: Vec<_> = parent
        .iter()
        .filter_map(|(key, _)| parent.key(key).cloned())
        .collect();
    // Every later member is taken out and put back, which keeps the order.
    for key in keys.into_iter().skip_while(|key| key.get() != from) {
        let Some(item) = parent.remove(key.get()) else {
            continue;
        };
        let renamed = || toml_edit::Key::new(to).with_leaf_decor(key.leaf_decor().clone());
        parent
            .entry_format(&if key.get() == from {
                renamed()
            } else {
                key.clone()
            })
            .or_insert(item);
    }
}

fn set(parent: &mut dyn TableLike, key: &str, new: &Json, sections: usize) {
    match (parent.get_mut(key), new) {
        (Some(old), Json::Object(members)) if old.is_table_like() => {
            old.as_table_like_mut()
                .into_iter()
                .for_each(|old| update_table(old, members, sections.saturating_sub(1)));
            // A table that only its members implied would vanish with them.
            if let Some(emptied) = old.as_table_mut().filter(|table| table.is_empty()) {
                emptied.set_implicit(false);
                emptied.set_dotted(false);
            }
        }
        (Some(Item::Value(old)), _) => update(old, new),
        (Some(Item::ArrayOfTables(old)), Json::Array(items)) if old.len() == items.len() => {
            let pairs = old.iter_mut().zip(items.iter().filter_map(Json::as_object));
            pairs.for_each(|(old, members)| update_table(old, members, 0));
        }
        _ => drop(parent.insert(key, item(new, sections))),
    }
}

fn update_table(old: &mut dyn TableLike, members: &Map<String, Json>, sections: usize) {
    let stale: Vec<_> = old
        .iter()
        .map(|(key, _)| key.to_owned())
        .filter(|key| !members.contains_key(key))
        .collect();
    for key in stale {
        old.remove(&key);
    }
    members
        .iter()
        .for_each(|(key, member)| set(old, key, member, sections));
}

fn update(old: &mut Value, new: &Json) {
    match (&mut *old, new) {
        (Value::String(text), Json::String(wanted)) if text.value() == wanted => {}
        (Value::Datetime(date), Json::String(wanted)) if date.value().to_string() == *wanted => {}
        (Value::Float(number), Json::Number(wanted))
            if Some(*number.value()) == wanted.as_f64() => {}
        (Value::Array(items), Json::Array(wanted)) => {
            items
                .iter_mut()
                .zip(wanted)
                .for_each(|(item, wanted)| update(item, wanted));
            while items.len() > wanted.len() {
                items.remove(wanted.len());
            }
            wanted
                .iter()
                .skip(items.len())
                .for_each(|item| items.push(value(item)));
        }
        _ => {
            let decor = old.decor().clone();
            *old = value(new);
            *old.decor_mut() = decor;
        }
    }
}

/// Objects get headers of their own for `sections` levels, and are inline below that.
fn item(json: &Json, sections: usize) -> Item {
    match json {
        Json::Object(members) if sections > 0 => Item::Table(table(members, sections - 1)),
        Json::Array(items)
            if sections == SECTIONS && !items.is_empty() && items.iter().all(Json::is_object) =>
        {
            Item::ArrayOfTables(
                items
                    .iter()
                    .filter_map(Json::as_object)
                    .map(|members| table(members, 0))
                    .collect(),
            )
        }
        other => Item::Value(value(other)),
    }
}

fn table(members: &Map<String, Json>, sections: usize) -> Table {
    let mut table: Table = members
        .iter()
        .map(|(key, member)| (key.as_str(), item(member, sections)))
        .collect();
    table.set_implicit(sections > 0 && !members.is_empty());
    table
}

fn value(json: &Json) -> Value {
    match json {
        Json::Null => "".into(),
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => number
            .as_i64()
            .map_or_else(|| number.as_f64().unwrap_or(0.0).into(), Value::from),
        // A JSON string is a TOML string on one line, which no change of line ends can alter.
        Json::String(text) => json
            .to_string()
            .parse()
            .unwrap_or_else(|_| text.as_str().into()),
        Json::Array(items) => items.iter().map(value).collect(),
        Json::Object(members) => members
            .iter()
            .map(|(key, member)| (key.as_str(), value(member)))
            .collect(),
    }
}
