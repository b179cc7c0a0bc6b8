//! Names for the variables that mcpolicy makes up. Every server reads the same environment, so two
//! that were both given `TOKEN` would each get the other's key.

use crate::text::secret::words;
use crate::text::template;

/// Words that any server's variable could have.
const GENERIC: &str = "access account api apikey app auth authorization base bearer client connection \
    credential credentials database db dir domain dsn email endpoint file folder header host id key \
    mcp name org pass passwd password pat path personal port private project pw pwd ref root secret \
    server service string token uri url user username value workspace x";

fn is_generic(word: &str) -> bool {
    GENERIC.split_whitespace().any(|other| other == word) || word.parse::<u8>().is_ok()
}

/// The variable for what a flag, header or query field of this server takes: `NOTES_API_KEY`.
pub fn for_label(alias: &str, label: &str) -> String {
    let mut label = words(label);
    label.retain(|word| word != "x");
    if matches!(label.concat().as_str(), "" | "authorization" | "bearer") {
        label = vec!["token".into()];
    }
    let mut server = words(alias);
    if server.iter().any(|word| word != "mcp" && word != "server") {
        server.retain(|word| word != "mcp" && word != "server");
    }
    if label
        .iter()
        .any(|word| !is_generic(word) && server.contains(word))
    {
        server.clear();
    }
    template::variable_name(&[server, label].concat().join("_"))
}

/// The variable that fills in one of a server's own. It keeps its name, unless any server could
/// have that name.
pub fn for_variable(alias: &str, name: &str) -> String {
    if template::is_variable_name(name) && !words(name).iter().all(|word| is_generic(word)) {
        name.to_owned()
    } else {
        for_label(alias, name)
    }
}
