//! One credential's client, made when it is first needed.

use std::time::Duration;

use capz::{Error, Result, arm::Credential};
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use tokio::{sync::OnceCell, task::spawn_blocking};

use super::credential::SignIn;
use crate::azure::{Azure, Connection};

pub(super) struct LazyClient {
    /// A tenant's PKCS#12 file says itself how long it takes to open. So that happens once, whatever comes of it, and
    /// not on the thread that renews the Lease.
    credential: Shared<BoxFuture<'static, Result<Credential>>>,
    connection: OnceCell<Connection>,
}

impl LazyClient {
    pub(super) fn new(sign_in: SignIn) -> Self {
        Self::opening(move || sign_in.credential())
    }

    fn opening(open: impl FnOnce() -> Result<Credential> + Send + 'static) -> Self {
        let credential = async { spawn_blocking(open).await.map_err(Error::other)? };
        Self { credential: credential.boxed().shared(), connection: OnceCell::new() }
    }

    pub(super) async fn connect(&self, azure: &Azure, resync: Duration) -> Result<Connection> {
        let connect = async || azure.connect(self.credential.clone().await?, resync);
        self.connection.get_or_try_init(connect).await.cloned()
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[tokio::test]
    async fn a_credential_is_opened_on_another_thread_and_its_failure_is_given_to_every_pass() {
        let runtime = thread::current().id();
        let client = LazyClient::opening(move || {
            Err(Error::other(if thread::current().id() == runtime { "in the way" } else { "wrong password" }))
        });
        for _ in 0..2 {
            let error = client.connect(&Azure::simulated(), Duration::ZERO).await.unwrap_err();
            assert_eq!(error.message(), "wrong password");
        }
    }
}
