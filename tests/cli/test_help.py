import re

import pytest
import typer
from typer.testing import CliRunner

from rtgaze.cli.main import app


def commands_of(group, *words):
    for name, command in group.commands.items():
        yield from commands_of(command, *words, name) if hasattr(command, "commands") else [((*words, name), command)]


COMMANDS = dict(commands_of(typer.main.get_command(app)))


def help_of(*words):
    result = CliRunner().invoke(app, [*words, "--help"])
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_help_explains_every_option_in_short_groups_and_names_no_python_type(words):
    text, command = help_of(*words), COMMANDS[words]
    assert not re.search(r"<\w+[\w |]*>|\b(TEXT|INTEGER|FLOAT|None)\b|x[<>]=|[{}]", text)
    for parameter in command.params:
        assert parameter.hidden or parameter.help.endswith("."), parameter.name
        if parameter.param_type_name == "option":
            assert (f"\n  {parameter.opts[0]} " in text) != parameter.hidden
    assert max(map(len, command.groups().values())) <= 8


def test_help_gives_choices_and_defaults_in_words():
    text = " ".join(help_of("record").split())
    assert "record OUT [OPTIONS]" in text
    assert "The camera: --source SOURCE" in text
    assert "Choose from geometric and polynomial. The default is geometric." in text
