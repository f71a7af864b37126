import gzip
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.cluster import exchange, pieces, results, rounds, share
from stream_logreg.cluster.job import learn_on_cluster
from stream_logreg.cluster.worker import Worker
from stream_logreg.errors import Refusal
from stream_logreg.jobs.evaluate import evaluate
from stream_logreg.model.metrics import learning_curve, progressive
from stream_logreg.model.names import names_of
from stream_logreg.settings import RunOptions
from stream_logreg.sources.files import stretches, text, text_stretches
from stream_logreg.sources.files.content import Content
from tests.cluster.inline import InlinePool, assert_each_once, counts, learn_inline, tagged
from tests.support import SHARED, as_csv, as_jsonl, clicks, learn, learned, needs_shared, weights, write


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    """So that these short inputs are merged and gone on with as long ones are."""
    monkeypatch.setattr(exchange, "SHARD_SIZE", 500)
    monkeypatch.setattr(exchange, "_WORTH_GOING_ON", 500)


def holdout_loss(checkpoint, holdout):
    return evaluate(checkpoint, str(holdout), {}, RunOptions())["log_loss"]


def test_files_of_every_kind_end_where_one_learner_ends(tmp_path):
    parts = [tagged(4000, seed) for seed in range(4)]
    pq.write_table(pa.Table.from_pylist(parts[3]), tmp_path / "d.parquet", row_group_size=1500)
    files = [
        write(tmp_path / "a.jsonl", parts[0]),
        write(tmp_path / "b.csv", parts[1]),
        write(tmp_path / "c.csv.gz", gzip.compress(as_csv(parts[2]).encode())),
        tmp_path / "d.parquet",
    ]
    path, single = tmp_path / "m.ckpt", learn(*files)
    spread = learn_inline(*files, files[0], checkpoint=path)
    assert_each_once(path, [record for part in parts for record in part])
    assert (spread.positions, spread.description.kinds(), counts(spread)) == (
        single.positions,
        single.description.kinds(),
        counts(single),
    )
    assert spread.summary()["records"] == spread.model.histogram.sum() == 16_000
    assert spread.summary()["log_loss"] == pytest.approx(single.summary()["log_loss"], rel=0.02)
    assert learn(*files, checkpoint=path).model.learned == 16_000


@pytest.mark.parametrize("options", [{"passes": 2}, {"bins": True, "cross": ["site,device"]}, {"l2": 1e-4}])
def test_options_make_the_same_features(tmp_path, options):
    data = write(tmp_path / "a.jsonl", clicks(8000))
    assert counts(learn_inline(data, **options)) == counts(learn(data, **options))


def test_a_constant_step_stays_near_one_learners(tmp_path):
    data, options = write(tmp_path / "a.jsonl", clicks(30_000)), {"alpha": 0.01, "scale": "zscore", "init": 0.1}
    assert weights(learn_inline(data, **options))["price"] == pytest.approx(-0.05, abs=0.015)


@pytest.mark.parametrize("other", [None, "x" * 1_000_000], ids=["missing", "different"])
def test_records_are_sent_to_workers_that_lack_the_file(tmp_path, monkeypatch, caplog, other):
    records, elsewhere = tagged(8000), tmp_path / "on-the-workers-node"
    if other:
        write(elsewhere, other)
    data = write(tmp_path / "a.csv", records)
    with caplog.at_level("INFO", "stream_logreg"):
        assert_each_once(learn_inline(data), records)
        assert "will be sent" not in caplog.text
        monkeypatch.setattr(stretches, "Content", lambda _, encoding: Content(str(elsewhere), encoding))
        assert_each_once(learn_inline(data), records)
        assert caplog.text.count("will be sent") == 1


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_workers_read_for_themselves_and_end_where_one_learner_ends(tmp_path, monkeypatch, suffix):
    records, sent, cut = tagged(60_000), [], pieces.Cutter._cut
    monkeypatch.setattr(pieces.Cutter, "_cut", lambda self, parts: sent.extend(map(len, parts)) or cut(self, parts))
    monkeypatch.setattr(text_stretches, "MOST_BYTES", 300_001)
    files = [tmp_path / f"{name}.{suffix}" for name in "abc"]
    for file, own in zip(files, (records[:45_000], records[45_000:], records[45_000:]), strict=True):
        if suffix == "parquet":
            pq.write_table(pa.Table.from_pylist(own), file, row_group_size=500)
        else:
            write(file, own)
    spread, single = learn_inline(*files, passes=2), learn(*files, passes=2)
    assert (spread.positions, counts(spread)) == (single.positions, counts(single))
    assert spread.model.learned == 120_000 and sum(sent) < 500


