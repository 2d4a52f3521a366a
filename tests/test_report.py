import base64
import html
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from commands import run
from machines import fitted, readings
from msgspec.structs import replace
from pages import Page, in_browser
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.manifold import trustworthiness

import pellucid
from pellucid.explain import make_report, rules
from pellucid.explain.report import charts, evidence
from pellucid.explain.report.cautions import cautions
from pellucid.explain.report.diagram import draw_network
from pellucid.explain.report.effects import effect_of
from pellucid.explain.report.neighbours import lay_out
from pellucid.explain.report.words import decimal, short_labels
from pellucid.network.literal import transparency

NOISE = 3.0
MARKUP = [
    "<script>document.title='run'</script>",
    '"><img src=x onerror=alert(1)>',
    "{{ 7*7 }} $\\frac{$ &amp;",
    "温度 ضغط",
    "</style></title></svg>" + "long" * 30,
]


def fit(name, X, y, **arguments):
    return getattr(pellucid, name)(n_jobs=1, **arguments).fit(X, y).model_


def unsketched(model):
    return replace(model, record=replace(model.record, seen=b""))


@cache
def on_new_rows():
    X, y = readings(900, seed=1, noise=NOISE)
    return X, y, make_report(fitted(NOISE), X, y, source="pump.csv")


@cache
def with_markup():
    X, y = readings(400)
    X["grade"] = X.grade.map(dict(zip("LMH", MARKUP, strict=False)))
    X.columns = [*MARKUP[:4], "two\nlines\x1b[31m\u202e"]
    y = pd.Series(y, name=MARKUP[4]).map({"ok": MARKUP[0], "heat": MARKUP[1], "strain": MARKUP[4]})
    return make_report(fit("PrototypeClassifier", X, y), X, y, source=MARKUP[1], show_rows=True)


