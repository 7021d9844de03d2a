//! Sends the calls of a transcript again without their action, to see which of them a bug needs.

use std::time::Duration;

use agentuity::command::{Reply, Resource};

use super::exchange::Exchange;
use super::sandboxes::{Sandboxes, Wait};
use super::script::{Sent, Transcript, Verdict};
use super::trial::{Reproduction, Trials};

/// What a wait for a state becomes once its polls are left out.
const LONGEST_WAIT_MS: u64 = 3000;

/// For what the action polled for, so that a lag does not pass for the bug.
const SECOND_LOOK: Duration = Duration::from_secs(1);

/// The fewest calls that still give the wrong reply, and how a script can tell. `None` if only the
/// action can.
///
/// Leaving out a call that only reads cannot change what is right. Leaving out any other can, so
/// that is done only for a 5xx, which is never right.
pub async fn fewest_calls(
    trials: Trials<'_>,
    found: &Reproduction,
    may_try: impl Fn() -> bool,
) -> Option<(Transcript, Verdict)> {
    let mut whole = found.transcript.clone();
    let (last, _) = *whole.judged.as_ref()?;
    whole.calls.truncate(last + 1);
    let overlap = whole
        .calls
        .windows(2)
        .any(|pair| pair[1].record.start_ms + 1 < pair[0].end_ms());
    if overlap
        || !whole
            .calls
            .iter()
            .all(|it| it.call.is_pasted_exactly() || it.only_reads)
    {
        return None;
    }
    let is_repeat = |it: &&Sent| it.record.lines == whole.calls[last].record.lines;
    let is_patient = whole
        .calls
        .iter()
        .rev()
        .take_while(|it| it.only_reads)
        .filter(is_repeat)
        .count()
        > 2;
    let shows = async |transcript: &Transcript| {
        let (reply, verdict) = resend(trials, transcript, is_patient).await?;
        let error = Exchange::new(
            &trials.sandboxes.client,
            &transcript.calls.last()?.call,
            &reply,
            0,
        )
        .masked_error;
        found
            .bug
            .evidence
            .as_ref()
            .is_none_or(|it| !found.bug.broke_host_rule || it.masked_error == error)
            .then_some(verdict)
    };

    let mut best = without(&whole, |_, it| it.only_reads);
    let mut verdict = shows(&best).await;
    if verdict.is_none() && best.calls.len() < whole.calls.len() && may_try() {
        (verdict, best) = (shows(&whole).await, whole);
    }
    let mut verdict = verdict?;
    let mut width = (best.calls.len() - 1)
        * usize::from(
            best.judged
                .as_ref()
                .is_some_and(|(_, it)| it.always_holds()),
        );
    while width > 0 {
        let mut start = 0;
        while start + width < best.calls.len() && may_try() {
            let mut candidate = without(&best, |index, _| (start..start + width).contains(&index));
            // Without what led up to it, the last call may rightly be refused.
            (candidate.judged.iter_mut()).for_each(|(_, it)| it.is_of_valid_call = false);
            let is_smaller = candidate.calls.len() < best.calls.len();
            match if is_smaller {
                shows(&candidate).await
            } else {
                None
            } {
                Some(again) => (best, verdict) = (candidate, again),
                None => start += width,
            }
        }
        width /= 2;
    }
    Some((best, verdict))
}

/// It keeps the last call, and those whose ids are needed. The time of polls stays as a wait.
pub fn without(transcript: &Transcript, is_spare: impl Fn(usize, &Sent) -> bool) -> Transcript {
    let all = &transcript.calls;
    let is_needed = |index: usize| {
        let uses = |(_, id): &(String, String)| {
            all[index + 1..]
                .iter()
                .flat_map(|it| &it.call.values)
                .any(|(_, value)| value == id)
        };
        index + 1 == all.len() || all[index].record.made.as_ref().is_some_and(uses)
    };
    let (mut calls, mut saved_ms, mut waited_ms) = (Vec::new(), 0, 0);
    for (index, sent) in all.iter().enumerate() {
        if is_needed(index) || !is_spare(index, sent) {
            let mut sent = sent.clone();
            sent.record.start_ms = sent.record.start_ms.saturating_sub(saved_ms);
            calls.push(sent);
            waited_ms = 0;
            continue;
        }
        let next = &all[index + 1];
        let taken_ms = next.record.start_ms.saturating_sub(sent.record.start_ms);
        let is_poll = next.record.lines == sent.record.lines
            && next.record.lines != all[all.len() - 1].record.lines;
        let kept_ms = if is_poll {
            taken_ms.min(LONGEST_WAIT_MS - waited_ms)
        } else {
            0
        };
        (saved_ms, waited_ms) = (saved_ms + taken_ms - kept_ms, waited_ms + kept_ms);
    }
    Transcript {
        calls,
        ..transcript.clone()
    }
}

