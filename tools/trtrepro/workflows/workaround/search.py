"""Looks for a chain of moves with which nothing is wrong on any target, following each to the next failure."""

import re
from collections import deque
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from trtrepro.core.job import Target
from trtrepro.core.words import STAGES
from trtrepro.graphs.validity import MALFORMED
from trtrepro.graphs.walk import all_nodes
from trtrepro.workflows.workaround.advisories import is_named
from trtrepro.workflows.workaround.attempts import Attempt, Examiner
from trtrepro.workflows.workaround.chains import Chain
from trtrepro.workflows.workaround.goal import Obstacle
from trtrepro.workflows.workaround.moves import INLINE, WIDEN, Move, rewrites
from trtrepro.workflows.workaround.settings import settings
from trtrepro.workflows.workaround.trimming import Trimmer

MAX_STEPS = 12
# Each single move is tried on a small model, and then this many more.
SMALL_ATTEMPTS, LARGE_ATTEMPTS = 80, 30


class Lead(NamedTuple):
    chain: Chain
    fault: Obstacle
    cured: int  # how many of its moves answered the compiler's words
    untried: deque[Move]


def _words(fault: Obstacle) -> object:
    return fault.failure.cause if fault.failure else fault.advisory


def _named_nodes(chain: Chain, fault: Obstacle) -> int:
    """How many nodes have an operator that the failure names. Each may need a rule of its own."""
    words = set(re.findall(r"\w+", fault.failure.signature)) if fault.failure else set()
    return sum(node.op_type in words for node in all_nodes(chain.draft.model))


def _has_moved_on(parent: Lead, chain: Chain, fault: Obstacle) -> bool:
    before = parent.fault
    return _words(fault) != _words(before) or _named_nodes(chain, before) < _named_nodes(parent.chain, before)


