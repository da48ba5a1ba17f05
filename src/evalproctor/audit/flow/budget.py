"""Bounds the effort of the analysis. A read that gets into a framework's own code would touch all of it."""

from evalproctor.audit.flow.facts import Place
from evalproctor.audit.flow.state import Notes
from evalproctor.audit.flow.taints import GUESSED, Taint
from evalproctor.audit.flow.values import Value, retaint

MOST_STEPS = (120_000, 50_000)
"""How often sure reads, and guessed ones, may be handed on in all. After that each has only its own share."""
STEPS_OF_ANY_READ = 1_000
NEAR_STEPS = 12
"""Most shortcuts are a few sure steps long, and those are not counted."""
MOST_EFFORT = 600_000
"""Taints handed on, of any kind. After that, even near ones have only their read's share."""


def within(notes: Notes, value: Value) -> Value:
    """Counts one step for each read in a value, and drops those that have had their share."""
    notes.effort += len(value.all_taints)
    is_exhausted = notes.effort > MOST_EFFORT

    def counted_as(taint: Taint) -> tuple[Place, bool] | None:
        is_guess = bool(taint.flags & GUESSED)
        is_free = taint.trail.length <= NEAR_STEPS and not is_guess and not is_exhausted
        return None if is_free else (taint.origin, is_guess)

    spent = set()
    for read in dict.fromkeys(filter(None, map(counted_as, value.all_taints))):
        origin, is_guess = read
        notes.steps[read] = steps = notes.steps.get(read, 0) + 1
        notes.all_steps[is_guess] += 1
        if steps > STEPS_OF_ANY_READ and (is_exhausted or notes.all_steps[is_guess] > MOST_STEPS[is_guess]):
            spent.add(read)
            notes.spread[origin] = None
    return retaint(value, lambda taint: None if counted_as(taint) in spent else taint) if spent else value
