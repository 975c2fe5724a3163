//! Other workspaces, and tokens with lesser roles.

use serde_json::{Value, json};

use super::{Answer, Api, text};

impl Api {
    pub fn put(&self, path: &str, body: Value) -> Answer {
        self.send(self.authorized("PUT", path).json(&body))
    }

    pub fn patch(&self, path: &str, body: Value) -> Answer {
        self.send(self.authorized("PATCH", path).json(&body))
    }

    pub fn delete(&self, path: &str) -> Answer {
        self.send(self.authorized("DELETE", path))
    }

    /// Makes an empty workspace, and gives a client with an admin's token of it.
    #[track_caller]
    pub fn workspace(&self, name: &str) -> Api {
        self.post("/api/workspaces", json!({ "name": name })).ok();
        self.with_new_token(json!({ "name": "owner", "role": "admin", "workspace": name }))
    }

    /// A client with a new token of this client's workspace. The token is named for its role.
    #[track_caller]
    pub fn with_role(&self, role: &str) -> Api {
        self.with_new_token(json!({ "name": role, "role": role }))
    }

    #[track_caller]
    fn with_new_token(&self, request: Value) -> Api {
        let mut client = self.clone();
        client.token = text(&self.post("/api/tokens", request).ok()["token"]).to_owned();
        client
    }

    #[track_caller]
    pub fn set_plan(&self, workspace: &str, plan: Value) -> Value {
        let path = format!("/api/workspaces/{workspace}/plan");
        self.put(&path, plan).ok()
    }

    /// Deploys a project to this client's workspace.
    #[track_caller]
    pub fn deploy_json(&self, project: Value) -> Value {
        self.post("/api/deploy", project).ok()
    }
}
