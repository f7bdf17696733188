//! `docs/dialect.md` is generated from ODS.

use std::path::Path;

#[test]
fn the_reference_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/dialect.md");
    // GitHub would show the marker for a table of contents as text.
    let reference = format!("{}\n", qd_dialect::REFERENCE.replace("[TOC]\n\n", "").trim_end());
    if std::env::var_os("QD_UPDATE_DOCS").is_some() {
        std::fs::write(&path, &reference).unwrap();
    }
    assert!(
        std::fs::read_to_string(&path).is_ok_and(|written| written == reference),
        "docs/dialect.md is stale; regenerate it with `QD_UPDATE_DOCS=1 cargo test -p qd-dialect --test reference`"
    );
}
