//! What the configuration accepts, and what it says about the rest.

use std::path::Path;
use std::time::Duration;

use engine::action::Grant;
use engine::permission::Permission;
use proptest::prelude::*;

use super::*;

fn parse(text: impl AsRef<[u8]>) -> anyhow::Result<Config> {
    Config::parse(text.as_ref(), Path::new("/team/f.toml")).map(|config| Config {
        source: None,
        quota_lines: BTreeMap::new(),
        ..config
    })
}

fn quota(text: &str, category: &str) -> (usize, Option<usize>) {
    let quota = parse(format!("count = 20\n[quotas]\n{text}"))
        .unwrap()
        .quotas[category];
    (quota.min, quota.max)
}

#[test]
fn an_empty_file_gives_the_defaults() {
    assert_eq!(parse("").unwrap(), Config::default());
}

#[test]
fn settings_are_taken_as_people_type_them() {
    let config = parse(
        r#"
        Test-Org = " org_a "
        regions = "USW, use;usw"
        exclude = ["a1, b2", "Files"]
        driver = "API"
        pace = false
        count = "12"
        orphan-age = 0
        shrink_time = "2M"
        slow_call = "1.5 min"
        known = "[FH1-0123456789AB]"
        fetch_url = ""
        limits = { cpu-time = "90S", memory = "64MiB", snapshots = 0 }
        plugins."My-x.wasm" = { grants = "File, org_read" }
        "#,
    )
    .unwrap();
    let permission = Permission {
        grants: [Grant::File, Grant::OrgRead].into(),
        ..Permission::default()
    };
    let expected = Config {
        test_org: "org_a".into(),
        regions: vec!["usw".into(), "use".into()],
        exclude: vec!["a1".into(), "b2".into(), "Files".into()],
        driver: Some(DriverKind::Api),
        pace: Pace::Off,
        count: 12,
        orphan_age: Duration::ZERO,
        shrink_time: Some(Duration::from_secs(120)),
        slow_call: Duration::from_secs(90),
        known: vec!["fh1-0123456789ab".into()],
        fetch_url: Some(String::new()),
        limits: Limits {
            cpu_time: Duration::from_secs(90),
            memory: bytesize::ByteSize::mib(64),
            snapshots: 0,
            ..Limits::default()
        },
        plugins: [("My-x.wasm".into(), permission)].into(),
        ..Config::default()
    };
    assert_eq!(config, expected);
}

#[test]
fn quotas_are_laid_over_the_defaults() {
    assert_eq!(quota("a = 3", "Execution"), (3, None));
    assert_eq!(quota("a = 3", "Files"), (2, None));
    assert_eq!(quota("FILES = { max = 4 }", "Files"), (2, Some(4)));
    assert_eq!(quota("B = { max = 0 }", "Files"), (0, Some(0)));
    assert_eq!(quota("G = 2", "Snapshot"), (2, Some(2)));
    assert_eq!(quota("Billing = 1", "Billing"), (1, None));
}

#[test]
fn paths_are_relative_to_the_file_and_a_bare_program_is_left_to_path() {
    let config =
        parse("plugins_dir = 'wasm'\nstate_dir = '/var/fuzz'\ncli = './agentuity'").unwrap();
    assert_eq!(
        [config.plugins_dir, config.state_dir, config.cli],
        ["/team/wasm", "/var/fuzz", "/team/agentuity"].map(|path| Some(path.into()))
    );
    assert_eq!(
        parse("cli = 'agentuity'").unwrap().cli,
        Some("agentuity".into())
    );
}

