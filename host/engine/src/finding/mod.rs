//! Bugs and enhancements: what they say, how they are told apart, and what became of them.

mod causes;
mod fingerprint;
mod met_by;
mod model;
mod outage;
mod standing_case;
mod token;

pub use causes::Causes;
pub use fingerprint::{Fingerprint, mask};
pub use met_by::{MetBy, Sighting};
pub use model::{
    Blame, Case, CaseStep, Filing, Finding, FindingType, Known, Minimal, NO_DIRECT_LOGIN, Place,
    Priority, TaskState, Triage, Way,
};
pub use outage::{is_outage_label, outage_label};
pub use standing_case::StandingCase;
pub use token::{Token, replay_command};
