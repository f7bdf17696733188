//! Snapshots of the IR that the front end emits for the programs in `kernels/`.
//!
//! They run on the package that `make build` installs. `cargo insta review` accepts a change.

use std::process::Command;

#[test]
fn emitted_ir() {
    let python =
        std::env::var("PYO3_PYTHON").unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/../.venv/bin/python").into());
    insta::glob!("kernels/*.py", |program| {
        let output = Command::new(&python).arg(program).output().expect("a Python with the package; run `make build`");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8_lossy(&output.stdout);
        // The module's attributes describe this machine.
        let (_attributes, body) = text.split_once('\n').expect("a module");
        insta::assert_snapshot!(format!("module {{\n{body}"));
    });
}
