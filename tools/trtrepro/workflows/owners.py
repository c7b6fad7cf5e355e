"""Whose fault a failure is, on what evidence, and what to mend."""

import re
from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from trtrepro.core.drivers import reference_driver
from trtrepro.core.errors import NotObserved, Unsupported
from trtrepro.core.flags import PLUGIN_FLAGS, SHAPE_FLAGS, split_flag
from trtrepro.core.job import Job
from trtrepro.core.manifest import Run
from trtrepro.core.observation import Observation, same_outcome
from trtrepro.core.words import Owner
from trtrepro.graphs.walk import all_nodes
from trtrepro.logs.diagnosis import diagnose
from trtrepro.logs.owners import states_a_limit
from trtrepro.logs.signature import UNSUPPORTED_OPERATOR
from trtrepro.system.files import scratch_folder
from trtrepro.workflows.trials.draft import Draft
from trtrepro.workflows.trials.loop import Trials, run_trial
from trtrepro.workflows.trials.measured import is_custom
from trtrepro.workflows.trials.parts import Parts
from trtrepro.workflows.trials.soundness import Rejection, Soundness, checker_rejection, runtime_soundness

# Too weak in a log alone, where a broken model draws the same words. Here nothing has rejected the model.
_DEMAND = re.compile(
    r"only allow|supports? only|exceeds the max|cannot (?:compile|be quantized|infer)|not found in plugin registry"
    r"|unsupported|Parameter check failed|\bmust\b|\brequire[sd]\b|Failed to convert ONNX dimensions",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"^(?:CHECK\w*\(|Assertion ).*? failed\b")  # code, whatever words it holds
_ABOUT_SHAPES = re.compile(r"profile|shape|dimension|volume|axis|broadcast|extent", re.IGNORECASE)
_NEEDED_FLAGS = (*SHAPE_FLAGS, *PLUGIN_FLAGS, "profile", "verbose", "buildOnly", "skipInference")
_MEMORY_FLAGS = ("workspace", "memPoolSize")
_REPORT = "report it to the vendor"


class Ownership(Struct, frozen=True):
    owner: Owner
    reason: str
    mend: str
    rejected: bool = False  # by the checker or ONNX Runtime
    guessed: bool = False  # and only at shapes that the user did not give
    operators: tuple[str, ...] = ()  # of the nodes that the compiler names; only `owner_of` tells them


def owner_of(job: Job, seen: Observation) -> Ownership:
    """For any failure. The model is read, and built again, only where the failure alone does not decide."""
    if seen.status != "error" or job.model.kind != "onnx":
        return _misused(job, seen) or by_own_words(seen, Soundness())
    with scratch_folder() as folder:
        parts = Parts(Trials(job, folder))
        again = parts.trials.run(parts.whole, job).seen
        named = parts.named(again) if again and again.status == "error" and again.stage == seen.stage else []
        operators = tuple(sorted({parts.outline.nodes[node].op_type for node in named}))
        return replace(owner_of_nodes(parts, job, seen, named), operators=operators)


def owner_of_gap(error: NotObserved) -> Owner:
    """For a job that said nothing about the compiler."""
    lacks_gpu = diagnose(error.log).fault in ("needs-gpu", "machine")
    return "flags" if isinstance(error, Unsupported) and not lacks_gpu else "machine"


def owner_of_flag(flag: str, seen: Observation) -> Ownership:
    """For a failure that a flag brings on in any model."""
    reason = f"even a model of one Relu fails so with {flag}, and not without it"
    if seen.status == "crash":
        return Ownership("compiler", reason, _REPORT)
    return Ownership("flags", reason, f"change or drop {flag}")


def owner_of_nodes(parts: Parts, job: Job, seen: Observation, nodes: Collection[str]) -> Ownership:
    """`nodes` are the failing part. With none, the whole model is the evidence."""
    if seen.status != "error":
        return by_own_words(seen, Soundness())
    if seen.stage == "build" and (clash := _clashing_dimension(parts)) and "profile" in seen.signature.lower():
        return Ownership("flags", clash, "give dimensions of one name the same sizes, as --dim does")
    draft = parts.draft(parts.with_shapes(parts.outline.within(nodes))) if nodes else parts.whole
    sound = _soundness(parts, draft, seen, is_part=bool(nodes))
    names = ", ".join(parts.labels.origins[node].name for node in nodes)
    if sound.rejection and parts.follow_a_guess(nodes) and not seen.signature.startswith(UNSUPPORTED_OPERATOR):
        return replace(by_own_words(seen, Soundness()), rejected=True)  # it may be our guess that is wrong
    if sound.rejection:
        return _rejected(parts, sound.rejection, names)
    custom = [node.op_type for node in map(parts.outline.nodes.__getitem__, nodes) if is_custom(node)]
    if custom and sound.unknown_operator and seen.signature.startswith(UNSUPPORTED_OPERATOR):
        reason = f"{custom[0]} is no operator of ONNX or ONNX Runtime, and no plugin for it is loaded"
        return Ownership("flags", reason, "load its plugin with --staticPlugins=LIBRARY, or export without it")
    said = _misused(job, seen) or by_own_words(seen, sound)
    if said.owner == "compiler" and seen.stage == "parse" and nodes and checker_rejection(parts.whole, types=False):
        whole = _soundness(parts, parts.whole, seen, is_part=False)  # a cycle, for one, shows in no single node
        if whole.rejection:
            return _rejected(parts, whole.rejection, names)
    return _by_flags(parts, job, draft, seen, said.owner) or said


