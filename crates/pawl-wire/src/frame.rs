//! A frame is a length, as four big-endian bytes, and that much MessagePack with named fields.

mod value_count;

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::{self, Read, Write};

/// The limit on a frame before its sender is authenticated.
pub const SMALL: usize = 4 << 10;
/// From an authenticated peer, with room for a user's groups.
pub const MEDIUM: usize = 1 << 20;
/// Room for the largest request that the stated limits allow.
pub const REQUEST: usize = 32 << 20;
/// From a daemon, which is trusted.
pub const ANY: usize = u32::MAX as usize;

/// Room for the most arguments or job ids that the stated limits allow.
const MOST_VALUES: u64 = 3 << 20;

fn invalid(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error)
}

pub fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut frame = Vec::with_capacity(512);
    append(&mut frame, message)?;
    Ok(frame)
}

fn append(frames: &mut Vec<u8>, message: &impl Serialize) -> io::Result<()> {
    frames.extend([0; 4]);
    let start = frames.len();
    rmp_serde::encode::write_named(frames, message).map_err(invalid)?;
    let length = u32::try_from(frames.len() - start).map_err(invalid)?;
    frames[start - 4..start].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

fn checked_length(header: [u8; 4], limit: usize) -> io::Result<u64> {
    let length = u32::from_be_bytes(header);
    if length as usize > limit {
        return Err(invalid(format!("a message of {length} bytes exceeds the limit of {limit}")));
    }
    Ok(length.into())
}

pub fn decode<T: DeserializeOwned>(body: &[u8]) -> io::Result<T> {
    let mut decoder = rmp_serde::Deserializer::from_read_ref(body);
    decoder.set_max_depth(64);
    T::deserialize(&mut decoder).map_err(invalid)
}

/// For a large frame from a user. A value of one byte can take dozens in memory, so they are counted first.
pub fn decode_untrusted<T: DeserializeOwned>(body: &[u8]) -> io::Result<T> {
    let mut decoder = rmp_serde::Deserializer::from_read_ref(body);
    decoder.set_max_depth(64);
    value_count::count(&mut decoder, MOST_VALUES).map_err(invalid)?;
    decode(body)
}

fn whole(body: Vec<u8>, length: u64) -> io::Result<Vec<u8>> {
    if (body.len() as u64) < length { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(body) }
}

/// Memory grows only as bytes arrive, so a length alone claims none.
fn buffer(length: u64) -> Vec<u8> {
    Vec::with_capacity(length.min(64 << 10) as usize)
}

pub fn write(stream: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&encode(message)?)?;
    stream.flush()
}

pub fn read<T: DeserializeOwned>(stream: &mut impl Read, limit: usize) -> io::Result<T> {
    let mut header = [0; 4];
    stream.read_exact(&mut header)?;
    let length = checked_length(header, limit)?;
    let mut body = buffer(length);
    stream.take(length).read_to_end(&mut body)?;
    decode(&whole(body, length)?)
}

/// Every whole frame in some bytes; a torn last one is left out.
pub fn read_all<T: DeserializeOwned>(mut bytes: &[u8]) -> Vec<T> {
    std::iter::from_fn(|| read(&mut bytes, ANY).ok()).collect()
}

#[cfg(feature = "tokio")]
pub async fn send<T: Serialize>(stream: &mut (impl tokio::io::AsyncWrite + Unpin), message: &T) -> io::Result<()> {
    tokio::io::AsyncWriteExt::write_all(stream, &encode(message)?).await?;
    tokio::io::AsyncWriteExt::flush(stream).await
}

#[cfg(feature = "tokio")]
pub async fn receive_length(stream: &mut (impl tokio::io::AsyncRead + Unpin), limit: usize) -> io::Result<u64> {
    checked_length(tokio::io::AsyncReadExt::read_u32(stream).await?.to_be_bytes(), limit)
}

