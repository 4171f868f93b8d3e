"""Commands that manage researchers' accounts and credentials."""

from typing import Annotated

import typer

from jurybox.commands.terminal import say, start
lazy from studies.accounts import create_user, find_user, get_user, make_sign_in_link, make_token
lazy from studies.administration import describe_account, update_account
lazy from studies.models import User

app = typer.Typer()
user_app = typer.Typer(
    help="List, disable and enable accounts, and appoint administrators.", no_args_is_help=True
)
app.add_typer(user_app, name="user")
Username = Annotated[str, typer.Argument(metavar="USER")]


@app.command()
def login_link(
    user: Annotated[str | None, typer.Argument(help="The administrator unless told.")] = None,
    new: Annotated[bool, typer.Option("--new", help="Make this user first.")] = False,
) -> None:
    """Print a link that signs someone in once. The first one makes the administrator."""
    start()
    if new and user:
        find_user()
        create_user(user)
    print(make_sign_in_link(find_user(user)))


@app.command()
def token(
    user: Annotated[str | None, typer.Option(help="The administrator unless told.")] = None,
) -> None:
    """Print a new API token."""
    start()
    print(make_token(find_user(user), "from the command line")[1])


@user_app.command("list")
def list_users() -> None:
    """Print each account's name, kind and status, separated by tabs."""
    start()
    for user in User.objects.order_by("id"):
        kind = "administrator" if user.is_superuser else "researcher"
        print(user.username, kind, "enabled" if user.is_active else "disabled", sep="\t")


def _update_user(username: str, **flags: bool) -> None:
    start()
    say(describe_account(update_account(get_user(username), changed_by=None, **flags)))


@user_app.command("disable")
def disable_user(username: Username) -> None:
    """Sign someone out, and stop their password, tokens and links from working."""
    _update_user(username, active=False)


@user_app.command("enable")
def enable_user(username: Username) -> None:
    """Let a disabled account use its password and tokens again."""
    _update_user(username, active=True)


@user_app.command("promote")
def promote_user(username: Username) -> None:
    """Make someone an administrator."""
    _update_user(username, administrator=True)


@user_app.command("demote")
def demote_user(username: Username) -> None:
    """Make an administrator an ordinary researcher."""
    _update_user(username, administrator=False)
