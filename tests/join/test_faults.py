"""Wrong clocks, outages and short waits."""

import re
import time

import numpy as np
import pytest

from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.jobs.recover import accept
from stream_logreg.sources.files import text as text_file
from tests.join.files import counts, following, join
from tests.join.truth import START, accounted, clicked_events, false_negatives
from tests.support import as_jsonl, run, run_json, start, wait_for, weights, write

EVENTS, LABELS = clicked_events()
END = [{"id": "end", "at": START + 4_000_000}]
HOUR = 3_600_000


def joined(folder, events, labels, **options):
    return join(folder, events, labels, **{"wait": 60, "plain": True} | options)


def shifted(records, places, by):
    places = set(np.arange(len(records))[places].tolist())
    return [record | {"at": record["at"] + by} if n in places else record for n, record in enumerate(records)]


def held_up(records, first, stop, seconds=0):
    """A producer that stalls between two seconds, then sends its backlog over so many more, stamping it as it goes."""
    first, stop = START + 1000 * first, START + 1000 * stop
    pace = 1000 * seconds / (stop + 1000 * seconds - first)
    times = [max(r["at"], stop + round((r["at"] - first) * pace)) if r["at"] >= first else r["at"] for r in records]
    return [record | {"at": at} for record, at in zip(records, times, strict=True)]


WRONG = {
    "two": slice(1000, 1002),
    "a burst": slice(1000, 1600),
    "the first": slice(0, 5),
    "near the end": slice(-300, -4),
    "scattered": slice(7, None, 9),
    "many bursts": np.flatnonzero(np.arange(3900) % 400 >= 370),
}
SHIFTS = [2 * HOUR, -2 * HOUR, 150_000, -150_000, 900 * HOUR, 500_000 * HOUR]


def may_pass_for_right(records, which, by):
    """How many wrong stamps have nothing before them to go by, or are wrong for longer than they are out by."""
    wrong = np.array([record["at"] for record in records])[WRONG[which]]
    is_long = which in ("a burst", "near the end") and np.ptp(wrong) > abs(by) / 2
    return len(wrong) * (is_long or (which == "the first" and by < 0))


@pytest.mark.parametrize("by", [*SHIFTS, 30_000])
@pytest.mark.parametrize("which", WRONG)
def test_labels_with_a_wrong_clock_still_find_their_events(tmp_path, which, by):
    found = joined(tmp_path, EVENTS, shifted(LABELS, WRONG[which], by) + END)
    doubtful = may_pass_for_right(LABELS, which, by)
    assert accounted(found) == len(EVENTS) and false_negatives(found) <= doubtful
    assert found.model.learned >= len(EVENTS) - 5 * doubtful - 300 * (which == "the first")


@pytest.mark.parametrize("by", SHIFTS)
@pytest.mark.parametrize("which", WRONG)
def test_events_with_a_wrong_clock_cost_only_themselves(tmp_path, which, by):
    found = joined(tmp_path, shifted(EVENTS, WRONG[which], by), LABELS + END)
    assert accounted(found) == len(EVENTS) and false_negatives(found) <= may_pass_for_right(EVENTS, which, by)
    assert found.model.learned >= len(EVENTS) - len(np.arange(len(EVENTS))[WRONG[which]])


def test_wrong_clocks_give_the_same_model_however_the_files_are_cut(tmp_path, monkeypatch):
    events, labels = (shifted(each, WRONG["many bursts"], 2 * HOUR) for each in (EVENTS, held_up(LABELS, 900, 1200)))
    whole = joined(tmp_path, events, labels)
    (tmp_path / "m.ckpt").unlink()
    monkeypatch.setattr(text_file, "CHUNK_BYTES", 2000)
    assert weights(joined(tmp_path, None, None)) == weights(whole)


