//! A policy as a macOS configuration profile or a Windows registry file.

use std::fmt::Write;

use serde_json::{Map, Value as Json, json};

use super::Os;
use super::managed::{Output, PolicyFile};
use crate::allowlist::Allowlist;
use crate::text::{escape_json, sha256};

pub(crate) type Values = Map<String, Json>;

pub(crate) struct Mdm {
    /// The preference domain on macOS.
    pub domain: &'static str,
    /// The key under `HKEY_LOCAL_MACHINE`.
    pub registry_key: Option<&'static str>,
    /// The values to set, from the policy as a document and as text.
    pub values: fn(&Json, &str, Os) -> Values,
}

impl Mdm {
    pub fn output(
        &self,
        file: &PolicyFile,
        allowlist: &Allowlist,
        document: &Json,
        text: &str,
        os: Os,
    ) -> Option<Output> {
        let stem = file.name.split('.').next().unwrap_or_default();
        let values = || (self.values)(document, text, os);
        let (extension, place, bytes) = match os {
            Os::Linux => return None,
            Os::Macos => (
                "mobileconfig",
                format!("your MDM, as a profile for `{}`", self.domain),
                self.profile(stem, values()),
            ),
            Os::Windows => {
                let key = self.registry_key?;
                (
                    "reg",
                    format!(
                        "Group Policy or Intune, for `HKLM\\{key}`, where each value replaces one of the same name"
                    ),
                    registry_file(key, &values(), &self.former_values(file, allowlist)),
                )
            }
        };
        let alternative = if file.paths.on(os).is_some() {
            ", in place of the file"
        } else {
            ""
        };
        Some(Output {
            name: format!("{stem}.{extension}"),
            place: place + alternative,
            bytes,
        })
    }

    fn former_values(&self, file: &PolicyFile, allowlist: &Allowlist) -> Values {
        let document = file.document(&allowlist.with_every_former_key(), Os::Windows);
        let sealed = file.seal(document.clone());
        let (document, text) = sealed.unwrap_or((document.into(), String::new()));
        (self.values)(&document, &text, Os::Windows)
    }

    fn profile(&self, stem: &str, values: Values) -> Vec<u8> {
        // Stable identifiers make a new profile replace the old one.
        let payload = |kind: &str, suffix: &str| {
            let id = format!(
                "mcpolicy.{}.{}{suffix}",
                self.domain,
                stem.replace('_', "-")
            );
            let hex = sha256(&id).to_uppercase();
            let uuid = format!(
                "{}-{}-8{}-8{}-{}",
                &hex[..8],
                &hex[8..12],
                &hex[13..16],
                &hex[17..20],
                &hex[20..32]
            );
            let name = format!("MCP policy for {}", self.domain);
            json!({ "PayloadType": kind, "PayloadIdentifier": id, "PayloadUUID": uuid, "PayloadVersion": 1, "PayloadDisplayName": name })
        };
        let mut preferences = payload(self.domain, ".preferences");
        preferences
            .as_object_mut()
            .into_iter()
            .for_each(|members| members.extend(values.clone()));
        let mut profile = payload("Configuration", "");
        profile["PayloadScope"] = "System".into();
        profile["PayloadContent"] = json!([preferences]);
        let mut bytes = Vec::new();
        // Writing to memory cannot fail.
        let _ = property(&profile).to_writer_xml(&mut bytes);
        bytes
    }
}

/// No XML can hold these, even as references. Lists stand in a profile as JSON, which can.
pub(crate) fn is_forbidden_in_xml(c: char) -> bool {
    matches!(c, '\u{fffe}' | '\u{ffff}') || (c < ' ' && !matches!(c, '\t' | '\n' | '\r'))
}

fn property(json: &Json) -> plist::Value {
    match json {
        Json::Null => "".into(),
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => number.as_i64().map_or_else(
            || number.as_f64().unwrap_or_default().into(),
            plist::Value::from,
        ),
        Json::String(text) => escape_json(text, is_forbidden_in_xml).into(),
        Json::Array(items) => plist::Value::Array(items.iter().map(property).collect()),
        Json::Object(members) => plist::Value::Dictionary(
            members
                .iter()
                .map(|(key, value)| (escape_json(key, is_forbidden_in_xml), property(value)))
                .collect(),
        ),
    }
}

fn registry_file(key: &str, values: &Values, former: &Values) -> Vec<u8> {
    let quoted = |text: &str| {
        format!(
            "\"{}\"",
            text.replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace(['\r', '\n'], " ")
        )
    };
    let mut text = format!(
        "\u{feff}Windows Registry Editor Version 5.00\r\n\r\n[HKEY_LOCAL_MACHINE\\{key}]\r\n"
    );
    // An import adds to what is there, so a value that is gone has to be deleted by name.
    for name in former.keys().filter(|name| !values.contains_key(*name)) {
        let _ = write!(text, "{}=-\r\n", quoted(name));
    }
    for (name, value) in values {
        let number = value
            .as_bool()
            .map(u64::from)
            .or(value.as_u64())
            .and_then(|number| u32::try_from(number).ok());
        let data = match (number, value) {
            (Some(number), _) => format!("dword:{number:08x}"),
            (None, Json::String(text)) => quoted(text),
            (None, other) => quoted(&other.to_string()),
        };
        let _ = write!(text, "{}={data}\r\n", quoted(name));
    }
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}
