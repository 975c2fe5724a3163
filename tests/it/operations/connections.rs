//! Idle and slow connections.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use super::{metric, serve_with};
use crate::harness::{App, Database, Delivery, until};

fn is_closed(mut socket: &TcpStream) -> bool {
    match socket.read(&mut [0; 4_096]) {
        Ok(count) => count == 0,
        Err(error) => error.kind() != ErrorKind::WouldBlock,
    }
}

#[test]
fn idle_and_slow_connections_give_way_to_senders_and_health_checks() {
    let mut app = App::serve(Database::Sqlite, "", &[]);
    let (_server, api) = serve_with(&mut app, "--max-connections 8", &[]);
    let beginnings = [
        "",
        "POST /in/shop HTTP/1.1\r\nhost: loc",
        "POST /in/shop HTTP/1.1\r\nhost: localhost\r\ncontent-length: 100\r\n\r\n{",
        "POST /sign-in HTTP/1.1\r\nhost: localhost\r\ncontent-length: 100\r\n\r\nt",
        "GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n",
    ];
    let connect = |beginning: &&str| {
        let mut socket = TcpStream::connect(api.url.trim_start_matches("http://")).unwrap();
        socket.write_all(beginning.as_bytes()).unwrap();
        socket.set_nonblocking(true).unwrap();
        socket
    };
    let slow: Vec<_> = beginnings.iter().cycle().take(20).map(connect).collect();
    api.deliver(&Delivery::order(1));
    assert_eq!(api.get("/healthz").status, 200);
    until("the oldest of each kind to be closed", || {
        slow[..beginnings.len()].iter().all(is_closed)
    });
    assert!(metric(&api, "connections_shed_total").unwrap() >= 13.0);
}
