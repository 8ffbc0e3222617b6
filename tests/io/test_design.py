"""From a config's keys for the design to the values that a test takes, or to a message."""

import numpy as np
import pandas as pd
import pytest

from givenz.errors import InputError
from givenz.io.hints import guess_design_columns
from givenz.io.join import select_cases
from givenz.pipeline.project import Project

N = 60
ROW = np.arange(N)
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(N, 2)), columns=["x", "y"]).assign(
    school=ROW // 4,
    arm=list("ABC") * 20,
    day=pd.date_range("2024-01-01", periods=N),
    w=1 + ROW % 5,
    claims=ROW % 3,
    years=0.5 + ROW % 7,
    status=1 + ROW % 2,
)
PLAIN = "response: y, predictor: x"
SURVIVAL = "s: {kind: survival, time: years, event: status, censored: 1}"


def replace_cells(**cells):
    """Return FRAME with these values in its second row."""
    return FRAME.assign(**{k: FRAME[k].where(ROW != 1, value) for k, value in cells.items()})


@pytest.fixture
def load_config(tmp_path):
    def load_config(table="", variables="", test=PLAIN, frame=FRAME):
        frame.to_csv(tmp_path / "d.csv", index=False)
        (tmp_path / "config.yaml").write_text(
            f"tables: {{d: {{path: d.csv, {table}}}}}\n"
            f"variables: {{{variables}}}\ntests: {{t: {{{test}}}}}"
        )
        validated = Project.from_file(tmp_path / "config.yaml").validate()
        validated.raise_problems()
        return validated

    return load_config


def select_values(validated):
    """Return the first test's values, with the design under the engine's keywords."""
    question = validated.hypotheses[0]
    sources = question.specs | question.design_specs
    actual = select_cases({k: validated.variables[s] for k, s in sources.items()}, question.cases)
    return {sources[name].role or name: value for name, value in actual.items()}


def test_design_columns_align_with_complete_cases(load_config):
    validated = load_config(
        "cluster: school, order: day, weights: w",
        test="response: claims, predictor: x, given: [school], exposure: years",
        frame=replace_cells(x=np.nan, w=np.nan),
    )
    actual, expected = select_values(validated), FRAME.drop(1)
    assert set(validated.hypotheses[0].design) == {"cluster", "order", "weights", "exposure"}
    assert list(pd.factorize(actual["cluster"])[0]) == list(expected["school"])
    assert list(actual["order"] - actual["order"][0]) == list(expected.index)
    assert list(actual["weights"]) == list(expected["w"])
    assert list(actual["exposure"]) == list(expected["years"])
    assert len(actual["school"].cat.categories) == 15


def test_rows_of_zero_weight_or_exposure_are_dropped_and_counted(load_config):
    test = "response: claims, predictor: x, exposure: years"
    zero_weight = load_config("weights: w", frame=replace_cells(w=0))
    assert zero_weight.hypotheses[0].cases.dropped == {"w (the weights) is zero": 1}
    zero_years = load_config(test=test, frame=replace_cells(years=0, claims=0))
    assert zero_years.hypotheses[0].cases.dropped == {"years (the exposure) is zero": 1}


@pytest.mark.parametrize(
    ("status", "keys"),
    [
        ([1, 2], "censored: 1"),
        ([0, 1], ""),
        ([False, True], ""),
        (["alive", "dead"], "censored: Alive"),
        ([0, 2, 1, 2], "censored: [0, 1]"),
        ([2, 1, 2, 3], "censored: 2, levels: [1, 2, 3]"),
    ],
)
def test_survival(load_config, status, keys):
    entry = f"s: {{kind: survival, time: years, event: status, {keys}}}"
    frame = FRAME.assign(status=np.resize(status, N))
    actual = select_values(load_config("", entry, "response: s, predictor: x", frame))["s"]
    assert (list(actual.time), list(actual.event)) == (list(FRAME["years"]), [False, True] * 30)


def test_missing_status_code_does_not_apply_to_time(load_config):
    frame = replace_cells(status=9).assign(years=1 + ROW % 9)
    entry = SURVIVAL.replace("}", ", missing: [9]}")
    assert load_config("", entry, "response: s, predictor: x", frame).hypotheses[0].cases.n == N - 1


