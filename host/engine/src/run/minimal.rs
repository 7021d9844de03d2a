//! Makes of a shrunk case what an engineer gets: a script with a verdict, and where the bug shows.

use std::time::Duration;

use agentuity::command::{Op, Resource};
use agentuity::driver::ScriptRunner;
use futures::future::join_all;
use text::secrets::excerpt;

use super::cause;
use super::deadline::{Deadline, before};
use super::exchange::MAX_OUTPUT_CHARS;
use super::resend::{Renaming, fewest_calls, without};
use super::script::{Transcript, Verdict};
use super::trial::{Reproduction, Trial, Trials};
use crate::finding::{Blame, Case, Causes, Minimal, Place, Triage};
use crate::plan::SandboxSpec;

/// For the two other regions, the other runtime, and the script's own run.
pub const RESERVED_SANDBOXES: u32 = 4;

const SCRIPT_TIME: Duration = Duration::from_mins(3);

/// A longer script is not read, and `fuzz-host replay` takes its place.
const MAX_SCRIPT_CHARS: usize = 2500;

/// The same for the calls that are shown before such a replay, which needs room itself.
const MAX_SHOWN_CHARS: usize = 1400;

/// A task has room for this beside all else.
const MAX_TYPESCRIPT_CHARS: usize = 10_000;

/// What else a case is tried with.
#[derive(Default)]
pub struct Surroundings {
    pub regions: Vec<String>,
    pub scripts: Option<ScriptRunner>,
}

