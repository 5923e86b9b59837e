//! Memory that a worker reuses between fits.

use std::any::Any;

/// A worker's cache of one buffer, which a fit takes and stores again to avoid reallocating it.
///
/// The buffer may come from any earlier fit, so its contents must not affect a forecast.
#[derive(Debug, Default)]
pub struct Workspace {
    buffer: Option<Box<dyn Any>>,
}

impl Workspace {
    /// Empties the workspace, and returns its buffer if that has the type `T`.
    pub fn take_buffer<T: Any>(&mut self) -> Option<T> {
        self.buffer.take()?.downcast().ok().map(|buffer| *buffer)
    }

    /// Stores `buffer` for the next fit, replacing the previous one.
    pub fn store_buffer<T: Any>(&mut self, buffer: T) {
        self.buffer = Some(Box::new(buffer));
    }
}
