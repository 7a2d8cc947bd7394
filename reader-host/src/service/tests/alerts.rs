//! Alerts, through the pipeline and history.

use super::*;
use crate::tracking::history::{Kinds, Limits};

const YARD: Point = Point::new(6.0, 2.0);
const LINGERING: &str = "{ name = 'blocked', when = 'in_zone', zone = 'dock', for_s = 30 }";
const MISSING: &str = "{ name = 'lost', when = 'missing', for_s = 90 }";

fn write_config(folder: &TempDir, alerts: &str, more: &str) {
    let text = format!("{CONFIG}alerts = [{alerts}]\n{more}\n");
    fs::write(folder.path().join("site.toml"), text).unwrap();
}

impl Rig {
    fn with_alerts(alerts: &str, more: &str) -> Self {
        let folder = site();
        write_config(&folder, alerts, more);
        Self::start(folder)
    }

    fn reconfigure(&mut self, alerts: &str, more: &str) {
        write_config(&self.folder, alerts, more);
        self.reader.deployment.reload().unwrap();
        self.pipeline
            .deploy(self.reader.deployment.get(), self.now());
    }

    fn restart_after_s(self, seconds: u64) -> Self {
        let now_ms = self.now_ms + 1000 * seconds;
        Self::start_at(self.end(), now_ms)
    }

    fn stay_s(&mut self, tags: &[(&str, Point)], seconds: u64) {
        for _ in 0..2 * seconds {
            self.pass_ms(500);
            tags.iter()
                .for_each(|&(tag, at)| self.deliver(tag, at, 4, self.now()));
        }
    }

    /// All that history has, as in `raised blocked cart`.
    fn alerts(&mut self) -> Vec<String> {
        self.pass_ms(STEP_MS);
        let filter = Filter {
            kinds: Kinds::Alerts,
            ..Filter::default()
        };
        let stored = History::open(&self.path())
            .unwrap()
            .notices(&filter, 0, 100)
            .unwrap();
        let alerts = stored
            .into_iter()
            .filter_map(Notice::of_alert)
            .map(|it| it.alert);
        alerts
            .map(|it| {
                format!(
                    "{} {} {}",
                    <&str>::from(it.state),
                    it.episode.name,
                    it.episode.tag
                )
            })
            .collect()
    }
}

#[test]
fn a_stay_is_timed_across_a_restart_and_raised_and_cleared_once() {
    let mut rig = Rig::with_alerts(LINGERING, "");
    rig.stay_s(&[("cart", DOCK)], 20);
    rig = rig.restart_after_s(5);
    rig.stay_s(&[("cart", DOCK)], 3);
    assert_eq!(rig.alerts(), [""; 0]);
    rig.stay_s(&[("cart", DOCK)], 6);
    assert_eq!(rig.alerts(), ["raised blocked cart"]);
    let raised = rig.reader.tags.alerts();

    rig = rig.restart_after_s(600);
    rig.pass_ms(20_000);
    assert_eq!(rig.reader.tags.alerts(), raised);
    rig.stay_s(&[("cart", DOCK)], 40);
    rig.stay_s(&[("cart", YARD)], 10);
    assert_eq!(
        rig.alerts(),
        ["raised blocked cart", "cleared blocked cart"]
    );
    assert_eq!(rig.restart_after_s(1).reader.tags.alerts(), []);
}

#[test]
fn short_stays_and_a_tag_that_fell_silent_in_the_zone_raise_nothing() {
    let mut rig = Rig::with_alerts(LINGERING, "");
    for place in [DOCK, YARD, DOCK, YARD] {
        rig.stay_s(&[("cart", place)], 20);
    }
    rig.stay_s(&[("cart", DOCK)], 15);
    rig.pass_ms(100_000);
    assert_eq!(rig.alerts(), [""; 0]);
}

#[test]
fn a_clock_that_steps_neither_shortens_nor_lengthens_a_wait() {
    let mut rig = Rig::with_alerts(LINGERING, "");
    rig.stay_s(&[("cart", DOCK)], 20);
    let from = rig.now().utc;
    let clock_step = Some(ClockStep {
        from,
        to: from.plus_ms(-3_600_000),
    });
    rig.pipeline.take(
        Batch {
            clock_step,
            ..Batch::default()
        },
        rig.now(),
    );
    rig.stay_s(&[("cart", DOCK)], 8);
    assert_eq!(rig.alerts().len(), 0);
    rig.stay_s(&[("cart", DOCK)], 6);
    assert_eq!(rig.alerts().len(), 1);
}

#[test]
fn a_dead_receiver_neither_raises_nor_clears() {
    let astray = "{ name = 'astray', when = 'out_of_zone', zone = 'dock', tag = 'cart' }";
    let mut rig = Rig::with_alerts(&[MISSING, astray].join(","), "");
    let staying = [("cart", DOCK), ("van", YARD)];
    rig.stay_s(&[("gone", YARD)], 2);
    rig.stay_s(&staying, 85);
    assert_eq!(rig.alerts(), [""; 0]);
    rig.stay_s(&staying, 10);
    assert_eq!(rig.alerts(), ["raised lost gone"]);

    rig.working_since = None;
    rig.pass_ms(600_000);
    rig = rig.restart_after_s(0);
    rig.working_since = None;
    rig.pass_ms(600_000);
    rig.working_since = Some(rig.now().uptime);
    rig.pass_ms(5000);
    rig.stay_s(&staying, 100);
    assert_eq!(rig.alerts(), ["raised lost gone"]);
    rig.stay_s(&[("gone", YARD), ("van", YARD)], 65);
    assert_eq!(
        rig.alerts()[1..],
        ["cleared lost gone", "raised astray cart"]
    );
}

