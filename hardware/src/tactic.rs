//! The ways to run a region, from the most faithful to the safest. After a fault the next is tried.

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tactic {
    /// The loop's own counter ends it, if one is found.
    pub steers: bool,
    /// A branch to a later place in the region goes as its data say, and may guard an access.
    pub keeps_guards: bool,
    /// Every pass starts from the same general registers.
    pub restarts: bool,
    /// What all data are, if they may be indices, counts or shifts.
    pub small_data: Option<u64>,
}

const fn tactic(
    steers: bool,
    keeps_guards: bool,
    restarts: bool,
    small_data: Option<u64>,
) -> Tactic {
    Tactic {
        steers,
        keeps_guards,
        restarts,
        small_data,
    }
}

pub(crate) const TACTICS: [Tactic; 9] = [
    tactic(true, false, false, None),
    tactic(true, true, false, None),
    tactic(true, false, false, Some(0)),
    tactic(false, false, false, None),
    tactic(false, true, false, None),
    tactic(false, false, false, Some(0)),
    tactic(false, false, true, None),
    tactic(false, false, true, Some(0)),
    tactic(false, true, true, Some(1)),
];
