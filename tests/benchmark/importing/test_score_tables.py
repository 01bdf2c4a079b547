import csv
import gzip
import io
import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmark.importing import files
from benchmark.importing.drafts import Findings
from benchmark.importing.score_table import read_score_table

HEADER = "agent,env,seed,step,return\n"
ROWS = [
    "NA,Pendulum-v1,0,10000,-1250.5\n",
    "NA,Pendulum-v1,0,20000,-180.25\n",
    "NA,Pendulum-v1,1,20000,0.125\n",
]
CLEAN = HEADER + "".join(ROWS)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def scores(runs):
    return [(run.agent, run.env, run.seed, run.steps, run.returns) for run in runs]


AS_SAVED = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "semicolons and decimal commas": GERMAN,
    "points between thousands": GERMAN.replace("0000", "0.000").replace("1250", "1.250"),
    "commas between thousands": CLEAN.replace("20000", '"20,000"').replace("-1250.5", '"-1,250.5"'),
    "spaces between thousands": GERMAN.replace("0000", "0\u202f000"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , ").replace("NA ", "NA\xa0", 1),
    "order and case": "".join(
        ",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.replace(HEADER, HEADER.upper()).split()
    ),
    "rows in another order": HEADER + "".join(ROWS[::-1]),
    "other column names": "Algorithm,Env ID,Seed,Timesteps,Mean reward\n" + "".join(ROWS),
    "empty rows": "\n" + HEADER + ",,,,\n" + "\n  \n".join(ROWS) + "\n\n",
    "title": 'sep=;\nScores, "by step and return\n;;;;\n' + GERMAN,
    "comment": CLEAN + "# written by train.py\n",
    "index column": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.split())),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "files joined": HEADER + ROWS[0] + HEADER + ROWS[1] + ROWS[2],
    "formatted numbers": CLEAN.replace(",0,", ",0.0,").replace("20000", "2E+04").replace(",-", ",\u2212"),
}


@pytest.mark.parametrize("text", AS_SAVED.values(), ids=AS_SAVED)
def test_a_file_as_people_save_it_gives_the_clean_files_result(text, importer):
    assert scores(importer({"scores.CSV": text})) == [
        ("NA", "Pendulum-v1", "0", [10000, 20000], [-1250.5, -180.25]),
        ("NA", "Pendulum-v1", "1", [20000], [0.125]),
    ]


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.floats(-1e15, 1e15), min_size=1, max_size=5), st.sampled_from(",;\t"), st.sampled_from(".,")
)
def test_a_number_is_read_exactly_or_refused_as_ambiguous(returns, separator, mark):
    stream = io.StringIO()
    rows = [[step, repr(value).replace(".", mark)] for step, value in enumerate(returns)]
    csv.writer(stream, delimiter=separator).writerows([["step", "return"], *rows])
    try:
        (draft,) = read_score_table(Path("a.csv"), stream.getvalue(), "evaluation", None, Findings())
    except ValueError as error:
        assert "--decimal" in str(error)
        (draft,) = read_score_table(Path("a.csv"), stream.getvalue(), "evaluation", mark, Findings())
    assert draft.returns == returns


