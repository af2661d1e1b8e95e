"""The review page's server and its table of answers, without a browser."""

import http.client
import json
import queue
import shutil
import socket
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from browsing import saved
from hypothesis import given
from hypothesis import strategies as st
from samples import COLOURS, few_labels, shifted_blobs
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression

import acclimate
from acclimate import review
from acclimate.api.reopening import Reopened
from acclimate.data.domain import make_domain
from acclimate.data.given import audit_rows, read_given_labels
from acclimate.reviewing.session import Session
from acclimate.reviewing.sheet import Answer, Sheet

TABLE = Path("run/review-labels.csv")
Xs, ys, Xt, yt = shifted_blobs(noise=1.5)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(folders):
    return adapt()


def adapt(source="source", target="target", **options):
    return acclimate.adapt(source, target, **{"backbone": "pixels", "out": "run", "report": False} | options)


@contextmanager
def opened(folder="run", images=None, **replaced):
    session = Session(Reopened(Path(folder), **replaced), images)
    yield session
    session.learner.close()


def answer(session, labels, **options):
    changes = [{"row": session.items.ids.index(item), "label": label, "was": ""} for item, label in labels.items()]
    session.answer(changes, **{"audit": False, "new_class": True} | options)


def write(session):
    session.learner.write()
    session.learner.start()
    session.learner.close()
    assert session.learner.error == "" and session.state()["unwritten"] == 0


def request(url, method="GET", body=None, **headers):
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.hostname, address.port)
    connection.request(method, address.path, body, headers)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def assert_same_results(first, second):
    for name in ("predictions.csv", "model.acclimate", "audit.csv", "to-label.csv"):
        assert Path(first, name).read_bytes() == Path(second, name).read_bytes(), name
    summaries = [json.loads(Path(folder, "summary.json").read_text()) for folder in (first, second)]
    assert {key for key in summaries[0] if summaries[0][key] != summaries[1][key]} <= {"seconds", "n_cached", "options"}


@pytest.mark.parametrize(
    "options",
    [
        {"seed": 3, "unknown": "no", "params": {"n_neighbors": 4}, "bands": [3, 2, 1], "cache": False},
        {"method": acclimate.JDA(n_components=5), "target_accuracy": 0.8},
    ],
)
def test_writing_gives_what_adapt_gives_with_the_table(folders, options, cli):
    order = adapt(labels={"red/red1.png": "red"}, **options).audit["id"]
    with opened() as session:
        answer(session, {order[0]: order[0].split("/")[0], order[1]: "", order[2]: "unknown"}, audit=True)
        answer(session, {order[5]: "violet", order[6]: "Blue "})
        write(session)
    summary = adapt(labels=TABLE, out="again", **options).summary
    assert (summary["n_labelled"], summary["n_audited"], summary["n_audit_skipped"]) == (5, 2, 1)
    assert_same_results("run", "again")
    shutil.rmtree("again")
    assert cli(*session.command().replace("--out run", "--out again").split()[1:]).code == 0
    assert_same_results("run", "again")


@pytest.mark.parametrize("start", ["names", "model", "classifier"])
def test_a_run_with_no_source_pictures_is_shown_and_written(folders, cli, start):
    taught = {f"{name}/{name}0.png": name for name in COLOURS}
    pd.Series(taught, name="label").rename_axis("id").to_csv("first.csv")
    options, given_again = {"classes": [*COLOURS], "labels": "first.csv"}, {}
    if start == "names":
        words = "target", "--classes", ",".join(COLOURS), "--backbone", "pixels", "--labels", "first.csv"
        assert cli("adapt", *words, "--out", "run", "--no-report").code == 0
        source = None
    else:
        adapt(out="old")
        source, options = "old/model.acclimate", {"backbone": None}
        if start == "classifier":
            rows = acclimate.embed("source", backbone="pixels")
            source, options = LogisticRegression().fit(rows.X, rows.y), {}
            given_again = {"source": source}
        adapt(source, **options)
    with opened(**given_again) as session:
        first, *_ = session.next_card("label", -1)["choices"]
        assert first["origin"] == ("answers" if start == "names" else "guesses")
        assert {session.items.ids[row].split("/")[0] for row in first["examples"]} == {first["name"]}
        assert session.neighbours(0)["target"][0]["guess"] == "blue" and session.view("class:red")
        answer(session, {"red/red3.png": "violet"})
        write(session)
    adapt(source, **options | {"labels": TABLE, "out": "again"})
    assert_same_results("run", "again")
    if start != "classifier":
        assert cli(*session.command().split()[1:]).code == 0
        assert_same_results("run", "again")


