"""A setup's command is made to act on a copy of its folder, or is refused."""

import pytest

from gwcv.errors import InputError
from gwcv.site.pest.commands import in_a_copy


@pytest.fixture
def home(tmp_path):
    (home := tmp_path / "setup").joinpath("run").mkdir(parents=True)
    # A file of one name lies both in the folder and above it.
    for folder in (home, tmp_path):
        (folder / "model.py").touch()
    return home


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("./mf6 > log.txt 2>&1", "./mf6 > log.txt 2>&1"),
        ("./mf6 > /dev/null", "./mf6 > /dev/null"),
        ("{home}/mf6 --in={home}/run/a", "./mf6 --in=./run/a"),
        ("cd run && ../model.py > ../out", "cd run && ./../model.py > ./../out"),
        ("cd {home}/run; {home}/model.py", "cd ./run; ./../model.py"),
        ("cd run; ./mf6; cd ..; ./model.py", "cd run; ./mf6; cd ./..; ./model.py"),
        ("(cd run; ./mf6); ../model.py", "(cd run; ./mf6); {above}/model.py"),
        ('sh -c "{home}/model.py > {home}/out"', 'sh -c "./model.py > ./out"'),
        (f'echo "{"long " * 99}"', f'echo "{"long " * 99}"'),
    ],
)
def test_paths_are_followed_as_the_shell_would(home, command, expected):
    rewritten, outside = in_a_copy(command.format(home=home), home)
    assert rewritten == expected.format(above=home.parent)
    assert (home.parent / "model.py" in outside) == ("{above}" in expected)


@pytest.mark.parametrize(
    "command", ["cd .. && ./mf6", "cd $MODEL; ./mf6", "cd ~/site; ./mf6", "./mf6 > ../out"]
)
def test_a_command_that_would_leave_the_copy_is_refused(home, command):
    with pytest.raises(InputError, match="may lie outside a copy"):
        in_a_copy(command, home)
