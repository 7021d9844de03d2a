//! A sandbox through every state, with all that it holds compared after each.

use fuzz_host_checks::change::{Change, ChangeKind, varied_tree};
use fuzz_host_checks::listing::{self, LAG, MAX_PAGE};
use fuzz_host_checks::{SandboxModel, errors, executions};
use fuzz_host_sdk::records::{Event, ListedSandbox, Phase};
use fuzz_host_sdk::{Failure, Kind, Sandbox, Step, check, draw, generate, org, poll};

use crate::options::Options;
use crate::{busy, ending};

const RESUME: &str = "pause and resume";

const FOREIGN_CHECKPOINT: Failure = Failure::new(
    Kind::InconsistentState,
    "`checkpoint list` shows another sandbox's checkpoint",
);
const NO_EVENTS: Failure = Failure::new(
    Kind::InconsistentState,
    "`events` has no history of a sandbox",
);
const WRONG_EVENTS: Failure = Failure::new(
    Kind::InconsistentState,
    "`events` repeats an event, or shows another sandbox's",
);
const NOT_REVERSED: Failure = Failure::new(
    Kind::InconsistentState,
    "`events` is not in the order asked for",
);

pub fn whole(step: &Step) {
    let options = Options::draw(step, 0.9);
    let mut model = options.create(step);
    let sandbox = model.sandbox().clone();
    draw::part(|| listed(&sandbox));
    draw::part(|| {
        model.upload("first", &generate::content(1_000));
        model.check();
        model.set(&step.name("EARLY"), &generate::word());
        model.change(Change::creating(&varied_tree()));
        model.add_unusual_files();
        model.checkpoint(&step.name("early"));
        draw::part(|| belongs_to_its_sandbox(step, &step.name("early")));
    });
    draw::part(|| options.override_variables(&mut model));
    draw::part(|| {
        if let Some(info) = model.pause() {
            draw::part(|| listing::agrees(&sandbox, &info));
            draw::part(|| listing::filters(&sandbox, "idle"));
        }
        model.resume();
        model.check();
        model.check_checkpoints(RESUME);
        listing::agrees(&sandbox, &options.check(&sandbox, RESUME));
    });
    draw::part(|| second_pause(step, &mut model));
    draw::part(|| calls_in_the_wrong_state(step, &mut model));
    draw::part(|| executions::listed(&sandbox, &[]));
    draw::part(|| history(&sandbox));
    draw::part(|| busy::with_jobs(step, &mut model));
    ending::any(&mut model);
}

pub fn many_pauses(step: &Step) {
    let mut model = SandboxModel::new(step);
    draw::list(3..=14, || {
        model.change(ChangeKind::AddFile.draw(model.tree()));
        model.check_pause_and_resume();
    });
}

fn listed(sandbox: &Sandbox) {
    listing::agrees(sandbox, &sandbox.get().run());
    // Oldest first, so that sandboxes which others create meanwhile go to the end.
    let oldest_first = || {
        org::sandboxes()
            .with("sort", "created")
            .with("direction", "asc")
    };
    listing::pages(draw::size(1..=2), oldest_first, ListedSandbox::id);
    let newest_first = draw::boolean(0.3);
    let page = if newest_first {
        org::sandboxes()
    } else {
        oldest_first()
    }
    .run();
    let times: Vec<String> = page
        .items
        .iter()
        .filter_map(ListedSandbox::created_at)
        .collect();
    listing::in_order("list", &times, newest_first);
}

fn belongs_to_its_sandbox(step: &Step, checkpoint: &str) {
    let listed = step.sandbox().checkpoints().run();
    let foreign = listed.iter().find(|it| it.name() == checkpoint);
    check::that(
        FOREIGN_CHECKPOINT,
        foreign.is_none(),
        "only its own",
        foreign,
    );
}

/// What was written after the first resume survives a second pause, which `exec` ends.
fn second_pause(step: &Step, model: &mut SandboxModel) {
    model.change_everything();
    model.set(&step.name("EARLY"), &generate::word());
    model.upload("last", &generate::content(1_000));
    model.check();
    model.pause();
    model.wake();
    model.check();
    draw::part(|| listing::shows(model.sandbox(), Phase::Ready));
}

/// Each of these may be refused. One that is accepted takes effect, and none does harm.
fn calls_in_the_wrong_state(step: &Step, model: &mut SandboxModel) {
    model.make_folder("");
    draw::part(|| errors::may_refuse(model.sandbox().resume(), ""));
    model.pause();
    draw::part(|| errors::may_refuse(model.sandbox().pause(), ""));
    draw::maybe(0.7, || {
        model.try_env(&[(step.name("ASLEEP"), generate::word())], &[])
    });
    draw::maybe(0.7, || model.try_upload("asleep", b"written while paused"));
    draw::maybe(0.7, || model.try_checkpoint(&step.name("asleep")));
    model.resume_if_paused();
    model.check();
    model.check_checkpoints(RESUME);
}

fn history(sandbox: &Sandbox) {
    let read = || sandbox.events().with("limit", MAX_PAGE);
    let events = poll(LAG, || read().run(), |events| !events.is_empty());
    check::that(
        NO_EVENTS,
        !events.is_empty(),
        "at least its creation",
        &events,
    );
    let ids = |events: &[Event]| events.iter().map(Event::id).collect::<Vec<_>>();
    let oldest_first = ids(&events);
    for (index, event) in events.iter().enumerate() {
        let fits =
            event.sandbox_id() == sandbox.id() && !oldest_first[..index].contains(&event.id());
        check::that(WRONG_EVENTS, fits, "each of its own events once", event);
    }
    let times = |events: &[Event]| events.iter().map(Event::created_at).collect::<Vec<_>>();
    listing::in_order("events", &times(&events), false);
    let reversed = read().switch("reverse").run();
    listing::in_order("events", &times(&reversed), true);
    let spans_time = times(&events).first() != times(&events).last();
    let same_start = spans_time && times(&reversed).first() == times(&events).first();
    check::that(NOT_REVERSED, !same_start, "newest first", times(&reversed));
    listing::limited(sandbox.events(), 1);
    // The order is applied before the limit.
    let newest = times(&listing::limited(sandbox.events().switch("reverse"), 1));
    let last = times(&events).pop();
    listing::in_order("events", &[Vec::from_iter(last), newest].concat(), false);
}
