"""Tests and effects on real tables that were held out from the design of the method."""

from functools import cache

import givenz
from benchmarks.features import RESAMPLES, Feature
from givenz.study.scenarios.real.source import load_table

SMALL = 1_000


def build_study(source, response, predictor, given, **design):
    """A response of two words is a time and an event. A size of 0 stands for all rows."""
    outcome, controls = response.split(), given.split()

    @cache
    def load_complete_rows():
        columns = dict.fromkeys([*outcome, predictor, *controls, *design.values()])
        return load_table(source)[list(columns)].dropna()

    def make_table(n):
        rows = (
            load_complete_rows()
            if design.keys() & {"cluster", "order"}
            else load_complete_rows().sample(frac=1, random_state=0)
        )
        return rows.head(max(n, SMALL) if n else None)

    def run(frame):
        y = givenz.Survival(*(frame[c] for c in outcome)) if outcome[1:] else frame[response]
        variables = y, frame[predictor], frame[controls]
        declared = {key: frame[column] for key, column in design.items()}
        test = givenz.pmdad(*variables, resamples=RESAMPLES, rng=0, **declared)
        return test, givenz.describe(*variables, **declared)

    test = {"response": outcome[0], "predictor": predictor, "given": controls}
    test |= {key: column for key, column in design.items() if key == "exposure"}
    of_table = {key: column for key, column in design.items() if key != "exposure"}
    settings = {"tables": {"data": {"path": "data.csv", **of_table}}}
    if outcome[1:]:
        test["response"] = "followed"
        settings["variables"] = {
            "followed": {"kind": "survival", "time": outcome[0], "event": outcome[1]}
        }
    return Feature(0, make_table, run, test, settings)


STUDIES = {
    "gss_wages": build_study(
        "stevedata/gss_wages", "realrinc", "gender", "age year educcat occrecode"
    ),
    "Fertility": build_study("AER/Fertility", "morekids", "afam", "age work hispanic"),
    "nlswork": build_study(
        "sampleSelection/nlswork", "ln_wage", "union", "age grade tenure", cluster="idcode"
    ),
    "flights": build_study(
        "nycflights13/flights", "arr_delay", "hour", "distance month carrier", cluster="tailnum"
    ),
    "elecdemand": build_study(
        "fpp2/elecdemand", "Demand", "Temperature", "WorkDay rownames", order="rownames"
    ),
    "nassCDS": build_study(
        "DAAG/nassCDS", "dead", "airbag", "seatbelt dvcat ageOFocc", weights="weight"
    ),
    "countymurders": build_study(
        "wooldridge/countymurders",
        "murders",
        "rpcunemins",
        "density rpcpersinc year",
        exposure="popul",
        cluster="countyid",
    ),
    "nafld1": build_study("survival/nafld1", "futime status", "bmi", "age male"),
}