@cache
def with_classes(count):
    y = np.arange(count * 12) % count
    X = np.c_[y % 8, y // 8] + np.random.default_rng(0).normal(0, 0.2, (len(y), 2))
    return make_report(fit("PrototypeClassifier", X, y, algorithm="classic", max_error=0.1), X, y)


@cache
def with_quantities():
    X, _ = readings(700)
    noise = np.random.default_rng(1).normal(size=700)
    y = pd.DataFrame({"power": X.torque * X.speed * 1000, "wear": X.temperature + 3 * noise})
    model = fit("RBFRegressor", X[:400], y[:400], algorithm="kmeans", n_units=6)
    return model, X, y, make_report(model, X[400:], y[400:])


def test_the_sections_come_in_order_with_the_verdict_first():
    wanted = "verdict confusion rules clusters importance effects map sizes trust network signing"
    page = Page(on_new_rows()[2])
    assert [name for name in page.ids if name in wanted.split()] == wanted.split()
    assert page["hash"] == fitted(NOISE).hash
    assert f"{fitted(NOISE).size_bytes:,} bytes" in page["verdict"]


def test_the_figures_match_scikit_learn():
    X, y, report = on_new_rows()
    model, page = fitted(NOISE), Page(report)
    answers = model.predict(X)
    low, high = binomtest(int((answers == y).sum()), len(y)).proportion_ci(method="wilson")
    assert page["score"] == f"{metrics.accuracy_score(y, answers):.1%}"
    assert f"95% interval {low:.1%} to {high:.1%} from 900 rows" in page["verdict"]
    assert "Accuracy on held-out rows" in page["verdict"]
    counts = [list(map(int, row[1:])) for row in page.rows("confusion")[2:]]
    assert counts == metrics.confusion_matrix(y, answers).tolist()
    for label, _, *cells in page.rows("rates")[1:]:
        actual, called = y == label, answers == label
        shares = called[actual].mean(), actual[called].mean(), (~called[~actual]).mean()
        shown = [float(cell.split("%")[0]) / 100 for cell in cells]
        assert shown == pytest.approx(shares, abs=6e-4)
    statuses = {row[0].split()[0]: int(row[1].split()[0]) for row in page.rows("statuses")[1:]}
    assert statuses == {name: (model.status(X) == name).sum() for name in statuses}
    for rule in rules(model, X, y).rules[:-1]:
        assert f"{' and '.join(rule.conditions)} {rule.answer}" in page["rules"]


def test_training_rows_are_never_called_held_out():
    model, (X, y) = fitted(NOISE), readings(3000, noise=NOISE)
    report = make_report(model, X[::-4], y[::-4])
    page = Page(report)
    assert page["score"] == f"{model.record.score.value:.1%}"
    assert "Accuracy on validation rows" in page["verdict"]
    assert "There is no held-out score" in page["cautions"]
    assert "held-out rows" not in page.text and "held-out" not in report.summary


def test_new_rows_mixed_with_training_rows_are_not_held_out():
    (old, old_y), (new, new_y, _) = readings(3000, noise=NOISE), on_new_rows()
    X, y = pd.concat([old[:1500], new]), np.r_[old_y[:1500], new_y]
    found = evidence.gather(fitted(NOISE), X, y)
    assert found.standing == "training" and found.score == fitted(NOISE).record.score
    assert evidence.gather(fitted(NOISE), old[:100], old_y[:100]).standing == "unchecked"


def test_new_rows_that_only_repeat_each_other_are_not_called_training_rows():
    X = np.random.default_rng(0).integers(0, 3, (500, 2))
    model = fit("PrototypeClassifier", X[:300], X[:300, 0] > 0)
    assert evidence.gather(model, X[300:], X[300:, 0] > 0).standing == "unknown"
    assert evidence.gather(model, X[:300], X[:300, 0] > 0).standing == "training"


def test_a_model_that_cannot_recognise_its_rows_claims_nothing():
    X, y, _ = on_new_rows()
    page = Page(make_report(unsketched(fitted(NOISE)), X[:100], y[:100]))
    assert "cannot tell" in page["basis"] and "held-out rows" not in page.text


def test_the_contents_lead_to_every_section():
    report = on_new_rows()[2]
    links = re.findall(r'<li><a href="#(\w+)"', report.html)
    assert links == re.findall(r'<section id="(\w+)"', report.html)
    assert not re.search("t-SNE|blend", Page(report).text)


def test_a_rare_outcome_gets_its_ranking_cut_offs_and_review():
    X, y = readings(2000, seed=3, noise=8.0)
    y = np.where(y == "strain", "fails", "ok")
    estimator = pellucid.PrototypeClassifier(n_jobs=1).fit(X[:800], y[:800])
    X, y, model = X[800:], y[800:], estimator.model_
    page, risk, fails = (
        Page(make_report(estimator, X, y)),
        model.predict_proba(X)[:, 0],
        y == "fails",
    )
    assert f"ROC AUC is {metrics.roc_auc_score(fails, risk):.3f} (95%" in page["auc"]
    assert f"precision is {metrics.average_precision_score(fails, risk):.3f}" in page["auc"]
    table = page.rows("cutoffs")[1:]
    assert len(table) >= 10 and "50% the model's decision" in [row[0] for row in table]
    for cutoff, missed, false_alarms, _ in table:
        flagged = risk >= float(cutoff.split("%")[0]) / 100
        assert int(missed.split()[0]) == (fails & ~flagged).sum()
        assert int(false_alarms.split()[0]) == (~fails & flagged).sum()
    assert f"{risk.mean():.1%} stated on average, {fails.mean():.1%} seen" in page["calibration"]
    wrong, doubted = model.predict(X) != y, model.status(X) != "ok"
    assert f"catch {(wrong & doubted).sum()} of its {wrong.sum()} mistakes" in page["review"]
    assert "The score is the saved model's own" in page["basis"]


def cautions_of(model, X, y):
    return " ".join(map(" ".join, cautions(model, evidence.gather(model, X, y), [], None)))


def test_it_cautions_against_guessing_a_useless_target_and_a_wide_interval():
    X, y, _ = on_new_rows()
    shuffled = np.random.default_rng(0).permutation(y)
    assert "no better than a fixed guess" in cautions_of(fitted(NOISE), X, shuffled)
    assert "too wide to sign on" in cautions_of(fitted(NOISE), X[:40], y[:40])
    assert not re.search("fixed guess|too wide", cautions_of(fitted(NOISE), X, y))
    model, X, y, _ = with_quantities()
    found = cautions_of(model, X[400:], y[400:].assign(wear=y.wear[:300].to_numpy()))
    assert "of no use for “wear”" in found and "power" not in found


def test_prediction_intervals_are_checked_on_the_rows():
    X, y = with_quantities()[1], with_quantities()[2].wear
    model = fit("RBFRegressor", X[:400], y[:400])
    moved = y[400:] + 6
    low, high = model.predict_interval(X[400:]).T
    page = Page(make_report(model, X[400:], moved))
    assert f"for {((low <= moved) & (moved <= high)).mean():.1%} of wear" in page["coverage"]
    assert "prediction intervals are too narrow" in page["cautions"]


def test_weak_classes_are_all_named_or_counted():
    y = np.arange(900) % 9
    X = (y + np.random.default_rng(0).normal(0, 0.9, 900))[:, None]
    model = fit("PrototypeClassifier", X[:450], y[:450])
    weak = (metrics.recall_score(y[450:], model.predict(X[450:]), average=None) < 0.9).sum()
    found = cautions_of(model, X[450:], y[450:])
    assert len(re.findall(r"It misses \d+%", found)) == 6 and f"of {weak - 6} more classes" in found


def test_effects_show_rare_categories_that_matter_and_gaps():
    rng = np.random.default_rng(0)
    supplier = rng.choice(list("ABCDEFGHIJKL"), 1500, p=[0.096] * 10 + [0.02] * 2)
    X = pd.DataFrame({"supplier": supplier, "lactate": rng.normal(size=1500)})
    X.loc[::8, "lactate"] = np.nan
    model = fit("PrototypeClassifier", X, X.supplier.isin(["K", "L"]) | X.lactate.isna())
    by_supplier, by_lactate = (effect_of(model, j, *[model.values(X)] * 2) for j in (0, 1))
    assert {level.text for level in by_supplier.levels[:2]} == {"K", "L"}
    assert len(by_supplier.levels) + len(by_supplier.others) == 12
    (gap,) = by_lactate.levels
    assert gap.text == "missing" and gap.means[1] > 0.9 > 0.2 > by_lactate.lines[1].max()


def test_long_names_are_cut_where_they_are_alike():
    ends = [f"{a} {b} [mm/s]" for a in ("DE", "NDE") for b in ("horizontal", "vertical")]
    labels = short_labels([f"Vibration velocity at the bearing {end}" for end in ends], 27)
    assert all(
        x.startswith("Vibra") and x.endswith(end) for x, end in zip(labels, ends, strict=True)
    )
    alike = short_labels([a + "x" * 40 + b + "y" * 40 + c for a, b, c in ("aaa", "aba", "abb")], 20)
    assert len(set(alike)) == 3 and max(map(len, alike)) <= 20


def test_a_figure_is_never_rounded_up_to_one():
    assert list(map(decimal, (0.9, 0.99962, 1.0, -0.0001))) == [
        "0.900",
        "0.99962",
        "1.000",
        "0.000",
    ]


def test_axis_numbers_and_titles_stay_inside_their_plot():
    truth = np.random.default_rng(0).uniform(2e6, 4e10, 200)
    with charts.report_style():
        svg = base64.b64decode(charts.errors(truth, truth[::-1]).partition(",")[2]).decode()
    ticks = re.findall(r'text-anchor: end[^>]*? x="([\d.]+)"[^>]*>([^<]+)<', svg)
    assert max(len(text) for _, text in ticks) >= 14
    assert all(float(x) - 5.5 * len(text) > 15 for x, text in ticks)  # points; 15 for the title


def test_an_unknown_class_is_a_mistake_and_a_gap_is_not(tmp_path):
    X, y, _ = on_new_rows()
    y = np.array([*["leak"] * 40, *[None] * 10, *y[50:]], object)
    fitted(NOISE).save(tmp_path / "pump.json")
    X.assign(target=y).to_csv(tmp_path / "new.csv", index=False)
    assert run("report", tmp_path / "pump.json", tmp_path / "new.csv").code == 0
    page = Page((tmp_path / "pump.html").read_text("utf-8"))
    assert page["score"] == f"{(fitted(NOISE).predict(X) == y).sum() / 890:.1%}"
    assert "never answer 40 rows" in page["cautions"] and "10 rows had no label" in page["cautions"]


def test_a_drifted_table_is_pointed_out():
    X, y, _ = on_new_rows()
    cautions = Page(make_report(fitted(NOISE), X.assign(torque=X.torque * 2), y))["cautions"]
    assert "unlike the training data" in cautions and "worse here than in its fit" in cautions
    assert "unlike the training data" not in Page(on_new_rows()[2])["verdict"]


def test_a_large_table_is_sampled_and_says_so(monkeypatch):
    monkeypatch.setattr(evidence, "_MOST_CELLS", 800)
    page = Page(make_report(fitted(NOISE), *on_new_rows()[:2]))
    assert "100 of its 900 rows were drawn at random" in page["basis"]


def test_each_target_gets_its_figures_and_plots():
    model, X, y, report = with_quantities()
    page, answers = Page(report), model.predict(X[400:])
    assert page["score"] == f"{metrics.r2_score(y[400:], answers):.3f}"
    for (name, r2, error, *_), given in zip(page.rows("fits")[1:], answers.T, strict=True):
        assert float(r2.lstrip(">")) == pytest.approx(metrics.r2_score(y[name][400:], given), 2e-3)
        assert float(error.replace(",", "")) == pytest.approx(
            np.mean((y[name][400:] - given) ** 2) ** 0.5, 1e-2
        )
    assert page.attributes.count(("alt", "Actual against predicted values")) == 2
    assert "confusion" not in page.ids
    typical = np.median(abs(y.power[400:] - answers[:, 0]))
    assert f"Typical error ±{typical:,.0f}" in page["verdict"]


def test_an_effect_is_the_mean_answer_with_the_column_set():
    model, (X, _, _) = fitted(NOISE), on_new_rows()
    effect = effect_of(model, 0, model.values(X), model.values(X[:50]))
    for k, line in effect.lines.items():
        means = [model.predict_proba(X[:50].assign(torque=x))[:, k].mean() for x in effect.places]
        assert line == pytest.approx(means, abs=1e-4)
    assert model.classes.labels.index("strain") in effect.lines


def test_the_map_keeps_neighbours_together():
    rng = np.random.default_rng(0)
    points = rng.normal(0, 3, (8, 10))[np.arange(300) % 8] + rng.normal(size=(300, 10))
    assert trustworthiness(points, lay_out(points)) > 0.95


def test_a_small_network_is_drawn_neuron_by_neuron():
    X = np.arange(80.0)[:, None] % 4
    model = fit("PrototypeClassifier", X, np.arange(80) % 2, algorithm="classic")
    diagram = draw_network(model, np.ones(1))
    neurons = [node for node in diagram.nodes if node.kind not in ("column", "wire")]
    assert diagram.literal and diagram.complete
    assert len(neurons) == transparency(model.expand().network).neurons


@pytest.mark.parametrize(
    ("name", "arguments", "sections"),
    [
        ("RBFClassifier", {"n_units": 6}, {"clusters", "confusion"}),
        ("PerceptronClassifier", {"hidden_layer_sizes": (4,)}, {"confusion"}),
        ("HardCoreClassifier", {"false_alarm_rate": None}, {"confusion"}),
        ("PerceptronRegressor", {"hidden_layer_sizes": (4,)}, {"fits"}),
    ],
)
def test_every_kind_of_network_has_a_report(name, arguments, sections):
    X, y = readings(260)
    X.loc[::9, "speed"], X["night"] = np.nan, X.hum > 0
    y = X.torque if name.endswith("Regressor") else y
    model = fit(name, X[:200], y[:200], **arguments)
    page = Page(make_report(model, X[200:], y[200:]))
    assert {"clusters", "confusion", "fits"} & set(page.ids) == sections
    assert {"importance", "effects", "map", "network"} <= set(page.ids)
    assert not re.search(r"\b(nan|inf|None)\b", page.text)


def test_many_classes_get_a_picture_and_every_recall():
    page = Page(with_classes(50))
    assert ("alt", "The confusion matrix") in page.attributes
    assert {row[0] for row in page.rows("rates")} >= {f"class {k}" for k in range(50)}


def test_names_stay_text():
    page = Page(with_markup())
    assert all(text in page.text for text in MARKUP)
    assert "script" not in page.tags and not any(k.startswith("on") for k, _ in page.attributes)
    assert "two lines\\x1b[31m\\u202e" in page.text
    assert not re.search("[\x1b\u202e]", with_markup().html)


def test_the_page_refers_to_nothing_outside_it():
    report = on_new_rows()[2]
    sources = [value for key, value in Page(report).attributes if key in ("src", "href")]
    assert len(sources) > 5 and all(value.startswith(("data:", "#")) for value in sources)
    assert "url(" not in report.html and "@import" not in report.html


def test_no_row_can_be_identified_unless_asked():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"patient": [f"P-{k}" for k in range(30)], "dose": rng.normal(5, 1, 30)})
    y = np.array(["ill", "well"] * 15)
    X.loc[0, "dose"] = 7391
    model = fit("PrototypeClassifier", X, y, algorithm="classic")  # its centres are single rows
    marks = re.compile(r"P-\d|7,?391")
    assert not marks.search(Page(make_report(model, X, y)).text)
    assert not marks.search(Page(make_report(model, X[:1], y[:1])).text)
    shown = Page(make_report(model, X, y[::-1], show_rows=True))
    assert marks.search(shown["clusters"]) and marks.search(shown["worst"])


