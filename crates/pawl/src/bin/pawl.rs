//! All of Pawl.

fn main() {
    std::process::exit(pawl::run());
}
