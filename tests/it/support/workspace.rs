//! A project folder, a home folder, and commands run in them.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Api, Value, column, json};

pub struct Workspace {
    folder: tempfile::TempDir,
    variables: Vec<(String, String)>,
}

pub struct Run {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self {
            code: output.status.code().unwrap(),
            out,
            err,
        }
    }

    /// Requires an exit code, and a text on either stream.
    #[track_caller]
    pub fn exits(self, code: i32, part: &str) -> Self {
        let both = format!("{}{}", self.out, self.err);
        assert_eq!(self.code, code, "{both}");
        super::assert_has(&both, part);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|_| panic!("not JSON: {}{}", self.out, self.err))
    }
}

impl Workspace {
    pub fn new() -> Self {
        let workspace = Self {
            folder: tempfile::tempdir().unwrap(),
            variables: Vec::new(),
        };
        for name in ["project", "home"] {
            std::fs::create_dir(workspace.folder.path().join(name)).unwrap();
        }
        workspace
    }

    pub fn using(api: &Api) -> Self {
        let mut workspace = Self::new();
        workspace.set("MCPOLICY_URL", &api.base);
        workspace.set("MCPOLICY_TOKEN", &api.token);
        workspace
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.push((name.into(), value.into()));
    }

    /// From the project folder. The home folder is `../home`.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join("project").join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Writes a `.mcp.json` with one server.
    pub fn configure(&self, alias: &str, entry: &Value) {
        self.write(
            ".mcp.json",
            format!("{:#}\n", json!({ "mcpServers": { alias: entry } })),
        );
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path(""))
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        command
            .env("HOME", self.folder.path().join("home"))
            .envs(self.variables.iter().cloned());
        command
    }

    /// Runs `mcpolicy` with arguments that are set apart by spaces.
    pub fn run(&self, arguments: &str) -> Run {
        Run::of(
            self.command(env!("CARGO_BIN_EXE_mcpolicy"))
                .args(arguments.split_whitespace()),
        )
    }

    pub fn git(&self, arguments: &str) {
        Run::of(self.command("git").args(arguments.split_whitespace())).exits(0, "");
    }

    /// Makes a folder a clone of `code.example.com/acme/NAME`, on its default branch with all its files.
    pub fn commit_clone(&self, name: &str) {
        self.git(&format!("-C {name} init --quiet --initial-branch main"));
        self.git(&format!(
            "-C {name} remote add origin git@code.example.com:acme/{name}.git"
        ));
        self.git(&format!("-C {name} add --all"));
        self.git(&format!(
            "-C {name} -c user.name=test -c user.email=test@example.com commit --message first"
        ));
    }

    /// Such a clone with these servers in its `.mcp.json`.
    pub fn clone_with(&self, name: &str, servers: Value) {
        self.write(
            &format!("{name}/.mcp.json"),
            json!({ "mcpServers": servers }).to_string(),
        );
        self.commit_clone(name);
    }

    /// A scan's exit code and the rules that it reports.
    #[track_caller]
    pub fn scan(&self) -> (i32, String) {
        let run = self.run("scan --format json");
        (run.code, column(&run.json()["findings"], "rule").join(" "))
    }
}
