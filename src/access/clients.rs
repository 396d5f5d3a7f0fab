//! The client for the libraries that need `reqwest`. It is for the operator's URLs alone.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use hyper_util::client::legacy::connect::{Connection, HttpInfo};
use reqwest::Client;
use tower::BoxError;
use tower::util::MapResultLayer;

use super::outbound::MAX_IDLE;
use super::{Outbound, OutboundError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

impl Outbound {
    /// It is built when it is first needed. It never calls the node itself, but is not guarded.
    pub async fn client(&self) -> io::Result<Client> {
        let build = async || Box::pin(self.build()).await;
        self.shared.client.get_or_try_init(build).await.cloned()
    }

    async fn build(&self) -> io::Result<Client> {
        let rules = self.detached();
        let builder = Client::builder()
            .tls_backend_preconfigured(Arc::unwrap_or_clone(self.tls().await?))
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(MAX_IDLE)
            .referer(false)
            .connector_layer(MapResultLayer::new(move |made| vet(&rules, made)));
        builder.build().map_err(io::Error::other)
    }
}

fn vet<C: Connection>(rules: &Outbound, made: Result<C, BoxError>) -> Result<C, BoxError> {
    let connection = made?;
    let mut extras = http::Extensions::new();
    connection.connected().get_extras(&mut extras);
    match extras.get::<HttpInfo>() {
        Some(ends) if !rules.is_own(ends.local_addr(), ends.remote_addr()) => Ok(connection),
        Some(_) => Err(OutboundError::OwnListener.into()),
        None => Err("the connection closed as it opened".into()),
    }
}
