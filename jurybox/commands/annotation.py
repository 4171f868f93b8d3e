"""Commands about annotators."""

from typing import Annotated, Literal

import typer

from jurybox.commands.terminal import StudySlug, open_study, say
lazy from annotation import invitations, joining, planning, platforms
lazy from annotation.desk import Desk
lazy from annotation.schemas import InvitationValues
lazy from studies.plurals import format_count
lazy from studies.schemas import checked

app = typer.Typer()


@app.command()
def invite(
    slug: StudySlug,
    per_item: Annotated[int | None, typer.Option(help="People for each item; 3 at first.")] = None,
    quota: Annotated[
        int | None, typer.Option(help="Items for each person; 40 at first, 0 for no limit.")
    ] = None,
    entry: Annotated[
        Literal["open", "prolific", "connect", "personal"] | None,
        typer.Option(help="Where people come from."),
    ] = None,
    completed: Annotated[
        str | None, typer.Option(metavar="CODE", help="The completion code or address.")
    ] = None,
    anonymous: Annotated[
        bool | None,
        typer.Option(
            "--anonymous/--identify",
            help="Whether people on an open link skip giving a name; they give one at first.",
        ),
    ] = None,
    person: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Print a personal link instead.")
    ] = None,
    pause: Annotated[bool, typer.Option("--pause", help="Hand out no more items.")] = False,
) -> None:
    """Open a study to annotators, and print the link to give them."""
    study = open_study(slug)
    if pause:
        invitations.pause(study)
        say("Paused. Invite again to go on.")
        return
    if person:
        # The quota is theirs alone, and a study that is paused stays so.
        invitation = invitations.invitation_of(study)
        if invitation._state.adding:
            invitation = invitations.invite(study, per_item)
        own = checked(InvitationValues(), {} if quota is None else {"quota": quota})
        print("\n".join(one.url for one in joining.personal_links(invitation, person, **own)))
        return
    given = {
        "per_item": per_item,
        "quota": quota,
        "entry": entry,
        "completed": completed,
        "anonymous": anonymous,
    }
    values = checked(
        InvitationValues(), {name: one for name, one in given.items() if one is not None}
    )
    invitation = invitations.invite(study, **values)
    plan = planning.plan(Desk(invitation))
    say(
        f"People per item: {invitation.per_item}, on top of any imported labels. "
        f"Filling {format_count(plan.seats_left, 'seat')} takes "
        f"{format_count(plan.places, 'annotator')}, for up to "
        f"{format_count(plan.items_each, 'item')} and about "
        f"{format_count(plan.minutes, 'minute')} each."
    )
    print(platforms.entry_url(invitation))