def by_own_words(seen: Observation, sound: Soundness) -> Ownership:
    if seen.deviations and all(each.overflow for each in seen.deviations):
        return Ownership("model", "its own values overflow float16 on these inputs", "compute that part in float32")
    if seen.status == "fallback":
        return Ownership("limit", "the provider left nodes to another", "replace those nodes")
    if seen.status != "error":
        reasons = {
            "crash": "no model may crash the compiler",
            "timeout": "it neither finished nor gave an error",
            "mismatch": "the engine's outputs differ from the reference's on the same inputs",
            "slow": "the engine is slower than its baseline",
        }
        return Ownership("compiler", reasons[seen.status], _REPORT)
    valid = "ONNX Runtime runs it" if sound.runs else "nothing shows it to be invalid"
    words = _CONDITION.sub("", seen.signature)
    if states_a_limit(words) or _DEMAND.search(words) or (words == seen.signature and "API Usage Error" in seen.cause):
        return Ownership("limit", f"{valid}, and the compiler says that it refuses it", "rewrite this part")
    return Ownership("compiler", f"{valid}, and the compiler fails without naming a limit", _REPORT)


def _misused(job: Job, seen: Observation) -> Ownership | None:
    if seen.status != "error" or not diagnose(seen.log, node_operators=job.model.node_operators).misuse:
        return None
    return Ownership("flags", "the compiler says that it was called wrongly", "correct the flags, inputs or script")


def optional_flags(flags: Collection[str]) -> list[str]:
    return [flag for flag in flags if split_flag(flag)[0] not in _NEEDED_FLAGS]


def _soundness(parts: Parts, draft: Draft, seen: Observation, *, is_part: bool) -> Soundness:
    """In a whole model the checker may object to something else, so there a run outranks it."""
    is_unknown = is_part and seen.signature.startswith(UNSUPPORTED_OPERATOR)  # no type or shape can have caused that
    rejection = checker_rejection(draft, types=not is_unknown)
    if (rejection and is_part) or parts.trials.job.driver == reference_driver("onnx"):  # which cannot judge itself
        return Soundness(rejection)
    if is_unknown and not any(map(is_custom, all_nodes(draft.model))):
        return Soundness()
    every_bound = seen.stage == "build" and _ABOUT_SHAPES.search(seen.signature) is not None
    sound = runtime_soundness(parts.trials, draft, every_bound=every_bound)
    if is_unknown:
        return sound._replace(rejection=None)
    return Soundness(rejection) if rejection and sound.rejection else sound


def _rejected(parts: Parts, rejection: Rejection, names: str) -> Ownership:
    reason, where = parts.labels.restored(str(rejection)), f" at {names}" if names else ""
    if not rejection.shapes:
        return Ownership(
            "model", reason, f"correct the export{where}: the file is wrong whatever runs it", rejected=True
        )
    if parts.shapes_guessed:
        return Ownership(
            "flags",
            f"the shapes were guessed, and {reason}",
            "give the model's real sizes with --dim",
            rejected=True,
            guessed=True,
        )
    mend = f"correct the export{where}: it does not take every shape that you ask for, as when a size was traced"
    return Ownership("model", reason, f"{mend} as a constant. Or ask only for shapes that it takes", rejected=True)


def _clashing_dimension(parts: Parts) -> str:
    for profile in parts.whole.profiles:
        users: dict[str, dict[tuple[int, ...], str]] = defaultdict(dict)
        for value in (value for value in parts.whole.model.graph.input if value.name in profile):
            for dim, *sizes in zip(value.type.tensor_type.shape.dim, *profile[value.name], strict=True):
                users[dim.dim_param].setdefault(tuple(sizes), value.name)
        for name, inputs in users.items():
            if name and len(inputs) > 1:
                return f"the shapes give the dimension {name} other sizes in {' than in '.join(inputs.values())}"
    return ""


def _by_flags(parts: Parts, job: Job, draft: Draft, seen: Observation, owner: Owner) -> Ownership | None:
    """An internal error stays the compiler's even if a flag brings it on, unless the flag denies it memory."""
    flags = optional_flags(draft.flags)
    suspects = [flag for flag in flags if owner in ("limit", "flags") or split_flag(flag)[0] in _MEMORY_FLAGS]
    if not suspects or seen.stage not in ("parse", "build"):
        return None
    job = replace(job, model=parts.trials.staged(draft), flags=draft.flags, run=Run(enabled=False))
    control = run_trial(job).seen
    for flag in suspects if control and same_outcome(control, seen) else ():
        without = run_trial(replace(job, flags=tuple(each for each in draft.flags if each != flag))).seen
        if without and not without.failed:
            return Ownership("flags", f"it builds without {flag}", f"change or drop {flag}")
    return None
