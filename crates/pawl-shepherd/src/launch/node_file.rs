//! The node file and the GPU file. A job can have millions of ranks, so neither is ever held in memory.

use pawl_model::message::HostRanks;
use std::io::{self, BufWriter, Write};

/// One line for each rank, with its host.
pub fn write_nodes(file: impl Write, list: &[HostRanks]) -> io::Result<()> {
    let mut file = BufWriter::new(file);
    for HostRanks { host, ranks, .. } in list {
        let line = format!("{host}\n");
        for _ in 0..*ranks {
            file.write_all(line.as_bytes())?;
        }
    }
    file.flush()
}

/// One line for each GPU, such as `n1-gpu0`.
pub fn write_gpus(file: impl Write, list: &[HostRanks]) -> io::Result<()> {
    let mut file = BufWriter::new(file);
    for HostRanks { host, gpus, .. } in list {
        for gpu in gpus {
            writeln!(file, "{host}-gpu{gpu}")?;
        }
    }
    file.flush()
}