def test_a_report_is_the_same_every_time():
    X, y, report = on_new_rows()
    assert make_report(fitted(NOISE), X, y, source="pump.csv").html == report.html


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [(0, [], "has none"), (2, ["ok"], "2 rows"), (1, ["x"], "none of"), (1, [None], "missing")],
)
def test_bad_labels_are_refused(rows, labels, message):
    with pytest.raises(ValueError, match=message):
        make_report(fitted(NOISE), readings(5)[0][:rows], labels)


def test_the_command_overwrites_only_a_report(tmp_path):
    model, data, notes = (tmp_path / name for name in ("pump.json", "pump.csv", "notes.txt"))
    fitted(NOISE).save(model)
    X, y = readings(40, seed=2)
    X.assign(target=y).to_csv(data, index=False)
    notes.write_text("mine")
    for output in (model, data, notes):
        before = output.read_bytes()
        assert run("report", model, data, "-o", output).code == 2
        assert output.read_bytes() == before
    on_new_rows()[2].save(tmp_path / "pump.html")
    assert "on 40 rows" in run("report", model, data).err
    assert "from 40 rows" in Page((tmp_path / "pump.html").read_text("utf-8"))["verdict"]


def test_a_notebook_gets_the_same_page():
    report = with_markup()
    frame = Page(report._repr_html_())
    page = dict(frame.attributes)["srcdoc"].replace('<base href="about:srcdoc">', "")
    assert frame.tags == {"iframe"} and page == report.html