@pytest.mark.parametrize("side", [0, 1])
def test_wrong_stamps_at_the_end_of_one_run_do_not_spoil_the_next(tmp_path, side):
    sources = [EVENTS, LABELS]
    cuts = [sum(record["at"] < START + HOUR // 2 for record in source) for source in sources]
    sources[side] = shifted(sources[side], slice(cuts[side] - 2, cuts[side]), 2 * HOUR)
    joined(tmp_path, sources[0][: cuts[0]], sources[1][: cuts[1]])
    found = joined(tmp_path, sources[0], sources[1] + END)
    assert false_negatives(found) == 0 and found.model.learned >= len(EVENTS) - 4


def test_a_night_with_no_records_is_no_fault(tmp_path):
    later = [[r | {"id": f"{r['id']}b", "at": r["at"] + 9 * HOUR} for r in each] for each in (EVENTS, LABELS + END)]
    found = joined(tmp_path, EVENTS + later[0], LABELS + later[1])
    assert found.model.learned == 2 * len(EVENTS) and false_negatives(found) == 0


@pytest.mark.parametrize("seconds", [0, 200])
@pytest.mark.parametrize("length", [40, 210, 900])
@pytest.mark.parametrize("stalled", ["labels", "events", "both"])
def test_a_backlog_that_is_stamped_late_is_still_matched(tmp_path, stalled, length, seconds):
    seconds = seconds * length // 900
    events = EVENTS if stalled == "labels" else held_up(EVENTS, 1000, 1000 + length, seconds)
    labels = LABELS if stalled == "events" else held_up(LABELS, 1000, 1000 + length, seconds)
    found = joined(tmp_path, events, labels + END)
    assert (found.model.learned, false_negatives(found)) == (len(EVENTS), 0)


BUSY_EVENTS, BUSY_LABELS = clicked_events(60_000, 1200, longest_delay=30)


def one_producer_stalls(producers, first, stop, restamped, seconds=0):
    """The labels in the order that they reach their topic."""
    own = BUSY_LABELS[1::producers]
    sent = [(label["at"], label) for number, label in enumerate(BUSY_LABELS) if number % producers != 1]
    late = held_up(own, first, stop, seconds)
    sent += [(new["at"], new if restamped else old) for old, new in zip(own, late, strict=True)]
    return [label for _, label in sorted(sent, key=lambda each: each[0])]


@pytest.mark.parametrize("seconds", [0, 150])
@pytest.mark.parametrize("restamped", [False, True])
@pytest.mark.parametrize("producers", [2, 3])
def test_events_wait_for_one_producer_that_stalls_among_others(tmp_path, caplog, producers, restamped, seconds):
    found = joined(tmp_path, BUSY_EVENTS, one_producer_stalls(producers, 400, 800, restamped, seconds) + END)
    # Of over 1,300 labels. It takes longer than the wait to be sure that a third are missing.
    assert found.model.learned == len(BUSY_EVENTS) and false_negatives(found) <= 100 * (producers == 3)
    assert "held up" in caplog.text and not found.short_wait
    assert counts(found).get("late", 0) <= false_negatives(found)


@pytest.mark.parametrize("most_bytes", [1 << 30, 1 << 20])
def test_a_stall_outlasts_a_run_and_a_full_buffer_with_the_same_model(tmp_path, caplog, monkeypatch, most_bytes):
    labels = one_producer_stalls(2, 400, 800, restamped=True) + END
    whole = joined(tmp_path, BUSY_EVENTS, labels)
    (tmp_path / "m.ckpt").unlink()
    monkeypatch.setattr(text_file, "CHUNK_BYTES", 50_000)
    monkeypatch.setattr("stream_logreg.pipeline.join.stream.MOST_EVENT_BYTES", most_bytes)
    early = joined(tmp_path, None, [label for label in labels if label["at"] < START + 790_000])
    assert false_negatives(early) == 0 and early.model.learned < len(BUSY_EVENTS) / 3
    assert "as if a producer has stalled" in caplog.text and "events stay pending, since" in caplog.text
    assert weights(joined(tmp_path, None, labels)) == weights(whole)


def test_a_lasting_fall_in_the_labels_is_learned_and_told(tmp_path, caplog):
    events, labels = clicked_events(60_000, 7200)
    labels = [label for number, label in enumerate(labels) if label["at"] < START + HOUR // 3 or number % 2]
    found = joined(tmp_path, events, [*labels, {"id": "end", "at": START + 2 * HOUR + 120_000}])
    assert found.model.learned == len(events) and counts(found)["matched"] == len(labels) - 1
    assert caplog.text.count("no backlog followed") == 1


def test_a_surge_of_events_and_a_lull_are_no_stall(tmp_path, caplog):
    bots = [{"id": f"bot{n}", "at": START + 400_000 + 5 * n, "truth": "no"} for n in range(40_000)]
    kept = {event["id"] for n, event in enumerate(BUSY_EVENTS) if event["at"] < START + 800_000 or n % 5 == 0}
    events = sorted([event for event in BUSY_EVENTS if event["id"] in kept] + bots, key=lambda event: event["at"])
    found = joined(
        tmp_path, events, [label for label in BUSY_LABELS if label["id"] in {"first"} or label["id"] in kept]
    )
    assert false_negatives(found) == 0 and "fewer labels" not in caplog.text


def test_events_whose_labels_never_came_are_skipped_and_counted(tmp_path):
    found = joined(tmp_path, EVENTS, [r for r in LABELS if not 1000 < (r["at"] - START) / 1000 < 1400] + END)
    assert accounted(found) == len(EVENTS) and false_negatives(found) == 0
    assert counts(found)["skipped"] == pytest.approx(len(EVENTS) * 460 / 3600, rel=0.1)


@pytest.mark.parametrize(("count", "longest"), [(5000, 600), (200_000, 1200)])
def test_a_short_wait_is_named_with_one_that_would_do(tmp_path, monkeypatch, count, longest):
    events, labels = clicked_events(count, longest_delay=longest)
    monkeypatch.setattr(text_file, "CHUNK_BYTES", 200_000)
    monkeypatch.setattr("stream_logreg.pipeline.join.stream._SETTLE_SECONDS", 0)
    monkeypatch.setattr("stream_logreg.pipeline.join.stream._SETTLE_SHARE", 1e9)
    message = joined(tmp_path, events, labels).summary()["short_wait"]
    missed, minutes = map(int, re.search(r"(\d+)% of the labels .* --wait (\d+)m would do", message).groups())
    assert missed == pytest.approx(100 - 6000 / longest, abs=3) and 0.9 < 60 * minutes / longest < 1.3
    assert message in run("status", tmp_path / "m.ckpt").stdout
    (tmp_path / "m.ckpt").unlink()
    assert joined(tmp_path, None, None, wait=60 * minutes).summary()["short_wait"] is None


def test_a_short_wait_raises_one_alarm_on_a_live_source(tmp_path):
    events, labels = clicked_events(3000, longest_delay=600)
    source, late, path = write(tmp_path / "e.jsonl", events), write(tmp_path / "l.jsonl", labels), tmp_path / "m"
    command = ["learn", source, "--follow", "--labels", late, "-c", path, "--join-on", "id", "--time", "at"]
    with start(*command, "--wait", "1m") as learner:
        wait_for(lambda: path.exists() and read_checkpoint(path).alarms)
        learner.terminate()
    assert "would do" in run_json("status", path)["alarms"][0]["message"]
    assert "accept" in run("predict", path, source, fails=True).stderr
    accept(path)
    with start(*command, "--checkpoint-every", "0.1s") as learner:
        with late.open("a") as file:
            file.write(as_jsonl([{"id": "more", "at": labels[-1]["at"] + 1}]))
        while "too short" not in (line := learner.stderr.readline()):
            assert line
        time.sleep(0.5)
        learner.terminate()
    assert not run_json("status", path)["alarms"]


@pytest.mark.parametrize("skew", [0, 2 * HOUR])
def test_a_live_feed_is_not_held_up_by_a_gap_or_misled_by_the_future(tmp_path, skew):
    now = round(1000 * time.time()) + skew
    early, _ = clicked_events(2000, 400)
    times = [event["at"] - early[-1]["at"] + now - 100_000 * (n < 1000) for n, event in enumerate(early)]
    events = [event | {"at": at} for event, at in zip(early, times, strict=True)]
    labels = [
        {"id": event["id"] if event["truth"] == "yes" else f"no{n}", "at": event["at"]}
        for n, event in enumerate(events)
    ]
    write(tmp_path / "events.jsonl", events)
    write(tmp_path / "labels.jsonl", labels if skew else shifted(labels, slice(-3, None), HOUR))
    with following(tmp_path) as report:
        wait_for(lambda: report()["learned"] > 1900, 30)
        time.sleep(1)
    found = read_checkpoint(tmp_path / "m.ckpt")
    assert false_negatives(found) == 0 and counts(found)["pending"] > 30


def test_an_early_rush_of_labels_is_not_taken_for_their_usual_rate(tmp_path, caplog):
    rush = [{"id": f"old{n}", "at": START + 62_000 + n} for n in range(2000)]
    found = joined(tmp_path, BUSY_EVENTS, sorted(BUSY_LABELS + rush, key=lambda label: label["at"]) + END)
    assert found.model.learned == len(BUSY_EVENTS) and "fewer labels" not in caplog.text
