from tests.backends.test_ssh import on_ssh


def test_a_sound_is_read_there_and_transcribed_here(sp, host):
    sp.settings(audio={"stt": {"command": "sh -c 'hostname; wc -c < {input}'"}})
    session = on_ssh(sp, host.config)
    command = "printf RIFF0000WAVE > long.wav; head -c 11000000 /dev/zero >> long.wav"
    assert session.tool("shell", command=command)["ok"]
    hostname, size = session.tool("transcribe_audio", path="long.wav")["output"].split()
    assert hostname != host.hostname and size == "11000012"
