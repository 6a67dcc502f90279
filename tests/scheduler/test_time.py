"""The real daemon on a fake clock."""

import threading

from snowpea.scripted import Reply
from tests.harness import wait_until

NEW_YORK = {"timeZone": "America/New_York"}


def outcomes(runs):
    return [(run["dueAt"][5:16], run["status"]) for run in runs]


def test_a_restart_catches_up_what_is_due_and_nothing_else(sp, jobs, clock):
    clock.start_daemon("2031-01-15T08:00+09:00")
    seoul = jobs.schedule("every day at 9am", env=sp.env | {"TZ": "Asia/Seoul"})
    paris = jobs.schedule("every day at 9am", timeZone="Europe/Paris")
    sp.kill_daemon()
    clock.start_daemon("2031-01-15T09:20+09:00")
    assert outcomes(jobs.ended(seoul)) == [("01-15T00:00", "ok")]
    assert jobs.get(seoul)["nextRunAt"] == "2031-01-16T00:00:00.000Z"
    assert jobs.runs(paris) == []


def test_three_days_of_sleep_give_one_report_and_at_most_one_run(jobs, clock):
    clock.start_daemon("2031-01-15T07:00Z")
    recent, stale = (jobs.schedule(f"daily at {hour}", timeZone="UTC") for hour in (9, 8))
    once, often = jobs.schedule("in 2h"), jobs.schedule("every 1s")
    clock.set("2031-01-18T09:30Z")
    missed, ran = jobs.ended(recent, 2)
    assert outcomes([missed, ran]) == [("01-15T09:00", "missed"), ("01-18T09:00", "ok")]
    assert missed["text"].startswith("3 runs from Wed 2031-01-15 09:00")
    assert outcomes(jobs.ended(stale)) == [("01-15T08:00", "missed")]
    assert outcomes(jobs.ended(once)) == [("01-15T09:00", "missed")]
    assert [run["status"] for run in jobs.ended(often, 2)] == ["missed", "ok"]
    assert (jobs.get(once)["state"], jobs.get(once)["lastStatus"]) == ("finished", "missed")
    assert "4 runs from Wed 2031-01-15 08:00" in jobs.log()


def test_both_changes_of_dst_give_one_run_a_day(jobs, clock):
    clock.start_daemon("2031-03-09T01:00-05:00")
    spring = jobs.schedule("every day at 2:30", **NEW_YORK)
    clock.set("2031-03-09T03:00-04:00")
    assert outcomes(jobs.ended(spring)) == [("03-09T07:00", "ok")]
    assert jobs.get(spring)["nextRunAt"] == "2031-03-10T06:30:00.000Z"
    jobs.call("job.cancel", jobId=spring)

    clock.set("2031-11-02T00:00-04:00")
    autumn = jobs.schedule("every day at 1:30", **NEW_YORK)
    clock.set("2031-11-02T01:30-04:00")
    jobs.ended(autumn)
    witness = jobs.schedule("in 1h")
    clock.set("2031-11-02T01:30-05:00")
    jobs.ended(witness)
    assert outcomes(jobs.runs(autumn)) == [("11-02T05:30", "ok")]
    assert jobs.get(autumn)["nextRunAt"] == "2031-11-03T06:30:00.000Z"


def test_a_slot_does_not_fire_again_after_a_kill_or_when_the_clock_goes_back(sp, jobs, clock):
    sp.model.script(Reply("never sent", hold=threading.Event()))
    clock.start_daemon("2031-01-15T08:00Z")
    job = jobs.schedule("daily at 9", timeZone="UTC")
    clock.set("2031-01-15T09:00Z")
    wait_until(lambda: sp.model.requests)
    sp.kill_daemon()
    clock.start_daemon("2031-01-15T08:59Z")
    [run] = jobs.ended(job)
    assert (run["status"], bool(run["sessionId"])) == ("interrupted", True)
    assert "was interrupted" in jobs.log()
    jobs.call("job.pause", jobId=job)
    assert jobs.call("job.resume", jobId=job)["nextRunAt"] == "2031-01-16T09:00:00.000Z"
    assert len(sp.model.requests) == 1


def test_a_slow_job_neither_overlaps_itself_nor_holds_up_another(sp, jobs, clock):
    release = threading.Event()
    sp.model.script(Reply("at last", hold=release))
    clock.start_daemon("2031-01-15T09:00Z")
    slow, other = jobs.schedule("every minute"), jobs.schedule("in 4m")
    clock.set("2031-01-15T09:01Z")
    wait_until(lambda: sp.model.requests)
    clock.set("2031-01-15T09:04Z")
    assert jobs.ended(other)[0]["status"] == "ok"
    assert "running already" in sp.run("job", "run", slow).stderr
    release.set()
    ran, missed = jobs.ended(slow, 2)
    assert outcomes([ran, missed]) == [("01-15T09:01", "ok"), ("01-15T09:02", "missed")]
    assert "3 runs" in missed["text"]
    assert "had not ended" in missed["text"]
    assert jobs.get(slow)["nextRunAt"] == "2031-01-15T09:05:00.000Z"


def test_paused_time_is_not_made_up_and_an_edit_moves_the_next_run(sp, jobs, clock):
    clock.start_daemon("2031-01-15T08:00Z")
    job = jobs.schedule("daily at 9", timeZone="UTC")
    jobs.call("job.pause", jobId=job)
    assert jobs.call("system.info")["lifecycle"]["keepAlive"] == []
    clock.set("2031-01-15T09:10Z")
    assert jobs.call("job.resume", jobId=job)["nextRuns"][0] == "2031-01-16T09:00:00+00:00"
    edited = jobs.call("job.edit", jobId=job, task="new task", **NEW_YORK)
    assert edited["nextRuns"][0] == "2031-01-15T09:00:00-05:00"
    clock.set("2031-01-15T14:00Z")
    assert outcomes(jobs.ended(job)) == [("01-15T14:00", "ok")]
    assert "new task" in sp.model.requests[0].user_texts[-1]


def test_a_disabled_scheduler_holds_its_jobs_until_it_is_enabled(sp, jobs, clock):
    sp.settings(scheduler={"enabled": False})
    clock.start_daemon("2031-01-15T08:00Z")
    job = jobs.schedule("in 1m")
    clock.set("2031-01-15T08:30Z")
    assert jobs.call("system.info")["lifecycle"]["keepAlive"] == []
    assert jobs.runs(job) == []
    jobs.run_now(job)
    jobs.call("settings.set", scope="global", patch={"scheduler": {"enabled": True}})
    assert outcomes(jobs.ended(job, 2)) == [("01-15T08:30", "ok"), ("01-15T08:01", "ok")]
