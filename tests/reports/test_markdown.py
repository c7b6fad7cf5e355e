from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from support.reports import LABEL, MARKUP, NEW, OLD, corpus, full_of_markup, result, ten_thousand
from trtrepro.reports.markdown import render_markdown
from trtrepro.workflows.merge import Merged, with_gate

COMMENT_LIMIT = 65_536


class Rendered(HTMLParser):
    """What a CommonMark renderer with GitHub's tables makes of a report."""

    def __init__(self, merged):
        super().__init__()
        self.tags, self.links, self.code, self.prose, self._in_code = [], [], [], "", False
        self.feed(MarkdownIt("commonmark").enable("table").render(render_markdown(merged)))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name == "href"]
        self._in_code = tag == "code"

    def handle_endtag(self, tag):
        self._in_code = False

    def handle_data(self, text):
        if self._in_code:
            self.code.append(text)
        else:
            self.prose += text


@pytest.mark.parametrize("gate", [False, True])
def test_markup_stays_inside_code_spans(gate):
    merged = Merged(full_of_markup()[: 2 if gate else 3], [MARKUP])
    page = Rendered(with_gate(merged, OLD, NEW) if gate else merged)
    assert MARKUP in page.code
    assert not any(word in page.prose for word in ("bold", "@name", "script", "tick", "heading"))
    assert not {"script", "img", "b", "h1"} & set(page.tags)
    assert set(page.links) == {"https://example.com/a%29%22%3Cb%3E"}
    assert page.tags.count("table") == 2


def test_ten_thousand_cells_fit_a_comment_and_say_what_is_left_out():
    text = render_markdown(Merged(ten_thousand()))
    assert len(text.encode()) < COMMENT_LIMIT
    assert "**1,000 cells regressed" in text
    assert "more causes" in text
    assert text.endswith("</details>\n")


def test_long_texts_fit_too():
    long = "é`" * 5000
    texts = dict.fromkeys(("label", "rerun", "variant"), long)
    results = [
        result(f"{n}{long}", f"rtx-1.{n}", "error", "regressed", target=f"{n}{long}", **texts) for n in range(60)
    ]
    assert len(render_markdown(Merged(results)).encode()) < COMMENT_LIMIT


def test_a_label_goes_wherever_its_model_does():
    text = render_markdown(Merged([result("bert", OLD, label=LABEL), result("bert", NEW, "crash", label=LABEL)]))
    mentions = [line for line in text.splitlines() if "`bert`" in line]
    assert len(mentions) == 2
    assert all(LABEL in line for line in mentions)


def test_operators_are_scored_by_the_one_under_test():
    text = render_markdown(Merged(corpus()))
    assert "| `Or` | 3/3 | 1/2, 1 crashed, 1 untested |\n| `Abs` | 2/2 | 2/2 |" in text
    assert "Cast" not in text


@pytest.mark.parametrize(
    ("results", "holes", "headline"),
    [
        ([result("a"), result("b", status="error")], [], "✅ **No regression in 2 cells**"),
        ([result("a", OLD), result("a", NEW, "error", "regressed", fails=True)], [], "❌ **1 cell regressed**"),
        ([result("a", verdict="fixed", fails=True)], [], "❌ **1 cell passed against the evidence**"),
        ([result("a", OLD), result("a", NEW, "error")], [], "⚠️ **1 cell broke between versions**"),
        ([result("a", "rtx-1.7"), result("a", "trt-8.6", "error")], [], "✅ **No regression in 2 cells**"),
        ([result("a", NEW, "crash", "untriaged"), result("b")], [], "⚠️ **1 of 2 cells failed, untriaged**"),
        ([result("a")], ["a hole"], "⚠️ **No regression in 1 cell observed; planned cells are missing**"),
        ([result("a", verdict="flaky")], [], "⚠️ **No regression in 1 cell observed; 1 could not be tested**"),
        ([result("a", status=None, verdict="unsupported")], [], "⚠️ **Not known: no cell was observed**"),
    ],
)
def test_the_headline(results, holes, headline):
    assert render_markdown(Merged(results, holes)).splitlines()[2] == headline
