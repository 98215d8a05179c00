//! How `fmt` writes files.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::process::Command;

use crate::directory::Directory;

#[test]
fn links_and_mode_are_preserved() {
    for (original, expected) in [("a=1\n", "a = 1\n"), ("a   =   1\n", "a = 1\n")] {
        let directory = Directory::new(original);
        let path = directory.path("main.tf");
        fs::set_permissions(&path, PermissionsExt::from_mode(0o640)).unwrap();
        fs::hard_link(&path, directory.path("hard.tf")).unwrap();
        symlink("main.tf", directory.path("a.tf")).unwrap();
        assert_eq!(directory.ok("fmt"), "a.tf\n");
        assert_eq!(fs::read_to_string(directory.path("hard.tf")).unwrap(), expected);
        assert!(directory.path("a.tf").is_symlink());
        let metadata = path.metadata().unwrap();
        assert_eq!((metadata.nlink(), metadata.mode() & 0o777), (2, 0o640));
    }
}

#[test]
fn a_write_error_leaves_the_content_unchanged() {
    let original = "a {\nb=1\n}\n".repeat(100);
    let directory = Directory::new(&original);
    // The limit is two blocks of 512 bytes: more than the original text and less than the formatted text.
    let script = r#"trap '' XFSZ; ulimit -f 2; exec "$0" fmt"#;
    let mut command = Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_terrane")]).current_dir(directory.path(""));
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("Failed to write main.tf"));
    assert_eq!(fs::read_to_string(directory.path("main.tf")).unwrap(), original);
}
