//! Crashes, outages and replicas.

use std::io::{Read, Write};
use std::process::Command;
use std::sync::Arc;

use crate::support::*;

#[test]
fn every_acknowledged_change_survives_kill_9_amid_concurrent_writes() {
    let mut service = Service::start();
    service
        .patch("/settings", json!({ "clients": ["claude-code"] }))
        .is(200);
    let mut acknowledged = Vec::new();
    let rounds = std::env::var("KILL_ROUNDS").map_or(3, |rounds| rounds.parse().unwrap());
    for round in 0..rounds {
        let (api, start) = (service.admin.clone(), service.revision());
        let write = |writer: usize| {
            let aliases = (0..).map(|at| format!("s{round}-{writer}-{at}"));
            let is_acknowledged = |alias: &String| {
                let body = json!({ "teams": ["web"], "mcpServers": { alias: entry(&format!("npx -y {alias}@1.0.0")) } });
                api.request("POST", "/releases")
                    .json(&body)
                    .send()
                    .is_ok_and(|response| response.status() == 201)
            };
            aliases.take_while(is_acknowledged).collect::<Vec<_>>()
        };
        std::thread::scope(|scope| {
            let writers = [0, 1, 2].map(|writer| scope.spawn(move || write(writer)));
            eventually("writes flow", || service.revision() > start + 5 + round);
            service.kill();
            acknowledged.extend(
                writers
                    .into_iter()
                    .flat_map(|writer| writer.join().unwrap()),
            );
        });
        service.restart();
        let stored = column(&service.get("/teams/web").is(200)["releases"], "alias");
        assert!(
            acknowledged.iter().all(|alias| stored.contains(alias)),
            "round {round}"
        );
    }
    let log = service.get("/audit/verify").is(200);
    assert_eq!(
        (&log["problem"], &log["revision"]),
        (&Value::Null, &json!(service.revision()))
    );
}

#[test]
fn sigterm_lets_a_request_under_way_finish() {
    let mut service = Service::start();
    let (body, address) = (
        r#"{"slug":"late"}"#,
        service.url.trim_start_matches("http://").to_owned(),
    );
    let mut stream = std::net::TcpStream::connect(&address).unwrap();
    let headers = format!(
        "authorization: Bearer {}\r\nexpect: 100-continue\r\ncontent-length: {}",
        service.token,
        body.len()
    );
    write!(
        stream,
        "POST /api/v1/teams HTTP/1.1\r\nhost: x\r\nconnection: close\r\n{headers}\r\n\r\n"
    )
    .unwrap();
    stream.read_exact(&mut [0; 25]).unwrap();
    service.signal("TERM");
    eventually("it stops listening", || {
        std::net::TcpStream::connect(&address).is_err()
    });
    stream.write_all(body.as_bytes()).unwrap();
    assert_has(&std::io::read_to_string(stream).unwrap(), "201 Created");
    assert!(service.exits_cleanly());
    service.restart();
    service.get("/teams/late").is(200);
}

#[test]
fn a_second_process_on_the_embedded_folder_and_a_short_bootstrap_token_are_refused() {
    let service = Service::on(Arc::new(Database::embedded()), &[]);
    let serve = |token| {
        Run::of(
            Service::command(&service.database)
                .args(["serve", "--listen", "127.0.0.1:0"])
                .env("MCPOLICY_BOOTSTRAP_TOKEN", token),
        )
    };
    serve("").exits(2, "another mcpolicy");
    serve("short").exits(2, "32 characters");
}

#[test]
#[ignore = "needs TEST_DATABASE_URL"]
fn a_database_from_a_newer_version_is_refused() {
    let service = Service::start();
    let newer = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) VALUES (9999, '', true, '', 0)";
    service.database.execute(newer).unwrap();
    Run::of(Service::command(&service.database).args(["serve", "--listen", "127.0.0.1:0"]))
        .exits(2, "newer version");
}

