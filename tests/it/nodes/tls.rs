//! Each `sslmode`, against a server that takes only TLS.

use std::process::Command;

use super::own_postgres::OwnPostgres;
use crate::harness::{App, Database, Delivery, Outcome};

/// Makes `<name>.crt` and `<name>.key` in the folder, for `localhost`.
fn certify(app: &App, name: &str, signer: Option<&str>) {
    let openssl = |arguments: String| {
        let mut command = Command::new("openssl");
        command.args(arguments.split(' '));
        Outcome::of(command.current_dir(&app.folder.path)).succeeds();
    };
    let key =
        "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -pkeyopt ec_param_enc:named_curve -nodes";
    openssl(format!(
        "req -new {key} -subj /CN={name} -keyout {name}.key -out {name}.csr"
    ));
    let is_authority = if signer.is_some() { "FALSE" } else { "TRUE" };
    let extensions = format!("subjectAltName=DNS:localhost\nbasicConstraints=CA:{is_authority}\n");
    app.write("extensions", &extensions);
    let signing = match signer {
        Some(signer) => format!("-CA {signer}.crt -CAkey {signer}.key -set_serial 2"),
        None => format!("-signkey {name}.key"),
    };
    openssl(format!(
        "x509 -req -sha256 -in {name}.csr {signing} -extfile extensions -days 2 -out {name}.crt"
    ));
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn each_sslmode_checks_what_it_promises_and_says_why_it_refuses() {
    let server = OwnPostgres::start();
    let mut app = App::serve(Database::Sqlite, &App::forward("app", ""), &[]);
    app.kill();
    for (name, signer) in [("ours", None), ("theirs", None), ("server", Some("ours"))] {
        certify(&app, name, signer);
    }
    let url = |host: &str, query: &str| {
        format!(
            "postgres://rehook:hush-hush@{host}:{}/postgres?{query}",
            server.port
        )
    };
    let works = |host, query| {
        let node = app.node_on(&url(host, query));
        node.deliver(&Delivery::order(1));
    };
    let refuses = |host, query, why| {
        let mut serve = app.folder.command("serve --listen 127.0.0.1:0");
        let outcome = Outcome::of(serve.env("REHOOK_DATABASE", url(host, query)));
        let said = Vec::from_iter(outcome.stderr.split_whitespace()).join(" ");
        assert!(said.contains(why), "{query}: {said}");
        outcome.exits(1).never_says("hush-hush");
    };
    let present = |name: &str| {
        server.crash();
        server.install("server.crt", app.folder.read(&format!("{name}.crt")));
        server.install("server.key", app.folder.read(&format!("{name}.key")));
        server.install("pg_hba.conf", "hostssl all all all trust\n");
        server.resume("-c ssl=on");
    };
    let (name, address) = ("localhost", "127.0.0.1");

    works(address, "sslmode=prefer");
    refuses(address, "sslmode=require", "turn ssl on");
    refuses(address, "sslrootcert=ours.crt", "turn ssl on");

    present("server");
    works(address, "");
    works(address, "sslmode=require");
    works(address, "sslmode=verify-ca&sslrootcert=ours.crt");
    works(name, "sslmode=verify-full&sslrootcert=ours.crt");
    refuses(address, "sslmode=disable", "only TLS");
    refuses(
        address,
        "sslmode=verify-full&sslrootcert=ours.crt",
        "a host name",
    );
    refuses(
        name,
        "sslmode=verify-ca&sslrootcert=theirs.crt",
        "set sslrootcert",
    );
    refuses(
        name,
        "sslmode=require&sslrootcert=theirs.crt",
        "set sslrootcert",
    );
    refuses(name, "sslmode=verify-full", "set sslrootcert");
    refuses(name, "sslmode=verify-ca", "needs sslrootcert");
    refuses(name, "sslrootcert=absent.crt", "cannot read sslrootcert");
    refuses(name, "sslrootcert=ours.key", "holds no certificate");
    refuses(name, "sslmode=on", "sslmode must be");
    refuses(name, "sslcert=ours.crt", "sslcert");

    present("ours");
    works(name, "sslmode=verify-full&sslrootcert=ours.crt");
    refuses(
        name,
        "sslmode=verify-full&sslrootcert=theirs.crt",
        "set sslrootcert",
    );
}
