"""The page as people use it, in real Chromium on a desktop and on a phone. The results are made up."""

from playwright.sync_api import expect

from support.reports import NEW, OLD, at_both_widths, corpus, result
from trtrepro.core.advice import Advice
from trtrepro.core.caveats import GuessedShapes, UnlistedGpu
from trtrepro.reports.check_text import check_page
from trtrepro.reports.markdown import render_markdown
from trtrepro.workflows.check.answer import AdvisoryFinding, Assumed, Blocker, Check, Checked, Untested
from trtrepro.workflows.merge import Merged, with_gate

pytestmark = at_both_widths
RERUN = "trtrepro try 'a b.onnx' --target sm75"


def pair(name, old, new, **more):
    return [result(name, OLD, old, title="A case", **more), result(name, NEW, new, title="A case", **more)]


def upgrade(*more):
    results = [
        *pair("turing", "ok", "error", target="sm75", rerun=RERUN),
        *pair("turing", "ok", "ok"),
        *pair("mended", "crash", "ok"),
        *pair("steady", "ok", "ok"),
        *pair("wrong", "mismatch", "mismatch", stage="compare"),
        *more,
    ]
    return with_gate(Merged(results), OLD, NEW)


def rows(page):
    return page.locator("#grid tbody .name")


def paste(page):
    page.keyboard.press("Escape")
    page.focus("#search")
    page.keyboard.press("ControlOrMeta+V")
    return page.input_value("#search")


def test_the_address_holds_the_view(show):
    page = show(upgrade())
    page.select_option("#show", "failure")
    page.locator("#search").press_sequentially("tur")
    page.click("#grid .alarm")
    address = page.url
    for visit in (page.reload, lambda: (page.goto("about:blank"), page.goto(address))):
        visit()
        expect(page.locator("#cell-name")).to_have_text("turing: error, regressed")
        expect(page.locator("#cell")).to_be_visible()
        expect(rows(page)).to_have_text(["turing"])
        assert (page.input_value("#show"), page.input_value("#search")) == ("failure", "tur")
    page.keyboard.press("Escape")
    page.wait_for_url(lambda url: "cell=" not in url)
    page.goto(address.partition("#")[0] + "#target=nowhere&cell=gone")
    expect(rows(page)).to_have_count(4)
    expect(page.locator("#cell")).to_be_hidden()


def test_after_back_the_controls_and_the_grid_agree(show):
    page = show(upgrade())
    page.select_option("#show", "failure")
    page.locator("#search").press_sequentially("tur")
    page.click("#grid .alarm")
    page.go_back()
    expect(page.locator("#cell")).to_be_hidden()
    page.go_back()
    expect(rows(page)).to_have_text(["turing", "mended", "wrong"])
    assert (page.input_value("#show"), page.input_value("#search")) == ("failure", "")
    page.goto("about:blank")
    page.go_back()
    expect(rows(page)).to_have_count(3)
    expect(page.locator("#show")).to_have_value("failure")


def test_the_rerun_command_is_copied_by_keyboard(show):
    page = show(upgrade())
    page.locator("#grid .alarm").press("Enter")
    for key in ("Tab", "Tab"):  # past Close and the other side
        page.keyboard.press(key)
    expect(page.locator(":focus")).to_have_text("Copy")
    page.keyboard.press("Enter")
    expect(page.locator(":focus")).to_have_text("Copied")
    assert paste(page) == RERUN


def test_copying_needs_no_clipboard_interface(show):
    page = show(upgrade(*pair("other", "ok", "ok", rerun="trtrepro try other.onnx")))
    page.evaluate("delete Navigator.prototype.clipboard")
    page.locator("#grid [aria-label^=other]").first.click()
    page.click(".copy")
    assert paste(page) == "trtrepro try other.onnx"


def test_case_names_stay_in_sight_when_the_grid_is_scrolled(show, viewport):
    page = show([result("a-case-with-a-rather-long-name", f"rtx-1.{minor}.0.100") for minor in range(20)])
    page.locator("#grid").evaluate("grid => grid.parentElement.scrollTo(1e5, 0)")
    name, last = rows(page).bounding_box(), page.locator(".chip").last.bounding_box()
    assert page.locator(".chip").first.bounding_box()["x"] < 0
    assert 0 < name["x"] < name["x"] + name["width"] < last["x"] < last["x"] + last["width"] < viewport["width"]


def test_filters_honour_each_other(show):
    page = show(upgrade())
    for target, choice, words, names in (
        ("", "failure", "", ["turing", "mended", "wrong"]),
        ("sm86", "failure", "", ["mended", "wrong"]),
        ("", "differs", "", ["turing", "mended"]),
        ("sm86", "differs", "", ["mended"]),
        ("sm75", "differs", "", ["turing"]),
        ("sm86", "", "cause of turing error", []),
        ("sm75", "", "cause of turing error", ["turing"]),
        ("", "", "regressed", ["turing"]),
        ("sm86", "", "regressed", []),
        ("", "", "fixed", ["mended"]),
    ):
        page.select_option("#target", target)
        page.select_option("#show", choice)
        page.fill("#search", words)
        assert rows(page).all_inner_texts() == names, (target, choice, words)


def test_a_page_with_no_gate_also_finds_what_regressed_and_what_was_fixed(show):
    mine = [result("mine", OLD), result("mine", NEW, "error", "untriaged", subject="project", fails=True)]
    other = [result("other", OLD), result("other", NEW, "crash", "changed", fails=True)]
    page = show(upgrade(*mine, *other).results)
    assert page.locator("#grid .chip b").all_inner_texts() == ["broke", "changed", "broke", "fixed"]
    assert f"Fixed from {OLD} to {NEW}" in page.inner_text("#findings")
    for word, names in (("regressed", ["mine", "other", "turing"]), ("fixed", ["mended"])):
        for choice, words in ((word, ""), ("", word)):
            page.select_option("#show", choice)
            page.fill("#search", words)
            assert rows(page).all_inner_texts() == names


