"""What `--help` shows: a command's options in groups, and in a user's words in place of Python's types."""

import inspect
from typing import Any, Literal, get_args, get_origin

from typer import Option
from typer.core import TyperCommand


def option(group: str, metavar: str | None, text: str, *flags: str, **limits: Any) -> Any:
    """Return a Typer option that `--help` lists under the heading `group`, with `metavar` standing for its value."""
    # Within `Annotated`, Typer takes the first positional argument for a flag.
    return Option(*flags, metavar=metavar, help=text, rich_help_panel=group, **limits)


def choices_in(annotation: Any) -> list[str]:
    """Return the values of every `Literal` within a type."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in choices_in(part)]


class GroupedCommand(TyperCommand):
    """A command whose help is plain text. Typer groups options only when it draws with Rich, which is slow to load."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*(name for name, _ in self.groups().get("Arguments", ())), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for heading, rows in self.groups().items():
            with formatter.section(heading):
                formatter.write_dl(rows)

    def groups(self) -> dict[str, list[tuple[str, str]]]:
        """Return each heading's arguments or options, as pairs of what to type and what it does."""
        groups: dict[str, list[tuple[str, str]]] = {}
        declared = inspect.signature(self.callback).parameters  # type: ignore[arg-type]
        parameter: Any
        for parameter in self.params:
            value = parameter.metavar or parameter.name.upper()
            if parameter.param_type_name == "argument":
                value += "..." * (parameter.nargs == -1)
                row = value if parameter.required else f"[{value}]", parameter.help or ""
                groups.setdefault("Arguments", []).append(row)
            elif not parameter.hidden:
                choices = choices_in(declared[parameter.name].annotation)
                groups.setdefault(parameter.rich_help_panel or "Options", []).append(_row(parameter, value, choices))
        return groups


def _row(parameter: Any, value: str, choices: list[str]) -> tuple[str, str]:
    flags, text = " / ".join([*parameter.opts, *parameter.secondary_opts]), parameter.help or ""
    if parameter.is_flag:
        return flags, text
    if choices:
        text += f" Choose from {', '.join(choices[:-1])} and {choices[-1]}."
    if parameter.default is not None and "default" not in text:
        text += f" The default is {parameter.default}."
    return f"{flags} {value}", text
