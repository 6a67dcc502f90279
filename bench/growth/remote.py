"""All that a home reaches over the network, on one loopback site."""

import base64
import io
import threading
import zipfile

from bench.growth import samples
from tests.media.conftest import MP4, silence
from tests.web.conftest import Site

PLUGIN = "toolbox"


class Remote(Site):
    def __init__(self, random, count):
        super().__init__()
        pages = samples.pages(random, count("characters of a page"))
        self.pages = {kind: self.serves(f"/{kind}", page) for kind, page in pages.items()}
        self.blank = self.serves("/blank", "<title>Nothing</title>")
        self.picture = samples.picture(random, count("bytes of a picture"))
        self.sound = silence(16_000 * count("seconds of sound"))
        self.video = self.serves("/clip.mp4", MP4 + bytes(count("bytes of a video")))
        self.plugin = samples.plugin(random, PLUGIN, count("skills of a plugin"))
        self.archive = self.serves("/toolbox.zip", _zipped(self.plugin))
        self.marketplace = self.serves("/marketplace.json", self._offers(random, count("offers")))
        self.serves("/search", self._hits(random, count("search results")))
        encoded = base64.b64encode(self.picture).decode()
        self.serves("/v1/images/generations", {"data": [{"b64_json": encoded}]})
        self.serves("/v1/audio/speech", self.sound, content_type="audio/wav")
        self.serves("/v1/audio/transcriptions", {"text": "Fix the build."})
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        super().__exit__(*exception)

    def _offers(self, random, number):
        source = {"source": "archive", "url": self.archive}
        plugins = [
            {"name": f"offer-{n}", "description": samples.words(random, 150), "source": source}
            for n in range(number)
        ]
        return {"name": "shop", "plugins": plugins}

    def _hits(self, random, number):
        hits = [
            {"title": "Notes", "url": f"{self.url}/{n}", "content": samples.words(random, 300)}
            for n in range(number)
        ]
        return {"results": hits}


def _zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()
