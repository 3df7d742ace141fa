//! Where a client works. Some start the server in the home folder, and tell only when asked.
//!
//! The client is asked at every call. That follows its changes whether or not it announces them,
//! and one server may be shared among its windows.

// The protocol has deprecated roots, but clients have nothing in their place.
#![expect(deprecated)]

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use keepwell_core::{Keepwell, Place, Result};
use keepwell_editors::file;
use keepwell_model::path::resolve;
use rmcp::RoleServer;
use rmcp::model::{
    InputRequest, InputRequiredResult, InputResponses, ListRootsRequest, ListRootsResult,
    ProtocolVersion,
};
use rmcp::service::RequestContext;

/// How long a client has to list its roots.
const TIMEOUT: Duration = Duration::from_secs(3);

/// The name of the question, where it is put in a result.
const QUESTION: &str = "roots";

/// The folders of this machine that a client has open.
#[derive(Debug, Default)]
pub(super) struct Roots(Vec<PathBuf>);

impl Roots {
    /// Asks the client. Where the protocol has no requests from a server, the question is this
    /// call's result, and the call comes again with `responses`.
    pub(super) async fn ask(
        context: &RequestContext<RoleServer>,
        responses: Option<&InputResponses>,
    ) -> ControlFlow<InputRequiredResult, Self> {
        let has_roots = context.client_capabilities().is_some_and(|it| it.roots.is_some());
        let is_stateless = context
            .protocol_version()
            .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str());
        let listed: Option<ListRootsResult> = match responses {
            _ if !has_roots => None,
            Some(responses) => {
                responses.get(QUESTION).and_then(|it| serde_json::from_value(it.clone()).ok())
            }
            None if is_stateless => {
                let question = InputRequest::ListRoots(ListRootsRequest::default());
                let questions = [(QUESTION.into(), question)].into();
                return ControlFlow::Break(InputRequiredResult::from_input_requests(questions));
            }
            None => {
                let answer = tokio::time::timeout(TIMEOUT, context.peer.list_roots()).await;
                answer.ok().and_then(|answer| answer.ok())
            }
        };
        let roots = listed.into_iter().flat_map(|listed| listed.roots);
        let folders = roots.map(|root| resolve("", &file::from_uri(&root.uri)));
        ControlFlow::Continue(Self(folders.filter(|it| it.has_root() && it.is_dir()).collect()))
    }

    /// The place of an agent whose server was started in `folder`.
    ///
    /// That is the folder, if it lies in a root or there are none, and else the first root. The
    /// home folder and those above it are no project.
    pub(super) fn place(&self, keepwell: &Keepwell, folder: &Path) -> Result<Place> {
        let home = keepwell.place(&keepwell.home().machine().home)?.folder;
        let is_project = |place: &Place| !home.starts_with(&place.folder);
        let mut roots: Vec<_> =
            self.0.iter().map(|root| keepwell.place(root)).collect::<Result<_>>()?;
        roots.retain(is_project);

        let started = keepwell.place(folder)?;
        let is_open = roots.iter().any(|root| started.folder.starts_with(&root.folder));
        match roots.into_iter().next() {
            Some(first) if !is_open => Ok(first),
            _ if is_project(&started) || started.excluded => Ok(started),
            _ => keepwell.place_named(None),
        }
    }
}
