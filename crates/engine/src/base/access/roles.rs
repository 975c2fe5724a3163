//! Who may call what.

use std::fmt;

use rehook_model::api::Role;

/// What a call needs. Each level includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// This role, in the workspace that the call acts in.
    Role(Role),
    /// The admin token of the whole instance.
    Instance,
}

impl Access {
    /// `route` is a pattern as the API's description has it. What is not listed is for admins, unless it only reads.
    pub fn needed_for(method: &str, route: &str) -> Self {
        match (method, route) {
            ("POST", "/api/workspaces") | ("PUT", "/api/workspaces/{name}/plan") => Self::Instance,
            (_, "/api/tokens" | "/api/tokens/{id}") => Self::Role(Role::Admin),
            ("GET" | "HEAD", _) | ("POST", "/api/sign-in-links") => Self::Role(Role::Viewer),
            (
                "POST",
                "/api/runs/{id}/replay"
                | "/api/executions/{id}/replay"
                | "/api/runs/{id}/retry"
                | "/api/runs/{id}/cancel"
                | "/api/events/{id}/sign"
                | "/api/hooks/{hook}/runs"
                | "/api/hooks/{hook}/rehearsals"
                | "/api/hooks/{hook}/test"
                | "/api/hooks/{hook}/batches"
                | "/api/hooks/{hook}/batches/preview"
                | "/api/batches/{id}/pause"
                | "/api/batches/{id}/resume"
                | "/api/batches/{id}/cancel"
                | "/api/batches/{id}/dismiss"
                | "/api/sources/{source}/poll"
                | "/api/sources/{source}/reconciliations"
                | "/api/recoveries"
                | "/api/recoveries/{id}/cancel",
            ) => Self::Role(Role::Operator),
            _ => Self::Role(Role::Admin),
        }
    }

    /// To run code that is not deployed. It can read the hook's secrets, and no mask hides one that it has encoded.
    pub(crate) const DRAFTS: Self = Self::Role(Role::Admin);

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Role(role) => role.as_str(),
            Self::Instance => "instance_admin",
        }
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Role(role) => write!(f, "the {role} role"),
            Self::Instance => f.write_str("the instance's admin token"),
        }
    }
}
