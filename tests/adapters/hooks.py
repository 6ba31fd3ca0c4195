"""Plays a host's part towards `mitr hook`."""

import json
import subprocess

EVENTS = {
    "claude-code": ("PreToolUse", "PostToolUse"),
    "codex": ("PreToolUse", "PostToolUse"),
    "gemini": ("BeforeTool", "AfterTool"),
}


class Hook:
    def __init__(self, binary, host, env, *options, **fields):
        """`fields` are in each of its events."""
        self.host, self._command, self._env, self._fields = host, [binary, "hook", host, *options], env, fields

    def run(self, text):
        return subprocess.run(
            self._command,
            input=text.encode(errors="surrogateescape"),
            env=self._env,
            capture_output=True,
            check=False,
            timeout=30,
        )

    def send(self, name, tool, args, **fields):
        event = {"hook_event_name": name, "session_id": "s-1", "cwd": "/project", "tool_name": tool, "tool_input": args}
        event |= {} if self.host == "gemini" else {"tool_use_id": "t-1"}
        return self.run(json.dumps(event | self._fields | fields))

    def event(self, name, tool, args, **fields):
        ran = self.send(name, tool, args, **fields)
        assert ran.returncode == 0, ran.stderr
        return json.loads(ran.stdout) if ran.stdout else None

    def prompt(self, text, **fields):
        event = {"hook_event_name": "BeforeAgent" if self.host == "gemini" else "UserPromptSubmit", "session_id": "s-1"}
        ran = self.run(json.dumps(event | self._fields | fields | {"prompt": text}))
        assert (ran.returncode, ran.stdout) == (0, b""), ran.stderr

    def before(self, tool, args):
        return self.event(EVENTS[self.host][0], tool, args)

    def after(self, tool, args, text):
        response = {
            "claude-code": [{"type": "text", "text": text}],
            "codex": {"content": [{"type": "text", "text": text}]},
            "gemini": {
                "llmContent": [{"text": f"<untrusted_context>\n{text}\n</untrusted_context>"}],
                "returnDisplay": "shown",
            },
        }
        answer = self.event(EVENTS[self.host][1], tool, args, tool_response=response[self.host])
        return answer and answer["hookSpecificOutput"]["additionalContext"]

    def failed(self, tool, args, why):
        name, fields = {
            "claude-code": ("PostToolUseFailure", {"error": why}),
            "codex": ("PostToolUse", {"tool_response": {"content": [{"type": "text", "text": why}], "isError": True}}),
            "gemini": ("AfterTool", {"tool_response": {"llmContent": why, "error": {"message": why}}}),
        }[self.host]
        assert self.event(name, tool, args, **fields) is None

    def refusal(self, tool, args):
        """Asserts that the call is refused in the host's terms, and gives the reason."""
        answer = self.before(tool, args)
        if self.host == "gemini":
            assert answer["decision"] == "deny"
            return answer["reason"]
        answer = answer["hookSpecificOutput"]
        assert (answer["hookEventName"], answer["permissionDecision"]) == ("PreToolUse", "deny")
        return answer["permissionDecisionReason"]
