"""The files of a bundle. All text in them has been through `Privacy.clean`."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from trtrepro.core.caveats import unlisted_in
from trtrepro.core.flags import PLUGIN_FLAGS
from trtrepro.core.job import Job
from trtrepro.core.observation import Outcome
from trtrepro.runner.arrays import with_stored_shapes
from trtrepro.runner.drivers.base import SCRIPT_FILE
from trtrepro.system import progress
from trtrepro.system.files import sha256_of, write_whole
from trtrepro.workflows.bundle import context
from trtrepro.workflows.bundle.attachment import Attachment
from trtrepro.workflows.bundle.description import Attached, Description, Redacted
from trtrepro.workflows.bundle.issue import Issue, draft_issue
from trtrepro.workflows.bundle.payload import model_files, write_data
from trtrepro.workflows.bundle.privacy import Privacy
from trtrepro.workflows.bundle.redact.settings import with_values
from trtrepro.workflows.bundle.script import script_for
from trtrepro.workflows.failure import Failure


class Portable(NamedTuple):
    job: Job  # its flags name files beside the script
    needs: dict[str, Path]  # those files, which are the user's to send
    notes: list[str]


def make_portable(job: Job, privacy: Privacy, *, anonymous: bool) -> Portable:
    needs: dict[str, Path] = {}
    notes: list[str] = []

    def travelling(name: str, value: str) -> str | None:
        if os.path.isfile(file := job.folder / value):
            plain = not (anonymous or privacy.is_private(file.name) or file.name in needs)
            needs[local := file.name if plain else f"needed{len(needs)}{file.suffix}"] = file
            return f"./{local}"
        if privacy.is_private(f"{name}={value}") or (anonymous and name in PLUGIN_FLAGS):
            notes.append(f"{privacy.clean(name)} is left out: its value is private")
            return None
        return value

    return Portable(with_values(job, travelling), needs, notes)


class Contents(NamedTuple):
    files: dict[str, Path]  # by their names in the zip
    needs: dict[str, Path]
    record: Description
    issue: Issue


def _cleaned(value: Any, privacy: Privacy) -> Any:
    if isinstance(value, dict):
        return {key: _cleaned(item, privacy) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_cleaned(item, privacy) for item in value]
    return privacy.clean(value) if isinstance(value, str) else value


class Background(NamedTuple):
    """From outside this run."""

    reports: list[str]
    outcomes: dict[str, Outcome]  # of other versions
    is_limit: bool = False  # the compiler refuses the model on purpose, so the report asks for a feature
    operators: tuple[str, ...] = ()  # of the nodes at fault


def _record(
    failure: Failure, attached: Attachment, portable: Portable, files: dict[str, Path], known: Background
) -> Description:
    job, seen, redaction = attached.job, attached.observation, attached.redaction
    with progress.working("Trying onnx.checker, ONNX Runtime and the other installed versions"):
        checker, runtime = context.checker_result(job), context.runtime_result(job)
        history = context.history_of(failure.cell, job, seen, known.outcomes)
    return Description(
        name="a redacted model" if redaction else failure.cell.variant.case,
        model=Attached(
            file=next(iter(files)),
            sha256=job.model.sha256,
            original_sha256=failure.job.model.sha256,
            changes=attached.changes,
        ),
        driver=job.driver,
        flags=list(portable.job.flags),
        options=portable.job.options,
        notes=list(dict.fromkeys([*unlisted_in(seen.caveats), *seen.notes, *portable.notes])),
        needs=list(portable.needs),
        failure=msgspec.convert(seen, Outcome, from_attributes=True),
        environment=context.environment_of(job),
        onnx_checker=checker,
        onnx_runtime=runtime,
        history=history,
        similar_reports=known.reports,
        redaction=Redacted(redaction.replaced, redaction.kept) if redaction else None,
        files={name: sha256_of(path) for name, path in files.items()},
    )


def gather_contents(
    failure: Failure, attached: Attachment, privacy: Privacy, folder: Path, known: Background
) -> Contents:
    job, seen = with_stored_shapes(attached.job), attached.observation
    portable = make_portable(job, privacy, anonymous=bool(attached.redaction))
    data = write_data(job, seen, folder)
    portable.notes.extend(data.notes)
    if not attached.redaction and (hub := failure.hub):
        portable.notes.append(f"the model comes from {hub}")
    if attached.redaction and (count := len(attached.redaction.left_out)):
        portable.notes.append(f"redaction left out {count} of the flags and options; the failure is the same without")
    files = model_files(job) | {path: folder / path for path in data.files}

    def add(name: str, content: str | bytes) -> None:
        write_whole(folder / name, content)
        files[name] = folder / name

    add(SCRIPT_FILE, script_for(replace(portable.job, folder=folder), seen, data))
    add("verbose.log", log := privacy.clean(seen.log))
    draft = msgspec.to_builtins(_record(failure, attached, portable, files, known))
    record = msgspec.convert(_cleaned(draft, privacy), Description)
    operators = tuple(name for name in known.operators if name in job.model.operators) or job.model.operators
    issue = draft_issue(job.toolchain.product, record, log, operators, feature=known.is_limit)
    issue = issue._replace(title=privacy.clean(issue.title))
    add("issue.md", issue.body)
    add("issue-title.txt", f"{issue.title}\n")
    add("bundle.json", msgspec.json.format(msgspec.json.encode(record), indent=2) + b"\n")
    return Contents(files, portable.needs, record, issue)
