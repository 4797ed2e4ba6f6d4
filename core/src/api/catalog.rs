//! `serve`, and the commands under `catalog`.

use std::net::{TcpListener, ToSocketAddrs};

use axum::Router;

use super::page::StatusPages;
use crate::catalog::{self, Client, Clients, Engine, Exposure, Setup};
use crate::error::Doing;
use crate::schema::TableName;
use crate::secrets::Secret;
use crate::table::Lake;
use crate::{Error, Result};

/// The options of [`Lake::catalog_setup`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SetupOptions {
    /// Where the engine reaches the catalog. The default is `rest.url` in the lake's settings,
    /// else `http://127.0.0.1:8181`.
    pub url: Option<String>,
    /// What the engine calls the lake. The default is `lake`.
    pub name: String,
}

impl Default for SetupOptions {
    fn default() -> Self {
        Self { url: None, name: "lake".to_owned() }
    }
}

/// The options of [`Lake::create_client`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ClientOptions {
    /// The schemas that the client may read. With none, it may read all.
    pub schemas: Vec<String>,
    /// The engine whose set-up text to return, with the secret in it.
    pub engine: Option<Engine>,
    /// The options of that text.
    pub setup: SetupOptions,
}

/// What [`Lake::create_client`] made. It has no `Debug`, since its text holds the secret.
#[non_exhaustive]
pub struct NewClient {
    pub client: Client,
    /// It is stored nowhere, and cannot be had again.
    pub secret: Secret,
    /// The set-up text, if an engine was named.
    pub text: Option<String>,
    pub warnings: Vec<String>,
}

/// The REST catalog, listening but not yet answering.
#[derive(Debug)]
#[non_exhaustive]
pub struct Server {
    /// Where it listens.
    pub url: String,
    pub warnings: Vec<String>,
    listener: TcpListener,
    router: Router,
}

impl Server {
    /// Answers requests until the process ends.
    pub fn run(self) -> Result<()> {
        catalog::serve(self.listener, self.router)
    }
}

impl Lake {
    /// Listens on `address`, such as `127.0.0.1:8181`, as a read-only Iceberg REST catalog,
    /// with a status page at `/` and Prometheus's metrics at `/metrics`.
    /// `report` is told of the server's own failures, of which its callers learn no detail.
    ///
    /// Until the lake has had a client, it serves this machine alone and asks for no token.
    pub fn serve(
        &self,
        address: &str,
        report: impl Fn(&Error) + Send + Sync + 'static,
    ) -> Result<Server> {
        let lake = self.reopened();
        let resolved = address.to_socket_addrs().ok().and_then(|mut found| found.next());
        let address = resolved.ok_or_else(|| {
            Error::usage(format!("{address:?} is not an address such as 127.0.0.1:8181"))
        })?;
        let exposure = Exposure::of(address.ip(), &lake)?;
        let doing = format!("listening on {address}");
        let listener = TcpListener::bind(address).doing(&doing)?;
        let url = format!("http://{}", listener.local_addr().doing(&doing)?);
        let own_url = (exposure == Exposure::Loopback).then(|| url.clone());
        let pages = Box::new(StatusPages::new(lake.clone(), own_url)?);
        let router = catalog::router_with(lake, exposure, report, Some(pages))?;
        let plain_http = "this is plain HTTP, and carries secrets: put TLS in front of it";
        let warnings = Vec::from_iter((exposure != Exposure::Loopback).then(|| plain_http.into()));
        Ok(Server { url, warnings, listener, router })
    }

    /// The REST catalog, for a cloud function. It has the status page and the metrics only if the variable
    /// `LAKEWRIGHT_STATUS_PAGE` is `true`.
    pub fn function_router(
        &self,
        report: impl Fn(&Error) + Send + Sync + 'static,
    ) -> Result<Router> {
        let has_pages = self.options.first(&["LAKEWRIGHT_STATUS_PAGE"]) == Some("true");
        let pages = has_pages.then(|| StatusPages::new(self.clone(), None)).transpose()?;
        catalog::router_with(
            self.clone(),
            Exposure::Function,
            report,
            pages.map(|it| Box::new(it) as _),
        )
    }

    /// Makes a client of the REST catalog. `name` is its OAuth client id.
    pub fn create_client(&self, name: &str, options: &ClientOptions) -> Result<NewClient> {
        let lake = &self.reopened();
        // Wrong options must not cost a secret that is given only once.
        let setup = Setup::new(lake, options.setup.url.as_deref(), &options.setup.name)?;
        let (client, secret) = Clients::of(lake).create(name, &options.schemas)?;
        let setup = setup.client(client.clone(), Some(secret.clone()));
        let text = options.engine.map(|engine| setup.text(engine)).transpose()?;
        let warnings =
            options.schemas.iter().filter_map(|it| TableName::schema_folding_warning(it));
        Ok(NewClient { client, secret, text, warnings: warnings.collect() })
    }

    /// Lists the REST catalog's clients in order of name, the revoked ones too.
    pub fn clients(&self) -> Result<Vec<Client>> {
        Clients::of(&self.reopened()).list()
    }

    /// Refuses a client and its tokens from now on.
    pub fn revoke_client(&self, name: &str) -> Result<Client> {
        Clients::of(&self.reopened()).revoke(name)
    }

    /// The text that attaches an engine to the REST catalog. With a `client`, it has that client's
    /// name, and lists only the tables that the client may read.
    pub fn catalog_setup(
        &self,
        engine: Engine,
        client: Option<&str>,
        options: &SetupOptions,
    ) -> Result<String> {
        let lake = &self.reopened();
        let mut setup = Setup::new(lake, options.url.as_deref(), &options.name)?;
        if let Some(name) = client {
            setup = setup.client(Clients::of(lake).get(name)?, None);
        }
        setup.text(engine)
    }
}
