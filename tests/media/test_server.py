import sys
from pathlib import Path

from tests.media.conftest import MP4

KEY = "paid-0123456789abcdef"


def test_what_the_server_sends_or_links_to_becomes_an_attachment(sp, site):
    args = [str(Path(__file__).with_name("studio.py")), site.serves("/clip.mp4", MP4)]
    server = {"command": sys.executable, "args": args, "videoTool": "make_clip"}
    patch = {"media": {"mcp": server | {"env": {"STUDIO_API_KEY": KEY}}}}
    sp.connect().call("settings.set", patch=patch | {"web": {"allowPrivate": [site.host]}})
    assert KEY not in (sp.home / "settings.json").read_text()
    session = sp.session()
    video = session.tool("video_generate", prompt="peas", duration=4)["output"]
    assert video.startswith("peas, 4 s, paid by paid")
    assert session.tool("music_generate", prompt="calm")["ok"]
    assert not session.tool("music_generate", prompt="too much")["ok"]
    saved = (sp.home / "attachments" / session.id).iterdir()
    assert {each.suffix: each.read_bytes() for each in saved} == {
        ".mp4": MP4,
        ".mp3": b"ID3 a tune",
    }
    used = [it for it in session.call("usage.report")["models"] if it["provider"] == "media.mcp"]
    assert {it["model"]: it["requests"] for it in used} == {"make_clip": 1, "music_generate": 1}


def test_the_key_of_a_remote_server_goes_only_to_its_url(sp, site):
    assert sp.run("setup", "--media-server", f"{site.url}/mcp", "--media-key", KEY).returncode == 0
    session = sp.session()
    session.tool("video_generate", prompt="peas")
    assert site.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert sp.run("setup", "--media-server", f"{site.url}/other").returncode == 0
    assert "another URL" in session.tool("video_generate", prompt="peas")["error"]
    assert not [each for each in site.requests if each.path == "/other"]
