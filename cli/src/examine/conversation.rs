//! Asks a server what it offers, over any transport and on either revision of the protocol.

use std::future::Future;
use std::time::Duration;

use anyhow::{Context, ensure};
use mcpolicy_policy::examination::{Examination, ITEMS, Item};
use mcpolicy_policy::text::secret::MASK;
use rmcp::RoleClient;
use rmcp::model::{
    ClientConfig, Implementation, MetaObject, PaginatedRequestParams, ProtocolVersion,
    ServerJsonRpcMessage,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::IntoTransport;
use serde_json::{Value as Json, json};

use super::process::too_slow;

/// The key in a page's `_meta` under which its items are as the server gave them.
const AS_GIVEN: &str = "mcpolicy/items";

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Offer {
    protocol: String,
    instructions: Option<String>,
    tools: Vec<Item>,
    prompts: Vec<Item>,
}

impl Offer {
    /// With this text blanked wherever the server has repeated it.
    pub fn without(self, secret: &str) -> anyhow::Result<Self> {
        let quoted = json!(secret).to_string();
        let blanked = json!(self)
            .to_string()
            .replace(&quoted[1..quoted.len() - 1], MASK);
        serde_json::from_str(&blanked).context("it repeats its credential")
    }
    pub fn write_into(self, examination: &mut Examination) {
        examination.started = true;
        examination.protocol = Some(self.protocol);
        examination.instructions = self.instructions;
        examination.tools = self.tools;
        examination.prompts = self.prompts;
    }
}

/// How to open. Some servers do not survive being probed for the newer revision, and get a second
/// try with the handshake alone.
#[derive(Clone, Copy)]
pub enum Opening {
    Probe,
    Handshake,
}

/// A message with any page of tools or prompts moved to where the SDK leaves it alone: its own
/// types drop the fields that it does not know, and a model may read those too.
pub fn preserved(text: &[u8]) -> Option<Json> {
    let mut message: Json = serde_json::from_slice(text).ok()?;
    if let Some(result) = message.get_mut("result").and_then(Json::as_object_mut) {
        let items = ["tools", "prompts"]
            .into_iter()
            .filter_map(|key| Some((key, std::mem::take(result.get_mut(key)?.as_array_mut()?))));
        let items: serde_json::Map<_, _> = items
            .map(|(key, items)| (key.to_owned(), items.into()))
            .collect();
        if !items.is_empty() {
            result.insert("_meta".into(), json!({ AS_GIVEN: items }));
        }
    }
    Some(message)
}

pub fn message(text: &[u8]) -> Option<ServerJsonRpcMessage> {
    serde_json::from_value(preserved(text)?).ok()
}

/// A limit that a server has passed, which another opening would not change.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct PastLimit(String);

pub fn is_final(error: &anyhow::Error) -> bool {
    error.is::<PastLimit>()
}

pub fn within<T>(
    patience: Duration,
    work: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(async { tokio::time::timeout(patience, work).await });
    runtime.shutdown_background();
    outcome.map_err(|_| PastLimit(too_slow(patience)))?
}

pub async fn hold<E, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
    opening: Opening,
) -> anyhow::Result<Offer>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let lifecycle = match opening {
        Opening::Probe => ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        },
        Opening::Handshake => ClientLifecycleMode::Initialize,
    };
    let mut client = ClientConfig::default();
    client.client_info = Implementation::new("mcpolicy", env!("CARGO_PKG_VERSION"));
    if matches!(opening, Opening::Handshake) {
        client.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
    }
    let session = client.serve_with_lifecycle(transport, lifecycle).await?;
    let server = session.peer_info().context("it did not introduce itself")?;
    let mut offer = Offer {
        protocol: server.protocol_version.to_string(),
        instructions: server.instructions.clone(),
        tools: Vec::new(),
        prompts: Vec::new(),
    };
    if server.capabilities.tools.is_some() {
        offer.tools = all("tools", async |at| {
            Ok(session
                .list_tools(at)
                .await
                .map(|it| (it.meta, it.next_cursor))?)
        })
        .await?;
    }
    if server.capabilities.prompts.is_some() {
        offer.prompts = all("prompts", async |at| {
            Ok(session
                .list_prompts(at)
                .await
                .map(|it| (it.meta, it.next_cursor))?)
        })
        .await?;
    }
    Ok(offer)
}

/// A page's `_meta`, and the cursor of the next one.
type Page = (Option<MetaObject>, Option<String>);

async fn all(
    kind: &str,
    page_at: impl AsyncFn(Option<PaginatedRequestParams>) -> anyhow::Result<Page>,
) -> anyhow::Result<Vec<Item>> {
    let (mut items, mut place) = (Vec::new(), None);
    for _ in 0..ITEMS {
        let (meta, next) = page_at(place)
            .await
            .with_context(|| format!("it did not list its {kind}"))?;
        if let Json::Array(page) = json!(meta)[AS_GIVEN][kind].take() {
            items.extend(page.into_iter().map(Item));
        }
        ensure!(
            items.len() <= ITEMS,
            PastLimit(format!("it has more than the limit of {ITEMS} {kind}"))
        );
        if next.is_none() {
            return Ok(items);
        }
        place = Some(PaginatedRequestParams::default().with_cursor(next));
    }
    Err(PastLimit(format!("its list of {kind} has no end")).into())
}