def test_a_quick_refit_has_the_labels_of_a_measured_one():
    acclimate.adapt((Xs, ys), Xt, out="run", report=False)
    reopened, table = Reopened(Path("run"), source=(Xs, ys), target=Xt), pd.DataFrame({"id": range(9), "label": 1})
    quick, measured = (reopened.refit(table, measure=measure) for measure in (False, True))
    assert quick.predictions["label"].equals(measured.predictions["label"])
    assert quick.summary["held_out"] is None and measured.summary["held_out"]["n"] == 9


def test_a_refit_reads_and_embeds_nothing_again(run, monkeypatch):
    with opened() as session:
        monkeypatch.setattr("acclimate.features.extraction.embed_images", None)
        monkeypatch.setattr("acclimate.data.folders.read_folder", None)
        answer(session, {"red/red0.png": "blue"})
        write(session)
    assert "red/red0.png,blue," in Path("run/predictions.csv").read_text()


def test_a_run_from_memory_takes_its_data_again():
    acclimate.adapt((Xs, ys), Xt, method="svm-t", labels=few_labels(yt), out="run", report=False)
    with pytest.raises(acclimate.InputError, match=r"source as a Python object.*review\('run', source="):
        review("run")
    with opened(source=(Xs, ys), target=Xt) as session:
        assert len(saved("run")) == 9 and session.command() is None
        distances = cdist(Xt[[7]], Xt, "cosine")[0]
        assert session.view("near:7") == np.argsort(distances).tolist()


def test_a_run_whose_pictures_moved_says_so_and_takes_the_new_place(run, cli, tmp_path, monkeypatch):
    Path("target").rename("moved")
    refusal = cli("review", "run", "--no-browser")
    assert refusal.code == 2 and "target, which has moved or is gone. Give its new place with --target" in refusal.err
    shutil.copytree("moved/red", "elsewhere")
    assert "holds none of the items" in cli("review", "run", "--target", "elsewhere").err
    with opened(target="moved") as session:
        write(session)
    monkeypatch.chdir(tmp_path / "elsewhere")  # The new place is now on record, whatever the working folder.
    with opened("../run") as session:
        assert session.items.picture(0, 192).startswith(b"\xff\xd8") and session.notices() == []


def test_a_run_from_feature_files_says_so_and_takes_the_pictures(folders):
    for name in ("source", "target"):
        acclimate.embed(name, backbone="pixels", out=f"{name}.npz")
    acclimate.adapt("source.npz", "target.npz", out="run", report=False)
    with opened() as session:
        assert "--images" in session.notices()[0] and session.items.picture(0, 192) is None
    with opened(images="target") as session:
        assert session.notices() == [] and session.items.picture(0, 192)
        first, *_ = session.next_card("label", -1)["choices"]
        assert first["origin"] == "guesses" and session.items.ids[first["examples"][0]].startswith(first["name"])
        assert [choice["examples"] for choice in session.next_card("audit", -1)["choices"]] == [[]] * 3
    with pytest.raises(acclimate.InputError, match="holds no picture that an id"), opened(images="run"):
        pass


def test_an_answer_follows_its_picture_and_is_kept_while_that_is_away(run):
    answers = {"red/red0.png": "007", "red/red1.png": "=blue", "red/red2.png": "green"}
    with opened() as session:
        answer(session, answers)
    Path("target/red/red0.png").rename("away.png")
    shutil.copy("source/red/red0.png", "target/red/red0.png")
    Path("target/red/red1.png").rename("target/renamed.png")
    with opened() as session:
        assert saved("run") == {"renamed.png": "=blue", "red/red2.png": "green"}
        assert "1 earlier answer is" in session.notices()[0] and "a new fit" in session.notices()[1]
    assert adapt(labels=TABLE).summary["n_labelled"] == 2
    Path("away.png").replace("target/red/red0.png")
    with opened() as session:
        assert saved("run")["red/red0.png"] == "007" and session.notices() == []


def test_answers_for_other_rows_of_features_are_not_taken_for_these():
    acclimate.adapt((Xs, ys), Xt, out="run", report=False)
    with opened(source=(Xs, ys), target=Xt) as session:
        answer(session, {"0": "0"})
    with opened(source=(Xs, ys), target=Xt[::-1]):
        assert saved("run") == {"59": "0"}


def test_two_servers_and_a_spreadsheet_share_the_table(run):
    with opened() as first, opened() as second:
        answer(first, {"red/red0.png": "red"})
        answer(second, {"red/red1.png": "red"})
        table = pd.read_csv(TABLE).assign(remark=["blurred", ""])
        table.loc[2, ["id", "label"]] = "GREEN2.png", "Green"
        table.rename(columns=str.title).to_csv(TABLE, sep=";", index=False, encoding="utf-8-sig", lineterminator="\r\n")
        answer(first, {"red/red2.png": "blue"})
        assert [*saved("run").values()] == ["red", "red", "green", "blue"] and "blurred" in TABLE.read_text()
        TABLE.unlink()
        assert first.state()["answered"] == second.state()["answered"] == len(saved("run")) == 4
        TABLE.write_text("my own notes\n")
        with pytest.raises(acclimate.InputError, match="lacks the header"):
            answer(first, {"red/red3.png": "red"})
        assert TABLE.read_text() == "my own notes\n"