#[test]
#[ignore = "needs TEST_DATABASE_URL"]
fn replicas_start_together_and_follow_each_other_also_after_their_connections_are_cut() {
    let database = Arc::new(Database::new());
    let start = || {
        Service::on(
            database.clone(),
            &[("MCPOLICY_PUBLIC_URL", "https://mcpolicy.example.com")],
        )
    };
    let [first, second, third] = std::thread::scope(|scope| {
        [(); 3]
            .map(|()| scope.spawn(start))
            .map(|it| it.join().unwrap())
    });
    assert_eq!(
        (
            first.revision(),
            column(&third.get("/keys").is(200), "id").len()
        ),
        (1, 1)
    );

    let receiver = Mock::start(|_| ("200".into(), String::new()));
    first
        .post(
            "/webhooks",
            json!({ "name": "w", "url": receiver.url, "events": ["release.revoked"] }),
        )
        .is(201);
    let id = second.add("org", "notes", "npx -y notes@1.0.0");
    let token = second
        .post("/tokens", json!({ "name": "t", "scopes": ["read"] }))
        .is(201);
    let elsewhere = Api::new(&third.url, token["token"].as_str().unwrap());
    eventually("the token reaches the third", || {
        elsewhere.get("/teams/org").status == 200
    });

    database.cut_connections(true);
    eventually("the revocation is taken", || {
        first.step(id, "revoke", json!({})).status == 200
    });
    first.delete(&format!("/tokens/{}", token["id"])).is(204);
    eventually("both reach the third", || {
        elsewhere.get("/teams/org").status == 401
    });
    assert_eq!(
        third.check("org", "notes", "npx -y notes@1.0.0"),
        (false, "revoked".into())
    );

    let brief = json!({ "teams": ["org"], "mcpServers": { "brief": entry("npx -y brief@1.0.0") }, "expires": in_seconds(4) });
    eventually("the grant is taken", || {
        third.post("/releases", brief.clone()).status == 201
    });
    let expiries = || {
        column(
            &first.get("/audit?action=grant.expired").is(200)["events"],
            "revision",
        )
        .len()
    };
    eventually("it expires", || {
        expiries() > 0 && !receiver.received().is_empty()
    });
    eventually("all serve the same bytes", || {
        first.get("/teams/org/snapshot").bytes == third.get("/teams/org/snapshot").bytes
    });
    assert_eq!((expiries(), receiver.received().len()), (1, 1));
}

#[test]
#[ignore = "needs TEST_DATABASE_URL"]
fn without_the_database_reads_go_on_and_writes_get_503_until_it_is_back() {
    let service = Service::start();
    service.add("web", "notes", "npx -y notes@1.0.0");
    service.database.cut_connections(false);
    service
        .post("/teams", json!({ "slug": "late" }))
        .fails(503, "database");
    assert!(service.check("web", "notes", "npx -y notes@1.0.0").0);
    service.get("/teams/web/snapshot").is(200);
    Reply::of(service.bare("GET", "/readyz")).is(200);
    service.database.cut_connections(true);
    eventually("it recovers", || {
        service.post("/teams", json!({ "slug": "late" })).status == 201
    });
}

#[test]
#[ignore = "needs TEST_DATABASE_URL"]
fn a_replica_that_freezes_amid_a_change_does_not_keep_the_others_from_revoking() {
    let frozen = Service::start();
    let (other, database) = (Service::on(frozen.database.clone(), &[]), &frozen.database);
    let id = other.add("web", "notes", "npx -y notes@1.0.0");
    let is_held = |condition: &str| {
        let sessions = format!(
            "SELECT FROM pg_stat_activity WHERE datname = current_database() AND {condition}"
        );
        database
            .execute(&format!("DO $$ BEGIN ASSERT EXISTS ({sessions}); END $$"))
            .is_ok()
    };
    std::thread::scope(|scope| {
        // The test holds the lock first, so that the replica is stopped just as it takes it.
        scope.spawn(|| database.execute("SELECT FROM instance FOR UPDATE; SELECT pg_sleep(60)"));
        eventually("the test has the lock", || {
            is_held("wait_event = 'PgSleep'")
        });
        let late = scope.spawn(|| frozen.post("/teams", json!({ "slug": "late" })));
        eventually("the replica waits for it", || {
            is_held("wait_event_type = 'Lock'")
        });
        frozen.signal("STOP");
        let release =
            "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
        database.execute(release).unwrap();
        eventually("the replica has it", || {
            is_held("state = 'idle in transaction' AND backend_xid IS NOT NULL")
        });
        let revoked = other.step(id, "revoke", json!({}));
        frozen.signal("CONT");
        revoked.is(200);
        late.join().unwrap().fails(503, "database");
    });
    eventually("it catches up", || {
        !frozen.check("web", "notes", "npx -y notes@1.0.0").0
    });
    frozen.post("/teams", json!({ "slug": "late" })).is(201);
}

