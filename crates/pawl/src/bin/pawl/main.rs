//! All of Pawl.

mod allocator;

fn main() {
    std::process::exit(pawl::run());
}
