"""Users' and models' text on a page."""

import re

from django import template
from django.utils.safestring import SafeString, mark_safe

from studies import markdown

register = template.Library()


@register.filter
def prose(text: str, plain: bool = False) -> SafeString:
    return mark_safe(markdown.as_written(text) if plain else markdown.render(text))


@register.filter
def without_flags(message: object) -> str:
    """An import's advice names the command's options, where a page has controls instead."""
    return re.sub(r" \(--[^()]*\)|; --ties allows one", "", str(message))
