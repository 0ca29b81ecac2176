//! What is stored carries a checksum, since neither database checks its pages unless it was made to.

use crate::{Result, StoreError};
use serde::{Deserialize, Serialize};

pub fn seal(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

pub fn unseal(stored: &[u8]) -> Result<&[u8]> {
    let whole = stored.split_last_chunk().filter(|(bytes, sum)| crc32fast::hash(bytes).to_le_bytes() == **sum);
    Ok(whole.ok_or_else(|| StoreError::Damaged("a record does not match its checksum".into()))?.0)
}

/// Without a checksum, for a part of a body.
pub fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(1024);
    rmp_serde::encode::write_named(&mut bytes, value)
        .map_err(|error| StoreError::Failed(format!("a record cannot be written: {error}")))?;
    Ok(bytes)
}

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    pack(value).map(seal)
}

pub fn decode<'a, T: Deserialize<'a>>(stored: &'a [u8]) -> Result<T> {
    unpack(unseal(stored)?)
}

pub fn unpack<'a, T: Deserialize<'a>>(packed: &'a [u8]) -> Result<T> {
    rmp_serde::from_slice(packed).map_err(|error| StoreError::Damaged(format!("a record cannot be read: {error}")))
}