#[cfg(feature = "tokio")]
pub async fn receive_body(stream: &mut (impl tokio::io::AsyncRead + Unpin), length: u64) -> io::Result<Vec<u8>> {
    use tokio::io::AsyncReadExt;
    let mut body = buffer(length);
    stream.take(length).read_to_end(&mut body).await?;
    whole(body, length)
}

#[cfg(feature = "tokio")]
pub async fn receive_bytes(stream: &mut (impl tokio::io::AsyncRead + Unpin), limit: usize) -> io::Result<Vec<u8>> {
    let length = receive_length(stream, limit).await?;
    receive_body(stream, length).await
}

#[cfg(feature = "tokio")]
pub async fn receive<T: DeserializeOwned>(
    stream: &mut (impl tokio::io::AsyncRead + Unpin),
    limit: usize,
) -> io::Result<T> {
    decode(&receive_bytes(stream, limit).await?)
}

/// Fails once nothing at all has come for so long, however slowly a large frame comes.
#[cfg(feature = "tokio")]
pub async fn receive_within<T: DeserializeOwned>(
    stream: &mut (impl tokio::io::AsyncRead + Unpin),
    limit: usize,
    silence: std::time::Duration,
) -> io::Result<T> {
    use tokio::io::AsyncReadExt;
    let length = checked_length(tokio::time::timeout(silence, stream.read_u32()).await??.to_be_bytes(), limit)?;
    let mut body = buffer(length);
    let mut rest = stream.take(length);
    while rest.limit() > 0 && tokio::time::timeout(silence, rest.read_buf(&mut body)).await?? > 0 {}
    decode(&whole(body, length)?)
}

/// Sends frames in order from a task of its own, until the returned queue is dropped or the peer is gone.
#[cfg(feature = "tokio")]
pub fn spawn_sender<T: Serialize + Send + 'static>(
    mut stream: impl tokio::io::AsyncWrite + Unpin + Send + 'static,
) -> tokio::sync::mpsc::UnboundedSender<T> {
    let (queue, mut waiting) = tokio::sync::mpsc::unbounded_channel::<T>();
    tokio::spawn(async move {
        while let Some(first) = waiting.recv().await {
            let mut frames = encode(&first)?;
            drop(first);
            // Small messages share a write, and large ones are encoded only one at a time.
            while frames.len() < 64 << 10
                && let Ok(next) = waiting.try_recv()
            {
                append(&mut frames, &next)?;
            }
            tokio::io::AsyncWriteExt::write_all(&mut stream, &frames).await?;
            tokio::io::AsyncWriteExt::flush(&mut stream).await?;
        }
        tokio::io::AsyncWriteExt::shutdown(&mut stream).await
    });
    queue
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Hello, Role};

    #[test]
    fn the_first_frame_is_fixed_for_all_versions() {
        let frame = encode(&Hello::new(Role::Command)).unwrap();
        assert_eq!(frame, b"\0\0\0\x17\x82\xa7version\x02\xa4role\xa7Command");
    }

    #[test]
    fn an_attribute_of_a_later_version_is_skipped() {
        use pawl_model::attribute::{JobKey, Settings};
        let pairs = ["not_yet_invented", "Job_Name"].map(|name| (name, pawl_model::value::Value::text(name)));
        let settings: Settings = read(&mut &encode(&pairs).unwrap()[..], ANY).unwrap();
        assert_eq!(settings.get(JobKey::JOB_NAME), Some("Job_Name"));
    }

    #[test]
    fn long_and_torn_frames_are_errors() {
        let frame = encode(&"x".repeat(100)).unwrap();
        assert_eq!(read::<String>(&mut &frame[..], 101).unwrap_err().kind(), io::ErrorKind::InvalidData);
        assert_eq!(read::<String>(&mut &frame[..50], 102).unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
        assert_eq!(read_all::<String>(&[&frame[..], &frame[..50]].concat()).len(), 1);
    }
}
