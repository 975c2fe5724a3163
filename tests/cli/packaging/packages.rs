//! Both packages, built around the debug binary and unpacked into a temporary folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use super::{BINARY, in_repository};
use crate::harness::{Outcome, Project};

fn run(folder: &Path, program: &str, arguments: &[&str]) -> Outcome {
    Outcome::of(Command::new(program).args(arguments).current_dir(folder)).succeeds()
}

fn build(script: &str, folder: &Path, binary: &str) -> Outcome {
    let mut command = Command::new(in_repository(script));
    command.arg("built").current_dir(folder).envs([
        ("REHOOK_BIN", binary),
        ("DEBFULLNAME", "The builder"),
        ("DEBEMAIL", "builder@example.com"),
        // xz would take a minute over a debug binary.
        ("DPKG_DEB_COMPRESSOR_TYPE", "none"),
    ]);
    Outcome::of(&mut command)
}

/// `tree` holds what would be installed under `prefix`.
fn assert_is_complete(tree: &Path, prefix: &str, zsh_completions: &str) {
    let start = format!("ExecStart={prefix}/bin/rehook serve");
    for (file, text) in [
        ("lib/systemd/system/rehook.service", start.as_str()),
        ("lib/sysusers.d/rehook.conf", "u rehook"),
        ("share/bash-completion/completions/rehook", "rehearse"),
        ("share/fish/vendor_completions.d/rehook.fish", "rehearse"),
        (zsh_completions, "#compdef rehook"),
        ("share/doc/rehook/docs/install.md", "systemctl"),
        ("share/doc/rehook/LICENSE-APACHE", "Apache License"),
        ("share/doc/rehook/LICENSE-MIT", "The Rehook authors"),
        ("share/doc/rehook/THIRD-PARTY-LICENSES", "quickjs/LICENSE"),
    ] {
        let path = tree.join(file);
        assert!(fs::read_to_string(&path).unwrap().contains(text), "{file}");
        let mode = path.metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o644, "{file}");
    }
    let project = Project::empty();
    for verb in ["init", "check"] {
        let mut command = Command::new(tree.join("bin/rehook"));
        Outcome::of(command.arg(verb).current_dir(&project.path).env_clear()).succeeds();
    }
}

#[test]
#[ignore = "needs Debian's tools: run scripts/test"]
fn the_archive_unpacks_onto_usr_local() {
    let project = Project::empty();
    let folder = &project.path;
    let built = build("packaging/build-archive", folder, BINARY).succeeds();
    let archive = built.stdout.trim();
    let sum = format!("{archive}.sha256");
    run(&folder.join("built"), "sha256sum", &["--check", &sum]);
    run(folder, "tar", &["-xf", archive, "--strip-components=1"]);
    assert_is_complete(folder, "/usr/local", "share/zsh/site-functions/_rehook");
}

#[test]
#[ignore = "needs Debian's tools: run scripts/test"]
fn the_debian_package_names_its_needs_and_owns_no_data() {
    let project = Project::empty();
    let folder = &project.path;
    let built = build("packaging/build-deb", folder, BINARY).succeeds();
    let package = built.stdout.trim();
    run(folder, "dpkg-deb", &["--field", package])
        .says(
            concat!("Version: ", env!("CARGO_PKG_VERSION"))
                .replace('-', "~")
                .as_str(),
        )
        .says("Maintainer: The builder <builder@example.com>")
        .says("libc6 (>= ")
        .says("ca-certificates");
    run(folder, "dpkg-deb", &["--contents", package])
        .says("-rwxr-xr-x root/root")
        .never_says("./var/");

    run(folder, "dpkg-deb", &["--raw-extract", package, "root"]);
    let root = folder.join("root");
    run(&root, "md5sum", &["--check", "DEBIAN/md5sums"]);
    for script in ["DEBIAN/postinst", "DEBIAN/prerm", "DEBIAN/postrm"] {
        run(&root, "sh", &["-n", script]);
    }
    let zsh_completions = "share/zsh/vendor-completions/_rehook";
    assert_is_complete(&root.join("usr"), "/usr", zsh_completions);
}

#[test]
#[ignore = "needs Debian's tools: run scripts/test"]
fn another_program_is_not_packed_as_rehook() {
    let project = Project::empty();
    for binary in ["/bin/true", "missing"] {
        let refused = build("packaging/build-archive", &project.path, binary);
        refused.exits(1).says("is not a rehook binary");
    }
}
