//! The build script of each C library: gives it the name that programs linked against the original look for.

fn main() {
    let soname = match env!("CARGO_PKG_NAME") {
        "pawl-libpbs" => "libpbs.so.0",
        "pawl-libtorque" => "libtorque.so.2",
        _ => "libdrmaa.so.1",
    };
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{soname}");
}
