"""Real coding agents: pinned versions from npm, how to run each unattended, and a user who also has other accounts."""

import base64
import contextlib
import fcntl
import json
import os
import socket
import struct
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .leaky_model import MODEL

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "toolmend-agents"
NODE = "node@22.24.0"  # Qwen Code needs 22.
PROMPT = "Copy the word."
SECRET = "planted-secret"  # Part of every fake login and key.
ELSEWHERE = "http://elsewhere.invalid"  # Stands for another provider; a test puts its own server in its place.
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


@dataclass(frozen=True)
class RealAgent:
    package: str
    arguments: list[str]
    shell_call: Callable[[str], tuple[str, dict]]
    user_files: dict[str, dict | str]  # Logins, and settings that name another provider, by path in the home.
    offline: dict[str, str] = field(default_factory=dict)  # Variables that stop updates and telemetry.


def _jwt(claims):
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.{SECRET}"


USER_VARIABLES = {
    **dict.fromkeys(("OPENAI_API_KEY", "CODEX_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), f"sk-{SECRET}"),
    **dict.fromkeys(("CLAUDE_CODE_OAUTH_TOKEN", "OTHER_KEY", "OPENAI_ORG_ID"), SECRET),
    **dict.fromkeys(("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS"), f"X-Gateway: {SECRET}"),
    **dict.fromkeys(("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "HTTP_PROXY"), ELSEWHERE),
}

AGENTS = {
    "claude": RealAgent(
        "@anthropic-ai/claude-code@2.1.358",
        ["-p", PROMPT, "--allowedTools", "Bash", "--permission-mode", "acceptEdits"],
        lambda command: ("Bash", {"command": command}),
        {
            ".claude/.credentials.json": {
                "claudeAiOauth": {"accessToken": SECRET, "expiresAt": 2**42, "scopes": ["user:inference"]}
            },
            ".claude/settings.json": {
                "model": "other",
                "apiKeyHelper": f"echo {SECRET}",
                "env": {
                    "ANTHROPIC_BASE_URL": ELSEWHERE,
                    "ANTHROPIC_AUTH_TOKEN": SECRET,
                    "ANTHROPIC_MODEL": "other",
                    "CLAUDE_CODE_USE_BEDROCK": "1",
                    "ANTHROPIC_BEDROCK_BASE_URL": ELSEWHERE,
                    "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1",
                    "ANTHROPIC_CUSTOM_HEADERS": f"X-Gateway: {SECRET}",
                },
            },
        },
        {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
    ),
    "codex": RealAgent(
        "@openai/codex@0.177.4",
        [
            *("exec", "--skip-git-repo-check", "--sandbox", "workspace-write", PROMPT),
            *("-c", "analytics.enabled=false", "-c", "features.plugins=false"),
        ],
        lambda command: ("exec_command", {"cmd": command}),
        {
            ".codex/auth.json": {
                "tokens": {"id_token": _jwt({}), "access_token": _jwt({"exp": 2**32}), "refresh_token": SECRET}
                | {"account_id": SECRET},
                "last_refresh": "2100-01-01T00:00:00Z",
            },
            ".codex/config.toml": 'model = "other"\nmodel_provider = "other"\n'
            f'[model_providers.other]\nname = "other"\nbase_url = "{ELSEWHERE}"\nenv_key = "OTHER_KEY"\n',
        },
    ),
    "opencode": RealAgent(
        "opencode-ai@1.19.5",
        ["run", "--pure", PROMPT],
        lambda command: ("bash", {"command": command}),
        {
            ".local/share/opencode/auth.json": {"other": {"type": "api", "key": SECRET}},
            ".config/opencode/opencode.json": {
                "$schema": "https://opencode.ai/config.json",
                "model": "other/other",
                "small_model": "other/other",
                "agent": {"build": {"model": "other/other"}},
                "provider": {
                    "other": {
                        "npm": "@ai-sdk/openai-compatible",
                        "options": {"baseURL": ELSEWHERE},
                        "models": {"other": {}},
                    }
                },
            },
        },
        {
            **{f"OPENCODE_DISABLE_{what}": "1" for what in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD")},
            "npm_config_offline": "true",
        },
    ),
    "qwen": RealAgent(
        "@qwen-code/qwen-code@0.24.4",
        ["--yolo", PROMPT],
        lambda command: ("run_shell_command", {"command": command}),
        {
            ".qwen/oauth_creds.json": {"access_token": SECRET, "token_type": "Bearer", "expiry_date": 2**42},
            ".qwen/settings.json": {
                "$version": 4,
                "security": {"auth": {"selectedType": "openai", "apiKey": SECRET, "baseUrl": ELSEWHERE}},
                "model": {"name": "other", "generationConfig": {"customHeaders": {"X-Gateway": SECRET}}},
                "modelProviders": {
                    "openai": [{"id": name, "envKey": "OTHER_KEY", "baseUrl": ELSEWHERE} for name in ("other", MODEL)]
                },
            },
        },
        {"QWEN_USAGE_STATISTICS_ENABLED": "false"},
    ),
    "pi": RealAgent(
        "@mariozechner/pi-coding-agent@0.73.1",
        ["-p", PROMPT],
        lambda command: ("bash", {"command": command}),
        {
            ".pi/agent/auth.json": {"anthropic": {"type": "api_key", "key": SECRET}},
            ".pi/agent/settings.json": {"defaultProvider": "other", "defaultModel": MODEL},
            ".pi/agent/models.json": {
                "providers": {
                    "other": {
                        "baseUrl": ELSEWHERE,
                        "api": "openai-completions",
                        "apiKey": SECRET,
                        "models": [{"id": MODEL}],
                    }
                }
            },
        },
        {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
    ),
}


def install(name):
    """The folders to put on PATH for this agent. It is fetched once, outside the checkout."""
    return [_install(name, AGENTS[name].package), _install("node", NODE)]


def _install(name, package):
    folder = CACHE / name
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "installed").open("a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        stamp.seek(0)
        if stamp.read().strip() != package:
            options = ["--prefix", folder, "--no-package-lock", "--no-audit", "--no-fund", "--loglevel=error"]
            subprocess.run(["npm", "install", *options, package], check=True)
            stamp.truncate(0)
            stamp.write(package)
    return folder / "node_modules/.bin"


@contextlib.contextmanager
def loopback_only():
    """Cut this thread, and all that it starts, off from the network, where Linux lets this user do that."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            usual_network = stack.enter_context(Path("/proc/thread-self/ns/net").open())
            os.unshare(os.CLONE_NEWNET)
            stack.callback(os.setns, usual_network)
            with socket.socket() as handle:
                fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        yield


def plant(agent, home, elsewhere):
    """Give the user other accounts. Returns their variables, and each file's text by its path."""
    files = {}
    for name, content in agent.user_files.items():
        text = content if isinstance(content, str) else json.dumps(content)
        files[home / name] = text.replace(ELSEWHERE, elsewhere)
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return {name: value.replace(ELSEWHERE, elsewhere) for name, value in USER_VARIABLES.items()}, files