@pytest.mark.parametrize("seed", range(3))
def test_line_ends_in_quotes_blank_lines_and_long_lines_lose_nothing(tmp_path, monkeypatch, seed):
    random, records = np.random.default_rng(seed), tagged(9000)
    notes = ['"a\r\nb,c"' if seed else "a", "x" * 70_000, "plain"]
    rows = as_csv([record | {"note": notes[random.choice(3, p=[0.2, 0.001, 0.799])]} for record in records])
    monkeypatch.setattr(text_stretches, "MOST_BYTES", 20_000)
    data = write(tmp_path / "a.csv", rows.replace("plain\n", "plain\r\n\n").rstrip())
    spread = learn_inline(data, ignore=["note"])
    assert_each_once(spread, records)
    assert spread.positions == learn(data, ignore=["note"]).positions and not spread.rejected


def test_one_worker_is_nearly_one_learner(tmp_path):
    data = write(tmp_path / "a.jsonl", [record | {"price": None, "age": None} for record in clicks(9000)])
    assert weights(learn_inline(data, workers=1, plain=True)) == pytest.approx(
        weights(learn(data, plain=True)), abs=1e-4
    )


def test_scales_are_pooled_over_workers_that_saw_different_values(tmp_path):
    records, random = clicks(3000), np.random.default_rng(0)
    path = tmp_path / "m.ckpt"
    learn(write(tmp_path / "old.jsonl", clicks(6000, seed=1)), checkpoint=path)
    late = np.repeat([100.0, 102.0, 104.0], 1000) + random.normal(size=3000)
    data = tmp_path / "new.parquet"  # a row group for each worker
    pq.write_table(pa.Table.from_pylist(records).append_column("late", pa.array(late)), data, row_group_size=1000)
    model = learn_inline(data, checkpoint=path, every=3000).model
    scale = model.scales[model.slots["scale"][: model.size].max()]
    assert (scale["middle"], scale["spread"]) == pytest.approx((late.mean(), late.std()), abs=0.25)


def named_weights(checkpoint):
    model = checkpoint.model.trimmed()
    keys = model.keys.tolist()
    return dict(zip(keys, model.blended().tolist(), strict=True)), dict(
        zip(keys, names_of(model, np.arange(model.size)), strict=True)
    )


def with_late_numbers(count):
    """New features, fields and scales keep coming."""
    return [record | {f"n{number // 900}": number % 7} for number, record in enumerate(tagged(count))]


@pytest.mark.parametrize("options", [{}, {"alpha": 0.01, "scale": "zscore"}])
def test_the_number_of_shards_does_not_matter(tmp_path, monkeypatch, options):
    data, pools = write(tmp_path / "a.jsonl", with_late_numbers(12_000)), [InlinePool(4), InlinePool(4)]
    many, names = named_weights(learn_inline(data, pool=pools[0], **options))
    monkeypatch.setattr(exchange, "SHARD_SIZE", 10**9)
    one, same_names = named_weights(learn_inline(data, pool=pools[1], **options))
    assert pools[0].calls["merge"] > 3 * pools[1].calls["merge"]
    assert names == same_names and many == pytest.approx(one, abs=1e-4)


@pytest.mark.parametrize("most", [1500, 100_000])
def test_every_copy_of_the_model_stays_the_drivers(tmp_path, monkeypatch, most):
    def bits(model):
        model = model.trimmed()
        parts = ("counters", "slots", "keys", "name_ends", "names", "scales", "blend")
        return model.groups["gain"].tobytes(), *(getattr(model, name).tobytes() for name in parts)

    drivers, workers, apply = set(), [], exchange.Outcome.apply
    monkeypatch.setattr(exchange.Outcome, "apply", lambda self, model: apply(self, model) or drivers.add(bits(model)))

    def begin_round(self, order, real=Worker._begin_round):
        workers.append(bits(self._model))
        return real(self, order)

    monkeypatch.setattr(Worker, "_begin_round", begin_round)
    monkeypatch.setattr(rounds, "_worthwhile_share", lambda _: 3000)
    learn_inline(write(tmp_path / "a.jsonl", tagged(70_000)), pool=(pool := InlinePool(4)), max_features=most)
    assert all(pool.calls[method] >= 2 for method in ("revise", "go_on", "whole_model"))
    assert len(workers) >= 18 and set(workers[4:]) <= drivers


