//! Decides whether a person attends a client's session, and could see its browser.

use super::Presence;

/// What is known of a client's session at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attendance {
    /// A terminal or a console is available to show a question.
    pub has_approver: bool,
    /// The owner has said that no person is ever to be asked.
    pub proxy_unattended: bool,
    /// The client has marked its own session as unattended.
    pub client_unattended: bool,
    pub headless_browser: bool,
    /// The owner lets cards be filled in a headless browser.
    pub allow_headless_browser: bool,
}

impl Attendance {
    /// Returns whether a person, if present, may be asked on the client's behalf.
    pub fn may_ask(self) -> bool {
        !self.proxy_unattended && !self.client_unattended
    }

    /// Returns whether a person, if present, may be asked to approve a card.
    pub fn may_ask_to_pay(self) -> bool {
        self.may_ask() && !self.presence().headless_browser
    }

    pub fn presence(self) -> Presence {
        Presence {
            attended: self.has_approver && self.may_ask(),
            headless_browser: self.headless_browser && !self.allow_headless_browser,
        }
    }
}

/// Returns whether a browser is headless. A user agent can be overridden, so a browser that does
/// not report its command line counts as headless.
pub fn is_headless(product: &str, user_agent: &str, command_line: Option<&str>) -> bool {
    product.contains("Headless")
        || user_agent.contains("Headless")
        || command_line.is_none_or(|line| line.contains("--headless") || line.contains("=headless"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_is_attended_only_if_a_person_is_there_and_nobody_ruled_that_out() {
        let person = Attendance { has_approver: true, ..Attendance::default() };
        let headless = Attendance { headless_browser: true, ..person };
        // The columns are `may_ask`, `may_ask_to_pay`, `attended` and `headless_browser`.
        for (attendance, expected) in [
            (person, [true, true, true, false]),
            (Attendance::default(), [true, true, false, false]),
            (Attendance { proxy_unattended: true, ..person }, [false; 4]),
            (Attendance { client_unattended: true, ..person }, [false; 4]),
            (headless, [true, false, true, true]),
            (Attendance { allow_headless_browser: true, ..headless }, [true, true, true, false]),
        ] {
            let Presence { attended, headless_browser } = attendance.presence();
            let (may_ask, may_pay) = (attendance.may_ask(), attendance.may_ask_to_pay());
            assert_eq!([may_ask, may_pay, attended, headless_browser], expected, "{attendance:?}");
        }
    }

    #[test]
    fn any_one_sign_makes_a_browser_headless() {
        assert!(!is_headless("Chrome/140", "Chrome/140", Some("chrome --no-first-run")));
        for (product, user_agent, command_line) in [
            ("HeadlessChrome/140", "Chrome/140", Some("chrome")),
            ("Chrome/140", "HeadlessChrome/140", Some("chrome")),
            ("Chrome/140", "Chrome/140", Some("chrome --headless=new")),
            ("Chrome/140", "Chrome/140", Some("chrome --ozone-platform=headless")),
            ("Chrome/140", "Chrome/140", None),
        ] {
            assert!(is_headless(product, user_agent, command_line), "{command_line:?}");
        }
    }
}
