use capz::{Error, ErrorKind, MemoryStore, Result, State, Store, async_trait};

/// When a fault strikes, relative to the effect of a request or a save.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    Before,
    After,
}

/// A store whose saves fail or hang as `strike` decides. It is asked before and after each one.
pub struct FaultyStore<F> {
    pub inner: MemoryStore,
    pub strike: F,
}

#[async_trait]
impl<F, Struck> Store for FaultyStore<F>
where
    F: FnMut(Moment) -> Struck + Send,
    Struck: Future<Output = Result<()>> + Send,
{
    async fn load(&mut self) -> Result<State> {
        self.inner.load().await
    }

    async fn save(&mut self, state: &State) -> Result<()> {
        (self.strike)(Moment::Before).await?;
        self.inner.save(state).await?;
        (self.strike)(Moment::After).await
    }
}

/// As the store of a host whose spec came from a cache that has fallen behind.
pub struct Outdated(pub MemoryStore);

#[async_trait]
impl Store for Outdated {
    async fn load(&mut self) -> Result<State> {
        self.0.load().await
    }

    async fn save(&mut self, state: &State) -> Result<()> {
        self.0.save(state).await
    }

    async fn before_write(&mut self) -> Result<()> {
        Err(Error::new(ErrorKind::Conflict, "the spec has changed"))
    }
}
