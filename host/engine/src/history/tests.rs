//! The history, fed with made-up jobs.

use std::fs;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::finding::{Finding, Triage};
use crate::record::samples::{self, Outcome};
use crate::record::{Event, Header, JobKind, Record, Retest};

fn hour(number: i64) -> Timestamp {
    samples::header(JobKind::Run).started_at + SignedDuration::from_hours(number)
}

fn job(number: i64, events: Vec<Event>) -> Digest {
    let header = Header {
        id: format!("job-{number}"),
        started_at: hour(number),
        ..samples::header(JobKind::Run)
    };
    Digest::of(&samples::finished(header, events))
}

fn passing(number: i64) -> Digest {
    job(
        number,
        samples::run(0, "usw", &[(samples::action("A1"), Outcome::Pass)]),
    )
}

fn meeting(number: i64, reproduced: u32) -> Digest {
    let triage = Some(Triage {
        reproduced,
        attempts: 3,
        ..Triage::default()
    });
    let bug = Finding {
        triage,
        ..samples::bug('1', "B2")
    };
    job(
        number,
        samples::run(
            0,
            "usw",
            &[(samples::action("B2"), Outcome::Fail(bug.into()))],
        ),
    )
}

fn retesting(number: i64, passes: u32, shows: u32) -> Digest {
    let fingerprint = Some(samples::bug('1', "B2").fingerprint);
    job(
        number,
        vec![Event::Retested(Retest {
            fingerprint,
            passes,
            shows,
            ..Retest::default()
        })],
    )
}

fn down(number: i64, region: &str) -> Digest {
    let mut digest = job(number, Vec::new());
    digest
        .availability
        .down
        .insert(region.to_owned(), "it answers 500".to_owned());
    digest
}

async fn status_in(folder: &Path, jobs: impl IntoIterator<Item = Digest>) -> Status {
    History::with(folder, |history| {
        for digest in jobs {
            history.take_in([Intake {
                digest,
                tells: true,
            }])?;
        }
        let period = Period {
            since: Moment {
                at: Timestamp::UNIX_EPOCH,
                label: None,
            },
            until: None,
        };
        history.status(passing(0).scope, period, hour(100))
    })
    .await
    .unwrap()
}

async fn status(jobs: impl IntoIterator<Item = Digest>) -> Status {
    status_in(tempfile::tempdir().unwrap().path(), jobs).await
}

fn changes(status: &Status) -> Vec<String> {
    status
        .changes
        .iter()
        .map(|it| format!("{} {}", it.job, it.kind))
        .collect()
}

fn a_bugs_life() -> Vec<Digest> {
    vec![
        meeting(0, 3),
        retesting(1, 0, 1),
        retesting(2, 9, 0),
        retesting(3, 1, 0),
        meeting(4, 3),
    ]
}

#[tokio::test]
async fn a_steady_bug_is_fixed_by_its_tenth_pass_and_regresses_at_once() {
    use BugState::*;
    for (jobs, state) in (1..).zip([New, Ongoing, Ongoing, Fixed, Regressed]) {
        let status = status(a_bugs_life().into_iter().take(jobs)).await;
        assert_eq!(
            (status.bugs[0].state(), status.bugs[0].passes_needed()),
            (state, 10)
        );
    }
}

#[tokio::test]
async fn a_bug_that_comes_and_goes_needs_more_passes_the_rarer_it_is() {
    let mut needed = Vec::new();
    for reproduced in [2, 1, 0] {
        let bug = &status([meeting(0, reproduced), retesting(1, 10, 0)])
            .await
            .bugs[0];
        assert_eq!(bug.state(), BugState::Intermittent);
        needed.push(bug.passes_needed());
    }
    assert_eq!(needed, [20, 31, 200]);
    let lucky = status([meeting(0, 3), retesting(1, 9, 1), retesting(2, 10, 0)]).await;
    assert_eq!(lucky.bugs[0].state(), BugState::Intermittent);
}

#[tokio::test]
async fn neither_the_order_of_jobs_nor_repeats_nor_a_rebuild_changes_anything() {
    let mut jobs = a_bugs_life();
    jobs.extend([down(5, ""), passing(6)]);
    let facts = |it: &Status| {
        (
            changes(it),
            it.bugs.clone(),
            it.jobs,
            format!("{:?}", (&it.checks, &it.days, &it.timings)),
        )
    };
    let expected = facts(&status(jobs.clone()).await);
    assert_eq!(
        expected.0,
        [
            "job-0 new",
            "job-3 fixed",
            "job-4 regressed",
            "job-5 outage-started",
            "job-6 outage-ended"
        ]
    );
    jobs.extend(jobs.clone());
    for seed in 0..5 {
        jobs.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(
            facts(&status_in(folder.path(), jobs.clone()).await),
            expected
        );
        fs::remove_file(folder.path().join("history.sqlite")).unwrap();
        let rebuilt = status_in(folder.path(), []).await;
        assert_eq!((facts(&rebuilt), rebuilt.untold), (expected.clone(), 0));
    }
}

#[tokio::test]
async fn an_outage_of_one_region_is_not_ended_by_a_pass_in_another() {
    let status = status([down(0, "usc"), down(1, "use"), passing(2)]).await;
    assert_eq!(
        (changes(&status), status.outage.is_some()),
        (vec!["job-0 outage-started".to_owned()], true)
    );
}

