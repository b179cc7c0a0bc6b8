//! Examines what the service has waiting.

use std::time::Duration;

use mcpolicy_policy::examination::{Examination, is_examinable};
use mcpolicy_policy::release::Launch;
use reqwest::Method;
use serde::Deserialize;

use super::launch::Examiner;
use super::{report, sandbox};
use crate::Outcome;
use crate::service::{Failure, Service};

const PAUSE: Duration = Duration::from_secs(10);
/// The service asks for the tree's advisories before it answers.
const UPLOADING: Duration = Duration::from_secs(180);

#[derive(Deserialize)]
struct Job {
    release: i64,
    alias: String,
    launch: Launch,
}

/// A server that does not start is a result like any other, and no error of the command.
pub fn run(examiner: &Examiner, service: &Service, is_for_good: bool) -> anyhow::Result<Outcome> {
    sandbox::require()?;
    let mut done = 0;
    loop {
        match take_one(examiner, service) {
            Ok(true) => done += 1,
            Ok(false) if is_for_good => std::thread::sleep(PAUSE),
            Ok(false) => break,
            Err(Failure::Unavailable(error)) if is_for_good => {
                crate::tell("warning", &format!("{error:#}"));
                std::thread::sleep(PAUSE);
            }
            Err(failure) => return Err(failure.into()),
        }
    }
    crate::print_lines(&[format!(
        "{} examined; nothing more is waiting",
        crate::count(done, "release")
    )])?;
    Ok(Outcome::Clean)
}

/// Says whether there was one.
fn take_one(examiner: &Examiner, service: &Service) -> Result<bool, Failure> {
    let answer = service.send(service.api(Method::POST, "/examinations/next")?)?;
    if answer.is_empty() {
        return Ok(false);
    }
    let job: Job = serde_json::from_str(&answer).map_err(|error| Failure::Refused(error.into()))?;
    // A launch from the service must never be given this machine's own files.
    let examination = match is_examinable(&job.launch.resolve()) {
        true => examiner.examine(&job.launch),
        false => Examination::failed(
            "it runs a program on users' machines, which the examiner does not have",
        ),
    };
    let upload = |examination: &Examination| {
        let request = service.api(
            Method::PUT,
            &format!("/releases/{}/examination", job.release),
        )?;
        service.send(request.json(examination).timeout(UPLOADING))
    };
    // One server's odd result must not end the work on the others.
    if let Err(failure) = upload(&examination) {
        let Failure::Refused(why) = failure else {
            return Err(failure);
        };
        upload(&Examination::failed(format!(
            "its result could not be stored: {why}"
        )))?;
    }
    let outcome = report::outcome(&examination);
    let head = format!("{} (release {}): {outcome}", job.alias, job.release);
    let lines = head.lines().enumerate().map(|(at, line)| {
        if at == 0 {
            line.into()
        } else {
            format!("  {line}")
        }
    });
    crate::print_lines(&Vec::from_iter(lines)).map_err(Failure::Refused)?;
    Ok(true)
}
