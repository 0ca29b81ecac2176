//! Asking for a part of a job's output.

use pawl_model::Bytes;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

pub const MOST_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ExcerptRequest {
    /// 0 for the output, 1 for the errors.
    pub stream: usize,
    /// None for the last bytes.
    pub offset: Option<u64>,
    pub most: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Excerpt {
    pub bytes: Bytes,
    /// The offset of what follows.
    pub next: u64,
}

impl ExcerptRequest {
    /// There is no second file if the streams are joined.
    pub fn read(self, files: &[File]) -> io::Result<Excerpt> {
        let Some(file) = files.get(self.stream) else { return Ok(Excerpt::default()) };
        let size = file.metadata()?.len();
        let most = self.most.min(MOST_BYTES);
        let offset = self.offset.unwrap_or(size.saturating_sub(most)).min(size);
        let mut bytes = vec![0; most.min(size - offset) as usize];
        let count = if bytes.is_empty() { 0 } else { file.read_at(&mut bytes, offset)? };
        bytes.truncate(count);
        Ok(Excerpt { bytes: bytes.into(), next: offset + count as u64 })
    }
}