def test_pattern_skips_the_design_and_survival_times(load_config):
    test = "response: claims, each: '*', exposure: years"
    questions = load_config("cluster: school, order: day, weights: w", SURVIVAL, test).hypotheses
    assert [name for question in questions for name in question.predictor] == ["x", "y", "arm"]


def test_cluster_is_the_remedy_for_a_repeated_id(load_config):
    frame = FRAME.assign(patient=ROW // 2)
    for keys in ("cluster: patient", "cluster: school", "id: patient, cluster: patient"):
        assert len(select_values(load_config(keys, frame=frame))["cluster"]) == N
    with pytest.raises(InputError, match="an id repeats"):
        load_config("cluster: school", frame=FRAME.assign(patient=ROW % 30))


def test_with_visits_a_cluster_groups_subjects(load_config):
    frame = FRAME.assign(id=ROW // 2, t=["before", "after"] * 30)
    visits = "t: {levels: [before, after]}"
    validated = load_config(
        "id: id, time: t, cluster: school", visits + ", y: {at: last}, x: {at: first}", frame=frame
    )
    assert list(validated.tables["d"].times[:2]) == [1, 2]
    assert sorted(select_values(validated)["y"]) == pytest.approx(sorted(FRAME["y"][1::2]))
    assert set(np.unique_counts(select_values(validated)["cluster"]).counts) == {2}
    with pytest.raises(InputError, match="'arm': it varies within a subject"):
        load_config("id: id, time: t, cluster: arm", visits, frame=frame)
    with pytest.raises(InputError, match=r"a time must be a number.*`levels`"):
        load_config("id: id, time: t", frame=frame)


def test_where(load_config):
    where = "where: {arm: [a, B], w: {min: 2, max: 4}, day: {max: 2024-02-19}}"
    validated = load_config(where)
    expected = FRAME.query("arm != 'C' and 2 <= w <= 4 and index < 50")
    assert list(select_values(validated)["y"]) == pytest.approx(list(expected["y"]))
    table = validated.tables["d"]
    assert list(table.dropped.values()) == [20, 16, 24 - len(expected)]
    assert table.spec.model_dump()["where"]["w"] == {"min": "2", "max": "4"}


def test_where_keeps_all_the_visits_of_a_subject(read):
    text = "id,t,age,x\na,,50,\na,1,,1\na,2,,2\nb,,10,\nb,1,,3\n"
    table = read(text, id="id", time="t", where={"age": {"min": "18"}, "t": ["1"]})
    assert list(table.rows) == [2, 3]


def test_where_applies_before_the_duplicate_id_check(read):
    assert len(read("id,wave\na,1\na,2\nb,1\n", id="id", where={"wave": "1"}).subjects) == 2


def test_sampling_weights_as_count_raise_input_error(read):
    text = "a,b,wt\n" + "".join(f"{i % 2},{i % 3},{100 + i}\n" for i in range(20))
    for content in (text, "a,wt\nx,1.5\ny,2\n"):
        with pytest.raises(InputError, match=r"'wt': .*name the column as `weights`"):
            read(content, count="wt")
    assert len(read(text, count="wt", independent_rows=True).rows) == 2190


def test_dependence_candidates(load_config):
    table = load_config(frame=replace_cells(school=np.nan).assign(used=ROW % 12)).tables["d"]
    structure = table.find_dependence_candidates({"x", "y", "used"})
    assert list(structure.groups) == ["school"]
    assert list(structure.groups["school"][:5]) == [0, 15, 0, 0, 1]
    assert list(np.diff(structure.dates["day"])) == [1] * (N - 1)
    frame = FRAME.assign(id=[f"s{99 - i}" for i in ROW])
    by_id = (
        load_config("id: id, cluster: school", frame=frame)
        .tables["d"]
        .find_dependence_candidates(())
    )
    assert (by_id.groups, list(by_id.position)) == ({}, list(ROW[::-1]))


RATE = "response: claims, predictor: x, exposure: years"
TIMED = {"variables": SURVIVAL, "test": "response: s, predictor: x"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"table": "cluster: arm"}, "d.csv, column 'arm': .* in 3 clusters, but a test needs 8"),
        (
            {"table": "cluster: school", "test": "response: y, predictor: school"},
            "can be a control",
        ),
        ({"table": "weights: w", "frame": replace_cells(w=-2)}, "'w': row 3 has '-2'.*negative"),
        (
            {"table": "weights: w", "frame": replace_cells(w=np.nan)},
            "'w': the weight is missing in 1 of",
        ),
        ({"table": "weights: arm"}, "'arm': numbers are needed"),
        ({"table": "weights: w, count: claims"}, "`count` .* has no `weights`"),
        ({"table": "order: w"}, "'w': row 7 has '1'.*no ties.*`cluster`"),
        ({"table": "order: day", "frame": FRAME[:20]}, "`order` needs 30"),
        ({"table": "id: x, time: y, order: day"}, "`order` with `time` is not supported"),
        ({"table": "where: {arm: [A, D]}"}, "'arm': no row has 'D'"),
        ({"table": "where: {w: {mn: 1}}"}, "where: unknown key 'mn'. Did you mean 'min'"),
        ({"table": "where: {w: {min: low}}"}, "'w': a limit in `where` must be a number"),
        ({"table": "where: {day: {min: 2024}}"}, "must be a date"),
        ({"table": "where: {w: {min: 9}}"}, "no row is left"),
        ({"table": "where: w > 1"}, "where: expected columns with values"),
        (
            {"test": RATE, "frame": replace_cells(years=0)},
            "'years': .* zero in 1 of the rows that have events",
        ),
        ({"test": RATE, "frame": replace_cells(years=-0.5)}, "'years': row 3 .*negative"),
        ({"test": RATE, "frame": replace_cells(claims=0.5)}, "'claims': .*the response is a count"),
        ({"test": RATE, "frame": FRAME.assign(claims=1 * (ROW < 3))}, "have 3 events"),
        ({"test": "response: arm, predictor: x, exposure: years"}, "one column of counts"),
        (TIMED | {"frame": replace_cells(years=-0.5)}, "'years': row 3 .*cannot be negative"),
        (TIMED | {"frame": replace_cells(status=3)}, "'status': besides .* has '2', '3'"),
        (TIMED | {"frame": FRAME[:12]}, "'status': the complete rows have 6 events"),
        (TIMED | {"variables": SURVIVAL.replace(", censored: 1", "")}, "not only 0 and 1"),
        (TIMED | {"variables": SURVIVAL.replace("years", "day")}, "not a date"),
        (TIMED | {"variables": "s: {kind: survival, time: years}"}, "needs `time` and `event`"),
        (
            TIMED
            | {"variables": "s: {time: years, event: cens}", "frame": FRAME.assign(cens=ROW % 2)},
            "'cens': by its name or label, 1 could mean",
        ),
        (TIMED | {"test": "response: y, predictor: s"}, "only for a response"),
        (TIMED | {"test": "response: [s, y], predictor: x"}, "cannot be tested jointly"),
        (TIMED | {"test": "response: s, predictor: years"}, "cannot also be the predictor"),
        (TIMED | {"test": "response: s, predictor: x, exposure: w"}, "`exposure` with .* not supp"),
        ({"test": "response: y, predictor: [x, w], negligible: 1"}, "`negligible` with vectors"),
        ({"variables": "arm: {per: 2}"}, "'arm': `per` is for a scalar"),
        ({"variables": "x: {kind: scalar, levels: [a]}"}, "`levels` is only for `kind: category"),
        (
            {"variables": "arm: {reference: D}", "test": "response: y, predictor: arm"}
            | {"frame": replace_cells(arm="D", y=np.nan)},
            "'arm': no complete row has its `reference`",
        ),
    ],
)
def test_invalid_design_raises_input_error(load_config, keys, message):
    with pytest.raises(InputError, match=message):
        load_config(**keys)


@pytest.mark.parametrize(("largest", "hints"), [(90, {}), (9000, {"weights": "weight"})])
def test_weight_hint_requires_a_wide_range(read, largest, hints):
    assert guess_design_columns(read(f"x,weight\n1,50\n2,70\n3,{largest}\n")) == hints
