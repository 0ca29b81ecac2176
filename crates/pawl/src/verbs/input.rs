//! Reading the files that `pawl simulate` and `pawl import` are given.

use anyhow::Context;
use flate2::read::MultiGzDecoder;
use pawl_model::bounds;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

/// The limit on one file. That of a compressed file holds before and after it is unpacked.
const MOST_BYTES: u64 = 1 << 30;

/// The text of a file, which is unpacked if its name ends in `.gz`.
pub fn read(path: &Path) -> anyhow::Result<String> {
    let bytes = read_at_most(path, MOST_BYTES).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

fn read_at_most(path: &Path, limit: u64) -> anyhow::Result<Vec<u8>> {
    let check = |size| bounds::check("the size of the file in bytes", size, limit);
    let is_compressed = path.extension().is_some_and(|extension| extension == "gz");
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() {
        check(metadata.len())?;
        if is_compressed {
            // A small file can unpack to any size, so it is first measured without keeping what comes out.
            check(io::copy(&mut MultiGzDecoder::new(&file).take(limit + 1), &mut io::sink())?)?;
            file.rewind()?;
        }
    }
    // A pipe has no size and a file may grow, so the reading itself stops at the limit too.
    let mut source: Box<dyn Read> = if is_compressed { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut bytes = Vec::new();
    let size = source.by_ref().take(limit).read_to_end(&mut bytes)? as u64;
    if size == limit {
        check(size + io::copy(&mut source.take(1), &mut io::sink())?)?;
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    const LIMIT: u64 = 5000;
    const REFUSAL: &str = "the size of the file in bytes exceeds the limit of 5000";

    fn compressed(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    fn size_read(name: &str, contents: Vec<u8>, through_pipe: bool) -> Result<usize, String> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        std::thread::scope(|scope| {
            if through_pipe {
                nix::unistd::mkfifo(&path, nix::sys::stat::Mode::S_IRWXU).unwrap();
                scope.spawn(|| std::fs::write(&path, contents));
            } else {
                std::fs::write(&path, contents).unwrap();
            }
            read_at_most(&path, LIMIT).map(|bytes| bytes.len()).map_err(|error| error.to_string())
        })
    }

    #[test]
    fn a_file_or_a_pipe_may_reach_the_limit_and_not_pass_it() {
        for through_pipe in [false, true] {
            for (size, expected) in [(5000, Ok(5000)), (5001, Err(REFUSAL.to_owned()))] {
                let text = vec![b'x'; size];
                assert_eq!(size_read("log.gz", compressed(&text), through_pipe), expected);
                assert_eq!(size_read("log", text, through_pipe), expected);
            }
        }
    }

    #[test]
    fn endless_input_is_refused() {
        assert_eq!(read_at_most(Path::new("/dev/zero"), LIMIT).unwrap_err().to_string(), REFUSAL);
    }
}
