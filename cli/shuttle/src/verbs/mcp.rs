use std::sync::{Arc, Once};

use anyhow::Result;
use config::Env;
use mesh::{Client, INSTRUCTIONS, Request, TOOLS, ToolCall};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use crate::context::Context;
use crate::mcp_output::Explaining;

/// Serve the messaging tools to the agent that starts this, over MCP on standard input and output
#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, context: &Context) -> Result<()> {
    let runtime = crate::small_runtime()?;
    let served = runtime.block_on(serve(&context.env));
    // The thread that reads standard input would be waited for.
    runtime.shutdown_background();
    served
}

async fn serve(env: &Env) -> Result<()> {
    announce(env, None);
    let client = Arc::new(Client::new(env));
    // The client then knows whose sends it spools, should the daemon be down at the first.
    let early = client.clone();
    tokio::spawn(async move {
        early
            .request::<mesh::Caller>(&Request::Identify, None)
            .await
    });
    let server = Server {
        client,
        env: env.clone(),
        thread_announced: Once::new(),
    };
    let mut pipes = crate::stdio::Pipes::default();
    let (input, output) = pipes.open()?;
    match server.serve((input, Explaining::new(output))).await {
        Ok(service) => Ok(service.waiting().await.map(drop)?),
        // A harness may start this only to ask what it supports.
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Tells the daemon of the agent that started this. If that fails, the tools still work.
fn announce(env: &Env, thread: Option<&str>) {
    if let Err(error) = mesh::adapters::announce_tools(env, thread) {
        crate::output::warn(format_args!(
            "this agent cannot be put on the roster: {error}"
        ));
    }
}

struct Server {
    client: Arc<Client>,
    env: Env,
    /// Codex starts a server for each thread, and names the thread only in its calls.
    thread_announced: Once,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("shuttle", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let listed = |tool: &mesh::Tool| {
            let hints = ToolAnnotations::new()
                .read_only(tool.is_read_only)
                .destructive(false)
                .open_world(tool.reaches_outside());
            Tool::new(tool.name, tool.description, tool.schema()).with_annotations(hints)
        };
        let tools = ListToolsResult::with_all_items(TOOLS.iter().map(listed).collect());
        Ok(tools
            .with_ttl_ms(0)
            .with_cache_scope(rmcp::model::CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let thread = context
            .meta
            .get("threadId")
            .and_then(|thread| thread.as_str());
        if thread.is_some() {
            self.thread_announced
                .call_once(|| announce(&self.env, thread));
        }
        let call = self.client.call(
            ToolCall::new(&request.name, request.arguments.unwrap_or_default()),
            thread,
        );
        let result = context.ct.run_until_cancelled(call).await;
        let result =
            result.ok_or_else(|| ErrorData::internal_error("the call was cancelled", None))?;
        let content = vec![ContentBlock::text(result.text)];
        Ok(if result.is_error {
            CallToolResult::error(content)
        } else {
            CallToolResult::success(content)
        }
        .into())
    }
}