LABELS = st.sampled_from(["", "a", "NA", "007", "=1+1", 'x,"y";z', "é\u200c", "unknown"])
IDS = ["1", "01", "a b.png", "-x.png", "d/a b.png", "ü,;'.png", "back\\slash.png"]


@given(
    st.lists(
        st.dictionaries(st.sampled_from(IDS), st.none() | st.builds(Answer, LABELS, st.booleans()), min_size=1),
        max_size=5,
    )
)
def test_the_table_always_reads_back_as_the_answers(tmp_path_factory, steps):
    target = make_domain("target", Xt[: len(IDS)], ids=IDS)
    path, expected = tmp_path_factory.mktemp("run") / "answers.csv", {}
    sheet = Sheet(path, target, ["a"], [])
    for step in steps:
        sheet.change(step, {item: expected.get(item, Answer("")).label for item in step})
        expected = {item: answer for item, answer in (expected | step).items() if answer}
    assert Sheet(path, target, ["a"], []).answers == sheet.answers == expected
    if steps:
        read = zip(read_given_labels(path, target, ["a"]), audit_rows(path, target), strict=True)
        assert [*read] == [expected.get(item, ("", False)) for item in IDS]


def test_an_audit_card_is_the_same_whatever_the_model_thinks(folders):
    cards = []
    for labels in (None, {"red/red0.png": "blue", "blue/blue0.png": "red"}):
        adapt(labels=labels)
        with opened() as session:
            cards.append(session.card(3, "audit"))
    assert cards[0] == cards[1] and set(cards[0]) == {"row", "id", "pictured", "answer", "choices"}


def test_only_its_user_gets_in(run, monkeypatch):
    monkeypatch.setattr("webbrowser.open", (launched := queue.Queue()).put)
    with review("run", wait=False) as page, review("run", browser=False, wait=False) as other:
        origin, token, _ = page.url.rsplit("/", 2)
        assert origin.startswith("http://127.0.0.1:") and len(token) >= 32 and token not in other.url
        ticket = launched.get(timeout=10)
        assert token not in ticket and request(ticket).headers["location"] == f"/{token}/"
        change = json.dumps({"changes": [{"row": 0, "label": "red", "was": ""}]})
        refused = [
            *(request(url) for url in (ticket, f"{origin}/", f"{origin}/picture/small/0", f"{origin}/{token[1:]}/")),
            *(request(page.url, Host=host) for host in ("example.com", "127.0.0.1.example.com:80", "localhost:1@a")),
            request(page.url + "answers", "POST", change, Origin="http://example.com"),
            request(page.url + "answers", "POST", change, Origin=other.url.rsplit("/", 2)[0]),
            request(page.url + "answers", "POST", change, Origin="null"),
        ]
        assert {response.status for response in refused} == {403} and not TABLE.exists()
        tunnelled = request(page.url + "answers", "POST", change, Host="localhost:9", Origin="http://localhost:9")
        assert tunnelled.status == 200 and "default-src 'none'" in request(page.url).headers["content-security-policy"]
        assert request(page.url + "picture/large/35").headers["content-type"] == "image/jpeg"
        paths = "picture/small/36", "picture/small/red/red0.png", "static/..%2Fsheet.py", "static/../routes.py"
        assert {request(page.url + path).status for path in paths} == {404}
        for row, label in [(-1, "red"), (18, "red"), ("0", "red"), (1, 7), (1, "re")]:
            bad = json.dumps({"changes": [{"row": row, "label": label, "was": ""}]})
            assert request(page.url + "answers", "POST", bad).status == 400
        for label in ("-1", " ", "a\0", "\ud800", "x" * 201):
            bad = json.dumps({"changes": [{"row": 1, "label": label, "was": ""}], "new_class": True})
            assert request(page.url + "answers", "POST", bad).status == 400
        assert request(page.url + "answers", "POST", "{").status == 400 and len(saved("run")) == 1


def test_bad_input_gets_one_message(run, cli):
    Path("old").mkdir()
    Path("old/summary.json").write_text('{\n  "acclimate_version": "0.1"}')
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for words, message in {
            "source": "source holds no results of adapt",
            "old": "Run its adapt command again",
            "run --port 70000": "from 1 to 65535",
            f"run --port {taken.getsockname()[1]}": "Cannot use the port",
            "run --images target": "is for a run from feature files",
        }.items():
            refusal = cli("review", *words.split(), "--no-browser")
            assert refusal.code == 2 and message in refusal.err.splitlines()[-1] and refusal.out == ""
