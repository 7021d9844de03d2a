//! Each option of each listing: at its bounds, with each of its choices, and with many items.

use std::time::Duration;

use fuzz_host_checks::listing::{self, LAG, MAX_PAGE};
use fuzz_host_checks::{command, errors, executions, jobs, lifecycle, saved};
use fuzz_host_sdk::records::{ListedSandbox, Page, Phase, Snapshot};
use fuzz_host_sdk::{
    Call, Check, Failure, Fields, Kind, Sandbox, Step, check, incidentally, org, poll,
};

const STATUSES: [&str; 8] = [
    "creating",
    "idle",
    "running",
    "paused",
    "stopping",
    "suspended",
    "terminated",
    "failed",
];

/// Beyond the end of any listing.
const FAR: usize = 1_000_000;

fn failure(command: &str, what: &str) -> Failure {
    Failure::composed(Kind::InconsistentState, format!("`{command}` {what}"))
}

pub const LIMITS: Check = Check::new(
    "limits",
    "Each listing takes any limit and offset",
    |step| {
        let sandbox = step.sandbox();
        // A limit of one shows only where there are two.
        incidentally(|| {
            for _ in 0..2 {
                command::answers(sandbox);
                jobs::end_of(sandbox, &jobs::start(sandbox, "true"));
            }
        });
        let listings: [(&dyn Fn() -> Call<usize>, bool); 6] = [
            (&|| org::sandboxes().map(|it| it.items.len()), true),
            (&|| org::runtimes().map(|it| it.items.len()), true),
            (
                &|| {
                    Call::new("snapshot list")
                        .map(|it| it.fields().get::<Vec<Fields>>("snapshots").len())
                },
                true,
            ),
            (&|| sandbox.events().map(|it| it.len()), false),
            (&|| sandbox.executions().map(|it| it.len()), false),
            (&|| sandbox.jobs().map(|it| it.len()), false),
        ];
        for (list, has_offset) in listings {
            let command = list().name().to_owned();
            check::input(&format!("`{command}`"), || {
                let remove_items = incidentally(|| add_items(step, &command));
                list().incidental().run();
                for limit in [1, MAX_PAGE] {
                    let items = list().with("limit", limit).run();
                    check::that(
                        listing::ignores_limit(&command),
                        items <= limit,
                        format_args!("at most {limit}"),
                        items,
                    );
                }
                // A limit out of range may be refused, and the host lets no 5xx pass.
                for limit in [0, MAX_PAGE + 1, FAR] {
                    let _ = list().with("limit", limit).incidental().attempt();
                }
                if has_offset {
                    let beyond = errors::may_refuse(list().with("offset", FAR), "").unwrap_or(0);
                    check::equal(listing::beyond_its_end(&command), 0, beyond);
                }
                incidentally(remove_items);
            });
        }
    },
);

/// Sees to it that a listing of the whole org has two items, and gives what removes them again.
fn add_items<'a>(step: &'a Step, command: &str) -> impl FnOnce() + use<'a> {
    let own = step.sandbox();
    let sandbox = (command == "list").then(|| lifecycle::ready(org::create()));
    let count = if command == "snapshot list" { 2 } else { 0 };
    let take = |_| saved::create_snapshot(own.create_snapshot(), None);
    let snapshots = Vec::from_iter((0..count).map(take));
    snapshots
        .iter()
        .for_each(|it| saved::snapshot_listed(own, it));
    move || {
        sandbox.iter().for_each(lifecycle::delete);
        (snapshots.iter()).for_each(|it| saved::delete_snapshot(step, own, &it.id()));
    }
}