def test_an_ambiguous_number_needs_its_mark(importer):
    file = {"a.csv": "agent;env;seed;step;return\na;e;0;5;1.234\n"}
    assert "a.csv, line 2: the file does not show whether '1.234'" in importer.refusal(file)
    assert importer(file, "--decimal", "comma")[0].returns == [1234]
    assert importer(file, "--decimal", "point", "--replace")[0].returns == [1.234]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + ROWS[1], "a.csv, line 5: a duplicate of line 3"),
        (
            "env,seed,step,return\ne,0,1,2\ne,0,1,3\n",
            "env, seed, step (to part them, fill a column 'agent' or",
        ),
        (HEADER + "sac,e,0,1,2\nSAC,e,1,1,3\n", "line 3: the agent 'SAC' is 'sac' at a.csv, line 2"),
        (HEADER + "a,maze,0,1,2\na,Maze.,1,1,3\n", "line 3: the env 'Maze.' is 'maze' at a.csv, line 2"),
        (
            "Title\n\n" + CLEAN.replace("-180.25", "NaN"),
            "a.csv, line 5: the return is nan, which is not finite",
        ),
        (CLEAN.replace("0.125", "-inf"), "line 4: the return is -inf"),
        (CLEAN.replace("0.125", "1e999"), "line 4: the return is inf"),
        (CLEAN.replace("0.125", "1e200"), "line 4: the return must be a number within"),
        (
            CLEAN.replace("0.125", "#DIV/0!"),
            "line 4: the return must be a number within ±1e15, not '#DIV/0!'",
        ),
        (CLEAN.replace("0.125", ""), "line 4: the return is missing"),
        (CLEAN.replace("10000", "-1"), "line 2: the step must be a whole number"),
        (CLEAN[:-12], "line 4: the row has 4 of 5 cells, as if the file were cut short"),
        (CLEAN + '"NA', "line 5: the row is cut short"),
        (CLEAN.replace("0.125", "0,125"), "line 4: the row has more than 5 cells"),
        (GERMAN.replace("0,125", "0.125"), "line 4: the return must be a number"),
        (CLEAN + "Total,,,50000,-1430\n", "line 5: the env is empty"),
        (CLEAN.replace("NA", "\x1b[31m"), "printable"),
        (CLEAN.replace("return", "loss"), "no header with 'return'"),
        (CLEAN.replace("seed", "return"), "line 1: the columns 'return' and 'return'"),
        (CLEAN.replace("seed", "note").replace(ROWS[2], ""), "a.csv does not name the seed; give --seed"),
        (
            "agent,env,seed,step,return,noise_dims\na,Noisy-Pendulum-v1,0,1,2,-5\n",
            "line 2: noise_dims must be",
        ),
        (CLEAN.replace("NA", "é").encode("cp1252"), "line 2: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (HEADER, "holds no scores"),
        ("", "is empty"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_fault_is_named_and_nothing_is_imported(content, message, importer):
    assert message in importer.refusal({"good.csv": HEADER + "good,e,0,1,2\n", "a.csv": content})
    assert not importer.folder.exists()


def test_several_faults_are_shown_at_once_but_not_all(importer):
    lines = importer.refusal(
        {"a.csv": HEADER + "".join(f"a,e,0,{step},nan\n" for step in range(1000))}
    ).splitlines()
    assert "line 11" in lines[9] and len(lines) == 12


def test_a_file_that_may_end_inside_a_number_gets_a_note(importer):
    importer({"a.csv": CLEAN[:-2]})
    assert "a.csv, line 4: the file ends without a line break" in importer.messages


def test_scores_that_are_not_finite_are_dropped_only_on_request(importer):
    assert importer({"a.csv": CLEAN.replace("-1250.5", "nan")}, "--drop-non-finite")[0].steps == [20000]
    assert "a.csv, line 2" in importer.messages


def test_importing_again_changes_nothing_and_other_scores_need_replace(importer):
    first = importer({"a.csv": CLEAN})
    assert importer({"copy.csv": GERMAN}) == first
    changed = {"b.csv": HEADER + "new,e,0,1,2\n" + ROWS[2].replace("0.125", "7")}
    assert "already holds other scores for seed 1 of NA on Pendulum-v1" in importer.refusal(changed)
    assert "copy.csv, line 2: a duplicate of a.csv, line 2" in importer.refusal(["a.csv", "copy.csv"])
    assert [run.returns for run in importer(changed, "--replace")] == [first[0].returns, [7], [2]]


def test_a_full_disk_leaves_no_part_of_an_import(importer, monkeypatch):
    write_text, written = Path.write_text, []

    def fill_up(path, *arguments, **keywords):
        if written:
            raise OSError(28, "No space left on device", str(path))
        written.append(write_text(path, *arguments, **keywords))

    monkeypatch.setattr(Path, "write_text", fill_up)
    assert "No space left" in importer.refusal({"a.csv": CLEAN})


def test_flags_rename_but_never_merge(importer):
    assert {run.agent for run in importer({"a.csv": CLEAN}, "--agent", "mine")} == {"mine"}
    assert "--seed would merge" in importer.refusal(["a.csv"], "--seed", "3")


@pytest.mark.parametrize(
    ("name", "task", "dims", "trigger"),
    [
        ("Pendulum-v1", "Pendulum-v1", 0, "always"),
        ("distractor_envs:Noisy-Pendulum-v1", "Pendulum-v1", 5, "always"),
        ("noisytv-walker-walk-v0", "walker-walk-v0", 5, "action"),
        ("dmc_cup_catch", "ball_in_cup-catch-v0", 0, "always"),
        ("dm_control/cartpole-swingup_sparse-v0", "cartpole-swingup_sparse-v0", 0, "always"),
        ("LunarLanderContinuous-v2", "LunarLanderContinuous-v2", 0, "always"),
        ("../../Hopper-v4", "../../Hopper-v4", 0, "always"),
    ],
)
def test_other_projects_names_for_our_tasks(name, task, dims, trigger, importer):
    (run,) = importer({"a.csv": f"{HEADER}a,{name},0,1,2\n"})
    assert (run.env, run.options["noise_dims"], run.options["noise_trigger"]) == (task, dims, trigger)


def test_options_describe_the_env(importer):
    assert importer({"a.csv": CLEAN}, "--option", "noise_dims=20")[0].options["noise_dims"] == 20
    assert "Did you mean 'noise_dims'" in importer.refusal(["a.csv"], "--option", "noise_dim=20")


def test_files_past_the_limit_are_refused_unread(importer):
    (importer.root / "huge.csv").touch()
    os.truncate(importer.root / "huge.csv", files.MAX_BYTES + 1)
    bomb = gzip.compress(bytes(1_000_000)) * 5000
    for file in (["huge.csv"], {"bomb.csv.gz": bomb}, {"bomb.json.gz": bomb}):
        assert "more than 100 MB unpacked" in importer.refusal(file)
