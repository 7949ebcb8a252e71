use std::time::{Duration, Instant};

use fillgate_rules::fill::seal::Obstacle::{self, *};
use fillgate_rules::fill::seal::{Advice, Event, Lifecycle, Scope, Timeout};
use proptest::prelude::*;

use super::common;

const SENT: Event = Event::Sent { is_basic: false, doubt: None };
const BASIC: Event = Event::Sent { is_basic: true, doubt: None };
const SIGNED: Event = Event::Sent { is_basic: false, doubt: Some(Signed) };
const TAKEN: Event = Event::Answered { is_rejected: false };
const TURNED_DOWN: Event = Event::Answered { is_rejected: true };

/// A seal's state and its clock.
struct Run(Lifecycle, Instant);

#[expect(clippy::disallowed_methods, reason = "there is no other way to make an instant")]
fn after(events: impl IntoIterator<Item = Event>) -> Run {
    let now = Instant::now();
    let mut run = Run(Lifecycle::new(now), now);
    events.into_iter().for_each(|event| run.see(event));
    run
}

impl Run {
    fn see(&mut self, event: Event) {
        self.0.observe(event, self.1);
    }

    fn wait(&mut self, seconds: f64) -> Option<Timeout> {
        self.1 += Duration::from_secs_f64(seconds);
        self.0.tick(self.1)
    }

    fn may_send(&self) -> bool {
        self.0.may_send(false, self.1) || self.0.may_send(true, self.1)
    }

    fn scope(&self) -> Scope {
        self.0.scope(self.1)
    }
}

fn report(obstacle: Obstacle) -> Option<Timeout> {
    Some(Timeout::Report(obstacle))
}

#[test]
fn it_waits_five_minutes_and_reports_expiry_only_in_its_box() {
    let mut run = after([]);
    assert_eq!((run.wait(300.0), run.may_send(), run.scope()), (None, true, Scope::Origins));
    assert!(!run.0.may_send(false, run.1 + Duration::from_millis(1)), "even before the next tick");
    assert_eq!(run.wait(0.1), Some(Timeout::Expired));
    assert_eq!((run.may_send(), run.scope()), (false, Scope::Nothing));

    for event in [Event::Edited, Event::PageLeft, Event::Stopped] {
        let mut run = after([event]);
        assert_eq!((run.wait(300.0), run.may_send()), (None, true));
        assert_eq!(run.wait(0.1), Some(Timeout::Ended));
    }
}

#[test]
fn it_is_sent_five_times_and_each_renews_its_time() {
    let mut run = after([]);
    for _ in 0..5 {
        assert_eq!((run.wait(299.0), run.may_send()), (None, true));
        assert!(run.0.needs_audit_row(false));
        run.see(SENT);
        run.see(TAKEN);
    }
    assert!(!run.may_send() && !run.0.is_expected());
    assert_eq!(run.wait(301.0), Some(Timeout::Ended));
}

#[test]
fn once_its_page_has_gone_only_its_paths_are_paused() {
    let mut run = after([SENT, Event::PageLeft]);
    assert!(run.0.needs_watching(run.1) && run.0.is_superseded());
    assert_eq!((run.wait(11.0), run.scope()), (None, Scope::Origins));
    run.see(TAKEN);
    assert_eq!((run.scope(), run.0.needs_watching(run.1)), (Scope::UsedPaths, false));
    assert_eq!((run.wait(288.0), run.may_send()), (None, true));

    for events in [vec![SENT, TAKEN], vec![SENT, Event::HandedBack, TAKEN, Event::PageLeft]] {
        let mut run = after(events);
        assert_eq!((run.wait(299.0), run.scope()), (None, Scope::Origins));
    }
}

#[test]
fn a_suspicion_is_reported_only_after_the_answer() {
    let mut run = after([Event::Submitted, Event::Asked, Event::Suspected(Unseen)]);
    assert_eq!(run.wait(30.0), None);
    run.see(Event::Heard);
    assert_eq!([run.wait(1.9), run.wait(0.1)], [None, report(Unseen)]);

    let mut run = after([Event::Suspected(WebSocket), Event::Submitted, Event::Asked]);
    assert_eq!(run.wait(30.0), None);
    run.see(Event::Heard);
    assert_eq!([run.wait(0.9), run.wait(0.1)], [None, report(WebSocket)]);
}

#[test]
fn basic_credentials_last_until_they_are_closed() {
    assert!(after([]).0.needs_audit_row(true));
    let mut run = after([BASIC, TAKEN, Event::PageLeft]);
    (0..10).for_each(|_| run.see(BASIC));
    assert_eq!((run.wait(86_400.0), run.may_send(), run.scope()), (None, true, Scope::Origins));
    assert!(!run.0.needs_audit_row(true) && run.0.needs_audit_row(false));
    run.see(Event::Closed);
    assert_eq!((run.may_send(), run.wait(0.0)), (false, Some(Timeout::Ended)));
}

