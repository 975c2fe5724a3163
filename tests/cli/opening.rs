//! `rehook open`

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use crate::harness::{Outcome, Project, eventually};

/// The whole answer to a GET of `link`.
fn follow(link: &str) -> String {
    let url = url::Url::parse(link).unwrap();
    let (host, path) = (url.authority(), url.path());
    let mut socket = TcpStream::connect(host).unwrap();
    let request = format!("GET {path} HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\n\r\n");
    socket.write_all(request.as_bytes()).unwrap();
    let mut answer = String::new();
    socket.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn a_printed_link_signs_in_once() {
    let project = Project::with_hook("");
    project.run("open --print").exits(1).says("rehook serve");
    let _server = project.serve();
    let printed = project.run("open --print").succeeds().stdout;
    assert!(printed.starts_with(&format!("{}/sign-in/", project.server_url())));
    assert!(follow(&printed).contains("set-cookie: "));
    let again = follow(&printed);
    assert!(again.starts_with("HTTP/1.1 401") && again.contains("rehook open"));
}

/// Elsewhere the launcher is not looked for on the `PATH`, and a real browser would open.
#[cfg(target_os = "linux")]
#[test]
fn the_browser_is_given_the_link_and_without_one_the_user_is_told() {
    let project = Project::with_hook("");
    let _server = project.serve();
    let open = || Outcome::of(project.command("open").env("PATH", &project.path)).succeeds();
    open().says("/sign-in/").says("No browser could be opened");

    project.write("xdg-open", "#!/bin/sh\necho \"$1\" > opened\n");
    let launcher = project.path.join("xdg-open");
    fs::set_permissions(launcher, Permissions::from_mode(0o755)).unwrap();
    let link = open().never_says("No browser").stdout;
    let opened = || fs::read_to_string(project.path.join("opened")).ok();
    eventually("the browser", || opened().filter(|it| *it == link));
}
