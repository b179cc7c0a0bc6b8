//! Webhooks.

use std::sync::atomic::{AtomicBool, Ordering};

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::support::*;

#[test]
fn a_delivery_is_signed_and_tried_again_while_other_receivers_hang() {
    let service = Service::start();
    let has_failed = AtomicBool::new(false);
    let flaky = Mock::start(move |_| {
        (
            if has_failed.swap(true, Ordering::SeqCst) {
                "204"
            } else {
                "500"
            }
            .into(),
            String::new(),
        )
    });
    let hanging = Mock::start(|_| {
        loop {
            std::thread::park();
        }
    });
    service
        .post(
            "/webhooks",
            json!({ "name": "hanging", "url": hanging.url }),
        )
        .is(201);
    let hook = service
        .post(
            "/webhooks",
            json!({ "name": "flaky", "url": format!("{}/private-path", flaky.url), "events": ["release.revoked"] }),
        )
        .is(201);
    service
        .step(
            service.add("web", "notes", "npx -y notes@1.0.0"),
            "revoke",
            json!({ "reason": "leaks" }),
        )
        .is(200);
    eventually("it arrives", || flaky.received().len() == 2);

    let [first, second] = &flaky.received()[..] else {
        panic!("it arrived more than twice")
    };
    let (headers, body) = (&second.headers, &second.body);
    assert_eq!(
        (&first.headers["webhook-id"], &first.body),
        (&headers["webhook-id"], body)
    );
    let secret = hook["secret"].as_str().unwrap();
    let key = hmac::Key::new(
        hmac::HMAC_SHA256,
        &BASE64_STANDARD
            .decode(secret.strip_prefix("whsec_").unwrap())
            .unwrap(),
    );
    let signature = hmac::sign(
        &key,
        format!(
            "{}.{}.{body}",
            headers["webhook-id"], headers["webhook-timestamp"]
        )
        .as_bytes(),
    );
    assert_eq!(
        headers["webhook-signature"],
        format!("v1,{}", BASE64_STANDARD.encode(signature))
    );
    let message: Value = serde_json::from_str(body).unwrap();
    assert_eq!(
        (&message["type"], &message["data"]["reason"]),
        (&json!("release.revoked"), &json!("leaks"))
    );
    let shown = [
        service.get("/webhooks").text(),
        service.get("/audit").text(),
        service.log(),
    ]
    .concat();
    assert!(!shown.contains("private-path") && !shown.contains(&secret[6..]));
}

#[test]
fn a_slack_message_cannot_mention_anyone_and_no_redirect_is_followed() {
    let service = Service::start();
    let elsewhere = Mock::start(|_| ("200".into(), String::new()));
    let location = format!("307\r\nlocation: {}", elsewhere.url);
    let slack = Mock::start(move |_| (location.clone(), String::new()));
    service
        .post(
            "/webhooks",
            json!({ "name": "s", "url": "http://hooks.example.com/x" }),
        )
        .fails(422, "https://");
    service
        .post(
            "/webhooks",
            json!({ "name": "s", "url": slack.url, "format": "slack" }),
        )
        .is(201);
    let request = json!({ "teams": ["web"], "mcpServers": { "notes": entry("npx -y notes@1.0.0") }, "reason": "<!channel> please" });
    service
        .token("report", &["web"])
        .post("/releases", request)
        .is(201);
    eventually("the failure shows", || {
        service.get("/webhooks").text().contains("307")
    });
    assert_has(
        &slack.received()[0].body,
        "asked for `notes` 1.0.0 for `web`: &lt;!channel&gt; please",
    );
    assert!(elsewhere.received().is_empty());
}

#[test]
#[ignore = "needs TEST_DATABASE_URL"]
fn a_delivery_that_was_given_up_stays_listed_after_later_ones_arrive() {
    let service = Service::start();
    let receiver = Mock::start(|request| {
        let status = if request.body.contains("lost") {
            "500"
        } else {
            "204"
        };
        (status.into(), String::new())
    });
    service
        .post("/webhooks", json!({ "name": "w", "url": receiver.url }))
        .is(201);
    service.add("web", "lost", "npx -y lost@1.0.0");
    let (lost, webhook) = (service.revision(), || {
        service.get("/webhooks").is(200)[0].clone()
    });
    eventually("it fails", || webhook()["failure"].is_string());
    service
        .database
        .execute("UPDATE deliveries SET attempts = 10")
        .unwrap();
    eventually("it is given up", || webhook()["waiting"] == 0);
    service.add("web", "notes", "npx -y notes@1.0.0");
    eventually("the next arrives", || webhook()["waiting"] == 0);
    assert_eq!(webhook()["given_up"], json!([lost]));
    assert_has(
        &service
            .person("admin", "admin", &[])
            .open("/integrations")
            .text(),
        "Never delivered",
    );
}
