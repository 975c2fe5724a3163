//! `ctx.email`, over real SMTP.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::mailbox::Mailbox;
use super::{SOON, Scripted, assert_error, serve};
use crate::harness::{App, Database, on_both_databases};

on_both_databases!(
    an_email_arrives_with_its_login_recipients_and_both_bodies,
    text_from_a_payload_adds_no_header_recipient_or_command,
    the_mail_servers_answer_decides_whether_an_email_is_sent_again,
    an_email_with_no_mail_server_names_the_setting,
);

const SENDS: &str = "await ctx.email.send(event.data);";

fn post_office(database: Database) -> (App, Mailbox) {
    let mailbox = Mailbox::start();
    (
        serve(database, &format!("{SOON}\n{}", mailbox.config()), SENDS),
        mailbox,
    )
}

fn note(to: &str) -> Value {
    json!({ "to": to, "subject": "Hello", "text": "Hi" })
}

fn an_email_arrives_with_its_login_recipients_and_both_bodies(database: Database) {
    let (app, mailbox) = post_office(database);
    let to = ["Ann <ann@a.test>", "bo@b.test"];
    app.play(json!({ "to": to, "cc": "cy@c.test", "subject": "Hello", "text": "Plain", "html": "<b>Rich</b>" }), "succeeded");
    let mail = &mailbox.mails()[0];
    assert_eq!(
        mail.login,
        format!("PLAIN {}", BASE64_STANDARD.encode("\0postie\0p@ss"))
    );
    assert_eq!(
        mail.recipients,
        ["<ann@a.test>", "<bo@b.test>", "<cy@c.test>"]
    );
    assert_eq!(
        (mail.header("From"), mail.header("Subject")),
        (Some("hooks@shop.test"), Some("Hello"))
    );
    assert!(
        mail.body.contains("Plain") && mail.body.contains("<b>Rich</b>"),
        "{mail:?}"
    );
}

fn text_from_a_payload_adds_no_header_recipient_or_command(database: Database) {
    let (app, mailbox) = post_office(database);
    let (subject, text) = (
        "Hi\r\nBcc: eve@e.test",
        "One\r\n.\r\nRCPT TO:<eve@e.test>\n.\nEnd",
    );
    app.play(
        json!({ "to": "ann@a.test", "subject": subject, "text": text }),
        "succeeded",
    );
    for to in [
        "ann@a.test\r\nBcc: eve@e.test",
        "\"Ann\r\nBcc: eve@e.test\" <ann@a.test>",
        "\"Ann\\\nBcc: eve\" <ann@a.test>",
    ] {
        assert_error(
            &app.play(note(to), "failed"),
            "invalid_request",
            "not an email address",
        );
    }
    let mails = mailbox.mails();
    assert_eq!((mails.len(), mails[0].header("Bcc")), (1, None));
    assert_eq!(mails[0].recipients, ["<ann@a.test>"]);
    assert_eq!(mails[0].header("Subject"), Some("Hi  Bcc: eve@e.test"));
    assert!(mails[0].body.trim_end().ends_with("End"), "{mails:?}");
}

fn the_mail_servers_answer_decides_whether_an_email_is_sent_again(database: Database) {
    let (app, mailbox) = post_office(database);
    mailbox.answer_next("451 try later");
    assert_eq!(app.play(note("ann@a.test"), "succeeded")["attempt"], 2);
    mailbox.answer_next("550 no such user");
    assert_error(
        &app.play(note("bo@b.test"), "failed"),
        "smtp_error",
        "no such user",
    );

    mailbox.answer_next(Mailbox::HANG_UP);
    let run = app.play(note("cy@c.test"), "failed");
    assert_error(&run, "outcome_unknown", "may or may not");
    assert_eq!(mailbox.mails().len(), 2);
    app.retried(&run, json!({}), "succeeded");
    let mails = mailbox.mails();
    let ids: Vec<_> = mails
        .iter()
        .map(|mail| mail.header("Message-ID").unwrap())
        .collect();
    assert!(ids[0] != ids[1] && ids[1] == ids[2], "{ids:?}");
}

fn an_email_with_no_mail_server_names_the_setting(database: Database) {
    let app = serve(database, SOON, SENDS);
    assert_error(
        &app.play(note("ann@a.test"), "failed"),
        "email_not_configured",
        "smtp_url",
    );
}
