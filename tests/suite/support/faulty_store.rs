use capz::{MemoryStore, Result, State, Store, async_trait};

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