def test_chromium_lays_every_page_out_on_a_desk_and_a_phone(tmp_path):
    reports = [on_new_rows()[2], with_markup(), with_quantities()[3], *map(with_classes, (26, 50))]
    X, y = with_quantities()[1], with_quantities()[2].power
    reports.append(make_report(fit("ScorecardRegressor", X, y, max_lines=5), X, y))
    frames = ""
    for k, report in enumerate(reports):
        report.save(tmp_path / f"{k}.html")
        frames += "".join(f'<iframe width={x} src="{k}.html"></iframe>' for x in (1100, 390))
    seen = in_browser(
        tmp_path,
        frames + reports[0]._repr_html_(),
        r"""[...document.querySelectorAll("iframe")].map(({contentDocument: d}) => ({
            title: d.title,
            spill: d.documentElement.scrollWidth - d.documentElement.clientWidth,
            images: [...d.images].map(image => image.naturalWidth),
            verdict: d.querySelector("#cards, #score").getBoundingClientRect().top,
            fetched: d.defaultView.performance.getEntriesByType("resource").length,
            focusable: [...d.querySelectorAll("nav a")].every(link => (link.focus(),
                d.activeElement == link && link.href.startsWith(d.URL + "#"))),
            hidden: [...d.querySelectorAll("table, svg")].filter(x => x.checkVisibility()
                && x.getBoundingClientRect().right > d.body.clientWidth + 1
                && !x.parentNode.previousElementSibling?.matches(".narrow")).map(x => x.className),
            broken: [...d.querySelectorAll("main *")].flatMap(x => [...x.childNodes])
                .filter(node => node.nodeType == 3)
                .flatMap(node => [...node.data.matchAll(/\d[\d,.]*[\d%]/g)].filter(found => {
                    const range = d.createRange();
                    range.setStart(node, found.index);
                    range.setEnd(node, found.index + found[0].length);
                    return range.getClientRects().length > 1;
                }).map(found => found[0])),
        }))""",
    )
    in_notebook = seen.pop()
    assert in_notebook["focusable"]
    assert (in_notebook["title"], in_notebook["images"]) == (seen[0]["title"], seen[0]["images"])
    for report, desk, phone in zip(reports, seen[::2], seen[1::2], strict=True):
        assert desk["title"] == html.unescape(re.search("<title>(.*)</title>", report.html)[1])
        assert len(desk["images"]) >= 3 and all(desk["images"])
        assert desk["verdict"] < 400 and desk["fetched"] == 0
        assert desk["spill"] == phone["spill"] == 0
        assert desk["broken"] == phone["broken"] == desk["hidden"] == phone["hidden"] == []
        assert desk["focusable"] and phone["focusable"]