@pytest.mark.parametrize("method", ["learn", "go_on", "merge", "revise", "whole_model"])
@pytest.mark.parametrize("goes_on", [False, True])
def test_a_worker_lost_at_any_step_costs_only_time(tmp_path, monkeypatch, caplog, method, goes_on):
    """A round that is learned again has no head start, so only where there was none are the weights the same."""
    monkeypatch.setattr(rounds, "_worthwhile_share", lambda _: 3000)
    if not goes_on and method != "go_on":
        monkeypatch.setattr(exchange, "_WORTH_GOING_ON", 10**9)
    data, holdout = write(tmp_path / "a.jsonl", records := tagged(50_000)), write(tmp_path / "b.jsonl", clicks(5000, 1))
    pool = InlinePool(3, lambda _, called: called == method and pool.calls[method] in (1, 3, 9))
    broken, whole = (
        learn_inline(data, pool=pool, checkpoint=tmp_path / "a"),
        learn_inline(data, checkpoint=tmp_path / "b"),
    )
    assert "was lost" in caplog.text
    assert_each_once(broken, records)
    assert holdout_loss(tmp_path / "a", holdout) == pytest.approx(holdout_loss(tmp_path / "b", holdout), rel=0.005)
    assert pool.calls["go_on"] or named_weights(broken) == named_weights(whole)


def test_workers_join_as_shares_become_worthwhile_which_is_sooner_for_wide_records(tmp_path, monkeypatch):
    def workers_in_each_round(records):
        sizes.clear()
        learn_inline(write(tmp_path / "a.jsonl", records), workers=4, all_join=False)
        return list(sizes)

    sizes, begin = [], exchange.Exchange.begin
    monkeypatch.setattr(
        exchange.Exchange, "begin", lambda self, shares: sizes.append(len(shares)) or begin(self, shares)
    )
    narrow = clicks(32_000)
    assert workers_in_each_round(narrow)[:4] == [4, 1, 1, 1]
    wide = workers_in_each_round([record | {"tags": [f"t{n}" for n in range(200)]} for record in narrow])
    assert wide[:2] == [4, 1] and wide[1:-1] == sorted(wide[1:-1]) and max(wide[1:]) >= 3


def test_a_worker_that_keeps_dying_ends_the_run(tmp_path):
    with pytest.raises(ConnectionError, match="lost 5 times in one round"):
        learn_inline(write(tmp_path / "a.jsonl", clicks(4000)), pool=InlinePool(2, lambda worker, _: worker))


def test_records_that_workers_only_count_give_the_same_figures(tmp_path, monkeypatch):
    records = [record | {"w": number % 4} for number, record in enumerate(clicks(400_000))]
    records[300_000] = {"label": "x"}
    data, options = write(tmp_path / "a.jsonl", records), {"weight": "w", "where": ["device!=web"], "workers": 2}
    summed, of = [], results.Sums.of
    monkeypatch.setattr(text, "CHUNK_BYTES", 500_000)
    monkeypatch.setattr(results.Sums, "of", lambda *run: summed.append(of(*run)) or summed[-1])
    short = learn_inline(data, checkpoint=tmp_path / "short", **options)
    assert sum(each.counts.records for each in summed) > 20_000
    monkeypatch.setattr(share, "_RECENT", 10**9)
    full = learn_inline(data, checkpoint=tmp_path / "full", **options)

    assert short.filtered == full.filtered > 0 and short.zero_weight == full.zero_weight > 0
    assert short.rejects == full.rejects and short.rejected == 1 and short.gaps.now == full.gaps.now
    ours, theirs = progressive(short.model), progressive(full.model)
    assert ours.pop("recent") == pytest.approx(theirs.pop("recent")) and ours == pytest.approx(theirs)
    curve = learning_curve(short.model)
    assert len(curve) > 15 and sum(point["records"] for point in curve) == short.model.learned


def test_eviction_keeps_the_bound(tmp_path):
    result = learn_inline(write(tmp_path / "a.jsonl", tagged(20_000)), max_features=1500)
    assert result.summary()["features"] <= 1500
    assert counts(result)["price"] == result.model.learned == 20_000


