"""Jobs that report to the mock of Telegram."""

import json

import pytest

from snowpea.client.connection import DaemonError
from snowpea.client.starting import is_running
from snowpea.config.home import Home
from snowpea.scripted import Call, Reply
from tests.gateways.telegram import Telegram
from tests.harness import wait_until

CHANNEL = f"telegram:{Telegram.CHAT}"


@pytest.fixture
def telegram(sp):
    """With a token and a listed user, and no binding to keep the daemon alive."""
    with Telegram() as mock:
        mock.set_up(sp, enabled=False)
        yield mock
    assert not mock.refusals


def test_a_job_outlives_its_terminal_reaches_a_chat_and_alone_keeps_the_daemon(
    sp, jobs, telegram, terminal
):
    terminal("job", "schedule", "--every", "2s", "--task", "report", "--channel", CHANNEL)
    job = terminal.expect(" runs next").split()[-1]
    assert terminal.exit_code() == 0
    jobs.call("settings.set", scope="global", patch={"daemon": {"idleTimeoutSec": 0.5}})
    daemon = sp.daemon_pid()
    assert telegram.expect("all is well").channel == Telegram.CHAT
    assert sp.daemon_pid() == daemon
    assert sp.run("job", "cancel", job).returncode == 0
    wait_until(lambda: not is_running(Home(str(sp.home))))


def test_the_user_of_the_chat_approves_for_a_job(sp, jobs, telegram):
    sp.model.script(Reply(calls=[Call("shell", command="touch approved")]))
    jobs.schedule("in 1s", channel=CHANNEL)
    telegram.click(telegram.expect("touch approved"), "Allow")
    telegram.expect("all is well")
    assert (sp.project / "approved").exists()


def test_an_undelivered_report_is_sent_again_without_running_again(sp, jobs, clock, telegram):
    clock.start_daemon("2031-01-15T08:00Z")
    job = jobs.schedule("in 1m", channel=CHANNEL)
    telegram.outage = 502
    clock.set("2031-01-15T08:01Z")
    [run] = wait_until(lambda: [run for run in jobs.runs(job) if run["deliveryError"]])
    assert (run["status"], run["delivery"]) == ("ok", "pending")
    assert "502" in run["deliveryError"]
    assert Telegram.TOKEN not in run["deliveryError"]
    sp.kill_daemon()
    telegram.outage = None
    clock.start_daemon("2031-01-15T08:02Z")
    telegram.expect("all is well")
    assert [run["delivery"] for run in jobs.ended(job)] == ["delivered"]
    assert len(sp.model.requests) == 1


def test_a_report_that_never_arrives_is_a_failure_and_goes_to_the_log(sp, jobs, clock, telegram):
    clock.start_daemon("2031-01-15T08:00Z")
    job, cancelled = (jobs.schedule("in 500w", channel=CHANNEL) for _ in range(2))
    path = sp.home / "credentials.json"
    path.write_text(json.dumps({"openai": json.loads(path.read_text())["openai"]}))
    jobs.run_now(cancelled)
    jobs.call("job.cancel", jobId=cancelled)
    assert jobs.ended(cancelled)[0]["delivery"] == "failed"
    jobs.run_now(job)

    def has_failed():
        clock.advance(3600)
        return jobs.runs(job)[0]["delivery"] == "failed"

    wait_until(has_failed)
    assert jobs.log().count("all is well") == 2
    assert "not delivered" in jobs.call("system.info")["failedParts"][f"job {job}"]


def test_a_missed_run_is_reported_to_the_chat(jobs, clock, telegram):
    clock.start_daemon("2031-01-15T08:00Z")
    jobs.schedule("in 1m", channel=CHANNEL)
    clock.set("2031-01-15T12:00Z")
    telegram.expect("was missed")


def test_a_job_made_in_a_chat_reports_to_that_chat(sp, jobs, telegram):
    telegram.set_up(sp, enabled=True, workdir=None)  # so it works in the home's chats/
    sp.run("daemon", "start")
    arguments = json.dumps({"spec": "in 1h", "task": "water the peas"})
    sp.model.script(Reply(calls=[Call("tool_use", tool="schedule_create", arguments=arguments)]))
    telegram.say("remind me in an hour")
    telegram.click(telegram.expect("water the peas"), "Allow")
    telegram.expect("all is well")
    assert [job["channel"] for job in jobs.call("job.list")["jobs"]] == [CHANNEL]


@pytest.mark.parametrize("channel", ["slack:C0123456", "pigeon:1"])
def test_a_channel_that_cannot_be_reached_is_refused(jobs, telegram, channel):
    with pytest.raises(DaemonError, match=f"(?i){channel.partition(':')[0]}"):
        jobs.schedule(channel=channel)