def test_operators_that_were_gained_or_lost_are_named_first(show):
    tags = {"tags": ("corpus", "op-Xor"), "operators": ("Xor",)}
    body = {"tags": ("corpus", "op-Abs", "expanded"), "operators": ("Max", "Neg")}
    merged = Merged([*corpus(), *pair("xor", "error", "ok", **tags), *pair("abs-expanded", "ok", "error", **body)])
    for each in (merged, with_gate(merged, OLD, NEW)):
        page = show(each)
        moves = [" ".join(text.split()[1:]) for text in page.locator(".move").all_inner_texts()]
        assert moves == [f"Lost from {OLD} to {NEW}: Or 1 model", f"Gained from {OLD} to {NEW}: Xor 1 model"]
        table = [text.split() for text in page.locator("#operators tbody tr").all_inner_texts()]
        assert [row[0] for row in table] == ["Or", "Xor", "Abs"]
        assert (table[1][-2:], table[2]) == (["gained", "1"], ["Abs", "✓", "2/2", "✓", "2/2"])
        assert f"**Operators lost** from `{OLD}` to `{NEW}`: `Or`" in render_markdown(each)


def test_the_answer_box_holds_all_that_limits_the_answer(show):
    advice = Advice(known="k", says="Mean is wrong", operators=(), nodes=("n",), source="recorded", evidence="seen")
    merged = upgrade(
        *pair("skipped", None, None, verdict="unsupported", reason="needs a GPU"),
        *pair("lost", None, None, verdict="blocked", reason="no disk"),
        *pair("guessed", "ok", "ok", caveats=(GuessedShapes({"x": (2,)}, {"n": (1, 2, 4)}),)),
        *pair("advised", "ok", "ok", advisories=(advice,)),
    )
    page = show(merged)
    assert page.inner_text(".headline") == merged.gate.answer
    assert page.locator(".limit").all_inner_texts() == [
        "Not tested: 2 cells. lost; skipped",
        "Failing on both sides: 1 cell. wrong",
        "Known wrong results: in 1 model. advised: Mean is wrong",
        "Assumed: for 1 model. no shapes given, so these were guessed: n=1,2,4",
    ]
    assert "Mean is wrong" in page.text_content("#findings")
    assert "Not tested: 4 of 18 cells: 2 blocked, 2 unsupported." in show(merged.results).inner_text("#answer")


def test_a_cell_that_brings_a_known_wrong_result_is_not_green(show):
    advice = Advice(known="k", says="Mean is wrong", operators=(), nodes=("n",), source="recorded", evidence="seen")
    page = show(upgrade(*pair("advised", "ok", "ok", advisories=(advice,))))
    assert page.locator("#grid .chip", has_text="advisory").get_attribute("class").split()[1] == "unknown"


def test_a_regressed_cell_shows_both_sides(show):
    for content in (upgrade(), upgrade().results):
        page = show(content)
        page.click("#grid .alarm")
        before, after = page.locator(".side").all_inner_texts()
        assert all(text in before for text in (OLD, "ok (built, not run)"))
        assert all(text in after for text in (NEW, "build:error (cause of turing)"))
        assert "reproduced: the case already knows this failure" in page.inner_text("#cell")
        page.click("text=Open this side")
        expect(page.locator("#cell-name")).to_have_text("turing: ok")
        page.click("#close")


def test_an_unlisted_gpu_is_labelled_and_built_is_told_from_run(show):
    label = UnlistedGpu("TensorRT-RTX", 90)
    page = show([result("a", target="h100", stage="compare", caveats=(label,), notes=(str(label),)), result("a")])
    assert str(label) in page.inner_text("#answer")
    assert page.locator("#grid thead .label").all_inner_texts() == ["unlisted GPU"]
    assert page.locator(".chip small").all_inner_texts() == ["run and compared", "built, not run"]
    page.click("[aria-label*=h100]")
    assert page.inner_text("#cell").count(str(label)) == 1


def test_the_page_of_check(show):
    place, guess = {"case": "net", "toolchain": NEW, "target": "sm86"}, GuessedShapes({"x": (2, 3)})
    said = {"signature": "No [Foo]", "stage": "parse", "status": "error", "cause": "", "owner": "limit", "reason": "so"}
    nodes = tuple(f"/encoder/layer.{number}/attention/self/Foo" for number in range(50))
    check = Check(
        blockers=(Blocker(**place, **said, nodes=nodes, next_steps=(f"look for a rewrite: {RERUN}",)),),
        advisories=(AdvisoryFinding(**place, title="Mean is wrong", nodes=("mean",)),),
        untested=(Untested(**place, what="search", why="it ran out of builds"),),
        assumed=(Assumed(**place, caveat=guess, note=str(guess)),),
        checked=(Checked(**place, reached="parse", ok=False, complete=False, builds=9),),
    )
    page = show(check_page(check))
    answer = page.inner_text("#answer")
    assert all(text in answer for text in ("1 blocker and 1 known wrong result", "ran out of builds", "x:2x3"))
    assert [node for node in nodes if node in page.inner_text("#findings")] == list(nodes[:3])
    page.click("text=and 47 more")
    assert nodes[-1] in page.inner_text("#findings")
    assert page.inner_text(".command pre") == RERUN
    page.click(".copy")
    expect(page.locator(".copy")).to_have_text("Copied")
