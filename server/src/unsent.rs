//! Bounds the memory of the answers that are made, and that their clients have yet to take.

use std::sync::Arc;

use axum::body::{Bytes, HttpBody};
use axum::response::Response;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::failure::{Code, Result};

const BYTES_MAX: u32 = 256 << 20;
/// An answer up to this size is always sent.
const SMALL_BYTES: u64 = 256 << 10;

/// The bytes that large answers may still take.
pub(crate) struct Unsent(Arc<Semaphore>);

struct Counted {
    bytes: Bytes,
    _share: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Unsent {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Semaphore::new(BYTES_MAX as usize)))
    }

    /// Counts a large answer until it is sent, or refuses it. Waiting for room would keep it in
    /// memory too. A stream has no size, and is made as its client reads.
    pub(crate) async fn count(&self, response: Response) -> Result<Response> {
        let size = response.body().size_hint().exact().filter(|size| *size > SMALL_BYTES);
        let Some(size) = size else { return Ok(response) };
        // So that an answer of any size can be sent.
        let share = size.min(u64::from(BYTES_MAX / 2)) as u32;
        let _share = self.0.clone().try_acquire_many_owned(share).map_err(|_| {
            Code::Unavailable
                .with("too many large answers are waiting for their clients; try again")
        })?;
        let (parts, body) = response.into_parts();
        let bytes = axum::body::to_bytes(body, usize::MAX).await;
        let bytes = bytes.map_err(|cause| Code::Failed.with(cause))?;
        Ok(Response::from_parts(parts, Bytes::from_owner(Counted { bytes, _share }).into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn large_answers_are_refused_until_others_are_sent() {
        let (unsent, large) = (Unsent::new(), Bytes::from(vec![0; 1 << 20]));
        let answer = |bytes: &Bytes| unsent.count(Response::new(bytes.clone().into()));
        let mut held = Vec::new();
        for _ in 0..BYTES_MAX >> 20 {
            let body = answer(&large).await.unwrap().into_body();
            held.push(axum::body::to_bytes(body, usize::MAX).await.unwrap());
        }
        assert!(answer(&large).await.is_err());
        assert!(answer(&large.slice(..100)).await.is_ok());
        held.pop();
        assert!(answer(&large).await.is_ok());
    }
}