#[tokio::test]
async fn services_and_orgs_are_kept_apart() {
    let scopes = [
        Scope::built_in("org_test"),
        Scope::at("https://catalyst.example.test", "org_other"),
    ];
    let elsewhere = (1..).zip(scopes).map(|(number, scope)| {
        let mut digest = retesting(number, 10, 0);
        digest.scope = scope;
        digest
    });
    let status = status([meeting(0, 3)].into_iter().chain(elsewhere)).await;
    assert_eq!(
        (status.jobs, status.others.len(), status.bugs[0].state()),
        (1, 2, BugState::New)
    );
}

#[tokio::test]
async fn the_grid_shows_the_stale_and_the_always_skipped() {
    let skipping = samples::run(
        0,
        "usc",
        &[
            (samples::action("F7"), Outcome::Skip("no network".into())),
            (samples::action("A2"), Outcome::Pass),
        ],
    );
    let status = status([passing(0), job(99, skipping)]).await;
    let health: Vec<_> = status
        .checks
        .iter()
        .map(|it| (it.id.as_str(), it.health))
        .collect();
    assert_eq!(
        health,
        [
            ("A1", CheckHealth::Stale),
            ("A2", CheckHealth::Tested),
            ("F7", CheckHealth::AlwaysSkipped)
        ]
    );
    assert_eq!(
        (
            status.checks[1].by_region["usc"].pass,
            status.checks[1].by_day[13].pass
        ),
        (1, 1)
    );
}

#[tokio::test]
async fn a_command_that_doubles_is_reported_once_and_noise_never() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let jobs = (0..200).map(|number| {
        let mut digest = job(number, Vec::new());
        let mut noisy = |micros: f64| {
            (micros * random.random_range(0.8..1.2) * if number % 17 == 9 { 6.0 } else { 1.0 })
                as u64
        };
        let doubling = if number < 100 { 1.0 } else { 2.0 };
        digest.medians_us = [
            ("exec (api)", 4e5),
            ("pause (api)", 4e5 * doubling),
            ("get (api)", 2e3 * doubling),
        ]
        .map(|(command, micros)| (command.to_owned(), noisy(micros)))
        .into();
        digest
    });
    let status = status(jobs).await;
    let [change] = &status.changes[..] else {
        panic!("{:?}", status.changes)
    };
    assert!(
        change.subject == "pause (api)" && (hour(100)..hour(110)).contains(&change.at),
        "{change:?}"
    );
}

#[tokio::test]
async fn a_database_that_is_damaged_foreign_or_newer_is_named_and_left_as_it_is() {
    let sql = |path: &Path, sql| {
        rusqlite::Connection::open(path)
            .unwrap()
            .execute_batch(sql)
            .unwrap()
    };
    type Harm<'a> = &'a dyn Fn(&Path);
    let harms: [(Harm, &str); 4] = [
        (
            &|path| fs::write(path, "not a database, and long enough to have a header").unwrap(),
            "is damaged",
        ),
        (
            &|path| {
                let mut bytes = fs::read(path).unwrap();
                let last_page = bytes.len() - 4096;
                bytes[last_page..].fill(0xAA);
                fs::write(path, bytes).unwrap();
            },
            "is damaged",
        ),
        (
            &|path| sql(path, "PRAGMA application_id = 7"),
            "another program's",
        ),
        (
            &|path| sql(path, "PRAGMA user_version = 99"),
            "upgrade fuzz-host",
        ),
    ];
    for (harm, cause) in harms {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("history.sqlite");
        status_in(folder.path(), [passing(0)]).await;
        harm(&path);
        let before = fs::read(&path).unwrap();
        let adding = History::with(folder.path(), |it| {
            it.take_in([Intake {
                digest: passing(1),
                tells: false,
            }])
        });
        let error = format!("{:#}", adding.await.unwrap_err());
        assert!(
            error.contains(cause) && fs::read(&path).unwrap() == before,
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_whole_record_replaces_a_copy_that_was_taken_while_its_job_ran() {
    let bug = Outcome::Fail(samples::bug('1', "B2").into());
    let steps = [
        (samples::action("A1"), Outcome::Pass),
        (samples::action("B2"), bug),
    ];
    let whole = job(0, samples::run(0, "usw", &steps));
    let mut early = Record::new(Header {
        id: whole.id.clone(),
        ..samples::header(JobKind::Run)
    });
    (samples::run(0, "usw", &steps[..1]).into_iter()).for_each(|it| early.apply(it));
    let early = Digest::of(&early);
    let facts = |it: Status| format!("{:?}", (it.problem, it.bugs, it.checks, it.days));

    let alone = facts(status([whole.clone()]).await);
    assert!(facts(status([early.clone()]).await).contains("the record is incomplete"));
    assert_eq!(facts(status([early.clone(), whole.clone()]).await), alone);
    assert_eq!(facts(status([whole, early]).await), alone);
}

#[test]
fn every_step_of_the_schema_applies() {
    rusqlite_migration::Migrations::from_slice(database::SCHEMA)
        .validate()
        .unwrap();
}

#[tokio::test]
async fn a_message_cannot_mention_or_link_and_a_webhook_shows_nowhere() {
    let mut status = status([meeting(0, 3)]).await;
    status.changes[0].text = "<!channel> &\n<https://evil.example|click>".to_owned();
    let message = tell::message(&status.scope, &status.changes);
    assert!(
        message["text"]
            .as_str()
            .unwrap()
            .starts_with("&lt;!channel&gt; &amp; &lt;https://evil.example|click&gt;\n")
    );

    let url = "https://hooks.example.test/services/T1/B2/c3";
    let webhook: Webhook = url.parse().unwrap();
    assert!(!text::line(&format!("{webhook:?} {url}")).contains("B2"));
    assert!(
        !webhook.hears_of(&Scope::built_in("org"))
            && "http://hooks.example.test/x".parse::<Webhook>().is_err()
    );
}
