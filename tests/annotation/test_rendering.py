"""How tables, code, formulas and right-to-left text are laid out in Chromium."""

from axe_playwright_python.sync_playwright import Axe

from tests.support.factories import write

TABLE = """| Language | Typing | Concurrency | Memory management | Typical use | First release | 速度 |
|---|---|---|---|---|--:|---|
| Python | Dynamic | Threads, asyncio | Reference counting with a cycle collector | Scripting and data analysis | 1991 | 比较缓慢 |
| Rust | Static | Ownership-checked threads | Ownership and borrowing | Systems programming | 2015 | 非常快速 |
"""
CODE = """هذه دالة تحسب المجموع، وتستدعى هكذا: `total(items);` ثم تطبع الناتج $x_1 + x_2$ فقط.

```python
def total(items):  # one line that is much too long for the column even at full width, and so must scroll instead of wrapping
    return sum(item.price * 2 for item in items if item.name != "free")
```

- الخطوة الأولى
- الخطوة الثانية
"""
FORMULAS = r"""Expand $(a+b)^7$. A ticket is $30, or 5$ for a child.

$$(a+b)^7 = a^7 + 7a^6b + 21a^5b^2 + 35a^4b^3 + 35a^3b^4 + 21a^2b^5 + 7ab^6 + b^7$$

1. The coefficients are $\binom{7}{k} = \frac{7!}{k!(7-k)!}$ for each $k$.
2. In full, $a^7 + 7a^6b + 21a^5b^2 + 35a^4b^3 + 35a^3b^4 + 21a^2b^5 + 7ab^6 + b^7$.
"""
FIND_BROKEN_WORDS = """() => {
  const broken = [];
  for (const cell of document.querySelectorAll(".prose :is(td, th)")) {
    for (const match of cell.firstChild.data.matchAll(/[\\p{L}\\d]+/gu)) {
      const range = new Range();
      range.setStart(cell.firstChild, match.index);
      range.setEnd(cell.firstChild, match.index + match[0].length);
      if (range.getClientRects().length > 1) broken.push(match[0]);
    }
  }
  return broken;
}"""


def test_wide_content_scrolls_and_code_reads_left_to_right(site, page, tmp_path):
    pair = {"prompt": "Compare them.", "a": f"{TABLE}\n{FORMULAS}", "b": CODE}
    site.run("import", "study", write(site.folder / "pairs.jsonl", [pair]))
    site.run("invite", "study")
    site.serve()
    page.goto(site.run("login-link"))
    for width, color_scheme in ((1280, "light"), (390, "dark")):
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=color_scheme)
        page.goto(f"{site.url}/studies/study/annotators/preview/?step=Item+1")
        page.screenshot(path=tmp_path / f"{width}.png", full_page=True)
        assert page.locator(".prose td").count() == 14
        assert page.evaluate(FIND_BROKEN_WORDS) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width

        code_block = page.locator(".prose pre")
        assert code_block.evaluate("block => block.scrollWidth > block.clientWidth")
        keyword = code_block.get_by_text("def", exact=True).bounding_box()
        comment = code_block.locator(".syntax-comment").bounding_box()
        assert keyword["x"] < comment["x"] and keyword["y"] == comment["y"]
        assert keyword["x"] - code_block.bounding_box()["x"] < 30
        assert page.locator(".prose ul").evaluate("list => list.matches(':dir(rtl)')")
        assert Axe().run(page).response["violations"] == []
