"""What `corpus transformers` prints."""

from collections.abc import Iterator
from pathlib import Path

from trtrepro.catalogue.corpus.architectures import NOT_EXPORTED, Corpus
from trtrepro.catalogue.corpus.exporting import NEEDS, WHY_NO_CASE, Failed
from trtrepro.models.exporter import in_our_words, missing_module

_LONGEST_CAUSE = 160


def corpus_lines(corpus: Corpus, root: Path) -> Iterator[str]:
    cases = corpus.cases
    failed = {record.form.name: record.outcome for record in corpus.records if isinstance(record.outcome, Failed)}
    for name, failure in failed.items():
        cause = in_our_words(failure.cause)
        cause = cause[:_LONGEST_CAUSE] + "..." * (len(cause) > _LONGEST_CAUSE)
        yield f"{name}: {WHY_NO_CASE[failure.stage]}: {cause}"
    new = sum(record.form in corpus.tried for record in cases)
    yield f"{root}: {new} cases written, {len(cases) - new} already there, {len(failed)} not exported"
    if failed:
        yield f"Those not exported say nothing about TensorRT. Their causes and logs are in {root / NOT_EXPORTED}."
    if any(missing_module(failure.cause) for failure in failed.values()):
        yield f"For a library that the exporter lacks, give --python an interpreter that has it, and {NEEDS}."
    if len({record.packages for record in cases}) > 1:
        yield "These cases were made with different packages; each one's notes name its own."
