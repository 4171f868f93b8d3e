"""Markdown rules that render code: left to right in any text, and with syntax highlighting."""

import re
import time
from collections.abc import Sequence
from functools import cache
from html import escape
from itertools import batched, groupby
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments import token as token_types
from pygments.lexer import Lexer
from pygments.lexers import get_all_lexers, get_lexer_by_name

# Per text. Some lexers take quadratic time on odd input; code past a limit is not highlighted.
MAX_HIGHLIGHTED_CHARACTERS = 30_000
MAX_HIGHLIGHT_CPU_SECONDS = 1.0

# Only widely used lexers read users' text; the others' regular expressions are less well tested.
LANGUAGES = frozenset(
    {
        *("bash", "c", "cpp", "csharp", "css", "dart", "docker", "go", "haskell", "html", "ini"),
        *("java", "javascript", "json", "jsx", "julia", "kotlin", "lua", "matlab", "perl", "php"),
        *("powershell", "pycon", "python", "ruby", "rust", "scala", "splus", "sql", "swift"),
        *("toml", "tsx", "typescript", "xml", "yaml"),
    }
)
_LANGUAGE_BY_ALIAS = {
    alias: aliases[0]
    for _, aliases, _, _ in get_all_lexers(plugins=False)
    if aliases and aliases[0] in LANGUAGES
    for alias in aliases
} | {"yml": "yaml"}

# Lexer errors have no class: marking them would tell an annotator which response to prefer.
_CSS_CLASSES = {
    token_types.Comment.Preproc: "syntax-keyword",
    token_types.Comment.PreprocFile: "syntax-string",
    token_types.Comment: "syntax-comment",
    token_types.Keyword: "syntax-keyword",
    token_types.Operator.Word: "syntax-keyword",
    token_types.Name.Tag: "syntax-keyword",
    token_types.String: "syntax-string",
    token_types.Number: "syntax-number",
    token_types.Name.Function: "syntax-name",
    token_types.Name.Class: "syntax-name",
    token_types.Name.Builtin: "syntax-name",
    token_types.Name.Attribute: "syntax-name",
}


@cache
def _get_lexer(language: str) -> Lexer:
    # With `startinline`, PHP is highlighted without an opening tag. Other lexers ignore it.
    return get_lexer_by_name(language, startinline=True)


@cache
def _get_css_class(token_type: Any) -> str:
    return next((name for parent, name in _CSS_CLASSES.items() if token_type in parent), "")


def _highlight(source: str, language: str, deadline: float) -> str:
    """Return `source` as HTML whose text is exactly `source`.

    It has no highlighting if `time.thread_time()` passes `deadline` first.
    """
    tokens: list[tuple[int, Any, str]] = []
    for batch in batched(_get_lexer(language).get_tokens_unprocessed(source), 32, strict=False):
        if time.thread_time() > deadline:
            return escape(source)
        tokens += batch
    runs = [
        (css_class, "".join(text for _, _, text in group))
        for css_class, group in groupby(tokens, lambda token: _get_css_class(token[1]))
    ]
    if "".join(text for _, text in runs) != source:
        return escape(source)
    return "".join(
        f'<span class="{css_class}">{escape(text)}</span>' if css_class else escape(text)
        for css_class, text in runs
    )


def _render_code_block(
    renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any
) -> str:
    source, info = tokens[index].content, tokens[index].info.strip()
    language = _LANGUAGE_BY_ALIAS.get(info.lower().partition(" ")[0])
    html = escape(source)
    if language:
        env["highlighted_characters"] = env.get("highlighted_characters", 0) + len(source)
        if env["highlighted_characters"] <= MAX_HIGHLIGHTED_CHARACTERS:
            env.setdefault("highlight_deadline", time.thread_time() + MAX_HIGHLIGHT_CPU_SECONDS)
            html = _highlight(source, language, env["highlight_deadline"])
    # Anything after the fence that is not a language's name is part of the response.
    is_language_name = re.fullmatch(r"[\w+#-]*", info) and source
    caption = f"<p>{escape(info)}</p>" if info and not is_language_name else ""
    return f'{caption}<pre dir="ltr" tabindex="0"><code>{html}</code></pre>\n'


def _render_inline_code(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    return f'<code dir="ltr">{escape(tokens[index].content)}</code>'


def install_code_rules(parser: MarkdownIt) -> None:
    parser.add_render_rule("fence", _render_code_block)
    parser.add_render_rule("code_block", _render_code_block)
    parser.add_render_rule("code_inline", _render_inline_code)
