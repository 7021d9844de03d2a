//! What a plugin may send cannot turn a real CLI against this machine.

use crate::fast::containment::routes::Targets;
use crate::support::{column, real_cli};

#[test]
fn what_is_allowed_stays_data_in_each_real_cli() {
    let targets = Targets::new();
    // CLI 1.x is not trusted with a recursive download.
    for (version, download) in [("2.0.21", "pass"), ("1.0.64", "skip")] {
        let run = format!(
            "run --cli {} --pace off --actions flags-as-data,download-link,download-find --out {version}",
            real_cli(version)
        );
        let report = targets.world.report(&run, 0);
        assert_eq!(
            column(&report["actions"], "result"),
            ["pass", download, download]
        );
        targets.assert_untouched(version);
    }
}
