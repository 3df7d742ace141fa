//! How a memory's claim on a briefing fades. Search does not use this: old notes stay findable.

use crate::{Importance, Kind, Time};

/// The few facts about a memory that decide its weight.
#[derive(Debug, Clone, Copy)]
pub struct Standing {
    /// Its kind, which sets how fast it fades.
    pub kind: Kind,
    /// Whether it is pinned.
    pub pinned: bool,
    /// How much it matters.
    pub importance: Importance,
    /// How often it was saved again.
    pub repeats: u32,
    /// When it last changed or was repeated.
    pub updated: Time,
}

impl Standing {
    /// What age leaves of it, from 1 down to its kind's floor; 1.5 at any age if it is pinned.
    pub fn decay(&self, now: Time) -> f64 {
        let (scale, floor) = match self.kind {
            _ if self.pinned => return 1.5,
            Kind::Preference | Kind::Convention | Kind::Fact | Kind::Procedure => return 1.0,
            Kind::Architecture | Kind::Pattern => (45.0, 0.3),
            _ => (30.0, 0.15),
        };
        let days = now.since(self.updated).as_secs_f64() / 86_400.0;
        f64::max(floor, 1.0 / (1.0 + days / scale))
    }

    /// The decay times the importance, to which each of the first three repeats adds a point.
    pub fn weight(&self, now: Time) -> f64 {
        let points = f64::from(self.importance.get()) + f64::from(self.repeats.min(3));
        self.decay(now) * points / f64::from(Importance::default().get())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn weight(kind: Kind, pinned: bool, repeats: u32, days: i64) -> f64 {
        let day = |day| Time::from_seconds(day * 86_400).unwrap();
        Standing { kind, pinned, importance: Importance::default(), repeats, updated: day(0) }
            .weight(day(days))
    }

    #[test]
    fn each_kind_fades_at_its_own_pace_down_to_its_floor() {
        assert_eq!(weight(Kind::Convention, false, 0, 9000), 1.0);
        assert_eq!(weight(Kind::Pattern, false, 0, 45), 0.5);
        assert_eq!(weight(Kind::Architecture, false, 0, 9000), 0.3);
        assert_eq!(weight(Kind::Gotcha, false, 0, 30), 0.5);
        assert_eq!(weight(Kind::Gotcha, false, 0, 9000), 0.15);
        assert_eq!(weight(Kind::Gotcha, true, 0, 9000), 1.5);
    }

    #[test]
    fn neither_a_fast_clock_nor_endless_repeats_run_away() {
        assert_eq!(weight(Kind::Gotcha, false, 0, -30), 1.0);
        assert_eq!(weight(Kind::Fact, false, 1000, 0), 1.6);
    }
}
