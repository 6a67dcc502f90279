import re
from typing import Any

import msgspec

from snowpea.rpc.errors import RpcError
from snowpea.workers.commands.base import Command, Invocation

USAGE = '"SPEC" "TASK" [--channel C] [--mode M] [--agent A] | list | pause|resume|cancel ID'

# A quote opens only at the start of a word, so that an apostrophe is a letter like any other.
_WORD = r"""(?s)"((?:\\"|[^"])*)"(?!\S)|“([^”]*)”|'([^']*)'(?!\S)|(\S+)"""
_OPTIONS = {
    **{f"--{name}": name for name in ("channel", "mode", "agent", "model")},
    "--tz": "timeZone",
    "--timeout": "timeoutSec",
    "--max-cost": "maxCost",
}
_MAX_CHARACTERS = 20_000


async def schedule(call: Invocation) -> str:
    """Run a task later or regularly, in a session of its own."""
    from snowpea.rpc.methods import job
    from snowpea.rpc.words import jobs as job_words

    match call.args.split(maxsplit=2):
        case [] | ["list"]:
            return job_words.listing((await call.link.call(job.ListJobs())).jobs)
        case ["pause", job_id]:
            await call.link.call(job.PauseJob(job_id))
            return f"{job_id} is paused."
        case ["cancel", job_id]:
            await call.link.call(job.CancelJob(job_id))
            return f"{job_id} is cancelled."
        case ["resume", job_id]:
            return job_words.account(await call.link.call(job.ResumeJob(job_id)))
    try:
        order = msgspec.convert(_params(call), job.ScheduleJob, strict=False)
        return job_words.account(await call.link.call(order))
    except msgspec.ValidationError as error:
        raise RpcError("invalid_params", str(error)) from None
    except RpcError as error:
        advice = ". Add --save-key to allow that" * (error.code == "key_not_saved")
        raise RpcError(error.code, error.message + advice) from None


def _params(call: Invocation) -> dict[str, Any]:
    if len(call.args) > _MAX_CHARACTERS:
        raise RpcError("invalid_params", f"/schedule takes up to {_MAX_CHARACTERS:,} characters")
    params: dict[str, Any] = {"sessionId": call.session_id}
    texts = []
    words = (("".join(found), found[-1]) for found in re.findall(_WORD, call.args))
    for text, bare in words:
        name, _, value = bare.partition("=")
        if bare == "--save-key":
            params["saveKey"] = True
        elif name in _OPTIONS:
            params[_OPTIONS[name]] = value or next(words, ("", ""))[0]
        elif bare.startswith(("--", '"')):
            raise call.misused()
        else:
            texts.append(text.replace('\\"', '"'))
    if len(texts) < 2 or "" in params.values():
        raise call.misused()
    return params | {"spec": texts[0], "task": " ".join(texts[1:])}


COMMANDS = (Command("schedule", USAGE, schedule),)