class Search:
    def __init__(self, examiner: Examiner, targets: tuple[Target, ...]) -> None:
        self.attempts: list[Attempt] = []
        self.leads: list[Lead] = []
        self._examiner, self._targets = examiner, targets
        original = examiner.goal.original
        self._tried = {original.key}
        self._is_small = examiner.goal.is_small

    @property
    def found(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.result == "works"]

    def _add_lead(self, chain: Chain, fault: Obstacle, cured: int, *, only_suited: bool = False) -> None:
        moves = [INLINE, *rewrites(chain.draft)] if self._examiner.goal.job.model.kind == "onnx" else []
        if chain.draft.model.functions:  # rules do not see into these
            moves = [INLINE]
        if fault.failure:
            moves += settings(chain.draft, fault.failure.stage)
        elif advisory := fault.advisory:
            suited = (move for move in moves if move is INLINE or move.suits(fault) or move.rule)
            moves = [move.only_at(lambda node: is_named(node, advisory.nodes)) for move in suited]
        is_unread = fault.failure and fault.failure.stage == "parse"
        if not self._is_small and is_unread and any(move.rule and move.suits(fault) for move in moves):
            # The parser has named the operator, so a rule for another one cannot help.
            moves = [move for move in moves if move.suits(fault) or not (move.rule or move.corrects)]
        done = chain.steps[-1:] if fault.failure else ()
        if any(move.role == "lowers" for move in chain.moves):
            done = (*done, WIDEN.name)  # it would only undo that
        moves = [move for move in moves if move.name not in done and (move.suits(fault) or not only_suited)]
        if fault.advisory or not (self._is_small and self._is_single(chain)):
            moves.sort(key=lambda move: not (move is INLINE or move.suits(fault)))
        self.leads.append(Lead(chain, fault, cured, deque(moves if len(chain.moves) < MAX_STEPS else ())))

    def _is_single(self, chain: Chain) -> bool:
        """Whether one more move makes a chain that is reported even if others work."""
        return all(move is INLINE for move in chain.moves)

    def _is_news(self, parent: Lead, chain: Chain, fault: Obstacle) -> bool:
        move = chain.moves[-1]
        if move is INLINE or (move.suits(parent.fault) and _has_moved_on(parent, chain, fault)):
            return True
        rivals = (lead for lead in self.leads if chain.draft.limits or not lead.chain.draft.limits)
        return not any(lead.fault.target == fault.target and lead.fault.is_like(fault) for lead in rivals)

    def _works(self, chain: Chain, targets: tuple[Target, ...]) -> bool:
        return self._examiner.build(self._examiner.attempt(chain, targets))

    def _trimmed(self, chain: Chain, targets: tuple[Target, ...]) -> Chain:
        trimmer = Trimmer(self._examiner.chains, chain, partial(self._works, targets=targets))
        trimmer.drop_steps()
        trimmer.spare_nodes(only_narrowing=not self._is_small)
        return trimmer.chain

    def _least(self, chain: Chain, targets: tuple[Target, ...]) -> Chain | None:
        """As little of the chain as works, if it does. What the first target needs is often all that the others do."""
        if not self._works(chain, targets[:1]):
            return None
        if self._works(trimmed := self._trimmed(chain, targets[:1]), targets):
            return trimmed
        return self._trimmed(chain, targets) if self._works(chain, targets) else None

    def _try(self, lead: Lead, move: Move) -> None:
        examiner = self._examiner
        targets = tuple(sorted(self._targets, key=lambda target: target != lead.fault.target))
        try:
            chain = examiner.chains.extended(lead.chain, move)
        except MALFORMED as error:
            broken = examiner.attempt(Chain(lead.chain.draft, (*lead.chain.moves, move)), targets)
            why = f"it could not be applied: {type(error).__name__}: {error}"
            self.attempts.append(replace(broken, kind="rewrite", detail=why))
            return
        if chain is None or chain.draft.key in self._tried:
            return
        self._tried.add(chain.draft.key)
        least = self._least(chain, targets)
        if examiner.build(attempt := examiner.attempt(least or chain, self._targets if least else targets)):
            if any(sorted(other.steps) == sorted(attempt.steps) for other in self.attempts if not other.fault):
                return
            examiner.verify(attempt)
        elif (fault := attempt.fault) and fault.is_known:
            if self._is_news(lead, chain, fault):
                self._add_lead(chain, fault, lead.cured + move.suits(lead.fault))
            elif move.reveals:
                self._add_lead(chain, fault, lead.cured, only_suited=True)
        self.attempts.append(attempt)

    def _is_open(self, lead: Lead) -> bool:
        """After a find, only while it might give a rewrite that narrows the model less."""
        if not lead.untried or (self._is_small and self._is_single(lead.chain)):
            return bool(lead.untried)
        if not self._is_small:
            return not self.found and len(self.attempts) < LARGE_ATTEMPTS
        combined = sum(not self._is_single(Chain(lead.chain.draft, a.chain.moves[:-1])) for a in self.attempts)
        rewritten = (attempt for attempt in self.found if attempt.kind == "rewrite")
        return combined < SMALL_ATTEMPTS and all(a.limits and not lead.chain.draft.limits for a in rewritten)

    def _promise(self, lead: Lead) -> tuple[int, ...]:
        move = lead.untried[0]
        first = (not self._is_single(lead.chain), bool(lead.chain.draft.limits)) if self._is_small else ()
        return *first, not (move is INLINE or move.suits(lead.fault)), *distance(lead)

    def run(self) -> None:
        goal, start = self._examiner.goal, self._examiner.chains.start
        if (fault := next(goal.faults(start.draft, goal.job, self._targets), None)) and fault.is_known:
            self._add_lead(start, fault, 0)
        while lead := min(filter(self._is_open, self.leads), key=self._promise, default=None):
            move = lead.untried.popleft()
            if not (move.family and any(a.chain.moves[-1].family == move.family for a in self.found)):
                self._try(lead, move)


def distance(lead: Lead) -> tuple[int, ...]:
    """Least for the lead that has got furthest."""
    return (
        -lead.cured,
        -STAGES.index(lead.fault.failure.stage if lead.fault.failure else STAGES[-1]),
        len(lead.chain.moves),
    )