#[test]
fn a_tag_that_was_never_heard_is_missed_only_while_every_input_works() {
    let mut rig = Rig::with_alerts(MISSING, "tags = [{ id = 'spare' }]");
    rig.has_dead_input = true;
    rig.pass_ms(200_000);
    assert_eq!(rig.alerts(), [""; 0]);
    rig.has_dead_input = false;
    rig.pass_ms(100_000);
    assert_eq!(rig.alerts(), ["raised lost spare"]);
}

#[test]
fn tags_that_are_heard_and_not_located_have_their_alerts() {
    let astray = "{ name = 'astray', when = 'out_of_zone', zone = 'dock' }";
    let mut rig = Rig::with_alerts(&[MISSING, astray].join(","), "");
    rig.stay_s(&[("cart", DOCK)], 5);
    rig.deliver("faint", DOCK, 1, rig.now());
    let last_heard = rig.now().utc;
    for _ in 0..110 {
        rig.pass_ms(1000);
        rig.deliver("cart", DOCK, 1, rig.now());
    }
    assert_eq!(rig.reader.tags.alerts()[1].episode.since, last_heard);
    rig = rig.restart_after_s(1);
    rig.pass_ms(5000);
    assert_eq!(rig.alerts(), ["raised astray cart", "raised lost faint"]);
    rig.deliver("faint", DOCK, 1, rig.now());
    assert_eq!(rig.alerts()[2..], ["cleared lost faint"]);
}

#[test]
fn an_id_goes_before_a_name_and_an_alert_on_nobody_is_a_problem() {
    let rule = "{ name = 'blocked', when = 'in_zone', zone = 'dock', tag = 'cart' }";
    let mut rig = Rig::with_alerts(rule, "");
    rig.stay_s(&[("van", DOCK)], 61);
    assert!(rig.has_problem(Part::Site));
    rig.stay_s(&[("cart", DOCK)], 2);
    rig.reconfigure(rule, "tags = [{ id = 'van', name = 'cart' }]");
    rig.stay_s(&[("cart", DOCK), ("van", DOCK)], 2);
    assert_eq!(rig.alerts(), ["raised blocked cart"]);
    assert!(!rig.has_problem(Part::Site));
}

#[test]
fn a_battery_near_its_limit_does_not_flap() {
    let mut rig = Rig::with_alerts("{ name = 'flat', when = 'battery_low', below_v = 2.2 }", "");
    for volts in [2.25, 2.19, 2.25, 2.18, 2.29] {
        rig.battery_v = Some(volts);
        rig.stay_s(&[("cart", DOCK)], 1);
    }
    rig = rig.restart_after_s(1);
    rig.stay_s(&[("cart", DOCK)], 1);
    assert_eq!(rig.alerts(), ["raised flat cart"]);
    rig.battery_v = Some(3.0);
    rig.stay_s(&[("cart", DOCK)], 1);
    assert_eq!(rig.alerts()[1..], ["cleared flat cart"]);
}

#[test]
fn an_alert_outlasts_other_edits_and_ends_when_its_tag_leaves_the_group() {
    let rule = "{ name = 'astray', when = 'out_of_zone', zone = 'dock', group = 'carts' }";
    let mut rig = Rig::with_alerts(rule, "tags = [{ id = 'cart', group = 'carts' }]");
    rig.stay_s(&[("cart", YARD), ("van", YARD)], 2);
    rig.reconfigure(
        &[MISSING, rule].join(","),
        "tags = [{ id = 'cart', name = 'Cart', group = 'carts' }]",
    );
    assert_eq!(rig.alerts(), ["raised astray cart"]);
    assert!(!rig.has_problem(Part::Site));
    rig.reconfigure(rule, "tags = [{ id = 'cart', group = 'spares' }]");
    assert_eq!(rig.alerts()[1..], ["cleared astray cart"]);
    assert!(rig.has_problem(Part::Site), "the alert watches no tag");
}

#[test]
fn alerts_are_erased_with_their_tag_and_expire_with_its_events() {
    let mut rig = Rig::with_alerts(LINGERING, "");
    rig.stay_s(&[("cart", DOCK), ("van", DOCK)], 35);
    rig.reader.archive.erase("cart").unwrap();
    assert_eq!(rig.alerts(), ["raised blocked van"]);
    assert!(
        !fs::read(rig.path())
            .unwrap()
            .windows(4)
            .any(|it| it == b"cart")
    );

    let mut history = History::open(&rig.path()).unwrap();
    let limits = Limits {
        retention: Duration::from_secs(600),
        max_bytes: 1 << 30,
    };
    let later = rig.now().utc.plus_ms(3_600_000);
    history
        .note_time(limits, later, Duration::from_secs(3600))
        .unwrap();
    while history.prune(limits, later).unwrap() {}
    assert_eq!(history.notices(&Filter::all_notices(), 0, 9).unwrap(), []);
    assert_eq!(history.episodes().unwrap().len(), 1, "it is still raised");
}

#[test]
fn an_alert_that_history_missed_is_known_after_a_restart() {
    let mut rig = Rig::with_alerts(LINGERING, "history.enabled = false");
    rig.stay_s(&[("cart", DOCK)], 35);
    rig.reconfigure(LINGERING, "history.enabled = true");
    rig.stay_s(&[("cart", DOCK)], 2);
    assert_eq!(rig.restart_after_s(1).reader.tags.alerts().len(), 1);
}
