//! What every command is given: the folder, and the server to talk to.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use rehook_model::Secret;
use rehook_model::config::check_name;
use url::Url;

use crate::client::http::parse_url;
use crate::failure::{Failure, Result};
use crate::folder::Folder;
use crate::folder::variables::environment;
use crate::output::text::one_line;

#[derive(clap::Args)]
#[command(next_help_heading = "Options for every command")]
pub struct GlobalArgs {
    /// The project folder
    #[arg(long, global = true, default_value = ".", value_name = "FOLDER")]
    dir: PathBuf,
    /// Print the API's answer as it came
    #[arg(long, global = true)]
    pub json: bool,
    /// The Rehook server [default: REHOOK_URL, then the folder's running server]
    #[arg(long, global = true)]
    url: Option<String>,
    /// An API token [default: REHOOK_TOKEN, then the admin token for the folder's own server]
    #[arg(long, global = true)]
    token: Option<String>,
    /// The workspace to act in [default: REHOOK_WORKSPACE, then the token's own]
    #[arg(long, global = true, value_name = "NAME")]
    workspace: Option<String>,
}

pub struct Context {
    pub folder: Folder,
    /// A server that the user named.
    pub url: Option<Url>,
    /// A token that the user gave.
    pub token: Option<Secret>,
    /// A workspace that the user named.
    pub workspace: Option<String>,
}

impl Context {
    pub fn new(args: GlobalArgs) -> Result<Self> {
        let url = match (args.url, environment("REHOOK_URL")) {
            (Some(url), _) => Some(parse_url("--url", &url)?),
            (None, Some(url)) => Some(parse_url("REHOOK_URL", &url)?),
            (None, None) => None,
        };
        let token = args.token.or_else(|| environment("REHOOK_TOKEN"));
        let workspace = args.workspace.or_else(|| environment("REHOOK_WORKSPACE"));
        let workspace = workspace.map(|name| name.trim().to_owned());
        if let Some(Err(error)) = workspace.as_deref().map(check_name) {
            let name = error.path.concat();
            let message = format!("the workspace {name:?}: {}", error.message);
            return Err(Failure::usage(message));
        }
        Ok(Self {
            workspace,
            folder: Folder::new(args.dir),
            url,
            token: token.map(|token| token.trim().into()),
        })
    }

    /// The workspace that the user named, unless that is the default one.
    pub fn other_workspace(&self) -> Option<&str> {
        let name = self.workspace.as_deref();
        name.filter(|name| !name.eq_ignore_ascii_case("default"))
    }

    /// A command to suggest, quoted for a shell, that reaches the same folder, server and workspace.
    pub fn command<W: AsRef<str>>(&self, words: impl IntoIterator<Item = W>) -> String {
        let mut words: Vec<String> = words.into_iter().map(|w| w.as_ref().into()).collect();
        if self.folder.path() != Path::new(".") {
            words.extend(["--dir".into(), self.folder.path().display().to_string()]);
        }
        if let Some(url) = &self.url {
            words.extend(["--url".into(), crate::client::http::shown(url)]);
        }
        if let Some(workspace) = self.other_workspace() {
            words.extend(["--workspace".into(), workspace.into()]);
        }
        let quoted: Vec<_> = words.iter().map(|word| quote(word)).collect();
        one_line(&format!("rehook {}", quoted.join(" ")))
    }
}

fn quote(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or(Cow::Borrowed(word))
}
