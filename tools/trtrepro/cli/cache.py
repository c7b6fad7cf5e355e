"""`trtrepro cache`: lists and prunes stored models, the environments of recipes, and logs."""

from typing import TYPE_CHECKING, Annotated

import typer

from trtrepro.cli import options

if TYPE_CHECKING:
    from trtrepro.models.cache import Item

FORMAT = 1
DEFAULT_DAYS = 30
_WHAT_WIDTH = 90

group = typer.Typer(rich_markup_mode=None)


@group.callback(invoke_without_command=True)
def show(context: typer.Context, json: options.Json = False) -> None:
    """List stored models, the environments of recipes, and logs."""
    if context.invoked_subcommand:
        return
    from trtrepro.models.cache import list_items
    from trtrepro.system.home import home

    items = list_items()
    if json:
        _print_json(home=str(home()), items=items)
    elif items:
        _print_table(items)
        print(f"{_total(items)} in {home()}. `trtrepro cache prune` removes what has not been used lately.")
    else:
        print(f"Nothing is stored in {home()}.")


@group.command()
def prune(
    older_than: Annotated[
        float | None,
        typer.Option(min=0, metavar="DAYS", help=f"Remove what has been unused this long. Default: {DEFAULT_DAYS}."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Remove everything that is not in use.")] = False,
    json: options.Json = False,
) -> None:
    """Remove old models, environments and logs. Toolchains stay, as does whatever a running run has used."""
    from trtrepro.core.errors import InputError
    from trtrepro.models import cache

    if everything and older_than is not None:
        raise InputError("give either --all or --older-than")
    days = 0 if everything else DEFAULT_DAYS if older_than is None else older_than
    removed, in_use = cache.prune(days)
    if json:
        _print_json(removed=removed, in_use=in_use)
        return
    print(
        f"Removed {_total(removed)}." + (f" What was used in the last {days:g} days stays; see --all." if days else "")
    )
    if in_use:
        print(f"Kept {_total(in_use)} that a running trtrepro may need; prune again when it has ended.")


def _print_json(**fields: object) -> None:
    import msgspec

    print(msgspec.json.encode({"format": FORMAT, **fields}).decode())


def _print_table(items: "list[Item]") -> None:
    from datetime import datetime
    from textwrap import shorten

    from trtrepro.models.cache import CONVERTED_TEXT

    rows: dict[str, list[Item]] = {}
    for item in sorted(items, key=lambda item: -item.bytes):
        # There can be thousands of these.
        shared = "logs of runs and exports" if item.kind == "log" else item.what if item.what == CONVERTED_TEXT else ""
        rows.setdefault(shared or item.path, []).append(item)
    print(f"{'KIND':<13}{'SIZE':>9}  {'LAST USED':<18}WHAT")
    for key, row in rows.items():
        used = datetime.fromtimestamp(max(item.last_used for item in row))
        what = row[0].what if key == row[0].path else f"{key} ({len(row)})"
        what = shorten(what, _WHAT_WIDTH) if row[0].kind == "environment" else what
        print(f"{row[0].kind:<13}{_size(row):>9}  {used:%Y-%m-%d %H:%M}  {what}")


def _size(items: "list[Item]") -> str:
    from rich.filesize import decimal

    return decimal(sum(item.bytes for item in items))


def _total(items: "list[Item]") -> str:
    return f"{len(items)} item{'' if len(items) == 1 else 's'} ({_size(items)})"
