//! `qsub` alone, which starts sooner than `pawl`.

fn main() {
    std::process::exit(pawl::lean_qsub::run());
}