#[test]
fn basic_credentials_allow_no_more_sends_in_a_body() {
    let mut run = after([BASIC]);
    for _ in 0..5 {
        assert!(run.0.may_send(false, run.1));
        run.see(SENT);
    }
    assert!(!run.0.may_send(false, run.1) && run.0.may_send(true, run.1));

    let mut run = after([BASIC]);
    run.wait(301.0);
    run.see(BASIC);
    assert!(!run.0.may_send(false, run.1));
}

#[test]
fn a_suspicion_is_reported_once_if_the_form_was_submitted_around_then() {
    let suspected = || Event::Suspected(Unseen);
    for events in [[Event::Submitted, suspected()], [suspected(), Event::Submitted]] {
        let mut run = after(events);
        assert_eq!([run.wait(1.9), run.wait(0.1), run.wait(1.0)], [None, report(Unseen), None]);
        assert!(run.may_send());
    }
    let mut run = after([suspected(), Event::Pressed]);
    assert_eq!(run.wait(4.0), None);
    run.see(Event::Submitted);
    assert_eq!(run.wait(4.0), None);
}

#[test]
fn a_suspicion_is_dropped_by_what_explains_it() {
    for event in [SENT, Event::Edited, Event::Held, Event::Stopped] {
        let mut run = after([Event::Submitted, Event::Suspected(Unseen), event.clone()]);
        assert_eq!(run.wait(10.0), None, "{event:?}");
        run.see(Event::Suspected(Unseen));
        assert_eq!(run.wait(10.0), None, "{event:?}");
    }
}

#[test]
fn a_socket_needs_a_press_and_another_origin_needs_nothing() {
    let mut run = after([Event::Suspected(WebSocket), Event::Suspected(Unseen)]);
    assert_eq!(run.wait(60.0), None);
    run.see(Event::Pressed);
    assert_eq!([run.wait(0.9), run.wait(0.1)], [None, report(WebSocket)]);

    let elsewhere = OtherOrigin("api.test".parse().expect("an origin"));
    assert_eq!(after([Event::Suspected(elsewhere.clone())]).wait(1.0), report(elsewhere));
}

#[test]
fn a_signed_sign_in_is_reported_when_it_is_turned_down() {
    assert_eq!(after([SIGNED, TURNED_DOWN]).wait(0.0), report(Signed));
    assert_eq!(after([SIGNED, TAKEN]).wait(5.0), None);
    assert_eq!(after([SENT, TURNED_DOWN]).wait(5.0), None);

    // The page makes another request this long after the value went out.
    for (offset, due) in [(-2.0, None), (-0.5, report(Signed)), (2.0, report(Signed)), (4.0, None)]
    {
        let mut run = after([]);
        let made = run.1 + Duration::from_secs_f64(10.0 + offset);
        run.wait(10.0);
        run.see(SENT);
        run.see(Event::SignedRejected(made));
        assert_eq!(run.wait(5.0), due, "{offset}");
    }
}

#[test]
fn a_second_fill_is_told_what_was_not_reported() {
    let advice = |events: &[Event], is_same_box, seconds| {
        let mut run = after(events.to_vec());
        run.wait(seconds);
        run.0.advice(is_same_box, run.1)
    };
    assert_eq!(advice(&[SIGNED, TAKEN], true, 1.0), Some(Advice::Stop(Signed)));
    assert_eq!(advice(&[SIGNED, TAKEN], false, 1.0), Some(Advice::Note(Signed)));
    assert_eq!(advice(&[SENT, TURNED_DOWN], false, 1.0), Some(Advice::Note(Rejected)));
    assert_eq!(advice(&[Event::Submitted], true, 1.0), Some(Advice::Note(Unseen)));
    assert_eq!(advice(&[SIGNED, TAKEN], true, 121.0), None);
    for events in [&[][..], &[SENT, TAKEN], &[SIGNED, TURNED_DOWN]] {
        assert_eq!(advice(events, true, 1.0), None, "{events:?}");
    }
}

proptest! {
    #![proptest_config(common::seeded())]

    #[test]
    fn nothing_brings_it_back_or_reports_twice(steps in prop::collection::vec((
        prop::sample::select(vec![
            Event::Pressed, Event::Submitted, Event::Edited, Event::PageLeft, Event::Held,
            Event::Stopped, Event::Suspected(Unseen), Event::Suspected(WebSocket), Event::Closed,
            SENT, BASIC, SIGNED, TAKEN, TURNED_DOWN,
        ]),
        prop::sample::select(vec![0.0, 0.5, 2.5, 20.0, 200.0]),
    ), 0..30)) {
        let (mut run, mut has_ended, mut reports) = (after([]), false, 0);
        for (event, seconds) in steps {
            has_ended |= event == Event::Closed;
            run.see(event);
            match run.wait(seconds) {
                Some(Timeout::Report(_)) => reports += 1,
                due => has_ended |= due.is_some(),
            }
            prop_assert!(!(has_ended && run.may_send()) && reports <= 1);
        }
    }
}
