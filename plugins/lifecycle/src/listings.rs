//! What the service's listings say about a sandbox.

use fuzz_host_checks::listing::{self, LAG, MAX_PAGE};
use fuzz_host_checks::{command, executions, saved};
use fuzz_host_sdk::records::{Event, ListedSandbox};
use fuzz_host_sdk::{Check, Failure, Kind, check, draw, org, poll};

use crate::options::created;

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

pub const LIST: &str = "the API reference, List Sandboxes";
const EVENTS_REFERENCE: &str = "the API reference, List Events";

pub const LISTED: Check = Check::new("listed", "`list` agrees with `get`", |step| {
    let (_, sandbox) = &*created(step);
    listing::agrees(sandbox, &sandbox.get().run());
})
.promised_by(LIST);

pub const PAGES: Check = Check::new("pages", "`list` pages and sorts", |step| {
    drop(created(step));
    // Oldest first, so that sandboxes which others create meanwhile go to the end.
    let oldest_first = || {
        org::sandboxes()
            .with("sort", "created")
            .with("direction", "asc")
    };
    check::input("order", || {
        let newest_first = draw::boolean(0.3);
        let call = if newest_first {
            org::sandboxes()
        } else {
            oldest_first()
        };
        let times: Vec<_> = call
            .run()
            .items
            .iter()
            .filter_map(ListedSandbox::created_at)
            .collect();
        listing::in_order("list", &times, newest_first);
    });
    check::input("pages", || {
        listing::pages(1, oldest_first, ListedSandbox::id)
    });
})
.promised_by(LIST);

pub const OWN_RECORDS: Check = Check::new(
    "own-records",
    "A sandbox lists only what is its own",
    |step| {
        let ((_, other), name) = (&*created(step), step.name("other"));
        check::input("checkpoints", || {
            other.create_checkpoint(&name).run();
            saved::checkpoints_are(other, &[&name], &[], "`checkpoint create`");
            let listed = step.sandbox().checkpoints().run();
            let foreign = listed.iter().find(|it| it.name() == name);
            check::that(
                FOREIGN_CHECKPOINT,
                foreign.is_none(),
                "only its own",
                foreign,
            );
        });
        check::input("executions", || {
            command::answers(step.sandbox());
            executions::listed(other, &[]);
        });
    },
)
.promised_by("the API reference, List Checkpoints and List Executions");

pub const EVENTS: Check = Check::new(
    "events",
    "`events` has a sandbox's own, once each",
    |step| {
        let (_, sandbox) = &*created(step);
        let events = poll(
            LAG,
            || sandbox.events().with("limit", MAX_PAGE).run(),
            |it| !it.is_empty(),
        );
        check::that(
            NO_EVENTS,
            !events.is_empty(),
            "at least its creation",
            &events,
        );
        for (index, event) in events.iter().enumerate() {
            let is_new = events[..index]
                .iter()
                .all(|earlier| earlier.id() != event.id());
            let fits = is_new && event.sandbox_id() == sandbox.id();
            check::that(WRONG_EVENTS, fits, "each of its own events once", event);
        }
    },
)
.promised_by(EVENTS_REFERENCE);

pub const EVENT_ORDER: Check =
    Check::new("event-order", "`events` sorts, and then limits", |step| {
        let (_, sandbox) = &*created(step);
        let times = |events: Vec<Event>| events.iter().map(Event::created_at).collect::<Vec<_>>();
        let read = || sandbox.events().with("limit", MAX_PAGE);
        let oldest_first = times(poll(LAG, || read().run(), |it| !it.is_empty()));
        listing::in_order("events", &oldest_first, false);
        let reversed = times(read().switch("reverse").run());
        listing::in_order("events", &reversed, true);
        let spans_time = oldest_first.first() != oldest_first.last();
        let same_start = spans_time && reversed.first() == oldest_first.first();
        check::that(NOT_REVERSED, !same_start, "newest first", reversed);
        listing::limited(sandbox.events(), 1);
        let newest = times(listing::limited(sandbox.events().switch("reverse"), 1));
        listing::in_order(
            "events",
            &[Vec::from_iter(oldest_first.last().cloned()), newest].concat(),
            false,
        );
    })
    .promised_by(EVENTS_REFERENCE);
