"""A wall clock that a test can move while a node runs, through libfaketime."""

import subprocess


class Clock:
    def __init__(self, folder):
        self.file, self.ahead = folder / "clock", 0
        self.advance(0)
        library = subprocess.check_output(["faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"], text=True)
        self.env = {
            "LD_PRELOAD": library.strip(),
            "FAKETIME_TIMESTAMP_FILE": str(self.file),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }

    def advance(self, seconds):
        self.ahead += seconds
        draft = self.file.with_suffix(".new")
        draft.write_text(f"{self.ahead:+}")
        draft.replace(self.file)
