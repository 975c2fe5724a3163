//! The server's life: from a folder to open ports, and from a signal to a clean exit.

mod process;
pub mod signals;
mod sockets;
pub mod watch;

use rehook_engine::{Clock, Engine, Options};
use rehook_model::Secret;
use rehook_model::config::{Project, ProviderKind};
use rehook_sandbox::Sandbox;
use rehook_web::Surface;
use tokio_util::sync::CancellationToken;
use url::Url;

use self::signals::Signals;
use self::sockets::Sockets;
use crate::client::{Client, http};
use crate::context::Context;
use crate::failure::Result;
use crate::folder::settings::{ServerOptions, Settings};
use crate::folder::state::{Announced, Announcement, State};
use crate::output::say;
use crate::output::table::{Cell, Table};

/// A server that holds its database and its ports, and answers nothing yet.
pub struct Server {
    engine: Engine,
    sockets: Sockets,
    admin_token: Secret,
    announced: Option<Announced>,
    signals: Signals,
}

impl Server {
    pub async fn open(context: &Context, flags: ServerOptions) -> Result<Self> {
        process::prepare()?;
        let signals = Signals::listen()?;
        let folder = &context.folder;
        let manifest = folder.manifest()?;
        let settings = Settings::resolve(folder, &manifest, flags)?;
        let project = folder.project(&manifest).await?;

        let state = folder.state();
        state.create()?;
        let admin_token = state.admin_token_or_create()?;
        let engine = Engine::open(Options {
            database: settings.database.clone(),
            secret_key: state.secret_key_or_create()?,
            admin_token: admin_token.clone(),
            egress_allow: settings.egress_allow.clone(),
            sandbox: Sandbox::of_this_binary(),
            clock: Clock::system(),
        })
        .await?;

        match go_public(&engine, &settings, &state, project).await {
            Ok((sockets, announced)) => Ok(Self {
                engine,
                sockets,
                admin_token,
                announced,
                signals,
            }),
            Err(failure) => {
                engine.shutdown().await;
                Err(failure)
            }
        }
    }

    /// A client of this very server.
    pub fn client(&self) -> Result<Client> {
        let url = self.sockets.main.url.clone();
        let http = http::client_for(&url)?;
        Ok(Client::new(http, url, self.admin_token.clone()))
    }

    /// Serves until a signal comes or `companion` ends, and then lets attempts finish.
    pub async fn run(mut self, companion: impl Future<Output = Result>) -> Result {
        let stop = CancellationToken::new();
        let Sockets { main, ingest } = self.sockets;
        let engine = self.engine;
        let serve =
            |listener, surface| rehook_web::serve(engine.clone(), listener, surface, stop.clone());
        let serve_ingest = async {
            if let Some(ingest) = ingest {
                serve(ingest.listener, Surface::Ingest).await;
            }
        };
        let wait_for_stop = async {
            let result = tokio::select! {
                () = self.signals.next() => Ok(()),
                result = companion => result,
            };
            tracing::info!("stopping: attempts may finish; signal again to exit at once");
            tokio::spawn(self.signals.exit_on_next());
            stop.cancel();
            result
        };

        engine.start();
        let (_, (), result) = tokio::join!(
            serve(main.listener, Surface::All),
            serve_ingest,
            wait_for_stop
        );
        engine.shutdown().await;
        drop(self.announced);
        result
    }
}

/// Binds before it deploys, so that a start that fails on a busy port changes nothing.
async fn go_public(
    engine: &Engine,
    settings: &Settings,
    state: &State,
    project: Project,
) -> Result<(Sockets, Option<Announced>)> {
    let sockets = Sockets::bind(settings)?;
    let receiving = project
        .sources
        .iter()
        .filter(|(_, source)| source.provider != ProviderKind::Poller);
    let sources: Vec<String> = receiving.map(|(name, _)| name.clone()).collect();
    let deployed = engine.deploy_at_start(project).await?;
    let announced = state.announce(&Announcement {
        url: http::shown(&sockets.main.url),
        instance: engine.instance().to_owned(),
    })?;

    say!("Rehook is listening on {}", sockets.main.describe());
    if let Some(ingest) = &sockets.ingest {
        say!("It also takes deliveries on {}", ingest.describe());
    }
    let local = &sockets.ingest.as_ref().unwrap_or(&sockets.main).url;
    print_sources(settings.public_url.as_ref().unwrap_or(local), &sources);
    if deployed.is_none() {
        say!(
            "The database already holds a deployment, which stays. `rehook deploy` applies this folder."
        );
    }
    if announced.is_none() {
        say!(
            "Another server runs in this folder, and commands still go to it. Reach this one with --url and --token."
        );
    }
    Ok((sockets, announced))
}

fn print_sources(base: &Url, sources: &[String]) {
    let mut table = Table::indented();
    for source in sources {
        let url = http::shown(&http::under(base, &["in", source]));
        table.row([Cell::new(source), Cell::new(url)]);
    }
    table.print();
}
