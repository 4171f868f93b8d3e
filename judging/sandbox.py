"""Prompt templates, which can place their variables and do nothing else."""

from functools import lru_cache

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from studies.errors import Refusal

MAX_TEMPLATE, MAX_PLACES = 100_000, 200
VARIABLES = (
    *("prompt", "first", "second", "response", "criterion", "preference", "reference"),
    *("question", "guideline", "instructions", "reply_instruction", "fence"),
)

_jinja = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True)
# With no loops, calls or arithmetic, a template can reach nothing and always ends.
_ALLOWED = (
    *(nodes.Output, nodes.TemplateData, nodes.Name, nodes.Const, nodes.If, nodes.CondExpr),
    *(nodes.Not, nodes.And, nodes.Or),
)
_FILTERS = ("trim", "lower", "upper", "length", "tojson")


@lru_cache(maxsize=64)
def variables_in(source: str) -> frozenset[str]:
    """Refuses a template that does more than it may."""
    if len(source) > MAX_TEMPLATE:
        raise Refusal(f"A prompt template has at most {MAX_TEMPLATE:,} characters.")
    try:
        found = list(_jinja.parse(source).find_all(nodes.Node))
        for node in found:
            _check_node(node)
        _jinja.compile(source)
    except TemplateSyntaxError as error:
        raise Refusal(f"The prompt template, line {error.lineno}: {error.message}") from None
    except RecursionError, SyntaxError:
        raise Refusal("The prompt template is nested too deeply.") from None
    names = [node.name for node in found if isinstance(node, nodes.Name)]
    if len(names) > MAX_PLACES:
        raise Refusal(f"A prompt template uses its variables at most {MAX_PLACES} times.")
    return frozenset(names)


def _check_node(node: nodes.Node) -> None:
    where = f"The prompt template, line {node.lineno}"
    if isinstance(node, nodes.Name) and node.name not in VARIABLES:
        raise Refusal(f"{where}: there is no {node.name!r}. It can use {', '.join(VARIABLES)}.")
    filters = (
        isinstance(node, nodes.Filter)
        and node.name in _FILTERS
        and isinstance(node.node, nodes.Name)
        and not (node.args or node.kwargs or node.dyn_args or node.dyn_kwargs)
    )
    if not filters and not isinstance(node, _ALLOWED):
        raise Refusal(
            f"{where}: only {{{{ name }}}}, {{% if name %}} and one of the filters "
            f"{', '.join(_FILTERS)} on a name are allowed."
        )


@lru_cache(maxsize=64)
def compiled(source: str) -> Template:
    # Checked here as well as on saving, since a template can also arrive in an archive.
    variables_in(source)
    return _jinja.from_string(source)