#[test]
fn slow_clients_and_wrong_passwords_do_not_starve_checks() {
    let service = Service::start();
    service.add("web", "notes", "npx -y notes@1.0.0");
    let head = format!(
        "POST /api/v1/teams HTTP/1.1\r\nauthorization: Bearer {}\r\ncontent-length: 99\r\n\r\n{{",
        service.token
    );
    let stall = |at: usize| {
        let mut stream =
            std::net::TcpStream::connect(service.url.trim_start_matches("http://")).unwrap();
        stream
            .write_all(&head.as_bytes()[..if at.is_multiple_of(2) { 9 } else { head.len() }])
            .unwrap();
        stream
    };
    let _stalled: Vec<_> = (0..400).map(stall).collect();
    let api = &service.admin;
    let guess = |at: usize| {
        Reply::of(
            api.bare("POST", "/login")
                .form(&[("email", format!("{at}@example.com"))]),
        )
        .status
    };
    let statuses: Vec<_> = std::thread::scope(|scope| {
        let guesses: Vec<_> = (0..100).map(|at| scope.spawn(move || guess(at))).collect();
        assert!((0..100).all(|_| api.check("web", "notes", "npx -y notes@1.0.0").0));
        guesses
            .into_iter()
            .map(|guess| guess.join().unwrap())
            .collect()
    });
    assert!(
        statuses.contains(&401) && statuses.contains(&429),
        "{statuses:?}"
    );
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn a_full_disk_is_a_clear_error_and_loses_nothing() {
    let database = Arc::new(Database::embedded());
    let _disk = SmallDisk::mount(database.folder.path());
    let mut service = Service::on(database.clone(), &[]);
    service.patch("/settings", json!({ "clients": [] })).is(200);
    let filler = database.folder.path().join("filler");
    std::io::copy(
        &mut std::io::repeat(1),
        &mut std::fs::File::create(&filler).unwrap(),
    )
    .unwrap_err();
    let submit = |at: usize| {
        service.submit(
            "org",
            &format!("s{at}"),
            &entry(&format!("npx -y s{at}@1.0.0")),
        )
    };
    let (acknowledged, refusal) = (0..)
        .map(|at| (at, submit(at)))
        .find(|(_, reply)| reply.status != 201)
        .unwrap();
    refusal.fails(503, "disk is full");
    service.get("/teams/org/snapshot").is(200);

    std::fs::remove_file(filler).unwrap();
    eventually("it takes changes again", || {
        submit(acknowledged).status == 201
    });
    service.restart();
    assert_eq!(
        column(&service.get("/teams/org").is(200)["releases"], "alias").len(),
        acknowledged + 1
    );
    assert_eq!(service.get("/audit/verify").is(200)["problem"], Value::Null);
}

struct SmallDisk(std::path::PathBuf);

impl SmallDisk {
    fn mount(folder: &std::path::Path) -> Self {
        Run::of(
            Command::new("mount")
                .args(["-t", "tmpfs", "-o", "size=120m", "tmpfs"])
                .arg(folder),
        )
        .exits(0, "");
        Self(folder.into())
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        Run::of(Command::new("umount").arg("--lazy").arg(&self.0));
    }
}

#[test]
fn behind_a_proxy_logs_name_the_client_and_cookies_are_secure() {
    let variables = [
        ("MCPOLICY_TRUSTED_PROXIES", "127.0.0.1,10.0.0.0/8"),
        ("MCPOLICY_LOG_FORMAT", "json"),
        ("MCPOLICY_PUBLIC_URL", "https://mcpolicy.example.com"),
    ];
    let service = Service::on(Arc::new(Database::new()), &variables);
    let reply = Reply::of(
        service
            .request("GET", "/teams/none")
            .header("x-forwarded-for", "192.0.2.1, 198.51.100.7, 10.1.2.3"),
    );
    let log = service.log();
    let line: Value = serde_json::from_str(
        log.lines()
            .find(|line| line.contains(reply.header("x-request-id")))
            .unwrap(),
    )
    .unwrap();
    assert_eq!(
        (&line["client"], &line["route"]),
        (&json!("198.51.100.7"), &json!("/api/v1/teams/{team}"))
    );
    assert_has(
        &Reply::of(service.bare("GET", "/metrics")).text(),
        "mcpolicy_request_duration_seconds_count{kind=\"api\",status=\"404\"} 1",
    );

    let link = service
        .set_up_link
        .as_ref()
        .unwrap()
        .replace("https://mcpolicy.example.com", "");
    let welcome = Browser::new(&service.url).submit(
        &link,
        "welcome",
        &[("email", "a@example.com"), ("password", Browser::PASSWORD)],
    );
    assert_has(welcome.header("set-cookie"), "; Secure");
}
