//! The source keeps to the layers that `docs/architecture.md` shows.

use std::fs;
use std::path::{Path, PathBuf};

/// Each may use those before it.
const POLICY: &str = "text finding read resolve release allowlist clients judge fix registry snippet inventory examination audit";
const SERVER: &str = "error runtime store change catalogue access audit examinations inventory supply delivery commit app workflows http api ui commands";

fn sources(module: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(module) else {
        return vec![module.with_extension("rs")];
    };
    entries
        .flat_map(|entry| sources(&entry.unwrap().path()))
        .collect()
}

/// Without its comments and tests.
fn code_of(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    lines
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect()
}

fn assert_layered(folder: &str, layers: &str) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let layers: Vec<_> = layers.split(' ').collect();
    for entry in fs::read_dir(&root).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&name) {
            continue;
        }
        let height = layers.iter().position(|layer| *layer == name);
        let height = height.unwrap_or_else(|| panic!("{folder}/{name} is in no layer"));
        for file in sources(&path) {
            let text = code_of(&file);
            let file = file.display();
            for above in &layers[height + 1..] {
                assert!(
                    !text.contains("use crate::{"),
                    "{file}: give each layer a `use` of its own"
                );
                let uses_it = [':', ';']
                    .iter()
                    .any(|end| text.contains(&format!("crate::{above}{end}")));
                assert!(!uses_it, "{file} uses `{above}`, which is above it");
            }
        }
    }
}

#[test]
fn no_module_uses_one_above_it() {
    assert_layered("policy/src", POLICY);
    assert_layered("server", SERVER);
}
