"""Commands that set up connections and judges."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from jurybox.commands import terminal
from jurybox.commands.terminal import StudySlug, given, open_study, say
from studies.errors import Refusal
lazy from judging import connections, judges, runs, schemas
lazy from judging.judges import latest_judges
lazy from judging.results import read_again
lazy from judging.schemas import ConnectionValues
lazy from studies.importing.options import assignments
lazy from studies.schemas import checked

app = typer.Typer()
judge = typer.Typer(help="Add LLM judges and run them.", no_args_is_help=True)
app.add_typer(judge, name="judge")
Price = Annotated[float | None, typer.Option(metavar="USD", help="Per million tokens.")]


@app.command()
def connect(
    name: str,
    url: Annotated[
        str | None, typer.Option(metavar="BASE_URL", help="For openai, it usually ends in /v1.")
    ] = None,
    protocol: Annotated[
        str | None, typer.Option(help="openai, anthropic or ollama; openai at first.")
    ] = None,
    key_env: Annotated[
        str | None, typer.Option(metavar="VAR", help="The environment variable that holds the key.")
    ] = None,
    key_stdin: Annotated[
        bool, typer.Option("--key-stdin", help="Read a key, and store it encrypted.")
    ] = False,
    api_version: Annotated[str | None, typer.Option(help="Anthropic's.")] = None,
    token_limit_field: Annotated[
        Literal["max_tokens", "max_completion_tokens", "auto"] | None,
        typer.Option(help="For openai: how a token limit is sent. auto goes by the host name."),
    ] = None,
    rename: Annotated[str | None, typer.Option(metavar="NEW_NAME", help="Rename it.")] = None,
    at_once: Annotated[int | None, typer.Option(help="Most calls at once.")] = None,
    per_minute: Annotated[int | None, typer.Option(help="Most calls a minute.")] = None,
    cap: Annotated[float | None, typer.Option(metavar="USD", help="On all its spending.")] = None,
    test: Annotated[bool, typer.Option("--test", help="List its models.")] = False,
) -> None:
    """Tell Jurybox where a model server is."""
    values = given(locals(), but=("key_stdin", "test", "rename"))
    if token_limit_field == "auto":
        values["token_limit_field"] = ""
    terminal.start()
    key = sys.stdin.readline().strip() if key_stdin else ""
    values = checked(ConnectionValues(), values | {"key": key})
    if rename is None:
        connection = connections.connect(**values)
    else:
        connection = connections.find_connection(name)
        connection = connections.update_connection(connection, **values | {"name": rename})
    say(f"Saved the connection {connection.name}.")
    if test:
        print("\n".join(connections.list_models(connection)))


@judge.command()
def add(
    slug: StudySlug,
    name: str,
    connection: Annotated[
        str | None, typer.Option(help="A name given to `jurybox connect`.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="As the server names it.")] = None,
    mode: Annotated[
        Literal["pairwise", "score", "grade", "generate"] | None,
        typer.Option(help="pairwise, if the study has pairs."),
    ] = None,
    style: Annotated[
        Literal["bare", "guideline", "rubric"] | None, typer.Option(help="A built-in prompt.")
    ] = None,
    ladder: Annotated[
        bool, typer.Option("--ladder", help="One judge for each built-in prompt.")
    ] = False,
    prompt: Annotated[Path | None, typer.Option(metavar="FILE", help="Your own template.")] = None,
    reply_format: Annotated[
        str | None, typer.Option(help="json, brackets, output, number, score or word.")
    ] = None,
    together: Annotated[bool, typer.Option("--together", help="All criteria in one call.")] = False,
    references: Annotated[bool, typer.Option(help="Show the reference answers.")] = True,
    ask_again: Annotated[
        bool, typer.Option("--ask-again", help="Once, after an unclear reply.")
    ] = False,
    top_score: Annotated[int | None, typer.Option(help="10 unless told.")] = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    parameter: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Such as seed=1.")
    ] = None,
    price_in: Price = None,
    price_out: Price = None,
    rule: Annotated[
        str | None, typer.Option(help="exact, contains, longer or random; needs no model.")
    ] = None,
    members: Annotated[
        list[str] | None, typer.Option("--member", metavar="JUDGE", help="Of a panel.")
    ] = None,
    show: Annotated[
        bool, typer.Option("--show", help="Only print its prompt for a real item.")
    ] = False,
) -> None:
    """Add a judge to a study, or a new version of one."""
    values: dict[str, Any] = given(locals(), but=("slug", "prompt", "parameter", "ladder", "show"))
    study = open_study(slug)
    values["template"] = terminal.read_text(prompt) if prompt else ""
    if prompt and not values["template"]:
        raise Refusal(f"{prompt} is empty.")
    values["parameters"] = schemas.typed(dict(assignments(parameter, "--parameter NAME=VALUE")))
    values = checked(schemas.JudgeValues(), values)
    if show:
        print(
            terminal.harmless(
                runs.show_prompt(judges.draft(study, name, schemas.spec_from(values)))
            )
        )
        return
    for saved in schemas.save_judges(study, values | {"ladder": ladder}):
        say(f"Saved {saved.title}.")
        if saved.version > 1 and saved.connection and not saved.runs.exists():
            say("It is a new version, so its first run asks, and pays for, everything again.")


@judge.command()
def reread(
    slug: StudySlug,
    name: str,
    reply_format: Annotated[str, typer.Option(help="Another than it was asked in.")] = "",
) -> None:
    """Read a judge's stored replies again, at no cost."""
    study = open_study(slug)
    before, now = read_again(latest_judges(study, [name])[0], reply_format)
    print(f"Replies with no clear verdict: {before:,} before, {now:,} now.")