pub const FILTERS: Check = Check::new("filters", "`list` obeys each filter and order", |_| {
    for status in STATUSES {
        check::input(status, || {
            let listed = org::sandboxes().with("status", status).run().items;
            let other = listed
                .iter()
                .find(|it| Phase::of(&it.status()) != Phase::of(status));
            check::that(
                failure("list --status", "gives the wrong sandboxes")
                    .explained_by([listing::STALE]),
                other.is_none(),
                format_args!("only those that are {status}"),
                other,
            );
        });
    }
    check::input("a long name", || {
        let listed = errors::may_refuse(org::sandboxes().with("name", "n".repeat(300)), "");
        check::equal(
            failure("list --name", "gives the wrong sandboxes"),
            0,
            listed.map_or(0, |it| it.items.len()),
        );
    });
    check::input("order", || {
        // They are made in this order, and the first has the higher name.
        let placeholder = lifecycle::ready(org::create().incidental());
        let first = lifecycle::ready(org::create().incidental());
        incidentally(|| lifecycle::delete(&placeholder));
        let second = lifecycle::ready(org::create().with("name", placeholder.name()).incidental());
        let ids = |pair: [&Sandbox; 2]| pair.map(|it| it.id().to_owned());
        let orders = [
            ("name", ids([&second, &first])),
            ("created", ids([&first, &second])),
        ];
        obeys_order(orders, org::sandboxes, ListedSandbox::id);
        incidentally(|| [first, second].iter().for_each(lifecycle::delete));
    });
});

pub const SNAPSHOT_ORDER: Check = Check::new(
    "snapshot-order",
    "`snapshot list` obeys each order",
    |step| {
        let sandbox = step.sandbox();
        let take = |name: Option<String>| {
            saved::create_snapshot(
                sandbox
                    .create_snapshot()
                    .with_each("name", name)
                    .incidental(),
                None,
            )
        };
        // The second takes the lower name, so that the two orders differ.
        let (placeholder, first) = (take(None), take(None));
        incidentally(|| saved::delete_snapshot(step, sandbox, &placeholder.id()));
        // A service may keep its times in whole seconds.
        fuzz_host_sdk::sleep(Duration::from_secs(1));
        let second = take(Some(placeholder.name()));
        let orders = [
            ("name", [second.id(), first.id()]),
            ("created", [first.id(), second.id()]),
        ];
        obeys_order(orders, || sandbox.snapshots(), Snapshot::id);
    },
);

/// Each key of `--sort` comes with two ids, in the order that it gives when ascending.
fn obeys_order<T: 'static>(
    orders: [(&str, [String; 2]); 2],
    list: impl Fn() -> Call<Page<T>>,
    id: fn(&T) -> String,
) {
    let mut is_compared = false;
    for (sort, mut ids) in orders {
        for direction in ["asc", "desc"] {
            let read = || {
                list()
                    .with("sort", sort)
                    .with("direction", direction)
                    .with("limit", MAX_PAGE)
                    .run()
                    .items
            };
            let ours = |all: &[T]| Vec::from_iter(all.iter().map(id).filter(|id| ids.contains(id)));
            let all = poll(LAG, read, |all| {
                all.len() == MAX_PAGE || ours(all).len() == 2
            });
            is_compared |= ours(&all).len() >= 2;
            check::that(
                failure(list().name(), "is not in the order asked for"),
                ours(&all).len() < 2 || ours(&all) == ids,
                format_args!("by {sort}, {direction}: {ids:?}"),
                ours(&all),
            );
            ids.reverse();
        }
    }
    if !is_compared {
        check::skip("no first page has both of the check's own items");
    }
}

/// More than one page of the default size.
pub const MANY: Check = Check::new(
    "many",
    "A sandbox outlives a burst of commands and jobs",
    |step| {
        let sandbox = step.sandbox();
        check::input("executions", || {
            let outputs =
                Vec::from_iter((0..52).map(|_| sandbox.exec(["true"]).incidental().run()));
            executions::listed(sandbox, &outputs);
            listing::limited(sandbox.executions(), 51);
        });
        check::input("jobs", || {
            let start = || errors::may_put_off(sandbox.start_job(["true"]).incidental());
            let started = Vec::from_iter((0..22).filter_map(|_| start()));
            started
                .last()
                .into_iter()
                .for_each(|job| _ = jobs::end_of(sandbox, job));
            listing::limited(sandbox.jobs(), started.len().clamp(1, 21));
        });
    },
);
