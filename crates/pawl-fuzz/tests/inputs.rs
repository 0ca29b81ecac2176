//! The fuzzer's seeds, and each input on which it once found a fault.

#[test]
fn no_kept_input_panics() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/inputs")).unwrap();
    let paths = Vec::from_iter(files.map(|file| file.unwrap().path()));
    assert!(paths.len() > 20);
    let panics = |path: &&std::path::PathBuf| {
        std::panic::catch_unwind(|| pawl_fuzz::feed(&std::fs::read(path).unwrap())).is_err()
    };
    assert_eq!(Vec::from_iter(paths.iter().filter(panics)), Vec::<&std::path::PathBuf>::new());
}
