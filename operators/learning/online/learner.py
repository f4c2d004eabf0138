"""The learner: does the slow learning beside the pipeline, a slice at a time."""

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass

import numpy as np

from foveate.operators.cortex.model import Model
from foveate.operators.learning.online.attunement import attuned
from foveate.operators.learning.online.classroom import Assignment, Classroom
from foveate.operators.learning.online.conditions import Conditions
from foveate.operators.learning.online.gate import Mark, examine
from foveate.operators.learning.online.imprinting import Imprinter

SLICE_SECONDS = 0.25
LEEWAY = 4
"""Training ends on the held-back examples too. A model that is tuned far from there loses that
advantage at the gate, though it is the better one on pictures that neither has seen."""


@dataclass(frozen=True)
class Proposal:
    """A trunk to take the place of the present one, unless there is an `objection`."""

    trunk: Model
    conditions: Conditions | None
    mark: Mark
    objection: str | None = None


def propose(
    room: Classroom, assignment: Assignment, present: Model
) -> Generator[Proposal | None, None, None]:
    """Give quick proposals and then better ones, with None after each small step between them."""
    conditions = assignment.conditions
    examples = room.under(conditions)
    trained = examine(room.base, examples)
    clear = examine(room.base, room.examples) if conditions else trained
    harmless = conditions and not trained.shortfall(clear)
    attunable = conditions and room.base.hierarchies and not assignment.corrections
    if harmless and not attunable:
        examples, conditions = room.examples, None
        assignment, trained = Assignment(assignment.corrections), clear
    if not conditions and not assignment.corrections:
        yield Proposal(room.base, None, trained)
        return
    bars = [trained, examine(present, examples)]

    def proposal(trunk: Model, leeway: float = 1) -> Proposal:
        mark = examine(trunk, examples)
        objection = next(filter(None, (mark.shortfall(bar, leeway) for bar in bars)), None)
        bars.extend([] if objection else [mark])
        return Proposal(trunk, conditions, mark, objection)

    if attunable:
        # A model may find its own examples in any light, and yet lose all other objects. Gains cost
        # nothing where they are not needed, but tuning has its own noise and so waits for proof.
        yield proposal(attuned(room, conditions), LEEWAY if harmless else 1)
        if harmless:
            return
    from foveate.operators.learning.online.study import study  # Only now is JAX needed.

    trunk = yield from study(room, assignment)
    yield proposal(trunk, LEEWAY if conditions else 1)


def best_of(
    room: Classroom, assignment: Assignment, note: Callable[[str], object] = lambda text: None
) -> Model:
    """All of the learning at once: the last trunk that passes the gate, with the imprints."""
    trunk = room.base
    for proposal in filter(None, propose(room, assignment, trunk)):
        if proposal.objection:
            note(f"A deeper tuning was left out: it gave {proposal.objection}.")
        else:
            trunk = proposal.trunk
    corrections = [*room.kept.corrections, *assignment.corrections]
    examples = room.under(assignment.conditions)
    bar = examine(room.base, examples)
    model, mark = Imprinter.of(trunk, examples)(corrections, examples, bar)
    if trunk is not room.base and (objection := mark.shortfall(bar)):
        note(f"The last mistakes were not imprinted: that gave {objection}.")
        return trunk
    return model


def conditions_of(room: Classroom, samples: list[np.ndarray]) -> Assignment:
    """What patches of a stream's latest pictures call for."""
    patches = np.concatenate(samples, axis=1)
    return Assignment(conditions=Conditions.between(room.patches, patches), patches=patches)


class Learner:
    """The actor. It holds nothing that cannot be asked for again, so it may be killed."""

    def begin(self, room: Classroom, assignment: Assignment, present: Model) -> None:
        self._work = propose(room, assignment, present)

    def advance(self) -> tuple[Proposal | None, bool]:
        """Work for a moment. Returns a proposal if one is ready, and whether all is done."""
        started = time.monotonic()
        for proposal in self._work:
            if proposal or time.monotonic() - started > SLICE_SECONDS:
                return proposal, False
        return None, True

    def close(self) -> None:
        """It has no files."""
