//! The server's life: from a folder to open ports, and from a signal to a clean exit.

mod log;
mod process;
pub mod signals;
mod sockets;
pub mod watch;

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use rehook_engine::{Clock, Database, Engine, Options};
use rehook_model::Secret;
use rehook_model::config::{Project, ProviderKind};
use rehook_model::script::Program;
use rehook_sandbox::Sandbox;
use rehook_web::Surface;
use tokio_util::sync::CancellationToken;
use url::Url;

use self::signals::Signals;
pub use self::sockets::Sockets;
use crate::client::{Client, http};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::folder::Folder;
use crate::folder::manifest::Manifest;
use crate::folder::settings::{LogFormat, ServerOptions, Settings};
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
    max_connections: usize,
    shutdown_delay: Duration,
}

impl Server {
    pub async fn open(context: &Context, flags: ServerOptions) -> Result<Self> {
        let signals = Signals::listen()?;
        let folder = &context.folder;
        let manifest = folder.manifest()?;
        let settings = Settings::resolve(folder, &manifest, flags)?;
        let max_connections = process::prepare(None, &settings)?;
        let (project, programs) = folder.compiled(&manifest).await?;

        let state = folder.state();
        let (engine, admin_token) = open_engine(&state, &settings, Clock::system()).await?;
        match bind_and_deploy(&engine, &settings, &manifest, &state, project, programs).await {
            Ok((sockets, announced)) => Ok(Self {
                engine,
                sockets,
                admin_token,
                announced,
                signals,
                max_connections,
                shutdown_delay: settings.shutdown_delay,
            }),
            Err(failure) => {
                engine.shutdown().await;
                Err(failure)
            }
        }
    }

    /// A server for a throwaway folder. It prints nothing, keeps its log and its database in the
    /// folder, and lets scripts call 127.0.0.1.
    pub async fn scratch(folder: &Folder, sockets: Sockets, clock: Clock) -> Result<Self> {
        let signals = Signals::listen()?;
        let manifest = folder.manifest()?;
        let (project, programs) = folder.compiled(&manifest).await?;
        let state = folder.state();
        let settings = Settings {
            listen: sockets.main.address,
            ingest_listen: None,
            public_url: Some(sockets.main.url.clone()),
            database: Database::Sqlite(state.database()),
            egress_allow: vec![IpAddr::V4(Ipv4Addr::LOCALHOST).into()],
            log_format: LogFormat::Text,
            max_connections: None,
            shutdown_delay: Duration::ZERO,
        };
        let max_connections = process::prepare(Some(&folder.path().join("server.log")), &settings)?;
        let (engine, admin_token) = open_engine(&state, &settings, clock).await?;
        engine.deploy_at_start(project, programs).await?;
        Ok(Self {
            announced: announce(&engine, &sockets, &manifest, &state)?,
            engine,
            sockets,
            admin_token,
            signals,
            max_connections,
            shutdown_delay: settings.shutdown_delay,
        })
    }

    /// The URL at which this machine reaches the server.
    pub fn url(&self) -> &Url {
        &self.sockets.main.url
    }

    /// Returns a client of this server, signed in as the admin.
    pub fn client(&self) -> Result<Client> {
        let url = self.url().clone();
        let http = http::client_for(&url)?;
        Ok(Client::new(http, url, self.admin_token.clone()))
    }

    /// Serves until a signal comes or `companion` ends, and then lets attempts finish.
    pub async fn run(mut self, companion: impl Future<Output = Result>) -> Result {
        let stop = CancellationToken::new();
        let Sockets { main, ingest } = self.sockets;
        let engine = self.engine;
        let serve = |listener, surface| {
            let limit = self.max_connections;
            rehook_web::serve(limit, engine.clone(), listener, surface, stop.clone())
        };
        let serve_ingest = async {
            if let Some(ingest) = ingest {
                serve(ingest.listener, Surface::Ingest).await;
            }
        };
        let wait_for_stop = async {
            let result = tokio::select! {
                            () = self.signals.next() => Ok(()),
                            result = companion => result,
            why = engine.fatal_error() => Err(Failure::Failed(why.to_owned())),
                        };
            tracing::info!("stopping: attempts may finish; signal again to exit at once");
            tokio::spawn(self.signals.exit_on_next());
            engine.readiness().announce_shutdown();
            tokio::time::sleep(self.shutdown_delay).await;
            stop.cancel();
            result
        };

        engine.start();
        // This does nothing unless systemd started this process, and is waiting to hear.
        if let Err(error) = sd_notify::notify(&[sd_notify::NotifyState::Ready]) {
            tracing::warn!(%error, "cannot tell systemd that the server is ready");
        }
        let serve_main = serve(main.listener, Surface::All);
        let ((), (), result) = tokio::join!(serve_main, serve_ingest, wait_for_stop);
        engine.shutdown().await;
        drop(self.announced);
        result
    }
}

/// Opens the engine, and returns it with the admin token.
async fn open_engine(state: &State, settings: &Settings, clock: Clock) -> Result<(Engine, Secret)> {
    state.create()?;
    let admin_token = state.admin_token_or_create()?;
    let options = Options {
        database: settings.database.clone(),
        secret_key: state.secret_key_or_create()?,
        admin_token: admin_token.clone(),
        egress_allow: settings.egress_allow.clone(),
        public_url: settings.public_url.clone(),
        sandbox: Sandbox::of_this_binary(),
        clock,
    };
    Ok((Engine::open(options).await?, admin_token))
}

fn announce(
    engine: &Engine,
    sockets: &Sockets,
    manifest: &Manifest,
    state: &State,
) -> Result<Option<Announced>> {
    state.announce(&Announcement {
        url: http::shown(&sockets.main.url),
        instance: engine.instance().to_owned(),
        settings: Some(manifest.server_digest()),
    })
}

/// Binds before it deploys, so that a start that fails on a busy port deploys nothing.
async fn bind_and_deploy(
    engine: &Engine,
    settings: &Settings,
    manifest: &Manifest,
    state: &State,
    project: Project,
    programs: Vec<Program>,
) -> Result<(Sockets, Option<Announced>)> {
    let sockets = Sockets::bind(settings)?;
    let sources = project.sources.iter();
    let receiving = sources.filter(|(_, source)| source.provider != ProviderKind::Poller);
    let sources: Vec<String> = receiving.map(|(name, _)| name.clone()).collect();
    let deployed = engine.deploy_at_start(project, programs).await?;
    let announced = announce(engine, &sockets, manifest, state)?;

    // A person reads the lines printed below, but a log collector may see only the log.
    if settings.log_format == LogFormat::Json {
        tracing::info!(
            version = env!("CARGO_PKG_VERSION"),
            instance = engine.instance(),
            url = http::shown(&sockets.main.url),
            "listening"
        );
    }
    say!("Rehook is listening on {}", sockets.main.describe());
    if let Some(ingest) = &sockets.ingest {
        say!("It also takes deliveries on {}", ingest.describe());
    }
    let local = &sockets.ingest.as_ref().unwrap_or(&sockets.main).url;
    print_sources(settings.public_url.as_ref().unwrap_or(local), &sources);
    match &deployed {
        Some(deployed) => crate::views::deploy::held(deployed),
        None => say!(
            "The database already holds a deployment, which stays. `rehook deploy` applies this folder."
        ),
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