#[test]
fn a_mistake_gets_its_line_and_a_remedy() {
    let mistakes = [
        "regoins = ['usw']",
        "region = 'usw'",
        "regions = []",
        "regions = 'us w'",
        "regions = [1]",
        "regions = usw",
        "driver = 'clii'",
        "driver = “cli”",
        "pace = 'never'",
        "count = 0",
        "count = -1",
        "count = [1]",
        "count: 3",
        "count = 3\ncount = 4",
        "test_org = '--help'",
        "test_org = 'a'\ntest-org = 'b'",
        "orphan_age = 30",
        "orphan_age = 30m",
        "orphan_age = 'soon'",
        "orphan_age = '500 years'",
        "fetch_url = 'example.test'",
        "known = ['task_1']",
        "plugins = 'wasm'",
        "[quotas]\nA = -1",
        "[quotas]\nA = { min = 3, max = 1 }",
        "[quotas]\nA = { minimum = 3 }",
        "[quotas]\nA = 1\nexecution = 2",
        "[quotas]\nA = 9",
        "[limits]\nmemroy = '1GiB'",
        "[limits]\nmemory = 'lots'",
        "[limits]\ncommands = 0",
        "[limits]\ncommands = -1",
        "[limits]\ncpu_time = 5",
        "[plugins.x.wasm]\ngrants = []",
        "[plugins.'dir/x.wasm']",
        "[plugins.'x.wasm']\ngrant = []",
        "[plugins.'x.wasm']\ngrants = [\n'file',\n'netwrk']",
        "[plugins.'x.wasm']\nsha256 = 'abc'",
    ];
    let explained = mistakes.map(|text| {
        format!(
            "{text:?}\n    {}",
            parse(format!("# line 1\n{text}")).expect_err(text)
        )
    });
    insta::assert_snapshot!(explained.join("\n"));
}

#[test]
fn stray_bytes_outside_the_settings_are_ignored() {
    let utf16 = "count=4".encode_utf16().flat_map(u16::to_le_bytes);
    let appended_to: Vec<_> = utf16.chain(*b"\n").collect();
    let two_marks = "\u{feff}\u{feff}count = 4".as_bytes();
    for bytes in [two_marks, b"# caf\xe9\ncount = 4", &appended_to] {
        assert_eq!(parse(bytes).unwrap().count, 4);
    }
}

#[test]
fn a_named_file_that_is_missing_or_endless_is_refused() {
    let error = |path: &str| Config::load(Some(Path::new(path))).unwrap_err().to_string();
    assert_eq!(
        error("/missing/f.toml"),
        "cannot read the configuration /missing/f.toml"
    );
    assert!(error("/dev/zero").contains("too large"));
}

proptest! {
    #[test]
    fn no_encoding_or_line_ending_changes_the_meaning(
        folder in "[a-zé日😀]{1,8}",
        ending in prop::sample::select(vec!["\n", "\r\n", "\r"]),
        mark in prop::sample::select(vec!["", "\u{feff}"]),
        encoding in 0..3,
    ) {
        let text = format!("{mark}count = 4{ending}state_dir = '/{folder}'{ending}");
        let bytes = match encoding {
            0 => text.into_bytes(),
            1 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        };
        let expected = Config { count: 4, state_dir: Some(format!("/{folder}").into()), ..Config::default() };
        prop_assert_eq!(parse(bytes).unwrap(), expected);
    }

    #[test]
    fn a_damaged_file_is_read_or_gets_a_line_number(cut in any::<prop::sample::Index>(), junk in any::<Vec<u8>>()) {
        let mut bytes = b"count = 12\nregions = 'usw'\n[quotas]\nA = { min = 1 }\n[limits]\ncpu_time = '5s'".to_vec();
        let at = cut.index(bytes.len());
        bytes.splice(at..=at, junk.into_iter().take(3));
        if let Err(error) = parse(bytes) {
            prop_assert!(error.to_string().starts_with("/team/f.toml, line "), "{}", error);
        }
    }

    #[test]
    fn a_printed_duration_reads_back(milliseconds in 0..2_000_000_000_u64) {
        let duration = Duration::from_millis(milliseconds);
        let text = humantime::format_duration(duration).to_string();
        prop_assert_eq!(parse_duration(&text), Ok(duration));
        prop_assert_eq!(parse_duration(&text.to_uppercase()), Ok(duration));
    }

    #[test]
    fn a_list_keeps_its_items_in_order(items in prop::collection::btree_set("[a-z0-9]{1,4}", 0..6), gap in " ?[,;] {0,2},?") {
        let items: Vec<_> = items.into_iter().collect();
        prop_assert_eq!(parse_list(&format!(" {}{gap}", items.join(&gap))), items);
    }
}
