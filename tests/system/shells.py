"""An interactive bash or zsh on a terminal, with the completion that was installed under a prefix."""

import os
import pty
import re
import select
import subprocess

# Ctrl-T prints the current command line and clears it.
STARTUP_FILES = {
    "bash": r"""
source "$PREFIX_/share/bash-completion/completions/shakedown"
show() { printf '<<%s>>\n' "$READLINE_LINE"; READLINE_LINE=; }
bind -x '"\C-t": show'
PS1=ready:
""",
    "zsh": r"""
fpath=("$PREFIX_/share/zsh/site-functions" $fpath)
autoload -U compinit && compinit -u -D
show() { printf '<<%s>>\n' "$BUFFER"; BUFFER=; }
zle -N show
bindkey -e
bindkey '^T' show
PS1=ready:
""",
}


class Shell:
    def __init__(self, name, prefix, folder, **variables):
        start = folder / f".{name}rc"
        start.write_text(STARTUP_FILES[name])
        self.terminal, shell_end = pty.openpty()
        env = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": str(folder), "PREFIX_": str(prefix), "TERM": "xterm"}
        words = ["bash", "--rcfile", start, "-i"] if name == "bash" else ["zsh", "--no-globalrcs", "-i"]
        streams = {"stdin": shell_end, "stdout": shell_end, "stderr": shell_end}
        self.process = subprocess.Popen(["setsid", "--ctty", *words], cwd=folder, env=env | variables, **streams)
        os.close(shell_end)

    def __enter__(self):
        self.read_until("(ready:)")
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)

    def read_until(self, pattern):
        seen = ""
        while not (match := re.search(pattern, seen, re.S)):
            assert select.select([self.terminal], [], [], 60)[0], seen
            seen += os.read(self.terminal, 65536).decode(errors="replace")
        return match[1]

    def complete(self, typed):
        """Types the text, presses Tab once, and returns the resulting command line."""
        os.write(self.terminal, f"{typed}\t\x14".encode())
        # Bash leaves the terminal in its plain mode until it shows the prompt again.
        return self.read_until("<<(.*?)>>" + (".*ready:" if "bash" in self.process.args else ""))
