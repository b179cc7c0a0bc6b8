//! An npm and a PyPI index on loopback, with packages that the real npm and uv can install.

use std::collections::HashMap;
use std::io::{Cursor, Write};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256, Sha512};

use super::{Mock, Run, Service, Value, Workspace, in_seconds, json, with};

pub const SERVER_JS: &str = include_str!("../../fixtures/servers/server.js");
const SERVER_PY: &str = include_str!("../../fixtures/servers/server.py");

pub struct Packages {
    mock: Mock,
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
}

impl Packages {
    pub fn start() -> Self {
        let files = Arc::<Mutex<HashMap<String, Vec<u8>>>>::default();
        let known = files.clone();
        let mock = Mock::of_bytes(move |request| {
            let kind = if request.path.starts_with("/simple/") {
                "vnd.pypi.simple.v1+json"
            } else {
                "json"
            };
            match known.lock().unwrap().get(&request.path) {
                Some(body) => (
                    format!("200\r\ncache-control: no-cache\r\ncontent-type: application/{kind}"),
                    body.clone(),
                ),
                None => ("404".into(), Vec::new()),
            }
        });
        Self { mock, files }
    }

    pub fn set_as_sources(&self, service: &Service) {
        for (kind, path) in [("npm", "npm"), ("pypi", "simple")] {
            service
                .post(
                    "/sources",
                    json!({ "kind": kind, "url": format!("{}/{path}", self.mock.url) }),
                )
                .is(201);
        }
    }

    pub fn use_in(&self, mut workspace: Workspace) -> Workspace {
        workspace.write(
            "../home/.npmrc",
            format!(
                "registry={}/npm/\naudit=false\nupdate-notifier=false\n",
                self.mock.url
            ),
        );
        workspace.set("UV_DEFAULT_INDEX", &format!("{}/simple", self.mock.url));
        // A version manager's Python is found through the real home folder.
        workspace.set(
            "PYENV_ROOT",
            &std::env::var("PYENV_ROOT").unwrap_or_default(),
        );
        workspace
    }

    /// Stores a file and gives its address.
    fn host(&self, name: &str, bytes: Vec<u8>) -> String {
        self.files
            .lock()
            .unwrap()
            .insert(format!("/files/{name}"), bytes);
        format!("{}/files/{name}", self.mock.url)
    }

    fn edit(&self, path: String, first: Value, edit: impl FnOnce(&mut Value)) {
        let mut files = self.files.lock().unwrap();
        let mut document = files
            .get(&path)
            .map_or(first, |it| serde_json::from_slice(it).unwrap());
        edit(&mut document);
        files.insert(path, document.to_string().into());
    }

    /// Publishes the small server under this name, so many days ago, and gives the file's address.
    pub fn npm(&self, name: &str, version: &str, days: i64, more: Value) -> String {
        let manifest = with(
            json!({ "name": name, "version": version, "bin": { name: "server.js" } }),
            more,
        );
        let folder = Workspace::new();
        folder.write("package/package.json", manifest.to_string());
        folder.write("package/server.js", SERVER_JS);
        Run::of(
            folder
                .command("tar")
                .args(["-czf", "package.tgz", "package"]),
        )
        .exits(0, "");
        let bytes = std::fs::read(folder.path("package.tgz")).unwrap();
        let integrity = format!("sha512-{}", BASE64_STANDARD.encode(Sha512::digest(&bytes)));
        let tarball = self.host(&format!("{name}-{version}.tgz"), bytes);
        self.edit(
            format!("/npm/{name}"),
            json!({ "name": name }),
            |document| {
                document["versions"][version] = with(
                    manifest,
                    json!({ "dist": { "tarball": tarball, "integrity": integrity } }),
                );
                document["dist-tags"]["latest"] = version.into();
                document["time"][version] = in_seconds(-days * 86_400).into();
            },
        );
        tarball
    }

    pub fn pypi(&self, name: &str, version: &str, days: i64, requires: Option<&str>) {
        let requires = requires
            .map(|it| format!("Requires-Dist: {it}\n"))
            .unwrap_or_default();
        let info = format!("{name}-{version}.dist-info");
        let mut files = vec![
            (format!("{name}.py"), SERVER_PY.to_owned()),
            (
                format!("{info}/METADATA"),
                format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}"),
            ),
            (
                format!("{info}/WHEEL"),
                "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".into(),
            ),
            (
                format!("{info}/entry_points.txt"),
                format!("[console_scripts]\n{name} = {name}:main\n"),
            ),
        ];
        let record: String = files
            .iter()
            .map(|(path, _)| format!("{path},,\n"))
            .collect();
        files.push((
            format!("{info}/RECORD"),
            format!("{record}{info}/RECORD,,\n"),
        ));
        let mut wheel = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for (path, text) in files {
            wheel
                .start_file(path, zip::write::SimpleFileOptions::default())
                .unwrap();
            wheel.write_all(text.as_bytes()).unwrap();
        }
        let (bytes, filename) = (
            wheel.finish().unwrap().into_inner(),
            format!("{name}-{version}-py3-none-any.whl"),
        );
        let hashes = json!({ "sha256": hex::encode(Sha256::digest(&bytes)) });
        let file = json!({ "url": self.host(&filename, bytes), "filename": filename, "hashes": hashes, "upload-time": in_seconds(-days * 86_400) });
        self.edit(
            format!("/simple/{name}/"),
            json!({ "name": name, "files": [] }),
            |document| {
                document["files"].as_array_mut().unwrap().push(file);
            },
        );
    }
}
