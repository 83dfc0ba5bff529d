//! Where a State is kept.

mod check;
mod file;
mod folder;
mod memory;
mod name;
mod set;

use async_trait::async_trait;

pub use check::{check_store, check_stores};
pub use file::FileStore;
pub use folder::FileStores;
pub use memory::{MemoryStore, MemoryStores};
pub use name::StateName;
pub use set::{Lease, Stores};

use crate::{Error, ErrorKind, Result, State};

/// An object's annotations may take 256 KiB in all, and ours is not the only one.
const DEFAULT_CAPACITY: usize = 200 * 1024;

/// Keeps one scope's [`State`].
///
/// A pass loads once and saves before each wave of requests, so a save is what stands between a
/// crash and a lost operation.
#[async_trait]
pub trait Store: Send {
    /// The stored State, or [`State::new`] if there is none. One that cannot be read is an
    /// error, never an empty State.
    async fn load(&mut self) -> Result<State>;

    /// Stores `state` durably, whole or not at all.
    ///
    /// If somebody else has saved since this store's last `load` or `save`, it must store nothing
    /// and fail with [`ErrorKind::Conflict`]. That is what keeps two reconcilers from both writing.
    async fn save(&mut self, state: &State) -> Result<()>;

    /// Called before each wave of requests that change Azure, and before a [`Gate`](crate::Gate) is asked. An error stops
    /// them, as a failed save does. A host that built the scope from a cache checks here that it is still current.
    async fn before_write(&mut self) -> Result<()> {
        Ok(())
    }

    /// How many more bytes of [JSON](State::to_json) it could keep than `state` has: by default, up to 200 KiB in all.
    /// Operations for which there is no room go one at a time.
    fn room(&self, state: &State) -> usize {
        default_room(state)
    }
}

macro_rules! forward_store {
    ($($pointer:ty),*) => {$(
        #[async_trait]
        impl<S: Store + ?Sized> Store for $pointer {
            async fn load(&mut self) -> Result<State> {
                (**self).load().await
            }

            async fn save(&mut self, state: &State) -> Result<()> {
                (**self).save(state).await
            }

            async fn before_write(&mut self) -> Result<()> {
                (**self).before_write().await
            }

            fn room(&self, state: &State) -> usize {
                (**self).room(state)
            }
        }
    )*};
}
forward_store!(Box<S>, &mut S);

pub(crate) fn default_room(state: &State) -> usize {
    DEFAULT_CAPACITY.saturating_sub(state.to_json().len())
}

fn changed_since_load() -> Error {
    Error::new(ErrorKind::Conflict, "the State was changed by somebody else since it was loaded")
}