/// The last reply, if it is wrong again.
async fn resend(
    trials: Trials<'_>,
    transcript: &Transcript,
    is_patient: bool,
) -> Option<(Reply, Verdict)> {
    let (sandboxes, (create, id)) = (trials.sandboxes, transcript.sandbox.as_ref()?);
    let sandbox = sandboxes.open_like(create, Wait::Yes).await.ok()?;
    let mut renaming = Renaming(vec![
        (id.clone(), sandbox.id.clone()),
        (create.get("name")?.to_owned(), sandbox.name.clone()),
    ]);
    let stem = sandboxes.provisioning.fresh_name();
    let judged = async {
        let mut reply = send_all(sandboxes, &transcript.calls, &mut renaming, &stem).await?;
        let judgement = transcript
            .judged
            .clone()?
            .1
            .renamed(|text| renaming.forward(text));
        if is_patient && judgement.find_wrong(&reply).is_some() {
            tokio::time::sleep(SECOND_LOOK).await;
            reply = send_all(
                sandboxes,
                &transcript.calls[transcript.calls.len() - 1..],
                &mut renaming,
                &stem,
            )
            .await?;
        }
        let reading = judgement
            .find_wrong(&reply)?
            .renamed(|text| renaming.back(text));
        Some((
            reply,
            Verdict {
                reading,
                is_patient,
            },
        ))
    };
    let judged = judged.await;
    sandboxes
        .inventory
        .release(|name| name == sandbox.name || name.starts_with(&format!("{stem}-")))
        .await;
    judged
}

/// Gives the last reply, unless a call before it fared worse than it had.
async fn send_all(
    sandboxes: &Sandboxes,
    calls: &[Sent],
    renaming: &mut Renaming,
    stem: &str,
) -> Option<Reply> {
    let mut last = None;
    for (index, sent) in calls.iter().enumerate() {
        let gap_ms = index.checked_sub(1).map_or(0, |before| {
            sent.record.start_ms.saturating_sub(calls[before].end_ms())
        });
        tokio::time::sleep(Duration::from_millis(gap_ms)).await;
        let mut call = sent.call.clone();
        let creates = call.op.spec().creates;
        renaming.0.extend(
            creates
                .and(call.get("name"))
                .map(|name| (name.to_owned(), format!("{stem}-{index}"))),
        );
        call.values
            .iter_mut()
            .for_each(|(_, value)| *value = renaming.forward(value));
        let reply = match creates {
            None => sandboxes.client.send(&call).await,
            Some(Resource::Snapshot) => sandboxes
                .inventory
                .create(&sandboxes.client, call.clone(), None)
                .await
                .ok()?,
            Some(Resource::Sandbox) => {
                let slot = sandboxes
                    .provisioning
                    .slots
                    .clone()
                    .try_acquire_owned()
                    .ok()
                    .filter(|_| sandboxes.left() > 0)?;
                sandboxes
                    .inventory
                    .create(&sandboxes.client, call.clone(), Some(slot))
                    .await
                    .ok()?
            }
        };
        let fared_worse = sent.record.exit_code == Some(0)
            && reply.exit_code() != Some(0)
            && index + 1 < calls.len();
        if reply.trouble.is_some() || reply.may_have_acted_twice() || fared_worse {
            return None;
        }
        let ids = sent.record.made.as_ref().zip(reply.made(call.op));
        renaming
            .0
            .extend(ids.map(|((_, old), (_, new))| (old.clone(), new.to_owned())));
        last = Some(reply);
    }
    last
}

/// Each id or name of the transcript, with the one that stands for it now.
pub struct Renaming(pub Vec<(String, String)>);

impl Renaming {
    pub fn forward(&self, text: &str) -> String {
        replace_whole(text, self.0.iter().map(|(old, new)| (old, new)))
    }

    fn back(&self, text: &str) -> String {
        replace_whole(text, self.0.iter().map(|(old, new)| (new, old)))
    }
}

/// One name may be the start of another, so only whole ones are replaced.
fn replace_whole<'a>(
    text: &str,
    pairs: impl Iterator<Item = (&'a String, &'a String)> + Clone,
) -> String {
    let is_border = |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-';
    let replace = |piece: &str| {
        let word = piece.trim_end_matches(is_border);
        let found = pairs.clone().find(|(from, _)| *from == word);
        found.map_or_else(
            || piece.to_owned(),
            |(_, to)| format!("{to}{}", &piece[word.len()..]),
        )
    };
    text.split_inclusive(is_border).map(replace).collect()
}
