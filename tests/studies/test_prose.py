from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studies import markdown
from studies.markdown import code, formulas
from studies.templatetags.prose import prose

PIECES = [
    "<script>",
    "<img src=x onerror=y>",
    "![x](http://h/i)",
    "[x](javascript:y)",
    "[x](",
    ")",
    "`",
    "```",
    "```html\n",
    "\n",
    '"',
    "|a|\n|:-:|\n",
    "<",
    "*",
    "$",
    "\\href{javascript:y}{x}",
]


def tags(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


def extract_text(html):
    parts, parser = [], HTMLParser()
    parser.handle_data = parts.append
    parser.feed(html)
    return "".join(parts)


@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_no_text_can_run_or_load_anything(pieces):
    for tag, attributes in tags(prose("".join(pieces))):
        assert tag not in ("script", "img", "iframe", "style")
        assert not any(name.startswith("on") or name in ("src", "style") for name in attributes)
        assert not attributes.get("href", "").startswith("javascript")


def test_markup_and_link_definitions_are_shown_and_not_hidden():
    shown = prose("<div>x</div>\n\n[1]: source")
    assert "&lt;div&gt;" in shown and "[1]: source" in shown


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4 and x**2 + y**2",
        "call __init__ first",
        r"C:\dir\.hidden and \\server and \*",
        "&amp; is an entity",
        "SELECT count(*), sum(*) /* a */ x /* b */",
        "handlers[name](event)",
        "handlers[name]()",
        "It is $30, or 5$ a month",
        "$5/month, 50$ a year",
        "Cuesta $30 y 5$ al mes",
        "Pay $30 (25$ with a coupon)",
        "价格为$30，或5$每月",
        "From $ 5 to $ 6",
        "echo $(date) $(pwd)/${HOME}/${USER} $1-$2",
        "Both '$' and '$', or \"$\" and \"$\"",
        ">= 5 is fine",
        r"\[see note\] and $\cancel{x}$",
        "It costs $5, or $6 with $HOME/$USER",
        "a | b\n-|-\n1 | 2 | third",
        "> " * 200 + "deep",
    ],
)
def test_what_was_written_stays_readable(text):
    assert extract_text(prose(text)).split() == text.split()


def test_markdown_and_maths_are_rendered():
    shown = prose("**N**ote *it*\n\n1. x\n5. y\n\na|b\n-|-\n1|2\n\n$x^2$ and \\[\\frac{1}{2}\\]")
    assert {"strong", "em", "table", "msup", "mfrac"} <= {tag for tag, _ in tags(shown)}
    assert ("li", {"value": "5"}) in tags(shown)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (r"$2 \quad 3$", '<mspace width="1em">'),
        (r"$$1 \\ 2$$", "</mtr><mtr>"),
        (r"$$\begin{aligned} x &= 6 \\ y &= 3 \end{aligned}$$", "</mtr><mtr>"),
        ("So\n$$\ny = 5\n- 3\n$$", "<mn>5</mn><mo>−</mo>"),
        ("```The answer is 42", "The answer is 42"),
        ("if x:\n  y", "\xa0\xa0y"),
    ],
)
def test_layout_that_carries_meaning_is_kept(text, kept):
    assert kept in prose(text)


@pytest.mark.parametrize(
    "text",
    [
        "Expand $(a+b)^7$.",
        "${n \\choose k}$",
        "The interval $[0, 1)$ is half open",
        "About $50\\%$ of them",
        "The conjugate $z^*$",
        "So $ x^2 = 4 $ and",
        "设$x^2$为正数",
        "The $n$th term",
        "$2x + 3y = 5$",
        "$y = mx + b$",
        "$AB, CD$",
        "$2π$",
        "$1, 2, 3$",
        "It costs $5 and $x^2$ is the area",
    ],
)
def test_formula_between_single_dollars_is_rendered(text):
    assert [tag for tag, _ in tags(prose(text))].count("math") == 1


def test_code_is_highlighted_and_left_to_right():
    html = prose("مرحبا `f(x)`\n\n```py\ndef f():  # <b>\n    return 'x'\n```\n\n    indented")
    assert '<span class="syntax-keyword">def</span>' in html
    assert '<span class="syntax-comment"># &lt;b&gt;</span>' in html
    assert '<code dir="ltr">f(x)</code>' in html
    assert [attributes["dir"] for tag, attributes in tags(html) if tag == "pre"] == ["ltr", "ltr"]


@given(
    st.sampled_from(sorted(code.LANGUAGES)),
    st.text("ab1 \t\n\"'#/*<>&{}()\\$;:=é", min_size=1, max_size=60),
)
def test_highlighting_never_changes_code(language, source):
    html = prose(f"```{language}\n{source}\n```")
    assert extract_text(html) == f"{source}\n\n"


def test_links_are_rendered_with_brackets_in_their_text():
    html = prose("[a [1] b](https://example.org/x) and [[c](HTTP://example.org)")
    assert [tag for tag, _ in tags(html)].count("a") == 2


def test_unmatched_brackets_are_not_scanned_for_links(monkeypatch):
    calls = []
    monkeypatch.setattr(markdown, "link", lambda *arguments: calls.append(arguments))
    text = "[" * 5000 + "[a](" * 100
    assert extract_text(prose(text)).strip() == text
    assert not calls


def test_text_past_a_rendering_limit_is_shown_whole_as_written(monkeypatch):
    text = "*a* " * markdown.MAX_MARKUP_CHARACTERS
    assert prose(text) == markdown.as_written(text)
    assert "<em>" in prose("*a* " + "word " * 100_000)

    monkeypatch.setattr(formulas, "MAX_FORMULA_COUNT", 2)
    html = prose("$a$ $b$ $c$")
    assert html.count("<math") == 2 and "$c$" in html

    sparse_table = "a|" * 300 + "\n" + "-|" * 300 + "\n" + "x\n" * 100
    assert "<td" not in prose(sparse_table)
    assert "<td" in prose("a|b|c\n-|-|-\n1|2\n1")

    monkeypatch.setattr(code, "MAX_HIGHLIGHT_CPU_SECONDS", -1)
    assert "<code>import x\n</code>" in prose("```python\nimport x\n```")