def test_rejects_are_reported_as_one_learner_reports_them(tmp_path):
    records = clicks(12_000)
    for number in range(7, len(records), 97):
        records[number] |= {"label": "pending"} if number % 2 else {"price": "dear"}
    for number in range(3000, len(records), 700):
        records[number] |= {f"extra{number}": 1.5}
        records[number + 1] |= {f"extra{number}": 2.5, "age": "old"}
    data = write(tmp_path / "a.jsonl", as_jsonl(records) + '{"price": 3')
    assert (
        learn_inline(data, checkpoint=tmp_path / "a", number=["price", "age"]).rejects
        == learn(data, checkpoint=tmp_path / "b", number=["price", "age"]).rejects
    )
    kept = (tmp_path / "a.rejects.jsonl").read_text()
    assert kept == (tmp_path / "b.rejects.jsonl").read_text()
    assert {"price", "age"} <= {json.loads(line)["field"] for line in kept.splitlines()}
    assert read_checkpoint(tmp_path / "a").positions == read_checkpoint(tmp_path / "b").positions


def test_a_flood_of_rejects_stops_at_its_first_record(tmp_path):
    records = clicks(12_000)
    data = write(tmp_path / "a.jsonl", records[:7000] + [record | {"label": "x"} for record in records[7000:]])
    with pytest.raises(Refusal, match="line 7001 on, most records are rejected"):
        learn_inline(data, checkpoint=tmp_path / "m")
    assert (learned(tmp_path / "m"), read_checkpoint(tmp_path / "m").rejected) == (7000, 0)


def test_workers_agree_on_a_field_whatever_its_first_value(tmp_path, caplog):
    records = [record | {"late": 5} for record in clicks(9000)]
    records[0]["late"] = "text"
    files = write(tmp_path / "a.jsonl", clicks(2100, seed=1)), write(tmp_path / "b.jsonl", records)
    assert counts(learn_inline(*files)) == counts(learn(*files))
    assert "disagree" not in caplog.text


def test_sorted_labels_are_refused(tmp_path):
    data = write(tmp_path / "a.jsonl", sorted(clicks(9000), key=lambda record: record["label"]))
    with pytest.raises(Refusal, match="sorted by label"):
        learn_inline(data, checkpoint=tmp_path / "m")
    assert not (tmp_path / "m").exists()


def test_an_unrelated_file_is_refused_and_the_earlier_one_kept(tmp_path):
    other = write(tmp_path / "b.jsonl", [{"u": n, "v": "x", "w": "y", "label": n % 2} for n in range(500)])
    with pytest.raises(Refusal, match="little in common"):
        learn_inline(write(tmp_path / "a.jsonl", clicks(7000)), other, checkpoint=tmp_path / "m")
    assert learned(tmp_path / "m") == 7000


@pytest.mark.parametrize(
    ("name", "source", "options", "reach"),
    [
        ("Stdin", "-", {}, {}),
        ("--follow", "a.csv", {}, {"follow": True}),
        ("--labels", "a.csv", {}, {"labels": "b.csv"}),
        ("--shuffle", "a.csv", {"shuffle": True}, {}),
        ("--full-batch", "a.csv", {"full_batch": True, "alpha": 0.1}, {}),
        ("--l1", "a.csv", {"l1": 0.1}, {}),
    ],
)
def test_what_needs_one_learner_is_refused_by_name(name, source, options, reach):
    with pytest.raises(Refusal, match=f"^{name} .*can't be used across workers"):
        learn_on_cluster([source], options, RunOptions(**reach), workers=2)


@needs_shared
@pytest.mark.parametrize("workers", [2, 4, 8])
def test_holdout_loss_on_adult_is_within_one_percent(tmp_path, workers):
    holdout = write(tmp_path / "test", (SHARED / "adult.test").read_text().partition("\n")[2].replace("K.", "K"))
    options = {"no_header": True, "label": "15", "positive": [">50K"]}
    learn(SHARED / "adult.data", checkpoint=tmp_path / "one", **options)
    assert not learn_inline(SHARED / "adult.data", workers=workers, checkpoint=tmp_path / "many", **options).rejected
    assert holdout_loss(tmp_path / "many", holdout) < 1.01 * holdout_loss(tmp_path / "one", holdout)