/// `trials` keeps to the driver under test, and `fastest` is known to show the bug too. It gives
/// the causes that the minimal case points at.
pub async fn describe(
    [trials, fastest]: [Trials<'_>; 2],
    found: Reproduction,
    triage: &mut Triage,
    around: &Surroundings,
) -> Causes {
    let ends_at = trials.steps.deadline.map(Deadline::for_testing);
    let is_bundled = found.case.steps.iter().all(|it| it.action.bundled);
    let may_try = || trials.sandboxes.left() > RESERVED_SANDBOXES;
    // One run of a script cannot show that a bug which comes and goes has gone.
    // Nor can the CLI show what may be the SDK's.
    let may_be_the_sdks = trials.sandboxes.client.capabilities().sdk_version.is_some()
        && triage.blame != Some(Blame::Service);
    let mut judged = match triage.intermittent() || may_be_the_sdks {
        true => None,
        false => before(ends_at, fewest_calls(fastest, &found, may_try))
            .await
            .flatten(),
    };
    judged.take_if(|(calls, verdict)| length(&calls.script(Some(verdict))) > MAX_SCRIPT_CHARS);
    let mut was_run = false;
    // No shell of this machine runs what a stranger's plugin had a part in.
    if let (Some((transcript, verdict)), Some(scripts), true) =
        (&judged, &around.scripts, is_bundled)
    {
        match before(ends_at, run_script(trials, scripts, transcript, verdict))
            .await
            .flatten()
        {
            Some(1) => was_run = true,
            Some(_) => judged = None,
            None => {}
        }
    }
    triage.places = try_elsewhere(fastest, &found.case, around).await;

    let Reproduction {
        case,
        bug,
        transcript,
    } = found;
    let [expected, actual] =
        [bug.failure.expected, bug.failure.actual].map(|text| excerpt(&text, MAX_OUTPUT_CHARS));
    let (transcript, verdict) = judged.map_or_else(
        || (without_repeats(&transcript), None),
        |(calls, it)| (calls, Some(it)),
    );
    let mut script = transcript.script(verdict.as_ref());
    // A stranger's plugin has no part in a program that is run on the reader's machine.
    let mut typescript = if may_be_the_sdks && is_bundled {
        transcript.typescript()
    } else {
        Vec::new()
    };
    if length(&typescript) > MAX_TYPESCRIPT_CHARS {
        typescript.clear();
    }
    if may_be_the_sdks || (verdict.is_none() && length(&script) > MAX_SHOWN_CHARS) {
        script.clear();
    }
    let (mut causes, error) = (bug.causes, bug.evidence.map(|it| it.masked_error));
    if let (Some(verdict), true) = (&verdict, is_bundled) {
        let error = error.unwrap_or_default();
        causes
            .own
            .push(cause::of_case(&transcript, verdict, &error));
    }
    triage.minimal = Some(Minimal {
        case,
        script,
        typescript,
        expected,
        actual,
        has_verdict: verdict.is_some(),
        was_run,
        shows_as: Some(bug.fingerprint),
        category: area(&transcript).filter(|_| is_bundled).map(String::from),
    });
    causes
}

fn length(script: &[String]) -> usize {
    script.iter().map(|line| line.len() + 1).sum()
}

/// Of a poll, only the last reading.
fn without_repeats(transcript: &Transcript) -> Transcript {
    let calls = &transcript.calls;
    without(transcript, |index, it| {
        it.only_reads
            && calls[index + 1..]
                .iter()
                .take_while(|it| it.only_reads)
                .any(|later| later.record.lines == it.record.lines)
    })
}

/// The script's exit status. It gets fresh names, by which all that it creates is looked for afterwards.
async fn run_script(
    trials: Trials<'_>,
    scripts: &ScriptRunner,
    transcript: &Transcript,
    verdict: &Verdict,
) -> Option<i32> {
    let (sandboxes, (create, _)) = (trials.sandboxes, transcript.sandbox.as_ref()?);
    let calls = [create]
        .into_iter()
        .chain(transcript.calls.iter().map(|it| &it.call));
    let mut slot = Some(
        sandboxes
            .provisioning
            .slots
            .clone()
            .acquire_owned()
            .await
            .ok()
            .filter(|_| sandboxes.left() > 0)?,
    );
    let mut renaming = Renaming(Vec::new());
    let status = async {
        for (resource, name) in
            calls.filter_map(|call| Some((call.op.spec().creates?, call.get("name")?)))
        {
            let fresh = sandboxes.provisioning.fresh_name();
            let slot = slot.take_if(|_| resource == Resource::Sandbox);
            sandboxes
                .inventory
                .expect(resource, &fresh, &create.region, slot)
                .ok()?;
            renaming.0.push((name.to_owned(), fresh));
        }
        let script = renaming.forward(&text::shell::script(&transcript.script(Some(verdict))));
        scripts
            .run(&script, [&create.org, &create.region], SCRIPT_TIME)
            .await
            .ok()?
    };
    let status = status.await;
    for (_, name) in renaming.0.iter().filter(|_| status.is_some()) {
        sandboxes.inventory.expect_no_more(name);
    }
    sandboxes
        .inventory
        .release(|name| renaming.0.iter().any(|(_, fresh)| fresh == name))
        .await;
    status
}

async fn try_elsewhere(trials: Trials<'_>, case: &Case, around: &Surroundings) -> Vec<Place> {
    let own = &case.sandbox;
    let regions = around.regions.iter().filter(|it| **it != own.region);
    let runtime = trials
        .steps
        .runtimes
        .usable
        .iter()
        .find(|it| **it != own.runtime);
    let specs = (regions.map(|region| SandboxSpec {
        region: region.clone(),
        ..own.clone()
    }))
    .chain(runtime.map(|runtime| SandboxSpec {
        runtime: runtime.clone(),
        ..own.clone()
    }));
    let try_with = |spec: SandboxSpec| async move {
        let (sandboxes, case) = (
            &trials.sandboxes.elsewhere(spec.clone()),
            Case {
                sandbox: spec.clone(),
                ..case.clone()
            },
        );
        let shows = match (Trials {
            sandboxes,
            ..trials
        })
        .in_fresh_sandbox(&case)
        .await
        {
            Trial::Reproduced(_) => true,
            Trial::Passed => false,
            Trial::Different(_) | Trial::Unjudged(_) => return None,
        };
        Some(Place {
            region: spec.region,
            runtime: spec.runtime,
            shows,
        })
    };
    trials.sandboxes.budget.renew_extras();
    let others = join_all(specs.take(trials.sandboxes.left() as usize).map(try_with)).await;
    let own = Place {
        region: own.region.clone(),
        runtime: own.runtime.clone(),
        shows: true,
    };
    [own]
        .into_iter()
        .chain(others.into_iter().flatten())
        .collect()
}

/// That of the last call which was more than a look from inside.
fn area(transcript: &Transcript) -> Option<&'static str> {
    let (last, earlier) = transcript.calls.split_last()?;
    let is_a_look = last.only_reads && last.call.op == Op::Exec;
    let telling = earlier
        .iter()
        .rfind(|it| is_a_look && it.acts())
        .unwrap_or(last);
    Some(if telling.call.get("snapshot").is_some() {
        "Snapshot"
    } else {
        telling.call.op.spec().area
    })
}
