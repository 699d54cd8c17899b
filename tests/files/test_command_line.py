"""What every command shares: repeated options, the names of outputs, and the console."""

import io
import sys

import pytest
from typer.main import get_command

from tubefit.cli.app import COMMANDS, build, main


@pytest.fixture
def data(tmp_path):
    rows = "".join(f"{n},{n % 3},{n % 5}\n" for n in range(20))
    (tmp_path / "data.csv").write_text("x,y1,τιμή\n" + rows, encoding="utf-8")
    return tmp_path / "data.csv"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_that_takes_one_value_refuses_two(cli, command):
    options = get_command(build((command,))).commands[command].params
    single = [o for o in options if o.opts[0][0] == "-" and not (o.multiple or o.is_flag)]
    assert single
    for option in single:
        result = cli(command, option.opts[-1], "1", f"{option.opts[0]}=2")
        assert result.status == 2
        assert result.err == f"error: {option.opts[0]} takes one value, but was given 2\n"


def test_opposite_flags_are_refused_but_lists_and_plain_flags_may_repeat(cli, data):
    assert "--scale/--no-scale takes one value" in cli("fit", data, "--scale", "--no-scale").err
    repeats = "--nominal", "x", "--nominal", "y1", "--json", "--json"
    assert cli("fit", data, "--model", "lssvr", *repeats).status == 0


@pytest.mark.parametrize("name", ["out.xlsx", "out.JSON", "out.csv.gz"])
def test_an_output_named_as_another_format_is_refused(cli, data, tmp_path, name):
    cli("fit", data, "--model", "lssvr", "-o", tmp_path / "model.v2")
    result = cli("predict", tmp_path / "model.v2", data, "-o", tmp_path / name)
    assert (result.status, (tmp_path / name).exists()) == (2, False)
    assert "-o writes a .csv file" in result.err
    assert cli("predict", tmp_path / "model.v2", data, "-o", tmp_path / "out.txt").status == 0


def test_a_name_that_the_console_cannot_show_is_escaped(data, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    with pytest.raises(SystemExit) as stopped:
        main(["fit", str(data), "--model", "lssvr"])
    assert not stopped.value.code
    assert rb"\u03c4\u03b9\u03bc\u03ae" in sys.stdout.buffer.getvalue()
